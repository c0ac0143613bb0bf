"""A problem, and exact optima, under bounds and constraints."""

import itertools
from fractions import Fraction

import numpy as np
from oracle import fractions

INF = np.inf


def exactly(X, weights=None):
    """X with a column of ones, and the same times the weights, as fractions."""
    Z = np.c_[np.ones(len(X), int).astype(object), fractions(X)] * Fraction(1)
    return Z, Z if weights is None else Z * fractions(weights)[:, None]


def stationary(gram, moments, rows, values):
    """The exact minimum where rows @ w == values, and its multipliers; None if not unique."""
    p, n = len(gram), len(rows)
    system = np.zeros((p + n, p + n + 1), object)
    system[:p, :p], system[:p, -1] = gram, moments
    if n:
        system[p:, :p], system[p:, -1] = fractions(rows), fractions(values)
        system[:p, p:-1] = -system[p:, :p].T
    system = system * Fraction(1)
    for i in range(p + n):
        if not len(pivots := i + np.flatnonzero(system[i:, i])):
            return None
        system[[i, pivots[0]]] = system[[pivots[0], i]]
        system[i] = system[i] / system[i, i]
        for j in set(np.flatnonzero(system[:, i])) - {i}:
            system[j] = system[j] - system[j, i] * system[i]
    return system[:p, -1], system[p:, -1]


def enumerated(X, y, rows, low, high):
    """The least RSS over every choice of rows at their limits; None if none is feasible."""
    Z, y, best = exactly(X)[0], fractions(y), None
    gram, moments, exact_rows = Z.T @ Z, Z.T @ y, fractions(rows)
    ends = [{None, *filter(np.isfinite, pair)} for pair in zip(low, high, strict=True)]
    for choice in itertools.product(*ends):
        held = [i for i, value in enumerate(choice) if value is not None]
        if len(held) <= len(gram) and (
            found := stationary(gram, moments, rows[held], np.array([choice[i] for i in held]))
        ):
            w, values = found[0], exact_rows @ found[0]
            if (low.astype(object) <= values).all() and (values <= high.astype(object)).all():
                rss = y @ y - 2 * w @ moments + w @ gram @ w
                best = (rss, w) if best is None or rss < best[0] else best
    return best


def assert_optimal(coef, X, y, low, high, weights=None):
    """The exact solution for the set at the bounds meets the optimality conditions, and agrees."""
    low, high = (np.r_[e, np.broadcast_to(b, X.shape[1])] for e, b in ((-INF, low), (INF, high)))
    Z, weighted = exactly(X, weights)
    gram, held = weighted.T @ Z, (coef == low) | (coef == high)
    w, pulls = stationary(gram, weighted.T @ fractions(y), np.eye(len(coef))[held], coef[held])
    assert ((low.astype(object) <= w) & (w <= high.astype(object))).all()
    assert (pulls * np.where(coef == low, 1, -1)[held] * (low < high)[held] >= 0).all()
    squares = gram.diagonal()
    assert (fractions(coef) - w) ** 2 @ squares <= Fraction(1e-26) * (w**2 @ squares)


def problem(rng, m=60, p=4):
    X = rng.normal(size=(m, p)) + 0.5 * rng.normal(size=(m, 1))
    return X, 1 + X @ np.resize([1, -1, 0.3, 2], p) + rng.normal(size=m)
