"""The drop-ins' contract. Their originals truncate an SVD, and the rank rule's answer replaces
that one only if it fits no worse in float64, and there is a reason:

- its columns are well-conditioned once centred and scaled;
- it differs by aliases that the inputs' own rounding shows; or
- it fits plainly better.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._native import EXACT, Observations, Solution, solve_by_svd
from .._support.arithmetic import EPSILON
from .._support.types import Array, Matrix
from .decomposition import Decomposition, svd_rounding

SINGLE_EPSILON = 2.0**-23
# Plain powers whose rounding is under this share of the residuals fit as the exact ones do.
HARMLESS_ROUNDING = 0.1
LARGE = 500_000  # m·n·min(m, n), from which QR and pivoting beat LAPACK's SVD at most ranks
TALL = 4  # rows for each column, from which the factor's SVD costs far less than the data's
FEW_CELLS = 2000  # up to which the data's SVD takes less time than setting up anything else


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


def answer_from_factor(
    solution: Solution, first: int, cutoff: float, solve: Callable[..., Solution]
) -> tuple[Problem, Answer, bool]:
    """What the original makes of the factor of a solved problem, whose `first` terms are an
    intercept; and whether it is sure to find that rank in the data."""
    p = solution.p
    if (solution.remainders > EXACT * solution.norms[:p]).any():
        solution = solve(solution.basis, policy="literal")
    # Without an intercept's row and column, the factor is centred X's.
    rows = solution.augmented(shifted=False) / solution.scale
    offsets = abs(rows[0, first:p]) * first
    problem = Problem(rows[first:, first:p], rows[first:, p:], solution.n_obs - first, offsets)
    answer = problem.truncated(cutoff)
    dropped = np.hypot.reduce(solution.remainders / solution.scale[:p])
    return problem, answer, has_a_clear_rank(answer, cutoff, solution.n_obs, dropped)


def original_answer(
    solution: Solution, first: int, cutoff: float, rows: Observations, copy: Callable[[], Problem]
) -> tuple[Problem, Answer]:
    """The factor stands in for much tall data, unless rounding would decide the original's rank."""
    m, p = solution.n_obs, solution.p
    if m > TALL * p and m * (p + solution.n_targets) > FEW_CELLS:
        solve = partial(rows.solve, method="qr", factor_only=True)
        problem, answer, is_clear = answer_from_factor(solution, first, cutoff, solve)
        if is_clear:
            return problem, answer
    problem = copy()
    return problem, problem.truncated(cutoff)
