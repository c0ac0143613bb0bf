"""What the scikit-learn estimators share: their input checks, and prediction."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from .._data.arrays import refuse_lazy
from .._data.inputs import as_columns, is_frame
from .._data.positional import check_order
from .._data.sparse import from_sparse, is_sparse
from .._native import Columns, Observations, Rows, predict, survey
from .._results.estimates import Estimates
from .._results.fit import Fit
from .._support.types import Array, Data
from .._support.warnings import warn
from .minimum_norm import shortest_solution


def read_by_position(values: Data, label: str) -> Columns:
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


def is_single(inputs: Columns) -> bool:
    """Whether scikit-learn would hold these inputs in float32."""
    types = ""
    for array in inputs.arrays:
        types += array.dtype.char
    return "f" in types and not types.strip("f?bBhHe")


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    fit_: Any
    fit_intercept = True
    _single = False
    _takes_sparse = False
    _expects_aliases = False  # so that they bring no warning

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        return tags

    def _solve(self, X: Columns, y: Columns, weights: Columns | None) -> Estimates:
        raise NotImplementedError

    def _inputs(self, X: Data, reset: bool) -> Columns:
        """Apply scikit-learn's checks, but leave unconverted whatever fastreg reads in place."""
        plain = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
        if not plain:
            refuse_lazy(X, "X")
        sparse = not plain and self._takes_sparse and is_sparse(X)
        in_place = (plain or sparse or is_frame(X)) and len(X.shape) == 2 and all(X.shape)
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
            X = validate_data(self, X, reset=reset, skip_check_array=in_place, accept_sparse=sparse)
        inputs = from_sparse(X, "X") if sparse else read_by_position(X, "X")
        if reset:
            self._single = is_single(inputs)
        return inputs

    def _targets(self, y: Data) -> Columns:
        return read_by_position(y, "y")

    def _rows(self, X: Data, y: Data, weights: Data, reset: bool = True) -> Observations:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if not (type(X) is type(y) is np.ndarray):
            check_order(X=X, y=y, sample_weight=weights)
        inputs = self._inputs(X, reset)
        if weights is not None:
            weights = np.full(inputs.n_rows, weights) if np.isscalar(weights) else weights
            weights = read_by_position(weights, "sample_weight")
        return Observations(inputs, self._targets(y), weights, False)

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

    def _fit(self, rows: Observations) -> Self:
        self.fit_ = fit = self._solve(rows.inputs, rows.targets, rows.weights)
        coef = fit.coef.reshape(len(fit.coef), -1)
        if isinstance(fit, Fit) and fit._solution.deficient:
            coef = shortest_solution(fit._solution, coef)[0]
        return self._set_coefficients(coef[bool(self.fit_intercept) :], coef[0], rows.targets.flat)

    def predict(self, X: Data) -> Array:
        """Return the fitted function; where the data did not determine it, that of least norm."""
        check_is_fitted(self)
        inputs, fit = self._inputs(X, reset=False), self.fit_
        if fit is not None:
            inputs = fit._schema.match(inputs)
            broken = None if self._expects_aliases else fit._undetermined(inputs)
            if broken is not None and broken.any():
                warn(
                    f"{broken.sum()} rows break the relation among the fitted columns; "
                    "they get the minimum-norm value"
                )
        values = self._values(inputs)
        if np.isnan(values).any():
            survey(Rows(inputs, None, None, False))
        values = values[:, 0] if np.ndim(self.coef_) == 1 else values
        return values.astype(np.float32) if self._single and is_single(inputs) else values

    def _values(self, inputs: Columns) -> Array:
        """Shape (m, k)."""
        solution = self.fit_._solution
        if solution.deficient:
            solution = shortest_solution(solution, self.fit_.coef.reshape(solution.p, -1))[1]
        return predict(solution, inputs)
