"""Drive the ladder from Python."""

import numpy as np

cimport numpy as cnp

from ..base cimport ALWAYS_REFINED, HOLD_GIL, Arena, propagate
from ..base.arrays cimport allocate
from ..rows.columns cimport view
from ..rows.driver cimport threads_for
from ..rows.queues cimport is_spline
from ..rows.scattered cimport Scatter, plan_scatter
from ..rows.spans cimport plan_spans
from .ladder cimport Method, Stage, climb, default_goal, penalise, reserve_scratch, start
from .rule cimport Policy
from .targets cimport has_many_targets, solve_targets

from ..rows.domain import domain_of

cnp.import_array()


cdef object prepare(Solution solution, Basis basis, Ladder* ladder, int n_threads):
    """Give the ladder a new solution's memory for its results. Return its scratch."""
    cdef Arena arena = Arena(NULL, 0)
    solution.reserve(basis, &ladder.design, &ladder.estimate)
    reserve_scratch(ladder, &arena, n_threads)
    memory = allocate(&arena)
    reserve_scratch(ladder, &arena, n_threads)
    ladder.work.watch.enabled = True
    return memory


cdef object run_ladder(Solution solution, Basis basis, Ladder* ladder, Rows rows):
    """Climb a ladder whose goal is set. Return its scratch, which holds the last sums."""
    cdef Scatter scatter
    rows.describe(&ladder.design)
    basis.describe(&ladder.design)
    if not ladder.goal.all_terms:
        ladder.design.p = ladder.design.first_raw
    if basis.needs_extended:
        ladder.goal.method = Method.QR
    if ladder.goal.all_terms:
        if is_spline(&ladder.design):
            _plan = plan_spans(&scatter, &ladder.design)
        else:
            _plan = plan_scatter(&scatter, &ladder.design)
        ladder.scatter, ladder.goal.trusts_sums = &scatter, ladder.design.slots != NULL
    scratch = prepare(solution, basis, ladder, threads_for(&ladder.design))
    if (ladder.design.rows.count + ladder.design.p) * ladder.design.q <= HOLD_GIL:
        ladder.work.watch.enabled = False
        start(ladder)
        climb(ladder)
    else:
        with nogil:
            start(ladder)
            climb(ladder)
    ladder.design.slots = NULL
    return scratch


cdef int conclude(Solution solution, const Ladder* ladder) except -1:
    """Hand the ladder's results to its solution, or raise for an ending that no one row caused."""
    propagate(&ladder.work.watch)
    if ladder.stage == Stage.NEEDS_QR:
        raise np.linalg.LinAlgError(
            "X is too ill-conditioned for method='cholesky'; use method='qr' or 'auto'"
        )
    if ladder.stage == Stage.OVERFLOWED:
        raise ValueError("the terms overflow float64: x is too far outside the basis's domain")
    solution.estimate, solution.design = ladder.estimate, ladder.design
    solution.design.epsilons = solution.design.levels = NULL  # they lie in the scratch
    solution.publish()
    return 0


cdef Goal goal_named(method, str policy, double alpha=0) except *:
    cdef Goal goal = default_goal()
    if method != "auto":
        check_method(method)
        goal.method = Method.QR if method == "qr" else Method.CHOLESKY
    if policy != "earliest":
        goal.policy = Policy.LITERAL if policy == "literal" else Policy.STEADIEST
    penalise(&goal, alpha)
    return goal


def check_method(name):
    if name not in ("auto", "cholesky", "qr"):
        raise ValueError(f"method must be 'auto', 'cholesky' or 'qr', not {name!r}")


cdef Solution solve_many(Rows rows, Basis basis, Goal goal):
    """Factor the terms alone, and project the targets on them; or None if that will not do."""
    if goal.alpha:  # Q is that of the rows alone
        return None
    cdef Solution terms = Solution.__new__(Solution)
    cdef Ladder ladder
    ladder.goal = goal
    ladder.goal.method, ladder.goal.coef = Method.QR, False
    run_ladder(terms, basis, &ladder, Rows.__new__(Rows, rows.inputs, None, rows.weights, False))
    conclude(terms, &ladder)
    if basis.needs_extended:
        goal.method = Method.QR
    return solve_targets(terms, rows, goal) if ladder.stage == Stage.SOLVED else None


cdef Solution solve_rows(Rows rows, Basis basis, Goal goal):
    cdef Solution solution
    cdef Ladder ladder
    if goal.method != Method.QR and goal.all_terms and has_many_targets(rows, basis):
        solution = solve_many(rows, basis, goal)
        if solution is not None:
            return solution
    solution = Solution.__new__(Solution)
    ladder.goal = goal
    ladder.goal.thorough = rows.inputs.n_rows * rows.inputs.table.n_columns <= ALWAYS_REFINED
    run_ladder(solution, basis, &ladder, rows)
    conclude(solution, &ladder)
    if ladder.stage != Stage.SOLVED:
        rows.complain(&ladder.sums.tally)
    return solution


cdef class Observations(Rows):
    """Rows in memory, as a source that models can fit."""

    def solve(
        self, Basis basis not None, method="auto", bint factor_only=False, policy="earliest",
        double alpha=0,
    ):
        cdef Goal goal = goal_named(method, policy, alpha)
        goal.coef = not factor_only
        return solve_rows(self, basis, goal)

    def domain(self):
        return domain_of(self)


def view_all(X, y, weights, missing, str label):
    """The observations in plain numeric arrays, with no gaps to drop; None for anything else."""
    inputs, targets, weighting = view(X, label), view(y, "y"), view(weights, "weights")
    if inputs and targets and (weighting or weights is None) and missing == "raise":
        return Observations.__new__(Observations, inputs, targets, weighting, False)
