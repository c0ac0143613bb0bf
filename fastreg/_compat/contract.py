"""The drop-ins' contract. Their originals truncate an SVD, and the rank rule's answer replaces
that one only if it fits no worse in float64, and there is a reason:

- its columns are well-conditioned once centred and scaled;
- it differs by aliases that the inputs' own rounding shows; or
- it fits plainly better.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._native import EXACT, Solution, is_plain, norms, solve_by_svd
from .._support.linalg import product
from .._support.types import Array, Matrix
from .decomposition import EPSILON as EPSILON
from .decomposition import Decomposition, svd_rounding
from .proposal import Proposal

SINGLE_EPSILON = 2.0**-23
NO_WORSE = 1.1  # times the original's residuals
PLAINLY_BETTER = 0.5
# Plain powers whose rounding is under this share of the residuals fit as the exact ones do.
HARMLESS_ROUNDING = 0.1
LARGE = 500_000  # m·n·min(m, n), from which QR and pivoting beat LAPACK's SVD at most ranks
TALL = 4  # rows for each column, from which the factor's SVD costs far less than the data's


class Answer(NamedTuple):
    """As `numpy.linalg.lstsq` returns it, but the RSS is there whatever the rank."""

    x: Matrix
    rss: Array
    rank: int
    singular: Array


class Problem(NamedTuple):
    """The least ‖ax − b‖, as the original is given it, or a smaller one with the same residuals."""

    a: Matrix
    b: Matrix
    n_free: int  # observations, less any intercept
    offsets: Array | float = 0.0  # the norm that centring took from each column of a

    def truncated(self, cutoff: float) -> Answer:
        """The original's answer."""
        is_large = self.a.size * min(self.a.shape) > LARGE
        parts = Decomposition.of(self.a, self.b) if is_large else None
        answer = (parts and parts.truncate(cutoff)) or solve_by_svd(self.a, self.b, cutoff)
        if answer is None:
            raise ValueError("the columns' norms are too large for float64; change their units")
        return Answer(*answer)


def clear_share(epsilon: float) -> float:
    """Singular values over this share of the largest are far from the inputs' rounding, and
    LAPACK's answer has half its digits."""
    return 3000 * epsilon if epsilon > EPSILON else 1e-8


def has_a_clear_rank(answer: Answer, cutoff: float, n_rows: int, dropped: float) -> bool:
    """Whether the original is sure to find this rank too, although its singular values have their
    own rounding, and these come from a factor that has dropped so much of the columns."""
    largest = answer.singular[0]
    margin = abs(answer.singular - cutoff * largest).min()
    return bool(margin >= svd_rounding(n_rows) * largest + dropped)


def original_answer(
    solution: Solution,
    first: int,
    cutoff: float,
    solve_literally: Callable[[], Solution],
    from_data: Callable[[], Problem] | None,
) -> tuple[Problem, Answer]:
    """What the original makes of a solved problem whose `first` terms are an intercept. The
    factor stands in for tall data, unless rounding would decide the original's rank."""
    p = solution.p
    if from_data is None or solution.n_obs > TALL * p:
        if (solution.remainders > EXACT * solution.norms[:p]).any():
            solution = solve_literally()
        problem = _stand_in(solution, first)
        answer = problem.truncated(cutoff)
        dropped = np.hypot.reduce(solution.remainders / solution.scale[:p])
        if from_data is None or has_a_clear_rank(answer, cutoff, solution.n_obs, dropped):
            return problem, answer
    problem = from_data()
    return problem, problem.truncated(cutoff)


def _stand_in(solution: Solution, first: int) -> Problem:
    """The factor in the user's units. Without an intercept's row and column, it is centred X's."""
    p, rows = solution.p, solution.augmented(shifted=False) / solution.scale
    offsets = abs(rows[0, first:p]) * first
    return Problem(rows[first:, first:p], rows[first:, p:], solution.n_obs - first, offsets)


def is_preferred(ours: Proposal, original: Answer, problem: Problem, epsilon: float) -> bool:
    """Apply the contract, where the original's own answer would be rounded to this epsilon."""
    if ours.rank == original.rank == len(ours.x):  # one answer, of which ours has more digits
        return True
    sizes = np.hypot(norms(problem.a), problem.offsets)[:, None]
    with np.errstate(all="ignore"):
        misfits = [
            norms(product(problem.a, x.astype(np.result_type(x, float))) - problem.b)
            for x in (ours.x, original.x)
        ]
        our_terms, their_terms = (norms(sizes * x) for x in (ours.x, original.x))
        # Users add the terms in an order of their own, so each answer bears their rounding.
        our_misfit = np.hypot(misfits[0], EPSILON / 2 * our_terms)
        their_misfit = np.hypot(misfits[1], EPSILON / 2 * their_terms)
        slack = 4 * EPSILON * their_terms
        if ours.rank < original.rank:  # sharing a load between aliases shares their rounding
            slack += min(epsilon, SINGLE_EPSILON) * np.minimum(our_terms, 8 * norms(problem.b))
        if not (our_misfit <= NO_WORSE * their_misfit + slack).all():
            return False
        gain = np.nan_to_num((their_misfit / our_misfit) ** 2 - 1).mean()
    perfect = EXACT * norms(problem.b)
    is_better = bool((our_misfit + slack + perfect < PLAINLY_BETTER * their_misfit).any())
    if ours.rank < original.rank:
        return is_better or not ours.doubted
    if ours.rank == original.rank:
        is_least_norm = (norms(ours.x) <= 2 * norms(original.x)).all()  # unless it was damped
        return is_better or bool(ours.well_conditioned and is_least_norm)
    # More columns always fit better, so the gain must be more than theirs by chance.
    df, n_more = problem.n_free - ours.rank, ours.rank - original.rank
    return ours.well_conditioned or (is_better and is_plain(gain / n_more, df, 1))
