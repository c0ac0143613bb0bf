"""Linear regression by gradient descent."""

from collections.abc import Callable
from contextlib import nullcontext
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np

from .._data.inputs import count_terms, observe
from .._native import LINEAR, Descent
from .._results.descent import DescentFit
from .._support.options import Missing, whole_number
from .._support.state import read_only
from .._support.types import Array, Data, PerTarget
from .._support.warnings import ConvergenceWarning, warn

Callback: TypeAlias = Callable[[int, Array, PerTarget], object]


class _Run:
    """The steps of a descent, with its history, its callback and its progress bar."""

    def __init__(self, descent: Descent, flat: bool) -> None:
        self.descent, self.flat = descent, flat
        self.history, self.n_iter, self.converged = [descent.rss[None]], 0, False

    def shaped(self, values: Array) -> Any:
        return read_only(values[..., 0][()] if self.flat else values)

    def _step(self, max_iter: int, stride: int, callback: Callback | None, bar: Any) -> bool:
        descent = self.descent
        while self.n_iter < max_iter and not (descent.converged or descent.diverged):
            rss = descent.advance(min(stride, max_iter - self.n_iter))
            self.history.append(rss)
            self.n_iter += len(rss)
            if bar is not None:
                bar.update(len(rss))
            if callback and not descent.diverged:
                coef, loss = self.shaped(descent.coef()), self.shaped(descent.losses(rss[0]))
                if callback(self.n_iter, coef, loss):
                    return True
        return False

    def go(self, max_iter: int, stride: int, callback: Callback | None, bar: Any) -> bool:
        """Step until something ends the run. Return whether that was the callback."""
        descent = self.descent
        while True:
            stopped = self._step(max_iter, stride, callback, bar)
            is_there = descent.converged and descent.has_arrived(closely=True)
            if descent.converged or self.converged:
                self.converged = is_there or descent.has_arrived(closely=False)
            if stopped or is_there or not (descent.converged and descent.tighten()):
                return stopped


def _positive(value: Any, name: str, or_zero: bool = False) -> float:
    valid = isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < np.inf
    if not valid or not (value or or_zero):
        wanted = "a finite number, 0 or more" if or_zero else "a positive number or 'auto'"
        raise ValueError(f"{name} must be {wanted}, not {value!r}")
    return float(value)


def _starting_point(initial: Data, p: int, k: int, flat: bool) -> Array:
    if initial is None:
        return np.zeros((k, p))
    start, shape = np.array(initial, float), (p,) if flat else (p, k)
    if start.shape != shape or not np.isfinite(start).all():
        raise ValueError(
            f"initial must hold finite coefficients of shape {shape}, any intercept first; "
            f"it has shape {start.shape}"
        )
    return start.reshape(p, k).T


def _precomputes(choice: object, m: int, p: int, max_iter: int) -> bool:
    if isinstance(choice, bool | np.bool_):
        return bool(choice)
    if choice != "auto":
        raise ValueError(f"precompute must be True, False or 'auto', not {choice!r}")
    # Costs in reads of one column. Arithmetic in cache runs about ten times as fast as a read.
    return (1 + p / 20) * m + p * p / 10 + 3 * p * max_iter < (m + 100) * max_iter


def gradient_descent(
    X: Data,
    y: Data,
    *,
    intercept: bool = True,
    weights: Data = None,
    missing: Missing = "raise",
    learning_rate: float | Literal["auto"] = "auto",
    max_iter: int = 10_000,
    tol: float = 1e-10,
    initial: Data = None,
    precompute: bool | Literal["auto"] = "auto",
    callback: Callback | None = None,
    progress: bool = False,
) -> DescentFit:
    """Minimise L(w) = S(w)/(2m) by gradient descent, where m is the sum of the weights.

    Parameters
    ----------
    X, y, intercept, weights, missing
        As for `ols`.
    learning_rate : float or "auto"
        A number α gives exactly the steps w ← w − α∇L. ``"auto"`` standardises the columns,
        takes its step from their spectrum, and adds restarted momentum.
    max_iter : int
        The most steps.
    tol : float
        Stop when the gradient for the standardised columns is this small beside the deviation
        of y, or is only rounding, and the RSS is then found to be the least. 0 runs exactly
        `max_iter` steps and does not warn.
    initial : array_like, optional
        The starting coefficients, shaped as `coef`; zeros by default.
    precompute : bool or "auto"
        Step on the p × p factor instead of reading X each time. The iterates are the same.
    callback : callable, optional
        ``callback(step, coef, loss)`` is called after each step, and may return True to stop.
    progress : bool
        Show a tqdm bar.

    Returns
    -------
    DescentFit

    Raises
    ------
    ValueError
        If the descent diverges. The message names the largest stable learning rate.

    Warns
    -----
    ConvergenceWarning
        If `max_iter` steps were not enough, or the columns are too collinear for descent.
    """
    automatic = isinstance(learning_rate, str) and learning_rate == "auto"
    rate = 0.0 if automatic else _positive(learning_rate, "learning_rate")
    max_iter, tol = whole_number(max_iter, "max_iter", 0), _positive(tol, "tol", or_zero=True)
    rows, intercept = observe(X, y, weights, missing), bool(intercept)
    p, k, flat = count_terms(rows, intercept), rows.targets.n_columns, rows.targets.flat
    start = _starting_point(initial, p, k, flat)
    m = rows.inputs.n_rows
    precomputed = _precomputes(precompute, m, p, max_iter)
    run = _Run(descent := Descent(rows, LINEAR[intercept], precomputed, start, rate, tol), flat)
    # A bar gets a few hundred updates, and several a second.
    stride = max(1, min(max_iter // 200, 10**8 // m // (p + k))) if progress else 10**5
    with _progress_bar(max_iter) if progress else nullcontext() as bar:
        stopped = run.go(max_iter, 1 if callback else stride, callback, bar)
    if descent.diverged:
        raise ValueError(
            f"gradient descent diverges with learning_rate={descent.rate:g}: the largest stable "
            f"learning rate for this data is {descent.largest_stable_rate():.6g}. "
            "Use a smaller one, or learning_rate='auto'"
        )
    if descent.converged and not (run.converged or stopped):
        warn(
            "gradient descent stalled far from the least RSS: the columns are so nearly collinear "
            "that the gradient is lost in rounding; use ols",
            ConvergenceWarning,
        )
    elif tol and not (run.converged or stopped):
        warn(
            f"gradient descent did not converge in max_iter={max_iter} steps; allow more, "
            + ("or use ols" if automatic else "or use learning_rate='auto'"),
            ConvergenceWarning,
        )
    fit = DescentFit.__new__(DescentFit)
    fit.__dict__.update(
        _described=rows.schema(),
        _solution=descent.coefficients(),
        coef=run.shaped(descent.coef()),
        loss_history=run.shaped(descent.losses(np.concatenate(run.history))),
        n_iter=run.n_iter,
        converged=run.converged,
        _automatic=automatic,
        learning_rate=descent.rate,
    )
    return fit


def _progress_bar(total: int) -> Any:
    from tqdm.auto import tqdm

    return tqdm(total=total, unit="step")
