"""Each row's influence, and whatever else divides by 1 − leverage.

In float64, 1 − h and the residual both cancel as a row's leverage h nears 1, which one wild cell
is enough to cause. Such rows are at most p, and are worked out again in double-double.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._data.inputs import rows_at, select, weights_of
from .._native import HIGH_LEVERAGE, Columns, Observations, Solution, leverage, residuals, slacks
from .._support.arithmetic import ratio
from .._support.linalg import product
from .._support.options import Method
from .._support.types import Array, Matrix

GRAM_ERROR = 1e-29  # of the double-double sums, relative to their columns' norms, with a margin
FAINT_SLACK = 1e-14  # a 1 − h under which the row's residual cancels even in double-double
OUTLYING = 1e-3  # of the RSS: if no more is left without a row, subtracting its part would cancel


@dataclass(frozen=True)
class Influence:
    """How much each row matters to a fit. Rows that are missing or have no weight get NaN.

    Attributes
    ----------
    leverage : ndarray
        The diagonal of the hat matrix.
    cooks : ndarray
        Cook's distance.
    studentized : ndarray
        Residuals over their standard error in the fit without that row.
    """

    leverage: Array
    cooks: Array
    studentized: Array


class Parts(NamedTuple):
    """What some rows bring to a fit."""

    slack: Array  # 1 − h, or 0 for a leverage of 1
    errors: Array  # unweighted
    weights: Array
    q: Array  # R⁻ᵀz
    moves: Array  # G⁻¹z, for the columns before their shift


class Fitted(NamedTuple):
    """A fit, the linear model that has its covariance, and the rows that it was fitted to."""

    solution: Solution
    tangent: Solution
    rows: Observations
    df_resid: int

    def extended(self) -> Self:
        """The same, solved again in double-double."""
        solution = tangent = self.rows.solve(self.solution.basis, "qr")
        if self.tangent is not self.solution:
            tangent = self.rows.solve(self.tangent.basis, "qr", factor_only=True)
        return self._replace(solution=solution, tangent=tangent)

    def without(self, row: int, targets: Columns, method: Method = "auto") -> Solution:
        weights = weights_of(self.rows)
        weights[row] = 0
        others = Observations(self.rows.inputs, targets, Columns("weights", (weights,)), True)
        return others.solve(self.solution.basis, method)

    def at(self, chosen: Matrix) -> Parts:
        """For an extended fit. An error E in G = ZᵀZ moves h by uᵀEu, where u = G⁻¹z."""
        few, tangent = rows_at(self.rows, chosen), self.tangent
        weights = weights_of(few)[:, None]
        errors = residuals(self.solution, few.inputs, few.targets)
        slack, q, moves = slacks(tangent, few)
        reach = (product(abs(q), abs(tangent.inverse)) * tangent.norms[: tangent.p]).sum(axis=1)
        slack *= slack > GRAM_ERROR * reach**2
        # In the fit without a row, its leverage is h/(1 − h) and its residual r/(1 − h).
        for i in np.flatnonzero((slack > 0) & (slack < FAINT_SLACK) & (tangent is self.solution)):
            rest = self.without(chosen[i], self.rows.targets, "qr")
            if rest.rank == tangent.rank:
                row = rows_at(few, np.array([i]))
                weight = weights[i, 0] * rest.root_scale * rest.root_scale
                slack[i] = 1 / (1 + weight * leverage(rest, row.inputs)[0])
                errors[i] = slack[i] * residuals(rest, row.inputs, row.targets)[0]
        return Parts(slack, errors, weights, q, moves)


def influence(fitted: Fitted, sigma: Array, n_parameters: int) -> tuple[Array, Array, Array]:
    """The fields of `Influence`, the last two of shape (m, k). The rows may be any of those
    fitted, but only all of them together allow the fit to be made again."""
    solution, tangent, rows, df = fitted
    weights, errors = weights_of(rows)[:, None], residuals(solution, rows.inputs, rows.targets)
    counted = (weights > 0) & (errors[:, :1] == errors[:, :1])
    weights, is_whole = np.where(counted, weights, np.nan), counted.sum() == solution.n_obs
    hats = leverage(tangent, rows.inputs)[:, None] * weights * solution.root_scale**2
    slack = np.where(hats > 1 - 1e-12, 0, 1 - hats)
    if is_whole and len(high := np.flatnonzero(hats > HIGH_LEVERAGE)):
        slack[high, 0], errors[high], *_ = fitted.extended().at(high)
    hats = np.where(hats > HIGH_LEVERAGE, 1 - slack, hats)
    slack[slack == 0] = np.nan
    standardized = errors / np.where(sigma > 0, sigma, np.nan) * np.sqrt(weights / slack)
    left = 1 - standardized**2 / (df or np.nan)  # the share of the RSS that is left without the row
    if is_whole and df > 1 and tangent is solution:
        for row in np.flatnonzero((left < OUTLYING).any(axis=1)):
            targets = np.flatnonzero(left[row] < OUTLYING)
            left[row, targets] = _share_left(fitted, int(row), targets)
    studentized = standardized * np.sqrt(ratio(df - 1 if df > 1 else np.nan, df * left.clip(0)))
    cooks = standardized**2 * hats / (slack * (n_parameters or np.nan))
    return hats[:, 0], cooks, studentized


def _share_left(fitted: Fitted, row: int, targets: Matrix) -> Array:
    """These targets' RSS without this row, as a share of that with it."""
    solution, _, rows, _ = fitted
    without = fitted.without(row, select(rows.targets, targets))
    units = solution.root_scale / without.root_scale / solution.target_unit[targets]
    return ratio(without.rss * (units / without.scale[solution.p :]) ** 2, solution.rss[targets])
