"""ZᵀZ in double-double for B-splines, at a cost a row that does not grow with their number.

All the rows of one span between knots have the same degree + 1 non-zeros. So a row waits in its
span's queue, and a full queue is summed as a dense block of those few terms, with vectors across
the rows. Threads share the rows in stripes.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..base cimport (
    CELLS_PER_SPAN, MAX_LANES, MOST_STRIPES, Arena, Planes, Watch, arena_at, clear, dd, get,
    interrupted, offset, run_tasks, take, take_planes,
)
from ..kernels.dispatch cimport kernels
from ..layout cimport (
    Block, Fault, Span, Tally, Term, gram_size, knot_at, row_at, span_of, subspan, upper,
)
from .driver cimport (
    Pass, PassKind, block_for, block_rows, clear_sums, merge_tally, reserve_workspace,
)
from .passes cimport gram_pass
from .stripes cimport add_to, count_stripes, stripe_of

cnp.import_array()


# Equal cells over the knots. A point in cell c is in one of the spans firsts[c] … firsts[c + 1].
cdef struct Grid:
    double low
    double gain
    Py_ssize_t n_cells
    int32_t* firsts


# A span goes by the number of its first term.
cdef struct Stripe:
    Design local  # one span's terms, and the targets
    Design locator  # t alone
    Workspace local_work
    Workspace locator_work
    Block block  # of the local design
    Py_ssize_t height  # of a block, and of a queue
    Py_ssize_t size  # of one span's sums
    Py_ssize_t* queues
    Py_ssize_t* lengths
    Planes part
    Sums sums


cdef struct Job:
    const Scatter* scatter
    const Design* design
    Grid grid
    Watch* watch
    Tally tallies[MOST_STRIPES]


cdef inline Py_ssize_t count_spans(const Design* design) noexcept nogil:
    return design.p - design.terms.grandparent


cdef inline Py_ssize_t cell_of(Grid grid, double t) noexcept nogil:
    """It never falls as t rises. NaN gives 0."""
    cdef double place = (t - grid.low) * grid.gain
    return <Py_ssize_t>min(place, grid.n_cells - 1.0) if place > 0 else 0


cdef Grid lay_grid(const Design* design, int32_t* firsts) noexcept nogil:
    cdef const Term* starts = design.terms + design.terms.grandparent
    cdef Py_ssize_t cell, span = 0, n = count_spans(design), n_cells = CELLS_PER_SPAN * n
    cdef double width = starts[n - 1].beta.hi - starts.centre.hi
    cdef Grid grid = Grid(starts.centre.hi, n_cells / width, n_cells, firsts)
    for cell in range(n_cells + 1):
        while span + 1 < n and cell_of(grid, starts[span + 1].centre.hi) < cell:
            span += 1
        firsts[cell] = span
    return grid


cdef void reserve(Stripe* stripe, Arena* arena, const Design* design) noexcept nogil:
    cdef Py_ssize_t n = count_spans(design), skipped = n - 1
    cdef Design* local = &stripe.local
    cdef Design* locator = &stripe.locator
    local[0] = design[0]
    local.p = local.first_raw = design.p - skipped
    local.q, local.levels = design.q - skipped, NULL
    memset(locator, 0, sizeof(Design))
    locator.inputs, locator.rows, locator.p, locator.q = design.inputs, design.rows, 1, 1
    locator.scale, locator.shift = <double*>design.input_scale, <double*>design.input_shift
    stripe.height, stripe.size = block_rows(local, PassKind.EXTENDED), gram_size(local.p, local.q)
    stripe.queues = <Py_ssize_t*>take(arena, n * (stripe.height + MAX_LANES))
    stripe.lengths, stripe.part = <Py_ssize_t*>take(arena, n), take_planes(arena, stripe.size)
    stripe.sums.values = take_planes(arena, n * stripe.size)
    stripe.sums.carry = take(arena, n * stripe.size)
    reserve_workspace(&stripe.local_work, arena, local, 1, 0, 1)
    reserve_workspace(&stripe.locator_work, arena, locator, 1, 0, 1)


cdef void open_stripe(Stripe* stripe, const Job* job, Py_ssize_t index) noexcept nogil:
    cdef Arena arena = Arena(job.scatter.memory + index * job.scatter.stripe_size, 0)
    cdef Py_ssize_t skipped = count_spans(job.design) - 1
    reserve(stripe, &arena, job.design)
    stripe.local.scale += skipped  # so that the targets' own follow the local terms
    stripe.local.shift += skipped
    stripe.block = block_for(&stripe.local_work, &stripe.local, PassKind.EXTENDED, 0)


cdef object plan_spans(Scatter* scatter, Design* design):
    """Mark every term as scattered, and return the owner of the memory. The grid's table follows
    the stripes."""
    cdef Arena arena = Arena(NULL, 0)
    cdef Stripe stripe
    reserve(&stripe, &arena, design)
    scatter.n_stripes = count_stripes(design.rows.count, arena.used)
    scatter.stripe_size = arena.used
    cdef cnp.ndarray slots = np.arange(-design.p, design.q - design.p, dtype=np.int32)
    cdef cnp.ndarray memory = np.empty(
        scatter.n_stripes * arena.used + CELLS_PER_SPAN * count_spans(design) + MAX_LANES
    )
    scatter.memory, design.slots = arena_at(memory.data).memory, <int32_t*>slots.data
    return slots, memory


cdef void sum_span(Stripe* stripe, const Design* design, Py_ssize_t span, Span rows) noexcept nogil:
    cdef Py_ssize_t at = span * stripe.size
    stripe.local.terms, stripe.block.rows = design.terms + span, rows
    clear(stripe.part, stripe.size)
    cdef Pass scan = gram_pass(&stripe.local, True)
    scan.fold(&scan, &stripe.block, stripe.part, &stripe.sums.tally)
    kernels.accumulate(
        offset(stripe.sums.values, at), stripe.sums.carry + at, stripe.part, stripe.size
    )


cdef inline Py_ssize_t* queue_of(const Stripe* stripe, Py_ssize_t span) noexcept nogil:
    """The extra cache line keeps the queues from sharing cache sets."""
    return stripe.queues + span * (stripe.height + MAX_LANES)


cdef void empty_queue(Stripe* stripe, const Design* design, Py_ssize_t span) noexcept nogil:
    sum_span(stripe, design, span, Span(0, stripe.lengths[span], 1, queue_of(stripe, span)))
    stripe.lengths[span] = 0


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


cdef void sort_rows(Stripe* stripe, const Job* job, const Block* located) noexcept nogil:
    """Queue a block's rows, unless they are all in one span, as is usual when x is in order."""
    cdef const Term* starts = job.design.terms + job.design.terms.grandparent
    cdef bint two_words = job.design.inputs.two_words
    cdef Grid grid = job.grid
    cdef Planes t = located.z
    cdef Span rows = located.rows
    cdef Py_ssize_t i, length, span = locate(grid, starts, t, 0, two_words)
    cdef Stripe own = stripe[0]  # a copy, which the queues cannot alias
    if is_within(job.design, span, t.hi, rows.count):
        stripe.block.upcoming = located.upcoming
        sum_span(stripe, job.design, span, rows)
        stripe.block.upcoming.count = 0
        return
    for i in range(rows.count):
        span = locate(grid, starts, t, i, two_words)
        length = own.lengths[span]
        queue_of(&own, span)[length], own.lengths[span] = row_at(&rows, i), length + 1
        if length + 1 == own.height:
            empty_queue(stripe, job.design, span)


cdef void sum_stripe(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef const Design* design = job.design
    cdef Py_ssize_t first, span, n = count_spans(design)
    cdef Span rows = stripe_of(&design.rows, index, job.scatter.n_stripes)
    cdef Stripe stripe
    cdef Tally ignored
    open_stripe(&stripe, job, index)
    cdef Block located = block_for(&stripe.locator_work, &stripe.locator, PassKind.EXTENDED, 0)
    memset(&ignored, 0, sizeof(Tally))
    memset(stripe.lengths, 0, n * sizeof(Py_ssize_t))
    clear_sums(&stripe.sums, n * stripe.size)
    for first from 0 <= first < rows.count by stripe.height:
        located.rows = subspan(&rows, first, stripe.height)
        located.upcoming = subspan(&rows, first + stripe.height, stripe.height)
        kernels.fill(&stripe.locator, &located, design.inputs.two_words, &ignored)
        sort_rows(&stripe, job, &located)
        if interrupted(job.watch, thread, 8.0 * stripe.height * stripe.size):
            break
    for span in range(n):
        if stripe.lengths[span]:
            empty_queue(&stripe, design, span)
    job.tallies[index] = stripe.sums.tally


cdef void add_stripe(const Stripe* stripe, const Design* design, Sums* total) noexcept nogil:
    cdef Py_ssize_t span, i, j, row, at, to, p = stripe.local.p, q = stripe.local.q
    cdef Py_ssize_t skipped = design.p - p
    for span in range(skipped + 1):
        for i in range(q):
            row = i + (span if i < p else skipped)
            for j in range(i, q if i < p else i + 1):
                at = span * stripe.size + upper(p, q, i, j)
                if stripe.sums.values.hi[at]:
                    to = upper(design.p, design.q, row, j + (span if j < p else skipped))
                    add_to(total, to, get(stripe.sums.values, at), stripe.sums.carry[at])


cdef void gram_by_spans(
    const Scatter* scatter, Workspace* work, const Design* design, Sums* sums
) noexcept nogil:
    """Rows are read out of order, so a fault only spoils the sums, for a survey to name."""
    cdef Py_ssize_t j
    cdef Stripe stripe
    cdef Job job
    job.scatter, job.design, job.watch = scatter, design, &work.watch
    cdef double* table = scatter.memory + scatter.n_stripes * scatter.stripe_size
    job.grid = lay_grid(design, <int32_t*>table)
    run_tasks(sum_stripe, &job, scatter.n_stripes, work.n_threads)

    clear_sums(sums, gram_size(design.p, design.q))
    for j in range(scatter.n_stripes):
        open_stripe(&stripe, &job, j)
        add_stripe(&stripe, design, sums)
        merge_tally(&sums.tally, &job.tallies[j])
    for j in range(design.p if design.levels else 0):
        design.levels[j] = NAN
    if sums.tally.fault:
        sums.values.hi[0], sums.tally.fault = NAN, Fault.NO_FAULT
