import numpy as np
import pytest
from numpy.polynomial import Polynomial
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import PolynomialFeatures

import fastreg


def curve(rng, kind="uniform", m=1_000_000):
    x = getattr(rng, kind)(size=m)
    return x, np.sin(3 * x) + rng.standard_normal(m) / 10


@pytest.mark.parametrize("model", ["polynomial", "polyfit", "orthogonal"])
@pytest.mark.parametrize("degree", [2, 3, 5, 10, 13, 20])
def test_uniform(race, rng, model, degree):
    x, y = curve(rng)
    peer = (lambda: Polynomial.fit(x, y, degree), 20 if model == "orthogonal" else 50)
    race(lambda: getattr(fastreg, model)(x, y, degree), {"Polynomial.fit": peer})


@pytest.mark.parametrize("kind", ["normal", "lognormal"])
@pytest.mark.parametrize("degree", [2, 3, 4, 6, 8])
def test_skewed(race, rng, kind, degree):
    x, y = curve(rng, kind)
    race(
        lambda: fastreg.polynomial(x, y, degree),
        {"Polynomial.fit": (lambda: Polynomial.fit(x, y, degree), 15)},
    )


def test_basis(race, rng):
    x, _ = curve(rng)
    race(
        lambda: fastreg.OrthogonalBasis(x, 10)(x),
        {"qr": (lambda: np.linalg.qr(np.vander(x, 11)), 8)},
    )


@pytest.mark.parametrize("n", [2, 3, 5])
def test_surface(race, rng, n):
    x = rng.random((1_000_000, n))
    y = (x**2).sum(axis=1) + rng.standard_normal(len(x))
    peer = (lambda: LinearRegression().fit(PolynomialFeatures(2).fit_transform(x), y), 30)
    race(lambda: fastreg.polynomial(x, y, 2), {"scikit-learn": peer})


@pytest.mark.parametrize("model", ["polynomial", "polyfit"])
def test_small(race, rng, model):
    x, y = curve(rng, m=100)
    call = getattr(fastreg, model)
    race(lambda: call(x, y, 3), {"numpy.polyfit": (lambda: np.polyfit(x, y, 3), 3)})


def test_predict(race, rng):
    x, y = curve(rng)
    fit = fastreg.polynomial(x, y, 10)
    race(lambda: fit.predict(x), {"polyval": (lambda: np.polyval(fit.coef[::-1], x), 4)})


@pytest.mark.parametrize("model", ["polynomial", "orthogonal"])
def test_memory(added_memory, model):
    added_memory("x, y = rng.random((2, 100_000_000))", f"fastreg.{model}(x, y, 10)", 20)
