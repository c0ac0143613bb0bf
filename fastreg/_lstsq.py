"""`lstsq`, a drop-in for NumPy's."""

from typing import Any, TypeAlias

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import NDArray

from ._arrays import Data, as_array, index_of, refuse_lazy
from ._minimum_norm import shortest, underdetermined
from ._native.basis import MAX_COLUMNS
from ._native.blas import exclusive
from ._native.columns import Columns, Rows, check_aligned
from ._native.dropin import columns_are_comparable, solve_by_svd, solve_tall
from ._warnings import listing, warn

Matrix: TypeAlias = NDArray[Any]
Answer: TypeAlias = tuple[Matrix, Matrix, int, Matrix]

EPSILON, SINGLE_EPSILON = 2.0**-52, 2.0**-23
FLOAT64 = np.dtype(np.float64)
_RANKS = tuple(np.arange(256, dtype=np.int32))  # making a NumPy scalar takes 0.2 µs


def lstsq(a: Data, b: Data, rcond: float | None = None) -> tuple[Matrix, Matrix, np.int32, Matrix]:
    """Return the least-squares solution of ``a @ x = b``, as `numpy.linalg.lstsq` does.

    Parameters
    ----------
    a : array_like
        Shape (m, n), real or complex.
    b : array_like
        Shape (m,) or (m, k).
    rcond : float, optional
        Singular values up to `rcond` times the largest count as zero, as in NumPy. By default a
        column is dependent only if the others explain it to within a few roundings, whatever
        its units and however many rows there are.

    Returns
    -------
    x : ndarray
        The solution; the one of least norm if there are many.
    residuals : ndarray
        Each target's sum of squared residuals; empty if rank < n or m ≤ n.
    rank : int
    s : ndarray
        The singular values of `a`.

    Raises
    ------
    LinAlgError
        For mismatched shapes, and for NaN, infinite or masked cells.

    Warns
    -----
    RankWarning
        If a column is kept that NumPy's default would have dropped for being small.
    """
    if type(a) is type(b) is np.ndarray and a.dtype is b.dtype is FLOAT64:
        matrix, rhs, kinds = a, b, "dd"
    else:
        check_aligned(("a", index_of(a)), ("b", index_of(b)))
        matrix, rhs = _operand(a, "a"), _operand(b, "b")
        kinds = matrix.dtype.char + rhs.dtype.char
    if matrix.ndim != 2 or not 1 <= rhs.ndim <= 2:
        wrong = rhs if matrix.ndim == 2 else matrix
        raise LinAlgError(f"{wrong.ndim}-dimensional array given. Array must be two-dimensional")
    m, n = matrix.shape
    if len(rhs) != m:
        raise LinAlgError(f"Incompatible dimensions: a has {m} rows but b has {len(rhs)}")

    if not (matrix.size and rhs.size):
        x, rss, rank, s = _empty(matrix, rhs, rcond)
    elif m < n or n > MAX_COLUMNS or "D" in kinds or "F" in kinds:
        x, rss, rank, s = _by_lapack(matrix, rhs, rcond)
    else:
        x, rss, rank, s = _by_ladder(matrix, rhs, rcond)
    if rcond is None and rank and s.item(rank - 1) <= EPSILON * (m + n) * s.item(0):
        _warn_of_small_columns(matrix, EPSILON * max(m, n) * s[0])
    if rank < n or m <= n:
        rss = rss[:0]
    if kinds in ("ff", "fF", "Ff", "FF"):
        x = x.astype(np.complex64 if "F" in kinds else np.float32)
        rss, s = rss.astype(np.float32), s.astype(np.float32)
    if type(b) is not np.ndarray and isinstance(b, np.matrix):
        x, rss = b.__array_wrap__(x), b.__array_wrap__(rss)
    return x, rss, _RANKS[rank] if rank < 256 else np.int32(rank), s


def _operand(values: Data, label: str) -> Matrix:
    refuse_lazy(values, label)
    if np.ma.is_masked(values):
        raise LinAlgError(
            f"{label} is masked at row {np.argwhere(values.mask)[0, 0]}; drop that row"
        )
    array = values if type(values) is np.ndarray else None
    if array is None or array.dtype.kind not in "biufc":
        is_complex = np.iscomplexobj(values)
        array, mask, _ = (np.asarray(values), None, None) if is_complex else as_array(values, label)
        if mask is not None:
            return _operand(np.ma.masked_array(array, mask), label)
    if array.dtype.char in "egGmM":
        raise TypeError(f"array type {array.dtype.name} is unsupported in linalg")
    return array


def _refuse_non_finite(a: Matrix, b: Matrix) -> None:
    for label, array in (("a", a), ("b", b)):
        for index in np.argwhere(~np.isfinite(array))[:1]:
            kind = "NaN" if np.isnan(array[tuple(index)]) else "infinite"
            column = f", column {index[1]}" if len(index) > 1 else ""
            raise LinAlgError(f"{label} is {kind} at row {index[0]}{column}; drop or fill that row")


def _empty(a: Matrix, b: Matrix, rcond: float | None) -> Answer:
    _refuse_non_finite(a, b)
    dtype = np.result_type(a, b, np.float64)
    x = np.zeros((a.shape[1], *b.shape[1:]), dtype)
    rss = np.atleast_1d((abs(b.astype(dtype)) ** 2).sum(axis=0))
    if not a.size:
        return x, rss, 0, np.empty(0)
    _, _, rank, s = lstsq(a, np.zeros(len(a)), rcond)
    return x, rss, int(rank), s


def _by_svd(a: Matrix, b: Matrix, rcond: float) -> Answer:
    answer = solve_by_svd(a, b, rcond)
    if answer is None:
        _refuse_non_finite(a, b)
    assert answer is not None
    return answer


def _rounding(a: Matrix) -> float:
    return SINGLE_EPSILON if a.dtype.char in "fF" else EPSILON


def _by_ladder(a: Matrix, b: Matrix, rcond: float | None) -> Answer:
    try:
        solution, x, rss, s = solve_tall(Rows(Columns("a", (a,)), Columns("b", (b,)), None, False))
    except ValueError:
        _refuse_non_finite(a, b)
        raise
    if rcond is None:
        return shortest(solution, x) if solution.deficient else x, rss, solution.rank, s
    cutoff = rcond if 0 < rcond < 1 else EPSILON / 2  # as LAPACK reads it
    if solution.deficient and cutoff < 1000 * _rounding(a):  # the factor has dropped what may count
        return _by_svd(a, b, rcond)
    if s[-1] > cutoff * s[0]:
        return x, rss, len(s), s
    n, scale = len(s), solution.scale
    effects = (solution.effects / scale[n:]).reshape(x.shape)
    x, _, rank, s = _by_svd(solution.factor / scale[:n], effects, rcond)
    return x, rss, rank, s


def _by_lapack(a: Matrix, b: Matrix, rcond: float | None) -> Answer:
    """Wide and complex problems. The plain SVD stands where its rank is beyond doubt."""
    if rcond is not None:
        return _by_svd(a, b, rcond)
    noise = 32 * _rounding(a)
    x, rss, rank, s = answer = _by_svd(a, b, noise)
    if not rank or s[rank - 1] > max(1e-8, 100 * noise) * s[0]:
        if rank == len(s):
            return answer
        if columns_are_comparable(a):  # so what was cut is not a small column
            return answer
    if a.shape[1] <= min(len(a), MAX_COLUMNS // 2):
        x, rss, rank = _as_real(a, b)
        return x, rss, rank, s
    sizes = np.hypot.reduce(abs(a), axis=0, dtype=np.float64)
    with exclusive:
        left, values, _ = np.linalg.svd(a / np.where(sizes > 0, sizes, 1), full_matrices=False)
        rank = int((values > max(3 * _rounding(a), 10 * EPSILON * values[0])).sum())
        onto_range = left[:, :rank].conj().T
        matrix, rhs = onto_range @ a, onto_range @ b
    return underdetermined(matrix, rhs), rss, rank, s


def _as_real(a: Matrix, b: Matrix) -> tuple[Matrix, Matrix, int]:
    """Solve a complex problem on the ladder, with each cell as a real 2 × 2 block."""
    m, n = a.shape
    blocks = np.empty((2, m, n, 2), a.real.dtype if a.dtype.kind in "fc" else np.float64)
    blocks[0, ..., 0] = blocks[1, ..., 1] = a.real
    blocks[0, ..., 1] = blocks[1, ..., 0] = a.imag
    blocks[0, ..., 1] *= -1
    x, rss, rank, _ = _by_ladder(
        blocks.reshape(2 * m, 2 * n), np.concatenate([b.real, b.imag]), None
    )
    return x[::2] + 1j * x[1::2], rss, rank // 2


def _warn_of_small_columns(a: Matrix, cutoff: float) -> None:
    peaks = (
        np.maximum(abs(a.max(axis=0)), abs(a.min(axis=0)))
        if a.dtype.kind == "f"
        else abs(a).max(axis=0)
    )
    suspects = np.flatnonzero((peaks > 0) & (peaks <= cutoff))
    small = [
        f"column {j}" for j in suspects if np.linalg.norm(a[:, j] / peaks[j]) * peaks[j] <= cutoff
    ]
    if small:
        warn(
            f"{listing(small)} of a is so small that NumPy's default would drop it. It is kept: "
            "right if it has small units, wrong if it is rounding noise. "
            f"To drop it, pass rcond={EPSILON * max(a.shape):.3g}"
        )
