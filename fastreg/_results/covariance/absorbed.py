"""HC2 and HC3 beside fixed effects, which have their own share of each row's leverage."""

from typing import NamedTuple

import numpy as np

from ..._bases.effects import Absorbed
from ..._data.inputs import rows_at, weights_of
from ..._native import residuals, terms_at
from ..._support.linalg import product
from ..influence import Fitted
from .root import Root
from .sandwich import BATCH_CELLS, with_rows

LEAST_SLACK = 1e-11  # a smaller 1 − h is the rounding of a leverage of 1, as in a singleton level


class AbsorbedSandwich(NamedTuple):
    name: str
    power: int
    absorbed: Absorbed

    def root(self, fitted: Fitted) -> Root:
        solution, _, rows, df_resid = fitted
        p, k, weights = solution.p, solution.n_targets, weights_of(rows)
        shares, root = self.absorbed.leverages(weights), np.zeros((k, p, p))
        counted, frame = np.flatnonzero(shares), (solution.scale[:p], solution.shift[:p])
        for start in range(0, len(counted), step := max(BATCH_CELLS // (k * p + 1), p)):
            few = rows_at(rows, chosen := counted[start : start + step])
            roots = np.sqrt(weights[chosen, None]) * solution.root_scale
            q = terms_at(few.inputs, solution.basis, *frame, solution.inverse) * roots
            slack = 1 - shares[chosen, None] - (q * q).sum(axis=1, keepdims=True)
            errors = residuals(solution, few.inputs, few.targets) / solution.target_unit * roots
            divisors = np.where(slack > LEAST_SLACK, slack, np.inf) ** (self.power / 2)
            root = with_rows(root, q, errors / divisors)
        is_noisy = solution.rss[:, None, None] > 0  # otherwise the residuals are only rounding
        return Root(product(solution.inverse.T, root) * (is_noisy if df_resid else np.nan))
