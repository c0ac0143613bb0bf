"""Fits that share their inputs and weights, as the targets of one design."""

cimport numpy as cnp

from ..base cimport BATCH_TASK_CELLS, run_tasks, thread_limit
from ..layout cimport Design, Model, Results, curve_size
from ..rows.basis cimport Basis, Expansion
from ..rows.columns cimport Rows
from ..solve.estimate cimport Estimate
from ..solve.evidence cimport has_tiny_column
from ..solve.ladder cimport Ladder, Stage, default_goal, penalise
from ..solve.rule cimport DOUBT
from ..solve.solution cimport Solution
from ..solve.solver cimport conclude, run_ladder, solve_many
from ..solve.targets cimport has_many_targets
from .curves cimport expand_in_t, store_curve
from .outputs cimport Outputs, record

cnp.import_array()


cdef struct Job:
    Model model
    Results results
    const Estimate* estimate
    const Design* design
    Py_ssize_t first  # the fit of target 0
    Py_ssize_t per_task
    Expansion expansion
    Expansion powers


cdef void record_targets(void* context, Py_ssize_t task, int thread) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef Py_ssize_t t, first = task * job.per_task, size = curve_size(job.model)
    cdef Py_ssize_t stop = min(first + job.per_task, job.design.q - job.design.p)
    for t in range(first, stop if job.model.powers else first):
        store_curve(
            job.estimate, job.design, &job.powers, t, job.results.curves + (job.first + t) * size
        )
    record(
        &job.results, job.model, job.first, job.estimate, job.design, &job.expansion, first, stop
    )


cdef Solution solve_together(Rows rows, Basis basis, double alpha):
    """None if the targets have gaps or faults, or might each judge the columns differently."""
    cdef Ladder ladder
    if not alpha and has_many_targets(rows, basis):
        return solve_many(rows, basis, default_goal())
    cdef Solution solution = Solution.__new__(Solution)
    ladder.goal = default_goal()
    penalise(&ladder.goal, alpha)
    run_ladder(solution, basis, &ladder, rows)
    conclude(solution, &ladder)
    if ladder.stage != Stage.SOLVED or ladder.inverse_trace * DOUBT**2 > 0.25 or solution.doubted:
        return None
    return solution


def solve_shared(
    Outputs outputs not None, Rows rows not None, Basis basis not None, Py_ssize_t first
):
    """Make the targets the fits from `first` on, and return True; or leave each to be fitted by
    itself. So are polynomials whose basis suits x badly."""
    cdef Solution solution = solve_together(rows, basis, outputs.alpha)
    cdef Job job
    if solution is None or has_tiny_column(&solution.estimate, &solution.design):
        return False
    if outputs.model.powers and (solution.extended or solution.deficient):
        return False
    job.model, job.results, job.first = outputs.model, outputs.results, first
    job.estimate, job.design = &solution.estimate, &solution.design
    job.per_task = BATCH_TASK_CELLS // (16 * solution.p) + 1
    _tables = basis.expand(&job.expansion), job.model.powers and expand_in_t(basis, &job.powers)
    cdef int n_threads = thread_limit()
    with nogil:
        run_tasks(record_targets, &job, (solution.n_targets - 1) // job.per_task + 1, n_threads)
    return True
