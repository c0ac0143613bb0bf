"""`OrthogonalBasis` and `orthogonal`."""

import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import fractions
from reference import assert_matches_r, r_case

import fastreg

OUTLIER = np.append(np.linspace(0, 1, 99), 100)


def defect(basis, x, weights=None):
    values = basis(x)
    weights = np.ones(len(x)) if weights is None else weights
    return abs((values.T * weights) @ values / weights.sum() - np.eye(basis.degree + 1)).max()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("points", "degree"),
    [
        (lambda rng: OUTLIER, 8),
        (lambda rng: rng.lognormal(size=1000), 20),
        (lambda rng: np.linspace(0, 1, 1000), 50),
        (lambda rng: np.arange(30), 29),
        (lambda rng: 1.7e9 + rng.standard_normal(100_000), 12),
    ],
)
def test_orthogonality(rng, points, degree, weighted):
    x = points(rng)
    weights = rng.uniform(0.5, 2, len(x)) if weighted else None
    basis = fastreg.OrthogonalBasis(x, degree, weights)
    assert defect(basis, x, weights) < 1e-10
    assert_array_equal(basis(x)[:, 0], 1)
    assert (basis([2 * x.max()]) > 0).all()
    assert_array_equal(pickle.loads(pickle.dumps(basis))(x), basis(x))


@pytest.mark.parametrize("weight", [None, 0.3])
@pytest.mark.parametrize(
    ("x", "least"), [(OUTLIER, 8), (np.tile([0.1, 0.7, 3], 9), 2), (np.ones(4), 0)]
)
def test_the_error_names_the_highest_degree_that_works(x, least, weight):
    weights = weight and weight + np.arange(len(x))
    with pytest.raises(ValueError, match="up to degree") as caught:
        fastreg.OrthogonalBasis(x, 40, weights)
    highest = int(re.search(r"up to degree (\d+)", str(caught.value))[1])
    assert least <= highest < len(set(x))
    assert defect(fastreg.OrthogonalBasis(x, highest, weights), x, weights) < 1e-10


def test_the_constants_give_the_values():
    basis = fastreg.OrthogonalBasis(OUTLIER, 8)
    t = fractions(OUTLIER) * fractions([basis.scale]) - fractions([basis.shift])
    alpha, beta = (fractions(parts).sum(axis=1) for parts in (basis.alpha, basis.beta))
    columns = [0 * t, t**0]
    for k in range(8):
        columns.append(((t - alpha[k]) * columns[-1] - beta[k - 1] * columns[-2]) / beta[k])
    assert_allclose(basis(OUTLIER), np.array(columns[1:], float).T, atol=1e-10)


@pytest.mark.parametrize("kind", ["uniform", "lognormal"])
def test_degrees_are_nested(rng, kind):
    x, y, weights = getattr(rng, kind)(size=(3, 5000))
    fit = fastreg.orthogonal(x, y, 9, weights=weights)
    for degree in range(10):
        lower = fastreg.orthogonal(x, y, degree, weights=weights)
        assert_allclose(lower.coef, fit.coef[: degree + 1], atol=1e-13)
        assert_allclose(lower.rss, fit.rss_by_degree[degree], rtol=1e-12)
    assert_allclose(fit.basis(x) @ fit.coef, fit.predict(x), atol=1e-12)
    assert_allclose(
        fit.predict(x), fastreg.polynomial(x, y, 9, weights=weights).predict(x), atol=1e-12
    )


def test_r_poly():
    case = r_case("poly_cars")
    x, y, want = case["data"]["speed"], case["data"]["dist"], case["results"]["poly"]
    fit, plain = fastreg.orthogonal(x, y, 3), fastreg.polynomial(x, y, 3)
    assert_matches_r(fit.basis(case["newdata"]["speed"])[:, 1:] / np.sqrt(50), want["basis_new"])
    assert_matches_r(fit.coef * np.sqrt([1, 50, 50, 50]), case["results"]["coef"])
    assert_matches_r(plain.coef, want["raw_coef"])
    assert_matches_r(plain.stderr, want["raw_se"])
