"""Arrays, lists and masked arrays, as cells that the kernels can read."""

from datetime import UTC, date, datetime, timedelta
from numbers import Number
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[Any]  # of any dtype, complex included
Data: TypeAlias = Any  # an array, a list, a frame or a series

# What a time column counts its seconds on. Plain numbers have no clock.
NAIVE, ZONED, DURATION = "naive datetimes", "zoned datetimes", "timedeltas"


class LazyInput(TypeError):
    """An argument is a Dask collection. The models that can take one catch this."""


def library_of(values: object) -> set[str]:
    """The top-level packages that define an object's class and its bases."""
    return {kind.__module__.partition(".")[0] for kind in type(values).__mro__}


def is_lazy(values: object) -> bool:
    return hasattr(type(values), "__dask_graph__")


def refuse_lazy(values: object, label: str) -> None:
    if is_lazy(values):
        raise LazyInput(
            f"{label} is a Dask collection, which this call would have to gather in memory; "
            f"pass {label}.compute() if it fits"
        )


def index_of(values: object) -> Any:
    """The index of a pandas frame or series, or None."""
    return getattr(values, "index", None) if hasattr(values, "iloc") else None


def refuse_text(where: str) -> TypeError:
    return TypeError(
        f"{where} holds text or categories; convert it to numbers, "
        "or to one 0/1 column for each level (pandas.get_dummies)"
    )


def _from_objects(cells: NDArray[Any], label: str) -> tuple[NDArray[Any], str | None]:
    """Python numbers, dates or durations, with None for a gap."""
    gaps = np.array(
        [cell is None or type(cell).__name__ in ("NAType", "NaTType") for cell in cells.flat]
    )
    present = cells.ravel()[~gaps] if cells.size else cells.ravel()
    clock = None
    if all(isinstance(cell, int | np.integer) and abs(int(cell)) < 2**63 for cell in present):
        typed = present.astype(np.int64)
    elif all(
        isinstance(cell, Number | np.bool_) and not isinstance(cell, complex) for cell in present
    ):
        typed = present.astype(np.float64)
    elif all(isinstance(cell, timedelta) for cell in present):
        typed = np.array([getattr(cell, "asm8", cell) for cell in present], "m8")
    elif all(isinstance(cell, date) for cell in present):
        zoned = {getattr(cell, "tzinfo", None) is not None for cell in present}
        if len(zoned) > 1:
            raise TypeError(f"{label} mixes naive and zoned datetimes; give them all a time zone")
        clock = ZONED if True in zoned else NAIVE
        typed = np.array([_instant(cell) for cell in present], "M8")
    elif any(isinstance(cell, str | bytes) for cell in present):
        raise refuse_text(label)
    else:
        kinds = ", ".join(sorted({type(cell).__name__ for cell in present}))
        raise TypeError(f"{label} must hold real numbers or times of one kind, not {kinds}")
    whole = np.zeros(cells.size, typed.dtype)
    whole[~gaps.astype(bool)] = typed
    return np.ma.masked_array(whole, gaps).reshape(cells.shape), clock


def _instant(moment: date) -> np.datetime64:
    if hasattr(moment, "asm8"):  # a pandas Timestamp, which may have nanoseconds
        return moment.asm8
    if isinstance(moment, datetime) and moment.tzinfo is not None:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return np.datetime64(moment)


def as_array(values: Data, label: str) -> tuple[NDArray[Any], NDArray[np.bool_] | None, str | None]:
    """The cells of an array-like, in a dtype that the kernels read, with its mask and clock."""
    if hasattr(values, "nnz"):
        raise TypeError(f"{label} is sparse; pass a dense array, such as {label}.toarray()")
    refuse_lazy(values, label)
    try:
        array = np.asanyarray(values)
    except ValueError as error:
        raise ValueError(f"{label} is not a rectangular array: {error}") from None
    mask, cells, clock = np.ma.getmask(array), np.asarray(array), None
    if cells.dtype.kind == "O":
        typed, clock = _from_objects(np.where(mask, None, cells), label)  # type: ignore[call-overload]
        mask, cells = np.ma.getmask(typed), np.asarray(typed)
    kind = cells.dtype.kind
    if kind in "SUT":
        raise refuse_text(label)
    if kind not in "biufmM":
        raise TypeError(f"{label} must hold real numbers or times, not {cells.dtype}")
    if kind in "mM" and np.datetime_data(cells.dtype)[0] in "YM":
        if kind == "m":
            raise TypeError(f"{label} counts months or years, which vary in length; use days")
        cells = cells.astype("M8[D]")
    clock = clock or {"M": NAIVE, "m": DURATION}.get(kind)
    return cells, np.asarray(mask) if mask.any() else None, clock
