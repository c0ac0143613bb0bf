"""`Fits`, the result of many regressions at once."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NoReturn, overload

import numpy as np
from numpy.typing import NDArray

from .._data.arrays import NAIVE, ZONED, as_array, index_of, refuse_lazy
from .._data.inputs import as_floats, is_frame
from .._data.keys import NO_KEY, encode, places_of
from .._data.labels import Labels
from .._data.schema import Schema
from .._native import check_aligned, predict_fits
from .._present.display import time_notes
from .._present.tables import Table
from .._support.arithmetic import exact_origin, ratio
from .._support.state import pack, read_only, unpack
from .._support.types import Array, Data
from .significance import t_pvalues

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

ARRAYS = ("coef", "stderr", "rss", "r2", "n_obs", "rank", "intercept_low")


class Fits:
    """Linear fits as arrays, with a row for each. It is immutable and picklable.

    Attributes
    ----------
    coef, stderr : ndarray
        Shape (n, p), with any intercept first.
    rss, r2, n_obs, rank : ndarray
        Shape (n,). The rank is 0 where there were too few rows to try, or where a coefficient
        is beyond float64's range. R² is uncentred in a fit that has no constant term.
    keys : ndarray or None
        The sorted keys of `grouped`.
    """

    __module__ = "fastreg"

    coef: Array
    stderr: Array
    rss: Array
    r2: Array
    n_obs: NDArray[np.intp]
    rank: NDArray[np.intp]
    keys: NDArray[Any] | None
    _intercept_low: Array  # what each intercept lacks, to go with the rounded slopes
    _kind: str
    _schema: Schema
    _labels: Labels | None  # the keys as they were given, or else the fits' pandas index
    _key_time_kind: str | None

    def __init__(
        self,
        kind: str,
        schema: Schema,
        arrays: dict[str, Any],
        keys: NDArray[Any] | None = None,
        labels: Labels | None = None,
        key_time_kind: str | None = None,
    ) -> None:
        fields = {name: read_only(arrays[name]) for name in ARRAYS}
        fields["_intercept_low"] = fields.pop("intercept_low")
        self.__dict__.update(
            fields,
            _kind=kind,
            _schema=schema,
            keys=read_only(keys),
            _labels=labels,
            _key_time_kind=key_time_kind,
        )

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a Fits is immutable")

    def __getstate__(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name) for name in ARRAYS[:-1]}
        return pack(
            {
                "kind": self._kind,
                "schema": self._schema._asdict(),
                "arrays": arrays | {"intercept_low": self._intercept_low},
                "keys": self.keys,
                "labels": self._labels and self._labels.state(),
                "key_time_kind": self._key_time_kind,
            }
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        fields = unpack(state)
        fields["labels"] = fields["labels"] and Labels(state=fields["labels"])
        Fits.__init__(self, **{**fields, "schema": Schema(**fields["schema"])})

    def __len__(self) -> int:
        return len(self.coef)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The name of each column of `coef`."""
        return ("intercept",) * (self.coef.shape[1] - self._schema.n_inputs) + self._schema.labels

    @cached_property
    def ok(self) -> NDArray[np.bool_]:
        """Whether each fit has full rank and enough rows. The others' results are NaN."""
        return read_only(self.rank == self.coef.shape[1])

    @cached_property
    def tvalues(self) -> Array:
        """coef / stderr."""
        return read_only(ratio(self.coef, self.stderr))

    @cached_property
    def pvalues(self) -> Array:
        """Two-sided p-values of the t statistics."""
        return read_only(t_pvalues(self.tvalues, np.maximum(self.n_obs - self.rank, 1)[:, None]))

    def predict(self, X: Data, by: Data = None) -> Array:
        """Return fitted values.

        Parameters
        ----------
        X : array_like or frame
            Shape (n, m, p) gives each fit its own m points, and the result is (n, m). Otherwise
            X is one table of m rows. Rolling fits take one row each, and give (n,); the others
            all take every row, and give (n, m).
        by : array_like or series, optional
            For grouped fits, a key for each row of the table. The result is then (m,).
        """
        refuse_lazy(X, "X")
        if stack := not is_frame(X) and np.ndim(X) == 3:
            cells, mask, _ = as_array(X, "X")
            shape, X = cells.shape, np.ma.masked_array(cells, False if mask is None else mask)
            X = X.reshape(shape[0] * shape[1], shape[2])
        inputs = self._schema.match(X)
        n, m = len(self), inputs.n_rows
        fits, rows, flat = np.arange(n)[:, None], np.arange(m)[None], False
        if by is not None:
            check_aligned(("X", inputs.index), ("by", index_of(by)))
            found = self._find(by, m)
            fits, flat = np.maximum(found, 0)[None], True
        elif stack or self._kind == "rolling":
            if (shape[0] if stack else m) != n:
                raise ValueError(
                    f"X must have one entry for each of the {n} fits along its first axis"
                )
            rows, flat = rows.reshape(n, -1), not stack
        x, origin = as_floats(inputs), np.zeros(inputs.n_columns)
        if m and any(array.dtype.kind != "f" for array in inputs.arrays):
            # Times and integers have digits that only a nearby origin keeps.
            origin = exact_origin(np.fmin.reduce(x), np.fmax.reduce(x))
            x = as_floats(inputs, origin)
        fits, rows = (
            np.broadcast_to(a, np.broadcast_shapes(fits.shape, rows.shape)) for a in (fits, rows)
        )
        values = predict_fits(self.coef, self._intercept_low, x, origin, fits, rows)
        if by is not None:
            values[0, found == NO_KEY] = np.nan
        return values.ravel() if flat else values

    def _find(self, by: Data, m: int) -> NDArray[np.intp]:
        if self.keys is None:
            raise ValueError(f"by is for grouped fits, and these are {self._kind}")
        candidates, codes, time_kind = encode(by, m)
        if {time_kind, self._key_time_kind} == {NAIVE, ZONED}:
            raise TypeError(
                f"by holds {time_kind} but the fits saw {self._key_time_kind}; convert it to those"
            )
        places = places_of(candidates, self.keys)
        unknown = np.append(places == NO_KEY, False)[codes]
        if unknown.any():
            row = unknown.argmax()
            raise ValueError(f"the key {candidates[codes[row]]} at row {row} of by was not fitted")
        return np.append(places, NO_KEY)[codes]

    @overload
    def to_frame(self, backend: Literal["pandas"] = "pandas") -> "pd.DataFrame": ...
    @overload
    def to_frame(self, backend: Literal["polars"]) -> "pl.DataFrame": ...
    @overload
    def to_frame(self, backend: Literal["pyarrow"]) -> "pa.Table": ...
    def to_frame(self, backend: str = "pandas") -> Any:
        """Return a data frame with a row for each fit.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}

        Returns
        -------
        frame
            Columns ``key`` (if grouped), ``coef_<term>``, ``stderr_<term>``, ``rss``, ``r2``,
            ``n_obs``, ``rank`` and ``ok``. Keys have the type that they were given in. With pandas,
            rolling fits have their input's index. polars and pyarrow have null in place of NaN.
        """
        from .._data.frames import frame_of

        columns: dict[str, Any] = {}
        for name in ("coef", "stderr"):
            for term, values in zip(self.terms, getattr(self, name).T, strict=True):
                label = f"{name}_{term}"
                columns[label + "_" * (label in columns)] = values  # X may have an "intercept"
        columns |= {name: getattr(self, name) for name in ("rss", "r2", "n_obs", "rank", "ok")}
        if self.keys is None:
            return frame_of(columns, backend, None, self._labels)
        return frame_of(columns, backend, self._labels or self.keys, None)

    def __repr__(self) -> str:
        n = len(self)
        shown = np.arange(n) if n <= 10 else np.r_[:5, n - 5 : n]
        labels = [str(key) for key in (shown if self.keys is None else self.keys[shown])]
        table = Table.of(labels, [*self.terms, "n_obs"], [*self.coef[shown].T, self.n_obs[shown]])
        if n > 10:
            table.rows.insert(6, ["..."] + [""] * (len(self.terms) + 1))
        heading = f"Fits: {n:,} {self._kind}, {self.ok.sum():,} ok"
        return "\n\n".join([heading, table.text(), *time_notes(self._schema)])
