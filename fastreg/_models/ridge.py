"""Ridge regression."""

import numpy as np

from .._data.inputs import as_floats, count_terms, weights_of
from .._native import MAX_COLUMNS, Columns, Observations, norms, residuals
from .._results.ridge import RidgeFit
from .._sources import open_source
from .._support.options import Missing
from .._support.penalties import as_alphas, one_alpha
from .._support.types import Array, Data
from .ridge_dual import Dual
from .ridge_kernel import kernel_deviations
from .ridge_primal import Primal, estimates_of, solve_primal

WIDE = 500  # columns, up to which their own factor is cheap, and unharmed by their units
NARROW = 100  # columns, up to which it is as cheap as any
LIKE_UNITS = 1e4  # a ratio of spreads within which every column keeps its digits in XXᵀ
SWAMPING = 1e10  # and one past which a few columns hide the rest, even in double-double


def problem_of(rows: Observations, intercept: bool) -> Primal | Dual:
    count_terms(rows, intercept)
    m, n = rows.inputs.n_rows, rows.inputs.n_columns
    if min(m, n) > MAX_COLUMNS:
        raise ValueError(f"X is {m:,} × {n:,}, and ridge needs one side of at most {MAX_COLUMNS:,}")
    if 0 < m <= MAX_COLUMNS and n > min(max(m, WIDE), max(2 * m, NARROW)):
        dual = Dual(rows, intercept)
        ratio, n_widest = (SWAMPING, m) if n > WIDE else (LIKE_UNITS, n)
        if n > MAX_COLUMNS or dual.spans_within(ratio, n_widest):
            return dual
    return Primal(rows, intercept)


def held_out(problem: Primal | Dual, alpha: float) -> tuple[Array, Array]:
    """Each row's √weight and leave-one-out residuals. A row whose leverage cannot be told from 1 is
    left out in fact."""
    rows, (roots, errors) = problem.rows, problem.held_out(alpha)
    if np.count_nonzero(roots) < 2:  # with no rows, the slopes are 0 and an intercept is unknown
        errors[roots > 0] = np.nan if problem.intercept else as_floats(rows.targets)[roots > 0]
        return roots, errors
    for i in np.flatnonzero(np.isnan(errors[:, 0])):
        weights = weights_of(rows)
        weights[i] = 0
        others = Observations(rows.inputs, rows.targets, Columns("weights", (weights,)), rows.drop)
        fitted = problem_of(others, problem.intercept).solve(alpha)[0]
        errors[i] = residuals(fitted, rows.inputs, rows.targets)[i]
    return roots, errors


def held_out_deviations(problem: Primal | Dual, alphas: Array) -> Array:
    """The weighted root mean squares of those residuals, shape (alphas, targets)."""
    rising, places = np.unique(alphas, return_inverse=True)
    deviations = np.empty((len(rising), problem.rows.targets.n_columns))
    known = kernel_deviations(problem.rows, problem.intercept, rising)
    stop = len(rising) - len(known)
    deviations[stop:] = known
    for i, alpha in enumerate(rising[:stop]):  # the larger it is, the likelier one pass will do
        if (quick := problem.quick_errors(rising[i:stop])) is not None:
            deviations[i:stop] = quick
            break
        roots, errors = held_out(problem, alpha)
        deviations[i] = norms(errors * (roots / norms(roots[:, None]))[:, None])
    return deviations[places]


def fit_at(problem: Primal | Dual, alpha: float, *curve: Array) -> RidgeFit:
    return RidgeFit._of(problem.rows.schema(), *problem.solve(alpha), alpha, *curve)


def best_fit(problem: Primal | Dual, alphas: Array, deviations: Array) -> RidgeFit:
    pooled = norms(deviations.T) / np.sqrt(deviations.shape[1])
    with np.errstate(over="ignore"):
        return fit_at(problem, float(alphas[pooled.argmin()]), alphas, pooled**2)


def ridge(
    X: Data,
    y: Data,
    alpha: Data = 1.0,
    *,
    intercept: bool = True,
    weights: Data = None,
    missing: Missing = "raise",
) -> RidgeFit:
    """Minimise Σ weight · (y − w₀ − x·w)² + alpha · ‖w‖².

    Parameters
    ----------
    X, y, intercept, weights, missing
        As for `ols`. X may have any number of columns, if it has at most 10,000 rows and is in
        memory. The intercept is not penalised, and the columns are not standardised.
    alpha : float or sequence of floats
        The penalty; 0 gives the least-squares fit of least norm. Of a sequence, the one with the
        least exact leave-one-out error is taken, which needs the rows in memory.

    Returns
    -------
    RidgeFit

    Warns
    -----
    RankWarning
        If X is rank-deficient and alpha is under about 1e-30 of its sums of squares.

    Examples
    --------
    >>> ridge([0, 1, 2], [1, 3, 5], alpha=2).coef
    array([2., 1.])
    """
    alphas, intercept = as_alphas(alpha), bool(intercept)
    source = open_source(X, y, weights, missing, "X", intercept)
    if not isinstance(source, Observations):
        alpha = one_alpha(alpha, str(source))
        estimates = estimates_of(solve_primal(source, intercept, alpha), alpha)
        return RidgeFit._of(source.schema(), *estimates, alpha)
    problem = problem_of(source, intercept)
    if not alphas.ndim:
        return fit_at(problem, float(alphas))
    fit = best_fit(problem, alphas, held_out_deviations(problem, alphas))
    if intercept and fit.n_obs < 2:
        raise ValueError("leave-one-out needs at least 2 rows, and there is 1; give one alpha")
    return fit
