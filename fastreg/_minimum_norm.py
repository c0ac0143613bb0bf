"""Minimum-norm solutions of rank-deficient problems."""

from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from ._inputs import Array
from ._native.blas import exclusive
from ._native.nullspace import null_space, project_out
from ._native.solver import Solution


def underdetermined(matrix: NDArray[Any], rhs: NDArray[Any]) -> NDArray[Any]:
    """The shortest x with matrix @ x = rhs, for independent rows and columns of any scale.

    Householder QR is stable row by row once rows are sorted by size and columns are pivoted
    (Cox and Higham, 1998).
    """
    order = np.argsort(-abs(matrix).max(axis=0, initial=0), kind="stable")
    x = np.zeros((matrix.shape[1], *rhs.shape[1:]), np.result_type(matrix, rhs))
    if len(matrix):
        with exclusive:
            q, r, pivots = scipy.linalg.qr(matrix.conj().T[order], mode="economic", pivoting=True)
            x[order] = q @ scipy.linalg.solve_triangular(r, rhs[pivots], trans="C")
    return x


def shortest(solution: Solution, coef: Array, first: int = 0) -> Array:
    """The shortest coef[first:] that fits as `coef` does, whose aliased entries are zero."""
    null, largest = null_space(solution, first)
    if largest < 100 and len(null) <= 64:  # small and well-conditioned
        return project_out(null, coef[first:])
    kept = solution.kept[first:]
    row_space = np.eye(len(kept))[kept]
    row_space[:, ~kept] = -null[:, kept].T
    return underdetermined(row_space, coef[first:][kept])
