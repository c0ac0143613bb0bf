"""What the estimators solve under `positive=True`."""

import numpy as np

from .._data.schema import Schema
from .._data.sparse import has_sparse_rows
from .._models.constrained import solve_constrained
from .._models.ridge import NARROW, ridge
from .._native import LINEAR, MAX_COLUMNS, Observations, StoredGram, survey
from .._results.fit import Fit
from .._support.linalg import product, svd
from .._support.types import Array
from .nnls import nnls
from .regression import centred, means_of, through_means

NEWTON_STEPS = 50  # and halvings of one; ten of each are usually enough
EASY_PENALTY = 0.1  # of a column's squares. Steps are short under it, so alpha comes down by tens
LEAST_PENALTY = 1e-8  # of the same. The residuals' rounding is divided by it


def positive_fit(data: Observations | StoredGram, schema: Schema, intercept: bool) -> Fit:
    """As `nnls` does, this takes the columns as exact."""
    basis, bounds = LINEAR[intercept], (0, None)
    solution, held = solve_constrained(data, schema, basis, bounds, None, "auto", "literal")
    return Fit._of(schema, solution, **held)._with_cov("classical")


def positive_wide(rows: Observations, intercept: bool) -> tuple[Array, Array, Array]:
    """With no p × p matrix: the slopes, the intercepts, and the centred X's singular values."""
    survey(rows)
    problem, means = centred(rows, intercept)
    slopes = nnls(problem.a, problem.b)[0].reshape(rows.inputs.n_columns, -1)
    return *through_means(slopes, 0, means)[:2], svd(problem.a, compute_uv=False)


def _by_dual_newton(a: Array, y: Array, alpha: float, r: Array) -> tuple[Array, Array] | None:
    """The slopes are (aᵀr)₊ / alpha, at the r that minimises ‖r − y‖² + ‖(aᵀr)₊‖² / alpha. Newton's
    step goes to the residuals of a plain ridge on the columns where aᵀr > 0. Return both, starting
    from this r; or None if it stalls."""

    def objective(r: Array) -> float:
        return float(((r - y) ** 2).sum() + (product(r, a).clip(0) ** 2).sum() / alpha)

    for _ in range(NEWTON_STEPS):
        is_free, slopes = product(r, a) > 0, np.zeros(a.shape[1])
        if not is_free.any():
            end = y
        else:
            fit = ridge(free := a[:, is_free], y, alpha, intercept=False)
            slopes[is_free], end = fit.coef, fit.residuals(free, y)
        if slopes.min() >= 0 and (product(end, a)[~is_free] <= 0).all():
            return slopes, end
        trials, height = (r + (end - r) / 2**i for i in range(NEWTON_STEPS)), objective(r)
        if (lower := next((trial for trial in trials if objective(trial) < height), None)) is None:
            break
        r = lower
    return None


def _wide_ridge(rows: Observations, intercept: bool, alphas: Array) -> tuple[Array, Array] | None:
    survey(rows)
    (problem, means), columns = centred(rows, intercept), []
    with np.errstate(all="ignore"):
        scale = (problem.a**2).sum(axis=0).max()
        if not 0 < LEAST_PENALTY * scale < alphas.min():
            return None
        for y, alpha in zip(problem.b.T, alphas.tolist(), strict=True):
            r, n_stages = y, int(np.log10(max(EASY_PENALTY * scale / alpha, 1)))
            for stage in range(n_stages, -1, -1):
                if (found := _by_dual_newton(problem.a, y, alpha * 10**stage, r)) is None:
                    return None
                slopes, r = found
            columns.append(slopes)
    return through_means(np.column_stack(columns), 0, means)[:2]


def positive_ridge(rows: Observations, intercept: bool, alphas: Array) -> tuple[Array, Array]:
    """The slopes and intercepts, given each target's alpha. Unless they are few, the centred rows'
    factor stands for them, over √alpha · I."""
    n = rows.inputs.n_columns
    may_copy = n <= MAX_COLUMNS or not has_sparse_rows(rows.inputs)
    if (
        may_copy
        and n > max(2 * rows.inputs.n_rows, NARROW)
        and (plane := _wide_ridge(rows, intercept, alphas))
    ):
        return plane
    solution = rows.solve(LINEAR[intercept], "qr", policy="literal")
    factor = (solution.augmented() / solution.scale / solution.root_scale)[intercept:, intercept:]
    padded, slopes = np.vstack([factor, np.zeros((n, factor.shape[1]))]), np.empty((n, len(alphas)))
    for alpha in np.unique(alphas):
        padded[-n:, :n] = np.sqrt(alpha) * np.eye(n)
        targets = padded[:, n:][:, alphas == alpha]
        slopes[:, alphas == alpha] = nnls(padded[:, :n], targets)[0].reshape(n, -1)
    return through_means(slopes, 0, means_of(solution))[:2]
