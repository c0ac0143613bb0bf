"""Each row's influence, and whatever else divides by 1 − leverage.

In float64, 1 − h and the residual both cancel as a row's leverage h nears 1, which one wild cell
is enough to cause. Such rows are at most p, and are worked out again in double-double.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.inputs import as_floats, rows_at, select
from .._native import HIGH_LEVERAGE, Columns, Observations, Solution, leverage, residuals, slacks
from .._support.arithmetic import ratio
from .._support.linalg import product
from .._support.types import Array, Matrix

GRAM_ERROR = 1e-29  # of the double-double sums, relative to their columns' norms, with a margin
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

    __module__ = "fastreg"

    leverage: Array
    cooks: Array
    studentized: Array


class Fitted(NamedTuple):
    """A fit, the linear model that has its covariance, and the rows that it was fitted to."""

    solution: Solution
    tangent: Solution
    rows: Observations
    df_resid: int

    def exactly_at(self, chosen: Matrix) -> tuple[Array, Array, Array]:
        """At these rows: 1 − h, with 0 for a leverage of 1; the unweighted residuals; and the
        rows of Q. An error E in G = ZᵀZ moves h by uᵀEu, where u = G⁻¹z."""
        few, exact = rows_at(self.rows, chosen), self.rows.solve(self.solution.basis, "qr")
        errors = residuals(exact, few.inputs, few.targets)
        if self.tangent is not self.solution:
            exact = self.rows.solve(self.tangent.basis, "qr", factor_only=True)
        slack, q = slacks(exact, few)
        reach = (product(abs(q), abs(exact.inverse)) * exact.norms[: exact.p]).sum(axis=1)
        return slack * (slack > GRAM_ERROR * reach**2), errors, q


def influence(fitted: Fitted, sigma: Array, n_parameters: int) -> tuple[Array, Array, Array]:
    """The fields of `Influence`, the last two of shape (m, k). The rows may be any of those
    fitted, but only all of them together allow the fit to be made again."""
    solution, tangent, rows, df = fitted
    assert rows.weights is not None
    weights, errors = as_floats(rows.weights), residuals(solution, rows.inputs, rows.targets)
    counted = (weights > 0) & (errors[:, :1] == errors[:, :1])
    weights, is_whole = np.where(counted, weights, np.nan), counted.sum() == solution.n_obs
    hats = leverage(tangent, rows.inputs)[:, None] * weights * solution.root_scale**2
    slack = np.where(hats > 1 - 1e-12, 0, 1 - hats)
    if is_whole and len(high := np.flatnonzero(hats > HIGH_LEVERAGE)):
        slack[high, 0], errors[high], _ = fitted.exactly_at(high)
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
    assert rows.weights is not None
    weights = as_floats(rows.weights)
    weights[row] = 0
    others = Observations(
        rows.inputs, select(rows.targets, targets), Columns("weights", (weights,)), True
    )
    without = others.solve(solution.basis)
    units = solution.root_scale / without.root_scale / solution.target_unit[targets]
    return ratio(without.rss * (units / without.scale[solution.p :]) ** 2, solution.rss[targets])
