"""Leave-one-out for few rows, from the eigenvectors of K = XXᵀ in float64.

With G = (K + alpha · I)⁻¹ on the directions that the intercept leaves, row i's weighted residual is
(Gy)ᵢ / Gᵢᵢ. That divisor is a sum of squares, so nothing cancels as a leverage nears 1.
"""

from typing import Any

import numpy as np

from .._data.inputs import as_floats, cells_at, weights_and_kept
from .._data.sparse import has_sparse_rows
from .._native import MAX_COLUMNS, Columns, Observations, norms, survey
from .._support.linalg import eigh, product, sparse_product, svd, triangle_of
from .._support.types import Array, Matrix
from .ridge_primal import ROUNDING, TOLERANCE

MOST_ROWS = 1.5  # for each column, past which the columns' own factor is the cheaper
WEAK = 1e-3  # of K's norm: the cut at which `Spectrum._error` allows the least alphas
SAFE_RANGE = 1e-200, 1e200  # of K's trace


def _from_first(columns: Columns, kept: Matrix, intercept: bool) -> Array:
    """The kept rows, less the first if there is an intercept: an offset then costs no digits."""
    origin = as_floats(cells_at(columns, np.flatnonzero(kept)[:1]))[0] if intercept else 0.0
    cells = as_floats(columns, origin)
    return cells if kept.all() else cells[kept]


def _cells(inputs: Columns, kept: Matrix, intercept: bool) -> Any:
    if has_sparse_rows(inputs):
        sparse: Any = inputs.arrays[0]
        return sparse.matrix[kept].astype(float)
    cells = _from_first(inputs, kept, intercept)
    if intercept:
        cells -= cells.mean(axis=0)
    return cells


def _reflected(matrix: Array, axis: Array) -> Array:
    return matrix - np.outer(axis, product(axis, matrix))


class Spectrum:
    """K's rising eigenvalues, and its vectors, on the directions that the intercept leaves."""

    def __init__(self, kernel: Array, roots: Array, intercept: bool) -> None:
        self.size = self._cut = abs(kernel).sum(axis=0).max()
        axis = roots / norms(roots[:, None]) * intercept  # of the reflection that puts it first
        axis[0] += intercept
        axis /= np.sqrt(axis[0] or 1)
        reduced = _reflected(_reflected(kernel, axis).T, axis)[intercept:, intercept:]
        values, vectors = eigh(reduced)
        self.values = values.clip(0)
        self.vectors = _reflected(np.pad(vectors, [(int(intercept), 0), (0, 0)]), axis)

    def sharpen(self, cells: Any, roots: Array, alpha: float) -> None:
        """K's rounding blurs its weak directions. Find them again from X itself, by the
        Rayleigh–Ritz method; or if that would not do for alpha, find them all by an SVD."""
        will_do = self._error(alpha, WEAK * self.size) < TOLERANCE / 4
        cut = WEAK * self.size if will_do else np.inf
        weak = self.vectors[:, : np.searchsorted(self.values, cut)]
        is_dense, n_cells = isinstance(cells, np.ndarray), cells.shape[1] * weak.shape[1]
        if not 0 < n_cells <= max(cells.size, 2 * self.vectors.size):  # sparse X stays small
            return
        images = (product if is_dense else sparse_product)(cells.T, weak * roots[:, None])
        if will_do:
            values, turn = eigh(product(images.T, images))
        else:
            _, sizes, axes = svd(triangle_of(images))
            values, turn = np.pad(sizes[::-1] ** 2, (len(axes) - len(sizes), 0)), axes[::-1].T
        weak[:], self.values[: len(values)], self._cut = product(weak, turn), values.clip(0), cut

    def error(self, alpha: float) -> float:
        """The η for which the computed G lies within (1 ± η) · G."""
        return self._error(alpha, self._cut)

    def _error(self, alpha: float, cut: float) -> float:
        """The weak block is off by the rounding of the cut, and its coupling to the rest by that of
        K. An SVD is off by that of X alone."""
        least = self.values[0] + alpha
        if cut == np.inf:
            return 2 * ROUNDING * np.sqrt(self.size / least)
        coupling = 2 * self.size / np.sqrt(least) / np.sqrt(cut := cut + alpha)
        return ROUNDING * min(self.size / least, cut / least + coupling + self.size / cut)


def kernel_deviations(rows: Observations, intercept: bool, alphas: Array) -> Array:
    """As `held_out_deviations`, for as many of the last of these rising alphas as it serves."""
    none = np.empty((0, rows.targets.n_columns))
    if rows.inputs.n_rows > min(MOST_ROWS * rows.inputs.n_columns, MAX_COLUMNS):
        return none
    if survey(rows)[0] < 3:
        return none
    weights, kept = weights_and_kept(rows)
    with np.errstate(all="ignore"):
        roots, cells = np.sqrt(weights[kept]), _cells(rows.inputs, kept, intercept)
        is_dense = isinstance(cells, np.ndarray)
        kernel = product(cells, cells.T) if is_dense else sparse_product(cells, cells.T).toarray()
        kernel *= np.outer(roots, roots)
        if not (SAFE_RANGE[0] < kernel.trace() < SAFE_RANGE[1]):
            return none
        spectrum = Spectrum(kernel, roots, intercept)
        y = _from_first(rows.targets, kept, intercept) * roots[:, None]
        found = _deviations(spectrum, y, alphas)
        if len(found) < len(alphas):
            spectrum.sharpen(cells, roots, alphas[0])
            found = np.vstack([_deviations(spectrum, y, alphas[: len(alphas) - len(found)]), found])
        return found / norms(roots[:, None])


def _deviations(spectrum: Spectrum, y: Array, alphas: Array) -> Array:
    """The lengths of the residuals r, for the last alphas at which their error is tolerable.

    An error η moves each Gᵢᵢ by that share. Through Gy it moves ‖r‖² by twice uᵀ·δG·y, for
    uᵢ = rᵢ / Gᵢᵢ, and that is at most η · √(uᵀGu · yᵀGy).
    """
    values, vectors = spectrum.values, spectrum.vectors
    shares, squares, found = product(vectors.T, y), vectors**2, [np.empty((0, y.shape[1]))]
    for alpha in alphas[::-1]:
        gains = ((values[0] + alpha) / (values + alpha))[:, None]
        diagonal = product(squares, gains)
        errors = product(vectors, gains * shares) / diagonal
        lengths = norms(errors)
        units, root_gains = np.where(lengths, lengths, 1), np.sqrt(gains)
        pulls = product(vectors.T, errors / units / diagonal)
        reach = norms(root_gains * pulls) * norms(root_gains * shares) / units
        error = (spectrum.error(alpha) + ROUNDING / np.sqrt(diagonal.min())) * (1 + reach.max())
        if not (error < TOLERANCE and np.isfinite(lengths).all()):
            break
        found.append(lengths)
    return np.vstack(found[::-1])
