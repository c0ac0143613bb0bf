"""A spline's rows, gathered by the span between knots that they lie in.

All the rows of one span have the same degree + 1 non-zeros. So a row waits in its span's queue, and
a full queue is a dense block of those few terms, with vectors across the rows.
"""

from libc.math cimport INFINITY
from libc.string cimport memset

from ..base cimport MAX_LANES, Planes, dd, interrupted, take
from ..kernels.dispatch cimport kernels
from ..layout cimport Tally, Term, knot_at, row_at, span_of, subspan
from .driver cimport PassKind, block_for, block_rows, reserve_workspace


cdef inline Py_ssize_t cell_of(Grid grid, double t) noexcept nogil:
    """It never falls as t rises. NaN gives 0."""
    cdef double place = (t - grid.low) * grid.gain
    return <Py_ssize_t>min(place, grid.n_cells - 1.0) if place > 0 else 0


cdef Grid lay_grid(const Design* design, double* memory) noexcept nogil:
    cdef int32_t* firsts = <int32_t*>memory
    cdef const Term* starts = design.terms + design.terms.grandparent
    cdef Py_ssize_t cell, span = 0, n = count_spans(design), n_cells = CELLS_PER_SPAN * n
    cdef double width = starts[n - 1].beta.hi - starts.centre.hi
    cdef Grid grid = Grid(starts.centre.hi, n_cells / width, n_cells, firsts)
    for cell in range(n_cells + 1):
        while span + 1 < n and cell_of(grid, starts[span + 1].centre.hi) < cell:
            span += 1
        firsts[cell] = span
    return grid


cdef void reserve_queues(
    Queues* queues, Arena* arena, const Design* design, Py_ssize_t n_spare
) noexcept nogil:
    cdef Py_ssize_t n = count_spans(design), skipped = n - 1
    cdef Design* local = &queues.local
    cdef Design* locator = &queues.locator
    queues.design, local[0] = design, design[0]
    local.p = local.first_raw = design.p - skipped
    local.q, local.levels = design.q - skipped, NULL
    memset(locator, 0, sizeof(Design))
    locator.inputs, locator.rows, locator.p, locator.q = design.inputs, design.rows, 1, 1
    locator.scale, locator.shift = <double*>design.input_scale, <double*>design.input_shift
    queues.height = block_rows(local, PassKind.EXTENDED)
    queues.rows = <Py_ssize_t*>take(arena, n * (queues.height + MAX_LANES))
    queues.lengths = <Py_ssize_t*>take(arena, n)
    reserve_workspace(&queues.local_work, arena, local, 1, 0, n_spare)
    reserve_workspace(&queues.locator_work, arena, locator, 1, 0, 1)


cdef inline Py_ssize_t* queue_of(const Queues* queues, Py_ssize_t span) noexcept nogil:
    """The extra cache line keeps the queues from sharing cache sets."""
    return queues.rows + span * (queues.height + MAX_LANES)


cdef void hand_over(Queues* queues, Py_ssize_t span, Span rows) noexcept nogil:
    queues.local.terms, queues.block.rows = queues.design.terms + span, rows
    queues.visit(queues.context, span, &queues.local, &queues.block)


cdef void empty_queue(Queues* queues, Py_ssize_t span) noexcept nogil:
    hand_over(queues, span, Span(0, queues.lengths[span], 1, queue_of(queues, span)))
    queues.lengths[span] = 0


cdef inline Py_ssize_t locate(
    Grid grid, const Term* starts, Planes t, Py_ssize_t i, bint two_words
) noexcept nogil:
    cdef const int32_t* candidates = grid.firsts + cell_of(grid, t.hi[i])
    if candidates[0] == candidates[1]:
        return candidates[0]
    return span_of(starts, candidates[0], candidates[1], dd(t.hi[i], t.lo[i] if two_words else 0))


cdef bint is_within(
    const Design* design, Py_ssize_t span, const double* t, Py_ssize_t n
) noexcept nogil:
    """Whether the high words alone show that all these points are in the span."""
    cdef Py_ssize_t i, first = span + design.terms.grandparent
    cdef double low = design.terms[first].centre.hi if span else -INFINITY
    cdef double high = knot_at(design.terms, design.p, first + 1).hi
    for i in range(n):
        if not low < t[i] < high:
            return False
    return True


cdef void sort_rows(Queues* queues, Grid grid, const Block* located) noexcept nogil:
    """Queue a block's rows, unless they are all in one span, as is usual when x is in order."""
    cdef const Design* design = queues.design
    cdef const Term* starts = design.terms + design.terms.grandparent
    cdef bint two_words = design.inputs.two_words
    cdef Planes t = located.z
    cdef Span rows = located.rows
    cdef Py_ssize_t i, length, span = locate(grid, starts, t, 0, two_words)
    cdef Queues own = queues[0]  # a copy, which the queues cannot alias
    if is_within(design, span, t.hi, rows.count):
        queues.block.upcoming = located.upcoming
        hand_over(queues, span, rows)
        queues.block.upcoming.count = 0
        return
    for i in range(rows.count):
        span = locate(grid, starts, t, i, two_words)
        length = own.lengths[span]
        queue_of(&own, span)[length], own.lengths[span] = row_at(&rows, i), length + 1
        if length + 1 == own.height:
            empty_queue(queues, span)


cdef void visit_spans(
    Queues* queues, const Grid* grid, Span rows, Visit visit, void* context, Watch* watch,
    int thread,
) noexcept nogil:
    """Hand over each of these rows once."""
    cdef const Design* design = queues.design
    cdef Py_ssize_t first, span, n = count_spans(design), height = queues.height
    cdef Block located = block_for(&queues.locator_work, &queues.locator, PassKind.EXTENDED, 0)
    cdef Tally ignored
    queues.block = block_for(&queues.local_work, &queues.local, PassKind.EXTENDED, 0)
    queues.visit, queues.context = visit, context
    # The targets' scales and shifts must follow the local terms'.
    queues.local.scale, queues.local.shift = design.scale + n - 1, design.shift + n - 1
    memset(&ignored, 0, sizeof(Tally))
    memset(queues.lengths, 0, n * sizeof(Py_ssize_t))
    for first from 0 <= first < rows.count by height:
        located.rows = subspan(&rows, first, height)
        located.upcoming = subspan(&rows, first + height, height)
        kernels.fill(&queues.locator, &located, design.inputs.two_words, &ignored)
        sort_rows(queues, grid[0], &located)
        if interrupted(watch, thread, 8.0 * height * queues.local.p * queues.local.q):
            return
    for span in range(n):
        if queues.lengths[span]:
            empty_queue(queues, span)
