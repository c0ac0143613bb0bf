"""Many small fits: one ladder for each thread, and no Python work for each fit."""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN

from ..base cimport Arena, interrupted, propagate, run_tasks, take, thread_limit
from ..base.arrays cimport all_finite, allocate
from ..layout cimport Factor
from ..solve.estimate cimport reserve_estimate
from ..solve.evidence cimport has_tiny_column, is_suspect
from ..solve.ladder cimport Stage, climb, default_goal, reserve_scratch, start
from ..solve.report cimport Report, explained, r_squared, report

cnp.import_array()


def new_results(Py_ssize_t n_fits, Py_ssize_t p):
    arrays = {name: np.empty((n_fits, p)) for name in ("coef", "stderr")}
    arrays |= {name: np.empty(n_fits) for name in ("rss", "r2", "intercept_low")}
    arrays |= {name: np.empty(n_fits, np.intp) for name in ("n_obs", "rank")}
    return arrays | {"suspects": np.zeros(p, bool)}


cdef inline void* data(dict arrays, str name) noexcept:
    return (<cnp.ndarray>arrays[name]).data


cdef Results results_in(dict arrays, Expansion expansion) noexcept:
    return Results(
        <double*>data(arrays, "coef"), <double*>data(arrays, "stderr"),
        <double*>data(arrays, "rss"), <double*>data(arrays, "r2"),
        <double*>data(arrays, "intercept_low"), <Py_ssize_t*>data(arrays, "n_obs"),
        <Py_ssize_t*>data(arrays, "rank"), <char*>data(arrays, "suspects"), expansion,
    )


cdef void leave_blank(
    Results* results, Py_ssize_t i, Py_ssize_t p, Py_ssize_t n_obs, Py_ssize_t rank
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(i * p, (i + 1) * p):
        results.coef[j] = results.errors[j] = NAN
    results.rss[i] = results.r2[i] = results.intercept_low[i] = NAN
    results.n_obs[i], results.rank[i] = n_obs, rank


cdef void record(Results* results, Py_ssize_t i, const Ladder* ladder) noexcept nogil:
    """Store the ladder's targets as fits i, i + 1, …."""
    cdef Py_ssize_t t, j, p = ladder.design.p, k = ladder.design.q - p
    cdef const Factor* factor = &ladder.estimate.factor
    cdef bint solved = ladder.stage == Stage.SOLVED
    cdef Py_ssize_t n_obs = ladder.estimate.tally.n_obs if solved else 0
    cdef Py_ssize_t rank = factor.rank if solved else 0
    cdef double gain
    if rank < p:
        for t in range(k):
            leave_blank(results, i + t, p, n_obs, rank)
        return
    cdef Report out = Report(
        results.coef + i * p, results.errors + i * p, results.rss + i, results.intercept_low + i,
        1, p,
    )
    report(&ladder.estimate, &ladder.design, &results.expansion, &out, NULL)
    for j in range(p if has_tiny_column(&ladder.estimate, &ladder.design) else 0):
        if is_suspect(&ladder.estimate, &ladder.design, j):
            results.suspects[j] = True
    for t in range(k):
        gain = explained(&ladder.estimate, t)
        results.r2[i + t] = r_squared(gain, gain + ladder.estimate.rss[t])
        results.n_obs[i + t], results.rank[i + t] = n_obs, rank
        if not all_finite(results.coef + (i + t) * p, p):
            leave_blank(results, i + t, p, n_obs, 0)


cdef bint carry_on(Batch* batch, int thread, double cost) noexcept nogil:
    """Look for Ctrl-C, and pass it on to the other threads, whose own fits may be long."""
    if not interrupted(&batch.solvers[thread].ladder.work.watch, thread, cost):
        return True
    for thread in range(batch.n_solvers):
        batch.solvers[thread].ladder.work.watch.raised = True
    batch.halted = True
    return False


cdef void reserve_solvers(
    Batch* batch, Arena* arena, const Design* design, int n_threads, Py_ssize_t n_scratch
) noexcept:
    cdef Solver solver
    cdef int thread
    batch.solvers = <Solver*>take(arena, n_threads * sizeof(Solver) // sizeof(double))
    solver.ladder.design, solver.ladder.goal, solver.failed = design[0], default_goal(), -1
    for thread in range(n_threads):
        reserve_estimate(&solver.ladder.estimate, arena, &solver.ladder.design)
        reserve_scratch(&solver.ladder, arena, 1)
        solver.ladder.work.watch.enabled = thread == 0
        solver.scratch = take(arena, n_scratch + 64)  # with a gap, lest threads share cache lines
        if batch.solvers:
            batch.solvers[thread] = solver


cdef object run_batch(
    Batch* batch, Basis basis, const Design* design, dict results, Task task, Py_ssize_t n_tasks,
    Py_ssize_t n_scratch,
):
    """Run the tasks on fits of up to design.rows.count rows. Return (fit, fault, row, column)
    for the first bad cell, if there is one."""
    cdef Arena arena = Arena(NULL, 0)
    cdef int thread, n_threads = max(min(thread_limit(), n_tasks), 1)
    cdef const Solver* solver
    cdef Expansion expansion
    _table = basis.expand(&expansion)
    batch.results, batch.n_fits = results_in(results, expansion), len(results["rss"])
    reserve_solvers(batch, &arena, design, n_threads, n_scratch)
    _memory = allocate(&arena)
    reserve_solvers(batch, &arena, design, n_threads, n_scratch)
    batch.halted, batch.n_solvers = False, n_threads
    with nogil:
        run_tasks(task, batch, n_tasks, n_threads)
    propagate(&batch.solvers[0].ladder.work.watch)
    failures = []
    for thread in range(n_threads):
        solver = &batch.solvers[thread]
        if solver.failed >= 0:
            failures.append(
                (solver.failed, solver.failure.fault, solver.failure.row, solver.failure.column)
            )
    return min(failures, default=None)


cdef bint fit_one(Batch* batch, int thread, Py_ssize_t i) noexcept nogil:
    """Solve the solver's design as fit i, and say whether to go on."""
    cdef Solver* solver = &batch.solvers[thread]
    start(&solver.ladder)
    if climb(&solver.ladder) == Stage.BAD_CELL:
        solver.failed, solver.failure, batch.halted = i, solver.ladder.sums.tally, True
        return False
    record(&batch.results, i, &solver.ladder)
    return carry_on(
        batch, thread, (solver.ladder.design.rows.count + 100.0) * solver.ladder.design.q**2
    )
