"""Inputs on which a solution fits in exact arithmetic, and could still fail its user."""

import numpy as np
import pandas as pd
import pytest
import zoo
from contract import assert_no_worse, quiet, rms
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.preprocessing import PolynomialFeatures

import fastreg
from fastreg.sklearn import LinearRegression, PolynomialRegression

pytestmark = quiet


def intervals(rng, m, unit):
    start, length = (1.7e9 + rng.uniform(0, 3600, m)) * unit, rng.exponential(30, m) * unit
    return np.c_[start, start + length, length]


@pytest.mark.parametrize("unit", [1, 1e3, 1e9])
@pytest.mark.parametrize("alias", ["duration", "other units", "later"])
def test_a_short_solution_does_not_lean_on_rounded_timestamps(rng, alias, unit):
    X = intervals(rng, 1000, unit)
    y = (X[:, 0] - X[:, 0].mean()) / X[:, 0].std() + 0.1 * rng.standard_normal(1000)
    others = {"duration": X[:, 1:], "other units": X[:, 0] / 3600, "later": X[:, 0] + 60.1}
    a = np.c_[np.ones(1000), X[:, 0], others[alias]]
    model = LinearRegression(fit_intercept=False).fit(a, y)
    for values in (a @ fastreg.lstsq(a, y)[0], a @ model.coef_, model.predict(a)):
        assert rms(values - y) < 0.11


@pytest.mark.parametrize("shape", [(5, 7), (20, 33), (8, 600)])
def test_wide_data_with_timestamps(rng, shape):
    for _ in range(10):
        X = np.c_[intervals(rng, shape[0], 1e9), rng.standard_normal(shape)]
        y = X[:, 3] + rng.standard_normal(shape[0])
        assert rms(LinearRegression().fit(X, y).predict(X) - y) < 1e-5
        assert rms(X @ fastreg.lstsq(X, y)[0] - y) < 1e-5


def test_wide_raw_powers(rng):
    x = rng.uniform(1, 100, 12)
    X, y = x[:, None] ** np.arange(1, 21), np.log(x) + 0.1 * rng.standard_normal(12)
    assert rms(LinearRegression().fit(X, y).predict(X) - y) < 0.1


@pytest.mark.parametrize("x", [1.7e9 + np.arange(100), 2000.0 + np.arange(10)])
@pytest.mark.parametrize("degree", [3, 4, 9])
@pytest.mark.parametrize("line", [(0, 20), (1, 5), (3, 0)])
def test_exact_data_far_from_the_origin(x, degree, line):
    y, want = np.polyval(line, x), [0] * (degree - 1) + list(line)
    assert_array_equal(fastreg.polynomial(x, y, degree).coef[::-1], want)
    assert_allclose(np.polyval(fastreg.polyfit(x, y, degree), x), y, rtol=1e-14)


@pytest.mark.parametrize("kind", ["seven levels", "two scales"])
def test_the_shortest_plain_powers_still_fit(rng, kind):
    X, degree = np.repeat(np.arange(10.0, 80, 10), 30)[:, None], 15
    if kind == "two scales":
        X, degree = rng.normal(2000, 5, (210, 1)) * [1, 1.8] + [0, 32], 4
    y = np.sin(X[:, 0] / 20) + 0.1 * rng.standard_normal(210)
    model = PolynomialRegression(degree).fit(X, y)
    powers = PolynomialFeatures(degree, include_bias=False).fit_transform(X)
    assert rms(powers @ model.coef_ + model.intercept_ - y) < 0.12


def test_a_coefficient_that_overflows_is_left_to_the_original(rng):
    for _ in range(40):
        X = rng.standard_normal((3, 6)) + 1e9 * np.eye(6)[1]
        X[:, 0] = 1
        y, X = X @ rng.standard_normal(6) * 1e100, X * 10.0 ** rng.choice([-200, 0, 200], 6)
        assert np.isfinite(fastreg.lstsq(X, y)[0]).all()
    X = np.exp(-np.linspace(0, 10, 3000)[:, None] * [0.01, 0.1, 1, 10, 100])
    data = X, X.sum(axis=1) + 0.01 * rng.standard_normal(3000), 0.5 ** np.arange(3000)[::-1]
    ours, theirs = LinearRegression().fit(*data), linear_model.LinearRegression().fit(*data)
    assert_allclose(ours.predict(X[-5:]), theirs.predict(X[-5:]), atol=0.05)


@pytest.mark.parametrize("dtype", "fe")
def test_narrow_kernels_are_judged_in_float64(rng, dtype):
    for _ in range(20):
        x = rng.random(20)
        a = zoo.gaussians(x, np.linspace(0, 1, 40), 0.3).astype(dtype)
        y = (np.sin(6 * x) + 0.1 * rng.standard_normal(20)).astype(np.float32)
        ours, theirs = (
            LinearRegression().fit(a, y),
            linear_model.LinearRegression().fit(a.astype("f"), y),
        )
        misfits = [rms(a @ m.coef_.astype(float) + m.intercept_ - y) for m in (ours, theirs)]
        assert misfits[0] <= 1.2 * misfits[1] + 1e-5
        if dtype == "f":
            assert_no_worse(a, y, fastreg.lstsq(a, y)[0], np.linalg.lstsq(a, y)[0])


def test_y_vouches_for_a_column_within_a_few_roundings():
    rng = np.random.default_rng(6)
    x = rng.uniform(size=100)
    X = np.exp(-((x[:, None] - rng.uniform(size=5)) ** 2) / rng.choice([2, 4, 9])).astype("f")
    assert rms(fastreg.ols(X, np.sin(7 * x)).residuals(X, np.sin(7 * x))) < 0.19


@pytest.mark.parametrize("precompute", [True, False])
@pytest.mark.filterwarnings("ignore::fastreg.ConvergenceWarning")
def test_automatic_descent_never_diverges(rng, precompute):
    for _ in range(10):
        X, y = rng.dirichlet([0.1, 0.2, 5], 500).astype("f"), rng.standard_normal(500)
        fit = fastreg.gradient_descent(X, y, precompute=precompute, max_iter=3000)
        assert_allclose(fit.rss, fastreg.ols(X, y).rss, rtol=1e-4)


@pytest.mark.parametrize("kind", ["heavy tail", "one wild x"])
def test_a_weighted_polynomial_on_isolated_points(rng, kind):
    for _ in range(10):
        x = rng.pareto(1, 100) if kind == "heavy tail" else np.r_[rng.standard_normal(99), 1e4]
        y, weights = np.log1p(abs(x)) + 0.1 * rng.standard_normal(100), 1 / (1 + abs(x))
        lower, fit = (fastreg.polynomial(x, y, degree, weights=weights) for degree in (4, 15))
        assert fit.rss <= lower.rss
        assert_allclose(weights @ (fit.predict(x) - y) ** 2, fit.rss, rtol=1e-6)


def test_light_rows_have_predictions(rng):
    for name in ("kernel 0.2", "raw powers", "text"):
        X, y = zoo.draw(name, 300, 40)
        assert np.isfinite(fastreg.ols(X, y, weights=np.geomspace(1e-9, 1, 300)).predict(X)).all()


def test_shapes_with_zero_weights_and_no_targets(rng):
    x, X, w = np.arange(5.0), rng.random((5, 4)), np.array([1.0, 1, 1, 0, 0])
    got, want = (f(x, x**2, 3, w=w, full=True) for f in (fastreg.polyfit, np.polyfit))
    assert_allclose(got[3], want[3], atol=1e-14)
    ours, theirs = LinearRegression().fit(X, x, w), linear_model.LinearRegression().fit(X, x, w)
    assert_allclose(ours.singular_, theirs.singular_, atol=1e-14)
    assert fastreg.polyfit(x, X[:, :0], 2).shape == np.polyfit(x, X[:, :0], 2).shape


@pytest.mark.parametrize("offset", [1e9, 1e10, 1e11])
@pytest.mark.parametrize("n", [5, 17, 40])
def test_a_huge_intercept_does_not_leak_into_another_relation(rng, n, offset):
    for _ in range(10):
        Z, start = rng.standard_normal((300, n)), 1.7e9 + rng.integers(0, 50_000, 300)
        length, y = rng.integers(1, 1000, 300), Z.sum(axis=1) + 0.01 * rng.standard_normal(300)
        a = np.c_[np.ones(300), Z + offset, start, start + length, length, np.eye(2)[length % 2]]
        assert rms(a @ fastreg.lstsq(a, y)[0] - y) < 0.013


@pytest.mark.parametrize(("far", "degree"), [(1e4, 8), (1e5, 6)])
def test_one_far_point_zeroes_no_coefficient_that_the_fit_needs(far, degree):
    x = np.r_[np.linspace(-2, 2, 41), far]
    y = np.polyval(np.ones(degree + 1), x)
    for coef in (fastreg.polyfit(x, y, degree), fastreg.polynomial(x, y, degree).coef[::-1]):
        assert rms(np.polyval(coef, x) - y) < 1e-14 * rms(y)


def test_truncated_powers_of_skewed_x_keep_their_digits(rng):
    for _ in range(30):
        x = np.r_[rng.standard_normal(299), 8e5]
        y = 2 * x**2 - 2
        w = 1 / (abs(y) + 1e-3)
        assert rms(w * (np.polyval(fastreg.polyfit(x, y, 10, w=w), x) - y)) < 1e-12


def test_plain_powers_fit_in_any_order_of_summation():
    rng = np.random.default_rng(1)
    x = np.r_[rng.normal(size=40), 1e5]
    y = np.sin(x) + 0.1 * rng.normal(size=41)
    model = PolynomialRegression(8).fit(x[:, None], y)
    assert rms(np.polyval(np.r_[model.coef_[::-1], model.intercept_], x) - y) < 1


@pytest.mark.parametrize("precompute", [False, True])
def test_descent_sees_past_a_wild_cell(rng, precompute):
    X = rng.standard_normal((40, 2))
    y = X.sum(axis=1) + rng.standard_normal(40)
    X[0, 0] = y[0] = 1e12
    fit = fastreg.gradient_descent(X, y, precompute=precompute)
    assert fit.converged
    assert fit.rss < 1.03 * fastreg.ols(X, y).rss


def test_later_calls_keep_the_fitted_form(rng):
    X, y = rng.standard_normal((30, 2)), pd.DataFrame(rng.random((30, 2)), columns=["u", "v"])
    model = LinearRegression().partial_fit(X[:20], y[:20]).partial_fit(X[20:], y[["v", "u"]][20:])
    want = LinearRegression().fit(X, y).predict(X)
    assert_allclose(model.set_params(fit_intercept=False).predict(X), want)
    with pytest.raises(ValueError, match="fit_intercept has changed"):
        model.partial_fit(X, y)
