"""Bounds on many fits. One that lies strictly within them stands, and the others are made again."""

import numpy as np

cimport numpy as cnp
from libc.math cimport isnan
from libc.string cimport memset

from ..base cimport BATCH_TASK_CELLS, Arena, dd, dd_div, dd_mul, dd_sub, get
from ..base.arrays cimport all_finite, cells, doubles
from ..layout cimport Panel, Results, diagonal, symmetric
from ..rows.basis cimport constant_alone
from ..solve.active_set cimport Ending
from ..solve.constrained cimport Job, aim_at_sums, reserve_job, settle, take_sums
from ..solve.ladder cimport Ladder, Stage, climb, default_goal, start
from ..solve.report cimport r_squared
from .batch cimport carry_on, run_ladders
from .outputs cimport leave_blank

cnp.import_array()


cdef inline bint touches(const double* coef, const double* bounds, Py_ssize_t p) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(p):
        if coef[j] <= bounds[j] or coef[j] >= bounds[p + j]:
            return True
    return False


cdef double total_squares(const Ladder* ladder) noexcept nogil:
    """Of the target, about its mean if there is a constant."""
    cdef Py_ssize_t p = ladder.design.p, q = ladder.design.q, c = ladder.estimate.constant
    cdef dd product, total = get(ladder.sums.values, diagonal(p, q, p))
    if c < 0 or not ladder.estimate.norms[c]:
        return total.hi
    product = get(ladder.sums.values, symmetric(q, c, p))
    product = dd_mul(product, dd_div(product, get(ladder.sums.values, diagonal(p, q, c))))
    return dd_sub(total, product).hi


cdef void refit(const Batch* batch, Job* job, Py_ssize_t i) noexcept nogil:
    cdef Ladder* ladder = job.ladder
    cdef const Results* results = &batch.results
    cdef Py_ssize_t p = ladder.design.p
    job.coef, job.errors = results.coef + i * p, results.errors + i * p
    job.intercept_low, ladder.goal = results.intercept_low + i, default_goal()
    aim_at_sums(ladder, ladder.design.rows.count, job)
    start(ladder)
    if climb(ladder) != Stage.SOLVED:
        return  # only Ctrl-C can stop rows that have been fitted once
    take_sums(job)
    if settle(job) != Ending.OPTIMAL or not all_finite(job.coef, p):
        leave_blank(results, batch.model, i, results.n_obs[i], 0)
        return
    cdef double rss = job.estimate.rss[0], total = total_squares(ladder)
    cdef double unit = 1 / ladder.design.scale[p] / ladder.design.root_scale
    results.rss[i], results.df[i] = rss * unit * unit, results.n_obs[i] - job.n_free[0]
    if not isnan(results.r2[i]):  # or else y does not vary
        results.r2[i] = r_squared(total - rss, total)


# The batch comes first, so that a task can find the rest from it.
cdef struct Bounded:
    Batch batch
    const double* bounds


cdef void refit_each(void* context, Py_ssize_t task, int thread) noexcept nogil:
    cdef Batch* batch = <Batch*>context
    cdef const double* bounds = (<Bounded*>context).bounds
    cdef Ladder* ladder = &batch.workers[thread].ladder
    cdef Arena arena = Arena(batch.workers[thread].scratch, 0)
    cdef Py_ssize_t i, p = batch.design.p, first = task * batch.per_task
    cdef Panel[3] panels
    cdef Job job
    memset(&job, 0, sizeof(Job))
    job.ladder, job.expansion = ladder, constant_alone()
    job.region.low, job.region.high = bounds, bounds + p
    reserve_job(&job, &arena, 1)
    for i in range(first, first if batch.halted else min(first + batch.per_task, batch.n_fits)):
        if touches(batch.results.coef + i * p, bounds, p):
            batch.locate(batch, i, &ladder.design, panels)
            refit(batch, &job, i)
            if not carry_on(batch, thread, (ladder.design.rows.count + 100.0) * (p + 1) ** 2):
                return


cdef int keep_within(Batch* batch, Outputs outputs, bounds, Py_ssize_t most_rows) except -1:
    """For finished linear fits. The bounds have shape (2, p)."""
    cdef cnp.ndarray limits = doubles(bounds).reshape(2, batch.design.p)
    arrays = outputs.arrays
    arrays["df"] = np.where(np.isnan(arrays["rss"]), np.nan, arrays["n_obs"] - arrays["rank"])
    cdef Bounded bounded = Bounded(batch[0], cells(limits))
    cdef Arena arena = Arena(NULL, 0)
    cdef Ladder ladder
    cdef Job job
    memset(&job, 0, sizeof(Job))
    job.ladder, ladder.design, batch = &ladder, batch.design, &bounded.batch
    reserve_job(&job, &arena, 1)
    batch.results.df, batch.most_rows = cells(arrays["df"]), most_rows
    batch.per_task = BATCH_TASK_CELLS // ((most_rows + 64) * batch.design.q) + 1
    run_ladders(batch, refit_each, (batch.n_fits - 1) // batch.per_task + 1, arena.used)
    return 0
