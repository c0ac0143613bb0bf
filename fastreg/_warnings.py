"""The library's warnings."""

import sys
import warnings

import numpy as np


class RankWarning(np.exceptions.RankWarning):
    """A column is aliased, or a result cannot be determined from the data."""

    __module__ = "fastreg"


class ConvergenceWarning(UserWarning):
    """Gradient descent ran out of steps."""

    __module__ = "fastreg"


def warn(message: str, category: type[Warning] = RankWarning) -> None:
    """Warn at the first caller outside this package."""
    level = 2
    while sys._getframe(level - 1).f_globals.get("__package__") == "fastreg":
        level += 1
    warnings.warn(message, category, stacklevel=level)


def listing(names: list[str] | tuple[str, ...], most: int = 20) -> str:
    """Names for a message, cut short if there are many."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
