"""Linear regression with fixed effects."""

import numpy as np

from .._bases.effects import Absorbed, Effects
from .._native import LINEAR, Observations, Solution
from .._results.absorbed import AbsorbedFit
from .._results.covariance import Choice
from .._results.covariance.absorbed import AbsorbedSandwich
from .._results.covariance.cluster import Clustered
from .._results.covariance.sandwich import Sandwich
from .._support.options import Method
from .._support.types import Data


def _without_rounding(solution: Solution, effects: Effects) -> Solution:
    """A target of which the effects leave only rounding has a perfect fit, with no slopes."""
    sizes, lengths = effects.norms[:, 1 + solution.p :][:, : solution.n_targets]
    with np.errstate(over="ignore"):
        left = np.sqrt(solution.total) / solution.root_scale * solution.target_unit
    if (is_left := left > 1e-15 * lengths + 1e-24 * sizes).all():
        return solution
    fields = solution.fields()
    return solution.replace(
        coef=solution.coef * is_left[:, None],
        **{name: fields[name] * is_left for name in ("rss", "effects", "explained")},
    )


def absorbed_fit(rows: Observations, absorb: Data, choice: Choice, method: Method) -> AbsorbedFit:
    absorbed = Absorbed(rows, absorb)
    solution = _without_rounding(absorbed.rows.solve(LINEAR[0], method), absorbed.effects)
    if isinstance(choice, tuple):
        estimator = choice[0]
        if isinstance(estimator, Clustered):
            estimator.n_nested = absorbed.n_nested_in(estimator.codes)
        elif isinstance(estimator, Sandwich) and estimator.power:
            estimator = AbsorbedSandwich(estimator.name, estimator.power, absorbed)
        choice = estimator, absorbed.rows
    return AbsorbedFit._of(absorbed.rows.schema(), solution, _effects=absorbed.effects)._with_cov(
        choice
    )
