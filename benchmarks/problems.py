"""Data for the benchmarks."""

import contextlib

import numpy as np
import zoo


def linear(m, p, order="C", family="correlated 0.9", noise=1.0):
    X, y = zoo.draw(family, m, p, noise=noise)
    return np.asarray(X, order=order), y


def table(name, order="C"):
    """A real table with all its columns, resampled to 130 MB."""
    p = zoo.draw(name, 1, 100)[0].shape[1]
    return linear(16_250_000 // (p + 1), p, order, name)


def one_liner(X, y):
    with contextlib.suppress(np.linalg.LinAlgError):  # it has done its work by then
        return np.linalg.solve(X.T @ X, X.T @ y)


def broken_line(seed):
    """One of a family of piecewise problems: x, y and the number of knots to fit."""
    rng = np.random.default_rng(seed)
    kind = ["noisy", "noise-free", "smooth", "clustered", "close", "spare knots"][seed % 6]
    n_knots, m = 1 + seed // 6 % 8, int(rng.choice([30, 60, 120, 250, 600]))
    x = rng.uniform(0, 10, m)
    if kind == "clustered":
        x = rng.choice(rng.uniform(0, 10, 6), m) + 0.15 * rng.standard_normal(m)
    knots = rng.uniform(x.min(), x.max(), n_knots // 2 if kind == "spare knots" else n_knots)
    if kind == "close":
        knots[1::2] = knots[:-1:2] + rng.uniform(0.05, 0.4, n_knots // 2)
    y = np.maximum(x[:, None] - knots, 0) @ rng.normal(0, 2, len(knots))
    if kind == "smooth":
        y = np.sin(rng.uniform(0.5, 2) * x) + x**2 / 50
    noise = 0 if kind == "noise-free" else 10 ** rng.uniform(-2, 0)
    return x, y + noise * rng.standard_normal(m), n_knots
