"""Knots, as users give and get them."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._data.arrays import DURATION, LEAST_INEXACT, NAIVE, ZONED, at_least_1d
from .._data.inputs import as_columns, as_floats
from .._native import STEP_TERM, Basis, Columns, Domain, Rows, hinges, interval, survey
from .._support.arithmetic import EPSILON
from .._support.options import whole_number
from .._support.types import Array, Data
from .polynomials import MAX_TERMS


class Shape(NamedTuple):
    """The degree of each segment, and whether the curve may jump between them."""

    degree: int
    jumps: bool


CONTINUOUS = Shape(1, False)


class Knots(NamedTuple):
    """Sorted knots: as reported, and as offsets in seconds or x's units from an origin."""

    values: NDArray[Any]
    origin: float
    offsets: Array
    time_kind: str | None

    def domain(self) -> Domain:
        """The knots' own range, which serves where that of x is not known."""
        ends = self.origin + (self.offsets if len(self.offsets) else np.zeros(1))
        return interval(ends[:1], ends[-1:])

    def basis(self, domain: Domain, shape: Shape = CONTINUOUS) -> Basis:
        """1; for lines, x and the hinges; for jumps, the steps; then any other inputs."""
        basis = hinges(domain, self.origin, self.offsets, shape.jumps)
        if shape.jumps and self.time_kind:
            # In seconds, a time is rounded. Steps move past that, to keep rows on a knot left.
            centres, steps = basis.terms["centre"], basis.terms["kind"] == STEP_TERM
            size = abs(self.offsets) + abs(self.origin) * EPSILON * 8
            centres[steps, 1] += EPSILON * (abs(centres[steps, 0]) + size * domain.scale[0])
        if shape.degree:
            return basis
        return basis.with_terms(basis.terms[1 + len(self.offsets) :], False)

    def tangent(self, domain: Domain) -> Basis:
        """Linearised in the knots, a continuous model gains a step at each (Muggeo, 2003)."""
        return hinges(domain, self.origin, self.offsets, True, True)


def requested_count(n_knots: Any, max_knots: Any, limit: int) -> tuple[bool, int]:
    """Whether the number of knots is to be chosen, and the most to fit."""
    if isinstance(n_knots, str) and n_knots == "auto":
        return True, whole_number(max_knots, "max_knots", 0, limit)
    return False, whole_number(n_knots, "n_knots", 0, limit)


def read_knots(knots: Data, limit: int) -> tuple[NDArray[Any], str | None]:
    """Sorted, in their own type; and their kind of time."""
    if isinstance(knots, Integral) and not isinstance(knots, np.timedelta64):
        raise TypeError(
            f"knots={knots} could be a count or a position; pass n_knots={knots} for "
            f"that many, or knots=[{knots}] for one knot there"
        )
    columns = as_columns(at_least_1d(knots), "knots")
    if columns.n_columns != 1:
        raise ValueError(f"knots must be a list of positions, not {columns.n_columns} columns")
    if columns.n_rows > limit:
        raise ValueError(f"there are {columns.n_rows:,} knots, over the limit of {limit:,}")
    survey(Rows(columns, None, None, False), allow_empty=True)
    return np.sort(columns.arrays[0].ravel()), columns.time_kinds[0] if columns.time_kinds else None


def given_knots(knots: Data) -> Knots:
    values, time_kind = read_knots(knots, MAX_TERMS - 2)
    repeats = values[1:][values[1:] == values[:-1]]
    if len(repeats):
        raise ValueError(f"the knot {repeats[0]} is repeated; knots must be distinct")
    ordered = Columns("knots", (values,))
    # Only times and 64-bit integers have digits that a float64 would lose.
    origin = as_floats(ordered)[0, 0] if len(values) and values.dtype.kind != "f" else 0.0
    return Knots(
        values if time_kind else values.astype(float),
        origin,
        as_floats(ordered, origin)[:, 0],
        time_kind,
    )


def fits_in_floats(inputs: Columns, origin: float) -> bool:
    """Whether numeric x near this origin has no more digits than a float64."""
    return inputs.arrays[0].dtype.kind == "f" or abs(origin) < LEAST_INEXACT


def found_knots(origin: float, offsets: Array, inputs: Columns) -> Knots:
    """Round searched knots to what can be reported, so that giving them back repeats the fit."""
    if not (inputs.time_kinds and inputs.time_kinds[0]):
        values = origin + offsets
        exact = fits_in_floats(inputs, origin)
        return Knots(values, origin, values - origin if exact else offsets, None)
    unit, ticks = ("ns", 10**9) if abs(origin) + abs(offsets).max(initial=0) < 9e9 else ("ms", 1000)
    seconds = int(origin)
    counts = seconds * ticks + np.round((origin - seconds + offsets) * ticks).astype(np.int64)
    values = counts.astype(f"{'m' if inputs.time_kinds[0] == DURATION else 'M'}8[{unit}]")
    return Knots(values, origin, offsets, inputs.time_kinds[0])


def check_time_kind(knots: Knots, time_kinds: tuple[str | None, ...] | None) -> None:
    time_kind = time_kinds[0] if time_kinds else None
    # NumPy's datetimes have no zone, so they stand for UTC beside zoned x, as in `fit.knots`.
    if (
        len(knots.values)
        and knots.time_kind != time_kind
        and (knots.time_kind, time_kind) != (NAIVE, ZONED)
    ):
        raise TypeError(
            f"knots holds {knots.time_kind or 'numbers'} but x holds {time_kind or 'numbers'}; "
            "give both in one form"
        )


def check_inside(knots: Knots, shape: Shape, low: float, high: float) -> None:
    """Raise unless the knots are between these ends, which are offsets from their origin. The rows
    on a knot are enough for a constant to its left."""
    is_low = knots.offsets <= low if shape.degree else knots.offsets < low
    for knot in knots.values[is_low | (knots.offsets >= high)]:
        raise ValueError(
            f"the knot {knot} is not strictly inside the range of x; move or remove it"
        )
