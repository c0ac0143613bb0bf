"""Statistics that divide by 1 − leverage: sandwich covariances, and each row's influence.

In float64, 1 − h and the residual both cancel as a row's leverage h nears 1, which one wild cell
is enough to cause. Such rows are at most p, and are worked out again in double-double.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.inputs import as_floats, rows_at, select
from .._native.apply.rowwise import HIGH_LEVERAGE
from .._native.rows.columns import Columns, Rows
from .._native.solve.solver import solve
from .._support.linalg import eigh, product, triangle_of
from .._support.types import Array, Matrix
from .inference import LEVERAGE_POWERS, ratio, row_norms
from .model import Model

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

    model: Model
    tangent: Model
    rows: Rows
    df_resid: int

    def exactly_at(self, chosen: Matrix) -> tuple[Array, Array, Array]:
        """At these rows: 1 − h, with 0 for a leverage of 1; the unweighted residuals; and the
        rows of Q. An error E in G = ZᵀZ moves h by uᵀEu, where u = G⁻¹z."""
        few = rows_at(self.rows, chosen)
        solution = solve(self.rows, self.model.basis, "qr")
        residuals = Model(self.model.basis, solution).residuals(few.inputs, few.targets)
        if self.tangent is not self.model:
            solution = solve(self.rows, self.tangent.basis, "qr", factor_only=True)
        evaluator = Model(self.tangent.basis, solution).evaluator
        inverse = solution.exact_inverse * solution.kept[:, None]
        slack, q = evaluator.slacks(few, inverse)
        reach = (product(abs(q), abs(inverse[0])) * solution.norms[: q.shape[1]]).sum(axis=1)
        return slack * (slack > GRAM_ERROR * reach**2), residuals, q


def robust_root(fitted: Fitted, cov: str) -> tuple[Array, Matrix | None]:
    """F of shape (k, p, p) such that FFᵀ is the sandwich covariance, for the tangent's terms; and
    if any row has leverage 1, which of the user's terms rest on one."""
    model, tangent, rows, df_resid = fitted
    coef, power = np.zeros_like(tangent.coef), LEVERAGE_POWERS[cov]
    coef[..., : model.p] = model.coef
    meat, high = tangent.evaluator.meat(rows, coef, tangent.inverse, power)
    if df_resid <= 0:
        return np.full_like(meat, np.nan), None
    values, vectors = eigh(meat)
    root = vectors * np.sqrt(values.clip(0))[:, None, :]
    unseen = None
    if len(high):
        slack, residuals, q = fitted.exactly_at(high)
        few = rows_at(rows, high)
        weights = 1.0 if few.weights is None else as_floats(few.weights)
        scores = residuals / model.target_unit * (np.sqrt(weights) * model.solution.root_scale)
        # A row with leverage 1 has no residual, and says nothing about the noise.
        scores /= np.where(slack > 0, slack ** (power / 2), np.inf)[:, None]
        root = triangle_of(np.concatenate([root, q.T * scores.T[:, None]], axis=2).mT).mT
        if not slack.all():
            spread = tangent.to_user(np.stack([tangent.inverse.T] * len(root)))[0, : model.p]
            unseen = row_norms(product(spread, q[slack == 0].T)) > 1e-6 * row_norms(spread)
    root[model.solution.rss == 0] = 0  # such residuals are only rounding
    correction = model.solution.n_obs / df_resid if cov == "HC1" else 1
    return product(tangent.inverse.T, root) * correction**0.5, unseen


def influence(fitted: Fitted, sigma: Array, n_parameters: int) -> tuple[Array, Array, Array]:
    """The fields of `Influence`, the last two of shape (m, k). The rows may be any of those
    fitted, but only all of them together allow the fit to be made again."""
    model, tangent, rows, df = fitted
    assert rows.weights is not None
    weights, residuals = as_floats(rows.weights), model.residuals(rows.inputs, rows.targets)
    counted = (weights > 0) & (residuals[:, :1] == residuals[:, :1])
    weights, is_whole = np.where(counted, weights, np.nan), counted.sum() == model.solution.n_obs
    leverage = tangent.leverage(rows.inputs)[:, None] * weights * model.solution.root_scale**2
    slack = np.where(leverage > 1 - 1e-12, 0, 1 - leverage)
    if is_whole and len(high := np.flatnonzero(leverage > HIGH_LEVERAGE)):
        slack[high, 0], residuals[high], _ = fitted.exactly_at(high)
    leverage = np.where(leverage > HIGH_LEVERAGE, 1 - slack, leverage)
    slack[slack == 0] = np.nan
    standardized = residuals / np.where(sigma > 0, sigma, np.nan) * np.sqrt(weights / slack)
    left = 1 - standardized**2 / (df or np.nan)  # the share of the RSS that is left without the row
    if is_whole and df > 1 and tangent is model:
        for row in np.flatnonzero((left < OUTLYING).any(axis=1)):
            targets = np.flatnonzero(left[row] < OUTLYING)
            left[row, targets] = _share_left(fitted, int(row), targets)
    studentized = standardized * np.sqrt(ratio(df - 1 if df > 1 else np.nan, df * left.clip(0)))
    cooks = standardized**2 * leverage / (slack * (n_parameters or np.nan))
    return leverage[:, 0], cooks, studentized


def _share_left(fitted: Fitted, row: int, targets: Matrix) -> Array:
    """These targets' RSS without this row, as a share of that with it."""
    model, _, rows, _ = fitted
    assert rows.weights is not None
    weights = as_floats(rows.weights)
    weights[row] = 0
    others = Rows(rows.inputs, select(rows.targets, targets), Columns("weights", (weights,)), True)
    without = solve(others, model.basis)
    units = model.solution.root_scale / without.root_scale / model.target_unit[targets]
    return ratio(without.rss * (units / without.scale[model.p :]) ** 2, model.solution.rss[targets])
