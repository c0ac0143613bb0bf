"""Tests, far cheaper than the rank rule, that show which answer the contract will choose."""

import numpy as np

from .._native import EXACT, PROMISED_CONDITION, TINY_BOUNDS, is_plain, norms, shortest
from .._support.arithmetic import EPSILON
from .._support.types import Array, Matrix
from .contract import Answer, clear_share
from .decomposition import Decomposition
from .refinement import is_accurate, refined

ROUNDINGS = 16  # the rule aliases within 3 epsilons of a column, or 10 of float64; with a margin
TINY_SHARE, LEAST_NOISE, MOST_NOISE = TINY_BOUNDS  # the rule's, for a column that may be rounding
BALANCED = 100  # between the columns' norms, so that scaling them would gain under two digits
NO_GAP = 1e-5  # a truncation at a smaller fall than this leaves no digits to refine


def at_full_rank(
    parts: Decomposition, cutoff: float, explicit: bool, epsilon: float
) -> Answer | None:
    """The contract's answer, if it plainly keeps every column, or for a wide matrix every row."""
    m, n = parts.a.shape
    if parts.has_full_rank(max(cutoff, clear_share(epsilon))):
        answer = Answer(*parts.solve())
        return answer if m < n or parts.a.dtype.kind == "c" else _with_its_digits(parts, answer)
    if explicit or m < n or not parts.is_regular:
        return None
    if not keeps_every_column(parts.sizes, m, parts.inverse_norm, epsilon):
        return None
    return _with_its_digits(parts, Answer(*parts.solve()))


def keeps_every_column(sizes: Array, n_rows: int, inverse_norm: float, epsilon: float) -> bool:
    """Whether the full-rank solution is preferred, whatever the original drops: the columns are
    within the promised κ at unit length, and gain a thousand times the rounding that they bring."""
    is_promised = inverse_norm * len(sizes) ** 0.5 <= min(PROMISED_CONDITION, 1e-3 / epsilon)
    return is_promised and not _are_tiny(sizes, n_rows).any()


def at_numpys_rank(
    parts: Decomposition, numpys: Answer, explicit: bool, epsilon: float, output_epsilon: float
) -> Answer | None:
    """The contract's answer, if the rank rule could give no reason to depart from this one."""
    a, (x, _, rank, values) = parts.a, numpys
    if rank < len(values):
        is_kept = epsilon == EPSILON and _drops_nothing(parts, numpys)
    else:
        is_kept = explicit or _needs_every_direction(parts, numpys, epsilon, output_epsilon)
    if not is_kept:
        return None
    is_balanced = parts.sizes.max() < BALANCED * parts.sizes[parts.sizes > 0].min()
    if rank < len(parts.triangle):
        answer = numpys if is_balanced and values[rank] > NO_GAP * values[rank - 1] else None
    else:
        answer = _with_its_digits(parts, numpys)
    if not answer and rank == len(a) < len(x):  # which is owed no more than LAPACK's accuracy
        if is_balanced:
            return numpys
        found = None if a.dtype.kind == "c" else shortest(a, parts.b)  # stable column by column
        answer = None if found is None else numpys._replace(x=found)
    if answer and (is_balanced or rank == len(x) or _is_harmless(parts, answer.x, rank)):
        return answer
    return None


def _with_its_digits(parts: Decomposition, answer: Answer) -> Answer | None:
    if is_accurate(parts, answer):
        return answer
    least = answer.singular[answer.rank - 1]
    inverse_norm = parts.sizes.max() / least if least else np.inf  # a bound, at unit length
    if not parts.right and inverse_norm * clear_share(EPSILON) > 1:  # which would cost more steps
        inverse_norm = parts.inverse_norm
    return refined(parts, answer, inverse_norm)


def _are_tiny(sizes: Array, n_rows: int) -> Matrix:
    root = n_rows**0.5
    return (LEAST_NOISE * root < sizes) & (sizes < min(TINY_SHARE * sizes.max(), MOST_NOISE * root))


def _needs_every_direction(
    parts: Decomposition, answer: Answer, epsilon: float, output_epsilon: float
) -> bool:
    """Whether no answer of lower rank can replace this one of full rank: if every direction is more
    than the inputs' rounding, or the fit interpolates and would lose at least σₙ‖x‖ without one."""
    (m, n), least, sizes = parts.a.shape, answer.singular[-1], parts.sizes
    if least > ROUNDINGS * epsilon * (sizes.max() if m >= n else np.hypot.reduce(sizes)):
        return True
    rounding = output_epsilon * norms(sizes[:, None] * answer.x) + epsilon * parts.target_sizes
    return m <= n and bool((least * norms(answer.x) > ROUNDINGS * rounding).any())


def _is_harmless(parts: Decomposition, x: Matrix, rank: int) -> bool:
    """Whether float64 can evaluate this solution of least norm to a tenth of the residuals, or to
    b's twelfth digit. Otherwise the rule would damp it."""
    allowed = 0.1 * norms(parts.effects[rank:]) + 1e-12 * parts.target_sizes
    return bool((2 * EPSILON * norms(parts.sizes[:, None] * x) <= allowed).all())


def _drops_nothing(parts: Decomposition, answer: Answer) -> bool:
    """Whether the rule would add no column to a truncated answer of float64 inputs: each is tiny
    or would take κ past the promise, and b does not plainly depend on them, alone or together."""
    m, sizes, rank = len(parts.a), parts.sizes, answer.rank
    if (columns := parts.unexplained(rank)) is None:
        return False
    spreads = norms(np.subtract(parts.a, parts.a[0], dtype=columns.dtype))
    remainders, varies, bounds = norms(columns), spreads > 0, sizes / PROMISED_CONDITION
    if varies.any() and sizes[~varies].any():  # beside a constant, lengths are about the mean
        bounds *= min((spreads[varies] / sizes[varies]).min(), 1)
    if ((remainders > bounds) & ~_are_tiny(sizes, m)).any():
        return False
    is_doubtful = remainders > ROUNDINGS * EPSILON * sizes
    if not is_doubtful.any():
        return True
    # What each direction explains, as a share of the residuals and their rounding
    directions, effects = columns[:, is_doubtful] / remainders[is_doubtful], parts.effects[rank:]
    rounding = EXACT / 10 * (parts.target_sizes + norms(sizes[:, None] * answer.x))
    misfit = (1 + EXACT) * norms(effects) + rounding + np.finfo(float).tiny
    within = effects[: len(columns)] / misfit
    alone, together = abs(np.einsum("ij,ik", directions.conj(), within)) ** 2, norms(within) ** 2
    df, n_more = (count * (1 + np.iscomplexobj(columns)) for count in (m - rank, len(columns)))
    return not (
        is_plain((alone / (1 - alone)).mean(axis=1).max(), df - 1, 1)
        or is_plain((together / (1 - together)).mean() / n_more, df - n_more, 1)
    )
