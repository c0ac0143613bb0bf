# One step of a three-term recurrence: gain · ((t − centre) · parent − beta · grandparent).

from ..base cimport Planes, offset
from ..layout cimport Block, Design, Term, TermKind


cdef void fill_recurrence(
    const Design* design, const Block* block, Py_ssize_t j, bint precise
) noexcept nogil:
    cdef const Term* term = &design.terms[j - 1]
    cdef Planes t = raw_column(design, block, term.input), out = offset(block.root, j * block.pitch)
    cdef Planes parent = offset(block.root, term.parent * block.pitch)
    cdef Planes grandparent = offset(block.root, term.grandparent * block.pitch)
    cdef pair centre = minus(term.centre), beta = minus(term.beta), gain = pair_splat(term.gain)
    cdef pair value
    cdef bint has_beta = term.beta.hi != 0, has_gain = term.gain.hi != 1 or term.gain.lo != 0
    cdef Py_ssize_t i, n_rows = block.n_rows
    if not precise:
        for i from 0 <= i < n_rows by LANES:
            value.hi = v_mul(beta.hi, v_load(grandparent.hi + i))
            value.hi = v_fma(v_add(v_load(t.hi + i), centre.hi), v_load(parent.hi + i), value.hi)
            v_store(out.hi + i, v_mul(value.hi, gain.hi))
        return
    for i from 0 <= i < n_rows by LANES:
        value = pair_mul(pair_add(pair_load(t, i), centre), pair_load(parent, i))
        if has_beta:
            value = pair_add(value, pair_mul(beta, pair_load(grandparent, i)))
        pair_store(out, i, tidy(pair_mul(value, gain) if has_gain else value))


term_kernels[<int>TermKind.RECUR] = fill_recurrence
