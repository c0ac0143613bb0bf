"""Knots beside linear terms Z, whose coefficients γ tie all the segments together.

Given γ, the knots of y − Zγ come from the plain search; given the knots, γ is a linear fit. That
alternation can stall, so on modest samples knots also move, singly and in pairs, with γ refitted.
"""

from collections.abc import Callable
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from .._native import LINEAR, Columns, Observations
from .._support.linalg import product
from .._support.types import Array
from .hinges import Knots, Shape
from .knot_profile import Profile
from .knot_sample import Sample
from .selection import nested_rss

MOVED_ROWS = 20_000  # up to which knots move with γ refitted; each move reads every row
PAIR_TRIALS = 600  # places tried for the first knot of a pair, over all pairs, in a round
PAIR_ROWS = 300_000  # and the rows that those trials may read
N_STARTS = 3  # of the best trials, which are then polished
ROUNDS = 20  # a bound on loops that end sooner when nothing improves
MARGIN = 1e-12  # of the RSS, within which a gain may be rounding

Placement = tuple[Array, float]  # the knots and their RSS


class Refit(NamedTuple):
    rss: float
    moved_rss: float  # after a step of Newton's method in continuous knots; 0 if unknown
    slopes: Array  # γ after that step


class CovariateSearch:
    """`plain(y, count)` finds the knots of another y, without covariates."""

    def __init__(
        self, sample: Sample, shape: Shape, min_size: int, plain: Callable[[Array, int], Array]
    ) -> None:
        self._sample, self._shape, self._min_size, self._plain = sample, shape, min_size, plain
        inputs = Columns("x", (sample.x, sample.covariates))
        self._rows = Observations(inputs, Columns("y", (sample.y,)), sample.weight_column, False)
        self._domain = self._rows.domain()
        self._refits: dict[bytes, Refit] = {}

    def best(self, count: int) -> Placement:
        sample, m = self._sample, len(self._sample.x)
        if count == 0:
            return self._appraised(np.empty(0))
        if count == 1:
            return self._alternated(self._appraised(self._profile(np.empty(0)).best()[0]))
        # Differences of neighbouring rows lose the curve, whatever its knots (Yatchew, 1997).
        changes = [Columns("", (np.diff(v, axis=0),)) for v in (sample.covariates, sample.y)]
        slopes = Observations(changes[0], changes[1], None, False).solve(LINEAR[0]).report(True)[0]
        found = self._alternated(self._given(slopes, count))
        if m > MOVED_ROWS:
            return found
        found = self._polished(found)
        for _ in range(ROUNDS):
            trial = min(map(self._polished, self._pair_moves(found[0])), key=_rss, default=found)
            if not _is_better(trial, found):
                break
            found = trial
        return found

    def _profile(self, others: Array) -> Profile:
        return Profile(self._sample, self._shape, others, self._min_size)

    def _fit(self, places: Array) -> Refit:
        if (key := places.tobytes()) not in self._refits:
            self._refits[key] = self._solved(Knots(places, 0, places, None), not self._shape.jumps)
        return self._refits[key]

    def _solved(self, knots: Knots, moving: bool) -> Refit:
        """Moving knots get a step each, as last terms, so that one solve gives both RSS."""
        basis = knots.tangent(self._domain) if moving else knots.basis(self._domain, self._shape)
        solution = self._rows.solve(basis, "qr")
        stop = solution.p - moving * len(knots.values)
        if moving and not solution.kept[:stop].all():  # a step may have taken a hinge's place
            return self._solved(knots, False)
        rss = nested_rss(solution)[:, 0] * (solution.target_unit / solution.root_scale) ** 2
        slopes = solution.report(True)[0][stop - self._sample.covariates.shape[1] : stop]
        return Refit(rss[stop - 1], rss[-1] if moving else 0, slopes)

    def _appraised(self, knots: Array) -> Placement:
        return knots, self._fit(knots).rss

    def _given(self, slopes: Array, count: int) -> Placement:
        rest = self._sample.y - product(self._sample.covariates, slopes)
        return self._appraised(self._plain(rest, count))

    def _alternated(self, found: Placement) -> Placement:
        """On many rows, a gain far below one row's variance is not worth another search."""
        m = len(self._sample.x)
        margin = 0.01 / m if m > MOVED_ROWS else MARGIN
        for _ in range(ROUNDS):
            rss, moved_rss, slopes = self._fit(found[0])
            if m > MOVED_ROWS and rss - moved_rss < margin * rss:
                break
            trial = self._given(slopes, len(found[0]))
            is_worth_more, found = _is_better(trial, found, margin), min(found, trial, key=_rss)
            if not is_worth_more:
                break
        return found

    def _polished(self, found: Placement) -> Placement:
        for _ in range(ROUNDS):
            before = found
            for j in range(len(found[0])):
                knots, rss = self._profile(np.delete(found[0], j)).best()
                if _is_better((knots, rss), found):
                    found = min(found, self._appraised(knots), key=_rss)
            if found is before:
                break
            found = self._alternated(found)
        return found

    def _pair_moves(self, knots: Array) -> list[Placement]:
        """Take out each pair, put one back all along a grid, and the other at its best."""
        n_places = min(PAIR_TRIALS, PAIR_ROWS // len(self._sample.x)) // comb(len(knots), 2)
        trials: dict[bytes, Placement] = {}
        for pair in combinations(range(len(knots)), 2) if n_places else ():
            others = np.delete(knots, pair)
            profile = self._profile(others)
            (on, inside), points = profile.allowed, profile.points
            places = self._sample.midway(points[:-1], points[1:])[inside]
            if not self._shape.jumps:
                places = np.union1d(places, points[:-1][on])
            stride = len(places) // n_places + 1
            for place in places[stride // 2 :: stride]:
                trial = self._profile(np.sort(np.append(others, place))).best()
                gaps = np.searchsorted(points, trial[0], "right").tobytes()
                trials[gaps] = min(trial, trials.get(gaps, trial), key=_rss)
        best = sorted(trials.values(), key=_rss)[:N_STARTS]
        return [self._appraised(trial) for trial, rss in best if rss < np.inf]


def _rss(placement: Placement) -> float:
    return placement[1]


def _is_better(trial: Placement, found: Placement, margin: float = MARGIN) -> bool:
    return trial[1] < found[1] * (1 - margin)
