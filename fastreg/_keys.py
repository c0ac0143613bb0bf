"""Group keys, as integer codes in the keys' sorted order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Data, as_array, library_of
from ._inputs import is_frame


def key_array(by: Data) -> NDArray[Any]:
    """The keys as a vector. Raises for a missing one."""
    if is_frame(by):
        from ._frames import keys_of

        by = keys_of(by)
    elif "dask" in library_of(by):
        as_array(by, "by")  # refuses it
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


def encode(keys: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Sorted candidates, not all of which need occur, and each row's index among them."""
    if keys.dtype.kind in "iu":
        low, high = keys.min(), keys.max()
        if int(high) - int(low) < 2 * len(keys):
            wide = np.uint64 if keys.dtype.kind == "u" else np.int64
            candidates = (wide(low) + np.arange(int(high) - int(low) + 1, dtype=wide)).astype(keys.dtype)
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
