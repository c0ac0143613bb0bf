"""scikit-learn estimators. Each keeps its `fastreg.Fit` as ``fit_``, for inference and plots."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ._arrays import Array, Data, refuse_lazy
from ._descent import gradient_descent
from ._fit import Fit
from ._inputs import as_columns, as_floats, is_frame, observe, whole_number
from ._minimum_norm import shortest_model
from ._native.blas import exclusive
from ._native.columns import Rows
from ._native.rowwise import survey
from ._ols import ols
from ._orthogonal import orthogonal
from ._piecewise import piecewise
from ._polynomial import polynomial
from ._streaming import Accumulator, resume
from ._warnings import warn
from ._wide import wide_regression

__all__ = [
    "GradientDescentRegressor",
    "LinearRegression",
    "OrthogonalPolynomialRegression",
    "PiecewiseRegression",
    "PolynomialRegression",
]


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    fit_: Any
    fit_intercept = True

    def _solve(self, X: Data, y: Data, weights: Data) -> Fit:
        raise NotImplementedError

    def _inputs(self, X: Data, reset: bool) -> Data:
        """Apply scikit-learn's checks, but leave unconverted whatever fastreg reads in place."""
        refuse_lazy(X, "X")
        plain = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
        in_place = (plain or is_frame(X)) and len(X.shape) == 2 and all(X.shape)
        if in_place and plain and reset:  # all that validate_data would do, at a tenth of the cost
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = X.shape[1]
            return X
        return validate_data(self, X, reset=reset, skip_check_array=in_place)

    def _data(self, X: Data, y: Data, weights: Data, reset: bool = True) -> tuple[Data, Data, Data]:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        X = self._inputs(X, reset)
        refuse_lazy(y, "y")
        refuse_lazy(weights, "sample_weight")
        return X, y, np.full(X.shape[0], weights) if np.isscalar(weights) else weights

    def _adopt(self, fit: Fit) -> Self:
        coef, first = fit.coef, int(bool(self.fit_intercept))
        self.fit_ = fit
        if fit._deficient:
            coef = shortest_model(fit._model, coef.reshape(len(coef), -1))[0].reshape(coef.shape)
        self.coef_, self.intercept_ = coef[first:].T.copy(), coef[0].copy() if first else 0.0
        return self

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to X, shape (m, n), and y, with optional inverse-variance weights."""
        return self._adopt(self._solve(*self._data(X, y, sample_weight)))

    def predict(self, X: Data) -> Array:
        """Return the fitted function; where the data did not determine it, that of least norm."""
        check_is_fitted(self)
        return self._predict(self._inputs(X, reset=False))

    def _predict(self, X: Data) -> Array:
        fit = self.fit_
        inputs, model = fit._schema._replace(names=None).match(X), fit._model
        if fit._deficient and (broken := model.breaks_aliases(inputs)).any():
            warn(
                f"{broken.sum()} rows break the relation among the fitted columns; "
                "they get the minimum-norm value"
            )
            model = shortest_model(model, fit.coef.reshape(model.p, -1))[1]
        values = model.predict(inputs)
        if np.isnan(values).any():
            survey(Rows(inputs, None, None, False))
        return values[:, 0] if fit._schema.flat else values


class LinearRegression(MultiOutputMixin, _Regressor):  # type: ignore[misc]
    """A replacement for scikit-learn's ``LinearRegression`` on dense input.

    Parameters
    ----------
    fit_intercept : bool
        Whether to fit an intercept.
    copy_X, tol, n_jobs
        Accepted and ignored: X is never changed, the rank follows the aliasing rule, and
        `fastreg.threads` limits the threads.
    positive : bool
        Must be False.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        If the rank is deficient, the solution of least norm.
    rank_ : int
    singular_ : ndarray
        The rank and singular values of the centred X.
    fit_ : Fit or None
        None for inputs of more than 500 columns and fewer rows, which are solved by `lstsq`.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    def _data(self, X: Data, y: Data, weights: Data, reset: bool = True) -> tuple[Data, Data, Data]:
        if self.positive:
            raise ValueError(
                "positive=True is not supported; use scipy.optimize.nnls or scikit-learn"
            )
        return super()._data(X, y, weights, reset)

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to X, shape (m, n), and y, shape (m,) or (m, k), with optional weights."""
        X, y, weights = self._data(X, y, sample_weight)
        self._stream: Accumulator | None = None
        if X.shape[1] <= max(X.shape[0], 500):
            return self._adopt(ols(X, y, intercept=self.fit_intercept, weights=weights))
        self.fit_ = None
        self.coef_, self.intercept_, self.rank_, self._singular = wide_regression(
            observe(X, y, weights, "raise"), self.fit_intercept
        )
        return self

    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Add rows. The result is the fit to all the rows since `fit`, those included."""
        started = hasattr(self, "fit_")
        data = self._data(X, y, sample_weight, reset=not started)
        if started and self.fit_ is None:
            raise ValueError("partial_fit cannot follow a fit with over 500 columns and fewer rows")
        stream = (self._stream or resume(self.fit_)) if started else Accumulator(self.fit_intercept)
        self._stream = stream.update(*data)
        return self._adopt(stream.fit())

    def _adopt(self, fit: Fit) -> Self:
        super()._adopt(fit)
        self.rank_ = fit._parts[1].rank - bool(self.fit_intercept)
        self._fitted = self.coef_.copy(), np.copy(self.intercept_)
        return self

    @property
    def singular_(self) -> Array:
        """The singular values of the centred X."""
        check_is_fitted(self)
        if self.fit_ is None:
            return self._singular
        solution, first = self.fit_._model.solution, self.fit_._model.basis.intercept
        factor = solution.factor / solution.scale[: len(solution.kept)] / solution.root_scale
        with exclusive:
            return np.linalg.svdvals(factor[first:, first:])[: solution.n_obs]

    def _predict(self, X: Data) -> Array:
        if self.fit_ is not None and all(
            map(np.array_equal, self._fitted, (self.coef_, self.intercept_))
        ):
            return super()._predict(X)
        inputs = as_columns(X, "X")  # a wide fit, or coefficients that the user has set
        survey(Rows(inputs, None, None, False))
        with exclusive:
            return as_floats(inputs) @ self.coef_.T + self.intercept_


class PolynomialRegression(MultiOutputMixin, _Regressor):  # type: ignore[misc]
    """`fastreg.polynomial` on all the columns of X, with its parameters.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        For plain powers, in the order of ``PolynomialFeatures``.
    fit_ : PolynomialFit
    """

    def __init__(
        self, degree: int | Literal["auto"] = 2, *, max_degree: int = 10, fit_intercept: bool = True
    ) -> None:
        self.degree = degree
        self.max_degree = max_degree
        self.fit_intercept = fit_intercept

    def _solve(self, X: Data, y: Data, weights: Data) -> Fit:
        return polynomial(
            X,
            y,
            self.degree,
            max_degree=self.max_degree,
            intercept=self.fit_intercept,
            weights=weights,
        )


class _OneFeature(_Regressor):
    feature: int

    def _inputs(self, X: Data, reset: bool) -> Data:
        X = super()._inputs(X, reset)
        if reset and X.shape[0] == 1:
            raise ValueError(f"{type(self).__name__} cannot fit a curve to 1 sample")
        j = whole_number(self.feature, "feature", 0, X.shape[1] - 1)
        if not is_frame(X):
            survey(Rows(as_columns(X, "X"), None, None, False))  # scikit-learn checks every column
            return X[:, j : j + 1]
        import narwhals.stable.v2 as nw

        return nw.from_native(X, eager_only=True)[:, [j]].to_native()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags


class OrthogonalPolynomialRegression(MultiOutputMixin, _OneFeature):  # type: ignore[misc]
    """`fastreg.orthogonal` on column `feature` of X, with its parameters.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        α₁ … α_d, and α₀.
    fit_ : OrthogonalFit
    """

    def __init__(
        self, degree: int | Literal["auto"] = 2, *, max_degree: int = 10, feature: int = 0
    ) -> None:
        self.degree = degree
        self.max_degree = max_degree
        self.feature = feature

    def _solve(self, X: Data, y: Data, weights: Data) -> Fit:
        return orthogonal(X, y, self.degree, max_degree=self.max_degree, weights=weights)


class PiecewiseRegression(_OneFeature):
    """`fastreg.piecewise` on column `feature` of X, with its parameters; one knot by default.

    Attributes
    ----------
    coef_, intercept_, knots_, slopes_ : ndarray
    fit_ : PiecewiseFit
    """

    def __init__(
        self,
        n_knots: int | Literal["auto"] | None = None,
        *,
        knots: Data = None,
        max_knots: int = 8,
        min_size: int = 2,
        feature: int = 0,
    ) -> None:
        self.n_knots = n_knots
        self.knots = knots
        self.max_knots = max_knots
        self.min_size = min_size
        self.feature = feature

    def _solve(self, X: Data, y: Data, weights: Data) -> Fit:
        fit = piecewise(
            X,
            y if is_frame(y) and np.ndim(y) == 1 else column_or_1d(y, warn=True),
            knots=self.knots,
            n_knots=1 if self.knots is None and self.n_knots is None else self.n_knots,
            max_knots=self.max_knots,
            min_size=self.min_size,
            weights=weights,
        )
        self.knots_, self.slopes_ = fit.knots, fit.slopes
        return fit


class GradientDescentRegressor(MultiOutputMixin, _Regressor):  # type: ignore[misc]
    """`fastreg.gradient_descent`, with its parameters.

    Attributes
    ----------
    coef_, intercept_, loss_history_ : ndarray
    n_iter_ : int
    fit_ : DescentFit
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        learning_rate: float | Literal["auto"] = "auto",
        max_iter: int = 10_000,
        tol: float = 1e-10,
        precompute: bool | Literal["auto"] = "auto",
    ) -> None:
        self.fit_intercept = fit_intercept
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.tol = tol
        self.precompute = precompute

    def _solve(self, X: Data, y: Data, weights: Data) -> Fit:
        options = self.get_params()
        fit = gradient_descent(
            X, y, intercept=options.pop("fit_intercept"), weights=weights, **options
        )
        self.n_iter_, self.loss_history_ = fit.n_iter, fit.loss_history
        return fit
