"""Choosing the size of a model by BIC."""

import numpy as np
from numpy.typing import ArrayLike

from .._native import Solution
from .._support.arithmetic import EPSILON
from .._support.types import Array, Matrix

ROUNDINGS = 4  # the noise that computing y leaves in it, in epsilons


def relative_noise(epsilons: Array) -> Array:
    return ROUNDINGS * np.maximum(epsilons, EPSILON)


def rounding_level(solution: Solution, epsilons: Array) -> Array:
    """The RSS that rounding alone leaves in each target, in the solver's units."""
    return (relative_noise(epsilons) * solution.sizes[solution.p :]) ** 2


def bic_penalty(counts: Matrix, n_obs: int) -> Array:
    """What these numbers of parameters add to m · log RSS.

    With few degrees of freedom left, the RSS falls far by chance alone. So the penalty for k
    parameters is multiplied by m/(m − k − 1), as in AICc. With log(m + 3) for log m, noise then
    overshoots the true size in at most about 8% of samples of any size.
    """
    return np.log(n_obs + 3) * counts * n_obs / np.maximum(n_obs - counts - 1, 0.5)


def lowest_bic(rss: Array, floor: Array | float, n_parameters: ArrayLike, n_obs: int) -> int:
    """The best row of rss, shape (models, targets). Ties go to the first, the smallest."""
    counts, floor = np.asarray(n_parameters), np.maximum(floor, np.finfo(float).tiny)
    usable = counts < n_obs  # a model that interpolates always fits, so it is no evidence
    if (exact := (rss <= floor).all(axis=1) & usable).any():
        return int(exact.argmax())
    penalty = bic_penalty(counts, n_obs)
    bic = (n_obs * np.log(np.maximum(rss, floor)) + penalty[:, None]).sum(axis=1)
    return int(np.where(usable, bic, np.inf).argmin())


def nested_rss(solution: Solution) -> Array:
    """The RSS of the first 1, 2, … p terms, shape (p, k), in the solver's units."""
    later = np.vstack([solution.effects[1:] ** 2, solution.rss])
    return np.cumsum(later[::-1], axis=0)[::-1]


def best_prefix(solution: Solution, n_terms: int, epsilons: Array) -> int:
    """How many of the first n_terms terms to keep."""
    rss, floor = nested_rss(solution)[:n_terms], rounding_level(solution, epsilons)
    return 1 + lowest_bic(rss, floor, np.arange(1, n_terms + 1), solution.n_obs)
