"""Figures. Imported only when one is asked for."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from scipy.special import ndtri

from .._data.arrays import DURATION, ZONED
from .._data.schema import Schema
from .._support.types import Array, Fields

MANY = 5_000  # points, past which they are drawn as pixels in one image
LITERAL: Fields = {"parse_math": False, "usetex": False}  # names are text, whatever they hold
N_NAMED = 3  # of the worst rows, in each panel of the diagnostics


class Style(NamedTuple):
    name: str  # the target's
    label: str | None
    color: Any  # None for the axes' next
    band: str | None
    weight: float | None


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _label(ax: Axes, x: str, y: str) -> Axes:
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)
    return ax


def _legend(ax: Axes, n_points: int) -> None:
    """One entry for each label, however many fits are drawn."""
    handles, labels = ax.get_legend_handles_labels()
    entries = dict(zip(labels, handles, strict=True))
    place: Any = "best" if n_points <= MANY else "upper left"  # "best" tests every point
    for text in ax.legend([*entries.values()], [*entries], loc=place).get_texts():
        text.set(**LITERAL)


def _extremes(values: Any, n: int = 100) -> Any:
    present = np.flatnonzero(values == values)
    if len(present) <= 2 * n:
        return present
    return present[np.argpartition(values[present], [n, -n])[np.r_[:n, -n:0]]]


def _points(ax: Axes, x: Any, y: Any, color: Any = "C0", label: str | None = None) -> None:
    if len(x) > MANY:
        alpha = max(0.05, min(0.6, 3e4 / len(x)))
        color = ax.plot(x, y, ",", color=color, alpha=alpha, rasterized=True)[0].get_color()
        outer = np.concatenate([_extremes(x), _extremes(y)])  # a faint pixel would hide these
        x, y = x[outer], y[outer]
    ax.plot(
        x,
        y,
        "o",
        color=color,
        markersize=4 if len(x) < 200 else 2,
        alpha=0.6,
        markeredgewidth=0,
        label=label,
    )


def _shown(seconds: Array, time_kind: str | None) -> Any:
    """As datetimes again, if they were."""
    return seconds if time_kind in (None, DURATION) else (seconds * 1e6).astype("M8[us]")


def _axis_names(schema: Schema) -> list[str]:
    kinds = schema.time_kinds or (None,) * schema.n_inputs
    units = {ZONED: " (UTC)", DURATION: " (s)"}
    return [
        name + units.get(kind or "", "") for name, kind in zip(schema.variables, kinds, strict=True)
    ]


def curve(
    ax: Axes | None,
    schema: Schema,
    style: Style,
    data: tuple[Array, Array],
    line: tuple[Array, Array],
    band: Array | None,
    knots: Array,
) -> Axes:
    """`data` and `line` hold x and y; the band has two columns, along the line."""
    ax, (time_kind, *_) = _axes(ax), schema.time_kinds or (None,)
    grid = _shown(line[0], time_kind)
    _points(ax, _shown(data[0], time_kind), data[1], "0.45")
    points = ax.lines[-1]
    label, prefix = style.label or "fit", f"{style.label}: " if style.label else ""
    color = ax.plot(grid, line[1], color=style.color, label=label)[0].get_color()
    if len(data[0]) <= MANY:  # more would hide a line of their colour
        points.set_color(color)
    if band is not None:
        label = f"{prefix}95% {style.band}"
        ax.fill_between(grid, *band.T, color=color, alpha=0.25, linewidth=0, label=label)
    for j, knot in enumerate(_shown(knots, time_kind)):
        ax.axvline(knot, color=color, linestyle=":", label=None if j else f"{prefix}knots")
    if grid.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    _legend(ax, len(data[0]))
    return _label(ax, _axis_names(schema)[0], style.name)


def contours(
    ax: Axes | None,
    schema: Schema,
    style: Style,
    x: Array,
    grid: Sequence[Array],
    values: Array,
    star: tuple[Array, str] | None,
) -> Axes:
    """`star` is a point to mark, and its label."""
    ax, kinds = _axes(ax), schema.time_kinds or (None, None)
    filled = ax.contourf(*map(_shown, grid, kinds), values, 16)
    ax.figure.colorbar(filled, ax=ax).set_label(style.name, **LITERAL)
    _points(
        ax,
        _shown(x[:, 0], kinds[0]),
        _shown(x[:, 1], kinds[1]),
        "white" if style.color is None else style.color,
    )
    if star:
        place = map(_shown, star[0][:, None], kinds)
        ax.plot(*place, "*", color="red", markeredgecolor="white", markersize=16, label=star[1])
        ax.legend(loc="upper right")
    return _label(ax, *_axis_names(schema))


def against_fitted(ax: Axes | None, style: Style, fitted: Array, observed: Array) -> Axes:
    _points(ax := _axes(ax), fitted, observed, style.color, style.label)
    ax.axline((float(np.nanmean(fitted)),) * 2, slope=1, color="0.45")
    if style.label:
        _legend(ax, len(fitted))
    return _label(ax, f"fitted {style.name}", f"observed {style.name}")


def _name_worst(ax: Axes, x: Array, y: Array, badness: Array, names: Any) -> None:
    """`names` is a pandas index, or None for the positions."""
    present = np.flatnonzero(np.isfinite(x + y) & (badness > 0))
    worst = present[np.argpartition(-badness[present], min(N_NAMED, len(present)) - 1)[:N_NAMED]]
    for row in worst:
        name = str(row if names is None else names[row])
        ax.annotate(
            name,
            (x[row], y[row]),
            (4, 0),
            textcoords="offset points",
            va="center",
            size=8,
            in_layout=False,
            **LITERAL,
        )
    ax.margins(0.08)


def diagnostics(
    fitted: Array, errors: Array, studentized: Array, hats: Array, cooks: Array, names: Any
) -> Figure:
    figure, panels = plt.subplots(2, 2, figsize=(9, 7), layout="constrained")
    spread, normal, leverage, distances = panels.flat
    _points(spread, fitted, errors)
    spread.axhline(0, color="C1")
    _name_worst(spread, fitted, errors, abs(studentized), names)
    _label(spread, "fitted value", "residual")

    present = np.flatnonzero(np.isfinite(studentized))
    order, quantiles = present[studentized[present].argsort()], np.full(len(errors), np.nan)
    ranks = np.arange(m := len(order))
    # The middle of a long Q-Q plot is a solid line; only the tails need every point.
    ranks = ranks[(ranks % (m // 2000 + 1) == 0) | (np.minimum(ranks, m - ranks) < 1000)]
    quantiles[shown := order[ranks]] = ndtri((ranks + 0.5) / m)
    _points(normal, quantiles[shown], studentized[shown])
    normal.axline((0, 0), slope=1, color="C1")
    _name_worst(normal, quantiles, studentized, abs(studentized), names)
    _label(normal, "normal quantile", "studentized residual")

    _points(leverage, hats, studentized)
    leverage.axhline(0, color="C1")
    _name_worst(leverage, hats, studentized, cooks, names)
    _label(leverage, "leverage", "studentized residual")

    _points(distances, positions := np.arange(float(len(cooks))), cooks)
    _name_worst(distances, positions, cooks, cooks, names)
    _label(distances, "row", "Cook's distance")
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
