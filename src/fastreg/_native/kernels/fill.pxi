# Filling a block with rows of Z. Casts, shifts, scales and weights are applied here only.

from ..base cimport Planes, offset
from ..layout cimport Block, Design, Tally


cdef inline void map_precisely(
    Planes column, Affine affine, const Block* block, bint two_words, bint weighted
) noexcept nogil:
    cdef vec scale = v_splat(affine.scale[0]), shift = v_splat(-affine.shift[0]), root
    cdef Planes roots = block.root
    cdef pair z
    cdef Py_ssize_t i, n_rows = block.n_rows
    for i from 0 <= i < n_rows by LANES:
        z = exact_sum(v_mul(v_load(column.hi + i), scale), shift)
        if two_words:
            z = exact_sum(z.hi, v_fma(v_load(column.lo + i), scale, z.lo))
        if affine.root and weighted:
            z = pair_mul(z, pair_load(roots, i))
        elif affine.root:
            root = v_load(affine.root + i)  # 1, or 0 for rows that do not count
            z = pair(v_mul(z.hi, root), v_mul(z.lo, root))
        pair_store(column, i, z)


cdef void map_columns(
    const Design* design, Planes columns, Py_ssize_t n, Affine affine, const Block* block,
    bint precise, bint two_words,
) noexcept nogil:
    cdef Py_ssize_t j
    cdef Planes column
    for j in range(n):
        column = offset(columns, j * block.pitch)
        if precise:
            map_precisely(
                column, from_column(affine, j), block, two_words, design.weights.n_columns
            )
        else:
            read_down(<const double*>column.hi, block.n_rows, from_column(affine, j), column.hi, 0)


cdef void fill(const Design* design, Block* block, bint extended, Tally* tally) noexcept nogil:
    """Write block.rows of Z to block.z.hi, and if `extended`, the rounding errors to block.z.lo."""
    cdef bint two_words = design.inputs.two_words or design.targets.two_words
    cdef bint precise = extended or design.needs_extended or two_words
    cdef bint weighted = design.weights.n_columns, staged = precise or design.screen
    cdef Py_ssize_t n_obs = block.rows.count, first = design.first_raw
    cdef Affine mapped = Affine(design.input_scale, design.input_shift, NULL)
    cdef Affine others = from_column(Affine(design.scale, design.shift, block.root.hi), first)

    read_weights(design, block)
    if staged:
        read_cells(design, block, Affine(NULL, NULL, NULL), Affine(NULL, NULL, NULL), two_words)
    if design.screen or precise and weighted:  # Dekker's product overflows on weightless garbage
        n_obs = screen(design, block, tally)
    if design.epsilons and staged:
        note_rounding(design, block)
    if weighted:
        n_obs = take_roots(design, block, precise, tally)
    tally.n_obs += n_obs
    if staged:
        map_columns(
            design, raw_column(design, block, 0), design.n_mapped, mapped, block, precise, two_words
        )
        map_columns(
            design, offset(block.z, first * block.pitch), design.q - first, others, block, precise,
            two_words,
        )
    else:
        read_cells(design, block, mapped, others, False)
    if design.n_mapped:
        derive_terms(design, block, precise)
    if design.levels:
        note_levels(design, block)
