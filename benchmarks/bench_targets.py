"""Many targets on one design."""

import numpy as np
import pytest
from problems import linear

import fastreg

SHAPES = [(50, 3, 100_000), (50, 8, 1000), (365, 1, 50_000), (500, 20, 10_000), (2000, 5, 8000)]


def targets(rng, X, k, noise, order):
    Y = X @ rng.standard_normal((X.shape[1], k)) + noise * rng.standard_normal((len(X), k))
    return np.asarray(Y, order=order)


@pytest.mark.parametrize(("order", "noise"), [("C", 1), ("F", 1), ("C", 0)])
@pytest.mark.parametrize("name", ["lstsq", "ols", "polyfit", "polynomial"])
@pytest.mark.parametrize(("m", "p", "k"), SHAPES)
def test_targets(race, rng, m, p, k, name, order, noise):
    """`pinv` gets the same columns, the constant included."""
    if name.startswith("poly"):
        x, degree = np.linspace(0, 1, m), min(p, 5)
        design = np.vander(x, degree + 1)
        Y = targets(rng, design, k, noise, order)
        ours, numpys = (x, Y, degree), lambda: np.polyfit(x, Y, degree)
    else:
        X = linear(m, p)[0]
        design = np.c_[np.ones(m), X]
        Y = targets(rng, design, k, noise, order)
        ours, numpys = (X if name == "ols" else design, Y), lambda: np.linalg.lstsq(design, Y)
    peers = {"pinv": (lambda: np.linalg.pinv(design) @ Y, 0.7), "NumPy": (numpys, 15)}
    race(lambda: getattr(fastreg, name)(*ours), peers)
