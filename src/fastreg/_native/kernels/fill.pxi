# Filling a block with rows of Z. Casts, shifts, scales and weights are applied here only.

from ..base cimport Planes, offset
from ..layout cimport Block, Design, Tally


cdef void map_columns(
    const Design* design, Planes columns, Py_ssize_t n, Affine affine, const Block* block,
    bint precise, bint two_words,
) noexcept nogil:
    cdef Py_ssize_t j
    cdef Planes column
    cdef bint weighted = precise and design.weights.n_columns
    for j in range(n):
        column = offset(columns, j * block.pitch)
        if precise or two_words:
            map_precisely(column, from_column(affine, j), block, two_words, weighted)
        else:
            read_down(column.hi, block.n_rows, from_column(affine, j), column.hi, 0)


cdef void fill(const Design* design, Block* block, bint extended, Tally* tally) noexcept nogil:
    """Write block.rows of Z to block.z.hi, and if `extended`, the rounding errors to block.z.lo.

    Cells are mapped as they are read, unless they are staged: first read as they are, for
    double-double arithmetic or to find a fault.
    """
    cdef bint with_lo = design.inputs.two_words or design.targets.two_words, two_words = False
    cdef bint precise = (
        extended or design.needs_extended or design.n_mapped and design.inputs.two_words
    )
    cdef bint weighted = design.weights.n_columns, staged = precise
    cdef Py_ssize_t n_obs = block.rows.count, first = design.first_raw
    cdef Planes raw = offset(block.z, first * block.pitch)
    cdef Affine identity = Affine(NULL, NULL, NULL)
    cdef Affine mapped = Affine(design.input_scale, design.input_shift, NULL)
    cdef Affine others = from_column(Affine(design.scale, design.shift, block.root.hi), first)

    read_weights(design, block, precise or not design.screen)
    if design.screen and not staged:  # the roots must wait, as they tally the rows that count
        two_words = read_cells(
            design, block, mapped, Affine(others.scale, others.shift, NULL), False
        )
        n_obs = screen(design, block, True, False, tally)
        staged = n_obs < 0
    if staged:
        two_words = read_cells(design, block, identity, identity, with_lo)
        if design.screen or weighted:  # Dekker's product overflows on weightless garbage
            n_obs = screen(design, block, False, two_words, tally)
        if design.epsilons:
            note_rounding(design, block)
    if weighted:
        n_obs = take_roots(design, block, precise, tally)
    tally.n_obs += n_obs
    if staged:
        map_columns(
            design, raw_column(design, block, 0), design.n_mapped, mapped, block, precise, two_words
        )
        map_columns(design, raw, design.q - first, others, block, precise, two_words)
    elif not design.screen:
        two_words = read_cells(design, block, mapped, others, False)
    elif weighted:
        others.scale = NULL
        map_columns(design, raw, design.q - first, others, block, False, False)
    tally.has_low_words |= two_words
    if design.n_mapped:
        derive_terms(design, block, precise)
    if design.levels:
        note_levels(design, block)
