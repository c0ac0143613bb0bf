"""What every single fit has, with or without a factor: estimates, prediction and storage."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from .._data.factors import blank_hidden_gaps
from .._data.inputs import as_columns, as_floats
from .._data.schema import Schema
from .._native import Basis, Coefficients, Columns, Rows, Solution, predict, residuals
from .._present.display import describe
from .._present.tables import Summary, Table
from .._sources import backend_of
from .._support.arithmetic import row_norms
from .._support.options import whole_number
from .._support.state import pack, read_only, unpack
from .._support.types import Array, Data, Fields, Matrix, PerTarget

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
        fields: Fields = {"mapped_root": None, "cov_df": None, **unpack(state)}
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

    @property
    def _target_norms(self) -> Array:
        """Each target's weighted length, and the same about its mean if there is a constant."""
        solution = self._solution
        assert isinstance(solution, Solution)
        lengths = row_norms(solution.augmented(shifted=False)[:, solution.p :].T)
        return self._in_units(np.array([lengths, np.sqrt(solution.total)]))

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
    def _absorbed_names(self) -> list[str]:
        return []

    @property
    def _n_absorbed(self) -> int:
        return 0

    @property
    def _n_parameters(self) -> int:
        return self._solution.rank + self._n_searched + self._n_absorbed

    @property
    def df_resid(self) -> int:
        """Observations less estimated parameters."""
        return max(self.n_obs - self._n_parameters, 0)

    @property
    def _has_constant(self) -> bool:
        """A constant column of X counts as an intercept."""
        return self._solution.constant >= 0 or self._solution.basis.sums_to_one

    @cached_property
    def _deviation(self) -> Array:
        return np.sqrt(self._solution.rss / (self.df_resid or np.nan))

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
        return self._by_target(1 - self._unexplained * df_total / (self.df_resid or np.nan))

    @cached_property
    def _unexplained(self) -> Array:
        total = self._solution.total
        return self._solution.rss / np.where(total, total, np.nan)

    # Rows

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
        return self._defined(predict(self._solution, inputs), inputs)

    def residuals(self, X: Data, y: Data) -> Array:
        """Return y − predict(X), unweighted, computed in extended precision."""
        inputs, targets = self._schema.match(X, y=y), as_columns(y, "y", self._schema.targets)
        return self._defined(residuals(self._solution, inputs, targets), inputs)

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
        self, X: Data, y: Data, ax: "Axes | None" = None, *, target: int | None = None
    ) -> "Axes":
        """Draw the data and the fit, and return the axes. Needs matplotlib.

        One variable gives the curve, its 95% confidence band and any knots; a polynomial in two
        gives contours and any stationary point; anything else gives observed against fitted.
        `target` chooses among several targets.
        """
        inputs, targets = self._schema.match(X, y=y), as_columns(y, "y", self._schema.targets)
        Rows(inputs, targets, None, True)  # checks that they belong together
        t = self._target(target)
        name = self._schema.targets[t] if self._schema.targets else "y"
        return self._draw(ax, name, inputs, as_floats(targets)[:, t], t)

    def _draw(self, ax: "Axes | None", name: str, inputs: Columns, y: Array, target: int) -> "Axes":
        from .._present import plots

        if inputs.n_columns != 1 or inputs.factors:
            return plots.against_fitted(ax, name, self._drawn(inputs, target), y)
        x, marks = as_floats(inputs)[:, 0], self._marks()
        grid = np.union1d(np.linspace(np.nanmin(x), np.nanmax(x), 400), marks)
        values = self._drawn(at := Columns("x", (grid,)), target)
        band = self._band(at, values, target)
        return plots.curve(ax, self._schema, name, (x, y), (grid, values), band, marks)

    def _marks(self) -> Array:
        return np.empty(0)

    def _band(self, inputs: Columns, values: Array, target: int) -> Array | None:
        return None
