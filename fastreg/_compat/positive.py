"""What `LinearRegression(positive=True)` solves."""

import numpy as np

from .._data.inputs import as_floats
from .._data.schema import Schema
from .._models.constrained import solve_constrained
from .._native import LINEAR, Observations, StoredGram, survey
from .._results.fit import Fit
from .._support.linalg import product, svd
from .._support.types import Array
from .nnls import nnls


def positive_fit(data: Observations | StoredGram, schema: Schema, intercept: bool) -> Fit:
    solution, held = solve_constrained(data, schema, LINEAR[intercept], (0, None), None, "auto")
    return Fit._of(schema, solution, **held)._with_cov("classical")


def positive_wide(rows: Observations, intercept: bool) -> tuple[Array, Array, Array]:
    """With no p × p matrix: the slopes, the intercepts, and the centred X's singular values."""
    survey(rows)
    n = rows.inputs.n_columns
    cells = np.hstack([as_floats(rows.inputs), as_floats(rows.targets)])
    weights = np.ones(len(cells)) if rows.weights is None else as_floats(rows.weights)[:, 0]
    cells, weights = cells[weights > 0], weights[weights > 0]
    means = np.zeros(cells.shape[1])
    for _ in range(2 * intercept):  # the second round takes out the first's rounding
        means += (rest := product(weights / weights.sum(), cells))
        cells -= rest
    cells *= np.sqrt(weights)[:, None]
    slopes = nnls(cells[:, :n], cells[:, n:])[0].reshape(n, -1)
    return slopes, means[n:] - product(means[:n], slopes), svd(cells[:, :n], compute_uv=False)
