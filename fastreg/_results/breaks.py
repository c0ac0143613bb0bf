"""Inference on searched knots: whether they are there, and where they may be."""

import math
from zlib import crc32

import numpy as np

from .._bases.hinges import Shape
from .._bases.knot_profile import Profile
from .._bases.knot_sample import Sample
from .._bases.knot_search import KnotSearch
from .._bases.selection import bic_penalty
from .._support.types import Array
from .significance import critical_t, f_pvalues

N_DRAWS = 199  # so that 1%, 5% and 10% are attainable p-values
ENOUGH = 20  # draws that beat the data, after which p is known to be over 10%
RESOLVED = 1e-13  # of a profile's peak: a smaller fall is its rounding
HALVINGS = 53  # of a gap, to find an interval's end


def break_pvalue(sample: Sample, search: KnotSearch) -> float:
    """The chance that the search gains as much on normal noise as on this sorted sample.

    Without knots, a ratio of RSS depends neither on the coefficients nor on σ. So searches of pure
    noise give an exact Monte Carlo test, which may stop early (Besag and Clifford, 1991).
    """
    m, points = len(sample.x), sample.points(search.min_size)
    counts = np.arange(max(search.counts[0], 1), search.counts.stop)
    counts = counts[search.n_parameters(sample, counts) < m]
    if not len(counts):
        return np.nan
    sizes, null_size = search.n_parameters(sample, counts), search.n_parameters(sample, np.array(0))
    # A choice among counts is a part of the search, so each pays its penalty.
    penalties = bic_penalty(sizes, m) / m
    unbroken = search._replace(counts=range(1))
    broken = search._replace(counts=range(counts[0], counts[-1] + 1))

    def score(rows: Sample) -> float:
        """The greatest fall in log RSS, less its penalty."""
        points = rows.points(search.min_size)
        floor = rows.floor(points)
        (null, *rss) = (
            math.log(max(rss, floor))
            for models in (unbroken, broken)
            for _, rss in models.placements(rows, points)
        )
        return max(null - a - b for a, b in zip(rss, penalties.tolist(), strict=False))

    observed = score(sample)
    # Bonferroni's bound: a fit is at best that of separate segments with the same cuts.
    df = counts * (search.shape.degree + 1)
    rest = m - null_size - df
    f = np.expm1(observed + penalties).clip(0) * rest / df
    bound = sum(
        f_pvalues(f[i], df[i], rest[i]) * min(math.comb(len(points) - 1, count), 1e308)
        for i, count in enumerate(counts.tolist())
    )
    if bound < 1 / (N_DRAWS + 1):
        return float(bound)

    # One seed for all data would repeat its luck in every test on the same x.
    rng, n_beaten = np.random.default_rng(crc32(f"{observed + penalties[0]:.5e}".encode())), 0
    roots = sample.roots
    for n_drawn in range(1, N_DRAWS + 1):
        n_beaten += (
            score(sample._replace(y=rng.standard_normal(m) / roots, rounding=1e-300)) >= observed
        )
        if n_beaten == ENOUGH:
            return ENOUGH / n_drawn
    return (n_beaten + 1) / (N_DRAWS + 1)


def knot_intervals(
    sample: Sample, shape: Shape, knots: Array, min_size: int, df: int, level: float
) -> Array:
    """For each knot, the span of the places between its neighbours that a likelihood-ratio test
    accepts, in a sorted sample."""
    limit = critical_t(df, level) ** 2
    if shape.jumps:
        # Twice the log-likelihood is a random walk on each side of a jump (Siegmund, 1988).
        limit = df * np.expm1(-2 * np.log1p(-np.sqrt(level)) / df)
    ends, neighbours = np.empty((len(knots), 2)), np.r_[-np.inf, knots, np.inf]
    for j in range(len(knots)):
        profile = Profile(sample, shape, np.delete(knots, j), min_size, sliding=True)
        (places, gains), points = profile.peaks, profile.points
        gains = np.where((neighbours[j] < places) & (places < neighbours[j + 2]), gains, -np.inf)
        own = np.searchsorted(points, knots[j], "right") - 1
        peak = gains[own] if shape.jumps else profile.gain(own, knots[j] - points[own])
        least = float(
            peak - max((profile.rss - peak) * limit / df, sample.rounding + RESOLVED * peak)
        )
        accepted = np.append(np.flatnonzero(gains > least), own)
        first, last = accepted.min(), accepted.max()
        if shape.jumps:
            ends[j] = points[first], points[last + 1]
            continue
        _, inside = profile.allowed
        low, high = (places[gap] if gains[gap] > least else knots[j] for gap in (first, last))
        if low == points[first] or profile.gain(first, 0) > least:  # it reaches the gap before
            low, first = points[first], first - inside[first - 1]
        ends[j, 0] = _crossing(profile, first, low, points[first], least)
        ends[j, 1] = _crossing(profile, last, high, points[last + inside[last]], least)
    return ends


def _crossing(profile: Profile, gap: int, accepted: float, outer: float, least: float) -> float:
    """The place in a gap, on the way to its outer end, where the gain falls to `least`."""
    for _ in range(HALVINGS):
        middle = (accepted + outer) / 2
        if profile.gain(gap, middle - profile.points[gap]) > least:
            accepted = middle
        else:
            outer = middle
    return accepted
