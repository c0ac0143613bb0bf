"""An argsort for floats without NaN that moves values, and so reads memory in order."""

import numpy as np

from .types import Array, Matrix

FEW = 100_000  # values, up to which NumPy's own is as fast
PROBES = 2000  # evenly spaced values
MOST_TIED = 0.01  # of those, past which NumPy's own is faster


def rising_order(x: Array) -> Matrix:
    """Each value of a contiguous x gives up its last bits to its index, and these are sorted.
    Neighbours that then differ only in the index are put right by their whole values."""
    if len(x) <= FEW:
        return x.argsort()
    words, low_bits = x.view(np.int64), (1 << len(x).bit_length()) - 1
    probes = np.sort(words[:: len(x) // PROBES] & ~low_bits)
    if np.mean(probes[:-1] == probes[1:]) > MOST_TIED or (x[:-1] <= x[1:]).all():
        return x.argsort()
    keys, order = words & ~low_bits, np.arange(len(x))
    keys |= order
    keys.sort()  # as integers, since a host that flushes subnormals would lose a zero's index
    negatives = keys[: keys.searchsorted(0)]
    negatives[:] = negatives[::-1]
    np.bitwise_and(keys, low_bits, out=order)
    keys ^= order
    is_tied = np.r_[False, keys[:-1] == keys[1:], False]
    places = np.flatnonzero(is_tied[:-1] | is_tied[1:])
    rows = order[places]
    values = x[rows]
    if (values[:-1] > values[1:]).any():
        order[places] = rows[values.argsort()]
    return order
