"""Leave-one-out for few rows, from the eigenvectors of K = XXᵀ in float64.

With G = (K + alpha · I)⁻¹ on the directions that the intercept leaves, row i's weighted residual is
(Gy)ᵢ / Gᵢᵢ. That divisor is a sum of squares, so nothing cancels as a leverage nears 1.
"""

from typing import Any

import numpy as np

from .._data.inputs import as_floats, cells_at, weights_and_kept
from .._data.sparse import has_sparse_rows
from .._native import MAX_COLUMNS, Columns, Observations, norms, survey
from .._support.linalg import eigh, product, sparse_product
from .._support.types import Array, Matrix
from .ridge_primal import ROUNDING, TOLERANCE

MOST_ROWS = 1.5  # for each column, past which the columns' own factor is the cheaper
SAFE_RANGE = 1e-200, 1e200  # of K's norm


def _from_first(columns: Columns, kept: Matrix, intercept: bool) -> Array:
    """The kept rows, less the first if there is an intercept: an offset then costs no digits."""
    origin = as_floats(cells_at(columns, np.flatnonzero(kept)[:1]))[0] if intercept else 0.0
    return as_floats(columns, origin)[kept]


def _kernel(inputs: Columns, kept: Matrix, intercept: bool) -> Array:
    if has_sparse_rows(inputs):
        sparse: Any = inputs.arrays[0]
        cells = sparse.matrix[kept].astype(float)
        return sparse_product(cells, cells.T).toarray()
    cells = _from_first(inputs, kept, intercept)
    if intercept:
        cells -= cells.mean(axis=0)
    return product(cells, cells.T)


def _reflected(matrix: Array, axis: Array) -> Array:
    return matrix - np.outer(axis, product(axis, matrix))


def kernel_deviations(rows: Observations, intercept: bool, alphas: Array) -> Array:
    """As `held_out_deviations`, for as many of the last of these rising alphas as it serves."""
    none = np.empty((0, rows.targets.n_columns))
    if rows.inputs.n_rows > min(MOST_ROWS * rows.inputs.n_columns, MAX_COLUMNS):
        return none
    if survey(rows)[0] < 3:
        return none
    weights, kept = weights_and_kept(rows)
    with np.errstate(all="ignore"):
        roots = np.sqrt(weights[kept])
        kernel = _kernel(rows.inputs, kept, intercept) * np.outer(roots, roots)
        y = _from_first(rows.targets, kept, intercept) * roots[:, None]
        size, total = abs(kernel).sum(axis=0).max(), norms(roots[:, None])[0]
        if not SAFE_RANGE[0] < size < SAFE_RANGE[1]:
            return none
        axis = roots / total * intercept  # of the reflection that puts the intercept first
        axis[0] += intercept
        axis /= np.sqrt(axis[0] or 1)
        values, vectors = eigh(_reflected(_reflected(kernel, axis).T, axis)[intercept:, intercept:])
        vectors = _reflected(np.pad(vectors, [(int(intercept), 0), (0, 0)]), axis)
        shares, squares, found = product(vectors.T, y), vectors**2, []
        for alpha in alphas[::-1]:
            least = max(values[0], 0) + alpha
            gains = least / (values.clip(0) + alpha)
            diagonal = product(squares, gains)
            deviations = (
                norms(product(vectors, gains[:, None] * shares) / diagonal[:, None]) / total
            )
            # An error E in K moves (Gy)ᵢ by at most ‖E‖ · ‖Gy‖ · √(Gᵢᵢ / least).
            error = ROUNDING * size / least * np.sqrt(np.mean(1 / diagonal))
            if not (error < TOLERANCE and np.isfinite(deviations).all()):
                break
            found.append(deviations)
    return np.vstack([none, *found[::-1]])
