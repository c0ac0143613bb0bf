"""The check on pandas inputs that are paired by position, as in the drop-ins and in stacks."""

from itertools import combinations
from typing import Any

import numpy as np

from .._support.types import Data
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
