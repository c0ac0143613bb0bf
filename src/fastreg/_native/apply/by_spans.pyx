"""A result for each row of a spline, at a cost that does not grow with its knots."""

from libc.string cimport memset

from ..base cimport (
    MAX_LANES, MOST_STRIPES, Arena, Planes, Watch, begin_watch, offset, propagate, run_tasks, take,
)
from ..base.arrays cimport all_finite, allocate, blank, cells
from ..layout cimport Block, Tally
from ..rows.driver cimport Pass, PassKind, threads_for
from ..rows.queues cimport Grid, Queues, grid_size, lay_grid, reserve_queues, visit_spans
from ..rows.stripes cimport count_stripes, stripe_of
from .rowwise cimport refuse_infinity

cnp.import_array()


cdef struct Walk:
    const Design* design
    Fold fold
    Job job
    Grid grid
    Watch watch
    Py_ssize_t n_spare
    Py_ssize_t n_stripes
    Py_ssize_t stripe_size
    double* memory
    double probes[MOST_STRIPES]


cdef struct Stripe:
    const Walk* walk
    Tally tally
    double probe[MAX_LANES]


cdef void fold_span(
    void* context, Py_ssize_t span, const Design* local, Block* block
) noexcept nogil:
    cdef Stripe* stripe = <Stripe*>context
    cdef Job job = stripe.walk.job
    cdef Pass scan = Pass(local, stripe.walk.fold, &job, PassKind.EXTENDED, MAX_LANES, 0)
    if job.factor.n_outputs:
        job.factor.values.hi += span * job.factor.n_outputs * job.factor.pitch
    else:
        job.coef.values, job.coef.n_terms = offset(job.coef.values, span), local.p
    scan.fold(&scan, block, Planes(&stripe.probe[0], NULL), &stripe.tally)


cdef void walk_stripe(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Walk* walk = <Walk*>context
    cdef Arena arena = Arena(walk.memory + index * walk.stripe_size, 0)
    cdef Queues queues
    cdef Stripe stripe
    memset(&stripe, 0, sizeof(Stripe))
    stripe.walk = walk
    reserve_queues(&queues, &arena, walk.design, walk.n_spare)
    visit_spans(
        &queues, &walk.grid, stripe_of(&walk.design.rows, index, walk.n_stripes), fold_span,
        &stripe, &walk.watch, thread,
    )
    walk.probes[index] = stripe.probe[0]


cdef cnp.ndarray tabulate_by_spans(
    Rows rows, const Design* design, Fold fold, Job job, Py_ssize_t n_spare
):
    """As `tabulate`, for an extended pass. The job has either coefficients for all the terms, or a
    factor for each span's, one after another."""
    cdef cnp.ndarray out = blank(design.rows.count, job.n_outputs)
    cdef Arena arena = Arena(NULL, 0)
    cdef int n_threads = threads_for(design)
    cdef Queues queues
    cdef Walk walk
    reserve_queues(&queues, &arena, design, n_spare)
    job.out = cells(out)
    walk.design, walk.fold, walk.job, walk.n_spare = design, fold, job, n_spare
    walk.stripe_size = arena.used
    walk.n_stripes = min(count_stripes(design.rows.count, arena.used), n_threads)
    arena.used = walk.n_stripes * walk.stripe_size + grid_size(design)
    _memory = allocate(&arena)
    walk.memory = take(&arena, walk.n_stripes * walk.stripe_size)
    begin_watch(&walk.watch, True)
    with nogil:
        walk.grid = lay_grid(design, arena.memory + arena.used)
        run_tasks(walk_stripe, &walk, walk.n_stripes, n_threads)
    propagate(&walk.watch)
    if not all_finite(walk.probes, walk.n_stripes):
        refuse_infinity(rows)
    return out
