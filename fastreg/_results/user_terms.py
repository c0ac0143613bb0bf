"""The user's terms, in relation to the shifted and well-conditioned columns that were solved."""

import numpy as np

from .._native import Solution
from .._support.arithmetic import row_norms
from .._support.linalg import inverse_of, product
from .._support.types import Array


def user_map(solution: Solution) -> tuple[Array, Array]:
    """The upper triangle that takes a change of Z's coefficients to that of the user's, in the
    units of y's column of Z: as rows of about unit size, and a power of two for each. A row that
    is beyond float64's range is 0, with a unit of NaN."""
    with np.errstate(over="ignore"):
        rows = solution.to_user(np.eye(solution.p)[None], False)[0]
    peaks = abs(rows).max(axis=1, initial=0)
    is_in_range = np.isfinite(peaks) & (rows.diagonal() != 0)
    units = np.where(is_in_range, np.ldexp(0.5, np.frexp(peaks)[1]), np.nan)
    return np.where(is_in_range[:, None], rows / units[:, None], 0), units


def variance_inflation(solution: Solution) -> Array:
    """1/(1 − R²) of each term on the other kept ones: ‖x − mean‖² times its entry of (XᵀX)⁻¹."""
    (rows, units), factor, constant = user_map(solution), solution.factor, solution.constant
    if np.isnan(units).any():
        return np.full(solution.p, np.nan)
    columns = product(factor, inverse_of(rows))  # the user's, in the orthonormal basis
    if (unit := solution.constant_axis) is not None:
        columns -= np.outer(unit, product(unit, columns))
    values = (row_norms(columns.T) * row_norms(product(rows, solution.inverse.T))) ** 2
    values[~solution.kept] = np.inf
    values[np.arange(solution.p) == constant] = np.nan
    return values
