"""Choosing the size of a model by BIC."""

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array
from ._native.solver import Solution

ROUNDINGS = 4  # the noise that computing y leaves in it, in epsilons


def relative_noise(epsilons: Array) -> Array:
    return ROUNDINGS * np.maximum(epsilons, np.finfo(float).eps)


def rounding_level(solution: Solution, epsilons: Array) -> Array:
    """The RSS that rounding alone leaves in each target, in the solver's units."""
    return (relative_noise(epsilons) * solution.sizes[len(solution.kept) :]) ** 2


def lowest_bic(rss: Array, floor: Array | float, n_parameters: ArrayLike, n_obs: int) -> int:
    """The best row of rss, shape (models, targets). Ties go to the first, the smallest."""
    counts = np.asarray(n_parameters)
    floored = np.maximum(rss, np.maximum(floor, np.finfo(float).tiny))
    bic = (n_obs * np.log(floored) + np.log(n_obs) * counts[:, None]).sum(axis=1)
    # A model that interpolates always fits, so it is no evidence.
    return int(np.where(counts < n_obs, bic, np.inf).argmin())


def nested_rss(solution: Solution) -> Array:
    """The RSS of the first 1, 2, … p terms, shape (p, k), in the solver's units."""
    later = np.vstack([solution.effects[1:] ** 2, solution.rss])
    return np.cumsum(later[::-1], axis=0)[::-1]


def best_prefix(solution: Solution, n_terms: int, epsilons: Array) -> int:
    """How many of the first n_terms terms to keep."""
    rss, floor = nested_rss(solution)[:n_terms], rounding_level(solution, epsilons)
    return 1 + lowest_bic(rss, floor, np.arange(1, n_terms + 1), solution.n_obs)
