"""B-splines: their knots as users give them, or at quantiles of x."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._data.inputs import as_floats, check_one_variable, weights_and_kept
from .._native import MAX_SPLINE_DEGREE, Basis, Columns, Domain, Observations, bsplines
from .._support.options import whole_number
from .._support.types import Array, Data
from .hinges import Knots, fits_in_floats, found_knots, read_knots

MAX_KNOTS = 2_000


class SplineKnots(NamedTuple):
    """Sorted interior knots: as reported, and in two words, of shape (2, k). Those are read as x
    is, so a row on a knot is exactly on it, even as a time in nanoseconds."""

    values: NDArray[Any]
    words: Array
    time_kind: str | None
    degree: int

    def as_knots(self) -> Knots:
        return Knots(self.values, 0.0, self.words[0], self.time_kind)

    def basis(self, domain: Domain, name: str = "the range of x") -> Basis:
        check_one_variable(len(domain.low))
        low, high = domain.low[0], domain.high[0]
        ends = np.array([[low, high], [domain.ends_from(low)[0], domain.ends_from(high)[1]]])
        if not np.diff(ends).sum() > 0:
            raise ValueError(f"{name} is a single point, and a spline needs two distinct values")
        above, below = ((self.words - end[:, None]).sum(axis=0) for end in ends.T)
        for knot in self.values[(above <= 0) | (below >= 0)]:
            raise ValueError(
                f"the knot {knot} is not strictly inside {name}; give only the interior knots"
            )
        first, last = np.split(np.repeat(ends, self.degree + 1, axis=1), 2, axis=1)
        return bsplines(domain, np.hstack([first, self.words, last]), self.degree)


def mapped_knots(basis: Basis) -> Array:
    """Those of a basis of B-splines, with its repeated ends: rows of two words, on the mapped x."""
    terms = basis.terms
    return np.vstack([terms["centre"], terms["beta"][-1 - terms["grandparent"][0] :]])


def all_knots(basis: Basis) -> Array:
    """The same in x's units, or in seconds."""
    mapped = mapped_knots(basis)
    return ((mapped[:, 0] + basis.input_shift) + mapped[:, 1]) / basis.input_scale


def check_spline_degree(degree: Any) -> int:
    return whole_number(degree, "degree", 0, MAX_SPLINE_DEGREE)


def spline_knots(knots: Data, degree: int) -> SplineKnots:
    values, time_kind = read_knots(knots, MAX_KNOTS)
    words = np.zeros((2, len(values)))
    for knot in values[degree + 1 :][values[degree + 1 :] == values[: -degree - 1]]:
        raise ValueError(
            f"the knot {knot} is there more than degree + 1 = {degree + 1} times, which already "
            "lets the curve jump"
        )
    if len(values):
        row = Columns("knots", (values[None],))  # so that each has an origin of its own
        words[0] = as_floats(row)
        words[1] = as_floats(row, words[0])
    return SplineKnots(values if time_kind else values.astype(float), words, time_kind, degree)


class Quantiles:
    """Knots at equally spaced quantiles of x, over the rows that count."""

    def __init__(self, rows: Observations, domain: Domain) -> None:
        self._inputs = inputs = rows.inputs
        self._origin = 0.0 if inputs.arrays[0].dtype.kind == "f" else domain.low[0]
        x = as_floats(inputs, self._origin)[:, 0]
        if domain.n_obs < len(x):
            x = x[weights_and_kept(rows)[1]]
        x.sort()
        self._sorted, self._is_new = x, np.append(True, x[1:] > x[:-1])
        self.n_distinct = int(np.count_nonzero(self._is_new))

    def knots(self, n: int, degree: int) -> SplineKnots:
        """If ties would make some coincide, they are at quantiles of the distinct values."""
        places = _spaced(self._sorted, n)
        if not (places[1:] > places[:-1]).all():
            places = _spaced(self._sorted[self._is_new], n)
        found = found_knots(self._origin, places[1:-1], self._inputs)
        knots = spline_knots(found.values, degree)
        if not fits_in_floats(self._inputs, self._origin):  # the reported floats may coincide
            knots.words[0], knots.words[1] = found.origin, found.offsets
        return knots


def _spaced(ordered: Array, n: int) -> Array:
    """The ends, and n quantiles between them, interpolated as NumPy's are."""
    below, rest = np.divmod(np.arange(n + 2) * (len(ordered) - 1), n + 1)
    low, high = ordered[below], ordered[below + (rest > 0)]
    return low + (high - low) * (rest / (n + 1))
