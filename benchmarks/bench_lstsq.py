"""`lstsq` beside NumPy's, on each kind of family in the zoo, at every shape."""

import numpy as np
import pytest
import zoo

import fastreg

KINDS = [
    *("wine with ones", "independent", "correlated 0.99", "mixed units", "one hot", "timestamps"),
    *("kernel 0.2", "powers of years", "low rank", "complex low rank", "single precision"),
]
TINY = [(30, 7), (5, 5), (4, 16)]
SHAPES = [*TINY, (40, 40), (200, 100), (300, 300), (600, 300), (100, 1000), (50_000, 20)]
LARGE = [(1000, 1000), (2000, 1000), (500, 2000), (700, 1000)]


def target(a, b):
    m, n = a.shape
    if fastreg.lstsq(a, b)[2] < min(m, n):
        return 0.9
    if m >= 2 * n:
        return 10 if np.iscomplexobj(a) else 2
    return 3 if n >= 4 * m else 0.9


@pytest.fixture
def race_numpy(race):
    def run(a, b):
        race(lambda: fastreg.lstsq(a, b), {"lstsq": (lambda: np.linalg.lstsq(a, b), target(a, b))})

    return run


def cases(shapes):
    """A real table has few columns, so it stands only for narrow shapes."""
    return [
        pytest.param(name, shape, id=f"{name}-{shape[0]}x{shape[1]}")
        for shape in shapes
        for name in KINDS
        if name not in zoo.TABLES or shape[1] <= 20
    ]


@pytest.mark.parametrize(("name", "shape"), cases(SHAPES))
def test_zoo(race_numpy, name, shape):
    race_numpy(*zoo.draw(name, *shape))


@pytest.mark.parametrize("shape", LARGE, ids=str)
@pytest.mark.parametrize("name", ["correlated 0.99", "kernel 0.05"])
def test_large(race_numpy, name, shape):
    race_numpy(*zoo.draw(name, *shape))


@pytest.mark.parametrize("shape", [(300, 300), (100, 1000), (50_000, 20)], ids=str)
@pytest.mark.parametrize("name", ["correlated 0.9", "duplicates", "complex low rank"])
def test_fortran_order(race_numpy, name, shape):
    a, b = zoo.draw(name, *shape)
    race_numpy(np.asfortranarray(a), b)


@pytest.mark.parametrize(("name", "shape"), cases([(100, 100)]))
def test_100_targets(race_numpy, rng, name, shape):
    a, b = zoo.draw(name, *shape)
    race_numpy(a, b[:, None] + b.std() * rng.standard_normal((len(b), 100)))


@pytest.mark.parametrize(("name", "shape"), cases([(50_000, 20)]))
def test_complex(race_numpy, name, shape):
    (a, b), (other, more) = (zoo.draw(name, *shape, seed=seed) for seed in (0, 1))
    race_numpy(a + 1j * other, b + 1j * more)
