"""The choice of each column's shift and scale, from a sample of the rows or from a survey."""

from libc.math cimport INFINITY, fabs, frexp, ldexp, sqrt
from libc.string cimport memset

from ..base cimport (
    DITHERED_CELLS, MAX_LANES, MOST_PILOT_ROWS, PILOT_RUNS, SECOND_LOOK_CELLS, UNSPREAD_ROWS,
    Planes, interrupted, padded,
)
from ..kernels.dispatch cimport kernels
from ..layout cimport TILE, Block, Tally, subspan
from .dither cimport jittered
from .driver cimport PassKind, block_for

cdef double HARMLESS_OFFSET = 2e-4  # in deviations: less than 1/κ for any float64 factor


cdef Py_ssize_t first_shifted(const Design* design) noexcept nogil:
    """Only an intercept can absorb a shift, and derived terms are centred already."""
    return design.first_raw if design.intercept else design.q


cdef void first_levels(Workspace* work, Design* design) noexcept nogil:
    """Forget the levels. If threads will share them, or the dither must know them, take them
    from the first rows that count."""
    cdef Py_ssize_t j, first = 0
    cdef Tally ignored
    for j in range(design.p):
        design.levels[j] = INFINITY
    if work.n_threads == 1 and design.rows.count * design.q < DITHERED_CELLS or not design.p:
        return
    cdef Block block = block_for(work, design, PassKind.PLAIN, 0)
    memset(&ignored, 0, sizeof(Tally))
    while not ignored.n_obs and first < design.rows.count:
        block.rows = subspan(&design.rows, first, 4 * MAX_LANES)
        kernels.fill(design, &block, False, &ignored)
        first += block.rows.count
        if interrupted(&work.watch, 0, 100.0 * design.q):
            return


cdef Span spread_out(const Span* rows, Py_ssize_t most) noexcept nogil:
    cdef Py_ssize_t count = min(rows.count, most)
    return Span(rows.first, count, rows.step * (rows.count // count), rows.order)


cdef bint sum_sample(
    const Design* design, Block* block, Py_ssize_t n, double* sums, double* squares
) noexcept nogil:
    """Sum Z's columns, and if asked their squares, over n evenly spaced rows. Say whether any of
    them counts. Many rows are read in runs, since each run costs a cache miss in each column."""
    cdef Py_ssize_t j, run, m = design.rows.count, n_runs = 1
    cdef const double* column
    cdef Tally ignored
    if n > 4 * PILOT_RUNS and m > UNSPREAD_ROWS:
        n_runs = PILOT_RUNS
    memset(&ignored, 0, sizeof(Tally))
    memset(sums, 0, (design.q + TILE) * sizeof(double))
    if squares:
        memset(squares, 0, (design.q + TILE) * sizeof(double))
    for run in range(n_runs):
        if m <= UNSPREAD_ROWS:
            block.rows = subspan(&design.rows, 0, min(n, block.pitch - MAX_LANES))
        elif n_runs > 1:
            block.rows = subspan(
                &design.rows, run * (m // n_runs), min(n // n_runs, block.pitch - MAX_LANES)
            )
        else:
            block.rows = spread_out(&design.rows, n)
        kernels.fill(design, block, False, &ignored)
        kernels.dots(block, block.root.hi, block.z.hi, design.q, sums)
        for j in range(design.q if squares else 0):
            column = block.z.hi + j * block.pitch
            kernels.dots(block, column, column, 1, squares + j)
    return sums[0] > 0


cdef void pilot(Workspace* work, Design* design, Planes scratch) noexcept nogil:
    """Shift the columns by their means over a sample. With 2p rows, the errors of all the means
    together barely couple the columns to the constant. The scratch is padded to q + TILE."""
    cdef Py_ssize_t j, m = design.rows.count, p = design.p, q = design.q
    cdef double* sums = scratch.hi
    memset(design.shift, 0, q * sizeof(double))
    if design.levels:
        first_levels(work, design)
    if not design.intercept or m == 0:
        return
    cdef Block block = block_for(work, design, PassKind.PLAIN, 0)
    cdef Py_ssize_t n = padded(max(16, 2 * p) if m > UNSPREAD_ROWS else p + 3)
    n = min(m, n, MOST_PILOT_ROWS)
    if not sum_sample(design, &block, n, sums, NULL):
        return
    for j in range(first_shifted(design), q):
        design.shift[j] = 0 if design.slots and design.slots[j] < 0 else sums[j] / sums[0]
    if m < 16 * n or m * q < SECOND_LOOK_CELLS:
        return
    # A second look gives a constant column exactly its value, which leaves zeros, and the others
    # the shifts that the dither needs.
    sum_sample(design, &block, n, sums, scratch.lo)
    for j in range(first_shifted(design), q):
        recentre(design, j, sums[j] / sums[0], scratch.lo[j] / sums[0])


cdef bint recentre(Design* design, Py_ssize_t j, double mean, double mean_square) noexcept nogil:
    """Move a shift by this mean of Z's column j, and say whether it changed. Only a narrow column
    needs every bit of its mean."""
    if design.slots and design.slots[j] < 0:
        return False
    cdef double deviation = sqrt(max((1 - 1e-13) * mean_square - mean * mean, 0))  # or more
    cdef double before = design.shift[j], centre = before + mean
    cdef double rough = jittered(centre, deviation)
    design.shift[j] = rough if fabs(rough - centre) < HARMLESS_OFFSET * deviation else centre
    return design.shift[j] != before


cdef void sample_rounding(Workspace* work, const Design* design, double* scratch) noexcept nogil:
    """Raise the design's epsilons to the rounding that evenly spaced rows show. The scratch must
    hold a survey."""
    cdef Block block = block_for(work, design, PassKind.EXTENDED, 0)
    cdef Tally ignored
    memset(&ignored, 0, sizeof(Tally))
    block.rows = spread_out(&design.rows, block.pitch - MAX_LANES)
    kernels.survey(design, &block, NULL, scratch, &ignored)


cdef double unit_scale(double size) noexcept nogil:
    """The power of two that brings `size` into [½, 1), or as near as float64 allows."""
    cdef int exponent = 0
    if size > 0:
        frexp(size, &exponent)
    return ldexp(1, min(max(-exponent, -1022), 1022))


cdef void rescale(Design* design, const double* peaks) noexcept nogil:
    """Scale the columns and the weights to about 1, from a survey."""
    cdef Py_ssize_t j, n = design.inputs.n_columns + design.targets.n_columns
    design.rescaled = True
    for j in range(design.n_mapped, n):
        design.scale[design.q - n + j] = unit_scale(max(peaks[2 * j], peaks[2 * j + 1]))
    if design.weights.n_columns and peaks[2 * n + 1] > 0:
        design.root_scale = unit_scale(sqrt(peaks[2 * n + 1]))
