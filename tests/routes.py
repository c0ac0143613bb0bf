"""Each way to a linear fit, other than `ols`."""

import numpy as np
from embedded import embedded_ols

import fastreg


def streamed(X, y, intercept, size=37):
    total = fastreg.Accumulator(intercept)
    for first in range(0, len(y), size):
        total.update(X[first : first + size], y[first : first + size])
    return total.fit()


ROUTES = {
    "stream": streamed,
    "rows": lambda X, y, intercept: streamed(X, y, intercept, 1),
    "stacked": lambda X, y, intercept: fastreg.stacked(X[None], y[None], intercept=intercept),
    "grouped": lambda X, y, intercept: fastreg.grouped(X, y, 0 * y, intercept=intercept),
    "rolling": lambda X, y, intercept: fastreg.rolling(
        np.vstack([X[150:], X]), np.append(y[150:], y), len(y), intercept=intercept
    ),
    "embedded": embedded_ols,
}
