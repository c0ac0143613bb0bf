import numpy as np
import pytest
from problems import linear

import fastreg


def centred(m, p, order="C"):
    X, y = linear(m, p, order)
    return X - X.mean(axis=0), y - y.mean()


def gram_loop(X, y, n_steps):
    gram, moment, w = 0.01 / len(X) * (X.T @ X), 0.01 / len(X) * (X.T @ y), np.zeros(X.shape[1])
    for _ in range(n_steps):
        w -= gram @ w - moment


def numpy_loop(X, y, n_steps):
    w = np.zeros(X.shape[1], X.dtype)
    for _ in range(n_steps):
        w -= 0.01 / len(X) * (X.T @ (X @ w - y))


def descend(X, y, n_steps, **options):
    return fastreg.gradient_descent(X, y, learning_rate=0.01, max_iter=n_steps, tol=0, **options)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("m", "p"),
    [(8_000_000, 2), (3_000_000, 8), (1_000_000, 20), (600_000, 37), (400_000, 64), (25_000, 1000)],
)
def test_fused_steps(race, floor, m, p, order):
    X, y = centred(m, p, order)
    peer = (lambda: numpy_loop(X, y, 50), 3 if order == "C" and p <= 64 else 1.5)
    race(lambda: descend(X, y, 50, precompute=False), {"NumPy loop": peer}, 50 * floor([X, y]))


@pytest.mark.parametrize(("m", "p", "n_steps"), [(1_000_000, 20, 1000), (150, 1, 10_000)])
def test_precomputed(race, m, p, n_steps):
    X, y = centred(m, p)
    race(lambda: descend(X, y, n_steps), {"Gram loop": (lambda: gram_loop(X, y, n_steps), 2)})
