"""Array arithmetic that is quiet, and safe from overflow."""

from typing import Any

import numpy as np

from .._native import Solution
from .types import Array

EPSILON = 2.0**-52


def ratio(numerator: Any, denominator: Any) -> Any:
    """Divide, giving infinity or NaN without a warning."""
    with np.errstate(all="ignore"):
        return np.divide(numerator, denominator)


def row_norms(matrix: Array) -> Array:
    """2-norms along the last axis, without overflow or underflow."""
    return np.hypot.reduce(matrix, axis=-1, initial=0.0)


def reach(solution: Solution) -> Array:
    """‖y‖ + ‖w‖ for each target, in Z's units."""
    norms, p = solution.norms, solution.p
    return norms[p:] + row_norms(solution.coef[0] * norms[:p])


def exact_origin(low: Array, high: Array) -> Array:
    """For each range, a value whose subtraction is exact (Sterbenz's lemma); or 0, if the range is
    so wide that its offset costs no digits."""
    return np.where(((high > 0) & (high / 2 <= low)) | ((high < 0) & (low / 2 >= high)), low, 0)


def or_nan(counts: Any) -> Any:
    """NaN in place of 0, for a number or for one per target."""
    return np.where(counts, counts, np.nan) if isinstance(counts, np.ndarray) else counts or np.nan
