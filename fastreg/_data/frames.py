"""pandas, polars and pyarrow input, through Narwhals. Imported only when one is passed."""

from collections import Counter
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._native import Columns
from .._support.types import Data, Matrix
from .._support.warnings import listing
from .arrays import (
    LEAST_INEXACT,
    ZONED,
    Cells,
    as_array,
    index_of,
    library_of,
    refuse_lazy,
    refuse_text,
)
from .labels import Labels


def _wrap(values: Data, label: str) -> Any:
    """A Narwhals frame or series, also for the types that it does not take as they are."""
    refuse_lazy(values, label)
    libraries = library_of(values)
    if "pyarrow" in libraries:
        import pyarrow as pa

        if isinstance(values, pa.Array):
            values = pa.chunked_array([values])
        elif isinstance(values, pa.RecordBatch):
            values = pa.Table.from_batches([values])
        plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
        if isinstance(values, pa.ChunkedArray) and values.type in plain:
            values = values.cast(plain[values.type])  # few of pyarrow's functions take views
    elif "pandas" in libraries and not hasattr(values, "iloc"):
        import pandas as pd

        values = pd.Series(values)
    return nw.from_native(values, allow_series=True)


def _is_periods(series: Any) -> bool:
    return str(getattr(series.to_native(), "dtype", None)).startswith("period")


def _cells(series: Any, where: str) -> Cells:
    native_dtype = getattr(series.to_native(), "dtype", None)
    if isinstance(native_dtype, np.dtype):
        return as_array(series.to_native().values, where)
    if _is_periods(series):
        return as_array(series.to_native().dt.start_time.values, where)
    dtype = series.dtype
    if dtype.is_nested():
        raise TypeError(f"{where} holds several values in each cell; give each its own column")
    if dtype.is_float():
        return series.to_numpy(), None, None
    if dtype in (nw.String, nw.Categorical, nw.Enum, nw.Binary):
        raise refuse_text(where)
    if str(native_dtype).startswith("Sparse"):
        raise TypeError(f"{where} is sparse; make it dense with .sparse.to_dense()")
    series = series.alias("cells")  # polars reads some names as patterns
    if dtype == nw.Date:
        return _cells(series.cast(nw.Datetime("ms")), where)
    if dtype == nw.Datetime and dtype.time_zone:
        naive = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return *_cells(naive, where)[:2], ZONED
    if dtype.is_decimal() or dtype in (nw.Int128, nw.UInt128):
        floats = series.cast(nw.Float64).to_numpy()
        is_inexact = (abs(floats) >= LEAST_INEXACT).any()
        return as_array(series.to_list(), where) if is_inexact else (floats, None, None)
    if (dtype.is_integer() or dtype == nw.Boolean) and series.null_count():
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return as_array(np.ma.masked_array(filled.to_numpy(), series.is_null().to_numpy()), where)
    return as_array(series.to_numpy(), where)


def from_frame(values: Data, label: str, names: tuple[str, ...] | None) -> Columns:
    """The columns of a frame or series, in place; of a frame, only those with these names."""
    wrapped = _wrap(values, label)
    if isinstance(wrapped, nw.Series):
        named = {str(wrapped.name): wrapped} if wrapped.name not in (None, "") else {}
        parts = [_cells(wrapped, label)]
    else:
        named = {str(series.name): series for series in wrapped.iter_columns()}
        if len(named) < len(wrapped.columns):
            ((twice, _),) = Counter(map(str, wrapped.columns)).most_common(1)
            raise ValueError(f"two columns of {label} both read as {twice!r}; rename one of them")
        if absent := [name for name in names or () if name not in named]:
            raise ValueError(f"{label} lacks the fitted columns {listing(absent)}")
        named = {name: named[name] for name in names or named}
        parts = [_cells(series, f"{label}, column {name!r},") for name, series in named.items()]
    arrays, masks, time_kinds = zip(
        *parts or [(np.empty((len(wrapped), 0)), None, None)], strict=True
    )
    columns = Columns(label, arrays, masks)
    columns.flat = isinstance(wrapped, nw.Series)
    columns.names, columns.time_kinds = (
        tuple(named) or None,
        time_kinds if any(time_kinds) else None,
    )
    columns.index = index_of(values)
    return columns


def _key_column(values: Data) -> Data:
    if getattr(values, "nlevels", 1) > 1 or getattr(values, "shape", ())[1:] not in ((), (1,)):
        raise ValueError("by must be one column; combine several into one key first")
    if len(getattr(values, "shape", ())) == 2:
        if "pyarrow" in library_of(values):
            return values.column(0)
        return next(_wrap(values, "by").iter_columns()).to_native()
    return values


def keys_of(values: Data) -> tuple[Matrix, Matrix | None, Matrix | None, str | None]:
    """The keys that are not null, or for text, codes and the labels they index; any nulls; and
    their kind of time."""
    series, gaps = _wrap(_key_column(values), "by").alias("by"), None
    dtype = series.dtype
    if dtype.is_nested():
        raise TypeError("by holds several values in each cell; combine them into one key first")
    if series.null_count():
        series, gaps = series.drop_nulls(), series.is_null().to_numpy()
    if dtype in (nw.String, nw.Categorical, nw.Enum) and len(series):
        labels = series.unique().to_list()
        codes = series.replace_strict(labels, range(len(labels)), return_dtype=nw.Int64)
        return codes.to_numpy(), np.fromiter(labels, object, len(labels)), gaps, None
    if dtype in (nw.Time, nw.Int128, nw.UInt128):
        return np.array(series.to_list(), object), None, gaps, None
    if _is_periods(series):
        codes, periods = series.to_native().factorize()
        return codes, np.array(periods, object), gaps, None
    keys, _, time_kind = (
        _cells(series, "by") if dtype.is_temporal() else (series.to_numpy(), None, None)
    )
    return keys.astype("M8[D]") if dtype == nw.Date else keys, None, gaps, time_kind


def keys_at(values: Data, rows: Matrix) -> Labels:
    """The keys of these rows, in their own type."""
    column = _key_column(values)
    taken = _wrap(column, "by")[rows].to_native()
    if "pyarrow" in library_of(column):
        return Labels(taken.cast(column.type))
    return Labels(taken.reset_index(drop=True) if hasattr(taken, "iloc") else taken)


def frame_of(
    columns: dict[str, Matrix], backend: str, keys: Labels | Matrix | None, index: Labels | None
) -> Any:
    """A frame of these columns, after any keys. pandas marks a gap with NaN, and has an index;
    the others have null."""
    if isinstance(keys, np.ndarray):  # from a list, the backend infers the type of objects
        if (
            keys.dtype.kind in "mM"
            and keys.dtype.str[-3:-1] not in ("ms", "us", "ns")
            and keys.dtype != "M8[D]"
        ):
            keys = keys.astype(f"{keys.dtype.kind}8[ms]")  # a unit that all of them have
        columns = {"key": keys.tolist() if keys.dtype.kind in "OT" else keys} | columns
    frame = nw.from_dict(columns, backend=backend)  # type: ignore[arg-type]
    library = frame.implementation
    if not library.is_pandas():
        frame = frame.with_columns(nw.selectors.by_dtype(nw.Float64).fill_nan(None))
    if isinstance(keys, Labels):
        key = nw.from_native(keys.native, series_only=True).alias("key").to_frame()
        if key.implementation != library:
            convert = key.to_polars if library.is_polars() else key.to_arrow
            key = nw.from_native(key.to_pandas() if library.is_pandas() else convert())
        frame = nw.concat([key, frame], how="horizontal")
    native = frame.to_native()
    return native.set_axis(index.native.copy()) if index and library.is_pandas() else native
