"""scikit-learn estimators. Each keeps its `fastreg.Fit` as ``fit_``, for inference and plots."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from ._compat.contract import EPSILON, NO_WORSE
from ._compat.minimum_norm import shortest_model
from ._compat.regression import Regression, from_rows, from_summary, from_svd, regress
from ._data.arrays import refuse_lazy
from ._data.inputs import as_columns, as_floats, is_frame, observe, select
from ._data.positional import check_order
from ._models.accumulator import Accumulator, resume
from ._models.descent import gradient_descent
from ._models.orthogonal import orthogonal
from ._models.piecewise import piecewise
from ._models.polynomial import HARMLESS_ROUNDING, polynomial
from ._native.apply.rowwise import Evaluator, survey
from ._native.bases.polynomials import rounding_of_powers
from ._native.compat.dropin import norms
from ._native.rows.basis import LINEAR
from ._native.rows.columns import Columns, Rows
from ._native.solve.solver import TooLarge, solve
from ._results.fit import Fit
from ._support.linalg import product, singular_values
from ._support.options import whole_number
from ._support.types import Array, Data
from ._support.warnings import warn

__all__ = [
    "GradientDescentRegressor",
    "LinearRegression",
    "OrthogonalPolynomialRegression",
    "PiecewiseRegression",
    "PolynomialRegression",
]


DEFAULT_TOL = 1e-6  # scikit-learn's cutoff for singular values
WIDE = 500  # columns, past which a fit to fewer rows forms no p × p matrix


def _by_position(values: Data, label: str) -> Columns:
    """Read in place what fastreg can, and let scikit-learn convert what else it takes, such as
    categories that are numbers."""
    try:
        columns = as_columns(values, label)
    except TypeError as refusal:
        refuse_lazy(values, label)
        try:
            cells = check_array(values, dtype=float, ensure_2d=False, ensure_all_finite=False)
        except (TypeError, ValueError):
            raise refusal from None
        columns = as_columns(cells, label)
        columns.names = tuple(map(str, getattr(values, "columns", ()))) or None
    columns.index = None
    return columns


def _in_order(columns: Columns, names: tuple[str, ...] | None) -> Columns:
    """Columns that have just these names, in their order. scikit-learn checks only X's strings."""
    given = columns.names or ()
    if not names or given == names or set(given) != set(names):
        return columns
    ordered = select(columns, map(given.index, names))
    ordered.clocks = columns.clocks and tuple(columns.clocks[given.index(n)] for n in names)
    return ordered


def _is_single(inputs: Columns) -> bool:
    """Whether scikit-learn would hold these inputs in float32."""
    types = ""
    for array in inputs.arrays:
        types += array.dtype.char
    return "f" in types and not types.strip("f?bBhHe")


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    fit_: Any
    fit_intercept = True
    _single = False

    def _solve(self, X: Columns, y: Columns, weights: Columns | None) -> Fit:
        raise NotImplementedError

    def _inputs(self, X: Data, reset: bool) -> Columns:
        """Apply scikit-learn's checks, but leave unconverted whatever fastreg reads in place."""
        plain = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
        if not plain:
            refuse_lazy(X, "X")
        in_place = (plain or is_frame(X)) and len(X.shape) == 2 and all(X.shape)
        # For a plain array, this is all that validate_data would do, at a tenth of the cost.
        if in_place and plain and reset:
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = X.shape[1]
        elif not (
            in_place
            and plain
            and X.shape[1] == self.n_features_in_
            and not hasattr(self, "feature_names_in_")
        ):
            X = validate_data(self, X, reset=reset, skip_check_array=in_place)
        inputs = _by_position(X, "X")
        if reset:
            self._single = _is_single(inputs)
        return inputs

    def _targets(self, y: Data) -> Columns:
        return _by_position(y, "y")

    def _rows(self, X: Data, y: Data, weights: Data, reset: bool = True) -> Rows:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if not (type(X) is type(y) is np.ndarray):
            check_order(X=X, y=y, sample_weight=weights)
        inputs = self._inputs(X, reset)
        if weights is not None:
            weights = np.full(inputs.n_rows, weights) if np.isscalar(weights) else weights
            weights = _by_position(weights, "sample_weight")
        return Rows(inputs, self._targets(y), weights, False)

    def _set_coefficients(self, slopes: Array, intercepts: Array, flat: bool) -> Self:
        """From shapes (n, k) and k."""
        self.coef_ = slopes[:, 0].copy() if flat else slopes.T.copy()
        self.intercept_ = (
            (intercepts[0] if flat else intercepts.copy()) if self.fit_intercept else 0.0
        )
        return self

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to X, shape (m, n), and y, with optional inverse-variance weights."""
        return self._fit(self._rows(X, y, sample_weight))

    def _fit(self, rows: Rows) -> Self:
        self.fit_ = fit = self._solve(rows.inputs, rows.targets, rows.weights)
        coef = fit.coef.reshape(len(fit.coef), -1)
        if fit._deficient:
            coef = shortest_model(fit._model, coef)[0]
        return self._set_coefficients(coef[bool(self.fit_intercept) :], coef[0], rows.targets.flat)

    def predict(self, X: Data) -> Array:
        """Return the fitted function; where the data did not determine it, that of least norm."""
        check_is_fitted(self)
        inputs, fit = self._inputs(X, reset=False), self.fit_
        if fit is not None:
            inputs = fit._schema.match(inputs)
            if fit._deficient and (n_broken := fit._model.breaks_aliases(inputs).sum()):
                warn(
                    f"{n_broken} rows break the relation among the fitted columns; "
                    "they get the minimum-norm value"
                )
        values = self._values(inputs)
        if np.isnan(values).any():
            survey(Rows(inputs, None, None, False))
        values = values[:, 0] if np.ndim(self.coef_) == 1 else values
        return values.astype(np.float32) if self._single and _is_single(inputs) else values

    def _values(self, inputs: Columns) -> Array:
        """Shape (m, k)."""
        model = self.fit_._model
        if self.fit_._deficient:
            model = shortest_model(model, self.fit_.coef.reshape(model.p, -1))[1]
        return model.predict(inputs)


class LinearRegression(MultiOutputMixin, _Regressor):  # type: ignore[misc]
    """A replacement for scikit-learn's ``LinearRegression`` on dense input.

    Parameters
    ----------
    fit_intercept : bool
        Whether to fit an intercept.
    tol : float
        The cutoff of scikit-learn's answer, which this one never fits materially worse than.
    copy_X, n_jobs
        Accepted and ignored: X is never changed, and `fastreg.threads` limits the threads.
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
        None for inputs of more than 500 columns and fewer rows, or if its coefficients would
        overflow.
    """

    _n_rows = 0  # those of zero weight included, as each gives scikit-learn a singular value

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = DEFAULT_TOL,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    def _rows(self, X: Data, y: Data, weights: Data, reset: bool = True) -> Rows:
        if self.positive:
            raise ValueError(
                "positive=True is not supported; use scipy.optimize.nnls or scikit-learn"
            )
        return super()._rows(X, y, weights, reset)

    def _fit(self, rows: Rows) -> Self:
        intercept = bool(self.fit_intercept)
        self._stream: Accumulator | None = None
        self._n_rows = rows.inputs.n_rows
        if rows.inputs.n_columns <= max(rows.inputs.n_rows, WIDE):
            solution = solve(rows, LINEAR[intercept], policy="steadiest")
            try:
                self.fit_ = Fit._of(rows.schema(), LINEAR[intercept], solution)
            except TooLarge:  # scikit-learn may drop the column that needs such a coefficient
                pass
            else:
                regression = from_rows(rows, solution, self.fit_.coef, intercept, self.tol)
                return self._adopt(regression, rows.targets.flat)
        regression, self._singular = from_svd(rows, intercept, self.tol)
        self.fit_ = None
        return self._adopt(regression, rows.targets.flat)

    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Add rows. The result is the fit to all the rows since `fit`, those included."""
        started, intercept = hasattr(self, "fit_"), bool(self.fit_intercept)
        rows = self._rows(X, y, sample_weight, reset=not started)
        if started and self.fit_ is None:
            raise ValueError(
                "partial_fit cannot follow a fit whose fit_ is None, as with over 500 columns and "
                "fewer rows"
            )
        if started and self.fit_._model.basis.intercept != intercept:
            raise ValueError("fit_intercept has changed since the earlier rows; call fit instead")
        stream = (self._stream or resume(self.fit_)) if started else Accumulator(intercept)
        inputs, targets = rows.inputs, rows.targets
        if started:
            earlier = self.fit_._schema
            inputs, targets = _in_order(inputs, earlier.names), _in_order(targets, earlier.targets)
        self._stream = stream.update(inputs, targets, rows.weights)
        self._n_rows = self._n_rows * started + rows.inputs.n_rows
        schema, summary, _ = stream._rows_so_far()
        solution = summary.solve(policy="steadiest")
        self.fit_ = Fit._of(schema, LINEAR[intercept], solution)
        regression = from_summary(summary, solution, self.fit_.coef, intercept, self.tol)
        return self._adopt(regression, schema.flat)

    def _adopt(self, regression: Regression, flat: bool) -> Self:
        self.rank_ = regression.rank
        return self._set_coefficients(regression.slopes, regression.intercepts, flat)

    @property
    def singular_(self) -> Array:
        """The singular values of the centred X."""
        check_is_fitted(self)
        if self.fit_ is None:
            values = self._singular
        else:
            solution, first = self.fit_._model.solution, self.fit_._model.basis.intercept
            factor = solution.factor / solution.scale[: len(solution.kept)] / solution.root_scale
            values = singular_values(factor[first:, first:])[: solution.n_obs]
        return np.pad(values, (0, max(min(self._n_rows, self.n_features_in_) - len(values), 0)))

    def _values(self, inputs: Columns) -> Array:
        """X @ coef_ + intercept_, also if the user has set them."""
        slopes = np.array(self.coef_, float, order="C", ndmin=2)
        k, n = slopes.shape
        intercepts = np.full(k, self.intercept_, float)
        if n != inputs.n_columns:
            raise ValueError(f"coef_ has {n} columns but X has {inputs.n_columns}")
        if self.fit_ is not None:
            first = self.fit_._model.basis.intercept
            own = self.fit_.coef.reshape(n + first, -1)
            if np.array_equal(own[first:].T, slopes) and (own[0] * first == intercepts).all():
                return self.fit_._model.predict(inputs)  # centred, so that offsets cannot cancel
        evaluator, rows = (
            Evaluator(LINEAR[0], np.ones(n), np.zeros(n)),
            Rows(inputs, None, None, True),
        )
        return evaluator.values(rows, slopes[None], intercepts, np.ones(k))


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

    def _solve(self, X: Columns, y: Columns, weights: Columns | None) -> Fit:
        return polynomial(
            X,
            y,
            self.degree,
            max_degree=self.max_degree,
            intercept=self.fit_intercept,
            weights=weights,
        )

    def _fit(self, rows: Rows) -> Self:
        fit = super()._fit(rows).fit_
        basis, solution, _ = fit._parts
        harm, _ = rounding_of_powers(basis, solution, fit._low, fit._high, fit.coef)
        if (harm > HARMLESS_ROUNDING or fit._deficient) and fit.degree:
            self._try_plain_powers(rows)
        return self

    def _try_plain_powers(self, rows: Rows) -> None:
        """For far-off x, the exact or the shortest coefficients can cancel so badly that a
        regression on the rounded powers has better ones."""
        weights = (
            np.ones((rows.inputs.n_rows, 1)) if rows.weights is None else as_floats(rows.weights)
        )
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


class _OneFeature(_Regressor):
    feature: int

    def _inputs(self, X: Data, reset: bool) -> Columns:
        if is_frame(X) and len(X.shape) == 2:  # its other columns may hold anything
            import narwhals.stable.v2 as nw

            validate_data(self, X, reset=reset, skip_check_array=True)
            frame = nw.from_native(X, eager_only=True)
            inputs = _by_position(frame[:, [self._feature()]].to_native(), "X")
            self._single = _is_single(inputs) if reset else self._single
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

    def _solve(self, X: Columns, y: Columns, weights: Columns | None) -> Fit:
        options = self.get_params()
        fit = gradient_descent(
            X, y, intercept=options.pop("fit_intercept"), weights=weights, **options
        )
        self.n_iter_, self.loss_history_ = fit.n_iter, fit.loss_history
        return fit
