"""Refinement of a decomposition's answer, by passes over the rows: x += (aᴴa)⁺ aᴴ(b − ax)."""

import numpy as np

from .._native import ERROR_BOUNDS, Columns, Observations, gradient_at, norms
from .._support.arithmetic import EPSILON
from .._support.types import Array, Matrix
from .contract import Answer
from .decomposition import Decomposition, rotated, spanned, svd_rounding

TOLERANCE, STATISTIC_TOLERANCE, EXTENDED_ERROR = ERROR_BOUNDS
BACKWARD_ERROR = 8 * EPSILON  # of QR, in the largest column: twice the most that the zoo shows
MAX_STEPS = 8  # which reach the tolerance if each gains two digits


def _columns(matrix: Matrix, label: str) -> Columns:
    """In place, with each complex column as its real part, then its imaginary part."""
    if matrix.dtype.kind != "c":
        return Columns(label, (matrix,))
    real = matrix.real.dtype
    if matrix.strides[1] == matrix.itemsize:
        return Columns(label, (matrix.view(real),))
    return Columns(label, tuple(matrix.T[..., None].view(real)))


def real_rows(a: Matrix, b: Matrix) -> Observations:
    return Observations(_columns(a, "a"), _columns(b, "b"), None, False)


def gradient_of(rows: Observations, parts: Matrix) -> tuple[Matrix, Array]:
    """aᴴr and rᴴr for r = b − ax, where x is the sum of two parts: (2, n, k)."""
    coef = parts.transpose(0, 2, 1)
    if coef.dtype.kind != "c":
        sums = gradient_at(rows, coef)[0]
        return sums[:, :-1].T, sums[:, -1]
    _, k, n = coef.shape
    pairs = np.empty((2, k, 2, n), complex)  # Re(ax) and Im(ax), from the pairs of columns
    pairs[:, :, 0] = coef.conj()
    pairs[:, :, 1] = 1j * pairs[:, :, 0]
    sums = gradient_at(rows, pairs.view(float).reshape(2, 2 * k, 2 * n))
    halves = sums[..., :-1].view(complex).conj()  # aᴴRe(r) and aᴴIm(r), which cancel part by part
    gradient = (halves[:, ::2] + 1j * halves[:, 1::2]).sum(axis=0)
    return gradient.T, sums[0, ::2, -1] + sums[0, 1::2, -1]


def is_accurate(parts: Decomposition, answer: Answer) -> bool:
    """Whether the answer keeps the promises as it is, by Wedin's bound."""
    x, _, rank, values = answer
    misfit, least = norms(parts.effects[rank:]), values[rank - 1]
    size, error = norms(parts.sizes[:, None] * x), BACKWARD_ERROR * parts.sizes.max() ** 2
    is_met = (least * norms(x) + misfit) * error < TOLERANCE * size * least**2
    if len(parts.a) > len(x) == rank:  # the RSS is returned
        is_met &= svd_rounding(len(parts.a)) * size <= STATISTIC_TOLERANCE * misfit
    return bool(is_met.all())


def refined(parts: Decomposition, answer: Answer, inverse_norm: float) -> Answer | None:
    """The answer to 13 digits, for a decomposition of its own rank; None if they are out of reach.

    With x and the gradient in double-double, a step that changes the fit by h leaves about εκh of
    error in the fit (Björck, 1987), and εκ²h in x. Here κ is ‖a⁺‖ for columns of unit length.
    """
    (m, n), rows = parts.a.shape, real_rows(parts.a, parts.b)
    rate, x = svd_rounding(m) * inverse_norm, np.array([answer.x, 0 * answer.x])
    if answer.rank < n:
        if (BACKWARD_ERROR * inverse_norm) ** 2 > TOLERANCE:
            return None
        x[0] += _towards_row_space(parts, answer.x)
    for _ in range(MAX_STEPS):
        gradient, squares = gradient_of(rows, x)
        effects = parts.divided(rotated(parts.right, gradient), True)
        step = parts.in_row_space(parts.divided(effects)) + x[1]
        total = x[0] + step
        x[0], x[1] = total, step - (total - x[0])
        change, size = norms(effects), norms(parts.sizes[:, None] * total)
        rss = np.maximum(squares - change**2, 0)
        if (EXTENDED_ERROR * inverse_norm**2 * np.sqrt(rss) > TOLERANCE * size).any():
            return None
        is_done = rate * inverse_norm * change <= TOLERANCE * size
        if m > n == answer.rank:  # the RSS is returned
            rss[squares <= (100 * EXTENDED_ERROR * size) ** 2] = 0
            is_done &= rate * change**2 <= STATISTIC_TOLERANCE * rss + (EXTENDED_ERROR * size) ** 2
        if is_done.all():
            return answer._replace(x=np.ascontiguousarray(total), rss=rss)
    return None


def _towards_row_space(parts: Decomposition, x: Matrix) -> Matrix:
    """V spans a's rows only to εκ. With y = UT⁻ᴴVᴴx, aᴴy is near x and exactly in their span, so
    what V leaves of their difference is x's error, to (εκ)²."""
    y = spanned(parts.left, parts.divided(rotated(parts.right, x), True), len(parts.a))
    gap = gradient_of(real_rows(parts.a, y), np.zeros((2, *x.shape), x.dtype))[0] - x
    return gap - parts.in_row_space(rotated(parts.right, gap))
