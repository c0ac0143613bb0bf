"""The coefficients of least norm for a rank-deficient fit on a basis of derived terms."""

import numpy as np

from .._native.compat.minimum_norm import shortest
from .._results.model import Model
from .._support.linalg import product, solve_square
from .._support.types import Array


def shortest_model(model: Model, coef: Array) -> tuple[Array, Model]:
    """The user's (p, k) coefficients of least norm, the intercept aside, and the model that has
    them. They stay as they are if float64 cannot move them that far and keep the fit."""
    solution, aliased, first = model.solution, ~model.kept, model.basis.intercept
    relations = solution.inverse[aliased].T
    with np.errstate(all="ignore"):
        null = model.to_user(np.broadcast_to(relations, (coef.shape[1], *relations.shape)))
        directions = null[0, first:].T
        # The shortest vector with the slopes' parts along the relations is their projection.
        excess = shortest(directions, np.einsum("ij,jk", directions, coef[first:]))
        if excess is None:
            return coef, model
        moves = solve_square(null[:, aliased], -excess[aliased[first:]].T[..., None])
        steps, first_step = product(relations, moves)[..., 0], product(null, moves)[:, :first, 0].T
        harm = (abs(steps) * (solution.remainders + 1e-15 * solution.norms[: model.p])).sum(axis=1)
    if not (harm <= 0.1 * np.sqrt(solution.rss) + 1e-6 * solution.norms[model.p :]).all():
        return coef, model
    state = model.state()
    state["solution"]["coef"] = model.coef + np.array([steps, 0 * steps])
    return np.vstack([coef[:first] + first_step, coef[first:] - excess]), Model.from_state(state)
