"""`ols`. "Plain" is its own time on independent columns of the same shape."""

import numpy as np
import pytest
import zoo
from problems import linear, one_liner, table

import fastreg

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.RankWarning")
orders = pytest.mark.parametrize("order", "CF")
NARROW = [(5_000_000, 2), (2_000_000, 8), (1_000_000, 20), (250_000, 64)]
# Rows, columns, and the targets over the one-liner and over numpy.linalg.lstsq.
SHAPES = [
    (10_000_000, 1, 1, 25),
    *((m, p, 2, 25) for m, p in NARROW),
    (100_000, 256, 1.5, 10),
    (40_000, 1000, 1.1, 4),
    (20_000, 20, 2, 15),
    (1000, 10, 1.5, 8),
    (150, 1, 1, 2),
]


def against_plain(race, X, y, most, **options):
    plain = linear(*X.shape, "F" if np.isfortran(X) else "C", "independent")
    race(lambda: fastreg.ols(X, y, **options), {"plain": (lambda: fastreg.ols(*plain), 1 / most)})


@orders
@pytest.mark.parametrize("name", zoo.TABLES)
def test_tables(race, name, order):
    X, y = table(name, order)
    race(lambda: fastreg.ols(X, y).stderr, {"one-liner": (lambda: one_liner(X, y), 2)})


@orders
@pytest.mark.parametrize(("m", "p", "over_unsafe", "over_safe"), SHAPES)
def test_ols(race, floor, m, p, over_unsafe, over_safe, order):
    X, y = linear(m, p, order)
    least = floor([X, y], m * p * p) if m > 20_000 else None
    race(
        lambda: fastreg.ols(X, y).stderr,
        {"one-liner": (lambda: one_liner(X, y), over_unsafe)},
        least,
    )
    if order == "C":
        race(lambda: fastreg.ols(X, y), {"lstsq": (lambda: np.linalg.lstsq(X, y), over_safe)})


@pytest.mark.parametrize(("m", "p"), NARROW)
def test_onedal(race, m, p):
    onedal = pytest.importorskip("sklearnex.linear_model")
    X, y = linear(m, p)
    race(lambda: fastreg.ols(X, y), {"oneDAL": (lambda: onedal.LinearRegression().fit(X, y), 2)})


def with_condition(m, p, cond, order):
    """Neighbouring columns, correlated so as to have about this centred κ."""
    distances = abs(np.arange(p) - np.arange(p)[:, None])
    correlations = 1 - np.geomspace(0.9, 1e-8, 200)
    correlation = next(c for c in correlations if np.linalg.cond(c**distances) > cond**2)
    rng = np.random.default_rng(0)
    X = np.asarray(zoo.neighbours(correlation, rng, m, p), order=order)
    return X, zoo.combination(rng, X), rng.standard_normal(m)


@pytest.mark.parametrize("r2", [0.001, 0.5, 0.9999, 1])
@pytest.mark.parametrize(("cond", "most"), [(15, 1.25), (50, 1.25), (1000, 2)])
@pytest.mark.parametrize(
    ("m", "p", "order"), [(*shape, "CF"[i % 2]) for i, shape in enumerate(NARROW)]
)
def test_correlated(race, m, p, order, cond, most, r2):
    X, y, noise = with_condition(m, p, cond, order)
    against_plain(race, X, y + noise * y.std() * (1 / r2 - 1) ** 0.5, most)


@orders
@pytest.mark.parametrize("kind", ["aliased", "constant"])
@pytest.mark.parametrize(("m", "p"), [*NARROW[1:], (100_000, 256), (20_000, 1000)])
def test_deficient(race, m, p, kind, order):
    X, y = linear(m, p, order, "correlated 0.5")
    X[:, 2], X[:, 5], X[:, -1] = (
        (0, 0.1, 1) if kind == "constant" else (X[:, 0] + X[:, 1], 2.54 * X[:, 3], X[:, 4])
    )
    against_plain(race, X, y, 2 if p <= 64 else 1.5)


@pytest.mark.parametrize("name", ["kernel 0.2", "raw powers", "low rank", "differenced"])
def test_nearly_singular(race, name):
    X, y = linear(1_000_000, 20, family=name)
    race(lambda: fastreg.ols(X, y), {"lstsq": (lambda: np.linalg.lstsq(X, y), 4)})


@pytest.mark.parametrize(("kind", "most"), [("float32", 1.3), ("weighted", 1.3), ("HC3", 2.5)])
@pytest.mark.parametrize(("m", "p"), NARROW)
def test_variants(race, rng, m, p, kind, most):
    data = (array.astype("f4" if kind == "float32" else "f8") for array in linear(m, p))
    weights = rng.random(m) if kind == "weighted" else None
    against_plain(race, *data, most, weights=weights, cov="HC3" if kind == "HC3" else "classical")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("dtype", "p"), [("f8", 20), ("f4", 20), ("f8", 256)])
def test_memory(added_memory, dtype, p, order):
    shape = (10**9 // (p * int(dtype[1])), p)
    setup = (
        f"X = np.asarray(rng.random({shape}, '{dtype}'), order='{order}'); y = rng.random(len(X))"
    )
    added_memory(setup, "fastreg.ols(X, y, weights=y)", 20)
