"""The truncated SVD's answer, from QR factorisations and no singular vectors.

QR takes a tall matrix, or a wide one's adjoint, to a triangle. If that is nearly singular, pivoted
QR and then LQ give Stewart's QLP decomposition (1999), whose diagonal tracks the singular values.
Where they have a gap, the block before it solves the problem. Otherwise LAPACK's SVD does, on as
much of the triangle as is more than rounding.
"""

from functools import cached_property
from typing import Self

import numpy as np

from .._native import (
    QR,
    are_in_range,
    count_pivots,
    divide,
    norms,
    scaled_inverse_norm,
    singular_values,
    solve_by_svd,
)
from .._support.arithmetic import EPSILON
from .._support.types import Array, Matrix

REGULAR_PIVOT = 1e-11  # of its column: with a smaller one, full rank is too unlikely to try first
SOUND_PIVOT = 1e-4  # of its column: columns with larger ones need no pivoting to show the rank
N_PROBED = 24  # columns that cost a square matrix 1% to factor twice, if it has five times as many
FAINT = 1e-12  # of the largest column: a smaller one is near that column's rounding …
LEAST_ROUNDING = 1e-19  # … and one under this is too small to be that rounding
TIE = 3 * EPSILON  # of the largest singular value: two stable methods differ by less in small ones

Truncation = tuple[Matrix, Array, int, Array]  # x, the RSS at full rank, the rank, singular values


def svd_rounding(n_rows: int) -> float:
    """The error to allow for in LAPACK's singular values, relative to the largest."""
    return EPSILON * (4 + n_rows**0.5)


def rotated(factors: list[QR], columns: Matrix) -> Matrix:
    """Qᴴ · columns, for Q the product of the factors' own."""
    columns = np.array(columns, complex if columns.dtype.kind == "c" else float, order="F")
    for factor in factors:
        factor.rotate(columns, True)
    return columns


def spanned(factors: list[QR], weights: Matrix, length: int) -> Matrix:
    """The combinations of Q's first columns, which have this length."""
    columns = np.zeros((length, weights.shape[1]), weights.dtype, "F")
    columns[: len(weights)] = weights
    for factor in reversed(factors):
        factor.rotate(columns, False)
    return columns


def _adjoint(matrix: Matrix) -> Matrix:
    return matrix.T.conj() if matrix.dtype.kind == "c" else matrix.T


def _is_regular(triangle: Matrix, of_largest: float = 0) -> bool:
    return count_pivots(triangle, REGULAR_PIVOT, of_largest) == len(triangle)


class Decomposition:
    """a ≈ UTVᴴ, beside targets b that are real if a is. U and V are the first columns of the
    products of `left` and `right`. T is `triangle`, or its adjoint if there is a `right`.
    Truncating changes them, so it is done once. `effects` then holds Uᴴb, over the rest of b."""

    def __init__(self, a: Matrix, b: Matrix, sizes: Array, target_sizes: Array) -> None:
        self.a, self.b, self.sizes, self.target_sizes = a, b, sizes, target_sizes
        self.left: list[QR] = []
        self.right: list[QR] = []
        self.pivoted_rows: Matrix | None = None
        m, n = a.shape
        if 5 * N_PROBED <= n <= m < 1.25 * n and not _is_regular(QR(a[:, :N_PROBED]).factor()):
            self.triangle, self.is_regular = a, False  # QR would leave pivoting as much to do
            return
        first = QR(_adjoint(a) if m < n else a)
        (self.right if m < n else self.left).append(first)
        self.triangle = first.factor()
        self.is_regular = _is_regular(self.triangle)

    @classmethod
    def of(cls, a: Matrix, b: Matrix) -> Self | None:
        """None if a is zero, or a column is not finite or needs scaling."""
        b = b.reshape(len(b), -1)
        sizes, target_sizes = norms(a), norms(b)
        if not (are_in_range(sizes) and are_in_range(target_sizes) and np.count_nonzero(sizes)):
            return None
        return cls(a, b.astype(complex) if a.dtype.kind == "c" else b, sizes, target_sizes)

    @cached_property
    def singular(self) -> Array:
        """Of a regular matrix."""
        return singular_values(self.triangle)

    @cached_property
    def inverse_norm(self) -> float:
        """‖a⁺‖_F once the columns of a tall, regular matrix have unit length."""
        return scaled_inverse_norm(self.triangle)

    def has_full_rank(self, cutoff: float) -> bool:
        if not (self.is_regular and _is_regular(self.triangle, cutoff)):
            return False
        return self.singular.item(-1) > (cutoff + TIE) * self.singular.item(0)

    def divided(self, coordinates: Matrix, by_adjoint: bool = False) -> Matrix:
        """T⁻¹ or T⁻ᴴ times the first coordinates."""
        quotient = np.array(coordinates[: len(self.triangle)], order="F")
        divide(self.triangle, quotient, by_adjoint != bool(self.right))
        return quotient

    def in_row_space(self, coordinates: Matrix) -> Matrix:
        """V times the first coordinates."""
        return spanned(self.right, coordinates[: len(self.triangle)], len(self.sizes))

    def solve(self) -> Truncation:
        """Of a regular matrix, at full rank."""
        self.effects = rotated(self.left, self.b)
        return self._answer(self.divided(self.effects), len(self.triangle), self.singular)

    def truncate(self, cutoff: float) -> Truncation | None:
        """None if rounding would decide the rank, or the fit along the smallest columns."""
        if self.has_full_rank(cutoff):
            return self.solve()
        if cutoff < 4 * svd_rounding(max(self.a.shape)):
            return None
        shares = self.sizes / self.sizes.max()
        is_dropped = (shares == 0) | ((shares > LEAST_ROUNDING) & (shares < cutoff / 8))
        if shares[~is_dropped].min() < FAINT:
            return None
        self._pivot(cutoff)
        self.effects = rotated(self.left, self.b)
        y, rank, found = self._split(cutoff) or self._by_svd(cutoff)
        values = np.zeros(min(self.a.shape))
        values[: len(found)] = found
        kept, dropped = values.item(rank - 1), values.item(rank) if rank < len(values) else -np.inf
        if (cutoff - TIE) * found[0] < dropped or kept < (cutoff + TIE) * found[0]:
            return None
        return self._answer(y, rank, values)

    def _answer(self, y: Matrix, rank: int, values: Array) -> Truncation:
        rss = norms(self.effects[len(values) :]) ** 2
        return np.ascontiguousarray(self.in_row_space(y)), rss, rank, values

    def _pivot(self, cutoff: float) -> None:
        """Make T the L of QLP, less the rows that are within the rounding of the whole. They move a
        singular value at the cutoff by their square over twice the cutoff, which is under ε."""
        n = self.triangle.shape[1]
        n_sound = count_pivots(self.triangle, SOUND_PIVOT, SOUND_PIVOT**2) if self.left else 0
        n_done = min(n_sound, n - 1) if 2 * n_sound > n else 0  # fewer would save little
        pivoted = QR(_adjoint(self.triangle) if self.right else self.triangle, True, n_done)
        self.pivoted_rows = pivoted.factor()
        lengths = norms(self.pivoted_rows.T)
        tails = np.hypot.accumulate(lengths[::-1])
        most = min(svd_rounding(max(self.a.shape)), cutoff / 8) * lengths.max()
        n_rows = np.count_nonzero(tails > min(most, 2 * EPSILON * tails[-1]))
        last = QR(_adjoint(self.pivoted_rows[:n_rows]))
        self.left.append(pivoted)
        self.right.append(last)
        self.triangle = last.factor()

    def _split(self, cutoff: float) -> tuple[Matrix, int, Array] | None:
        """If the cutoff falls in a gap, cut T = [L₁₁, 0; L₂₁, L₂₂] down to L₁₁. Rows of length δ
        move its singular values by δ²/σ, which must be within their rounding."""
        whole, pivots = self.triangle, abs(self.triangle.diagonal())
        rank = int(np.count_nonzero(pivots > 8 * cutoff * pivots[0]))  # pivots are only rough
        dropped = np.hypot.reduce(norms(whole[:, rank:]), initial=0)
        if not rank or dropped**2 > EPSILON * pivots[0] * pivots[rank - 1]:
            return None
        head = singular_values(whole[:rank, :rank])
        tail = singular_values(whole[rank:, rank:])
        is_split = tail.max(initial=0) <= cutoff * head[0] < head[-1]
        if not is_split or dropped**2 > EPSILON * head[0] * head[-1]:
            return None
        self.triangle, effects = np.asfortranarray(whole[:rank, :rank]), self.effects[:rank]
        if len(tail):  # to first order in L₂₁, the normal equations are L₁₁ᴴL₁₁y = L₁₁ᴴc₁ + L₂₁ᴴc₂
            pull = np.einsum("ij,jk", whole[:rank, rank:], self.effects[rank : len(whole)])
            effects = effects + self.divided(pull, True)
        return self.divided(effects), rank, np.concatenate([head, tail])

    def _by_svd(self, cutoff: float) -> tuple[Matrix, int, Array]:
        core = _adjoint(self.triangle) if self.right else self.triangle
        found = solve_by_svd(core, self.effects[: len(core)], cutoff)
        assert found is not None  # the columns are finite and in range
        return found[0], found[2], found[3]

    def unexplained(self, rank: int) -> Matrix | None:
        """What the first pivots leave of each column, in the coordinates of `effects[rank:]`."""
        if self.pivoted_rows is None:
            return None
        is_wide = len(self.a) < len(self.sizes)
        return (rotated(self.left, self.a) if is_wide else self.pivoted_rows)[rank:]
