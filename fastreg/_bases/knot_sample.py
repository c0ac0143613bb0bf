"""The rows of a knot search, as float64 of about unit size."""

from typing import NamedTuple, Self

import numpy as np

from .._data.inputs import as_floats
from .._native import Columns, Rows, SortedPoints, survey
from .._support.arithmetic import exact_origin
from .._support.sorting import rising_order
from .._support.types import Array, Matrix
from .hinges import fits_in_floats
from .selection import relative_noise


class Sample(NamedTuple):
    """The rows that count are those in `order`, which sorts x. Covariates come already sorted,
    and then so does the rest."""

    x: Array
    y: Array
    weights: Array | None
    covariates: Array
    order: Matrix
    x_origin: float
    x_unit: float
    float_origin: float  # in x's new unit; 0 if the user's x has more digits than a float64
    rounding: float  # the RSS that the rounding of y leaves

    @classmethod
    def of(cls, rows: Rows) -> Self:
        if rows.targets.n_columns != 1:
            raise ValueError("a knot search takes one target; fit each column of y by itself")
        (n_obs, low, high), n = survey(rows), rows.inputs.n_columns
        origins = low[:-1] / 2 + high[:-1] / 2
        origins[0] = exact_origin(low[0], high[0])
        units = np.ldexp(0.5, np.frexp(np.maximum(-low, high).clip(1e-300, 1e300))[1])
        inputs = as_floats(rows.inputs, origins[:n], units[:n])
        x, y = np.ascontiguousarray(inputs[:, 0]), as_floats(rows.targets, origins[n], units[n])
        weights = None if rows.weights is None else as_floats(rows.weights, 0, units[-1])[:, 0]
        if n_obs < len(x):
            has_gap = np.isnan(y[:, 0]) | np.isnan(inputs).any(axis=1)
            x[has_gap if weights is None else has_gap | ~(weights > 0)] = np.inf  # sorts last
        order = rising_order(x)[:n_obs]
        total_weight = n_obs if weights is None else np.nansum(weights)
        is_float = fits_in_floats(rows.inputs, origins[0])
        float_origin = origins[0] / units[0] * (is_float and not rows.inputs.time_kinds)
        rounding = total_weight * relative_noise(rows.targets.epsilons)[0] ** 2
        sample = cls(
            x, y[:, 0], weights, inputs[:, 1:], order, origins[0], units[0], float_origin, rounding
        )
        return sample.sorted() if n > 1 else sample

    def sorted(self) -> Self:
        """Just the rows that count, in order."""
        return self._replace(
            x=self.x[self.order],
            y=self.y[self.order],
            weights=None if self.weights is None else self.weights[self.order],
            covariates=self.covariates.take(self.order, axis=0),
            order=np.arange(len(self.order)),
        )

    @property
    def roots(self) -> Array:
        return np.ones(len(self.x)) if self.weights is None else np.sqrt(self.weights)

    @property
    def weight_column(self) -> Columns | None:
        return None if self.weights is None else Columns("weights", (self.weights,))

    def points(self, min_size: int) -> SortedPoints:
        return SortedPoints(self.x, self.y, self.weights, self.order, min_size)

    def floor(self, points: SortedPoints) -> float:
        """The RSS under which a search of these points sees only rounding."""
        return 100 * points.noise + self.rounding

    def midway(self, low: Array, high: Array) -> Array:
        """Where jumps go. Between adjacent floats that is the lower, as its rows then stay left."""
        middle = low / 2 + high / 2
        return np.where(self.float_origin + middle < self.float_origin + high, middle, low)
