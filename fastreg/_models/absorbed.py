"""Linear regression with fixed effects."""

from .._bases.effects import Absorbed
from .._native import LINEAR, Observations
from .._results.absorbed import AbsorbedFit
from .._results.covariance import Choice
from .._results.covariance.absorbed import AbsorbedSandwich
from .._results.covariance.cluster import Clustered
from .._results.covariance.sandwich import Sandwich
from .._support.options import Method
from .._support.types import Data


def absorbed_fit(rows: Observations, absorb: Data, choice: Choice, method: Method) -> AbsorbedFit:
    absorbed = Absorbed(rows, absorb)
    solution = absorbed.rows.solve(LINEAR[0], method)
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
