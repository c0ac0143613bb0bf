"""The result of a piecewise model."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._bases.hinges import Shape, found_knots
from .._bases.knot_search import KnotSearch
from .._data.arrays import at_least_1d, is_scalar
from .._data.covariates import as_dummies, as_row, with_covariates
from .._data.factors import Factors
from .._data.inputs import as_columns, as_floats, weights_of
from .._data.schema import Schema
from .._native import STEP_TERM, Columns, Observations, residuals
from .._present.tables import Table
from .._support.arithmetic import ratio, row_norms
from .._support.state import read_only
from .._support.types import Array, Data, Fields
from .breaks import break_pvalue, knot_intervals
from .covariance.root import net_length
from .derivative import mapped_input
from .fit import Fit
from .hypotheses import FTest
from .influence import Influence
from .nested import has_residuals, residual_lengths
from .significance import bounds

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from .._present.plots import Style

SHARP = 1e-5  # of the range of x


class PiecewiseFit(Fit):
    """A piecewise fit. `coef` is w₀; for lines, w₁ and the change of slope at each knot; for
    jumps, the size of each; then the covariates' coefficients.

    If the knots were searched for, `df_resid` and every standard error allow for that. A fit with
    covariates needs them in each method that takes x: as ``covariates=``, or if they are all
    numbers, as x's later columns.

    Attributes
    ----------
    knots : ndarray
        In rising order; datetimes (in UTC, if zoned) or timedeltas where x was.
    """

    knots: NDArray[Any]
    _search_options = 0, 0, 2  # the least and most knots, and min_size
    _covariate_schema: Fields | None = None  # if some are factors
    _stored = (*Fit._stored, "knots", "_n_searched", "_search_options", "_covariate_schema")

    @cached_property
    def _steps(self) -> Any:
        """Where the jumps are in `coef`."""
        return 1 + np.flatnonzero(self._solution.basis.terms["kind"] == STEP_TERM)

    @property
    def _has_jumps(self) -> bool:
        return len(self._steps) > 0

    @property
    def degree(self) -> int:
        """1 for lines, and 0 for a step function."""
        return int(self._solution.p > len(self._steps) + self._schema.n_inputs)

    @cached_property
    def _covariates(self) -> Schema | None:
        return Schema.of(self._covariate_schema) if self._covariate_schema else None

    @property
    def _factors(self) -> Factors:
        if not (own := self._covariates):
            return ()
        n_before = self._solution.p - 1 - own.n_inputs
        return tuple(f._replace(position=f.position + n_before) for f in own.factors or ())

    def _term_names(self) -> tuple[str, ...]:
        x, *covariates = self._schema.variables
        knots = [f"t{j + 1}" for j in range(len(self.knots))]
        lines = [x, *(f"({x}-{t})+" for t in knots)] * self.degree
        return (*lines, *[f"({x}>{t})" for t in knots] * self._has_jumps, *covariates)

    @cached_property
    def knots_stderr(self) -> Array:
        """The knots' standard errors, in seconds for times; 0 for knots that were given. NaN for
        searched jumps, whose errors are far from normal: see `knots_conf_int`."""
        k = len(self.knots)
        if self._has_jumps or not self._n_searched:
            return read_only(np.full(k, np.nan if self._n_searched else 0.0))
        steps = self._stderr_of(self._user_root[0, self._solution.p :])
        return read_only(ratio(steps, abs(self.coef[2 : 2 + k].ravel())))

    @cached_property
    def jumps(self) -> Array:
        """The rise of the curve at each knot; 0 where it is continuous."""
        if self._has_jumps:
            return read_only(self.coef[self._steps])
        return self._zeros(len(self.knots))

    def _zeros(self, n: int) -> Array:
        return self._by_target(np.zeros((n, self._solution.n_targets)))

    @cached_property
    def slopes(self) -> Array:
        """The slope of each segment."""
        solution, k = self._solution, len(self.knots)
        if not self.degree:
            return self._zeros(k + 1)
        # Summed from high and low parts, as a steep segment's changes cancel.
        sums = [
            [math.fsum(parts[:, 1 : j + 2].flat) for parts in solution.coef.swapaxes(0, 1)]
            for j in range(k + 1)
        ]
        return self._by_target(
            np.array(sums) * solution.basis.input_scale[0] * solution.target_unit
        )

    @cached_property
    def slopes_stderr(self) -> Array:
        """The standard error of each slope."""
        if not self.degree:
            return self.slopes
        rows = self._user_root[:, 1 : len(self.knots) + 2].cumsum(axis=1)
        return self._by_target(self._stderr_of(rows).T)

    # Rows

    def _joined(self, x: Data, covariates: Data, y: Data = None, weights: Data = None) -> Data:
        """What the methods of `Fit` take as X. A row that does not count may have any level."""
        names, n = self._schema.names, self._schema.n_inputs - 1
        if covariates is None:
            if n and not isinstance(x, Columns) and (np.ndim(x) < 2 or self._covariate_schema):
                raise ValueError("this fit has covariates, so it needs covariates= beside x")
            return x
        if not (n and names):
            raise ValueError("this fit has no covariates; leave out covariates=")
        own = self._covariates
        if is_scalar(x) and np.ndim(covariates) == 1:
            covariates = [as_row(covariates, (own and own.given_names) or names[1:])]
        columns = as_columns(at_least_1d(x), "x")
        if is_scalar(covariates) or isinstance(covariates, str):
            covariates = np.broadcast_to(covariates, (columns.n_rows, 1 if own else n))
        if own:
            counts = ~np.isnan(as_floats(columns)[:, 0])
            if np.ndim(weights) and len(weights) == len(counts):
                counts &= as_floats(as_columns(weights, "weights"))[:, 0] != 0
            matched = own.match(covariates, "covariates", y, counts)
            return with_covariates(columns, as_dummies(matched))
        return with_covariates(columns, covariates, names)

    def predict(self, X: Data, *, covariates: Data = None) -> Array:
        """Return the fitted function at new points, as `Fit.predict` does."""
        return super().predict(self._joined(X, covariates))

    def residuals(self, X: Data, y: Data, *, covariates: Data = None) -> Array:
        """Return y − predict(X), unweighted, computed in extended precision."""
        return super().residuals(self._joined(X, covariates, y), y)

    def interval(
        self,
        X: Data,
        kind: Literal["confidence", "prediction"] = "confidence",
        level: float = 0.95,
        weights: Data = None,
        *,
        covariates: Data = None,
    ) -> Array:
        """Return intervals at new points, as `Fit.interval` does."""
        return super().interval(self._joined(X, covariates), kind, level, weights)

    def influence(
        self, X: Data, y: Data, weights: Data = None, *, covariates: Data = None
    ) -> Influence:
        """Return the influence of each fitted row, as `Fit.influence` does."""
        return super().influence(self._joined(X, covariates, y, weights), y, weights)

    def lack_of_fit(
        self, X: Data, y: Data, weights: Data = None, *, covariates: Data = None
    ) -> FTest:
        """Return the test against replicated rows, as `Fit.lack_of_fit` does."""
        return super().lack_of_fit(self._joined(X, covariates, y, weights), y, weights)

    def derivative(self, x: Data, order: int = 1, *, covariates: Data = None) -> Array:
        """Return a derivative in x, as `Fit.derivative` does. Jumps add nothing to it."""
        return super().derivative(self._joined(x, covariates), order)

    def _check_curve(self, method: str) -> None:
        if method != "derivative":  # which the covariates do not change
            super()._check_curve(method)

    def _derivative(self, inputs: Columns, order: int) -> Array:
        slopes, basis = self.slopes.reshape(len(self.knots) + 1, -1), self._solution.basis
        if order > self.degree or not len(self.knots):
            return np.tile(slopes[0] * (order == 1), (inputs.n_rows, 1))
        bends = basis.terms["centre"][1 : len(slopes), 0]
        return slopes[np.searchsorted(bends, mapped_input(basis, inputs))]

    def _span(self) -> tuple[float, float]:
        """The outer segments are straight, so any range that holds the knots serves."""
        basis = self._solution.basis
        middle = basis.input_shift[0] + basis.terms["centre"][:1, 0].sum()
        ends = np.append(middle / basis.input_scale[0], self._marks())
        return ends.min() - 1 / basis.input_scale[0], ends.max() + 1 / basis.input_scale[0]

    # Searched knots

    def _searched(
        self, method: str, x: Data, y: Data, weights: Data, covariates: Data
    ) -> tuple[Observations, KnotSearch]:
        """The fitted rows, and the search that found the knots in them."""
        if not self._n_searched:
            cause = "these were given" if len(self.knots) else "this fit has none"
            raise ValueError(
                f"{method} is for knots that were searched for, and {cause}; "
                + ("test their terms with test" if len(self.knots) else "fit with n_knots=1")
            )
        if self._robust_root is not None:
            raise ValueError(
                f"{method} assumes equal, independent errors, but this fit's covariance is "
                f"{self._cov_type}; fit again without cov"
            )
        rows = self._fitted_rows(self._joined(x, covariates, y, weights), y, weights, "x")
        weights = weights_of(rows)
        errors = residuals(self._solution, rows.inputs, rows.targets)[:, 0] * np.sqrt(weights)
        counted = ~np.isnan(errors) & (weights > 0)
        if counted.sum() != self.n_obs or not has_residuals(self, row_norms(errors[counted])):
            raise ValueError(f"{method} needs the rows and weights that were fitted; these differ")
        least, most, min_size = self._search_options
        shape = Shape(self.degree, self._has_jumps)
        return rows, KnotSearch(shape, range(least, most + 1), min_size)

    def break_test(
        self, x: Data, y: Data, weights: Data = None, *, covariates: Data = None
    ) -> FTest:
        """Return the test of the searched knots against none, allowing for the search.

        The search is repeated on up to 199 draws of normal noise, seeded by the data. Errors must
        be independent, and of equal variance after weighting; that variance is estimated.

        Parameters
        ----------
        x, y, weights, covariates
            The data that was fitted.

        Returns
        -------
        FTest
            The usual F, whose `pvalue` is not that of the F distribution. Below 0.005 it is an
            upper bound.
        """
        rows, search = self._searched("break_test", x, y, weights, covariates)
        no_knots = found_knots(0, np.empty(0), rows.inputs).basis(rows.domain(), search.shape)
        unbroken = rows.solve(no_knots)
        length = np.sqrt(unbroken.rss) * unbroken.target_unit / unbroken.root_scale
        rest, df = residual_lengths(self), self._n_parameters - unbroken.rank
        f = ratio(net_length(np.maximum(length, rest), rest), self._in_units(self._deviation)) ** 2
        pvalue = break_pvalue(search.sample(rows).sorted(), search)
        return FTest(
            self._by_target(f / df), (df, self.df_resid), self._by_target(np.array([pvalue]))
        )

    def knots_conf_int(
        self,
        x: Data,
        y: Data,
        level: float = 0.95,
        weights: Data = None,
        *,
        covariates: Data = None,
    ) -> NDArray[Any]:
        """Return profile-likelihood intervals for the searched knots, shape (k, 2).

        Each spans the places between its neighbours that fit nearly as well. Meanwhile other
        continuous knots move to first order, and other jumps stay. The errors' assumptions are
        those of `break_test`.

        Parameters
        ----------
        x, y, weights, covariates
            The data that was fitted.
        level : float
            The coverage.

        Returns
        -------
        ndarray
            Of the same type as `knots`. A jump's interval ends on values of x.
        """
        rows, search = self._searched("knots_conf_int", x, y, weights, covariates)
        if not self.df_resid:
            raise ValueError(
                "knots_conf_int needs more rows than parameters, to estimate the noise"
            )
        sample = search.sample(rows).sorted()
        knots = as_floats(Columns("knots", (self.knots,)), sample.x_origin, sample.x_unit)[:, 0]
        ends = knot_intervals(sample, search.shape, knots, search.min_size, self.df_resid, level)
        # A profile cannot resolve so sharp a knot, but is then a parabola.
        errors = self.knots_stderr / sample.x_unit
        is_sharp = np.maximum(errors, np.diff(ends)[:, 0]) < SHARP * np.ptp(sample.x)
        ends[is_sharp] = bounds(knots, errors, self.df_resid, level)[is_sharp]
        found = found_knots(sample.x_origin, ends.ravel() * sample.x_unit, rows.inputs)
        return found.values.reshape(-1, 2)

    # Display

    def _marks(self) -> Array:
        return as_floats(Columns("knots", (self.knots,)))[:, 0]

    @property
    def _most_repeats(self) -> int:
        return int(not self._has_jumps)

    def plot(
        self,
        X: Data,
        y: Data,
        ax: "Axes | None" = None,
        *,
        target: int | None = None,
        label: str | None = None,
        color: Any = None,
        band: Literal["confidence", "prediction"] | None = "confidence",
        weights: float | None = None,
        covariates: Data = None,
    ) -> "Axes":
        """Draw the data and the fit as `Fit.plot` does, both at the covariates' means."""
        X = self._joined(X, covariates, y)
        return super().plot(
            X, y, ax, target=target, label=label, color=color, band=band, weights=weights
        )

    def _draw(
        self, ax: "Axes | None", style: "Style", inputs: Columns, y: Array, target: int
    ) -> "Axes":
        if inputs.n_columns == 1:
            return super()._draw(ax, style, inputs, y, target)
        cells = as_floats(inputs)
        x, means = cells[:, 0], cells[np.isfinite(cells).all(axis=1), 1:].mean(axis=0)

        def inputs_at(grid: Array) -> Columns:
            return Columns("x", (grid, np.broadcast_to(means, (len(grid), len(means)))))

        moved = y - self._drawn(inputs, target) + self._drawn(inputs_at(x), target)
        style = style._replace(name=f"{style.name} at the covariates' means")
        return self._draw_curve(ax, style, (x, moved), target, inputs_at)

    def plot_diagnostics(
        self,
        X: Data,
        y: Data,
        weights: Data = None,
        *,
        target: int | None = None,
        covariates: Data = None,
    ) -> "Figure":
        """Draw the diagnostics, as `Fit.plot_diagnostics` does."""
        return super().plot_diagnostics(
            self._joined(X, covariates, y, weights), y, weights, target=target
        )

    def _notes(self) -> list[str | Table]:
        notes, k = super()._notes(), len(self.knots)
        if self.degree and self.slopes.ndim == 1:
            labels = [f"segment {j + 1}" for j in range(k + 1)]
            notes.insert(
                0, Table.of(labels, ["slope", "stderr"], [self.slopes, self.slopes_stderr])
            )
        if k:
            labels = [f"t{j + 1}" for j in range(k)]
            notes.insert(0, Table.of(labels, ["knot", "stderr"], [self.knots, self.knots_stderr]))
        return notes
