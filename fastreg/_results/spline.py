"""The result of a spline model."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._bases.splines import all_knots, mapped_knots
from .._data.inputs import as_floats
from .._native import Columns
from .._present.display import AFTER_COUNTING_KNOTS
from .._present.tables import Table
from .._support.types import Array, Matrix
from .._support.warnings import listing, warn
from .derivative import in_user_units, mapped_input
from .fit import Fit

if TYPE_CHECKING:
    from scipy.interpolate import BSpline


class SplineFit(Fit):
    """A least-squares spline: `coef` has the coefficient of each B-spline, from left to right.

    The B-splines sum to 1, so R² and F are about the mean, as with an intercept.

    Attributes
    ----------
    knots : ndarray
        The interior ones, in rising order; datetimes (in UTC, if zoned) or timedeltas where x was.
    degree : int
    """

    knots: NDArray[Any]
    degree: int
    _chose_knots = False
    _stored = (*Fit._stored, "knots", "degree", "_chose_knots")

    def _term_names(self) -> tuple[str, ...]:
        (x,) = self._schema.variables
        return tuple(f"B{j + 1}({x})" for j in range(self._solution.p))

    def to_scipy(self) -> "BSpline":
        """Return the curve as a `scipy.interpolate.BSpline`, of seconds if x held times.

        It takes an aliased term's coefficient as 0, so it gives numbers where `predict` gives NaN.
        """
        from scipy.interpolate import BSpline

        return BSpline(all_knots(self._solution.basis), self.coef.copy(), self.degree)

    def _derivative(self, inputs: Columns, order: int) -> Array:
        from scipy.interpolate import BSpline

        solution, (high, low) = self._solution, self._solution.coef
        if order > self.degree:
            return np.zeros((inputs.n_rows, solution.n_targets))
        rises = (high - high[:, [solution.kept.argmax()]]) + low  # y's level would only cancel
        rises[:, ~solution.kept] = np.nan
        curve = BSpline(mapped_knots(solution.basis)[:, 0], rises.T, self.degree)
        return in_user_units(curve(mapped_input(solution.basis, inputs), order), solution, order)

    def _span(self) -> tuple[float, float]:
        return tuple(all_knots(self._solution.basis)[[0, -1]])

    @property
    def _knot_names(self) -> list[str]:
        return [f"{knot:.12g}" if isinstance(knot, float) else str(knot) for knot in self.knots]

    def _warn_of_aliases(self) -> None:
        warn(
            "aliased terms get a coefficient of 0, because there are too few distinct x "
            f"{self._sparse_stretches()}: {listing(self.aliased)}; "
            + ("remove some knots there" if len(self.knots) else "lower the degree")
        )

    def _sparse_stretches(self) -> str:
        """Where the aliased B-splines are not 0."""
        ends, starts = all_knots(self._solution.basis), np.flatnonzero(~self._solution.kept)
        stops = starts + self.degree + 1
        is_apart = ends[starts[1:]] > ends[stops[:-1]]
        pairs = zip(
            starts[np.append(True, is_apart)], stops[np.append(is_apart, True)], strict=True
        )
        names = (
            ["the start"] * (self.degree + 1) + self._knot_names + ["the end"] * (self.degree + 1)
        )
        return listing([f"from {names[start]} to {names[stop]}" for start, stop in pairs])

    @property
    def _search_note(self) -> str:
        return AFTER_COUNTING_KNOTS * self._chose_knots

    def _sums_of_squares(self) -> tuple[tuple[str, ...], Matrix, Array]:
        """One row for the whole curve, as no B-spline means much alone."""
        (x,), solution, first = self._schema.variables, self._solution, int(not self._df_model)
        df, ss = np.array([self._df_model, self.df_resid]), [solution.explained, solution.rss]
        return (f"spline({x})", "Residuals")[first:], df[first:], np.array(ss[first:])

    def _marks(self) -> Array:
        return as_floats(Columns("knots", (self.knots,)))[:, 0]

    @property
    def _most_repeats(self) -> int:
        return self.degree

    def _notes(self) -> list[str | Table]:
        knots = listing(self._knot_names) if len(self.knots) else "none"
        return [f"Degree {self.degree}. Interior knots: {knots}", *super()._notes()]
