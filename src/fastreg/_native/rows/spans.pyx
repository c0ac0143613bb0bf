"""ZᵀZ in double-double for B-splines, at a cost a row that does not grow with their number. Each
span's rows are summed as dense blocks of its few terms. Threads share the rows in stripes."""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport int32_t

from ..base cimport (
    MAX_LANES, MOST_STRIPES, Arena, Planes, Watch, arena_at, clear, get, offset, run_tasks, take,
    take_planes,
)
from ..kernels.dispatch cimport kernels
from ..layout cimport Block, Fault, Tally, gram_size, upper
from .driver cimport Pass, clear_sums, merge_tally
from .passes cimport gram_pass
from .queues cimport Grid, Queues, count_spans, grid_size, lay_grid, reserve_queues, visit_spans
from .stripes cimport add_to, count_stripes, stripe_of

cnp.import_array()


cdef struct Stripe:
    Queues queues
    Py_ssize_t size  # of one span's sums
    Planes part
    Sums sums


cdef struct Job:
    const Scatter* scatter
    const Design* design
    Grid grid
    Watch* watch
    Tally tallies[MOST_STRIPES]


cdef void reserve(Stripe* stripe, Arena* arena, const Design* design) noexcept nogil:
    cdef Py_ssize_t n = count_spans(design)
    reserve_queues(&stripe.queues, arena, design, 1)
    stripe.size = gram_size(stripe.queues.local.p, stripe.queues.local.q)
    stripe.part = take_planes(arena, stripe.size)
    stripe.sums.values = take_planes(arena, n * stripe.size)
    stripe.sums.carry = take(arena, n * stripe.size)


cdef void open_stripe(Stripe* stripe, const Job* job, Py_ssize_t index) noexcept nogil:
    cdef Arena arena = Arena(job.scatter.memory + index * job.scatter.stripe_size, 0)
    reserve(stripe, &arena, job.design)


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
        scatter.n_stripes * arena.used + grid_size(design) + MAX_LANES
    )
    scatter.memory, design.slots = arena_at(memory.data).memory, <int32_t*>slots.data
    return slots, memory


cdef void sum_span(
    void* context, Py_ssize_t span, const Design* local, Block* block
) noexcept nogil:
    cdef Stripe* stripe = <Stripe*>context
    cdef Py_ssize_t at = span * stripe.size
    clear(stripe.part, stripe.size)
    cdef Pass scan = gram_pass(local, True)
    scan.fold(&scan, block, stripe.part, &stripe.sums.tally)
    kernels.accumulate(
        offset(stripe.sums.values, at), stripe.sums.carry + at, stripe.part, stripe.size
    )


cdef void sum_stripe(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Stripe stripe
    open_stripe(&stripe, job, index)
    clear_sums(&stripe.sums, count_spans(job.design) * stripe.size)
    visit_spans(
        &stripe.queues, &job.grid, stripe_of(&job.design.rows, index, job.scatter.n_stripes),
        sum_span, &stripe, job.watch, thread,
    )
    job.tallies[index] = stripe.sums.tally


cdef void add_stripe(const Stripe* stripe, const Design* design, Sums* total) noexcept nogil:
    cdef Py_ssize_t span, i, j, row, at, to, p = stripe.queues.local.p
    cdef Py_ssize_t q = stripe.queues.local.q, skipped = design.p - p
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
    job.grid = lay_grid(design, table)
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
