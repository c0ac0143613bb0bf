"""Rows made ready for running sums: read, screened, and each given its shifts and its decay."""

from libc.math cimport fabs
from libc.string cimport memset

from ..base cimport LANE_COLUMNS, MAX_LANES, clear, offset, padded, take, take_planes
from ..kernels.dispatch cimport kernels
from ..layout cimport TILE, Block, Clock, Span, Tally, n_inputs, sums_size, time_since
from .layers cimport fetch_rows


cdef void reserve_sweep(Sweep* sweep, Arena* arena, const Sweeper* sweeper) noexcept nogil:
    cdef Py_ssize_t pitch = sweeper.capacity + 3 * MAX_LANES, q = sweeper.design.q
    memset(sweep, 0, sizeof(Sweep))
    sweep.block.pitch = pitch
    sweep.block.root = sweep.block.z = take_planes(arena, (q + 1) * pitch)
    if sweep.block.root.hi:
        sweep.block.spare = offset(sweep.block.root, q * pitch)
    sweep.shifts, sweep.decays = take(arena, sweeper.model.n * pitch), take(arena, pitch)
    sweep.restarts = <char*>take(arena, pitch // 8)
    sweep.is_weighted = sweeper.design.weights.n_columns or sweeper.model.decays


cdef void reserve_sweeper(
    Sweeper* sweeper, Arena* arena, const Design* design, Model model, Py_ssize_t capacity
) noexcept nogil:
    cdef Design* raw = &sweeper.design
    cdef Py_ssize_t j
    raw[0], sweeper.model, sweeper.capacity, sweeper.has_fault = design[0], model, capacity, False
    raw.intercept = raw.first_raw = raw.screen = raw.weights_apart = 1
    raw.p = raw.inputs.n_columns + 1
    raw.q = raw.p + 1
    raw.scale, raw.shift = take(arena, raw.q), take(arena, raw.q)
    for j in range(raw.q if raw.scale else 0):
        raw.scale[j], raw.shift[j] = 1, 0
    reserve_sweep(&sweeper.head, arena, sweeper)
    reserve_sweep(&sweeper.tail, arena, sweeper)
    sweeper.stretch.total = take_planes(arena, sums_size(model))


cdef void load(Sweeper* sweeper, Sweep* sweep, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef const Design* design = &sweeper.design
    cdef Tally tally
    cdef Py_ssize_t j, n = stop - first
    memset(&tally, 0, sizeof(Tally))
    sweep.block.rows = Span(first, n, 1, sweeper.line.clock.order)
    fetch_rows(design, sweep.block.rows)
    kernels.fill(design, &sweep.block, design.inputs.two_words or design.targets.two_words, &tally)
    sweep.two_words = tally.has_low_words
    sweeper.has_fault |= tally.fault != 0
    memset(sweep.restarts, 0, padded(n))
    for j in range(sweeper.model.n):  # the padding must be finite
        memset(sweep.shifts + j * sweep.block.pitch + n, 0, MAX_LANES * sizeof(double))
    memset(sweep.decays + n, 0, MAX_LANES * sizeof(double))


cdef void set_shifts(
    const Sweeper* sweeper, Sweep* sweep, Py_ssize_t first, Py_ssize_t stop, const double* shift
) noexcept nogil:
    """For the rows at these places. It spills onto the next few, so those must be set later."""
    cdef Py_ssize_t i, j, lane
    cdef double* out
    cdef double value
    for j in range(1, sweeper.model.n):
        out, value = sweep.shifts + j * sweep.block.pitch, shift[j]
        for i from first - sweep.block.rows.first <= i < stop - sweep.block.rows.first by MAX_LANES:
            for lane in range(MAX_LANES):
                out[i + lane] = value


cdef void set_ages(
    const Sweeper* sweeper, Sweep* sweep, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t now
) noexcept nogil:
    cdef Clock clock = sweeper.line.clock
    cdef double* ages = sweep.decays + (first - sweep.block.rows.first)
    cdef double oldest = now - first
    cdef int i, n = stop - first if sweeper.model.decays else 0
    if clock.ticks or clock.reals:
        for i in range(n):
            ages[i] = time_since(&clock, first + i, now)
    else:
        for i in range(n):
            ages[i] = oldest - i


cdef inline double* weights_of(const Sweep* sweep) noexcept nogil:
    return sweep.block.spare.hi if sweep.is_weighted else sweep.block.root.hi


cdef void fade(const Sweeper* sweeper, Sweep* sweep) noexcept nogil:
    """Once every row has its age."""
    cdef const Block* block = &sweep.block
    if sweeper.model.decays:
        kernels.fade(
            sweep.decays, sweeper.line.clock.rate,
            block.spare.hi if sweeper.design.weights.n_columns else block.root.hi, block.spare.hi,
            block.n_rows,
        )


cdef inline Py_ssize_t source_of(Model model, Py_ssize_t j) noexcept nogil:
    """The block's column that column j of z shifts, or 0 if it has no shift of its own."""
    if j == model.n - 1:
        return (n_inputs(model) + 1) * model.intercept
    return 0 if model.powers and j > 1 else j * model.intercept


cdef void take_row(
    const Sweeper* sweeper, const Sweep* sweep, Py_ssize_t i, double* shift
) noexcept nogil:
    cdef Py_ssize_t j, source
    for j in range(sweeper.model.n):
        source = source_of(sweeper.model, j)
        shift[j] = sweep.block.z.hi[source * sweep.block.pitch + i] if source else 0


cdef void take_means(const Sweeper* sweeper, const Sweep* sweep, double* shift) noexcept nogil:
    """The weighted means; but for a constant column, its very value."""
    cdef const Block* block = &sweep.block
    cdef double[LANE_COLUMNS + 1 + TILE] sums
    cdef Py_ssize_t j, source, last = block.rows.count - 1
    cdef double mean
    while last and not weights_of(sweep)[last]:
        last -= 1
    take_row(sweeper, sweep, last, shift)
    memset(sums, 0, sizeof(sums))
    kernels.dots(block, weights_of(sweep), block.z.hi, sweeper.design.q, sums)
    for j in range(sweeper.model.n if sums[0] else 0):
        source = source_of(sweeper.model, j)
        mean = sums[source] / sums[0]
        if source and fabs(mean - shift[j]) > 1e-13 * fabs(mean):
            shift[j] = mean


cdef void clear_total(Sweeper* sweeper) noexcept nogil:
    clear(sweeper.stretch.total, sums_size(sweeper.model))
