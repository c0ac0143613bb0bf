"""The stationary point of a second-order surface."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._native import Basis, Solution
from .._support.arithmetic import row_norms
from .._support.linalg import eigh, product
from .._support.types import Array


@dataclass(frozen=True)
class StationaryPoint:
    """Where a second-order surface is level.

    Attributes
    ----------
    location : ndarray
        One coordinate for each input, with times in seconds. On a level ridge it is the point
        nearest the middle of the data. A rising ridge has no such point, and gives NaN.
    value : float
        The fitted value there.
    kind : {"maximum", "minimum", "saddle", "ridge"}
        A ridge has no curvature in some direction, to within the data's rounding.
    eigenvalues, eigenvectors : ndarray
        The canonical form, in coded units where each input's range is [−1, 1]: a step of s from
        `location` along ``eigenvectors[:, j]`` adds ``eigenvalues[j]`` · s². The eigenvalues
        fall, and each vector's largest entry is positive.
    """

    location: Array
    value: float
    kind: Literal["maximum", "minimum", "saddle", "ridge"]
    eigenvalues: Array
    eigenvectors: Array


def stationary_point(
    solution: Solution, domain: Array, target: int, epsilons: Array
) -> StationaryPoint:
    """Solve Hu = −g in coded units u, where the data spans −1 to 1 whatever the user's units."""
    basis, n = solution.basis, domain.shape[1]
    expansion = Basis(basis.intercept, basis.terms, np.ones(n), np.zeros(n)).expansion()
    powers = product(expansion, solution.coef[0, target])  # of 1, t and the products of t
    radius = (domain[1] / 2 - domain[0] / 2) * basis.input_scale
    hessian = np.zeros((n, n))
    hessian[np.triu_indices(n)] = powers[n + 1 :]
    hessian = (hessian + hessian.T) * np.outer(radius, radius)
    curvatures, axes = eigh(hessian)
    slopes = product(axes.T, powers[1 : n + 1] * radius)

    # What rounding y, or x, can do to a coefficient.
    x_rounding = (epsilons[:n] * (1 + abs(basis.input_shift) / radius)).max()
    noise = row_norms(solution.inverse.ravel()) * (
        max(4 * epsilons[n + target], 1e-15) * solution.sizes[solution.p + target]
        + max(4 * x_rounding, 1e-13) * row_norms(solution.effects[:, target])
    )
    flat = abs(curvatures) <= noise
    steps = np.divide(
        -slopes, curvatures, out=np.where(abs(slopes) > noise, np.nan, 0), where=~flat
    )
    kind: Any = "maximum" if curvatures[-1] < 0 else "minimum" if curvatures[0] > 0 else "saddle"
    value = powers[0] + solution.shift[solution.p + target] + product(slopes, steps) / 2
    return StationaryPoint(
        (product(axes, steps) * radius + basis.input_shift) / basis.input_scale,
        float(value * solution.target_unit[target]),
        "ridge" if flat.any() else kind,
        np.where(flat, 0, curvatures)[::-1] / 2 * solution.target_unit[target],
        (axes * np.sign(axes[abs(axes).argmax(axis=0), np.arange(n)]))[:, ::-1],
    )
