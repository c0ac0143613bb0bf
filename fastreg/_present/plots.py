"""Figures. Imported only when one is asked for."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from scipy.special import ndtri

from .._data.arrays import DURATION
from .._data.inputs import as_columns, as_floats
from .._models.descent import DescentFit
from .._models.piecewise import PiecewiseFit
from .._models.polynomial import PolynomialFit
from .._native.rows.columns import Columns, Rows
from .._results.fit import Fit
from .._results.inference import bounds
from .._support.types import Array, Data

MANY = 5_000  # points, past which they are drawn as pixels in one image
LITERAL: dict[str, Any] = {
    "parse_math": False,
    "usetex": False,
}  # names are text, whatever they hold


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _label(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)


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


def _shown(values: Array, columns: Columns, j: int) -> Any:
    """Seconds as datetimes again, where column j held them."""
    if not columns.clocks or columns.clocks[j] in (None, DURATION):
        return values
    return (values * 1e6).astype("M8[us]")


def _fitted(fit: Fit, inputs: Columns, target: int) -> Array:
    values = fit._model.predict(inputs)[:, target]
    if fit._deficient:
        values[fit._model.breaks_aliases(inputs)] = np.nan
    return values


def _curve(fit: Fit, inputs: Columns, y: Data, ax: Axes, target: int) -> None:
    x = as_floats(inputs)[:, 0]
    knots = (
        as_floats(Columns("knots", (fit.knots,)))[:, 0] if isinstance(fit, PiecewiseFit) else x[:0]
    )
    grid = np.union1d(np.linspace(np.nanmin(x), np.nanmax(x), 400), knots)
    at, shown = Columns("x", (grid,)), _shown(grid, inputs, 0)
    values = _fitted(fit, at, target)
    _points(ax, _shown(x, inputs, 0), y)
    ax.plot(shown, values, color="C1", label="fit")
    if not isinstance(fit, DescentFit):
        band = bounds(values, fit._mean_stderr(at)[:, target], fit.df_resid, 0.95)
        ax.fill_between(shown, *band.T, color="C1", alpha=0.25, linewidth=0, label="95% confidence")
    for j, knot in enumerate(_shown(knots, inputs, 0)):
        ax.axvline(knot, color="0.4", linestyle=":", label=None if j else "knots")
    if shown.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    ax.legend(loc="best" if len(x) <= MANY else "upper left")  # "best" tests every point


def _contours(fit: PolynomialFit, inputs: Columns, ax: Axes, target: int, name: str) -> None:
    x = as_floats(inputs)
    low, high = np.nanmin(x, axis=0), np.nanmax(x, axis=0)
    low, high = low - (high - low) / 25, high + (high - low) / 25
    across, up = np.meshgrid(*np.linspace(low, high, 120).T)
    values = _fitted(fit, Columns("x", (across.ravel(), up.ravel())), target).reshape(up.shape)
    filled = ax.contourf(_shown(across, inputs, 0), _shown(up, inputs, 1), values, 16)
    ax.figure.colorbar(filled, ax=ax).set_label(name, **LITERAL)
    _points(ax, _shown(x[:, 0], inputs, 0), _shown(x[:, 1], inputs, 1), "white")
    if fit.degree == 2 and not fit.aliased:
        point = fit.stationary_point(target)
        if ((low <= point.location) & (point.location <= high)).all():
            place = [_shown(point.location[j : j + 1], inputs, j) for j in (0, 1)]
            ax.plot(
                *place, "*", color="red", markeredgecolor="white", markersize=16, label=point.kind
            )
            ax.legend(loc="upper right")


def plot_fit(fit: Fit, X: Data, y: Data, ax: Axes | None, target: int) -> Axes:
    inputs, targets = fit._schema.match(X), as_columns(y, "y", fit._schema.targets)
    Rows(inputs, targets, None, True)  # checks that they belong together
    observed, names = as_floats(targets)[:, target], fit._schema.variables
    name, ax = fit._schema.targets[target] if fit._schema.targets else "y", _axes(ax)
    if len(names) == 1:
        _curve(fit, inputs, observed, ax, target)
        _label(ax, names[0], name)
    elif len(names) == 2 and isinstance(fit, PolynomialFit):
        _contours(fit, inputs, ax, target, name)
        _label(ax, *names)
    else:
        fitted = _fitted(fit, inputs, target)
        _points(ax, fitted, observed)
        ax.axline((float(np.nanmean(fitted)),) * 2, slope=1, color="C1")
        _label(ax, f"fitted {name}", f"observed {name}")
    return ax


def plot_diagnostics(fit: Fit, X: Data, y: Data, weights: Data, target: int) -> Figure:
    influence = fit.influence(X, y, weights)
    studentized = influence.studentized.reshape(len(influence.leverage), -1)[:, target]
    figure, (spread, normal, leverage) = plt.subplots(1, 3, figsize=(12, 3.8), layout="constrained")

    residuals = fit.residuals(X, y).reshape(len(studentized), -1)[:, target]
    _points(spread, _fitted(fit, fit._schema.match(X), target), residuals)
    spread.axhline(0, color="C1")
    _label(spread, "fitted value", "residual")

    ordered = np.sort(studentized[np.isfinite(studentized)])
    ranks = np.arange(m := len(ordered))
    # The middle of a long Q-Q plot is a solid line; only the tails need every point.
    ranks = ranks[(ranks % (m // 2000 + 1) == 0) | (np.minimum(ranks, m - ranks) < 1000)]
    _points(normal, ndtri((ranks + 0.5) / m), ordered[ranks])
    normal.axline((0, 0), slope=1, color="C1")
    _label(normal, "normal quantile", "studentized residual")

    _points(leverage, influence.leverage, studentized)
    leverage.axhline(0, color="C1")
    _label(leverage, "leverage", "studentized residual")
    return figure


def plot_loss(losses: Array, ax: Axes | None) -> Axes:
    ax = _axes(ax)
    ax.plot(losses)
    if (losses > 0).any():
        ax.set_yscale("log", nonpositive="mask")
    _label(ax, "step", "loss")
    return ax
