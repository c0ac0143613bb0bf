"""Covariances that allow each row its own variance (MacKinnon and White, 1985)."""

from typing import NamedTuple

import numpy as np

from ..._native import HIGH_LEVERAGE, Solution, meat
from ..._support.arithmetic import EPSILON, reach, row_norms
from ..._support.linalg import eigh, product, svd, triangle_of
from ..._support.types import Array, Matrix
from ..influence import Fitted, Parts
from .root import Root

# Float64 residuals are right to 1e-16 of what they add up, at the worst row. That leaves 8 digits
# in any direction of the middle with a mean squared residual over this share of its square.
FAINT_RESIDUALS = 1e-15
MOST_BLUR = 5e6  # a float64 factor's limit; an extended one's reaches it past the promised κ
BATCH_CELLS = 65536  # of scores, which QR then finds in the second-level cache


def with_rows(root: Array, vectors: Array, scores: Array) -> Array:
    """For each target, a root of root · rootᵀ + Σ score² · vvᵀ. QR squares nothing."""
    return triangle_of(np.concatenate([root, vectors.T * scores.T[:, None]], axis=2).mT).mT


def is_blurred(tangent: Solution, summed: Array, most: Array, least: Array) -> Matrix:
    """Whether rounding may cost the least of a root's directions its eighth digit. Float64 sums
    leak the square of their longest into it, and the factor's error leaks the longest of all."""
    trace = ((tangent.inverse * tangent.norms[: tangent.p]) ** 2).sum()
    blur = min(trace**0.5 if tangent.extended else trace, MOST_BLUR)
    return EPSILON * (summed**2 + blur * most * least) > 1e-8 * least**2


class Sandwich(NamedTuple):
    name: str
    power: int  # of the 1 − leverage that divides each squared residual
    is_inflated: bool = False  # by m/(m − p)

    def root(self, fitted: Fitted) -> Root:
        solution, tangent, rows, df_resid = fitted
        if df_resid <= 0:
            return Root(np.full((tangent.n_targets, tangent.p, tangent.p), np.nan))
        faint, n_null = FAINT_RESIDUALS * reach(tangent) ** 2, tangent.p - tangent.rank
        for extended in (False, True)[bool((tangent.rss <= faint * tangent.n_obs).any()) :]:
            middle, high = meat(tangent, rows, self.power, extended, HIGH_LEVERAGE)
            values, vectors = eigh(middle)
            if (faint < values[:, n_null:].T).all():
                break
        sizes = np.sqrt(values.clip(0))
        root, summed = vectors * sizes[:, None, :], sizes.max(axis=1, initial=0)
        exact = unseen = user_root = None
        least = np.inf
        if len(high):
            exact = fitted.extended()
            parts = exact.at(high)
            root = with_rows(root, parts.q, self._scores(parts, solution))
            sizes = svd(root, compute_uv=False)[:, ::-1]
            if len(alone := parts.q[parts.slack == 0]):
                spread = tangent.to_user(tangent.inverse.T[None], False)[0]
                lengths, kept = row_norms(spread), tangent.kept
                unseen = (row_norms(product(spread, alone.T)) > 1e-6 * lengths)[: solution.p]
                # The root is 0 along such rows, so a term near them sees less than any other axis.
                least = row_norms(product(spread[kept] / lengths[kept, None], root)).min(axis=1)
                n_null += len(alone)
        least = np.minimum(least, sizes[:, n_null:].min(axis=1, initial=np.inf))
        is_noisy = solution.rss > 0  # otherwise the residuals are only rounding
        gains = is_noisy[:, None, None] * np.sqrt(solution.n_obs / df_resid) ** self.is_inflated
        if tangent.rank and is_blurred(tangent, summed, sizes[:, -1], least)[is_noisy].any():
            root, user_root = self._row_by_row(fitted, exact or fitted.extended(), gains)
        return Root(product(tangent.inverse.T, root) * gains, unseen, user_root)

    def _scores(self, parts: Parts, units: Solution) -> Array:
        """Weighted residuals over (1 − h)^(power/2). A row with leverage 1 has no residual, and
        says nothing about the noise."""
        divisors = np.where(parts.slack > 0, parts.slack ** (self.power / 2), np.inf)[:, None]
        roots = np.sqrt(parts.weights) * units.root_scale
        return parts.errors / units.target_unit * roots / divisors

    def _row_by_row(self, fitted: Fitted, exact: Fitted, gains: Array) -> tuple[Array, Array]:
        """The middle's root, and that of the user's coefficients. Each row's part in them is found
        in double-double, so that a term's variance is a sum of squares and nothing cancels."""
        solution, tangent, rows, _ = fitted
        p, k = tangent.p, tangent.n_targets
        _, counted = meat(tangent, rows, 0, False, 0)
        root = moved = np.zeros((k, p, p))
        for start in range(0, len(counted), step := max(BATCH_CELLS // (k * p), p)):
            parts = exact.at(counted[start : start + step])
            scores = self._scores(parts, solution)
            root, moved = with_rows(root, parts.q, scores), with_rows(moved, parts.moves, scores)
        scale = np.append(exact.tangent.scale[:p], tangent.scale[p:])
        unshifted = exact.tangent.replace(scale=scale, shift=np.zeros(p + k))
        return root, unshifted.to_user(moved * gains * (unshifted.root_scale / solution.root_scale))


SANDWICHES = Sandwich("HC0", 0), Sandwich("HC1", 0, True), Sandwich("HC2", 1), Sandwich("HC3", 2)
