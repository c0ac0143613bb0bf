"""Figures. Imported only when one is asked for."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from scipy.special import ndtri

from .._data.arrays import DURATION
from .._data.schema import Schema
from .._support.types import Array, Fields

MANY = 5_000  # points, past which they are drawn as pixels in one image
LITERAL: Fields = {"parse_math": False, "usetex": False}  # names are text, whatever they hold


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _label(ax: Axes, x: str, y: str) -> Axes:
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)
    return ax


def _extremes(values: Any, n: int = 100) -> Any:
    present = np.flatnonzero(values == values)
    if len(present) <= 2 * n:
        return present
    return present[np.argpartition(values[present], [n, -n])[np.r_[:n, -n:0]]]


def _points(ax: Axes, x: Any, y: Any, color: str = "C0") -> None:
    if len(x) > MANY:
        ax.plot(x, y, ",", color=color, alpha=max(0.05, min(0.6, 3e4 / len(x))), rasterized=True)
        outer = np.concatenate([_extremes(x), _extremes(y)])  # a faint pixel would hide these
        x, y = x[outer], y[outer]
    ax.plot(
        x, y, "o", color=color, markersize=4 if len(x) < 200 else 2, alpha=0.6, markeredgewidth=0
    )


def _shown(seconds: Array, time_kind: str | None) -> Any:
    """As datetimes again, if they were."""
    return seconds if time_kind in (None, DURATION) else (seconds * 1e6).astype("M8[us]")


def curve(
    ax: Axes | None,
    schema: Schema,
    name: str,
    data: tuple[Array, Array],
    line: tuple[Array, Array],
    band: Array | None,
    knots: Array,
) -> Axes:
    """`data` and `line` hold x and y; the band has two columns, along the line."""
    ax, (time_kind,) = _axes(ax), schema.time_kinds or (None,)
    grid = _shown(line[0], time_kind)
    _points(ax, _shown(data[0], time_kind), data[1])
    ax.plot(grid, line[1], color="C1", label="fit")
    if band is not None:
        ax.fill_between(grid, *band.T, color="C1", alpha=0.25, linewidth=0, label="95% confidence")
    for j, knot in enumerate(_shown(knots, time_kind)):
        ax.axvline(knot, color="0.4", linestyle=":", label=None if j else "knots")
    if grid.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    ax.legend(loc="best" if len(data[0]) <= MANY else "upper left")  # "best" tests every point
    return _label(ax, schema.variables[0], name)


def contours(
    ax: Axes | None,
    schema: Schema,
    name: str,
    x: Array,
    grid: Sequence[Array],
    values: Array,
    star: tuple[Array, str] | None,
) -> Axes:
    """`star` is a point to mark, and its label."""
    ax, kinds = _axes(ax), schema.time_kinds or (None, None)
    filled = ax.contourf(*map(_shown, grid, kinds), values, 16)
    ax.figure.colorbar(filled, ax=ax).set_label(name, **LITERAL)
    _points(ax, _shown(x[:, 0], kinds[0]), _shown(x[:, 1], kinds[1]), "white")
    if star:
        place = map(_shown, star[0][:, None], kinds)
        ax.plot(*place, "*", color="red", markeredgecolor="white", markersize=16, label=star[1])
        ax.legend(loc="upper right")
    return _label(ax, *schema.variables)


def against_fitted(ax: Axes | None, name: str, fitted: Array, observed: Array) -> Axes:
    _points(ax := _axes(ax), fitted, observed)
    ax.axline((float(np.nanmean(fitted)),) * 2, slope=1, color="C1")
    return _label(ax, f"fitted {name}", f"observed {name}")


def diagnostics(fitted: Array, errors: Array, studentized: Array, hats: Array) -> Figure:
    figure, (spread, normal, leverage) = plt.subplots(1, 3, figsize=(12, 3.8), layout="constrained")
    _points(spread, fitted, errors)
    spread.axhline(0, color="C1")
    _label(spread, "fitted value", "residual")

    ordered = np.sort(studentized[np.isfinite(studentized)])
    ranks = np.arange(m := len(ordered))
    # The middle of a long Q-Q plot is a solid line; only the tails need every point.
    ranks = ranks[(ranks % (m // 2000 + 1) == 0) | (np.minimum(ranks, m - ranks) < 1000)]
    _points(normal, ndtri((ranks + 0.5) / m), ordered[ranks])
    normal.axline((0, 0), slope=1, color="C1")
    _label(normal, "normal quantile", "studentized residual")

    _points(leverage, hats, studentized)
    leverage.axhline(0, color="C1")
    _label(leverage, "leverage", "studentized residual")
    return figure


def loss(ax: Axes | None, losses: Array) -> Axes:
    ax = _axes(ax)
    ax.plot(losses)
    if (losses > 0).any():
        ax.set_yscale("log", nonpositive="mask")
    return _label(ax, "step", "loss")


def cross_validation(ax: Axes | None, alphas: Array, errors: Array, chosen: float) -> Axes:
    ax, order = _axes(ax), np.argsort(alphas)
    ax.plot(alphas[order], errors[order], "o-", markersize=4)
    ax.axvline(chosen, color="C1", linestyle=":", label=f"alpha = {chosen:.3g}")
    if alphas.all():
        ax.set_xscale("log")
    elif alphas.any():
        ax.set_xscale("symlog", linthresh=alphas[alphas > 0].min())
    ax.legend()
    return _label(ax, "alpha", "leave-one-out error")
