"""The coefficients of `LinearRegression`, under the drop-ins' contract with scikit-learn's."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._data.inputs import as_floats, weights_of
from .._data.sparse import has_sparse_rows
from .._native import (
    LINEAR,
    MAX_COLUMNS,
    Columns,
    Observations,
    Rows,
    Solution,
    StoredGram,
    is_preferred,
    least_norm,
    needs_no_comparison,
    stands_alone,
    survey,
)
from .._support.arithmetic import EPSILON
from .._support.types import Array
from .contract import Answer, Problem, answer_from_factor, clear_share, original_answer
from .proposal import propose, propose_for


class Regression(NamedTuple):
    slopes: Array  # (n, k)
    intercepts: Array  # k; zeros if none is fitted
    rank: int  # of the centred X


def through_means(slopes: Array, rank: int, means: Array) -> Regression:
    """The plane with these slopes through the means of [X, y]."""
    n = len(slopes)
    return Regression(slopes, means[n:] - np.einsum("i,ij", means[:n], slopes), rank)


def means_of(solution: Solution) -> Array:
    """Of [X, y]; or zeros, if it has no intercept."""
    sums = solution.augmented()[0]
    if not solution.basis.intercept:
        return 0 * sums
    return ((sums / sums[0] + solution.shift) / solution.scale)[1:]


def centred(rows: Rows, intercept: bool) -> tuple[Problem, Array]:
    """A weighted copy of the data, as scikit-learn hands it to LAPACK, and its means."""
    data, n = np.hstack([as_floats(rows.inputs), as_floats(rows.targets)]), rows.inputs.n_columns
    weights = weights_of(rows)
    data, weights = data[weights > 0], weights[weights > 0]
    means = np.where((data == data[0]).all(axis=0) & intercept, data[0], 0)
    data -= means  # so that a constant column leaves no rounding to be taken for a direction
    roots = np.sqrt(weights)
    root_of_total = np.hypot.reduce(roots)
    for _ in range(2 * intercept):  # the second time removes the first's rounding
        step = np.einsum("i,ij", (roots / root_of_total) ** 2, data)
        data -= step
        means += step
    data *= roots[:, None]
    offsets = abs(means[:n]) * root_of_total
    return Problem(data[:, :n], data[:, n:], len(data) - intercept, offsets), means


def _settled(
    solution: Solution,
    coef: Array,
    intercept: bool,
    tol: float,
    original: Callable[[], tuple[Problem, Answer]],
    inputs: Columns | StoredGram,
) -> Regression:
    """The regression of a solved problem that has these coefficients."""
    first, coef = int(intercept), coef.reshape(len(coef), -1)
    if needs_no_comparison(solution, coef, tol, EPSILON):
        if not solution.deficient:
            return Regression(coef[first:], coef[0] * first, solution.rank - first)
        slopes, rank = least_norm(solution, coef, first), solution.rank - first
    else:
        ours, (problem, theirs) = propose(solution, coef, first), original()
        epsilon = inputs.epsilons[: len(ours.x)].max()
        slopes, _, rank, *_ = ours if is_preferred(ours, theirs, problem, epsilon) else theirs
    if np.array_equal(slopes, coef[first:]):
        return Regression(slopes, coef[0] * first, rank)
    return through_means(slopes, rank, means_of(solution))


def from_rows(
    rows: Observations, solution: Solution, coef: Array, intercept: bool, tol: float
) -> Regression:
    def original() -> tuple[Problem, Answer]:
        if has_sparse_rows(rows.inputs):  # the factor must stand in, as a copy would be dense
            solve = partial(rows.solve, method="qr", factor_only=True)
            return answer_from_factor(solution, intercept, tol, solve)[:2]
        return original_answer(solution, intercept, tol, rows, lambda: centred(rows, intercept)[0])

    return _settled(solution, coef, intercept, tol, original, rows.inputs)


def from_gram(
    gram: StoredGram, solution: Solution, coef: Array, intercept: bool, tol: float
) -> Regression:
    def original() -> tuple[Problem, Answer]:
        return answer_from_factor(solution, intercept, tol, gram.solve)[:2]

    return _settled(solution, coef, intercept, tol, original, gram)


def regress(rows: Observations, intercept: bool, tol: float) -> Regression:
    solution = rows.solve(LINEAR[intercept], policy="steadiest")
    return from_rows(rows, solution, solution.report()[0], intercept, tol)


def from_svd(rows: Observations, intercept: bool, tol: float) -> tuple[Regression, Array]:
    """From scikit-learn's own method, which forms no p × p matrix for far more columns than rows.
    Also returns the singular values."""
    survey(rows)
    problem, means = centred(rows, intercept)
    original, epsilon = problem.truncated(tol), rows.inputs.epsilons.max()
    x, rank = original.x, min(original.rank, problem.n_free)
    singular = original.singular
    is_clear = (
        0 < rank == problem.n_free and singular[rank - 1] >= clear_share(epsilon) * singular[0]
    )
    if not (
        is_clear
        or len(singular) > MAX_COLUMNS
        or stands_alone(problem.a, problem.n_free, original.rank, singular, epsilon)
    ):
        ours = propose_for(rows, intercept)
        if is_preferred(ours, original, problem, epsilon):
            x, rank = ours.x, ours.rank
    singular[problem.n_free :] = 0  # centring leaves only rounding there
    return through_means(x, rank, means), singular
