"""The library's warnings."""

import math
import sys
import warnings

import numpy as np


class RankWarning(np.exceptions.RankWarning):
    """A column is aliased, or a result cannot be determined from the data."""


class ConvergenceWarning(UserWarning):
    """Gradient descent ran out of steps."""


def warn(message: str, category: type[Warning] = RankWarning) -> None:
    """Warn at the first caller outside this package."""
    level = 2
    while sys._getframe(level - 1).f_globals.get("__name__", "").partition(".")[0] == "fastreg":
        level += 1
    warnings.warn(message, category, stacklevel=level)


def why_aliased(root_range: tuple[float, float], cause: str) -> str:
    """The cause, unless the weights are so uneven that they may be the true one."""
    orders = 2 * (math.log10(root_range[1]) - math.log10(root_range[0]))
    if orders < 20:  # a row's share of a column is then over the rank rule's doubt
        return cause
    return (
        f"the weights span {orders:.0f} orders of magnitude, and the rows that carry nearly all "
        "of the weight do not determine every term"
    )


def warn_of_tiny(names: list[str], reason: str = "y does not plainly depend on it") -> None:
    warn(
        f"{listing(names)} is so small beside the other columns that it may be only rounding "
        f"noise, and {reason}. It is kept: remove it if it is noise, "
        "or rescale it if it has small units"
    )


def listing(names: list[str] | tuple[str, ...], most: int = 20) -> str:
    """Names for a message, cut short if there are many."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
