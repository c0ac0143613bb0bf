"""`LinearRegression`, a drop-in for scikit-learn's."""

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils.validation import check_is_fitted

from .._data.inputs import as_floats, cells_at, select
from .._data.schema import Schema
from .._data.sparse import has_sparse_rows
from .._models.accumulator import Accumulator
from .._native import LINEAR, Columns, Observations, Solution, gram_of, predict, terms_at
from .._results.estimates import Estimates
from .._results.fit import Fit, TooLarge
from .._support.types import Array, Data
from .estimator import Regressor
from .positive import positive_fit, positive_wide
from .regression import Regression, from_gram, from_rows, from_svd

DEFAULT_TOL = 1e-6  # scikit-learn's cutoff for singular values
WIDE = 500  # columns, past which a fit to fewer rows forms no p × p matrix
SAMPLED_ROWS = 256  # enough to tell dummies from other columns, for the sake of a warning


def _in_order(columns: Columns, names: tuple[str, ...] | None) -> Columns:
    """Columns that have just these names, in their order. scikit-learn checks only X's strings."""
    given = columns.names or ()
    if not names or given == names or set(given) != set(names):
        return columns
    ordered = select(columns, map(given.index, names))
    ordered.time_kinds = columns.time_kinds and tuple(
        columns.time_kinds[given.index(n)] for n in names
    )
    return ordered


def _is_encoded(inputs: Columns, solution: Solution) -> bool:
    """Whether the aliases are an encoder's: OneHotEncoder keeps every level, and its users rely on
    the solution of least norm. ColumnTransformer may have made its columns dense."""
    if has_sparse_rows(inputs):
        return True
    aliased = select(inputs, np.flatnonzero(~solution.kept[solution.basis.intercept :]))
    sample = np.arange(0, inputs.n_rows, inputs.n_rows // SAMPLED_ROWS + 1)
    cells = as_floats(cells_at(aliased, sample))
    return bool(((cells == 0) | (cells == 1)).all())


def _resume(fit: Fit) -> Accumulator:
    stream = Accumulator(fit._solution.basis.intercept)
    stream._absorb(fit._schema, gram_of(fit._unconstrained))
    return stream


def plane_at(inputs: Columns, coef: Data, intercept: Data, fit: Estimates | None) -> Array:
    """X @ coef_ + intercept_, also if the user has set them."""
    slopes = np.array(coef, float, order="C", ndmin=2)
    k, n = slopes.shape
    intercepts = np.full(k, intercept, float)
    if n != inputs.n_columns:
        raise ValueError(f"coef_ has {n} columns but X has {inputs.n_columns}")
    if fit is not None:
        first = fit._solution.basis.intercept
        own = fit.coef.reshape(n + first, -1)
        if np.array_equal(own[first:].T, slopes) and (own[0] * first == intercepts).all():
            return predict(fit._solution, inputs)  # centred, so that offsets cannot cancel
    values = terms_at(inputs, LINEAR[0], combinations=slopes)
    return np.add(values, intercepts, out=values)


class LinearRegression(MultiOutputMixin, Regressor):  # type: ignore[misc]
    """A replacement for scikit-learn's ``LinearRegression``, on dense or sparse input.

    Parameters
    ----------
    fit_intercept : bool
        Whether to fit an intercept.
    tol : float
        The cutoff of scikit-learn's answer, which this one never fits materially worse than.
    copy_X, n_jobs
        Accepted and ignored: X is never changed, and `fastreg.threads` limits the threads.
    positive : bool
        Whether to keep the slopes at 0 or above. They are then not made the least in norm.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        If the rank is deficient, the solution of least norm.
    rank_ : int
    singular_ : ndarray
        The rank and singular values of the centred X.
    fit_ : Fit or None
        None for dense inputs of more than 500 columns and fewer rows, or if its coefficients would
        overflow.
    """

    __module__ = "fastreg.sklearn"

    fit_: Fit | None
    _takes_sparse = True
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

    def _fit(self, rows: Observations) -> Self:
        intercept = bool(self.fit_intercept)
        self._stream: Accumulator | None = None
        self._n_rows = rows.inputs.n_rows
        if rows.inputs.n_columns <= max(rows.inputs.n_rows, WIDE) or has_sparse_rows(rows.inputs):
            if self.positive:
                return self._adopt_positive(positive_fit(rows, Schema(*rows.schema()), intercept))
            solution = rows.solve(LINEAR[intercept], policy="steadiest")
            try:
                self.fit_ = self._fit_of(rows.schema(), solution, rows.inputs)
            except TooLarge:  # scikit-learn may drop the column that needs such a coefficient
                if has_sparse_rows(rows.inputs):
                    raise
            else:
                regression = from_rows(rows, solution, self.fit_.coef, intercept, self.tol)
                return self._adopt(regression, rows.targets.flat)
        if self.positive:
            slopes, intercepts, self._singular = positive_wide(rows, intercept)
            self.fit_, self.rank_ = None, int((self._singular > self.tol * self._singular[0]).sum())
            return self._set_coefficients(slopes, intercepts, rows.targets.flat)
        regression, self._singular = from_svd(rows, intercept, self.tol)
        self.fit_ = None
        return self._adopt(regression, rows.targets.flat)

    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Add rows. The result is the fit to all the rows since `fit`, those included."""
        started, intercept = hasattr(self, "fit_"), bool(self.fit_intercept)
        rows = self._rows(X, y, sample_weight, reset=not started)
        inputs, targets = rows.inputs, rows.targets
        if not started:
            stream = Accumulator(intercept)
        elif self.fit_ is None:
            raise ValueError(
                "partial_fit cannot follow a fit whose fit_ is None, as with over 500 columns and "
                "fewer rows"
            )
        elif self.fit_._solution.basis.intercept != intercept:
            raise ValueError("fit_intercept has changed since the earlier rows; call fit instead")
        else:
            stream, earlier = self._stream or _resume(self.fit_), self.fit_._schema
            inputs, targets = _in_order(inputs, earlier.names), _in_order(targets, earlier.targets)
        self._stream = stream.update(inputs, targets, rows.weights)
        self._n_rows = self._n_rows * started + rows.inputs.n_rows
        schema, gram, _ = stream._rows_so_far()
        if self.positive:
            return self._adopt_positive(positive_fit(gram, schema, intercept))
        solution = gram.solve(LINEAR[intercept], policy="steadiest")
        self.fit_ = self._fit_of(schema, solution, inputs)
        regression = from_gram(gram, solution, self.fit_.coef, intercept, self.tol)
        return self._adopt(regression, schema.flat)

    def _fit_of(self, schema: tuple[Any, ...], solution: Solution, inputs: Columns) -> Fit:
        self._expects_aliases = solution.deficient and _is_encoded(inputs, solution)
        return Fit._of(schema, solution, _expects_aliases=self._expects_aliases)

    def _adopt(self, regression: Regression, flat: bool) -> Self:
        self.rank_ = regression.rank
        return self._set_coefficients(regression.slopes, regression.intercepts, flat)

    def _adopt_positive(self, fit: Fit) -> Self:
        first, coef = int(self.fit_intercept), fit.coef.reshape(len(fit.coef), -1)
        self.fit_, self.rank_ = fit, fit._solution.rank - first
        return self._set_coefficients(coef[first:], coef[0], fit._schema.flat)

    @property
    def singular_(self) -> Array:
        """The singular values of the centred X."""
        check_is_fitted(self)
        if self.fit_ is None:
            values = self._singular
        else:
            values = self.fit_._solution.spectrum(centred=True)[: self.fit_.n_obs]
        return np.pad(values, (0, max(min(self._n_rows, self.n_features_in_) - len(values), 0)))

    def _values(self, inputs: Columns) -> Array:
        return plane_at(inputs, self.coef_, self.intercept_, self.fit_)
