"""`Fits`, the result of many regressions at once."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NoReturn, overload

import numpy as np
from numpy.typing import NDArray

from .._data.arrays import refuse_lazy
from .._data.factors import blank_hidden_gaps
from .._data.groups import KeyColumn, Keys
from .._data.inputs import as_columns, check_one_target, is_frame
from .._data.labels import Labels
from .._data.layers import Layers, check_layers, geometry, input_layers
from .._data.positional import check_labels
from .._data.schema import Schema
from .._native import Columns, Rows, evaluate_fits, survey
from .._present.display import abridged, time_notes
from .._present.tables import Table
from .._support.arithmetic import ratio
from .._support.state import pack, read_only, unpack
from .._support.types import Array, Data, Fields, Matrix
from .polynomials import monomial_names
from .significance import bounds, t_pvalues

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa


class Fits:
    """Many fits of one model, as arrays. It is immutable and picklable.

    Attributes
    ----------
    coef, stderr : ndarray
        Shape (n, p), with any intercept first. For a cube, n stands for several axes.
    rss, r2, n_obs, rank : ndarray
        Shape (n,). The rank is 0 where there were too few rows to try, or where a coefficient
        is beyond float64's range. R² is uncentred in a fit that has no constant term.
    degree : int or None
        That of a polynomial.
    """

    coef: Array
    stderr: Array
    rss: Array
    r2: Array
    n_obs: NDArray[np.intp]
    rank: NDArray[np.intp]
    degree: int | None
    _kind: str
    _schema: Schema
    _arrays: Fields  # those above, and the others that layout/lanes.pxd describes as `Results`
    _labels: Labels | None  # the fits' pandas index
    _axis: int  # of the rows in a stack's y
    _dims: tuple[str, ...]  # the names of an xarray y's axes
    _key_columns: tuple[KeyColumn, ...]
    _has_groups: bool

    def __init__(
        self,
        kind: str,
        schema: Schema,
        arrays: Fields,
        labels: Labels | None,
        degree: int | None,
        axis: int = 1,
        dims: tuple[str, ...] = (),
        key_columns: tuple[KeyColumn, ...] = (),
        has_groups: bool = False,
    ) -> None:
        arrays = {name: read_only(array) for name, array in arrays.items()}
        self.__dict__.update(
            {name: arrays[name] for name in ("coef", "stderr", "rss", "r2", "n_obs", "rank")},
            degree=degree,
            _kind=kind,
            _schema=schema,
            _arrays=arrays,
            _labels=labels,
            _axis=axis,
            _dims=dims,
            _key_columns=key_columns,
            _has_groups=has_groups,
        )

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a Fits is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __getstate__(self) -> Fields:
        return pack(
            {
                "kind": self._kind,
                "schema": self._schema.state(),
                "arrays": self._arrays,
                "labels": self._labels and self._labels.state(),
                "degree": self.degree,
                "axis": self._axis,
                "dims": self._dims,
                "key_columns": dict(enumerate(map(KeyColumn.state, self._key_columns))),
                "has_groups": self._has_groups,
            }
        )

    def __setstate__(self, state: Fields) -> None:
        fields = unpack(state)
        fields["labels"] = fields["labels"] and Labels(state=fields["labels"])
        fields["key_columns"] = tuple(map(KeyColumn.of, fields["key_columns"].values()))
        Fits.__init__(self, **{**fields, "schema": Schema.of(fields["schema"])})

    def __len__(self) -> int:
        return self.rss.size

    @cached_property
    def keys(self) -> NDArray[Any] | None:
        """The sorted keys of `grouped`; for several columns, as a structured array."""
        if len(self._key_columns) < 2:
            return read_only(self._key_columns[0].values) if self._key_columns else None
        columns = {
            key.name: key.values.astype(object) if key.values.dtype.kind == "T" else key.values
            for key in self._key_columns
        }
        records = np.empty(len(self), [(name, values.dtype) for name, values in columns.items()])
        for name, values in columns.items():
            records[name] = values
        return read_only(records)

    @property
    def _has_intercept(self) -> bool:
        return self.coef.shape[-1] > (self._schema.n_inputs if self.degree is None else self.degree)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The name of each coefficient."""
        names = self._schema.labels
        if self.degree is not None:
            names = monomial_names(self._schema.variables, self.degree)
        return ("intercept",) * self._has_intercept + names

    @cached_property
    def ok(self) -> NDArray[np.bool_]:
        """Whether each fit was made. The others lack rows or rank, and their results are NaN."""
        return read_only(np.asarray(~np.isnan(self.coef[..., 0])))

    @cached_property
    def df_resid(self) -> Array:
        """The degrees of freedom of the tests: n_obs − rank, fewer if the weights decay, and one
        more for each slope at a bound."""
        if (effective := self._arrays["df"]) is not None:
            return effective
        return read_only(np.where(self.ok, self.n_obs - self.rank, np.nan))

    @cached_property
    def tvalues(self) -> Array:
        """coef / stderr; NaN at a bound."""
        is_held = (self.stderr == 0) & (self.rss[..., None] > 0)
        return read_only(np.where(is_held, np.nan, ratio(self.coef, self.stderr)))

    @cached_property
    def pvalues(self) -> Array:
        """Two-sided p-values of the t statistics."""
        return read_only(t_pvalues(self.tvalues, self.df_resid[..., None]))

    def conf_int(self, level: float = 0.95) -> Array:
        """Return confidence intervals for the coefficients, shape (n, p, 2)."""
        return bounds(self.coef, self.stderr, self.df_resid[..., None], level)

    def predict(self, X: Data, by: Data = None) -> Array:
        """Return fitted values. An aliased term counts as 0.

        Parameters
        ----------
        X : array_like or frame
            Shape (n, m, p) gives each fit its own m points, and the result is (n, m). Otherwise
            X is one table of m rows. Rolling fits take one row each, and give (n,); the others
            all take every row, and give (n, m). A stack's rows run along its own `axis`.
        by : array_like, series or frame, optional
            For grouped fits, the keys of the table's rows. The result is then (m,).
        """
        refuse_lazy(X, "X")
        is_table = is_frame(X) or np.ndim(X) < 3
        if by is not None or (is_table and self._kind == "rolling"):
            return self._by_row(self._schema.match(X), None, by)
        return self._by_layer(X, None)

    def residuals(self, X: Data, y: Data, by: Data = None) -> Array:
        """Return y less its fitted values, unweighted, computed in extended precision.

        Parameters
        ----------
        X, y, by
            As the fits took them. Each row of a rolling fit is judged by the window that it ends.

        Returns
        -------
        ndarray
            Of y's shape; NaN at a gap, and for a blank fit.
        """
        if self._kind == "stacked" and by is None:
            return self._by_layer(X, Layers(y, "y").read())
        if self._kind == "grouped" and by is None:
            raise ValueError("these fits are grouped, so residuals needs each row's key as by=")
        targets = as_columns(y, "y", self._schema.targets)
        check_one_target(targets)
        values = self._by_row(self._schema.match(X, y=targets), targets, by)
        return values if targets.flat else values[:, None]

    def _evaluate(self, rows: Rows, out: Array, **where: Any) -> bool:
        return evaluate_fits(self._arrays, self._has_intercept, self.degree, rows, out, **where)

    def _check_order(self, labels: Any) -> None:
        if self._labels and labels is not None:
            check_labels({"the fits": self._labels.native, "the data": labels})

    def _by_row(self, inputs: Columns, targets: Columns | None, by: Data) -> Array:
        rows, fits = Rows(inputs, targets, None, True), None
        if self._key_columns:
            fits = Keys(by, inputs.n_rows, inputs.index).among(self._key_columns)
        elif by is not None and not self._has_groups:
            raise ValueError(f"by is for grouped fits, and these are {self._kind}")
        elif inputs.n_rows != len(self):
            raise ValueError(f"X must have one row for each of the {len(self)} fits")
        self._check_order(targets.index if targets and inputs.index is None else inputs.index)
        out = np.empty(inputs.n_rows)
        if self._evaluate(rows, out, fits=fits):
            survey(rows, allow_empty=True)
        blank_hidden_gaps(out, inputs)
        return out

    def _by_layer(self, X: Data, y: Layers | None) -> Array:
        shape, axis, ndim = self.rss.shape, self._axis, self.rss.ndim + 1
        if y and (y.cells.ndim != ndim or y.lay_out(axis, ndim, self._dims).shape != shape):
            wanted = ", ".join(map(str, (*shape[:axis], "m", *shape[axis:])))
            raise ValueError(f"y must have the shape that was fitted, ({wanted})")
        inputs = input_layers(X, axis, self._dims, ndim, self.degree is not None, self._schema)
        if not inputs.shared and inputs.shape != shape:
            raise ValueError(f"X must have one entry for each of the {len(self)} fits")
        check_layers([inputs, y] if y else [inputs], shape)
        self._check_order(y and y.fit_labels)
        rows = Rows(self._schema.check(inputs.first()), y.first() if y else None, None, True)
        if y:
            out = np.empty_like(y.cells, float)
        else:
            out = np.moveaxis(
                np.empty((*shape[:axis], rows.inputs.n_rows, *shape[axis:])), axis, -1
            )
        if self._evaluate(
            rows, out[(0,) * len(shape)], stack=geometry(shape, [inputs, y, None], out)
        ):
            for layers in filter(None, (inputs, y)):
                layers.refuse_infinity()
        blank_hidden_gaps(np.moveaxis(out, -1, 0), rows.inputs)
        out = np.moveaxis(out, -1, axis)
        is_named = y and self._dims and set(y.dims) == set(self._dims)
        return out.transpose([*map(self._dims.index, y.dims)]) if y and is_named else out

    @overload
    def to_frame(self, backend: Literal["pandas"] = "pandas") -> "pd.DataFrame": ...
    @overload
    def to_frame(self, backend: Literal["polars"]) -> "pl.DataFrame": ...
    @overload
    def to_frame(self, backend: Literal["pyarrow"]) -> "pa.Table": ...
    def to_frame(self, backend: str = "pandas") -> Any:
        """Return a data frame with a row for each fit; for a cube, in C order.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}

        Returns
        -------
        frame
            Any keys, as ``key`` or under their own names; then ``coef_<term>``, ``stderr_<term>``,
            ``rss``, ``r2``, ``n_obs``, ``rank`` and ``ok``. Keys have the type that they were given
            in. With pandas, rolling fits have their input's index. polars and pyarrow have null in
            place of NaN.
        """
        from .._present.frames import frame_of

        columns: dict[str, Matrix] = {}
        for name in ("coef", "stderr"):
            for term, values in zip(self.terms, self._by_fit(name).T, strict=True):
                label = f"{name}_{term}"
                columns[label + "_" * (label in columns)] = values  # X may have an "intercept"
        columns |= {name: self._by_fit(name) for name in ("rss", "r2", "n_obs", "rank", "ok")}
        keys = {key.name: key.labels or key.values for key in self._key_columns}
        return frame_of(columns, backend, keys, self._labels)

    def _by_fit(self, name: str) -> Matrix:
        values = getattr(self, name)
        return values.reshape(len(self), *values.shape[self.rss.ndim :])

    def _label(self, i: int) -> str:
        parts = [key.values[i] for key in self._key_columns] or np.unravel_index(i, self.rss.shape)
        return ", ".join(map(str, parts))

    def __repr__(self) -> str:
        n = len(self)
        shown = np.arange(n) if n <= 10 else np.r_[:5, n - 5 : n]
        terms, coef = abridged(self.terms, self._schema, self._by_fit("coef")[shown].T)
        columns = [*coef, self._by_fit("n_obs")[shown]]
        table = Table.of(list(map(self._label, shown.tolist())), [*terms, "n_obs"], columns)
        if n > 10:
            table.rows.insert(6, ["..."] + [""] * (len(terms) + 1))
        heading = f"Fits: {n:,} {self._kind}, {self.ok.sum():,} ok"
        return "\n\n".join([heading, table.text(), *time_notes(self._schema)])
