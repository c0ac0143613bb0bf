"""scikit-learn estimators. Each keeps its `fastreg.Fit` as ``fit_``, for inference and plots."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.validation import column_or_1d, validate_data

from ._compat.contract import HARMLESS_ROUNDING
from ._compat.estimator import Regressor, is_single, read_by_position
from ._compat.linear_regression import DEFAULT_TOL, LinearRegression
from ._compat.regression import regress
from ._compat.ridge import Ridge, RidgeCV
from ._data.arrays import refuse_lazy
from ._data.inputs import as_floats, is_frame, observe, select, weights_of
from ._models.descent import gradient_descent
from ._models.orthogonal import orthogonal
from ._models.piecewise import piecewise
from ._models.polynomial import polynomial
from ._native import NO_WORSE, Columns, Observations, Rows, norms, rounding_of_powers, survey
from ._results.descent import DescentFit
from ._results.fit import Fit
from ._results.piecewise import PiecewiseFit
from ._results.polynomials import OrthogonalFit, PolynomialFit
from ._support.arithmetic import EPSILON
from ._support.linalg import product
from ._support.options import whole_number
from ._support.types import Array, Data

__all__ = [
    "GradientDescentRegressor",
    "LinearRegression",
    "OrthogonalPolynomialRegression",
    "PiecewiseRegression",
    "PolynomialRegression",
    "Ridge",
    "RidgeCV",
]


class PolynomialRegression(MultiOutputMixin, Regressor):  # type: ignore[misc]
    """`fastreg.polynomial` on all the columns of X, with its parameters.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        For plain powers, in the order of ``PolynomialFeatures``.
    fit_ : PolynomialFit
    """

    fit_: PolynomialFit

    def __init__(
        self, degree: int | Literal["auto"] = 2, *, max_degree: int = 10, fit_intercept: bool = True
    ) -> None:
        self.degree = degree
        self.max_degree = max_degree
        self.fit_intercept = fit_intercept

    def _solve(self, X: Columns, y: Columns, weights: Columns | None) -> Fit:
        return polynomial(
            X,
            y,
            self.degree,
            max_degree=self.max_degree,
            intercept=self.fit_intercept,
            weights=weights,
        )

    def _fit(self, rows: Observations) -> Self:
        fit = super()._fit(rows).fit_
        harm, _ = rounding_of_powers(fit._solution, fit._low, fit._high, fit.coef)
        if (harm > HARMLESS_ROUNDING or fit._solution.deficient) and fit.degree:
            self._try_plain_powers(rows)
        return self

    def _try_plain_powers(self, rows: Rows) -> None:
        """For far-off x, the exact or the shortest coefficients can cancel so badly that a
        regression on the rounded powers has better ones."""
        weights = weights_of(rows)[:, None]
        kept = weights[:, 0] > 0
        x, y, weights = as_floats(rows.inputs)[kept], as_floats(rows.targets)[kept], weights[kept]
        expand = PolynomialFeatures(self.fit_.degree, include_bias=False)
        with np.errstate(all="ignore"):
            powers = expand.set_output(transform="default").fit_transform(x)

        def misfit(slopes: Array, intercepts: Any) -> Array:
            """Users add the terms in an order of their own, so it includes their rounding."""
            with np.errstate(all="ignore"):
                rounding = EPSILON / 2 * product(abs(powers), abs(slopes))
                errors = np.hypot(product(powers, slopes) + intercepts - y, rounding)
                return norms(errors * np.sqrt(weights))

        exact = misfit(np.atleast_2d(self.coef_).T, self.intercept_)
        if (exact <= NO_WORSE * np.sqrt(self.fit_.rss)).all() or not np.isfinite(powers).all():
            return
        plain = regress(observe(powers, y, weights, "raise"), bool(self.fit_intercept), DEFAULT_TOL)
        if not (exact <= NO_WORSE * misfit(plain.slopes, plain.intercepts)).all():
            self._set_coefficients(plain.slopes, plain.intercepts, rows.targets.flat)


class _OneFeature(Regressor):
    feature: int

    def _inputs(self, X: Data, reset: bool) -> Columns:
        if is_frame(X) and len(X.shape) == 2:  # its other columns may hold anything
            import narwhals.stable.v2 as nw

            validate_data(self, X, reset=reset, skip_check_array=True)
            frame = nw.from_native(X, eager_only=True)
            inputs = read_by_position(frame[:, [self._feature()]].to_native(), "X")
            self._single = is_single(inputs) if reset else self._single
        else:
            inputs = super()._inputs(X, reset)
            survey(Rows(inputs, None, None, False))  # scikit-learn checks every column
            inputs = select(inputs, [self._feature()])
        if reset and inputs.n_rows == 1:
            raise ValueError(f"{type(self).__name__} cannot fit a curve to 1 sample")
        return inputs

    def _feature(self) -> int:
        return whole_number(self.feature, "feature", 0, self.n_features_in_ - 1)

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

    fit_: OrthogonalFit

    def __init__(
        self, degree: int | Literal["auto"] = 2, *, max_degree: int = 10, feature: int = 0
    ) -> None:
        self.degree = degree
        self.max_degree = max_degree
        self.feature = feature

    def _solve(self, X: Columns, y: Columns, weights: Columns | None) -> Fit:
        return orthogonal(X, y, self.degree, max_degree=self.max_degree, weights=weights)


class PiecewiseRegression(_OneFeature):
    """`fastreg.piecewise` on column `feature` of X, with its parameters; one knot by default.

    Attributes
    ----------
    coef_, intercept_, knots_, slopes_ : ndarray
    fit_ : PiecewiseFit
    """

    fit_: PiecewiseFit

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

    def _targets(self, y: Data) -> Columns:
        refuse_lazy(y, "y")
        return super()._targets(
            y if is_frame(y) and np.ndim(y) == 1 else column_or_1d(y, warn=True)
        )

    def _solve(self, X: Columns, y: Columns, weights: Columns | None) -> Fit:
        fit = piecewise(
            X,
            y,
            knots=self.knots,
            n_knots=1 if self.knots is None and self.n_knots is None else self.n_knots,
            max_knots=self.max_knots,
            min_size=self.min_size,
            weights=weights,
        )
        self.knots_, self.slopes_ = fit.knots, fit.slopes
        return fit


class GradientDescentRegressor(MultiOutputMixin, Regressor):  # type: ignore[misc]
    """`fastreg.gradient_descent`, with its parameters.

    Attributes
    ----------
    coef_, intercept_, loss_history_ : ndarray
    n_iter_ : int
    fit_ : DescentFit
    """

    fit_: DescentFit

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

    def _solve(self, X: Columns, y: Columns, weights: Columns | None) -> DescentFit:
        options = self.get_params()
        fit = gradient_descent(
            X, y, intercept=options.pop("fit_intercept"), weights=weights, **options
        )
        self.n_iter_, self.loss_history_ = fit.n_iter, fit.loss_history
        return fit
