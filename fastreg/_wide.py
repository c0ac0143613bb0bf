"""The minimum-norm regression for far more columns than rows, with no p × p matrix."""

from typing import Any

import numpy as np

from ._arrays import Array
from ._inputs import as_floats
from ._lstsq import lstsq
from ._native.columns import Rows
from ._native.rowwise import survey


def wide_regression(rows: Rows, intercept: bool) -> tuple[Array, Any, int, Array]:
    """Coefficients, intercept, rank and singular values, shaped as scikit-learn's."""
    survey(rows)
    data, n = np.hstack([as_floats(rows.inputs), as_floats(rows.targets)]), rows.inputs.n_columns
    weights = np.ones(len(data)) if rows.weights is None else as_floats(rows.weights)[:, 0]
    data, roots = data[weights > 0], np.sqrt(weights[weights > 0])
    mean = np.average(data, axis=0, weights=roots**2) * intercept
    data = (data - mean) * roots[:, None]
    if intercept:
        # Centring leaves a dependent row that is only rounding. Reflect it into row 0, and drop it.
        mirror = roots / np.linalg.norm(roots)
        mirror[0] += 1
        data = data[1:] - np.outer(mirror[1:] / mirror[0], np.einsum("i,ij", mirror, data))
    coef, _, rank, singular = lstsq(data[:, :n], data[:, n:])
    offset = mean[n:] - np.einsum("i,ij", mean[:n], coef)
    if rows.targets.flat:
        coef, offset = coef[:, 0], offset[0]
    return coef.T, offset if intercept else 0.0, int(rank), np.append(singular, [0.0] * intercept)
