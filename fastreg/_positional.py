"""The drop-ins' input habits: rows are paired by position, as their originals pair them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._arrays import Array, Data, Matrix, index_of


def check_order(**arguments: Data) -> None:
    """Refuse pandas inputs that have the same labels in different orders, which is nearly always
    a mistake. Other differences, such as a series beside its own lag, are the user's choice."""
    indexed = [(name, index_of(values)) for name, values in arguments.items()]
    indexed = [(name, index) for name, index in indexed if index is not None]
    for i, (name, index) in enumerate(indexed):
        for earlier_name, earlier in indexed[:i]:
            if _is_reordered(earlier, index):
                raise ValueError(
                    f"{earlier_name} and {name} have different indexes, with the same labels in "
                    "another order; align them with reindex, or pass .to_numpy() to match rows by "
                    "position"
                )


def _is_reordered(a: Any, b: Any) -> bool:
    if len(a) != len(b) or a.nlevels != b.nlevels or a.equals(b):
        return False
    codes = np.sort(a.append(b).factorize(use_na_sentinel=False)[0].reshape(2, -1))
    return bool((codes[0] == codes[1]).all())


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
