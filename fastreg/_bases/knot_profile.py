"""The RSS as a function of one knot's place, with every linear term refitted."""

from functools import cached_property
from typing import Any

import numpy as np

from .._native import LINEAR, Columns, Observations, Solution, hinge_products, residuals, terms_at
from .._support.arithmetic import ratio
from .._support.types import Array, Matrix
from .hinges import Shape
from .knot_sample import Sample

MILD_CONDITION = 30  # up to which Z·R⁻¹ in float64 is orthonormal to well within the scan's ridge


def _axes(terms: Columns, solution: Solution) -> Array:
    rows = solution.inverse[solution.kept] * solution.root_scale
    return terms_at(terms, LINEAR[0], solution.scale[: solution.p], 0, rows)


def _orthonormal(terms: Columns, sample: Sample) -> tuple[Array, Array]:
    """Q for the weighted terms, by Cholesky QR; and the weighted residuals of y."""
    y, weights = Columns("y", (sample.y,)), sample.weight_column
    solution = Observations(terms, y, weights, False).solve(LINEAR[0], "qr")
    q, errors = _axes(terms, solution), residuals(solution, terms, y)[:, 0]
    if abs(solution.inverse * solution.norms[: solution.p]).max() > MILD_CONDITION:
        terms = Columns("Q", (q,))
        q = _axes(terms, Observations(terms, y, weights, False).solve(LINEAR[0], "qr"))
    if weights:
        q *= sample.roots[:, None]
        errors *= sample.roots
    return np.ascontiguousarray(q), errors


class Profile:
    """One more knot beside `others`, in a sorted sample. With `sliding`, the others also get a
    step, which to first order lets a continuous knot move.

    Gap i lies between distinct x values i and i + 1. A knot at d past its start adds the hinge
    h − d·s, or for a jump s and h themselves: see `hinge_products`.
    """

    def __init__(
        self, sample: Sample, shape: Shape, others: Array, min_size: int, sliding: bool = False
    ) -> None:
        x, roots = sample.x, sample.roots
        past = x - others[:, None]
        columns: list[Matrix] = [np.broadcast_to(1.0, len(x)), sample.covariates]
        columns += [x - x[len(x) // 2], past.clip(0).T] * shape.degree
        columns += [(past > 0).T] * (shape.jumps or sliding)
        q, errors = _orthonormal(Columns("terms", tuple(columns)), sample)
        self.rss = float(np.einsum("i,i", errors, errors))  # without the knot
        self._products, is_gap = hinge_products(x, roots, q, errors), x[:-1] < x[1:]
        if not is_gap.all():
            self._products = self._products.compress(is_gap, axis=1)
        self.points = np.append(x[:-1][is_gap], x[-1])
        self._sample, self._shape, self._others, self._min_size = sample, shape, others, min_size

    @cached_property
    def allowed(self) -> tuple[Matrix, Matrix]:
        """For each gap, whether min_size lets a knot lie on its start, and inside it."""
        points, others, gaps = self.points, self._others, np.arange(len(self.points) - 1)
        shared = not self._shape.jumps  # a point on a knot counts for both sides
        segments = np.searchsorted(others, points[:-1], "right" if shared else "left")
        starts = np.append(0, np.searchsorted(points, others, "left" if shared else "right"))
        stops = np.append(np.searchsorted(points, others, "right"), len(points))
        has_left = gaps + 1 - starts[segments] >= self._min_size
        spare = stops[segments] - gaps - 1 - self._min_size
        return has_left & (spare + shared >= 0), has_left & (spare >= 0)

    def gain(self, gaps: Any, d: Any) -> Array:
        """The fall in the RSS from a continuous knot at d past the start of these gaps."""
        rh, rs, hh, hs, ss = self._products[:, gaps]
        return _explained(rh - d * rs, hh - d * (2 * hs - d * ss))

    @cached_property
    def peaks(self) -> tuple[Array, Array]:
        """Each gap's best place and its gain, which is −∞ where no knot is allowed."""
        (rh, rs, hh, hs, ss), (on, inside) = self._products, self.allowed
        low, high = self.points[:-1], self.points[1:]
        if self._shape.jumps:
            gains = _explained(rs, ss)
            if self._shape.degree:
                share = np.where(ss > 0, ratio(hs, ss), 0)
                gains += _explained(rh - share * rs, hh - share * hs)
            return self._sample.midway(low, high), np.where(inside, gains, -np.inf)
        # The fit a·h + b·s is a hinge at d = −b/a. Outside the gap, an end is best (Hudson, 1966).
        d = ratio(hs * rh - hh * rs, ss * rh - hs * rs)
        d = np.where(inside & (d > 0) & (low + d < high), d, 0)
        return low + d, np.where(on, self.gain(slice(None), d), -np.inf)

    def best(self) -> tuple[Array, float]:
        """All the knots, with the new one at its best, and their RSS: infinite without room."""
        places, gains = self.peaks
        if not len(gains):
            return self._others, np.inf
        gap = gains.argmax()
        return np.sort(np.append(self._others, places[gap])), self.rss - gains[gap]


def _explained(inner: Array, square: Array) -> Array:
    """(r·c)²/(c·c) for a new column c."""
    return np.where(square > 0, ratio(inner * inner, square), 0)
