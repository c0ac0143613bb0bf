"""pandas, polars and pyarrow input, through Narwhals. Imported only when one is passed."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from ._arrays import ZONED, Data, as_array, index_of, library_of, refuse_text
from ._native.columns import Columns
from ._warnings import listing


def _wrap(values: Data, label: str) -> Any:
    """A Narwhals frame or series, also for the types that it does not take as they are."""
    libraries = library_of(values)
    if "pyarrow" in libraries:
        import pyarrow as pa

        if isinstance(values, pa.Array):
            values = pa.chunked_array([values])
        elif isinstance(values, pa.RecordBatch):
            values = pa.Table.from_batches([values])
    elif "pandas" in libraries and not hasattr(values, "iloc"):
        import pandas as pd

        values = pd.Series(values)
    wrapped = nw.from_native(values, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError(f"{label} is a lazy frame; pass {label}.collect()")
    return wrapped


def _cells(series: Any, where: str) -> tuple[NDArray[Any], NDArray[np.bool_] | None, str | None]:
    native_dtype = getattr(series.to_native(), "dtype", None)
    if isinstance(native_dtype, np.dtype):
        return as_array(series.to_native().values, where)
    dtype = series.dtype
    if dtype.is_float():
        return series.to_numpy(), None, None
    if dtype in (nw.String, nw.Categorical, nw.Enum, nw.Binary):
        raise refuse_text(where)
    if str(native_dtype).startswith("Sparse"):
        raise TypeError(f"{where} is sparse; make it dense with .sparse.to_dense()")
    if dtype == nw.Date:
        return _cells(series.cast(nw.Datetime("ms")), where)
    if dtype == nw.Datetime and dtype.time_zone:
        naive = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return *_cells(naive, where)[:2], ZONED
    if dtype.is_decimal() or dtype in (nw.Int128, nw.UInt128):
        return series.cast(nw.Float64).to_numpy(), None, None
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
        if absent := [name for name in names or () if name not in named]:
            raise ValueError(f"{label} lacks the fitted columns {listing(absent)}")
        named = {name: named[name] for name in names or named}
        parts = [_cells(series, f"{label}, column {name!r},") for name, series in named.items()]
    arrays, masks, clocks = zip(*parts or [(np.empty((len(wrapped), 0)), None, None)], strict=True)
    columns = Columns(label, arrays, masks)
    columns.flat = isinstance(wrapped, nw.Series)
    columns.names, columns.clocks = tuple(named) or None, clocks if any(clocks) else None
    columns.index = index_of(values)
    return columns


def keys_of(values: Data) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """A series of group keys, with nulls masked; or for text, codes and the labels they index."""
    series = _wrap(values, "by")
    if not isinstance(series, nw.Series):
        if len(series.columns) != 1:
            raise ValueError("by must be one column; combine several into one key first")
        (series,) = series.iter_columns()
    if series.null_count():
        return np.ma.masked_array(np.zeros(len(series)), series.is_null().to_numpy()), None
    if series.dtype in (nw.String, nw.Categorical, nw.Enum) and len(series):
        series, labels = series.alias("by"), series.unique().to_list()  # replacing needs a name
        codes = series.replace_strict(labels, range(len(labels)), return_dtype=nw.Int64)
        return codes.to_numpy(), np.array(labels, object)
    return _cells(series, "by")[0] if series.dtype.is_temporal() else series.to_numpy(), None


def frame_of(columns: dict[str, NDArray[Any]], backend: str) -> Any:
    return nw.from_dict(columns, backend=backend).to_native()  # type: ignore[arg-type]
