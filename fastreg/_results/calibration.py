"""Reading a monotone curve backwards: the x at which it, and its prediction band, meet a value."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from .._support.types import Array

Curve: TypeAlias = Callable[[Array], Array]

INNER_STEPS = 2048
OUTWARD = 2.0 ** np.arange(-10, 60, 1 / 16)  # multiples of the data's range, beyond each end
CHORDS, HALVINGS = 12, 64
LARGEST = 1e300  # of heights, so that the band about them is finite too


def _roots(rising: Curve, levels: Array, brackets: Array, gaps: Array) -> Array:
    """Where a function meets each level, given x on both sides and its gaps there, each (2, m). The
    Illinois rule (Dowell and Jarratt, 1971) ends in a few steps, or else halving does."""
    (a, b), (gap_a, gap_b), found = brackets, gaps, np.empty(len(levels))
    rows, resolution = np.arange(len(levels)), 2 * np.spacing(abs(brackets).max(axis=0))
    for step in range(CHORDS + HALVINGS):
        with np.errstate(all="ignore"):
            share = gap_b / (gap_b - gap_a)
        share = np.where((step < CHORDS) & (share > 0) & (share <= 1), share, 0.5 * (gap_b != 0))
        found[rows] = x = b + (a - b) * share
        if not (goes_on := abs(x - b) > resolution).any():
            break
        rows, resolution, x, a, b, gap_a, gap_b = (
            values[goes_on] for values in (rows, resolution, x, a, b, gap_a, gap_b)
        )
        gap = rising(x) - levels[rows]
        crossed = (gap < 0) != (gap_b < 0)
        a, gap_a, b, gap_b = np.where(crossed, b, a), np.where(crossed, gap_b, gap_a / 2), x, gap
    return found


class Calibration:
    """A curve on a grid over the whole stretch around the data on which it is monotone."""

    def __init__(self, curve: Curve, grid: Array) -> None:
        inner = grid[~np.isnan(grid)]
        heights, (low, high) = curve(inner), inner[[0, -1]]
        if np.isnan(heights).any():
            raise ValueError("the data does not determine the curve, as a term is aliased")
        rounding, rise = 8 * np.spacing(abs(heights).max()), heights[-1] - heights[0]
        self._curve, self._sign = curve, 1 if rise > 0 else -1
        steps = self._sign * np.diff(heights)
        if (steps < -rounding).any():
            turn = inner[max((steps < -rounding).argmax(), (steps > 0).argmax())]
            raise ValueError(f"the curve is not monotone over the data: it turns near {turn:.6g}")
        if abs(rise) <= rounding or np.median(steps) <= 0:
            raise ValueError(
                "the curve is not monotone over the data: it is level, in whole or in part"
            )
        left, right = (self._onward(*end, high - low) for end in ((low, -1), (high, 1)))
        self._ends, self._rounding = inner[[0, -1]], rounding
        self._grid = np.concatenate([left[::-1], inner, right])

    def _rising(self, x: Array) -> Array:
        return self._sign * self._curve(x)

    def _onward(self, end: float, direction: int, width: float) -> Array:
        """The grid beyond one end of the data, until the curve turns or overflows."""
        with np.errstate(over="ignore", invalid="ignore"):
            x = end + direction * width * np.append(0, OUTWARD)
            x = x[np.isfinite(x)]
            heights = direction * self._rising(x)
            rounding = 8 * np.spacing(abs(heights[1:]))
            goes_on = (np.diff(heights) >= -rounding) & (abs(heights[1:]) < LARGEST)
        return x[1:] if goes_on.all() else x[1 : goes_on.argmin()]

    def _crossings(self, rising: Curve, levels: Array, is_last: bool) -> Array:
        """Where a function last rises to each level, or first passes it; ±∞ if off the grid."""
        grid, heights = self._grid, rising(self._grid)
        if is_last:
            places = np.searchsorted(np.fmin.accumulate(heights[::-1])[::-1], levels, "left")
        else:
            places = np.searchsorted(np.fmax.accumulate(heights), levels, "right")
        ends = np.array([(places - 1).clip(0), places.clip(max=len(grid) - 1)])
        found = _roots(rising, levels, grid[ends], heights[ends] - levels)
        return np.where(places == 0, -np.inf, np.where(places == len(grid), np.inf, found))

    def _limits(self, levels: Array, margin: Curve, is_straight: bool) -> Array:
        """The ends of the run of x, about each estimate, over which the band holds the reading. If
        a line's slope may be 0, the band holds it again far off on both sides (Fieller)."""
        ends = self._grid[[0, -1]]
        if np.isnan(margin(self._grid)).all():
            return np.full((len(levels), 2), np.nan)
        if is_straight and margin(ends).sum() >= np.ptp(self._curve(ends)):
            return np.full((len(levels), 2), [-np.inf, np.inf])
        low = self._crossings(lambda x: self._rising(x) + margin(x), levels, True)
        high = self._crossings(lambda x: self._rising(x) - margin(x), levels, False)
        return np.column_stack([low, high])

    def table(
        self,
        readings: Array,
        weights: Array,
        margin: Callable[[float, Array], Array],
        is_straight: bool,
    ) -> Array:
        """Rows of (estimate, low, high). `margin(weight, x)` is half the band's width."""
        levels, table = self._sign * readings, np.full((len(readings), 3), np.nan)
        estimates = self._crossings(self._rising, levels, True)
        for end, height in zip(self._ends, self._rising(self._ends), strict=True):
            estimates[np.isinf(estimates) & (abs(levels - height) <= self._rounding)] = end
        is_met = np.isfinite(estimates)
        table[is_met, 0] = estimates[is_met]
        for weight in np.unique(weights[is_met & (weights >= 0)]):
            own = is_met & (weights == weight)
            table[own, 1:] = self._limits(levels[own], partial(margin, weight), is_straight)
        return table
