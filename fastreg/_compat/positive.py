"""What the estimators solve under `positive=True`."""

import numpy as np

from .._data.schema import Schema
from .._models.constrained import solve_constrained
from .._native import LINEAR, Observations, StoredGram, survey
from .._results.fit import Fit
from .._support.linalg import svd
from .._support.types import Array
from .nnls import nnls
from .regression import centred, means_of, through_means


def positive_fit(data: Observations | StoredGram, schema: Schema, intercept: bool) -> Fit:
    """As `nnls` does, this takes the columns as exact."""
    basis, bounds = LINEAR[intercept], (0, None)
    solution, held = solve_constrained(data, schema, basis, bounds, None, "auto", "literal")
    return Fit._of(schema, solution, **held)._with_cov("classical")


def positive_wide(rows: Observations, intercept: bool) -> tuple[Array, Array, Array]:
    """With no p × p matrix: the slopes, the intercepts, and the centred X's singular values."""
    survey(rows)
    problem, means = centred(rows, intercept)
    slopes = nnls(problem.a, problem.b)[0].reshape(rows.inputs.n_columns, -1)
    return *through_means(slopes, 0, means)[:2], svd(problem.a, compute_uv=False)


def positive_ridge(rows: Observations, intercept: bool, alphas: Array) -> tuple[Array, Array]:
    """The slopes and intercepts, given each target's alpha. The centred rows' factor stands for
    them, over √alpha · I."""
    solution, n = rows.solve(LINEAR[intercept], "qr", policy="literal"), rows.inputs.n_columns
    factor = (solution.augmented() / solution.scale / solution.root_scale)[intercept:, intercept:]
    padded, slopes = np.vstack([factor, np.zeros((n, factor.shape[1]))]), np.empty((n, len(alphas)))
    for alpha in np.unique(alphas):
        padded[-n:, :n] = np.sqrt(alpha) * np.eye(n)
        targets = padded[:, n:][:, alphas == alpha]
        slopes[:, alphas == alpha] = nnls(padded[:, :n], targets)[0].reshape(n, -1)
    return through_means(slopes, 0, means_of(solution))[:2]
