"""Hinge bases, and knots as users give and get them."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._data.arrays import DURATION, NAIVE, ZONED, is_scalar
from .._data.inputs import as_columns, as_floats
from .._native.apply.rowwise import survey
from .._native.bases.polynomials import Domain
from .._native.rows.basis import HINGE, STEP, TERM, Basis
from .._native.rows.columns import Columns, Rows
from .._support.types import Array, Data
from .recurrence import MAX_TERMS


class Knots(NamedTuple):
    """Sorted knots: as reported, and as offsets in seconds or x's units from an origin."""

    values: NDArray[Any]
    origin: float
    offsets: Array
    clock: str | None


def given_knots(knots: Data) -> Knots:
    if isinstance(knots, Integral) and not isinstance(knots, np.timedelta64):
        raise TypeError(
            f"knots={knots} could be a count or a position; pass n_knots={knots} to search for "
            f"that many, or knots=[{knots}] for one knot there"
        )
    columns = as_columns(np.reshape(knots, 1) if is_scalar(knots) else knots, "knots")
    if columns.n_columns != 1:
        raise ValueError(f"knots must be a list of positions, not {columns.n_columns} columns")
    if columns.n_rows > MAX_TERMS - 2:
        raise ValueError(f"there are {columns.n_rows:,} knots, over the limit of {MAX_TERMS - 2:,}")
    survey(Rows(columns, None, None, False), allow_empty=True)
    values = np.sort(columns.arrays[0].ravel())
    repeats = values[1:][values[1:] == values[:-1]]
    if len(repeats):
        raise ValueError(f"the knot {repeats[0]} is repeated; knots must be distinct")
    clock = columns.clocks[0] if columns.clocks else None
    ordered = Columns("knots", (values,))
    # Only times and 64-bit integers have digits that a float64 would lose.
    origin = as_floats(ordered)[0, 0] if len(values) and values.dtype.kind != "f" else 0.0
    return Knots(
        values if clock else values.astype(float), origin, as_floats(ordered, origin)[:, 0], clock
    )


def found_knots(origin: float, offsets: Array, inputs: Columns) -> Knots:
    """Round searched knots to what can be reported, so that giving them back repeats the fit."""
    if not inputs.clocks:
        values = origin + offsets
        exact = inputs.arrays[0].dtype.kind == "f" or abs(origin) < 2**53
        return Knots(values, origin, values - origin if exact else offsets, None)
    unit, ticks = ("ns", 10**9) if abs(origin) + abs(offsets).max(initial=0) < 9e9 else ("ms", 1000)
    seconds = int(origin)
    counts = seconds * ticks + np.round((origin - seconds + offsets) * ticks).astype(np.int64)
    values = counts.astype(f"{'m' if inputs.clocks[0] == DURATION else 'M'}8[{unit}]")
    return Knots(values, origin, offsets, inputs.clocks[0])


def check_clock(knots: Knots, inputs: Columns) -> None:
    clock = inputs.clocks[0] if inputs.clocks else None
    # NumPy's datetimes have no zone, so they stand for UTC beside zoned x, as in `fit.knots`.
    if len(knots.values) and knots.clock != clock and (knots.clock, clock) != (NAIVE, ZONED):
        raise TypeError(
            f"knots holds {knots.clock or 'numbers'} but x holds {clock or 'numbers'}; "
            "give both in one form"
        )


def hinge_basis(domain: Domain, knots: Knots, with_steps: bool = False) -> Basis:
    """1, x and (x − t)₊ for each knot t; `with_steps`, then the derivative of each by t."""
    k = len(knots.offsets)
    terms = np.zeros(1 + k + k * with_steps, TERM)
    terms["gain"][:, 0] = 1
    terms["noise"][0] = domain.noise[0]
    terms["operation"][1:] = HINGE
    terms["operation"][1 + k :] = STEP
    # Hinges need an exact t. A shift is exact if it is large beside the radius (Sterbenz's
    # lemma), and otherwise is not needed.
    shift = domain.shift * (abs(domain.shift) >= 4)
    terms["centre"][0, 0] = (domain.shift - shift)[0]
    start, offsets = knots.origin * domain.scale - shift, knots.offsets * domain.scale
    high = start + offsets  # with its rounding error below, by Knuth's two-sum
    low = (start - (high - (high - start))) + (offsets - (high - start))
    terms["centre"][1:] = np.tile(np.column_stack([high, low]), (1 + with_steps, 1))
    return Basis(True, terms, domain.scale, shift)


def check_inside(knots: Knots, low: float, high: float) -> None:
    """Raise unless the knots are between these ends, which are offsets from their origin."""
    for knot in knots.values[(knots.offsets <= low) | (knots.offsets >= high)]:
        raise ValueError(
            f"the knot {knot} is not strictly inside the range of x; move or remove it"
        )
