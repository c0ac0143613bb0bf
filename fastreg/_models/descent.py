"""Linear regression by gradient descent."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from numbers import Real
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal, NoReturn, cast

import numpy as np

from .._data.inputs import count_terms, observe
from .._native.descent.objective import Objective
from .._native.descent.steps import Descent
from .._native.rows.basis import LINEAR
from .._native.rows.columns import Rows
from .._native.solve.solver import Solution, solve
from .._present import display as _display
from .._present.tables import Summary
from .._results.estimates import PerTarget
from .._results.fit import Fit
from .._results.inference import ratio
from .._results.model import Model, Schema
from .._support.linalg import product, singular_values
from .._support.options import whole_number
from .._support.state import read_only
from .._support.types import Array, Data
from .._support.warnings import ConvergenceWarning, warn

if TYPE_CHECKING:
    from matplotlib.axes import Axes


MOST_CONFIRMED = 2000  # terms; past them a factor can cost more than the whole descent


def _needs_a_factor(fit: object) -> NoReturn:
    """Not available from gradient descent."""
    raise AttributeError("a DescentFit has estimates and predictions only; use ols for inference")


class DescentFit(Fit):
    """The result of `gradient_descent`. It has estimates and predictions, and no inference.

    Attributes
    ----------
    loss_history : ndarray
        S(w)/(2m) at the start and after each step.
    n_iter : int
        The number of steps taken.
    converged : bool
        Whether the stopping rule was met.
    learning_rate : float
        The one given; or the one chosen, which applies to the standardised columns with momentum
        and cannot be passed back as `learning_rate`.
    """

    __module__ = "fastreg"

    loss_history: Array
    n_iter: int
    converged: bool
    learning_rate: float
    _total: Array  # the sum of squares to explain, in the solver's units
    _automatic: bool
    _stored = (
        "coef",
        "loss_history",
        "n_iter",
        "converged",
        "learning_rate",
        "_total",
        "_automatic",
    )

    _refused: Any = property(_needs_a_factor)
    stderr = cov = tvalues = pvalues = fvalue = f_pvalue = loglik = aic = bic = _refused
    conf_int = anova = interval = influence = rank = cond = aliased = plot_diagnostics = _refused

    @property
    def method(self) -> str:
        """``"gradient descent"``."""
        return "gradient descent"

    @cached_property
    def _unexplained(self) -> Array:
        return ratio(self._model.solution.rss, np.where(self._total, self._total, np.nan))

    @cached_property
    def r2(self) -> PerTarget:
        """R², uncentred if no term is constant; NaN if y has no variation to explain."""
        return self._by_target(1 - self._unexplained)

    def summary(self) -> Summary:
        """Return the coefficients and how the descent ended."""
        ending = f"{'Converged' if self.converged else 'Stopped'} after {self.n_iter:,} steps"
        rate = "learning rate" + " (for the standardised columns, with momentum)" * self._automatic
        statistics = [
            {"RSS": self.rss, _display.r2_label(self): self.r2},
            {rate: self.learning_rate},
        ]
        return _display.describe(self, {"coef": self.coef}, statistics, [ending])

    def __repr__(self) -> str:
        return repr(self.summary())

    def plot_loss(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the loss against the step, and return the axes. Needs matplotlib."""
        from .._present.plots import plot_loss

        return plot_loss(self.loss_history, ax)


class _Run:
    """A descent, and the conversions between the user's units and those of Z."""

    def __init__(
        self, rows: Rows, objective: Objective, start: Array, rate: float, tol: float
    ) -> None:
        """`start` has shape (k, p). A rate of 0 means automatic."""
        self.rows, self.solution, self.weight = rows, objective.solution, objective.total_weight
        self.automatic, p = not rate, start.shape[1]
        self.scale, self.target_scale = self.solution.scale[:p], self.solution.scale[p:]
        self.shift, self.target_shift = self.solution.shift[:p], self.solution.shift[p:]
        means, deviations = objective.columns_summary()
        self.total = self.centred_total = deviations[p:] ** 2 * self.weight
        self.basis, self.constant = LINEAR[p - rows.inputs.n_columns], 0
        self.tol, self.precomputed = tol, objective.precomputed
        if not self.basis.intercept:
            self._look_for_a_constant()

        sizes = self.solution.sizes / self.weight**0.5
        epsilons = np.append([0] * (p - rows.inputs.n_columns), rows.inputs.epsilons)
        # A column that varies only by rounding is not stretched, and so barely takes part.
        spreads = np.where(deviations[:p] > 3 * epsilons * sizes[:p], deviations[:p], sizes[:p])
        standard = 1 / np.where(spreads > 0, spreads, 1), means
        if self.automatic:
            frame, sizes = standard, self.solution.norms / self.weight**0.5
            x = start / self.scale * self.target_scale[:, None]
            x[:, 0] += (product(x, self.shift) - self.target_shift) + (
                product(x, means[:p]) - means[p:]
            )
            x /= frame[0]
        else:
            frame, x = (1 / self.scale, -self.solution.shift), start * self.target_scale[:, None]
        self.descent = Descent(
            objective, frame, standard, np.append(sizes, deviations[p:]), x, rate, tol
        )
        self.history, self.n_iter = [self.descent.position()[1][None]], 0

    def _in_units(self, squares: Array, other: Solution) -> Array:
        """The targets' sums of squares, from another solution's units to this one's."""
        scale = self.target_scale / other.scale[-len(squares) :]
        return squares * (scale * self.solution.root_scale / other.root_scale) ** 2

    def _look_for_a_constant(self) -> None:
        """A constant column counts as an intercept, about which y's variation is measured."""
        centred, n = Objective(self.rows, True, False), self.rows.inputs.n_columns
        deviations = centred.columns_summary()[1][1:]
        squares = deviations[n:] ** 2 * centred.total_weight
        self.centred_total = self._in_units(squares, centred.solution)
        constants = np.flatnonzero(deviations[:n] < 1e-16 * abs(centred.solution.shift[1 : n + 1]))
        self.constant = int(constants[0]) if len(constants) else -1
        self.total = self.centred_total if len(constants) else self.total

    @cached_property
    def _least_rss(self) -> Array:
        least = self.solution if self.precomputed else solve(self.rows, self.basis)
        return self._in_units(least.rss, least)

    def _has_arrived(self, closely: bool) -> bool:
        """Along nearly collinear columns the gradient is tiny however far there is to go, so only
        the least RSS itself can confirm that a small gradient is the end. The tolerance refers to
        y's spread; but one wild cell can make that dwarf the RSS, so `closely` refers to both."""
        u, rss = self.descent.position()
        p = u.shape[1]
        excess = np.sqrt(rss) - 1e-14 * product(abs(u), self.solution.sizes[:p])  # of rounding
        if (excess <= 0).all() or (not self.precomputed and p > MOST_CONFIRMED):
            return True
        least, slack = self._least_rss, (1000 * self.tol) ** 2 * self.centred_total
        if closely:
            is_noisy = least > 1e-28 * self.centred_total
            slack = np.where(is_noisy, np.minimum(slack, 1e8 * self.tol * least), slack)
        return bool((excess <= np.sqrt(least * (1 + max(self.tol, 1e-7)) + slack)).all())

    def _shaped(self, values: Array) -> Any:
        return read_only(values[..., 0][()] if self.rows.targets.flat else values)

    def coef(self) -> Array:
        scaled = self.descent.x
        if self.automatic:
            scaled = self.descent.position()[0]
            scaled[:, 0] += self.target_shift - product(scaled, self.shift)
            scaled *= self.scale
        return self._shaped(scaled.T / self.target_scale)

    def losses(self, rss: Array) -> Array:
        with np.errstate(over="ignore"):
            return self._shaped(rss / (2 * self.weight) / self.target_scale / self.target_scale)

    def _step(self, max_iter: int, callback: Callable[..., object] | None, bar: Any) -> bool:
        descent, stride = self.descent, 10**5
        if callback:
            stride = 1
        elif bar is not None:  # a few hundred updates, and several a second
            stride = max(
                1, min(max_iter // 200, 10**8 // self.rows.inputs.n_rows // len(self.scale))
            )
        while self.n_iter < max_iter and not (descent.converged or descent.diverged):
            rss = descent.advance(min(stride, max_iter - self.n_iter))
            self.history.append(rss)
            self.n_iter += len(rss)
            if bar is not None:
                bar.update(len(rss))
            if (
                callback
                and not descent.diverged
                and callback(self.n_iter, self.coef(), self.losses(rss[0]))
            ):
                return True
        return False

    def go(self, max_iter: int, callback: Callable[..., object] | None, bar: Any) -> bool:
        """Step until something ends the run. Return whether that was the callback."""
        self.converged = False
        while True:
            stopped = self._step(max_iter, callback, bar)
            is_there = self.descent.converged and self._has_arrived(closely=True)
            if self.descent.converged or self.converged:
                self.converged = is_there or self._has_arrived(closely=False)
            if stopped or is_there or not (self.descent.converged and self.descent.tighten()):
                return stopped

    def result(self) -> DescentFit:
        u, rss = self.descent.position()
        reached = SimpleNamespace(
            coef=np.array([u, 0 * u]), rss=rss, rank=u.shape[1], kept=np.ones(u.shape[1], bool)
        )
        reached.constant = self.constant
        for name in ("n_obs", "n_dropped", "norms", "root_scale", "scale", "shift"):
            setattr(reached, name, getattr(self.solution, name))
        fit = DescentFit.__new__(DescentFit)
        fit.__dict__.update(
            _schema=Schema(*self.rows.schema()),
            _model=Model(self.basis, cast(Solution, reached)),
            _total=self.total,
            coef=self.coef(),
            loss_history=self.losses(np.concatenate(self.history)),
            n_iter=self.n_iter,
            converged=self.converged,
            _automatic=self.automatic,
            learning_rate=self.descent.rate,
        )
        return fit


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
    return start.reshape(p, k).T.copy()


def _precomputes(choice: object, m: int, p: int, max_iter: int) -> bool:
    if isinstance(choice, bool | np.bool_):
        return bool(choice)
    if choice != "auto":
        raise ValueError(f"precompute must be True, False or 'auto', not {choice!r}")
    # Costs in reads of one column. Arithmetic in cache runs about ten times as fast as a read.
    return (1 + p / 20) * m + p * p / 10 + 3 * p * max_iter < (m + 100) * max_iter


def _refuse_rate(
    rows: Rows, intercept: bool, rate: float, total_weight: float, root_scale: float
) -> NoReturn:
    solution = solve(rows, LINEAR[intercept], factor_only=True)
    factor = solution.factor * (root_scale / solution.root_scale)
    factor += np.outer(factor[:, 0], solution.shift[: len(factor)])
    with np.errstate(all="ignore"):
        stable = 2 * total_weight / singular_values(factor / solution.scale[: len(factor)])[0] ** 2
    raise ValueError(
        f"gradient descent diverges with learning_rate={rate:g}: the largest stable learning rate "
        f"for this data is {stable:.6g}. Use a smaller one, or learning_rate='auto'"
    )


def gradient_descent(
    X: Data,
    y: Data,
    *,
    intercept: bool = True,
    weights: Data = None,
    missing: str = "raise",
    learning_rate: float | Literal["auto"] = "auto",
    max_iter: int = 10_000,
    tol: float = 1e-10,
    initial: Data = None,
    precompute: bool | Literal["auto"] = "auto",
    callback: Callable[[int, Array, Any], object] | None = None,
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
    objective = Objective(
        rows, intercept, _precomputes(precompute, rows.inputs.n_rows, p, max_iter)
    )
    run = _Run(rows, objective, start, rate, tol)
    with _progress_bar(max_iter) if progress else nullcontext() as bar:
        stopped = run.go(max_iter, callback, bar)
    if run.descent.diverged:
        _refuse_rate(rows, intercept, run.descent.rate, run.weight, run.solution.root_scale)
    if run.descent.converged and not (run.converged or stopped):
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
    return run.result()


def _progress_bar(total: int) -> Any:
    from tqdm.auto import tqdm

    return tqdm(total=total, unit="step")
