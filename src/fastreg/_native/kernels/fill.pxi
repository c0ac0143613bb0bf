# Filling a block with rows of Z. Casts, shifts, scales and weights are applied here only.

from ..base.doubledouble cimport Planes, offset
from ..layout.block cimport Block
from ..layout.design cimport Design
from ..layout.panels cimport Panels
from ..layout.tally cimport Tally


cdef inline void map_precisely(
    Planes column, Affine affine, const Block* block, bint wide, bint weighted
) noexcept nogil:
    cdef vec scale = v_splat(affine.scale[0]), shift = v_splat(-affine.shift[0]), root
    cdef Planes roots = block.root
    cdef pair z
    cdef Py_ssize_t i, n_rows = block.n_rows
    for i from 0 <= i < n_rows by LANES:
        z = exact_sum(v_mul(v_load(column.hi + i), scale), shift)
        if wide:
            z = exact_sum(z.hi, v_fma(v_load(column.lo + i), scale, z.lo))
        if affine.root and weighted:
            z = pair_mul(z, pair_load(roots, i))
        elif affine.root:
            root = v_load(affine.root + i)  # 1, or 0 for rows that do not count
            z = pair(v_mul(z.hi, root), v_mul(z.lo, root))
        pair_store(column, i, z)


cdef void map_columns(
    const Panels* table, Planes columns, Affine affine, const Block* block, bint precise,
    bint weighted,
) noexcept nogil:
    cdef Py_ssize_t j
    cdef Planes column
    for j in range(table.n_columns):
        column = offset(columns, j * block.pitch)
        if precise:
            map_precisely(column, from_column(affine, j), block, table.wide, weighted)
        else:
            read_down(<const double*>column.hi, block.n_rows, from_column(affine, j), column.hi, 0)


cdef void fill(const Design* design, Block* block, bint extended, Tally* tally) noexcept nogil:
    """Write block.rows of Z to block.z.hi, and if `extended`, the rounding errors to block.z.lo."""
    cdef bint precise = extended or design.delicate or design.inputs.wide or design.targets.wide
    cdef bint weighted = design.weights.n_columns, staged = precise or design.screen
    cdef Planes inputs = raw_inputs(design, block), targets = raw_targets(design, block)
    cdef Affine identity = Affine(NULL, NULL, NULL)
    cdef Affine columns = Affine(design.scale, design.shift, block.root.hi)
    cdef Affine input_map = from_column(columns, design.intercept)
    cdef Affine target_map = from_column(columns, design.q - design.targets.n_columns)
    cdef Py_ssize_t n_obs = block.rows.count
    if design.terms:
        input_map = Affine(design.input_scale, design.input_shift, NULL)

    read_weights(design, block)
    if staged:
        read_table(&design.inputs, block, identity, inputs, design.inputs.wide)
        read_table(&design.targets, block, identity, targets, design.targets.wide)
    if design.screen or precise and weighted:  # Dekker's product overflows on weightless garbage
        n_obs = screen(design, block, tally)
    if design.epsilons and staged:
        note_rounding(design, block)
    if weighted:
        n_obs = take_roots(design, block, precise, tally)
    tally.n_obs += n_obs
    if staged:
        map_columns(&design.inputs, inputs, input_map, block, precise, weighted)
        map_columns(&design.targets, targets, target_map, block, precise, weighted)
    else:
        read_table(&design.inputs, block, input_map, inputs, False)
        read_table(&design.targets, block, target_map, targets, False)
    if design.terms:
        expand(design, block, precise)
    if design.levels:
        note_levels(design, block)
