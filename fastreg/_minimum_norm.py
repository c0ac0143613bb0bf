"""Minimum-norm solutions of rank-deficient problems."""

from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from ._arrays import Array
from ._model import Model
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


def shortest_model(model: Model, coef: Array) -> tuple[Array, Model]:
    """The (p, k) coefficients of least norm, the intercept aside, and the model that has them."""
    aliased, first = ~model.kept, model.basis.intercept
    relations = model.solution.inverse[aliased].T
    null = model.to_user(np.broadcast_to(relations, (coef.shape[1], *relations.shape)))
    if model.basis.terms is None:
        slopes = shortest(model.solution, coef, first)
    else:
        with exclusive:
            basis = np.linalg.qr(null[0, first:]).Q
            slopes = coef[first:] - basis @ (basis.T @ coef[first:])
    # Only the relations touch the aliased terms, so those say how far to move along each.
    with exclusive:
        moves = np.linalg.solve(null[:, aliased], slopes[aliased[first:]].T[..., None])
    state = model.state()
    state["solution"]["coef"] = (
        model.coef + np.array([1, 0])[:, None, None] * (relations @ moves)[..., 0]
    )
    return np.vstack([coef[:first] + (null @ moves)[:, :first, 0].T, slopes]), Model.from_state(
        state
    )
