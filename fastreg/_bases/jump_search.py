"""Where separately fitted segments should end."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from .._native import SortedPoints, best_cuts, farthest_block
from .._support.types import Matrix

EXACT_POINTS = 10_000  # up to which every cut is tried, at quadratic cost
GRID = 512  # cuts beyond that
ROUNDS = 20  # a bound on a loop that ends sooner when nothing improves
STRIDE = 8  # each finer grid divides a step of the last into this many

Partition = tuple[Matrix, float]  # the index of each later segment's first point, and the RSS


def partitions(points: SortedPoints, counts: range, level: bool) -> Iterator[Partition]:
    """The best for each count of cuts. Segments are constants if `level`, and otherwise lines."""
    n = len(points)
    if n <= EXACT_POINTS or counts[-1] <= 1:
        yield from best_cuts(points, np.arange(n + 1), counts[-1], level)[counts[0] :]
        return
    for count in counts:
        if count <= 1:
            yield from partitions(points, range(count, count + 1), level)
        else:
            yield _on_grids(points, count, level)


def _on_grids(points: SortedPoints, count: int, level: bool) -> Partition:
    """Choose afresh among a shifted grid and finer ones about the cuts, while that gains."""
    n = len(points)
    step = n // GRID
    strides = STRIDE ** np.arange(1 + int(np.log(step) / np.log(STRIDE)))
    nearby = np.outer(strides, np.arange(-STRIDE, STRIDE + 1)).ravel()

    def best_among(*lists: Matrix) -> Partition:
        cuts = np.unique(np.concatenate([[0, n], *lists], axis=None).clip(0, n))
        return best_cuts(points, cuts, count, level)[count]

    # Equal segments are always allowed, however tight min_size is.
    cuts, rss = best_among(np.arange(0, n, step), np.arange(count + 1) * n // (count + 1))
    strays = _strays(points, cuts, step, level)
    for turn in range(1, ROUNDS):
        grid = np.arange(int(turn * 0.618034 % 1 * step), n, step)
        trial, lower = best_among(grid, strays, cuts[:, None] + nearby)
        if not lower < rss * (1 - 1e-13):
            break
        cuts, rss = _moved_singly(points, trial, 2 * step, level), lower
    return best_among(cuts)


def _strays(points: SortedPoints, cuts: Matrix, step: int, level: bool) -> Matrix:
    """Cuts about each segment's oddest stretches that are short enough to hide inside a grid."""
    found = []
    for width in (4**power for power in range(1 + int(np.log(step) / np.log(4)))):
        for start, stop in pairwise([0, *cuts, len(points)]):
            first = farthest_block(points, start, stop, width, level)
            found.append(first + np.arange(-2, 5) * max(width // 2, 1))
    return np.concatenate(found)


def _moved_singly(points: SortedPoints, cuts: Matrix, reach: int, level: bool) -> Matrix:
    """Give each cut in turn its best place within reach."""
    ends = np.r_[0, cuts, len(points)]
    for j in range(1, len(ends) - 1):
        before, cut, after = ends[j - 1 : j + 2]
        places = np.r_[before, max(before + 1, cut - reach) : min(after, cut + reach), after]
        (ends[j],), _ = best_cuts(points, places, 1, level)[1]
    return ends[1:-1]
