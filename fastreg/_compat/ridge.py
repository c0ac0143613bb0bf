"""`Ridge` and `RidgeCV`, drop-ins for scikit-learn's."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV

from .._data.inputs import as_floats, select
from .._models.ridge import best_fit, fit_at, held_out, held_out_deviations, problem_of
from .._native import Columns, Observations
from .._results.ridge import RidgeFit
from .._support.penalties import as_alphas
from .._support.types import Array, Data
from .estimator import Regressor
from .linear_regression import DEFAULT_TOL, plane_at
from .positive import positive_ridge
from .regression import regress

SOLVERS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")


class _Penalised(MultiOutputMixin, Regressor):  # type: ignore[misc]
    fit_: RidgeFit | None
    _takes_sparse = True

    def _adopt(self, rows: Observations, fits: list[RidgeFit]) -> Self:
        """One fit for all the targets, or one for each."""
        self.fit_, first = fits[0] if len(fits) == 1 else None, bool(self.fit_intercept)
        coef = np.column_stack([fit.coef for fit in fits])
        return self._set_plane(coef[first:], coef[0], rows)

    def _set_plane(self, slopes: Array, intercepts: Array, rows: Observations) -> Self:
        self._set_coefficients(slopes, intercepts, rows.targets.flat)
        if slopes.shape[1] == 1:  # scikit-learn's ridge flattens a lone column
            self.coef_ = self.coef_.ravel()
        return self

    def _fit_each(self, rows: Observations, alphas: Array) -> Self:
        """With one alpha, or one for each target."""
        parts = [rows]
        if len(alphas) > 1:
            targets = (select(rows.targets, [t]) for t in range(len(alphas)))
            parts = [Observations(rows.inputs, y, rows.weights, False) for y in targets]
        problems = (problem_of(part, bool(self.fit_intercept)) for part in parts)
        return self._adopt(rows, list(map(fit_at, problems, alphas.tolist())))

    def _values(self, inputs: Columns) -> Array:
        return plane_at(inputs, self.coef_, self.intercept_, self.fit_)


class Ridge(_Penalised):
    """A replacement for scikit-learn's ``Ridge``, on dense or sparse input.

    Parameters
    ----------
    alpha : float or array_like
        The penalty, or one for each target.
    fit_intercept : bool
        Whether to fit an intercept.
    copy_X, max_iter, tol, solver, random_state
        Accepted and ignored: X is never changed, and the solver is direct.
    positive : bool
        Whether to keep the slopes at 0 or above.

    Attributes
    ----------
    coef_, intercept_ : ndarray
    n_iter_ : int
        Always 1.
    solver_ : str
    fit_ : RidgeFit or None
        None under `positive`, or if the targets have alphas of their own.
    """

    __module__ = "fastreg.sklearn"

    def __init__(
        self,
        alpha: Data = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def _fit(self, rows: Observations) -> Self:
        if self.solver not in SOLVERS:
            raise ValueError(f"solver must be one of {SOLVERS}, not {self.solver!r}")
        alphas, k = np.atleast_1d(as_alphas(self.alpha)), rows.targets.n_columns
        if len(alphas) not in (1, k):
            raise ValueError(f"alpha has {len(alphas)} penalties but y has {k} targets")
        self.n_iter_, self.solver_ = 1, "cholesky"
        if self.positive:
            plane = positive_ridge(rows, bool(self.fit_intercept), np.broadcast_to(alphas, k))
            self.fit_ = None
            return self._set_plane(*plane, rows)
        self._fit_each(rows, alphas)
        if self.fit_ is not None and not alphas.any() and self.fit_._solution.p <= self.fit_.n_obs:
            # Exact coefficients can cancel in float64, where those of LinearRegression do not.
            self._set_plane(*regress(rows, bool(self.fit_intercept), DEFAULT_TOL)[:2], rows)
        return self


class _Identity(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Lets a scorer judge predictions that are made already."""

    def predict(self, predictions: Array) -> Array:
        return predictions


class RidgeCV(_Penalised):
    """A replacement for scikit-learn's ``RidgeCV``, on dense or sparse input.

    Parameters
    ----------
    alphas : array_like
        The penalties to try.
    fit_intercept : bool
        Whether to fit an intercept.
    scoring : str or callable, optional
        By default the squared error; or with `cv`, R².
    cv : int or splitter, optional
        By default, exact leave-one-out.
    gcv_mode
        Accepted and ignored.
    store_cv_results, alpha_per_target : bool
        Whether to keep `cv_results_`, and to choose for each target apart. Neither goes with `cv`.

    Attributes
    ----------
    coef_, intercept_, alpha_, best_score_ : ndarray or float
    cv_results_ : ndarray
        Each row's weighted squared error for each alpha; or with `scoring`, its prediction.
    fit_ : RidgeFit or None
        None if the targets have alphas of their own.
    """

    __module__ = "fastreg.sklearn"

    def __init__(
        self,
        alphas: Data = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Choose alpha and fit to X, shape (m, n), and y, with optional weights."""
        rows, alphas = self._rows(X, y, sample_weight), as_alphas(self.alphas, "alphas").ravel()
        weights = None if rows.weights is None else as_floats(rows.weights)[:, 0]
        if self.cv is None:
            return self._leave_one_out(rows, alphas, weights)
        if self.store_cv_results or self.alpha_per_target:
            raise ValueError("store_cv_results and alpha_per_target need cv=None")
        model, grid = Ridge(fit_intercept=self.fit_intercept), {"alpha": alphas}
        search = GridSearchCV(model, grid, scoring=self.scoring, cv=self.cv, refit=False)
        search.fit(X, y, **({} if weights is None else {"sample_weight": weights}))
        self.alpha_, self.best_score_ = search.best_params_["alpha"], search.best_score_
        return self._fit_each(rows, np.array([self.alpha_]))

    def _leave_one_out(self, rows: Observations, alphas: Array, weights: Array | None) -> Self:
        problem = problem_of(rows, bool(self.fit_intercept))
        is_apart = self.alpha_per_target and not rows.targets.flat
        if self.scoring is not None or self.store_cv_results:
            errors = np.stack([held_out(problem, alpha)[1] for alpha in alphas], axis=-1)
            y = as_floats(rows.targets)
            if self.scoring is None:
                results = errors**2 * (1 if weights is None else weights[:, None, None])
            else:
                results = y[..., None] - errors
            if self.store_cv_results:
                self.cv_results_ = results[:, 0] if rows.targets.flat else results
        if self.scoring is None:
            deviations = held_out_deviations(problem, alphas)
            with np.errstate(over="ignore"):
                scores = -(deviations**2) * (1 if weights is None else weights.mean())
            best_alphas = deviations.argmin(axis=0)  # their squares may all be 0, or infinite
            if not is_apart:
                fit = best_fit(problem, alphas, deviations)
                self.alpha_, self.best_score_ = fit.alpha, scores.mean(axis=1).max()
                return self._adopt(rows, [fit])
        else:
            scorer = check_scoring(self, self.scoring)
            options = {} if weights is None else {"sample_weight": weights}
            parts: Any = range(y.shape[1]) if is_apart or rows.targets.flat else [slice(None)]
            scores = np.array(
                [
                    [scorer(_Identity(), values[:, t], y[:, t], **options) for t in parts]
                    for values in np.moveaxis(results, -1, 0)
                ]
            )
            best_alphas = scores.argmax(axis=0)
        chosen, best = alphas[best_alphas], scores.max(axis=0)
        self.alpha_ = chosen if len(chosen) > 1 else chosen[0]
        self.best_score_ = best if is_apart else best[0]
        return self._fit_each(rows, chosen)
