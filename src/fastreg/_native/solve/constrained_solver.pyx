"""Drive constrained fits from Python, as solver.pyx does free ones."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.string cimport memset

from ..base cimport ALWAYS_REFINED, Arena, propagate, thread_limit
from ..base.arrays cimport allocate, blank, cells, doubles, is_finite, zeros
from ..layout cimport Combination
from ..rows.basis cimport Basis, constant_alone
from ..rows.columns cimport Rows
from .active_set cimport Ending
from .constrained cimport Region, aim_at_sums, reserve_job, settle, take_sums
from .errors cimport EXTENDED_ERROR
from .gram cimport Gram
from .ladder cimport Ladder, Method, Stage, default_goal, solve_gram
from .rule cimport Policy
from .solver cimport conclude, goal_named, run_ladder
from .working_set cimport Hold

from ..rows.basis import LINEAR

cnp.import_array()

HOLD_PARKED, HOLD_AT_LOW, HOLD_AT_HIGH = Hold.PARKED, Hold.AT_LOW, Hold.AT_HIGH


cdef object run_job(Job* job, Ending* ending):
    """Return the memory that holds its results."""
    cdef Arena arena = Arena(NULL, 0)
    cdef int n_threads = thread_limit() if job.ladder.design.q > job.ladder.design.p + 1 else 1
    reserve_job(job, &arena, n_threads)
    memory = allocate(&arena)
    reserve_job(job, &arena, n_threads)
    job.ladder.work.watch.enabled = True
    with nogil:
        ending[0] = settle(job)
    propagate(&job.ladder.work.watch)
    if ending[0] == Ending.UNRESOLVED:
        raise ValueError(
            "the bounds or constraints are too far from the scale of the data to be resolved; "
            "change the units of X or y"
        )
    return memory


cdef dict fields_within(Job* job, Solution free, region):
    """For a job with its ladder and its sums' error: arrays with an entry for each target. If the
    region is empty, just `conflict`, which has the sides that cannot all hold."""
    cdef cnp.ndarray low = doubles(region.low), high = doubles(region.high)
    cdef cnp.ndarray rows = doubles(region.rows)
    cdef Py_ssize_t t, p = free.p, k = free.n_targets, n = p + len(rows)
    if not (len(low) == len(high) == n and rows.size == (n - p) * p):
        raise ValueError(f"the region is not one of {p} terms")
    cdef cnp.ndarray coef = blank(k, p), sides = np.zeros((k, n), np.int8)
    cdef cnp.ndarray axes = np.empty((2, k, p, p))
    cdef Ending ending
    job.region = Region(cells(low), cells(high), cells(rows), n - p, NULL)
    if region.on_columns:
        rests = doubles(region.low_words).reshape(n - p, p)
        job.region.low_words = cells(rests)
    job.coef, job.sides = cells(coef), sides.data
    job.axes, job.user_axes = cells(axes), cells(axes) + k * p * p
    _table, _memory = free.basis.expand(&job.expansion), run_job(job, &ending)
    if ending == Ending.INFEASIBLE:
        return {"conflict": sides[[job.endings[t] for t in range(k)].index(ending)]}
    cdef Combination w = job.estimate.coef
    return {
        "coef": coef, "sides": sides, "axes": axes[0], "user_axes": axes[1],
        "n_free": np.array([job.n_free[t] for t in range(k)]),
        "w": np.array([free.matrix(w.values.hi, k, w.pitch), free.matrix(w.values.lo, k, w.pitch)]),
        "rss": np.array([job.estimate.rss[t] for t in range(k)]),
    }


cdef object sum_rows(Job* job, Ladder* ladder, Solution solution, Basis basis, Rows rows):
    """Climb as far as the sums. Return the ladder's scratch."""
    memset(job, 0, sizeof(Job))
    rows.describe(&ladder.design)
    aim_at_sums(ladder, rows.inputs.n_rows, job)
    job.thorough = rows.inputs.n_rows * rows.inputs.table.n_columns <= ALWAYS_REFINED
    scratch = run_ladder(solution, basis, ladder, rows)
    propagate(&ladder.work.watch)
    if ladder.stage == Stage.OVERFLOWED:
        conclude(solution, ladder)
    if ladder.stage != Stage.SOLVED:
        rows.complain(&ladder.sums.tally)
    take_sums(job)
    return scratch


def solve_within(
    Rows rows not None, Basis basis not None, region, method="auto", policy="earliest"
):
    """The solution with no constraints, as far as one pass gives it; and `fields_within`."""
    cdef Solution free = Solution.__new__(Solution)
    cdef Ladder ladder
    cdef Job job
    ladder.goal = goal_named(method, policy)
    cdef Method asked = ladder.goal.method
    _scratch = sum_rows(&job, &ladder, free, basis, rows)
    cdef Gram gram = Gram(ladder.sums, &ladder.design)
    if job.gram_error == EXTENDED_ERROR:  # such sums have no factor yet
        ladder.goal.sums_only, ladder.goal.method = False, asked
        with nogil:
            solve_gram(&ladder, &gram)
    conclude(free, &ladder)
    return free, fields_within(&job, free, region)


def solve_nonnegative(Rows rows not None):
    """With no intercept: the coefficients, (k, p), and the residuals' norms."""
    cdef Solution solution = Solution.__new__(Solution)
    cdef Ladder ladder
    cdef Job job
    cdef Ending ending
    ladder.goal = default_goal()
    ladder.goal.policy, ladder.goal.covariance = Policy.LITERAL, False
    _scratch = sum_rows(&job, &ladder, solution, LINEAR[0], rows)
    cdef Py_ssize_t j, p = ladder.design.p, k = ladder.design.q - p
    cdef cnp.ndarray limits = zeros(2 * p), coef = blank(k, p), norms = blank(k)
    for j in range(p):
        cells(limits)[p + j] = INFINITY
    job.region.low, job.region.high, job.coef = cells(limits), cells(limits) + p, cells(coef)
    job.expansion = constant_alone()
    _memory = run_job(&job, &ending)
    if not is_finite(coef):
        raise ValueError("a coefficient is too large for float64; change the units of A or b")
    for j in range(k):
        cells(norms)[j] = sqrt(job.estimate.rss[j]) / ladder.design.scale[p + j]
    return coef, norms
