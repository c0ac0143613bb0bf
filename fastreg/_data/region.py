"""The user's bounds and constraints, as the region that the coefficients must lie in."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._support.types import Array, Data
from .._support.warnings import listing
from .sparse import is_sparse


class Region(NamedTuple):
    """low ≤ [coef, rows @ coef] ≤ high."""

    low: Array
    high: Array
    rows: Array
    low_words: Array | None = None  # of rows that are values of the basis's columns

    @property
    def on_columns(self) -> bool:
        return self.low_words is not None


def _numbers(values: Data, label: str) -> Array:
    try:
        array = np.asarray(values).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise TypeError(f"{label} must be real numbers, with infinity for no limit") from None
    if np.isnan(array).any():
        raise ValueError(f"{label} must not be NaN; use infinity for no limit")
    return array


def _by_name(given: Data, names: Sequence[str], label: str) -> Data:
    """None for what is not named. A series that is only numbered goes by position."""
    limits = {str(name): value for name, value in given.items()}
    if unknown := [name for name in limits if name not in names]:
        if not isinstance(given, Mapping) and [*limits] == [*map(str, range(len(names)))]:
            return given
        raise ValueError(f"{label} name {listing(unknown)}, but the slopes are {listing([*names])}")
    if len(limits) < len(given):
        raise ValueError(f"{label} name a slope twice")
    return [limits.get(name) for name in names]


def _ends(low: Data, high: Data, names: Sequence[str], label: str, item: str) -> Array:
    """Shape (2, n), for the n things that are named."""
    ends = np.repeat([[-np.inf], [np.inf]], len(names), axis=1)
    for end, given, no_limit in zip(ends, (low, high), (-np.inf, np.inf), strict=True):
        if given is None:
            continue
        if isinstance(given, Mapping) or hasattr(given, "iloc"):
            given = _by_name(given, names, label)
        if isinstance(given, list | tuple):
            given = [no_limit if value is None else value for value in given]
        if (values := _numbers(given, label)).shape not in ((), (1,), end.shape):
            raise ValueError(
                f"{label} must be numbers, or have one for each of the {len(names)} {item}, "
                f"not shape {values.shape}"
            )
        end[:] = values
    for wrong, cause in (
        (ends[0] > ends[1], "are the wrong way round, with low above high,"),
        (np.isinf(ends[0]) & (ends[0] == ends[1]), "allow no finite value"),
    ):
        if wrong.any():
            raise ValueError(
                f"{label} {cause} for {listing([names[j] for j in wrong.nonzero()[0]])}"
            )
    return ends


def _is_by_slope(bounds: Data) -> bool:
    """Whether they are in `minimize`'s form. Two equal pairs would otherwise fix both slopes."""
    if isinstance(bounds, list) and bounds and all(isinstance(pair, tuple) for pair in bounds):
        return True
    try:
        (a, b), (c, d) = bounds[0], bounds[1]
    except (TypeError, ValueError, IndexError):
        return False
    return not isinstance(bounds[0], Mapping) and a != b and (a, b) == (c, d)


def read_bounds(bounds: Data, slopes: Sequence[str], intercept: bool) -> Array:
    """Low and high for every term, (2, p)."""
    if hasattr(bounds, "lb") and not hasattr(bounds, "A"):
        bounds = bounds.lb, bounds.ub
    if isinstance(bounds, Mapping) or hasattr(bounds, "iloc"):
        raise TypeError('bounds must be a pair (low, high); to name slopes, use ({"a": 0}, None)')
    if _is_by_slope(bounds):
        raise ValueError(
            "bounds must be one pair (low, high), not a pair for each slope; "
            "tuple(zip(*bounds)) converts them"
        )
    try:
        low, high = (None, None) if bounds is None else bounds
    except (TypeError, ValueError):
        raise ValueError("bounds must be a pair (low, high), of numbers or of arrays") from None
    ends = _ends(low, high, slopes, "bounds", "slopes")
    return np.hstack([[[-np.inf], [np.inf]], ends]) if intercept else ends


def row_names(start: int, stop: int) -> list[str]:
    return [f"constraint {r}" for r in range(start, stop)]


def read_region(bounds: Data, constraints: Data, slopes: Sequence[str], intercept: bool) -> Region:
    p = len(slopes) + intercept
    ends, rows = [read_bounds(bounds, slopes, intercept)], [np.empty((0, p))]
    if not isinstance(constraints, list | tuple):
        constraints = [] if constraints is None else [constraints]
    for given in constraints:
        if not all(hasattr(given, name) for name in ("A", "lb", "ub")):
            raise TypeError(
                "constraints must be a scipy.optimize.LinearConstraint, or a list of them, "
                f"not {type(given).__name__}"
            )
        matrix = np.atleast_2d(given.A.toarray() if is_sparse(given.A) else given.A)
        if matrix.ndim != 2 or matrix.shape[1] != p:
            raise ValueError(
                f"a constraint must have a column for each of the {p} terms"
                f"{', the intercept first' * intercept}, not shape {matrix.shape}"
            )
        if not np.isfinite(matrix).all():
            raise ValueError("a constraint's matrix must be finite")
        start = sum(map(len, rows))
        names = row_names(start, start + len(matrix))
        ends.append(_ends(given.lb, given.ub, names, "a constraint's limits", "rows"))
        rows.append(_numbers(matrix, "a constraint's matrix"))
    low, high = np.hstack(ends)
    return Region(low, high, np.vstack(rows))
