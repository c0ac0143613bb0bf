"""The times of rolling fits, and lengths in their unit."""

import math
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


def _duration(value: Any, name: str) -> Fraction:
    """In seconds."""
    duration = value
    if not isinstance(value, timedelta | np.timedelta64):
        import pandas as pd

        try:
            duration = pd.Timedelta(value)
        except ValueError:
            try:
                duration = pd.Timedelta(pd.tseries.frequencies.to_offset(value).nanos)
            except ValueError:
                raise ValueError(
                    f'{name} is {value!r}, which is not a fixed duration such as "30D" or "90min"'
                ) from None
    duration = np.timedelta64(getattr(duration, "asm8", duration))
    if np.isnat(duration):
        return Fraction(0)
    if np.datetime_data(duration.dtype)[0] in "YM":
        raise ValueError(f"{name} counts months or years, which vary in length; use days")
    return int(duration.view(np.int64)) * _seconds(duration.dtype)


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
        length = _duration(value, name) / tick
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
