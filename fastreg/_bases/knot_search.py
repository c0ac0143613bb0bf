"""Finding knots, and how many."""

import numpy as np

from .._data.inputs import as_floats
from .._native import Rows, SortedPoints, best_knots, survey
from .._support.arithmetic import exact_origin
from .hinges import Knots, found_knots
from .selection import lowest_bic, relative_noise


def search_knots(rows: Rows, counts: range, min_size: int) -> Knots:
    """The knots for the one count, or for the count of lowest BIC that the points have room for."""
    if rows.targets.n_columns != 1:
        raise ValueError("a knot search takes one target; fit each column of y by itself")
    n_obs, low, high = survey(rows)
    x_origin, y_origin = float(exact_origin(low[0], high[0])), low[1] / 2 + high[1] / 2
    x_unit, y_unit, weight_unit = np.ldexp(
        0.5, np.frexp(np.maximum(-low, high).clip(1e-300, 1e300))[1]
    )
    x = as_floats(rows.inputs, x_origin, x_unit)[:, 0]
    y = as_floats(rows.targets, y_origin, y_unit)[:, 0]
    weights = None if rows.weights is None else as_floats(rows.weights, 0, weight_unit)[:, 0]
    if n_obs < len(x):
        x[np.isnan(y) if weights is None else np.isnan(y) | ~(weights > 0)] = np.inf
        x[np.isnan(x)] = np.inf  # which sorts last, and faster than NaN
    points = SortedPoints(x, y, weights, np.argsort(x)[:n_obs], min_size)

    room = (len(points) - 1) // (min_size - 1) - 1
    if counts[0] > room:
        raise ValueError(
            f"too many knots for the points: {counts[0]} knots with min_size={min_size} need "
            f"{(counts[0] + 1) * (min_size - 1) + 1} distinct x values, and there are {len(points)}"
        )
    total_weight = n_obs if weights is None else np.nansum(weights)
    floor = 100 * points.noise + total_weight * relative_noise(rows.targets.epsilons)[0] ** 2
    found = []
    for count in counts[: room + 1 - counts[0]]:
        found.append(best_knots(points, count))
        if found[-1][1] <= floor:
            break
    rss = np.array([[rss] for _, rss in found])
    best = lowest_bic(rss, floor, 2 + 2 * np.array(counts[: len(found)]), n_obs)
    return found_knots(x_origin, found[best][0] * x_unit, rows.inputs)
