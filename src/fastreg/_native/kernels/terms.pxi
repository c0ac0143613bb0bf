# The derived terms of a basis. Every term is linear in the constant column, so starting
# from √weight weights them all.

from ..base cimport Planes, offset
from ..layout cimport Block, Design, TermKind

# Fill column j, counting from the root, in double-double if `precise`.
ctypedef void (*TermKernel)(const Design*, const Block*, Py_ssize_t j, bint precise) noexcept nogil
cdef TermKernel[<int>TermKind.N_TERM_KINDS] term_kernels

include "term_recurrence.pxi"
include "term_hinge.pxi"
include "term_bspline.pxi"


cdef void derive_from_root(const Design* design, Block* block, bint precise) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(1, design.first_raw + 1 - design.intercept):
        term_kernels[design.terms[j - 1].kind](design, block, j, precise)


cdef void derive_terms(const Design* design, Block* block, bint precise) noexcept nogil:
    """A fitted recurrence magnifies its rounding at an isolated x, so it must round there in the
    same way whatever the row's weight. It starts from 1, and the weights come afterwards."""
    cdef Py_ssize_t i, j
    cdef Planes column
    if not (design.needs_extended and design.weights.n_columns) or design.weights_apart:
        derive_from_root(design, block, precise)
        return
    for i from 0 <= i < block.n_rows by LANES:
        pair_store(block.spare, i, pair_load(block.root, i))
        pair_store(block.root, i, pair(
            v_if_less(v_zero(), v_load(block.root.hi + i), v_splat(1), v_zero()), v_zero()
        ))
    derive_from_root(design, block, precise)
    for j in range(1 + design.first_raw - design.intercept):
        column = offset(block.root, j * block.pitch)
        for i from 0 <= i < block.n_rows by LANES:
            pair_store(column, i, tidy(pair_mul(pair_load(column, i), pair_load(block.spare, i))))
