"""The drop-ins' input habits: rows are paired by position, as their originals pair them."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from .._support.types import Array, Data, Matrix
from .arrays import index_of


def check_order(**arguments: Data) -> None:
    """Refuse pandas inputs that have the same labels in different orders, which is nearly always
    a mistake. Other differences, such as a series beside its own lag, are the user's choice."""
    check_labels({name: index_of(values) for name, values in arguments.items()})


def check_labels(indexes: dict[str, Any]) -> None:
    """As `check_order`, from each argument's pandas index or None."""
    indexed = [(name, index) for name, index in indexes.items() if index is not None]
    for (first_name, first), (name, index) in combinations(indexed, 2):
        if _is_reordered(first, index):
            raise ValueError(
                f"{first_name} and {name} have different indexes, with the same labels in another "
                "order; align them with reindex, or pass .to_numpy() to match rows by position"
            )


def _is_reordered(a: Any, b: Any) -> bool:
    if len(a) != len(b) or a.nlevels != b.nlevels or a.equals(b):
        return False
    codes = np.zeros(2 * len(a), np.int64)
    for level in range(a.nlevels):  # a MultiIndex's own tuples are slow to make
        labels = a.get_level_values(level).append(b.get_level_values(level))
        digits, distinct = labels.factorize(use_na_sentinel=False)
        codes = (
            np.unique(codes * len(distinct) + digits, return_inverse=True)[1] if level else digits
        )
        if not np.array_equal(np.bincount(codes[: len(a)]), np.bincount(codes[len(a) :])):
            return False
    return True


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
