"""Group keys, as integer codes in the keys' sorted order."""

from datetime import date, datetime, timedelta
from itertools import filterfalse
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._native import number_keys
from .._support.types import Data, Matrix
from .arrays import NAIVE, ZONED, as_array, is_gap, is_period, refuse_lazy, untyped
from .inputs import is_frame

Codes: TypeAlias = NDArray[np.intp]
NO_KEY = -1
FEW_KEYS = 200  # rows, up to which hashing them first gains nothing


def is_rule(by: Data) -> bool:
    """A frame library's recipe for keys, which holds none itself."""
    return type(by).__name__ in ("Grouper", "TimeGrouper", "Expr")


def encode(by: Data, n_rows: int, label: str = "by") -> tuple[Matrix, Codes, str | None]:
    """Sorted candidates, not all of which need occur; a new array of each row's index among them;
    and their kind, if they are datetimes. NumPy's own have none, as they also stand for instants
    in UTC."""
    if isinstance(by, str) or is_rule(by):
        raise TypeError(
            f"{label} must hold each row's key, and not name a column or a rule; pass the column "
            'itself, such as data["firm"] or data["day"].dt.to_period("M")'
        )
    refuse_lazy(by, label)
    if is_frame(by):
        candidates, codes, time_kind = _encode_series(by, label)
    else:
        # NumPy would turn a list that mixes numbers or gaps with text into text.
        mixed = isinstance(by, list | tuple) and len(set(map(type, by))) > 1
        keys, time_kind = np.array(by, object) if mixed else untyped(by, label), None
        if keys.ndim != 1:
            remedy = "; pass several keys as a list of arrays" * (keys.ndim == 2)
            raise ValueError(
                f"{label} must hold one key for each row, not shape {keys.shape}{remedy}"
            )
        candidates, codes = encode_array(keys)
    if len(codes) != n_rows:
        are_names = isinstance(by, list | tuple) and all(isinstance(key, str) for key in by)
        raise ValueError(
            f"X has {n_rows} rows but {label} has {len(codes)}"
            + "; if those name columns, pass the columns themselves" * are_names
        )
    if len(candidates) and isinstance(candidates[0], datetime):
        time_kind = NAIVE if candidates[0].tzinfo is None else ZONED
    return candidates, codes, time_kind


def _encode_series(series: Data, label: str) -> tuple[Matrix, Codes, str | None]:
    from .frames import hashable_cells, keys_at, keys_of

    def encode_all(series: Data) -> tuple[tuple[Matrix, str | None], Codes]:
        keys, labels, gaps, time_kind = keys_of(series, label)
        candidates, codes = encode_array(keys if labels is None else labels)
        return (candidates, time_kind), _around(gaps, codes if labels is None else codes[keys])

    cells = hashable_cells(series) if len(series) > FEW_KEYS else None
    numbered = cells is not None and number_keys(
        cells, lambda rows: encode_all(keys_at(series, rows).native)
    )
    (candidates, time_kind), codes = numbered or encode_all(series)
    return candidates, codes, time_kind


def places_of(candidates: Matrix, keys: Matrix) -> Codes:
    """The index of each candidate among the sorted keys, or NO_KEY."""
    if all(map(_are_times, (keys, candidates))):
        keys, candidates = as_array(keys, "keys")[0], as_array(candidates, "by")[0]
    if keys.dtype.kind == candidates.dtype.kind != "O":
        places = np.searchsorted(keys, candidates).clip(max=len(keys) - 1)
        return np.where(keys[places] == candidates, places, NO_KEY)
    if _are_times(keys) or _are_times(candidates):
        return np.full(len(candidates), NO_KEY)
    place = {key: i for i, key in enumerate(keys.tolist())}
    return np.array([place.get(key, NO_KEY) for key in candidates.tolist()], np.intp)


def _are_times(keys: Matrix) -> bool:
    return keys.dtype.kind in "mM" or any(
        isinstance(key, date | timedelta | np.datetime64 | np.timedelta64) or is_period(key)
        for key in keys[:1]
    )


def _around(gaps: Any, codes: Codes) -> Codes:
    """The codes of all the rows, from those of the rows that have a key."""
    if gaps is None:
        return codes
    whole = np.full(len(gaps), NO_KEY, np.intp)
    whole[~gaps] = codes
    return whole


def encode_array(keys: Matrix) -> tuple[Matrix, Codes]:
    """As `encode`, for a vector that may be masked."""
    if (gaps := np.ma.getmask(keys)).any():
        candidates, codes = encode_array(np.asarray(keys)[~gaps])
        return candidates, _around(gaps, codes)
    keys = np.asarray(keys)
    if keys.dtype.kind in "iu" and len(keys):
        low, high = keys.min(), keys.max()
        if int(high) - int(low) < len(keys):
            wide = np.uint64 if keys.dtype.kind == "u" else np.int64
            candidates = wide(low) + np.arange(int(high) - int(low) + 1, dtype=wide)
            codes = np.subtract(keys, low, dtype=wide).view(np.int64)
            return candidates.astype(keys.dtype), codes
    numbered = len(keys) > FEW_KEYS and number_keys(keys, lambda rows: _sort_out(keys[rows]))
    return numbered or _sort_out(keys)


def _sort_out(keys: Matrix) -> tuple[Matrix, Codes]:
    if keys.dtype.kind in "fmM" and (gaps := keys != keys).any():
        candidates, codes = _sort_out(keys[~gaps])
        return candidates, _around(gaps, codes)
    if keys.dtype.kind not in "OT":
        return np.unique(keys, return_inverse=True)
    cells = keys.tolist()  # hashing text is ten times as fast as sorting it
    first = next(filterfalse(is_gap, cells), None)
    if isinstance(first, datetime) and first.tzinfo:  # Python equates the two passes of a DST hour
        instants, nulls, _ = as_array(keys, "by")
        codes = encode_array(np.ma.masked_array(instants, False if nulls is None else nulls))[1]
        found, firsts = np.unique(codes, return_index=True)
        return keys[firsts[found != NO_KEY]], codes
    try:
        places = dict.fromkeys(cells, NO_KEY)
        is_text = set(map(type, places)) == {str}
        present = sorted(places if is_text else filterfalse(is_gap, places))
    except TypeError as error:
        raise TypeError(
            f"the keys must be single values that can be sorted together: {error}"
        ) from None
    places.update(zip(present, range(len(present)), strict=True))
    candidates = np.fromiter(present, object, len(present)).astype(keys.dtype)
    return candidates, np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
