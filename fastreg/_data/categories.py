"""The codes and levels of one column, from whichever library holds it."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._support.types import Data, Matrix
from .arrays import ZONED, is_gap, is_period
from .keys import NO_KEY, encode

Level: TypeAlias = str | bytes | int | float


class Categories(NamedTuple):
    codes: Matrix  # of each row: signed, under n_codes, and NO_KEY for a null
    n_codes: int
    values_at: Callable[[Matrix], list[Any]]  # of some codes; most categories may be unused
    is_sorted: bool  # the type orders its values by sorting them, and not by their codes


def as_level(value: Any) -> Level | None:
    """A builtin that is the same whichever library held the value, or None for a gap. Times,
    intervals and other objects become text."""
    if type(value) in (str, int, bool, bytes):
        return value
    if is_gap(value):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]")
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, datetime):
        is_day = not value.tzinfo and value.time() == time()
        return str(value.date() if is_day else value.astimezone(UTC) if value.tzinfo else value)
    if isinstance(value, timedelta):
        return str(timedelta(value.days, value.seconds, value.microseconds))
    if isinstance(value, Decimal) and value == value.to_integral_value():
        return int(value)
    if isinstance(value, str):  # of an enumeration, whose own str() may give its name
        return str.__str__(value)
    if isinstance(value, float | Decimal):
        return float(value)
    if type(value) in (bool, bytes):
        return value
    return int(value) if isinstance(value, int) else str(value)


def sorts_as_level(value: Any) -> bool:
    """Whether values of its type keep their order under `as_level`."""
    return is_period(value) or isinstance(value, str | bytes | int | float | Decimal | date)


def categories_of(column: Data) -> Categories | None:
    """For a column of categorical, enum or dictionary type; otherwise None."""
    dtype = getattr(column, "dtype", None)
    kind = type(getattr(column, "type", None) if dtype is None else dtype).__name__
    if kind == "CategoricalDtype":
        values = column.categories
        is_sorted = values.is_monotonic_increasing
        return Categories(column.codes, len(values), lambda at: values[at].tolist(), is_sorted)
    if kind in ("Categorical", "Enum"):
        return _from_polars(column, kind == "Categorical")
    if kind == "DictionaryType":
        return _from_arrow(getattr(column, "chunks", [column]))
    return categories_of(column.__arrow_array__()) if kind == "ArrowDtype" else None


def _from_polars(series: Data, is_sorted: bool) -> Categories:
    import polars as pl

    if (values := getattr(series.dtype, "categories", None)) is None:  # before polars 1.32
        return distinct_values(series, "X")
    numbers = series.to_physical()
    n_codes = (numbers.max() or 0) + 1
    if numbers.null_count():
        numbers = numbers.cast(pl.Int32).fill_null(NO_KEY)
    codes = _signed(numbers.to_numpy(), n_codes)
    return Categories(codes, n_codes, lambda at: [values[i] for i in at.tolist()], is_sorted)


def _signed(codes: Matrix, n_codes: int) -> Matrix:
    """In place, unless they need the sign bit."""
    fits = n_codes <= 2 ** (8 * codes.itemsize - 1)
    return codes.view(f"i{codes.itemsize}") if fits else codes.astype(np.int32)


def _from_arrow(chunks: list[Any]) -> Categories:
    """Each chunk may have its own dictionary. pyarrow cannot unify those that hold a null, or that
    together outgrow the type of their indices."""
    import pyarrow as pa

    if not chunks:
        return Categories(np.empty(0, np.int8), 0, lambda _: [], False)
    dictionaries, owners = [chunks[0].dictionary], []
    for chunk in chunks:
        if not chunk.dictionary.equals(dictionaries[-1]):
            dictionaries.append(chunk.dictionary)
        owners.append(len(dictionaries) - 1)
    parts = [
        (chunk.indices.cast(pa.int32()).fill_null(NO_KEY) if chunk.null_count else chunk.indices)
        for chunk in chunks
    ]
    values = dictionaries[0]
    codes = [_signed(part.to_numpy(), len(dictionaries[owners[i]])) for i, part in enumerate(parts)]
    if len(dictionaries) > 1:
        joint = pa.concat_arrays(dictionaries).dictionary_encode()
        ends = np.cumsum([len(dictionary) for dictionary in dictionaries])
        tables = np.split(joint.indices.fill_null(NO_KEY).to_numpy(), ends[:-1])
        tables = [np.append(table, np.int32(NO_KEY)) for table in tables]
        values, codes = joint.dictionary, [tables[owners[i]][own] for i, own in enumerate(codes)]
    whole = codes[0] if len(codes) == 1 else np.concatenate(codes)
    return Categories(whole, len(values), lambda at: [values[i].as_py() for i in at], False)


def distinct_values(column: Data, label: str) -> Categories:
    """For a column of any type, such as text."""
    values, codes, time_kind = encode(column, len(column), label)
    if values.dtype.kind == "M" and time_kind == ZONED:
        values = np.array(
            [moment.replace(tzinfo=UTC) for moment in values.astype("M8[us]").tolist()]
        )
    return Categories(codes, len(values), lambda at: list(values[at]), True)
