"""The drop-ins' contract with NumPy and scikit-learn, on every family in the zoo."""

import warnings

import numpy as np
import pytest
import zoo
from contract import (
    EPSILON,
    SHAPES,
    assert_a_reason,
    assert_no_worse,
    assert_same_solution,
    doubles,
    problems,
    quiet,
    rms,
)
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import fastreg
from fastreg.sklearn import LinearRegression, PolynomialRegression


def coefficients(model):
    return np.array([model.intercept_, *model.coef_], float)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", zoo.FAMILIES)
def test_lstsq(name, shape):
    for X, y in problems(name, SHAPES[shape]):
        x, _, rank, _ = fastreg.lstsq(X, y)
        theirs, _, their_rank, singular = np.linalg.lstsq(X, y)
        assert_a_reason(X, rank, their_rank, assert_no_worse(X, y, x, theirs))
        if rank == their_rank:
            assert_same_solution(X, y, x, theirs, singular, rank)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", zoo.FAMILIES)
def test_an_explicit_rcond_is_numpys(name, shape):
    X, y = zoo.draw(name, *SHAPES[shape], noise=0.3, shuffled=True)
    for rcond in (1e-2, 1e-6, 1e-10, 1e-13):
        x, _, rank, _ = fastreg.lstsq(X, y, rcond)
        theirs, _, their_rank, singular = np.linalg.lstsq(X, y, rcond)
        assert rank == their_rank
        assert_same_solution(X, y, x, theirs, singular, rank)


@quiet
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [*SHAPES.values(), (16, 510)], ids=str)
@pytest.mark.parametrize("name", zoo.REAL)
def test_linear_regression(name, shape, intercept):
    for X, y in problems(name, shape):
        ours = LinearRegression(fit_intercept=intercept).fit(X, y)
        theirs = linear_model.LinearRegression(fit_intercept=intercept).fit(X, y)
        coef, their_coef = map(coefficients, (ours, theirs))
        misfits = assert_no_worse(zoo.with_ones(X), y, coef, their_coef)
        assert_a_reason(X, ours.rank_, theirs.rank_, misfits, intercept)
        new = zoo.with_ones(doubles(np.vstack([X, X[::-1] + X])))
        gaps = ours.predict(new[:, 1:]) - new @ coef
        assert (abs(gaps) <= 100 * EPSILON * (abs(new) @ abs(coef) + abs(y).max())).all()


@quiet
@pytest.mark.parametrize("name", zoo.REAL)
def test_partial_fit_keeps_the_contract(name):
    for X, y in problems(name, SHAPES["tall"]):
        ours = LinearRegression().fit(X[:100], y[:100])
        ours.partial_fit(X[100:110], y[100:110]).partial_fit(X[110:], y[110:])
        theirs = linear_model.LinearRegression().fit(X, y)
        coef, their_coef = map(coefficients, (ours, theirs))
        misfits = [rms(zoo.with_ones(doubles(X)) @ x - y) for x in (coef, their_coef)]
        assert misfits[0] <= 1.2 * misfits[1] + (1e-5 if X.dtype == "f" else 1e-9) * rms(y)


ABSCISSAS = {
    "unit": lambda rng, m: rng.random(m),
    "years": lambda rng, m: np.linspace(1990, 2020, m),
    "single years": lambda rng, m: np.linspace(1990, 2020, m, dtype=np.float32),
    "timestamps": lambda rng, m: 1_700_000_000 + np.sort(rng.integers(0, 10**5, m)),
    "skewed": lambda rng, m: rng.lognormal(0, 2, m),
    "five levels": lambda rng, m: 100.0 + np.arange(m) % 5,
    "jittered levels": lambda rng, m: (np.arange(m) % 5 / 10 + (t := 1000 * rng.random(m))) - t,
}


def curves(rng, kind, m):
    x = ABSCISSAS[kind](rng, m)
    for noise in (0, 0.1):
        yield x, np.sin(5 * (x - x.min()) / np.ptp(x)) + noise * rng.standard_normal(m)


def misfit_and_rounding(coef, x, y):
    x = x.astype(float)
    return rms(np.polyval(coef, x) - y), 8 * EPSILON * rms(np.polyval(abs(coef), abs(x)))


@pytest.mark.filterwarnings("ignore::numpy.exceptions.RankWarning")
@pytest.mark.parametrize("m", [12, 31, 2000])
@pytest.mark.parametrize("kind", ABSCISSAS)
def test_polyfit(rng, kind, m):
    for x, y in curves(rng, kind, m):
        for degree in (1, 2, 3, 5, 6, 7, 8, 12, *[20, 30] * (kind != "timestamps")):  # overflow
            theirs, rounding = misfit_and_rounding(np.polyfit(x, y, degree), x, y)
            ours, _ = misfit_and_rounding(fastreg.polyfit(x, y, degree), x, y)
            assert ours <= 1.2 * theirs + rounding
            for rcond in (1e-4, 1e-9):
                got, want = (f(x, y, degree, rcond, True) for f in (fastreg.polyfit, np.polyfit))
                assert got[2] == want[2]
                values = [np.polyval(coef, x.astype(float)) for coef in (got[0], want[0])]
                assert_allclose(*values, atol=1e-5)


@quiet
@pytest.mark.parametrize("degree", [2, 4, 8])
@pytest.mark.parametrize("kind", ABSCISSAS)
def test_polynomial_regression(rng, kind, degree):
    for x, y in curves(rng, kind, 60):
        X, powers = x[:, None], PolynomialFeatures(degree, include_bias=False)
        ours = PolynomialRegression(degree).fit(X, y)
        with warnings.catch_warnings(action="ignore"):
            theirs = make_pipeline(powers, linear_model.LinearRegression()).fit(doubles(X), y)[-1]
        coef, their_coef = map(coefficients, (ours, theirs))
        design = zoo.with_ones(powers.transform(doubles(X)))
        misfit, _ = assert_no_worse(design, y, coef, their_coef)
        assert rms(ours.predict(doubles(X)) - y) <= 1.01 * misfit + 1e-12
