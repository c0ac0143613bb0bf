"""pandas, polars and pyarrow input. Imported only when one is passed.

Numbers and times are read where they lie. Narwhals converts the rest, and handles keys.
"""

import sys
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from .._native import Columns, arrow_column
from .._support.types import Data, Matrix
from .._support.warnings import listing
from .arrays import (
    LEAST_INEXACT,
    TIME_KINDS,
    ZONED,
    Cells,
    Part,
    as_array,
    from_parts,
    index_of,
    library_of,
    refuse_lazy,
    refuse_text,
)
from .labels import Labels

Names: TypeAlias = tuple[str, ...] | None
# Given a column's position, name and cells, this may take it as a factor.
FactorReader: TypeAlias = Callable[[int, str, Any], Part | None]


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
    if dtype in (nw.Categorical, nw.Enum):
        raise TypeError(
            f"{where} holds categories where numbers are needed; convert it to numbers or 0/1 "
            "columns, or fit it as a factor in the X of ols"
        )
    if dtype in (nw.String, nw.Binary):
        raise refuse_text(where)
    if str(native_dtype).startswith("Sparse"):
        raise TypeError(f"{where} is sparse; make it dense with .sparse.to_dense()")
    series = series.alias("cells")  # polars reads some names as patterns
    if dtype == nw.Date:
        return _cells(series.cast(nw.Datetime("ms")), where)
    if dtype == nw.Datetime and dtype.time_zone:
        if series.implementation.is_pyarrow():  # which may have no database of zones on Windows
            naive = series.cast(nw.Datetime(dtype.time_unit))
        else:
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


def _pandas_arrays(values: Data) -> list[Any]:
    if values.ndim == 1:
        return [values.values if isinstance(values.dtype, np.dtype) else values.array]
    if hasattr(type(values), "_iter_column_arrays"):  # private, but it spares a series for each
        return list(values._iter_column_arrays())
    return [_pandas_arrays(series)[0] for _, series in values.items()]


def _contents(values: Data) -> tuple[list[Any] | None, list[Any]]:
    """A frame's column names, or None for a series; and what holds each column's cells. A whole
    frame is not exported to Arrow, as polars would first join its chunks."""
    kind = type(values)
    if hasattr(kind, "iloc"):
        return values.columns.tolist() if values.ndim == 2 else None, _pandas_arrays(values)
    if hasattr(kind, "get_columns"):
        return values.columns, values.get_columns()
    if hasattr(kind, "column_names"):
        return values.column_names, values.columns
    return None, [values]


def _in_place(holder: Any) -> Part | None:
    """The cells, mask and kind of time of a column that needs no conversion."""
    dtype = getattr(holder, "dtype", None)
    if isinstance(dtype, np.dtype):
        is_plain = dtype.kind in "biufmM"
        return (np.asarray(holder), None, TIME_KINDS.get(dtype.kind)) if is_plain else None
    if "pandas" in library_of(holder) and hasattr(holder, "_mask"):  # it has no public view
        return holder._data, holder._mask, None
    if type(dtype).__name__ == "ArrowDtype":
        holder = holder.__arrow_array__()
    pa = sys.modules.get("pyarrow")
    if pa and isinstance(holder, pa.Array):
        holder = pa.chunked_array([holder])
    if not hasattr(holder, "__arrow_c_stream__"):
        return None
    # A polars series may export a copy, and may be changed in place.
    owns_buffers = pa is not None and isinstance(holder, pa.ChunkedArray)
    if (column := arrow_column(holder, owns_buffers)) is None:
        return None
    return column, None, ZONED if column.is_zoned else TIME_KINDS.get(column.dtype.kind)


def _places(values: Data, titles: list[Any], label: str, names: Names) -> dict[str, int]:
    """The position of each of the named columns, or of all."""
    places = {str(title): j for j, title in enumerate(titles)}
    if len(places) < len(titles):
        _wrap(values, label)  # which refuses equal names
        ((twice, _),) = Counter(map(str, titles)).most_common(1)
        raise ValueError(f"two columns of {label} both read as {twice!r}; rename one of them")
    if not names:
        return places
    if absent := [name for name in names if name not in places]:
        raise ValueError(f"{label} lacks the fitted columns {listing(absent)}")
    return {name: places[name] for name in names}


def from_frame(
    values: Data, label: str, names: Names, read_factor: FactorReader | None = None
) -> Columns:
    """The columns of a frame or series, in place; of a frame, only those with these names."""
    refuse_lazy(values, label)
    if "pandas" in library_of(values) and not hasattr(values, "iloc"):
        values, index = _wrap(values, label).to_native(), None
    else:
        index = index_of(values)
    titles, holders = _contents(values)

    if titles is None:
        name = getattr(values, "name", None)
        names = None if name is None or str(name) == "" else (str(name),)
        factor = read_factor and read_factor(0, names[0] if names else "", holders[0])
        parts = [factor or _in_place(holders[0]) or _cells(_wrap(values, label), label)]
    else:
        places, parts = _places(values, titles, label, names), []
        names, series = tuple(places) or None, None
        for name, j in places.items():
            factor = read_factor and read_factor(len(parts), name, holders[j])
            if not (part := factor or _in_place(holders[j])):
                series = series or list(_wrap(values, label).iter_columns())
                part = _cells(series[j], f"{label}, column {name!r},")
            parts.append(part)
    columns = from_parts(label, parts or [(np.empty((len(values), 0)), None, None)])
    columns.flat, columns.names, columns.index = titles is None, names, index
    return columns


def cells_of(series: Data, label: str) -> Cells:
    """One column as an array, which may be a copy."""
    column, *others = columns_of(series, label).values()
    if others:
        raise ValueError(f"{label} must be one column")
    return _cells(_wrap(column, label), label)


def columns_of(values: Data, label: str) -> dict[str, Data]:
    """The series of a frame or of a MultiIndex, by name. Anything else is one column."""
    if getattr(values, "nlevels", 1) > 1:
        values = values.to_frame(index=False, allow_duplicates=True)
    if len(getattr(values, "shape", ())) < 2:
        return {str(getattr(values, "name", None) or ""): values}
    titles, holders = _contents(values)
    if not titles:
        raise ValueError(f"{label} has no columns")
    if hasattr(values, "iloc"):
        holders = [series for _, series in values.items()]
    return {name: holders[j] for name, j in _places(values, titles, label, None).items()}


def hashable_cells(series: Data) -> Any:
    """For text or categories: Arrow's text, or the categories' numbers. Otherwise None."""
    dtype = getattr(series, "dtype", None)
    if "pandas" in library_of(series):
        cells: Any = getattr(series, "array", series)
        if str(dtype) == "category":
            return cells.codes
        return cells.__arrow_array__() if getattr(dtype, "storage", None) == "pyarrow" else None
    if type(dtype).__name__ in ("Categorical", "Enum"):
        return series.to_physical().to_numpy()
    if hasattr(series, "__arrow_c_stream__"):
        return series if dtype is None or str(dtype) in ("String", "Binary") else None
    return _wrap(series, "by").to_native()


def keys_of(values: Data, label: str) -> tuple[Matrix, Matrix | None, Matrix | None, str | None]:
    """The keys that are not null, or for periods, codes and the labels they index; any nulls; and
    their kind of time."""
    series, gaps = _wrap(values, label).alias("by"), None
    dtype = series.dtype
    if dtype.is_nested():
        raise TypeError(f"{label} holds several values in each cell; give each its own column")
    if series.null_count():
        series, gaps = series.drop_nulls(), series.is_null().to_numpy()
    if dtype in (nw.String, nw.Categorical, nw.Enum, nw.Time, nw.Int128, nw.UInt128):
        return np.fromiter(series.to_list(), object, len(series)), None, gaps, None
    if _is_periods(series):
        codes, periods = series.to_native().factorize()
        return codes, np.array(periods, object), gaps, None
    keys, _, time_kind = (
        _cells(series, label) if dtype.is_temporal() else (series.to_numpy(), None, None)
    )
    return keys.astype("M8[D]") if dtype == nw.Date else keys, None, gaps, time_kind


def keys_at(column: Data, rows: Matrix) -> Labels:
    """The keys of these rows, in their own type."""
    taken = _wrap(column, "by")[rows].to_native()
    if "pyarrow" in library_of(column):
        return Labels(taken.cast(column.type))
    return Labels(taken.reset_index(drop=True) if hasattr(taken, "iloc") else taken)
