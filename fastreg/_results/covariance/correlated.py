"""Sandwiches whose middle is Σ uuᵀ, where each u is a sum of the scores z · r of some rows.

The sums are float64 if a bound on their error leaves every standard error 8 digits. Otherwise the
fit is solved again, and each u is summed and mapped to the user's coefficients in double-double.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..._native import Scores, Solution
from ..._support.arithmetic import EPSILON, reach, row_norms
from ..._support.linalg import eigh, product
from ..._support.types import Array, Matrix
from ..influence import Fitted
from ..user_terms import user_map
from .root import Root, covariances
from .sandwich import is_blurred

NULL_EIGENVALUE = 16 * EPSILON  # of the largest: less than this is the sums' rounding
NULL_SCORE = 1e-26  # of what the residuals add up: the same, for double-double scores
NULL_DIFFERENCE = 1e-7  # of the root that is subtracted: the same, for what it leaves

# A pass over the scores. It gives the middles to add, and any to subtract.
Middles: TypeAlias = Callable[[Scores], list[Array]]


def _root_of(middle: Array) -> Array:
    """F with FFᵀ = middle. Scaling keeps each diagonal entry's digits, however small it is."""
    lengths = np.sqrt(middle.diagonal(axis1=-2, axis2=-1))[..., None]
    divisors = np.where(lengths > 0, lengths, 1)
    values, vectors = eigh(middle / divisors / divisors.mT)
    values *= values > NULL_EIGENVALUE * values[..., -1:]
    return lengths * vectors * np.sqrt(abs(values))[..., None, :]


def _roots(middles: list[Array]) -> Array:
    return np.concatenate([_root_of(middle) for middle in middles], axis=-1)


def _sizes(rows: Array, p: int) -> Array:
    """As `deviations`, but whatever the sign of the variance."""
    return np.sqrt(abs(covariances(rows[..., None, :], p)[..., 0, 0]))


def _is_rough(tangent: Solution, root: Array, gradient: Array) -> Matrix:
    """For each target, whether float64 may have cost a standard error its eighth digit."""
    p, inverse = tangent.p, tangent.inverse
    axes = product(user_map(tangent)[0], inverse.T)[tangent.kept]
    lengths = row_norms(axes)[:, None]
    least = _sizes(product(axes / np.where(lengths, lengths, 1), root), p).min(axis=1)
    most = np.sqrt((root**2).sum(axis=1).max(axis=1))
    # The coefficients' own error shows in the gradient. The rest is the rounding of the residuals,
    # and that of the scores, which R⁻ᵀ magnifies.
    condition = row_norms((inverse * tangent.norms[:p]).ravel())
    error = row_norms(product(gradient, inverse.T))
    error += EPSILON * (reach(tangent) + condition * np.sqrt(tangent.rss))
    summed = most * np.sqrt(NULL_EIGENVALUE / EPSILON)
    return (error > 1e-8 * least) | is_blurred(tangent, summed, most, least)


def _extended(fitted: Fitted, middles: Middles) -> tuple[Array, Array, Matrix]:
    """The middle's root; that of the user's coefficients; and which of those have no variance."""
    solution, exact = fitted.solution, fitted.extended()
    scored, p = exact.tangent, exact.tangent.p
    if scored is not exact.solution:
        scored = scored.around(exact.solution)
    inverse = exact.tangent.exact_inverse * (exact.tangent.root_scale / scored.root_scale)
    rows, units = user_map(scored)
    maps = inverse, inverse.mT, np.array([rows, np.zeros_like(rows)])
    root, mapped = _roots(middles(Scores(scored, fitted.rows, maps)))
    rounding = NULL_SCORE * reach(scored)[:, None] * row_norms(product(rows, inverse[0].T))
    is_null = _sizes(mapped, p) <= rounding + NULL_DIFFERENCE * row_norms(mapped[..., p:])
    mapped[is_null] = 0
    gains = solution.root_scale / scored.root_scale * (scored.target_unit / solution.target_unit)
    with np.errstate(over="ignore", invalid="ignore"):
        mapped *= units[:, None] * scored.target_unit[:, None, None]
    return root * gains[:, None, None], mapped, is_null & scored.kept


def correlated_root(fitted: Fitted, middles: Middles) -> Root:
    solution, tangent, rows, df_resid = fitted
    scores = Scores(tangent, rows, [tangent.inverse])
    with np.errstate(under="ignore"):
        (root,) = _roots(middles(scores))
    if df_resid <= 0:
        return Root(np.full_like(root, np.nan))
    is_noisy = solution.rss > 0  # otherwise the residuals are only rounding
    unseen = mapped = None
    if tangent.rank and _is_rough(tangent, root, scores.gradient)[is_noisy].any():
        root, mapped, is_null = _extended(fitted, middles)
        mapped[~is_noisy] = 0
        null_terms = np.logical_or.reduce(is_null[is_noisy, : solution.p])
        unseen = null_terms if null_terms.any() else None
    return Root(product(tangent.inverse.T, root) * is_noisy[:, None, None], unseen, mapped)
