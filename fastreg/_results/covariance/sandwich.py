"""Covariances that allow each row its own variance (MacKinnon and White, 1985)."""

from typing import NamedTuple

import numpy as np

from ..._data.inputs import as_floats, rows_at
from ..._native import Solution, meat
from ..._support.arithmetic import row_norms
from ..._support.linalg import eigh, product, triangle_of
from ..._support.types import Array, Matrix
from ..influence import Fitted

# Float64 residuals are right to 1e-16 of what they add up, at the worst row. That leaves 8 digits
# in any direction of the middle with a mean squared residual over this share of its square.
FAINT_RESIDUALS = 1e-15


def _reach(solution: Solution) -> Array:
    """‖y‖ + ‖w‖ for each target, in Z's units."""
    norms, p = solution.norms, solution.p
    return norms[p:] + row_norms(solution.coef[0] * norms[:p])


class Sandwich(NamedTuple):
    name: str
    power: int  # of the 1 − leverage that divides each squared residual
    is_inflated: bool = False  # by m/(m − p)

    def root(self, fitted: Fitted) -> tuple[Array, Matrix | None]:
        solution, tangent, rows, df_resid = fitted
        if df_resid <= 0:
            return np.full((tangent.n_targets, tangent.p, tangent.p), np.nan), None
        least = FAINT_RESIDUALS * _reach(tangent) ** 2
        for extended in (False, True)[bool((tangent.rss <= least * tangent.n_obs).any()) :]:
            middle, high = meat(tangent, rows, self.power, extended)
            values, vectors = eigh(middle)
            if (least < values[:, tangent.p - tangent.rank :].T).all():
                break
        root, unseen = vectors * np.sqrt(values.clip(0))[:, None, :], None
        if len(high):
            slack, errors, q = fitted.exactly_at(high)
            weights = rows_at(rows, high).weights
            roots = np.sqrt(1.0 if weights is None else as_floats(weights)) * solution.root_scale
            scores = errors / solution.target_unit * roots
            # A row with leverage 1 has no residual, and says nothing about the noise.
            scores /= np.where(slack > 0, slack ** (self.power / 2), np.inf)[:, None]
            root = triangle_of(np.concatenate([root, q.T * scores.T[:, None]], axis=2).mT).mT
            if not slack.all():
                spread = tangent.to_user(tangent.inverse.T[None], False)[0, : solution.p]
                unseen = row_norms(product(spread, q[slack == 0].T)) > 1e-6 * row_norms(spread)
        root[solution.rss == 0] = 0  # such residuals are only rounding
        inflation = solution.n_obs / df_resid if self.is_inflated else 1
        return product(tangent.inverse.T, root) * inflation**0.5, unseen


SANDWICHES = Sandwich("HC0", 0), Sandwich("HC1", 0, True), Sandwich("HC2", 1), Sandwich("HC3", 2)
