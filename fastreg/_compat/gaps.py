"""Cells that are not finite, as NumPy's drop-ins treat them."""

from collections.abc import Callable

import numpy as np
from numpy.linalg import LinAlgError

from .._support.types import Array, Matrix


def split_gaps(targets: Matrix) -> tuple[Matrix, Callable[[Array], Array]] | None:
    """For 2-D targets of which some hold NaN: the targets with those made zero, and a function
    that puts NaN in their results, along the last axis. Otherwise None."""
    if targets.ndim != 2 or targets.dtype.kind not in "fc" or np.isinf(targets).any():
        return None
    gaps = np.isnan(targets).any(axis=0)
    if not gaps.any():
        return None

    def blank(results: Array) -> Array:
        if results.size:
            results[..., gaps] = np.nan
        return results

    return np.where(gaps, 0, targets), blank


def refuse_non_finite(**arguments: Matrix) -> None:
    for label, array in arguments.items():
        if np.ma.is_masked(array):
            row = np.argwhere(np.ma.getmask(array))[0, 0]
            raise LinAlgError(f"{label} is masked at row {row}; drop that row")
        for index in np.argwhere(~np.isfinite(array))[:1]:
            kind = "NaN" if np.isnan(array[tuple(index)]) else "infinite"
            column = f", column {index[1]}" if len(index) > 1 else ""
            raise LinAlgError(f"{label} is {kind} at row {index[0]}{column}; drop or fill that row")
