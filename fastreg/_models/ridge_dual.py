"""Ridge regression with more columns than rows, on the m × m matrix of the rows' products."""

from typing import Any

import numpy as np

from .._data.inputs import as_columns, observe, weights_and_kept
from .._data.sparse import from_sparse, has_sparse_rows
from .._native import (
    LINEAR,
    Coefficients,
    Columns,
    Observations,
    Rows,
    Solution,
    norms,
    residuals,
    solve_dual,
    survey,
    terms_at,
)
from .._support.arithmetic import exact_origin
from .._support.linalg import product
from .._support.options import Method
from .._support.types import Array, Matrix
from .ridge_primal import inverse_trace, warn_of_lost_penalty

CANCELLING_TRACE = 1e16  # from which Xᵀa may lose more digits than double-double has to spare
BLURRED_TRACE = 1e22  # from which the factor leaves its inverse under 8 digits


def _shifted(columns: Columns, kept: Matrix, shifts: Array, n_more: int = 0) -> Array:
    """A copy of these rows, transposed, with room for more columns."""
    cells = terms_at(columns, LINEAR[0], 1, shifts).T
    table = np.empty((len(cells) + n_more, kept.sum()), order="F")
    table[: len(cells)] = cells if kept.all() else cells[:, kept]
    return table


class Dual:
    """The slopes are Xᵀa. With an intercept Σa = 0, so neither shifting a column nor adding a
    constant one changes them, and both keep XXᵀ well-conditioned."""

    def __init__(self, rows: Observations, intercept: bool) -> None:
        self.rows, self.intercept = rows, intercept
        n, k = rows.inputs.n_columns, rows.targets.n_columns
        _, low, high = survey(rows)
        low, high = low[: n + k], high[: n + k]
        weights, self._kept = weights_and_kept(rows)
        self._n_dropped = int((~self._kept & (weights != 0)).sum())
        self._weights, self._roots = weights[self._kept], np.sqrt(weights[self._kept])
        self._peaks, self._shifts = np.maximum(-low, high), exact_origin(low, high) * intercept
        if has_sparse_rows(rows.inputs):
            self._shifts[:n] = 0
        self._spreads = np.maximum(self._shifts - low, high - self._shifts)
        self._scale = np.r_[np.ones(n), np.ldexp(1.0, -np.frexp(self._spreads[n:])[1].clip(-1000))]
        self._y = _shifted(rows.targets, self._kept, self._shifts[n:]).T * self._scale[n:]
        zeros = Columns("y", (np.zeros((n + intercept, k)),))
        self._transposed = Rows(self._transposed_inputs(), zeros, None, False)

    def spans_within(self, ratio: float, n_widest: int) -> bool:
        """Whether the spreads of so many columns, or of all that vary, are within this ratio."""
        spreads = np.sort(self._spreads[: self.rows.inputs.n_columns])[-n_widest:]
        return bool(spreads[-1] / ratio <= spreads.min(initial=np.inf, where=spreads > 0))

    def _transposed_inputs(self) -> Columns:
        inputs, n = self.rows.inputs, self.rows.inputs.n_columns
        constant = np.full((int(self.intercept), len(self._y)), self._spreads[:n].max() or 1)
        if has_sparse_rows(inputs):
            import scipy.sparse

            sparse: Any = inputs.arrays[0]
            return from_sparse(scipy.sparse.vstack([sparse.matrix[self._kept].T, constant]), "X")
        table = _shifted(inputs, self._kept, self._shifts[:n], self.intercept)
        table[n:] = constant
        return as_columns(table, "X")

    def _solve(self, alpha: float, given: Array, method: Method) -> tuple[Solution, Array, Array]:
        """The dual solution, the intercepts, and what no slopes could fit of y."""
        y = given.copy()

        def reachable(solution: Solution) -> Array:
            """If some rows are combinations of the others, so are their fitted values."""
            if solution.deficient:
                kept, scale = solution.kept, solution.scale[: solution.p]
                mix = np.eye(solution.p)
                mix[~kept] = -solution.relations * scale / scale[~kept, None]
                rows = observe(mix[:, kept], y, self._weights, "raise")
                y[:] -= residuals(rows.solve(LINEAR[0]), rows.inputs, rows.targets)
            return y

        least = float(self._weights.min())
        shares = least / self._weights
        found = solve_dual(
            self._transposed, alpha / least, shares, self.intercept, reachable, method
        )
        return *found, given - y

    def _diagonal(self, solution: Solution) -> Array:
        """That of the inverse of the dual's matrix, bordered by Σa = 0."""
        inverse = solution.inverse
        if self.intercept:
            border = product(inverse, solution.scale[: solution.p])
            border /= norms(border[:, None])
            inverse = inverse - np.outer(border, product(border, inverse))
        return norms(inverse) ** 2

    def _estimates(self, alpha: float, y: Array) -> tuple[Solution, Array, Array]:
        """The dual solution, and from it the shifted columns' coefficients and the residuals."""
        solution, levels, unreached = self._solve(alpha, y, "auto" if alpha else "qr")
        m, n = solution.p, self.rows.inputs.n_columns
        products = residuals(solution, self._transposed.inputs, self._transposed.targets)
        coef = np.vstack([levels[None][: self.intercept], -products[:n] * solution.scale[m:]]).T
        errors = (solution.coef[0] * solution.penalties / solution.scale[:m]).T
        return solution, coef, unreached + errors

    def solve(self, alpha: float) -> tuple[Coefficients, float]:
        solution, coef, errors = self._estimates(alpha, self._y)
        if solution.deficient and alpha:
            warn_of_lost_penalty(alpha)
        fitted = self._fitted(coef, errors)
        if inverse_trace(solution) > CANCELLING_TRACE:  # refine the slopes themselves
            actual = residuals(fitted, self.rows.inputs, self.rows.targets)[self._kept]
            misses = actual * self._scale[self.rows.inputs.n_columns :] - errors
            _, step, more = self._estimates(alpha, misses)
            fitted = self._fitted(coef + step, errors + more)
        edf = solution.rank - (solution.penalties * self._diagonal(solution)).sum()
        return fitted, max(float(edf), 0.0)

    def _fitted(self, coef: Array, errors: Array) -> Coefficients:
        first = int(self.intercept)
        root_scale = np.ldexp(1.0, -np.frexp(self._roots.max())[1])
        roots = self._roots[:, None] * root_scale
        centred = self._y - first * np.average(self._y, 0, roots[:, 0] ** 2)
        fields = {
            "coef": np.array([coef, 0 * coef]),
            "rss": norms(errors * roots) ** 2,
            "total": norms(centred * roots) ** 2,
            "scale": np.r_[[1.0] * first, self._scale],
            "shift": np.r_[[0.0] * first, self._shifts * self._scale],
            "norms": np.r_[[1.0] * first, self._spreads * self._scale],
            "sizes": np.r_[[1.0] * first, np.maximum(self._peaks * self._scale, 1)],
            "constant": first - 1,
            "n_obs": len(errors),
            "n_dropped": self._n_dropped,
            "root_scale": root_scale,
            "log_weights": np.log(self._weights).sum(),
            "root_range": (self._roots.min(), self._roots.max()),
        }
        return Coefficients.of(LINEAR[first], fields)

    def held_out(self, alpha: float) -> tuple[Array, Array]:
        """As for `Primal`. Row i's residual is aᵢ over the inverse's diagonal entry."""
        solution, n = self._solve(alpha, self._y, "qr")[0], self.rows.inputs.n_columns
        roots, errors = np.zeros(len(self._kept)), np.zeros((len(self._kept), self._y.shape[1]))
        roots[self._kept], errors[self._kept] = self._roots, np.nan
        if solution.p > 1 and not solution.deficient and inverse_trace(solution) < BLURRED_TRACE:
            divisors = self._diagonal(solution) * solution.scale[: solution.p]
            errors[self._kept] = (solution.coef[0] / divisors).T / self._scale[n:]
        return roots, errors

    def quick_errors(self, alphas: Array) -> None:
        """Each alpha needs a factor of its own."""
