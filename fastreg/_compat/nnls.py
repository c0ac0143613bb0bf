"""`nnls`, a drop-in for SciPy's."""

from typing import Any

import numpy as np

from .._native import Columns, Rows, solve_nonnegative, view
from .._support.arithmetic import row_norms
from .._support.linalg import product
from .._support.types import Array, Data

WIDE = 500  # columns, past which twice as many as the rows are taken a few at a time
TARGETS_AT_ONCE = 1024  # whose rows and sums stay in the cache


def _as_real(values: Data, label: str) -> Array:
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise TypeError(f"{label} must be real, not complex")
    return array if array.dtype == float else array.astype(float)


def _solve(A: Array, b: Array) -> tuple[Array, Array]:
    inputs, targets = view(A, "A") or Columns("A", (A,)), view(b, "b") or Columns("b", (b,))
    return solve_nonnegative(Rows(inputs, targets, None, False))


def _solve_in_groups(A: Array, b: Array, step: int) -> tuple[Array, Array]:
    try:
        parts = [_solve(A, b[:, start : start + step]) for start in range(0, b.shape[1], step)]
    except ValueError:
        return _solve(A, b)  # whose error counts b's columns from the first
    return np.concatenate([x for x, _ in parts]), np.concatenate([norms for _, norms in parts])


def _solve_wide(A: Array, b: Array) -> tuple[Array, float]:
    """Column generation: at most m columns are in use at the optimum. Solve on those in use and the
    m that pull hardest, for as long as that lowers the residual."""
    lengths = row_norms(A.T)
    lengths[lengths == 0] = 1
    used, x, norm = np.empty(0, int), np.empty(0), float(row_norms(b))
    while norm:
        pulls = product((b - product(A[:, used], x)) / norm, A) / lengths
        pulls[used] = np.inf
        chosen = np.sort(np.argsort(-pulls, kind="stable")[: len(used) + max(len(b), 64)])
        (coef,), (new_norm,) = _solve(A[:, chosen], b)
        if not new_norm < norm:
            break
        used, x, norm = chosen[coef > 0], coef[coef > 0], new_norm
    whole = np.zeros(A.shape[1])
    whole[used] = x
    return whole, norm


def nnls(A: Data, b: Data, *, maxiter: int | None = None) -> tuple[Array, Any]:
    """Minimise ‖Ax − b‖ over x ≥ 0, as `scipy.optimize.nnls` does.

    Parameters
    ----------
    A : array_like
        Shape (m, n), of any rank.
    b : array_like
        Shape (m,), or (m, k) for k problems. As in SciPy, (m, 1) counts as (m,).
    maxiter : int, optional
        Accepted and ignored: the search always runs to the optimum.

    Returns
    -------
    x : ndarray
        Shape (n,) or (n, k).
    rnorm : float or ndarray
        ‖Ax − b‖.

    Examples
    --------
    >>> nnls([[1, 0], [0, 1]], [2, -1])
    (array([2., 0.]), 1.0)
    """
    A, b = _as_real(A, "A"), _as_real(b, "b")
    if A.ndim != 2:
        raise ValueError(f"A must have two dimensions, not shape {A.shape}")
    m, n = A.shape
    if b.ndim not in (1, 2) or len(b) != m:
        raise ValueError(f"b must have shape ({m},) or ({m}, k), to go with A, not {b.shape}")
    if A.size and b.size and n <= max(2 * m, WIDE):
        step = max(TARGETS_AT_ONCE, 32 * n)  # so that summing A again costs little
        x, norms = _solve_in_groups(A, b, step) if b.size > m * step else _solve(A, b)
    else:
        if not (np.isfinite(A).all() and np.isfinite(b).all()):
            raise ValueError("A and b must not hold NaN or infinity")
        targets = np.atleast_2d(b.T)
        x, norms = np.zeros((len(targets), n)), row_norms(targets)
        for t, target in enumerate(targets if A.size else ()):
            x[t], norms[t] = _solve_wide(A, target)
    return (x[0], norms.item()) if len(x) == 1 else (x.T, norms)
