"""Inputs on which a rank rule or a drop-in can go wrong, each through every entry point."""

import numpy as np
import pandas as pd
import pytest
import zoo
from contract import quiet, rms
from numpy.testing import assert_allclose, assert_array_equal
from oracle import conditioned, solve
from routes import ROUTES, streamed
from sklearn import linear_model

import fastreg
from fastreg import sklearn as estimators
from fastreg.sklearn import LinearRegression


def kernel(m, width):
    x = np.linspace(0, 1, m)
    return zoo.gaussians(x, x, width), np.sin(7 * x)


def estimated(X, y, **options):
    return LinearRegression(fit_intercept=False, **options).fit(X, y).coef_


def solved(X, y):
    return fastreg.lstsq(X, y)[0]


# Smooth columns


def test_lstsq_on_a_kernel():
    K, y = kernel(30, 0.2)
    assert rms(K @ solved(K, y.round(1)) - y.round(1)) == pytest.approx(0.0036, rel=0.05)


@quiet
@pytest.mark.parametrize("fit", [fastreg.ols, streamed])
def test_ols_on_a_kernel(fit):
    K, y = kernel(50, 0.2)
    assert rms(K @ fit(K, y, intercept=False).coef - y) < 1e-6


def test_descent_steps_on_the_factor_of_smooth_columns():
    K, y = zoo.draw("kernel 0.2", 200, 60, shuffled=True)
    options = {"learning_rate": 0.05, "max_iter": 200, "tol": 0}
    direct, factored = (
        fastreg.gradient_descent(K, y, precompute=choice, **options) for choice in (False, True)
    )
    assert_allclose(factored.coef, direct.coef, atol=1e-10)


@quiet
@pytest.mark.parametrize(
    "fit", [solved, estimated, lambda *a: fastreg.ols(*a, intercept=False).coef]
)
@pytest.mark.parametrize("shape", [(300, 200), (3000, 200), (60, 400), (60, 600)])
def test_clean_low_rank_predicts_new_rows(rng, fit, shape):
    (X, y), (new, want) = (zoo.spectra(rng, m, shape[1]) for m in (shape[0], 100))
    assert rms(new @ fit(X, y) - want) < 1e-14


@quiet
def test_least_norm_adds_no_error_to_the_basic_solution(rng):
    errors = []
    for _ in range(30):
        (X, y), (new, want) = (zoo.spectra(rng, m, 200) for m in (60, 100))
        model = LinearRegression(fit_intercept=False).fit(X, y)
        errors.append([rms(new @ coef - want) for coef in (model.coef_, model.fit_.coef)])
    shortest, basic = np.mean(errors, axis=0)
    assert shortest < basic


@pytest.mark.parametrize(("rcond", "rank"), [(1e-6, 27), (1e-10, 35)])
def test_an_explicit_cutoff(rcond, rank):
    K, y = kernel(100, 0.1)
    x, _, found, _ = fastreg.lstsq(K, y.round(1), rcond)
    assert found == rank
    assert rms(K @ x - y.round(1)) == pytest.approx(0.026, rel=0.05)


@quiet
def test_predict_is_the_coefficients(rng):
    (X, y), (new, want) = (zoo.single_precision_spectra(rng, m, 400) for m in (60, 200))
    model = LinearRegression().fit(X, y)
    assert_allclose(model.predict(new), new @ model.coef_ + model.intercept_, atol=1e-6)
    assert rms(model.predict(new) - want) < 5e-5


def test_plain_powers_of_years(rng):
    x = np.arange(1990.0, 2021)
    y = np.sin(x / 5) + 0.1 * rng.standard_normal(31)
    with pytest.warns(fastreg.RankWarning, match="fastreg.polynomial"):
        coef = fastreg.polyfit(x, y, 8)
    assert rms(np.polyval(coef, x) - y) < 0.12


# Rounding noise


def seasons(rng):
    angles = [
        2 * np.pi * k * np.arange(672) / period
        for period, n in ((168, 8), (24, 3))
        for k in range(1, n + 1)
    ]
    X = np.column_stack([np.ones(672), *(f(a) for a in angles for f in (np.sin, np.cos))])
    return X, 10 + X[:, 17] + rng.standard_normal(672), 21


def sum_in_text(rng):
    X = zoo.through_text(zoo.collinear(rng, 10_000, 3))
    return X, X[:, 0] + rng.standard_normal(10_000), 2


def standardised(rng, p=600, offset=100):
    X = offset + rng.standard_normal((40, p))
    return (X - X.mean(axis=0)) / X.std(axis=0), 1 + rng.standard_normal(40), 39


NOISY = [seasons, sum_in_text, standardised, lambda rng: standardised(rng, 300, 20)]


@quiet
@pytest.mark.parametrize("make", NOISY)
def test_noise_is_not_a_column(rng, make):
    X, y, rank = make(rng)
    fit, model = fastreg.ols(X, y, intercept=False), LinearRegression(fit_intercept=False).fit(X, y)
    x, _, found, _ = fastreg.lstsq(X, y)
    assert fit.rank == model.rank_ == found == fastreg.lstsq(X * 1j, y)[2] == rank
    assert abs(np.array([x, model.coef_])).max() < 11
    assert abs(fit.coef).max() < 1e3
    for route in ("stream", "stacked", "grouped", "embedded"):
        assert np.ravel(ROUTES[route](X, y, False).rank)[-1] == rank


def test_the_later_column_is_named(rng):
    X, y, _ = sum_in_text(rng)
    for order in ([0, 1, 2], [2, 0, 1], [0, 2, 1]):
        with pytest.warns(fastreg.RankWarning, match="x3$"):
            fit = fastreg.ols(X[:, order], y)
        assert np.isfinite(fit.predict(sum_in_text(rng)[0][:, order])).all()


def test_noise_beside_timestamps_is_dropped_and_they_are_kept(rng):
    X, y, rank = seasons(rng)
    X, y = np.c_[X, 1.7e12 + np.arange(672)], y + np.arange(672)
    x, _, found, _ = fastreg.lstsq(X, y)
    assert found == rank + 1
    assert_allclose(x[-1], 1, rtol=1e-2)
    assert abs(x[1:]).max() < 2


@pytest.mark.parametrize("k", [1, 300])
def test_a_doubtful_column_is_kept_only_if_a_target_needs_it(rng, k):
    x, difference = rng.standard_normal((2, 500))
    X, Y = np.c_[x, x + 1e-12 * difference], rng.standard_normal((500, k))
    with pytest.warns(fastreg.RankWarning, match="x2"):
        fastreg.ols(X, Y)
    Y[:, 0] += 30 * difference
    assert solve(X, Y[:, 0]).error(fastreg.ols(X, Y).coef[:, 0]) < 1e-13
    assert_allclose(fastreg.lstsq(X, Y, 1e-14)[0][1, 0], 3e13, rtol=0.01)


def test_levels_that_differ_by_rounding_are_one(rng):
    start = 1000 * rng.random(300)
    x = (start + np.arange(300) % 3 / 10) - start
    with pytest.warns(fastreg.RankWarning, match=r"x\^3"):
        assert fastreg.polynomial(x, rng.standard_normal(300), 3).rank == 3


@pytest.mark.parametrize("ones_first", [True, False])
@pytest.mark.parametrize("m", [5, 3000])
@pytest.mark.parametrize("origin", [1.7e9, 1.7e12])
def test_a_constant_column_is_an_intercept(rng, origin, m, ones_first):
    """Even if y does not depend on the time, which is under 1e-11 of its uncentred length."""
    X, y = np.c_[np.full(m, 2.0), origin + np.arange(m) % 5], rng.standard_normal(m)
    X, weights = X if ones_first else X[:, ::-1], rng.random(m)
    exact = solve(X, y, intercept=False)
    assert exact.error(fastreg.ols(X, y, intercept=False).coef) < 1e-13
    assert fastreg.ols(X, y, intercept=False, weights=weights).rank == 2
    assert exact.error(solved(X, y)) < 1e-13
    assert exact.error(estimated(X, y)) < 1e-13
    for route in ("stream", "rows", "stacked", "embedded"):
        assert np.ravel(ROUTES[route](X, y, False).rank)[-1] == 2


# Tiny columns


def with_a_noise_column(rng):
    X, _ = zoo.draw("demeaned", 400, 3)
    assert 0 < abs(X[:, 2]).max() < 1e-15
    return X, X[:, 0] + rng.standard_normal(400)


@pytest.mark.parametrize("route", ["ols", "stream", "stacked", "grouped", "rolling"])
def test_models_warn_of_a_tiny_column(rng, route):
    fit = ROUTES.get(route, lambda X, y, intercept: fastreg.ols(X, y, intercept=intercept))
    X, y = with_a_noise_column(rng)
    with pytest.warns(fastreg.RankWarning, match="x3 is so small"):
        assert np.ravel(fit(X, y, True).rank)[-1] == 4
    assert np.ravel(fit(X, y + 1e17 * X[:, 2], True).rank)[-1] == 4


@pytest.mark.parametrize(
    "fit", [solved, estimated, lambda X, y: LinearRegression().partial_fit(X, y).coef_]
)
def test_drop_ins_drop_a_tiny_column_unless_y_needs_it(rng, fit):
    X, y = with_a_noise_column(rng)
    assert_allclose(fit(X, y), [*solved(X[:, :2], y), 0], atol=1e-14)
    assert_allclose(fit(X, y + 1e18 * X[:, 2])[2], 1e18, rtol=0.01)


@pytest.mark.parametrize("m", [5, 500])
@pytest.mark.parametrize("fit", [solved, estimated])
def test_extreme_units_are_not_noise(rng, fit, m):
    X, y = conditioned(rng, m, 5, 10) * np.geomspace(1e-200, 1e200, 5), rng.standard_normal(m)
    assert solve(X, y, intercept=False).error(fit(X, y)) < 1e-13


# Whole numbers


@pytest.mark.parametrize("repeats", [1, 1000])
def test_whole_numbers_have_no_rounding(repeats):
    year = np.tile(np.arange(2015, 2020, dtype=np.float32), repeats)
    X, y, want = np.c_[year, year**2], (year - 2017) ** 2, [2017**2, -4034, 1]
    fits = [fastreg.ols(X, y), streamed(X, y, True, 1), streamed(X, y, True, 1000)]
    fits += [fastreg.stacked(X[None], y[None]), fastreg.rolling(X, y, 5)]
    for fit in fits:
        assert_allclose(np.atleast_2d(fit.coef)[-1], want, rtol=1e-13)
    assert_allclose(solved(zoo.with_ones(X), y), want, rtol=1e-7)
    assert_allclose(LinearRegression().fit(X, y).coef_, want[1:], rtol=1e-13)


def test_whole_numbers_without_a_spare_bit_may_be_rounded(rng):
    x = rng.uniform(1e7, 1.6e7, 100).astype(np.float32)
    with pytest.warns(fastreg.RankWarning, match="x2"):
        fastreg.ols(np.c_[x, x * np.float32(1.1)], rng.random(100))


def test_a_narrow_range_of_whole_numbers_is_not_constant():
    x = np.float32([8e6, 8e6 + 1, 8e6 + 2, 8e6 + 3])
    assert_allclose(fastreg.polynomial(x, [0, 1, 4, 9], 2).predict(x), [0, 1, 4, 9], atol=1e-14)


# The originals' habits


@pytest.mark.parametrize("name", estimators.__all__)
def test_estimators_pair_rows_by_position(rng, name):
    s = pd.Series(rng.random(40).cumsum())
    X, y, weights = s[:-1].to_frame("s"), s[1:], s[1:].set_axis(range(100, 139))
    got = getattr(estimators, name)().fit(X, y, weights)
    want = getattr(estimators, name)().fit(X.to_numpy(), y.to_numpy(), weights.to_numpy())
    assert_array_equal(got.coef_, want.coef_)
    with pytest.raises(ValueError, match="same labels in another order"):
        got.fit(X, s[:-1][::-1])


def test_functions_pair_rows_by_position(rng):
    s = pd.Series(rng.random(40), np.arange(40) // 2)  # labels repeat, as in a panel
    assert_allclose(fastreg.polyfit(s[:-1], s[1:], 1), np.polyfit(s[:-1], s[1:], 1))
    assert_allclose(solved(s[:-1].to_frame(), s[1:]), np.linalg.lstsq(s[:-1].to_frame(), s[1:])[0])


@pytest.mark.parametrize("dtype", "dfD")
@pytest.mark.parametrize("shape", [(20, 3), (3, 5)])
def test_a_nan_spoils_only_its_own_target(rng, shape, dtype):
    a, b = rng.random(shape).astype(dtype), rng.random((shape[0], 3)).astype(dtype)
    # NumPy goes first, as it refuses the NaN if it runs on MKL.
    solution, line = np.linalg.lstsq(a, b), np.polyfit(a[:, 0], b, 1, full=True)
    for by_target in (b[1], *solution[:2], *line[:2]):
        by_target[..., 1:2] = np.nan
    for got, want in zip(fastreg.lstsq(a, b), solution, strict=True):
        assert got.dtype == want.dtype
        assert_allclose(got, want, rtol=1e-5)
    got = fastreg.polyfit(a[:, 0], b, 1, full=True)
    assert_allclose(got[0], line[0], rtol=1e-5)
    assert_allclose(got[1], line[1], rtol=1e-5)
    with pytest.raises(np.linalg.LinAlgError, match="a is NaN"):
        fastreg.lstsq(a * np.nan, b)


@pytest.mark.parametrize("dtype", ["category", str, object])
def test_numbers_in_other_dtypes(rng, dtype):
    X = pd.DataFrame({"a": rng.random(30), "k": pd.Series(rng.integers(0, 4, 30)).astype(dtype)})
    y = pd.Series(rng.integers(0, 9, 30)).astype("category" if dtype == "category" else object)
    ours, theirs = LinearRegression().fit(X, y), linear_model.LinearRegression().fit(X, y)
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert ours.fit_.terms == ("intercept", "a", "k")
    if dtype == "category":
        assert_allclose(fastreg.polyfit(X.k, y, 1), np.polyfit(X.k, y, 1))
    with pytest.raises(TypeError, match=r"column 'k', holds (text|categories)"):
        ours.fit(X.assign(k=pd.Series(["u", "v"] * 15, dtype=dtype)), y)


@pytest.mark.parametrize("new_dtype", "fdl")
@pytest.mark.parametrize("dtype", "fdl")
def test_predictions_have_scikit_learns_dtype(rng, dtype, new_dtype):
    X, y = (9 * rng.random((30, 2))).astype(dtype), rng.random(30)
    ours, theirs = LinearRegression().fit(X, y), linear_model.LinearRegression().fit(X, y)
    assert ours.predict(X.astype(new_dtype)).dtype == theirs.predict(X.astype(new_dtype)).dtype


@pytest.mark.parametrize(
    "fit",
    [
        lambda x, y, w: fastreg.polyfit(x, y, 4, w=w),
        lambda x, y, w: fastreg.polynomial(x, y, 4, weights=w**2),
        lambda x, y, w: fastreg.ols(np.vander(x, 5)[:, :4], y, weights=w**2),
        lambda x, y, w: fastreg.Accumulator(degree=4, domain=(0, 1)).update(x, y, w**2).fit(),
    ],
)
def test_stiff_weights_are_blamed(rng, fit):
    x, w = np.linspace(0, 1, 22), np.r_[1e16, np.ones(20), 1e16]
    with pytest.warns(fastreg.RankWarning, match="weights span 32 orders"):
        fit(x, rng.standard_normal(22), w)
