"""The results of polynomial models."""

from collections import Counter
from functools import cached_property
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

import numpy as np

from .._bases.orthogonal import OrthogonalBasis
from .._bases.selection import nested_rss
from .._data.inputs import as_floats
from .._native import Columns, Solution
from .._support.types import Array
from .fit import Fit
from .surface import StationaryPoint, stationary_point

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._present.plots import Style


def _as_chebyshev(solution: Solution, domain: Array, target: int) -> np.polynomial.Chebyshev:
    """The fitted curve as a Chebyshev series on the data's range."""
    basis, chebyshev = solution.basis, np.polynomial.Chebyshev
    if len(basis.input_scale) != 1:
        raise ValueError("to_numpy() needs a polynomial in one variable")
    low, high = domain[:, 0]
    if low == high:
        low, high = low - max(1, abs(low)), high + max(1, abs(high))
    ends = np.array([low, high]) * basis.input_scale - basis.input_shift
    t = chebyshev([ends.mean(), (ends[1] - ends[0]) / 2])
    columns = [chebyshev([1.0])]
    for term in basis.terms:
        parent, grandparent = columns[term["parent"]], columns[term["grandparent"]]
        columns.append(
            ((t - term["centre"][0]) * parent - grandparent * term["beta"][0]) * term["gain"][0]
        )
    series = chebyshev([solution.shift[solution.p + target]])
    for column, coef in zip(columns[1 - basis.intercept :], solution.coef[0, target], strict=True):
        series += column * coef
    return chebyshev(series.coef * solution.target_unit[target], domain=[low, high])


def monomial_names(variables: tuple[str, ...], degree: int) -> tuple[str, ...]:
    return tuple(
        "*".join(
            name if power == 1 else f"{name}^{power}" for name, power in Counter(factors).items()
        )
        for level in range(1, degree + 1)
        for factors in combinations_with_replacement(variables, level)
    )


class PolynomialFit(Fit):
    """A polynomial fit. `coef`, `stderr` and `cov` refer to plain powers of the user's inputs.

    Attributes
    ----------
    degree : int
        The total degree.
    """

    degree: int
    _low: Array
    _high: Array
    _epsilons: Array
    _stored = (*Fit._stored, "degree", "_chose_degree", "_low", "_high", "_epsilons")

    def _term_names(self) -> tuple[str, ...]:
        return monomial_names(self._schema.variables, self.degree)

    def to_numpy(self, target: int | None = None) -> np.polynomial.Chebyshev:
        """Return a curve in one variable as a Chebyshev series on the range of the data.

        Parameters
        ----------
        target : int, optional
            Which one, if there are several.
        """
        return _as_chebyshev(
            self._solution, np.array([self._low, self._high]), self._target(target)
        )

    def stationary_point(self, target: int | None = None) -> StationaryPoint:
        """Return the point where a second-order model is level, and its kind.

        Parameters
        ----------
        target : int, optional
            Which one, if there are several.
        """
        if self.degree != 2:
            raise ValueError(f"stationary_point() needs degree 2, not {self.degree}")
        if self.aliased:
            raise ValueError(
                f"the data does not determine the curvature, as {self.aliased[0]} is aliased; "
                "add points at more levels"
            )
        domain = np.array([self._low, self._high])
        return stationary_point(self._solution, domain, self._target(target), self._epsilons)

    def _span(self) -> tuple[float, float]:
        return self._low[0], self._high[0]

    def _draw(
        self, ax: "Axes | None", style: "Style", inputs: Columns, y: Array, target: int
    ) -> "Axes":
        if inputs.n_columns != 2:
            return super()._draw(ax, style, inputs, y, target)
        from .._present import plots

        x, star = as_floats(inputs), None
        low, high = np.nanmin(x, axis=0), np.nanmax(x, axis=0)
        low, high = low - (high - low) / 25, high + (high - low) / 25
        grid = np.meshgrid(*np.linspace(low, high, 120).T)
        values = self._drawn(Columns("x", tuple(map(np.ravel, grid))), target)
        if self.degree == 2 and not self.aliased:
            point = self.stationary_point(target)
            if ((low <= point.location) & (point.location <= high)).all():
                star = point.location, point.kind
        return plots.contours(ax, self._schema, style, x, grid, values.reshape(120, 120), star)


class OrthogonalFit(Fit):
    """A fit on orthogonal polynomials: `coef` holds α₀ … α_d."""

    _domain: Array
    _stored = (*Fit._stored, "_domain", "_chose_degree")

    def _term_names(self) -> tuple[str, ...]:
        return tuple(f"P{j + 1}" for j in range(self.degree))

    @property
    def degree(self) -> int:
        """The highest degree."""
        return self.basis.degree

    def _span(self) -> tuple[float, float]:
        return self._domain[0, 0], self._domain[1, 0]

    @cached_property
    def basis(self) -> OrthogonalBasis:
        """The polynomials."""
        return OrthogonalBasis._of(self._solution.basis, self._schema)

    @cached_property
    def rss_by_degree(self) -> Array:
        """The RSS of the fits of degree 0 … d."""
        return self._by_target(self._squared(nested_rss(self._solution)))

    def to_numpy(self, target: int | None = None) -> np.polynomial.Chebyshev:
        """Return the curve as a Chebyshev series on the range of the data.

        Parameters
        ----------
        target : int, optional
            Which one, if there are several.
        """
        return _as_chebyshev(self._solution, self._domain, self._target(target))
