"""The times of rolling fits, and lengths in their unit."""

import math
import re
from datetime import timedelta
from fractions import Fraction
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._native import TICKS
from .._support.types import Data, Matrix
from .arrays import as_array, refuse_lazy
from .inputs import is_frame


class Times(NamedTuple):
    values: Matrix  # contiguous int64 or float64
    gaps: Matrix | None
    tick: Fraction | None  # in seconds; None for plain numbers


def _seconds(dtype: np.dtype[Any]) -> Fraction:
    unit, count = np.datetime_data(dtype)
    seconds, parts = TICKS[unit]
    return Fraction(seconds * count, int(parts))


def times_of(on: Data, n_rows: int) -> Times:
    if isinstance(on, str):
        raise TypeError(f'on must hold each row\'s time, and not name a column; pass data["{on}"]')
    refuse_lazy(on, "on")
    if is_frame(on):
        from .frames import cells_of

        cells, mask, _ = cells_of(on, "on")
    else:
        cells, mask, _ = as_array(on, "on")
    if cells.shape != (n_rows,):
        raise ValueError(f"on must hold one time for each of the {n_rows} rows, not {cells.shape}")
    kind, values = cells.dtype.kind, cells
    gaps = (np.isnat(cells) if kind in "mM" else cells != cells) | (False if mask is None else mask)
    if kind == "f" and (infinite := np.isinf(cells) & ~gaps).any():
        raise ValueError(f"on is infinite at row {infinite.argmax()}")
    if kind in "mM":
        values = cells.astype(cells.dtype.newbyteorder("="), copy=False).view(np.int64)
    elif kind == "u":  # less 2⁶³, which keeps their order and their distances
        values = (cells.astype(np.uint64) ^ np.uint64(2**63)).view(np.int64)
    return Times(
        np.require(values, np.float64 if kind == "f" else np.int64, ["C", "A"]),
        gaps if gaps.any() else None,
        _seconds(cells.dtype) if kind in "mM" else None,
    )


def is_duration(value: object) -> bool:
    return isinstance(value, str | timedelta | np.timedelta64) or hasattr(type(value), "freqstr")


def _pandas_duration(value: Any) -> Fraction:
    """As a frequency if it is one, since "MS" then means the start of a month."""
    import pandas as pd

    if isinstance(value, str) and not any(c.isalpha() or c == ":" for c in value):
        raise ValueError("it has no unit")
    if isinstance(value, str):  # polars' spelling of days and weeks
        value = re.sub(r"(?<=\d)[dw](?![a-zA-Z])", lambda unit: unit[0].upper(), value)
    try:
        offset = pd.tseries.frequencies.to_offset(value)
    except ValueError:
        return _duration(pd.Timedelta(value))
    if isinstance(offset, pd.offsets.Week):
        return _duration(timedelta(weeks=offset.n))
    return Fraction(offset.nanos, 10**9)


def _duration(value: Any) -> Fraction:
    """In seconds."""
    value = getattr(value, "asm8", value)
    if isinstance(value, timedelta):
        return Fraction(value // timedelta(microseconds=1), 10**6)
    if not isinstance(value, np.timedelta64):
        return _pandas_duration(value)
    if np.isnat(value) or np.datetime_data(value.dtype)[0] in ("Y", "M", "generic"):
        raise ValueError("it has no fixed unit")
    return int(value.view(np.int64)) * _seconds(value.dtype)


def length_in(times: Times | None, value: Any, name: str) -> Fraction | None:
    """A window or a half-life, in the unit of these times, or else in rows. None is endless."""
    if value is None:
        return None
    tick = times and times.tick
    if is_duration(value):
        if not tick:
            raise ValueError(
                f"{name} is a duration, but there are no times to measure it on; pass each row's "
                f"datetime as on=, or give {name} as a number"
            )
        try:
            length = _duration(value) / tick
        except (TypeError, ValueError) as error:
            raise ValueError(
                f'{name} is {value!r}, which is not a fixed duration such as "30D" or "90min"'
            ) from error
    elif isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number or a duration, not {value!r}")
    elif tick:
        raise TypeError(
            f'the rows have times, so {name} must be a duration such as "30D", not {value!r}; '
            "to count rows, give only numbers and leave on= out"
        )
    elif value == math.inf:
        return None
    else:
        exact = int(value) if isinstance(value, int | np.integer) else float(value)
        length = Fraction(exact if exact > 0 else 0)
    if length <= 0:
        raise ValueError(f"{name} must be positive, not {value!r}")
    return length
