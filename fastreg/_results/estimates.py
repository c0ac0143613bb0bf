"""What every single fit has, with or without a factor: estimates, prediction and storage."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np

from .._data.factors import blank_hidden_gaps
from .._data.inputs import as_columns, as_floats
from .._data.schema import Schema
from .._native import Basis, Coefficients, Columns, Rows, Solution, predict, residuals
from .._present.display import describe
from .._present.tables import Summary, Table
from .._sources import backend_of
from .._support.arithmetic import or_nan
from .._support.options import whole_number
from .._support.state import pack, read_only, unpack
from .._support.types import Array, Data, Fields, Matrix, PerTarget
from .._support.warnings import listing
from .derivative import polynomial_derivative

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._present.plots import Style


class Estimates:
    coef: Array
    _solution: Coefficients
    _described: tuple[Any, ...]  # the fields of a `Schema`, which is made only when needed
    _n_searched = 0  # parameters that were estimated besides the coefficients
    _stored: tuple[str, ...]

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __getstate__(self) -> Fields:
        fields = {name.lstrip("_"): getattr(self, name) for name in self._stored}
        solutions = {"model": self._solution, "tangent": self.__dict__.get("_own_tangent")}
        for name, solution in solutions.items():
            if solution:
                fields[name] = {"basis": solution.basis.fields(), "solution": solution.fields()}
        return pack(fields | {"schema": self._schema.state()})

    def __setstate__(self, state: Fields) -> None:
        fields = unpack(state)
        self.__dict__.update({name: fields[name.lstrip("_")] for name in self._stored})
        self.__dict__["_schema"] = Schema.of(fields["schema"])
        for name, attribute in (("model", "_solution"), ("tangent", "_own_tangent")):
            if stored := fields.get(name):
                kind = Solution if "factor" in stored["solution"] else Coefficients
                self.__dict__[attribute] = kind.of(Basis.of(stored["basis"]), stored["solution"])

    @cached_property
    def _schema(self) -> Schema:
        return Schema(*self._described)

    def _by_target(self, values: Array) -> Any:
        """Drop the last axis if y was a vector."""
        return read_only(values[..., 0][()] if self._schema.flat else values)

    def _target(self, target: int | None) -> int:
        """The index of the one target that a method is about."""
        k = self._solution.n_targets
        if target is None and k > 1:
            raise ValueError(f"this fit has {k} targets; choose one with target=")
        return whole_number(target or 0, "target", 0, k - 1)

    def _in_units(self, lengths: Array) -> Array:
        """Weighted lengths in the targets' own units."""
        with np.errstate(over="ignore"):
            return lengths * self._solution.target_unit / self._solution.root_scale

    def _squared(self, squares: Array) -> Array:
        with np.errstate(over="ignore"):
            return self._in_units(self._in_units(squares))

    # Estimates

    def _term_names(self) -> tuple[str, ...]:
        return self._schema.labels

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The name of each coefficient."""
        return ("intercept",) * self._solution.basis.intercept + self._term_names()

    @property
    def n_obs(self) -> int:
        """The number of rows fitted: those with a positive weight and no gap."""
        return self._solution.n_obs

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for a missing value."""
        return self._solution.tally["n_dropped"]

    @property
    def _n_absorbed(self) -> int:
        return 0

    @property
    def _n_parameters(self) -> Any:
        return self._solution.rank + self._n_searched + self._n_absorbed

    @property
    def df_resid(self) -> Any:
        """Observations less estimated parameters: an int, or under constraints, one per target."""
        left = self.n_obs - self._n_parameters
        return left * (left > 0)

    @property
    def _has_constant(self) -> bool:
        """A constant column of X counts as an intercept."""
        return self._solution.constant >= 0 or self._solution.basis.sums_to_one

    @cached_property
    def _deviation(self) -> Array:
        return np.sqrt(self._solution.rss / or_nan(self.df_resid))

    @cached_property
    def rss(self) -> PerTarget:
        """The weighted residual sum of squares."""
        return self._by_target(self._squared(self._solution.rss))

    @cached_property
    def sigma(self) -> PerTarget:
        """The residual standard error, √(rss / df_resid)."""
        return self._by_target(self._in_units(self._deviation))

    @cached_property
    def r2(self) -> PerTarget:
        """R², uncentred if no term is constant; NaN if y has no variation to explain."""
        return self._by_target(self._solution.r2)

    @cached_property
    def adj_r2(self) -> PerTarget:
        """R² adjusted for the number of parameters."""
        df_total = self.n_obs - self._has_constant
        return self._by_target(1 - self._unexplained * df_total / or_nan(self.df_resid))

    @cached_property
    def _unexplained(self) -> Array:
        return self._solution.rss / or_nan(self._solution.total)

    # Rows

    @property
    def _is_pinned(self) -> bool:
        """Far from the data, such a curve's terms cancel by more than they do at any fitted row."""
        return False

    def _undetermined(self, inputs: Columns) -> Matrix | None:
        """Which rows the fit cannot predict, if there can be any."""
        return None

    def _defined(self, values: Array, inputs: Columns) -> Array:
        """Blank those rows, and drop the target axis if flat."""
        if inputs.factors:
            blank_hidden_gaps(values, inputs)
        return values[:, 0] if self._schema.flat else values

    def _drawn(self, inputs: Columns, target: int) -> Array:
        values = predict(self._solution, inputs)[:, target]
        blank_hidden_gaps(values, inputs)
        broken = self._undetermined(inputs)
        return values if broken is None else np.where(broken, np.nan, values)

    def predict(self, X: Data) -> Array:
        """Return the fitted function at new points.

        Parameters
        ----------
        X : array_like or frame
            Inputs of the fitted kind. A frame's columns are matched by name, and a factor's
            levels by value.

        Returns
        -------
        ndarray
            Shape (m,) or (m, k). NaN where a row has a gap or breaks an alias relation.
            Dask input gives a lazy result.
        """
        if type(X) is not np.ndarray and (backend := backend_of(X)):
            return backend.map_rows(self.predict, X, self._schema, self._solution.n_targets)
        inputs = self._schema.match(X)
        return self._defined(predict(self._solution, inputs, self._is_pinned), inputs)

    def residuals(self, X: Data, y: Data) -> Array:
        """Return y − predict(X), unweighted, computed in extended precision."""
        inputs, targets = self._schema.match(X, y=y), as_columns(y, "y", self._schema.targets)
        return self._defined(residuals(self._solution, inputs, targets), inputs)

    def _targets(self, y: Data) -> Columns:
        targets, k = as_columns(y, "y", self._schema.targets), self._solution.n_targets
        if targets.n_columns != k:
            raise ValueError(f"y has {targets.n_columns} columns but the fit has {k}")
        return targets

    def _check_curve(self, method: str) -> None:
        if self._schema.n_inputs != 1 or self._schema.factors:
            raise ValueError(
                f"{method} needs a fit of one numeric variable, but this one has "
                f"{listing(self._schema.labels) or 'none'}"
            )

    def derivative(self, x: Data, order: int = 1) -> Array:
        """Return a derivative of a curve in one variable: per second, if x holds times.

        Parameters
        ----------
        x : array_like
            As for `predict`. A point on a knot belongs to the segment on its left; for a spline,
            on its right.
        order : int
            0 gives `predict`.

        Returns
        -------
        ndarray
            Shape (m,) or (m, k).
        """
        self._check_curve("derivative")
        if not (order := whole_number(order, "order", 0, 2**31)):
            return self.predict(x)
        if self._is_deficient and not self._solution.basis.sums_to_one:  # B-splines are local
            raise ValueError("the data does not determine the curve, as a term is aliased")
        inputs = self._schema.match(x, "x")
        gaps = 0 * predict(self._solution, inputs)  # which also refuses an infinite x
        with np.errstate(over="ignore", invalid="ignore"):
            return self._defined(self._derivative(inputs, order) + gaps, inputs)

    @property
    def _is_deficient(self) -> bool:
        return False

    def _derivative(self, inputs: Columns, order: int) -> Array:
        return polynomial_derivative(self._solution, inputs, order)

    # Display

    def _describe(
        self, method: str, columns: Fields, statistics: list[Fields], notes: Sequence[str | Table]
    ) -> Summary:
        dropped = f" ({self.n_dropped:,} dropped)" if self.n_dropped else ""
        heading = (
            f"{type(self).__name__}: {self.n_obs:,} observations{dropped}, "
            f"{len(self.terms)} terms, method {method}"
        )
        return describe(heading, self.terms, self._schema, columns, statistics, notes)

    @property
    def _r2_label(self) -> str:
        return "R-squared" if self._has_constant else "R-squared (uncentred)"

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
    ) -> "Axes":
        """Draw the data and the fit, and return the axes. Needs matplotlib.

        One variable gives the curve, its band and any knots; a polynomial in two gives contours
        and any stationary point; anything else gives observed against fitted.

        Parameters
        ----------
        X, y : array_like or frame
            The points to draw.
        ax : Axes, optional
            Several fits may be drawn on one.
        target : int, optional
            Which one, if there are several.
        label : str, optional
            The fit's name in the legend.
        color : optional
            Any that matplotlib takes. By default, the axes' next.
        band : {"confidence", "prediction", None}
            The curve's 95% interval, if the fit has any.
        weights : float, optional
            That of a new observation, for the prediction band of a weighted fit.
        """
        from .._present.plots import Style

        if band not in ("confidence", "prediction", None):
            raise ValueError(f"band must be 'confidence', 'prediction' or None, not {band!r}")
        inputs, targets = self._schema.match(X, y=y), self._targets(y)
        Rows(inputs, targets, None, True)  # checks that they belong together
        if not inputs.n_rows:
            raise ValueError("X has no rows to draw")
        if weights is not None and np.ndim(weights):
            raise TypeError("weights must be one number here: that of a new observation")
        t = self._target(target)
        name = self._schema.targets[t] if self._schema.targets else "y"
        style = Style(name, label, color, band, weights)
        return self._draw(ax, style, inputs, as_floats(targets)[:, t], t)

    def _draw(
        self, ax: "Axes | None", style: "Style", inputs: Columns, y: Array, target: int
    ) -> "Axes":
        from .._present import plots

        if inputs.n_columns != 1 or inputs.factors:
            return plots.against_fitted(ax, style, self._drawn(inputs, target), y)
        x = as_floats(inputs)[:, 0]
        return self._draw_curve(ax, style, (x, y), target, lambda grid: Columns("x", (grid,)))

    def _draw_curve(
        self,
        ax: "Axes | None",
        style: "Style",
        data: tuple[Array, Array],
        target: int,
        inputs_at: Callable[[Array], Columns],
    ) -> "Axes":
        from .._present import plots

        grid = self._with_marks(np.linspace(np.nanmin(data[0]), np.nanmax(data[0]), 400))
        values = self._drawn(at := inputs_at(grid), target)
        margin = self._margin(at, style.band, 0.95, style.weight) if style.band else None
        band = None if margin is None else values[:, None] + margin[:, [target]] * [-1, 1]
        return plots.curve(ax, self._schema, style, data, (grid, values), band, self._marks())

    def _with_marks(self, grid: Array) -> Array:
        """A rising grid of x with the knots added. A jump has its two sides, with NaN between."""
        marks, repeats = np.unique(self._marks(), return_counts=True)
        jumps = marks[repeats > self._most_repeats]
        margin = 4 * np.spacing(abs(grid).max())  # as times are rounded in seconds
        grid = np.setdiff1d(np.append(grid, marks), jumps)
        sides = np.c_[jumps - margin, jumps * np.nan, jumps + margin]
        return np.insert(grid, np.searchsorted(grid, jumps).repeat(3), sides.ravel())

    @property
    def _most_repeats(self) -> int:
        """Of a knot at which the curve is continuous."""
        return 1

    def _marks(self) -> Array:
        return np.empty(0)

    def _margin(self, inputs: Columns, kind: str, level: float, weights: Data) -> Array | None:
        """Half the width of an interval, (m, k), if the fit has any."""
        return None
