"""The result of a piecewise model."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.inputs import as_floats
from .._native import Columns
from .._present.tables import Table
from .._support.arithmetic import ratio
from .._support.state import read_only
from .._support.types import Array
from .fit import Fit


class PiecewiseFit(Fit):
    """A continuous piecewise linear fit: `coef` is w₀, w₁, then the change of slope at each knot.

    If the knots were searched for, `df_resid` and every standard error allow for that.

    Attributes
    ----------
    knots : ndarray
        In rising order; datetimes (in UTC, if zoned) or timedeltas where x was.
    """

    __module__ = "fastreg"

    knots: NDArray[Any]
    _stored = (*Fit._stored, "knots", "_n_searched")

    def _term_names(self) -> tuple[str, ...]:
        (x,) = self._schema.variables
        return (x, *(f"({x}-t{j + 1})+" for j in range(len(self.knots))))

    @cached_property
    def knots_stderr(self) -> Array:
        """The knots' standard errors, in seconds for times; 0 for knots that were given."""
        if not self._n_searched:
            return read_only(np.zeros(len(self.knots)))
        steps = self._stderr_of(self._user_root[0, self._solution.p :])
        return read_only(ratio(steps, abs(self.coef[2:].ravel())))

    @cached_property
    def slopes(self) -> Array:
        """The slope of each segment."""
        solution = (
            self._solution
        )  # summed from high and low parts, as a steep segment's changes cancel
        sums = [
            [math.fsum(parts[:, 1 : j + 1].flat) for parts in solution.coef.swapaxes(0, 1)]
            for j in range(1, solution.p)
        ]
        return self._by_target(np.array(sums) * solution.basis.input_scale * solution.target_unit)

    @cached_property
    def slopes_stderr(self) -> Array:
        """The standard error of each slope."""
        rows = self._user_root[:, 1 : self._solution.p].cumsum(axis=1)
        return self._by_target(self._stderr_of(rows).T)

    def _marks(self) -> Array:
        return as_floats(Columns("knots", (self.knots,)))[:, 0]

    def _notes(self) -> list[str | Table]:
        notes, k = super()._notes(), len(self.knots)
        if self.slopes.ndim == 1:
            labels = [f"segment {j + 1}" for j in range(k + 1)]
            notes.insert(
                0, Table.of(labels, ["slope", "stderr"], [self.slopes, self.slopes_stderr])
            )
        if k:
            labels = [f"t{j + 1}" for j in range(k)]
            notes.insert(0, Table.of(labels, ["knot", "stderr"], [self.knots, self.knots_stderr]))
        return notes
