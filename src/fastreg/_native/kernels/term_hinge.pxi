# A hinge (t − centre)₊ and its step. In float64 each is right to a rounding, if t is exact.

from ..base cimport Planes, offset
from ..layout cimport Block, Design, Term, TermKind


cdef void fill_hinge(
    const Design* design, const Block* block, Py_ssize_t j, bint precise
) noexcept nogil:
    cdef const Term* term = &design.terms[j - 1]
    cdef Planes t = raw_column(design, block, term.input), out = offset(block.root, j * block.pitch)
    cdef Planes root = block.root
    cdef pair knot = minus(term.centre), distance, value
    cdef bint is_step = term.kind == TermKind.STEP
    cdef Py_ssize_t i, n_rows = block.n_rows
    for i from 0 <= i < n_rows by LANES:
        if precise:
            distance, value = tidy(pair_add(pair_load(t, i), knot)), pair_load(root, i)
            value = value if is_step else pair_mul(distance, value)
            v_store(out.lo + i, v_if_less(v_zero(), distance.hi, value.lo, v_zero()))
        else:
            distance.hi = v_add(v_add(v_load(t.hi + i), knot.hi), knot.lo)
            value.hi = v_load(root.hi + i) if is_step else v_mul(distance.hi, v_load(root.hi + i))
        value.hi = v_if_less(v_zero(), distance.hi, value.hi, v_zero())
        if is_step:  # no other term may be there to pass on a gap in t
            value.hi = v_add(value.hi, v_mul(distance.hi, v_zero()))
        v_store(out.hi + i, value.hi)


term_kernels[<int>TermKind.HINGE] = term_kernels[<int>TermKind.STEP] = fill_hinge
