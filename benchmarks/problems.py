"""Data for the benchmarks."""

import numpy as np


def linear(rng, m, p, order="C", noise=1.0):
    X = np.asarray(rng.standard_normal((m, p)), order=order)
    return X, 1 + X @ rng.standard_normal(p) + noise * rng.standard_normal(m)


def one_liner(X, y):
    return np.linalg.solve(X.T @ X, X.T @ y)
