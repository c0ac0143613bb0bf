"""The options that several functions share."""

import operator
from typing import Literal, TypeAlias

import numpy as np

Missing: TypeAlias = Literal["raise", "drop"]
Method: TypeAlias = Literal["auto", "cholesky", "qr"]


def whole_number(value: object, name: str, least: int, most: int | None = None) -> int:
    """Check an integer option."""
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    number = operator.index(value)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    if most is not None and number > most:
        raise ValueError(f"{name} is {number:,}, over the limit of {most:,}")
    return number


def drops(missing: str) -> bool:
    if missing not in ("raise", "drop"):
        raise ValueError(f"missing must be 'raise' or 'drop', not {missing!r}")
    return missing == "drop"
