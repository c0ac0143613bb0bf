"""Finding knots, and how many."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._data.inputs import select
from .._native import LINEAR, Observations, Rows, SortedPoints, best_knots
from .._support.types import Array, Matrix
from .covariate_search import CovariateSearch, Placement
from .hinges import Knots, Shape, found_knots
from .jump_search import partitions
from .knot_sample import Sample
from .selection import lowest_bic


class KnotSearch(NamedTuple):
    """What to look for: the one count of knots, or the best of several."""

    shape: Shape
    counts: range
    min_size: int

    def sample(self, rows: Rows) -> Sample:
        """Without the covariates that are aliased before any knot, as they are no parameters."""
        sample, n = Sample.of(rows), rows.inputs.n_columns
        if n == 1:
            return sample
        terms = select(rows.inputs, range(1 - self.shape.degree, n))
        unbroken = Observations(terms, rows.targets, rows.weights, rows.drop)
        kept = unbroken.solve(LINEAR[1], factor_only=True).kept[1 - n :]
        return sample if kept.all() else sample._replace(covariates=sample.covariates[:, kept])

    def knots(self, rows: Rows) -> Knots:
        """Those of lowest BIC, among the counts that the points have room for."""
        sample = self.sample(rows)
        points = sample.points(self.min_size)
        floor, found = sample.floor(points), []
        for placement in self.placements(sample, points):
            found.append(placement)
            if placement[1] <= floor:
                break
        sizes = self.n_parameters(sample, np.array(self.counts[: len(found)]))
        best = lowest_bic(np.array([[rss] for _, rss in found]), floor, sizes, len(sample.order))
        return found_knots(sample.x_origin, found[best][0] * sample.x_unit, rows.inputs)

    def n_parameters(self, sample: Sample, counts: Matrix) -> Matrix:
        """The coefficients, and each knot's place."""
        degree, jumps = self.shape
        return 1 + degree + sample.covariates.shape[1] + counts * (1 + degree + jumps)

    def placements(self, sample: Sample, points: SortedPoints) -> Iterator[Placement]:
        """The best knots for each count that has room, and their RSS."""
        counts, shared = self.counts, not self.shape.jumps  # a point on a knot counts twice
        room = (len(points) - shared) // (self.min_size - shared) - 1
        if counts[0] > room:
            raise ValueError(
                f"too many knots for the points: {counts[0]} knots with min_size={self.min_size} "
                f"need {(counts[0] + 1) * (self.min_size - shared) + shared} distinct x values, "
                f"and there are {len(points)}"
            )
        counts = counts[: room + 1 - counts[0]]
        if not sample.covariates.shape[1]:
            return self._plain(sample, points, counts)

        def plain(y: Array, count: int) -> Array:
            rest = sample._replace(y=y).points(self.min_size)
            return next(self._plain(sample, rest, range(count, count + 1)))[0]

        return map(CovariateSearch(sample, self.shape, self.min_size, plain).best, counts)

    def _plain(self, sample: Sample, points: SortedPoints, counts: range) -> Iterator[Placement]:
        if not self.shape.jumps:
            yield from (best_knots(points, count) for count in counts)
            return
        for cuts, rss in partitions(points, counts, not self.shape.degree):
            if not rss < np.inf:
                raise ValueError(
                    "x or the weights span too many orders of magnitude for a knot search"
                )
            yield sample.midway(np.array(points.x_at(cuts - 1)), np.array(points.x_at(cuts))), rss
