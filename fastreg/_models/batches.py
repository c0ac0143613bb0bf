"""What the functions for many fits share."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, Literal, TypeAlias

import numpy as np

from .._bases.polynomials import count_powers, polynomial_basis, solve_polynomial
from .._data.inputs import check_one_target, check_one_variable, count_terms, observe
from .._data.labels import Labels
from .._data.levels import observe_linear, with_counted_levels
from .._data.region import read_bounds
from .._data.schema import Schema
from .._native import LINEAR, Basis, Observations, Outputs, Rows, Solution, survey
from .._results.fits import Fits
from .._support.options import Missing, whole_number
from .._support.penalties import one_alpha
from .._support.types import Array, Data, Matrix
from .._support.warnings import warn_of_tiny

Aliased: TypeAlias = Literal["blank", "drop"]

MAX_DEGREE = 30  # beyond it, the powers that predictions use would cancel even in double-double


def one_target(
    X: Data, y: Data, weights: Data, missing: Missing, intercept: bool, degree: int | None
) -> Rows:
    data = X, y, weights, missing
    rows = observe_linear(*data, intercept) if degree is None else observe(*data)
    check_one_target(rows.targets)
    return rows


def _solve_curve(degree: int, intercept: bool, rows: Observations) -> Solution:
    return solve_polynomial(rows.solve, rows.domain(), degree, intercept)


class Batch:
    """The model that all the fits have, checked against their rows."""

    def __init__(
        self, rows: Rows, intercept: bool, degree: int | None, aliased: Aliased, alpha: float
    ) -> None:
        if aliased not in ("blank", "drop"):
            raise ValueError(f"aliased must be 'blank' or 'drop', not {aliased!r}")
        if not rows.inputs.n_rows:
            raise ValueError("X has no rows; a fit needs at least one")
        self.n_terms = count_terms(rows, intercept)
        if degree is not None:
            degree = whole_number(degree, "degree", 0, MAX_DEGREE)
            check_one_variable(rows.inputs.n_columns)
            self.n_terms = count_powers(degree, intercept)
        self.alpha = 0.0 if type(alpha) is float and not alpha else one_alpha(alpha, "many fits")
        if self.alpha and degree not in (None, 1):
            raise ValueError(f"alpha does not go with degree={degree}; give the powers as columns")
        self._rows, self._intercept, self._degree = rows, bool(intercept), degree
        self._keeps_aliased = aliased == "drop"

    def only_at(self, chosen: Matrix | None) -> Rows:
        """The rows, whose factors keep just the levels of the chosen ones; None chooses all."""
        m = self._rows.inputs.n_rows
        if self._rows.inputs.factors and chosen is not None and len(chosen) < m:
            self._rows = with_counted_levels(self._rows, np.bincount(chosen, minlength=m) > 0)
            self.n_terms = count_terms(self._rows, self._intercept)
        return self._rows

    def limits(self, bounds: Data) -> Array | None:
        """Low and high for each term, once the rows' factors are settled."""
        if bounds is None:
            return None
        if self.alpha:
            raise ValueError("alpha does not go with bounds")
        if self._degree not in (None, 1):
            raise ValueError("bounds does not go with degree; give the powers as columns of X")
        schema = Schema(*self._rows.schema())
        slopes = schema.labels if self._degree is None else schema.variables
        return read_bounds(bounds, slopes, self._intercept)

    def shared_basis(self) -> Basis | None:
        """For fits that all have these rows' inputs; None if some of those are missing."""
        if self._degree in (None, 1):
            return LINEAR[self._intercept]
        rows = Observations(self._rows.inputs, None, self._rows.weights, True)
        if survey(rows, allow_empty=True)[0] < rows.inputs.n_rows:
            return None
        return polynomial_basis(rows.domain(), self._degree, self._intercept)

    def outputs(
        self,
        shape: tuple[int, ...],
        decays: bool = False,
        name_fit: Callable[[int], Any] | None = None,
    ) -> Outputs:
        self._shape, n_inputs = shape, self._rows.inputs.n_columns
        self._outputs = Outputs(
            prod(shape),
            n_inputs,
            self._intercept,
            self._degree,
            decays,
            self._keeps_aliased,
            partial(_solve_curve, self._degree or 0, self._intercept),
            name_fit,
        )
        self._outputs.alpha = self.alpha
        return self._outputs

    def finish(self, kind: str, index: Any = None, **fields: Any) -> Fits:
        arrays = dict(self._outputs.arrays)
        suspects = arrays.pop("suspects").nonzero()[0]
        if self.alpha:  # the estimates are biased, and have no tests
            arrays["stderr"].fill(np.nan)
            arrays["df"] = np.full(len(arrays["rss"]), np.nan)
        for name, array in arrays.items():
            arrays[name] = None if array is None else array.reshape(self._shape + array.shape[1:])
        labels = None if index is None else Labels(index.copy())
        fits = Fits(kind, Schema(*self._rows.schema()), arrays, labels, self._degree, **fields)
        if names := [fits.terms[j] for j in suspects]:
            warn_of_tiny(names, "in some fits y does not plainly depend on it")
        return fits
