"""Group keys, as integer codes in the keys' sorted order."""

from datetime import date, datetime, timedelta
from itertools import filterfalse
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._support.types import Data, Matrix
from .arrays import NAIVE, ZONED, as_array, is_gap, refuse_lazy, untyped
from .inputs import is_frame

Codes: TypeAlias = NDArray[np.intp]
NO_KEY = -1


def encode(by: Data, n_rows: int) -> tuple[Matrix, Codes, str | None]:
    """Sorted candidates, not all of which need occur; each row's index among them; and their
    kind, if they are datetimes. NumPy's own have none, as they also stand for instants in UTC."""
    if isinstance(by, str) or type(by).__name__ in ("Grouper", "TimeGrouper", "Expr"):
        raise TypeError(
            "by must hold each row's key, and not name a column or a rule; pass the column itself, "
            'such as data["firm"] or data["day"].dt.to_period("M")'
        )
    refuse_lazy(by, "by")
    if is_frame(by):
        from .._data.frames import keys_of

        keys, labels, gaps, time_kind = keys_of(by)
        candidates, codes = _encode(keys if labels is None else labels)
        codes = _around(gaps, codes if labels is None else codes[keys])
    else:
        # NumPy would turn a list that mixes numbers or gaps with text into text.
        mixed = isinstance(by, list | tuple) and len(set(map(type, by))) > 1
        keys, time_kind = np.array(by, object) if mixed else untyped(by, "by"), None
        if keys.ndim != 1:
            raise ValueError(f"by must hold one key for each row, not shape {keys.shape}")
        candidates, codes = _encode(keys)
    if len(codes) != n_rows:
        raise ValueError(f"X has {n_rows} rows but by has {len(codes)}")
    if len(candidates) and isinstance(candidates[0], datetime):
        time_kind = NAIVE if candidates[0].tzinfo is None else ZONED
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
        isinstance(key, date | timedelta | np.datetime64 | np.timedelta64)
        or type(key).__name__ == "Period"
        for key in keys[:1]
    )


def _around(gaps: Any, codes: Codes) -> Codes:
    """The codes of all the rows, from those of the rows that have a key."""
    if gaps is None:
        return codes
    whole = np.full(len(gaps), NO_KEY, np.intp)
    whole[~gaps] = codes
    return whole


def _encode(keys: Matrix) -> tuple[Matrix, Codes]:
    gaps, keys = np.ma.getmask(keys), np.asarray(keys)
    if keys.dtype.kind in "fmM":
        gaps = gaps | (keys != keys)
    if gaps.any():
        candidates, codes = _encode(keys[~gaps])
        return candidates, _around(gaps, codes)
    if keys.dtype.kind in "iu" and len(keys):
        low, high = keys.min(), keys.max()
        if int(high) - int(low) < 2 * len(keys):
            wide = np.uint64 if keys.dtype.kind == "u" else np.int64
            candidates = (wide(low) + np.arange(int(high) - int(low) + 1, dtype=wide)).astype(
                keys.dtype
            )
            return candidates, np.subtract(keys, low, dtype=wide).astype(np.intp, copy=False)
    if keys.dtype.kind not in "OSUT":
        return np.unique(keys, return_inverse=True)
    cells = keys.tolist()  # hashing text is ten times as fast as sorting it
    first = next(filterfalse(is_gap, cells), None)
    if isinstance(first, datetime) and first.tzinfo:  # Python equates the two passes of a DST hour
        instants, nulls, _ = as_array(keys, "by")
        codes = _encode(np.ma.masked_array(instants, False if nulls is None else nulls))[1]
        found, firsts = np.unique(codes, return_index=True)
        return keys[firsts[found != NO_KEY]], codes
    try:
        places = dict.fromkeys(cells, NO_KEY)
        present = sorted(key for key in places if not is_gap(key))
    except TypeError as error:
        raise TypeError(
            f"by must hold single values that can be sorted together: {error}"
        ) from None
    places.update((key, place) for place, key in enumerate(present))
    candidates = np.fromiter(present, object, len(present)).astype(keys.dtype)
    return candidates, np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
