"""Group keys, as integer codes in the keys' sorted order."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import Data, Matrix, is_gap, refuse_lazy
from ._inputs import is_frame

Codes: TypeAlias = NDArray[np.intp]
NO_KEY = -1


def encode(by: Data, n_rows: int) -> tuple[Matrix, Codes]:
    """Sorted candidates, not all of which need occur, and each row's index among them."""
    if isinstance(by, str) or type(by).__name__ in ("Grouper", "TimeGrouper", "Expr"):
        raise TypeError(
            "by must hold each row's key, and not name a column or a rule; pass the column itself, "
            'such as data["firm"] or data["day"].dt.to_period("M")'
        )
    refuse_lazy(by, "by")
    if is_frame(by):
        from ._frames import keys_of

        keys, labels, gaps = keys_of(by)
        candidates, codes = _encode(keys if labels is None else labels)
        codes = _around(gaps, codes if labels is None else codes[keys])
    else:
        # NumPy would turn a list that mixes numbers or gaps with text into text.
        mixed = isinstance(by, list | tuple) and len(set(map(type, by))) > 1
        keys = np.array(by, object) if mixed else np.asanyarray(by)
        if keys.ndim != 1:
            raise ValueError(f"by must hold one key for each row, not shape {keys.shape}")
        candidates, codes = _encode(keys)
    if len(codes) != n_rows:
        raise ValueError(f"X has {n_rows} rows but by has {len(codes)}")
    return candidates, codes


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
    places = dict.fromkeys(cells, NO_KEY)
    try:
        present = sorted(key for key in places if not is_gap(key))
    except TypeError as error:
        raise TypeError(f"by mixes keys that cannot be sorted together: {error}") from None
    places.update((key, place) for place, key in enumerate(present))
    candidates = np.fromiter(present, object, len(present)).astype(keys.dtype)
    return candidates, np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
