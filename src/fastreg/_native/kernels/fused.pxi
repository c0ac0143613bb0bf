# Values and gradients for one target, straight from a float array with no packing. This is so
# little arithmetic that it waits on memory, so rows are prefetched in both halves of a step.
# Columns are long runs, on which the hardware's own prefetching is faster.

from libc.string cimport memcpy, memset

from ..base cimport AHEAD_CELLS, RESIDENT_CELLS, offset
from ..layout cimport TILE, Block, Cell, Design, Panel, Panels, Tally


# Up to four contiguous runs of cells: columns in Fortran order, rows in C order.
cdef struct Runs:
    Py_ssize_t count
    Py_ssize_t length
    Py_ssize_t stride  # in cells
    Py_ssize_t ahead  # how far on to prefetch
    bint alone  # no second sweep will share the prefetching
    const double* shift  # for each run, or if `across`, for each cell


cdef inline void sweep(
    const real* cells, Runs runs, double* factors, double* vector, bint across, bint dot
) noexcept nogil:
    """With `dot`, factors[a] += run a · vector; otherwise vector += Σ factors[a] · run a."""
    cdef const real* starts[4]
    cdef vec[4] shifts, held
    cdef Py_ssize_t a, i, whole = runs.length - runs.length % LANES
    for a in range(TILE):
        i = min(a, runs.count - 1)
        starts[a] = cells + i * runs.stride
        shifts[a] = v_zero() if across else v_splat(runs.shift[i])
        held[a] = v_splat(factors[a] if a < runs.count and not dot else 0)
    for i from 0 <= i < whole by LANES:
        sweep_vector(starts, runs, i, LANES, shifts, held, vector, across, dot)
    if whole < runs.length:
        sweep_vector(starts, runs, whole, runs.length - whole, shifts, held, vector, across, dot)
    if dot:
        for a in range(1, TILE):
            held[a] = held[a] if a < runs.count else v_zero()
        v_add_sums(factors, held[0], held[1], held[2], held[3])


cdef inline void sweep_vector(
    const real** starts, Runs runs, Py_ssize_t i, Py_ssize_t n, const vec* shifts, vec* held,
    double* vector, bint across, bint dot,
) noexcept nogil:
    cdef vec x, other = load_cells(<const double*>vector + i, n) if dot else v_load(vector + i)
    cdef vec shift = load_cells(runs.shift + i, n) if across else v_zero()
    cdef Py_ssize_t a
    for a in range(TILE):
        if across and (runs.alone or a % 2 == dot):
            v_prefetch(starts[a] + i + runs.ahead)
        x = v_sub(load_cells(starts[a] + i, n), shift if across else shifts[a])
        if dot:
            held[a] = v_fma(x, other, held[a])
        else:
            other = v_fma(x, held[a], other)
    if not dot:
        v_store(vector + i, other)


cdef inline void gradient_across(
    const real* cells, Py_ssize_t n, Py_ssize_t stride, const Block* block, const double* shift,
    const double* u, double* gradient,
) noexcept nogil:
    cdef Py_ssize_t i, a, count = block.rows.count, ahead = max(TILE, AHEAD_CELLS // n) * stride
    cdef Runs runs = Runs(TILE, n, stride, ahead, not gradient, shift)
    cdef const double* root = block.root.hi
    cdef double* residual = block.spare.hi
    cdef double[4] values, updated
    for i from 0 <= i < count by TILE:
        runs.count = min(TILE, count - i)
        memset(values, 0, sizeof(values))
        sweep(cells + i * stride, runs, values, <double*>u, True, True)
        for a in range(TILE):  # past the last row this is padding, and goes unused
            updated[a] = residual[i + a] + root[i + a] * values[a]
            values[a] = root[i + a] * updated[a]
        memcpy(residual + i, updated, sizeof(updated))
        if gradient:
            sweep(cells + i * stride, runs, values, gradient, True, False)


cdef inline void gradient_down(
    const real* cells, Py_ssize_t n, Py_ssize_t stride, const Block* block, const double* shift,
    const double* u, double* gradient,
) noexcept nogil:
    cdef Py_ssize_t start, i, j, most = max(RESIDENT_CELLS // n // 16, 1) * 16
    cdef double* values = block.spare.lo
    cdef Runs runs = Runs(0, 0, stride, 0, True, shift)
    cdef vec root, residual
    for start from 0 <= start < block.rows.count by most:
        runs.length = min(most, block.rows.count - start)
        for i from 0 <= i < runs.length by LANES:
            v_store(values + i, v_zero())
        for j from 0 <= j < n by TILE:
            runs.count, runs.shift = min(TILE, n - j), shift + j
            sweep(cells + j * stride + start, runs, <double*>u + j, values, False, False)
        for i from 0 <= i < runs.length by LANES:
            root = v_load(block.root.hi + start + i)
            residual = v_fma(root, v_load(values + i), v_load(block.spare.hi + start + i))
            v_store(block.spare.hi + start + i, residual)
            v_store(values + i, v_mul(root, residual))
        for j from 0 <= j < (n if gradient else 0) by TILE:
            runs.count, runs.shift = min(TILE, n - j), shift + j
            sweep(cells + j * stride + start, runs, gradient + j, values, False, True)


cdef inline void gradient_of(
    const real* cells, const Panel* panel, const Block* block, const double* shift, const double* u,
    double* gradient,
) noexcept nogil:
    cdef Py_ssize_t size = sizeof(real), n = panel.n_columns
    cells += block.rows.first * (panel.row_stride // size)
    if panel.row_stride == size:
        gradient_down(cells, n, panel.column_stride // size, block, shift, u, gradient)
    else:
        gradient_across(cells, n, panel.row_stride // size, block, shift, u, gradient)


cdef void fused_gradient(
    const Design* design, Block* block, const double* u, double* out, Tally* tally
) noexcept nogil:
    """Put r = Zu, over all q columns, in the spare column. Unless `out` is NULL, it gains
    [Zᵀr over the terms, rᵀr]. The design must pass `reads_in_place`."""
    cdef const Panel* panel = design.inputs.panels
    cdef Py_ssize_t i, first = design.intercept, p = design.p
    cdef double* slopes = out + first if out else NULL
    cdef Design rest = design[0]
    rest.inputs, rest.p, rest.q = Panels(NULL, 0, 0, False, NULL), first, design.q - panel.n_columns
    rest.scale, rest.shift = design.scale + panel.n_columns, design.shift + panel.n_columns
    block.lead = block.rows.count
    fill(&rest, block, False, tally)
    cdef const double* target = offset(block.z, first * block.pitch).hi
    for i from 0 <= i < block.n_rows by LANES:
        v_store(block.spare.hi + i, v_fma(
            v_splat(u[0] if first else 0), v_load(block.root.hi + i),
            v_mul(v_splat(u[p]), v_load(target + i)) if design.q > p else v_zero(),
        ))
    if panel.cell == Cell.FLOAT64:
        gradient_of(
            <const double*>panel.data, panel, block, design.shift + first, u + first, slopes
        )
    else:
        gradient_of(<const float*>panel.data, panel, block, design.shift + first, u + first, slopes)
    if out:
        dots(block, block.spare.hi, block.root.hi, first, out)
        dots(block, block.spare.hi, block.spare.hi, 1, out + p)
