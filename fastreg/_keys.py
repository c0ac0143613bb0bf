"""Group keys, as integer codes in the keys' sorted order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Data, refuse_lazy
from ._inputs import is_frame


def _key_array(by: Data) -> NDArray[Any]:
    """The keys as a vector. Raises for a missing one."""
    refuse_lazy(by, "by")
    # NumPy would turn a list that mixes numbers or gaps with text into text.
    mixed = isinstance(by, list | tuple) and len(set(map(type, by))) > 1
    keys = np.array(by, object) if mixed else np.asarray(by)
    if keys.ndim != 1:
        raise ValueError(f"by must hold one key for each row, not shape {keys.shape}")
    gaps = np.ma.getmask(by) if isinstance(by, np.ndarray) else np.False_
    if keys.dtype.kind in "fmM":
        gaps = gaps | (keys != keys)
    if gaps.any():
        raise _missing(gaps.argmax())
    return keys


def _missing(row: Any) -> ValueError:
    return ValueError(f"by is missing at row {row}; give that row a key, or remove it")


def encode(by: Data, n_rows: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Sorted candidates, not all of which need occur, and each row's index among them."""
    labels = None
    if is_frame(by):
        from ._frames import keys_of

        by, labels = keys_of(by)
    keys = _key_array(by)
    if len(keys) != n_rows:
        raise ValueError(f"X has {n_rows} rows but by has {len(keys)}")
    if labels is None:
        return _encode(keys)
    candidates, places = _encode(labels)
    return candidates, places[keys]


def _encode(keys: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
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
    distinct = dict.fromkeys(cells)
    for key in distinct:
        if key is None or type(key).__name__ == "NAType" or key != key:
            raise _missing(next(row for row, cell in enumerate(cells) if cell is key))
    try:
        places = {key: place for place, key in enumerate(sorted(distinct))}
    except TypeError as error:
        raise TypeError(f"by mixes keys that cannot be sorted together: {error}") from None
    candidates = np.empty(len(places), keys.dtype)
    candidates[:] = list(places)
    return candidates, np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
