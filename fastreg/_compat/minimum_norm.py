"""The coefficients of least norm for a rank-deficient fit on a basis of derived terms."""

import numpy as np

from .._native import Solution, shortest
from .._support.linalg import product, solve_square
from .._support.types import Array


def shortest_solution(solution: Solution, coef: Array) -> tuple[Array, Solution]:
    """The user's (p, k) coefficients of least norm, the intercept aside, and the solution that has
    them. They stay as they are if float64 cannot move them that far and keep the fit."""
    aliased, first, relations = ~solution.kept, solution.basis.intercept, solution.relations.T
    with np.errstate(all="ignore"):
        null = solution.to_user(np.broadcast_to(relations, (coef.shape[1], *relations.shape)))
        directions = null[0, first:].T
        # The shortest vector with the slopes' parts along the relations is their projection.
        excess = shortest(directions, np.einsum("ij,jk", directions, coef[first:]))
        if excess is None:
            return coef, solution
        moves = solve_square(null[:, aliased], -excess[aliased[first:]].T[..., None])
        steps, first_step = product(relations, moves)[..., 0], product(null, moves)[:, :first, 0].T
        harm = (abs(steps) * (solution.remainders + 1e-15 * solution.norms[: solution.p])).sum(
            axis=1
        )
    if not (harm <= 0.1 * np.sqrt(solution.rss) + 1e-6 * solution.norms[solution.p :]).all():
        return coef, solution
    moved = solution.replace(coef=solution.coef + np.array([steps, 0 * steps]))
    return np.vstack([coef[:first] + first_step, coef[first:] - excess]), moved
