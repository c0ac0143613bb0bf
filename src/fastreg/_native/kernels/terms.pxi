# The columns of a nonlinear basis. Every term is linear in the constant column, so starting
# from √weight weights them all.

from ..base.doubledouble cimport Planes, offset
from ..layout.block cimport Block
from ..layout.design cimport Design
from ..layout.terms cimport Operation, Term


cdef void recur(const Term* term, const double* t, const Block* block, double* out) noexcept nogil:
    cdef const double* parent = block.root.hi + term.parent * block.pitch
    cdef const double* grandparent = block.root.hi + term.grandparent * block.pitch
    cdef vec centre = v_splat(term.centre.hi), gain = v_splat(term.gain.hi)
    cdef vec drag = v_splat(-term.drag.hi), value
    cdef Py_ssize_t i, n_rows = block.n_rows
    for i from 0 <= i < n_rows by LANES:
        value = v_mul(drag, v_load(grandparent + i))
        value = v_fma(v_sub(v_load(t + i), centre), v_load(parent + i), value)
        v_store(out + i, v_mul(value, gain))


cdef void hinge(const Term* term, const double* t, const Block* block, double* out) noexcept nogil:
    """Right to a rounding in each cell, provided that t is exact."""
    cdef const double* root = block.root.hi
    cdef pair knot = pair_splat(term.centre)
    cdef vec distance, value
    cdef bint is_step = term.operation == Operation.STEP
    cdef Py_ssize_t i, n_rows = block.n_rows
    for i from 0 <= i < n_rows by LANES:
        distance, value = v_sub(v_sub(v_load(t + i), knot.hi), knot.lo), v_load(root + i)
        value = value if is_step else v_mul(distance, value)
        v_store(out + i, v_if_less(v_zero(), distance, value, v_zero()))


cdef void precise_term(const Term* term, Planes t, const Block* block, Planes out) noexcept nogil:
    cdef Planes parent = offset(block.root, term.parent * block.pitch)
    cdef Planes grandparent = offset(block.root, term.grandparent * block.pitch)
    cdef pair centre = minus(term.centre), drag = minus(term.drag), gain = pair_splat(term.gain)
    cdef pair distance, value
    cdef int operation = term.operation
    cdef bint has_beta = term.drag.hi != 0, amplified = term.gain.hi != 1 or term.gain.lo != 0
    cdef Py_ssize_t i, n_rows = block.n_rows
    for i from 0 <= i < n_rows by LANES:
        distance, value = pair_add(pair_load(t, i), centre), pair_load(parent, i)
        if operation == Operation.RECUR:
            value = pair_mul(distance, value)
            if has_beta:
                value = pair_add(value, pair_mul(drag, pair_load(grandparent, i)))
            value = tidy(pair_mul(value, gain) if amplified else value)
        else:
            distance = tidy(distance)
            if operation == Operation.HINGE:
                value = pair_mul(distance, value)
            value.hi = v_if_less(v_zero(), distance.hi, value.hi, v_zero())
            value.lo = v_if_less(v_zero(), distance.hi, value.lo, v_zero())
        pair_store(out, i, value)


cdef void expand_from_root(const Design* design, Block* block, bint precise) noexcept nogil:
    cdef Planes t, out
    cdef Py_ssize_t j
    for j in range(design.p - design.intercept):
        t = raw_column(design, block, design.terms[j].input)
        out = offset(block.root, (j + 1) * block.pitch)
        if precise:
            precise_term(&design.terms[j], t, block, out)
        elif design.terms[j].operation == Operation.RECUR:
            recur(&design.terms[j], t.hi, block, out.hi)
        else:
            hinge(&design.terms[j], t.hi, block, out.hi)


cdef void expand(const Design* design, Block* block, bint precise) noexcept nogil:
    """A delicate recurrence magnifies its rounding at an isolated x, so it must round there in the
    same way whatever the row's weight. It starts from 1, and the weights come afterwards."""
    cdef Py_ssize_t i, j
    cdef Planes column
    if not (design.delicate and design.weights.n_columns) or design.weights_apart:
        expand_from_root(design, block, precise)
        return
    for i from 0 <= i < block.n_rows by LANES:
        pair_store(block.spare, i, pair_load(block.root, i))
        pair_store(block.root, i, pair(
            v_if_less(v_zero(), v_load(block.root.hi + i), v_splat(1), v_zero()), v_zero()
        ))
    expand_from_root(design, block, precise)
    for j in range(1 + design.p - design.intercept):
        column = offset(block.root, j * block.pitch)
        for i from 0 <= i < block.n_rows by LANES:
            pair_store(column, i, tidy(pair_mul(pair_load(column, i), pair_load(block.spare, i))))
