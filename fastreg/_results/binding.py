"""Inference given the constraints that bind. They leave the coefficients w + Dv, where D has a
column for each free direction, and v is an ordinary regression on the columns Z · D."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

import numpy as np

from .._data.region import row_names
from .._native import HOLD_AT_LOW, HOLD_PARKED, LINEAR, Columns, Observations, residuals, terms_at
from .._support.arithmetic import row_norms
from .._support.linalg import product, solve_square, svd, triangle_of
from .._support.types import Array, Matrix
from .covariance import Covariance
from .covariance.root import Root
from .influence import Fitted
from .significance import wald

LEAST_FREEDOM = 1e-12  # of the terms that a hypothesis combines: less is their rounding


class Binding(TypedDict):
    """Each array's first axis is the targets'."""

    sides: Matrix  # how each term, and then each constraint's row, is held
    n_free: Matrix
    axes: Array  # D, padded with zeros to (p, p). DᵀZᵀZD = I
    user_axes: Array  # the same for the user's coefficients
    pins: NotRequired[Array]  # for all targets: a row of inputs and y for each


def names_of(chosen: Matrix, terms: Sequence[str]) -> tuple[str, ...]:
    names = [*terms, *row_names(0, len(chosen) - len(terms))]
    return tuple(names[c] for c in np.flatnonzero(chosen))


def active_names(binding: Binding, terms: Sequence[str]) -> list[tuple[str, ...]]:
    return [names_of(sides >= HOLD_AT_LOW, terms) for sides in binding["sides"]]


def aliased_terms(binding: Binding) -> Matrix:
    """(k, p): those that neither the data nor the constraints determine."""
    return binding["sides"][:, : binding["axes"].shape[1]] == HOLD_PARKED


def fixed_terms(binding: Binding) -> Matrix:
    """(k, p): those that the data does not move."""
    return np.count_nonzero(binding["user_axes"], axis=2) == 0


def reduced(binding: Binding, fitted: Fitted, t: int) -> Fitted:
    """The regression on Z · D that has target t's residuals. It holds those columns in memory."""
    solution, _, rows, _ = fitted
    p, n_free = solution.p, binding["n_free"][t]
    frame = solution.basis, solution.scale[:p], solution.shift[:p]
    columns = terms_at(rows.inputs, *frame, binding["axes"][t, :, :n_free].T)
    y = residuals(solution, rows.inputs, rows.targets)[:, t]
    # Some signal spares the ladder a search for the digits of coefficients that are 0.
    with np.errstate(invalid="ignore"):
        y = y + columns[:, 0] * (np.sqrt(solution.rss[t]) * solution.target_unit[t])
    own = Observations(Columns("X", (columns,)), Columns("y", (y,)), rows.weights, True)
    fit = own.solve(LINEAR[0])
    return Fitted(fit, fit, own, solution.n_obs - int(n_free))


def conditional_root(binding: Binding, estimator: Covariance, fitted: Fitted) -> Root:
    """Any covariance, from that of each target's reduced regression."""
    solution, df = fitted.solution, None
    k, p = solution.n_targets, solution.p
    parts, unseen = np.zeros((k, p, 2, p)), np.zeros(p, bool)
    for t in np.flatnonzero(binding["n_free"]):
        inner, n = reduced(binding, fitted, int(t)), binding["n_free"][t]
        root, inner_unseen, mapped, df = estimator.root(inner)
        mapped = inner.solution.to_user(root) if mapped is None else mapped
        if solution.rss[t] or not inner.df_resid:
            parts[t, :n, : mapped.shape[2] // n, :n] = mapped.reshape(n, -1, n)
        if inner_unseen is not None:
            unseen |= binding["user_axes"][t, :, :n][:, inner_unseen].any(axis=1)
    roots = parts[:, :, : 1 + parts[:, :, 1].any()].reshape(k, p, -1)
    roots /= solution.target_unit[:, None, None]
    return Root(
        product(binding["axes"], roots),
        unseen if unseen.any() else None,
        product(binding["user_axes"], roots),
        df,
    )


def conditional_wald(
    binding: Binding, root: Array, deviation: Array, matrix: Array, gaps: Array
) -> Array:
    """For each target, the F of the gaps matrix · coef − values, given the user's root. It is NaN
    if what binds already fixes some combination of the rows."""
    f, used = np.full(len(root), np.nan), matrix.any(axis=0)
    for t, axes in enumerate(binding["user_axes"]):
        rows, spread = product(matrix, axes), product(matrix[:, used], root[t, used])
        sizes = product(abs(matrix), row_norms(axes))[:, None]
        if not (sizes.all() and np.isfinite(spread).all()):
            continue
        if svd(rows / sizes, compute_uv=False)[-1] > LEAST_FREEDOM:
            classical = triangle_of(rows.T).T
            scores, spread = solve_square(classical, gaps[:, [t]]), solve_square(classical, spread)
            f[t] = wald(scores, spread[None], len(axes), len(matrix), deviation[[t]])[0]
    return f
