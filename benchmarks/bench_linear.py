import numpy as np
import pytest
from problems import linear, one_liner

import fastreg

# Rows, columns, and the targets over the one-liner and over numpy.linalg.lstsq.
SHAPES = [
    (10_000_000, 1, 1, 25),
    (10_000_000, 2, 2.5, 25),
    (5_000_000, 3, 2.5, 25),
    (4_000_000, 8, 2.5, 25),
    (1_000_000, 20, 2.5, 25),
    (700_001, 37, 2.5, 25),
    (500_000, 64, 2.5, 25),
    (200_000, 101, 1.2, 10),
    (100_000, 256, 1.2, 10),
    (40_000, 1000, 0.9, 4),
    (20_000, 20, 2, 15),
    (1000, 10, 1.5, 8),
    (150, 1, 1, 2),
]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("m", "p", "over_unsafe", "over_safe"), SHAPES)
def test_ols(race, floor, rng, m, p, over_unsafe, over_safe, order):
    X, y = linear(rng, m, p, order)
    peers = {
        "one-liner": (lambda: one_liner(X, y), over_unsafe),
        "lstsq": (lambda: np.linalg.lstsq(X, y), over_safe),
    }
    race(lambda: fastreg.ols(X, y).stderr, peers, floor([X, y], m * p * p) if m > 20_000 else None)


@pytest.mark.parametrize(
    ("m", "p"), [(10_000_000, 2), (4_000_000, 8), (1_000_000, 20), (500_000, 64)]
)
def test_onedal(race, rng, m, p):
    onedal = pytest.importorskip("sklearnex.linear_model")
    X, y = linear(rng, m, p)
    race(lambda: fastreg.ols(X, y), {"oneDAL": (lambda: onedal.LinearRegression().fit(X, y), 2)})


@pytest.mark.parametrize(("m", "p", "target"), [(m, p, target) for m, p, _, target in SHAPES])
def test_lstsq(race, rng, m, p, target):
    X, y = linear(rng, m, p)
    race(lambda: fastreg.lstsq(X, y), {"lstsq": (lambda: np.linalg.lstsq(X, y), target)})


@pytest.mark.parametrize(
    ("m", "p"),
    [
        (3, 3),
        (2, 5),
        (30, 30),
        (100, 100),
        (300, 300),
        (1000, 1000),
        (2000, 2000),
        (1300, 1000),
        (100, 2000),
        (700, 1000),
    ],
)
def test_lstsq_square_and_wide(race, rng, m, p):
    X, y = linear(rng, m, p)
    race(lambda: fastreg.lstsq(X, y), {"lstsq": (lambda: np.linalg.lstsq(X, y), 1 / 1.1)})


@pytest.mark.parametrize("kind", ["cond 1e3", "near-perfect", "cond 1e8", "deficient"])
def test_hard(race, rng, kind):
    X, y = linear(rng, 1_000_000, 20, noise=1e-12 if kind == "near-perfect" else 1)
    if kind.startswith("cond"):
        X = X * np.geomspace(1, 1 / float(kind[5:]), 20) @ np.linalg.qr(X[:20]).Q
    elif kind == "deficient":
        X[:, -1] = X[:, 0] + X[:, 1]
    mild = kind in ("cond 1e3", "near-perfect")
    peers = {"lstsq": (lambda: np.linalg.lstsq(X, y), 12 if mild else 4)}
    if mild:
        peers["one-liner"] = (lambda: one_liner(X, y), 1.3)
    race(lambda: fastreg.ols(X, y), peers)


@pytest.mark.parametrize("kind", ["float32", "weighted"])
@pytest.mark.parametrize(
    ("m", "p"), [(10_000_000, 1), (10_000_000, 2), (4_000_000, 8), (1_000_000, 20), (500_000, 64)]
)
def test_variants(race, rng, m, p, kind):
    X, y = linear(rng, m, p)
    data = (X.astype("f4"), y.astype("f4")) if kind == "float32" else (X, y)
    weights = rng.random(m) if kind == "weighted" else None
    race(
        lambda: fastreg.ols(*data, weights=weights), {"plain": (lambda: fastreg.ols(X, y), 1 / 1.3)}
    )


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("dtype", "p"), [("f8", 20), ("f4", 20), ("f8", 256)])
def test_memory(added_memory, dtype, p, order):
    shape = (10**9 // (p * int(dtype[1])), p)
    setup = (
        f"X = np.asarray(rng.random({shape}, '{dtype}'), order='{order}'); y = rng.random(len(X))"
    )
    added_memory(setup, "fastreg.ols(X, y, weights=y)", 20)
