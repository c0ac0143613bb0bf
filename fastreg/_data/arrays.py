"""Arrays, lists and masked arrays, as cells that the kernels can read."""

import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._native import Columns, kinds_in
from .._support.types import Data, Matrix

Cells: TypeAlias = tuple[Matrix, NDArray[np.bool_] | None, str | None]
Part: TypeAlias = tuple[Any, Matrix | None, str | None]  # as `Cells`, for any kind of column

# What a time column counts its seconds on. Plain numbers have none.
NAIVE, ZONED, DURATION = "naive datetimes", "zoned datetimes", "timedeltas"
TIME_KINDS = {"M": NAIVE, "m": DURATION}  # by the kind of dtype
LEAST_INEXACT = 2.0**53  # from here, float64 lacks some integers


def library_of(values: object) -> frozenset[str]:
    """The top-level packages that define an object's class and its bases."""
    return _packages(type(values).__mro__)


@lru_cache
def _packages(classes: tuple[type, ...]) -> frozenset[str]:
    return frozenset(kind.__module__.partition(".")[0] for kind in classes)


def is_lazy(values: object) -> bool:
    """An xarray object has Dask's methods even when it is in memory."""
    dask = sys.modules.get("dask")
    return hasattr(type(values), "__dask_graph__") and bool(
        dask and dask.is_dask_collection(values)
    )


def refuse_lazy(values: object, label: str) -> None:
    if is_lazy(values):
        raise TypeError(
            f"{label} is a Dask collection, which this call would have to gather in memory; "
            f"pass {label}.compute() if it fits"
        )
    if hasattr(type(values), "collect_schema") and hasattr(type(values), "collect"):
        raise TypeError(f"{label} is a lazy frame; pass {label}.collect()")


def is_period(value: object) -> bool:
    return type(value).__name__ == "Period"


def is_scalar(value: object) -> bool:
    """One number or time, as opposed to a collection of them."""
    if isinstance(value, np.ndarray):
        return not value.ndim
    return isinstance(value, Real | Decimal | np.generic | date | timedelta) or is_period(value)


def at_least_1d(values: Data) -> Data:
    """One number or time as a collection of one, and anything else as it is."""
    if isinstance(values, np.ndarray):
        return values if values.ndim else values.reshape(1)
    return [values] if is_scalar(values) else values


def is_gap(cell: Any) -> bool:
    """None, NA, NaT, NaN or masked."""
    return cell is None or cell is np.ma.masked or type(cell).__name__ == "NAType" or cell != cell


def index_of(values: object) -> Any:
    """The index of a pandas frame or series, or None."""
    return getattr(values, "index", None) if hasattr(type(values), "iloc") else None


def refuse_text(where: str) -> TypeError:
    return TypeError(
        f"{where} holds text; convert it to numbers or times, or for a factor in ols, cast a "
        "frame's column to a category: astype('category'), cast(pl.Categorical) or "
        "dictionary_encode()"
    )


def without_proxy(values: Data) -> Data:
    """formulaic's model matrices wrap a frame, an array or a sparse matrix."""
    return getattr(values, "__wrapped__", values) if "formulaic" in library_of(values) else values


def from_parts(label: str, parts: Iterable[Part]) -> Columns:
    """From the cells, mask and kind of time of each column."""
    arrays, masks, time_kinds = zip(*parts, strict=True)
    columns = Columns(label, arrays, masks)
    columns.time_kinds = time_kinds if any(time_kinds) else None
    return columns


def _from_numbers(numbers: Matrix, types: set[type]) -> Matrix:
    """As 64-bit integers, if that is what they are and float64 could lose their digits."""
    are_integers = all(issubclass(kind, int | np.integer | np.bool_) for kind in types)
    floats = numbers.astype(np.float64)
    largest = abs(floats).max(initial=0)
    if not (are_integers or LEAST_INEXACT <= largest <= 2.0**64):
        return floats
    whole = list(map(int, numbers))
    low, high = min(whole, default=0), max(whole, default=0)
    exact = np.int64 if low >= -(2**63) and high < 2**63 else np.uint64
    fits = low >= np.iinfo(exact).min and high < 2**64
    is_needed = are_integers or whole == numbers.tolist() != floats.tolist()
    return np.array(whole, exact) if fits and is_needed else floats


def _in_one_unit(times: list[Any], kind: str) -> Matrix:
    """The finest of their units; or microseconds, if a finer one cannot reach them all."""
    units = {np.datetime_data(time.dtype)[0] for time in times}
    if len(units) > 1 and not units.isdisjoint(("ns", "ps", "fs", "as")):
        coarse = np.array(times, f"{kind}[us]")
        if abs(coarse.view(np.int64)).max() >= 2**63 // 1000 or "ns" not in units:
            return coarse
        return np.array(times, f"{kind}[ns]")
    return np.array(times, kind)


def _from_objects(cells: Matrix, label: str) -> tuple[Matrix, str | None]:
    """Python's or NumPy's numbers, dates or durations, with gaps."""
    if any(isinstance(cell, np.ndarray) and cell.ndim for cell in cells.flat):
        raise TypeError(f"{label} holds an array in each cell; give each element its own column")
    gaps = np.array([is_gap(cell) for cell in cells.flat], bool)
    present = cells.ravel()[~gaps]
    types, time_kind = set(map(type, present)), None

    def all_are(kinds: Any, but: Any = ()) -> bool:
        return all(issubclass(kind, kinds) and not issubclass(kind, but) for kind in types)

    if types and all_are(np.floating):  # whose own dtype says how they were rounded
        values = np.array(list(present))
    elif all_are(Real | Decimal | np.bool_, np.timedelta64):
        values = _from_numbers(present, types)
    elif all_are(timedelta | np.timedelta64):
        values = _in_one_unit([np.timedelta64(getattr(c, "asm8", c)) for c in present], "m8")
    elif all(issubclass(kind, date | np.datetime64) or kind.__name__ == "Period" for kind in types):
        zoned = {getattr(cell, "tzinfo", None) is not None for cell in present}
        if len(zoned) > 1:
            raise TypeError(f"{label} mixes naive and zoned datetimes; give them all a time zone")
        time_kind = ZONED if True in zoned else NAIVE
        values = _in_one_unit([_instant(cell) for cell in present], "M8")
    elif any(isinstance(cell, str | bytes) for cell in present):
        raise refuse_text(label)
    else:
        kinds = ", ".join(sorted({kind.__name__ for kind in types}))
        raise TypeError(f"{label} must hold real numbers or times of one kind, not {kinds}")
    filled = np.zeros(cells.size, values.dtype)
    filled[~gaps] = values
    return np.ma.masked_array(filled, gaps).reshape(cells.shape), time_kind


def _instant(moment: Any) -> np.datetime64:
    moment = getattr(moment, "start_time", moment)  # of a pandas Period
    if hasattr(moment, "asm8"):  # a pandas Timestamp, which may have nanoseconds
        return moment.asm8
    if isinstance(moment, datetime) and moment.tzinfo is not None:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return np.datetime64(moment)


def _from_lists(values: Sequence[Any]) -> Matrix:
    """NumPy would drop the masks of nested arrays, read numbers beside timedeltas as times, let
    times of mixed units overflow, and round large integers beside floats."""
    kinds = kinds_in(values)
    if kinds == {float}:
        return np.asarray(values)
    types = [kind for kind in kinds if isinstance(kind, type)]
    if type(np.ma.masked) in types or len(kinds) > max(len(types), 1):
        return np.array(values, object)
    if any(issubclass(kind, np.ma.MaskedArray) for kind in types):
        rows = [_from_lists(row) if isinstance(row, list | tuple) else row for row in values]
        return np.ma.stack(rows)
    array = np.asarray(values)
    has_integers = any(issubclass(kind, int | np.integer) for kind in types)
    if array.dtype.kind == "f" and has_integers and (abs(array) >= LEAST_INEXACT).any():
        return np.array(values, object)
    return array


def untyped(values: Data, label: str) -> Matrix:
    """An array-like as an array, which may be masked or hold objects."""
    if type(values) is np.ndarray:
        return values
    if isinstance(values, str):
        raise TypeError(
            f"{label} is a string, and must be the data itself; for a formula, "
            "formulaic.model_matrix(formula, data) builds y and X"
        )
    if hasattr(type(values), "nnz"):
        raise TypeError(
            f"{label} is sparse, as only a SciPy matrix for a linear fit's X may be; "
            f"pass a dense array, such as {label}.toarray()"
        )
    refuse_lazy(values, label)
    if getattr(getattr(values, "dtype", None), "tz", None):  # xarray would give naive times
        return np.array(getattr(values, "data", values), object)
    try:
        return _from_lists(values) if isinstance(values, list | tuple) else np.asanyarray(values)
    except ValueError as error:
        raise ValueError(f"{label} is not a rectangular array: {error}") from None


def as_array(values: Data, label: str) -> Cells:
    return typed(untyped(values, label), label)


def typed(array: Matrix, label: str) -> Cells:
    """The cells in a dtype that the kernels read, with their mask and kind of time."""
    mask, cells, time_kind = np.ma.getmask(array), np.asarray(array), None
    if cells.dtype.kind == "O":
        array, time_kind = _from_objects(np.where(mask, np.array(None), cells), label)
        mask, cells = np.ma.getmask(array), np.asarray(array)
    kind = cells.dtype.kind
    if kind in "SUT":
        raise refuse_text(label)
    if kind not in "biufmM":
        raise TypeError(f"{label} must hold real numbers or times, not {cells.dtype}")
    if kind in "mM" and np.datetime_data(cells.dtype)[0] in "YM":
        if kind == "m":
            raise TypeError(f"{label} counts months or years, which vary in length; use days")
        cells = cells.astype("M8[D]")
    time_kind = time_kind or TIME_KINDS.get(kind)
    return cells, np.asarray(mask) if mask.any() else None, time_kind
