"""Splines against B-splines in exact arithmetic, and against `ols` on their design matrix."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_promise, bsplines, solve
from scipy.interpolate import BSpline, make_lsq_spline

import fastreg
from fastreg import Accumulator, RankWarning, spline

KNOTS = [2, 3.5, 5, 8]


def wave(rng, m=200):
    x = rng.uniform(0, 10, m)
    return x, np.sin(x) + rng.standard_normal(m) / 5


def design(fit, x):
    curve = fit.to_scipy()
    return BSpline.design_matrix(x, curve.t, curve.k, extrapolate=True).toarray()


def streamed(x, y, *, knots, degree=3, weights=None):
    total = Accumulator(knots=knots, degree=degree, domain=(x.min(), x.max()))
    for rows in (slice(0, 1), slice(1, 9), slice(9, 70), slice(70, None)):
        total.update(x[rows], y[rows], None if weights is None else weights[rows])
    return pickle.loads(pickle.dumps(total)).fit()


def on_dask(x, y, *, weights=None, **options):
    weights = None if weights is None else da.from_array(weights, 70)
    return spline(da.from_array(x, 70), da.from_array(y, 70), weights=weights, **options)


routes = pytest.mark.parametrize("route", [spline, streamed, on_dask])


@routes
@pytest.mark.parametrize(("degree", "offset"), [(0, 0), (1, 1e9), (2, 2000), (3, 0), (5, -7)])
def test_coefficients_are_exact(rng, route, degree, offset):
    x, y = wave(rng, 100)
    x, knots = np.round(x * 64) / 64 + offset, np.array([2, *[5] * (degree + 1), 7.25]) + offset
    x[:3], weights = np.array([2, 5, 7.25]) + offset, rng.integers(1, 9, len(x)) * (offset != 0) + 1
    fit = route(x, y + offset, knots=knots, degree=degree, weights=weights)
    assert_promise(fit, bsplines(x, knots, degree), y + offset, intercept=False, weights=weights)


@pytest.mark.parametrize(("degree", "power"), [(3, 1), (3, 12), (9, 1)])
def test_skewed_x_and_the_highest_degree(rng, degree, power):
    x, y = rng.integers(1, 2**20, 60) ** float(power), rng.standard_normal(60)
    fit = spline(x, y, n_knots=4 if degree == 3 else 1, degree=degree)
    assert_promise(fit, bsplines(x, fit.knots, degree), y, intercept=False)


def test_a_term_that_the_data_barely_touch(rng):
    x = np.r_[rng.integers(0, 65, 30) / 64, 1 + 2.0**-30, 5 + rng.integers(0, 65, 30) / 64]
    y, knots = rng.standard_normal(len(x)), [1, 2, 3, 4, 5]
    with pytest.warns(RankWarning, match=r"barely reach B5\(x\), so"):
        fit = spline(x, y, knots=knots)
    exact = solve(bsplines(x, knots, 3), y, intercept=False)
    assert_allclose(fit.coef, exact.coef, rtol=1e-12)


@pytest.mark.parametrize("n_knots", [0, 10, 200])
def test_order_and_threads_change_nothing(rng, n_knots):
    x, y = wave(rng, 150_001)
    order, fit = np.argsort(x), spline(x, y, n_knots=n_knots)
    assert_allclose(fit.knots, np.quantile(x, np.linspace(0, 1, n_knots + 2)[1:-1]), rtol=1e-12)
    assert_allclose(spline(x[order], y[order], knots=fit.knots).coef, fit.coef, rtol=1e-14)
    peer = make_lsq_spline(x[order], y[order], fit.to_scipy().t, method="norm-eq")
    assert_allclose(fit.coef, peer.c, atol=1e-11)
    with fastreg.threads(1):
        assert_array_equal(spline(x, y, knots=fit.knots).coef, fit.coef)


def test_the_most_knots(rng):
    x, y = wave(rng, 20_000)
    fit, order = spline(x, y, n_knots=2000), np.argsort(x)
    peer = make_lsq_spline(x[order], y[order], fit.to_scipy().t, method="norm-eq")
    assert_allclose(fit.predict(x[:500]), peer(x[:500]), atol=1e-11)


COVS = ["classical", "known", "HC0", "HC3", fastreg.HAC(3), fastreg.Cluster(np.arange(200) % 25)]


@pytest.mark.parametrize("cov", COVS, ids=str)
def test_inference_is_that_of_the_design_matrix(rng, cov):
    (x, y), weights = wave(rng), rng.uniform(1, 3, 200)
    y, new = np.c_[y, 100 + x * y], np.linspace(-1, 11, 30)
    fit = spline(x, y, knots=KNOTS, weights=weights, cov=cov)
    plain = fastreg.ols(design(fit, x), y, intercept=False, weights=weights, cov=cov)
    centred = fastreg.ols(design(fit, x)[:, 1:], y, weights=weights, cov=cov)
    for name in ("coef", "stderr", "rss", "aic"):
        assert_allclose(getattr(fit, name), getattr(plain, name), rtol=1e-9, err_msg=name)
    for name in ("r2", "adj_r2", "fvalue", "f_pvalue"):
        assert_allclose(getattr(fit, name), getattr(centred, name), rtol=1e-8, err_msg=name)
    assert_allclose(
        fit.interval(new, "prediction", weights=2),
        plain.interval(design(fit, new), "prediction", weights=2),
        rtol=1e-9,
    )
    assert_allclose(
        fit.influence(x, y, weights).leverage, plain.influence(design(fit, x), y, weights).leverage
    )
    assert_allclose(fit.anova().ss[0], centred.anova().ss[:-1].sum(axis=0))
    assert "B8(x)" in str(fit.summary())


def test_many_targets(rng):
    x, y = rng.random(40), rng.standard_normal((40, 300))
    fit, one = spline(x, y, knots=[0.5]), spline(x, y[:, -1], knots=[0.5])
    assert_allclose(fit.coef[:, -1], one.coef, rtol=1e-12)
    assert_allclose(fit.r2[-1], one.r2)
    assert_allclose(spline(x, y[:, -20:], knots=[0.5]).rss, fit.rss[-20:])


@pytest.mark.parametrize(("unit", "level"), [(2.0**-600, 0), (2.0**600, 0), (1, 2.0**40)])
def test_units_change_nothing_else(rng, unit, level):
    x, y = wave(rng)
    y = np.round(y * 1024) / 1024
    fit, moved = spline(x, y, n_knots=4), spline(x * unit, y * unit + level, n_knots=4)
    assert_allclose(moved.coef, fit.coef * unit + level, rtol=1e-14)
    assert_allclose([moved.r2, moved.sigma / unit], [fit.r2, fit.sigma], rtol=1e-8)


def test_a_constant_y_has_nothing_to_explain(rng):
    fit = spline(rng.random(5000), np.full(5000, 0.1), n_knots=5)
    assert_array_equal(fit.coef, 0.1)
    assert np.isnan(fit.r2)


def test_zero_weights_and_gaps_equal_deletion(rng):
    (x, y), weights = wave(rng), np.ones(200)
    x[0], y[1], weights[2:4], x[1:4] = np.nan, np.nan, 0, [50, -1e300, 70]
    fit = spline(x, y, n_knots=5, weights=weights, missing="drop")
    kept = spline(x[4:], y[4:], n_knots=5)
    assert_array_equal(fit.knots, kept.knots)
    assert_allclose(fit.coef, kept.coef, rtol=1e-14)
    assert (fit.n_obs, fit.n_dropped) == (196, 2)


@pytest.mark.parametrize("degree", [0, 3])
def test_a_gap_predicts_nan(rng, degree):
    fit = spline(*wave(rng), knots=KNOTS, degree=degree)
    assert_array_equal(np.isnan(fit.predict([1, np.nan, 9])), [False, True, False])


def test_frames_and_chunked_columns(rng):
    x, y = wave(rng, 3000)
    fit = spline(x, y, knots=KNOTS)
    chunked = pa.chunked_array([x[:1000], x[1000:1007], x[1007:]])
    assert_allclose(spline(chunked, pd.Series(y), knots=KNOTS).coef, fit.coef, rtol=1e-14)
    assert spline(pd.Series(x, name="t"), y, n_knots=1).terms[0] == "B1(t)"


@routes
def test_a_span_with_no_data_is_aliased_and_named(rng, route):
    x, y = wave(rng)
    x, y = x[abs(x - 5) > 2], y[abs(x - 5) > 2]
    x[:2] = 3, 7
    with pytest.warns(RankWarning, match=r"from 3 to 7.*B5\(x\)"):
        fit = route(x, y, knots=[3, 4, 5, 6, 7])
    assert fit.aliased == ("B5(x)",)
    kept = np.delete(bsplines(x, fit.knots, 3), 4, axis=1)
    assert solve(kept, y, intercept=False).error(np.delete(fit.coef, 4)) < 1e-13
    assert_allclose(fit.r2, 1 - fit.rss / (len(y) * y.var()))
    with pytest.warns(RankWarning, match="cannot predict"):
        assert_array_equal(np.isnan(fit.predict([3, 5, 7, 9])), [False, True, False, False])


@pytest.mark.parametrize("seed", range(20))
def test_too_few_distinct_points_are_still_fitted(seed):
    rng = np.random.default_rng(seed)
    x, y = np.repeat(np.r_[0, rng.uniform(0, 10, 10), 10], 3), rng.standard_normal(36)
    with pytest.warns(RankWarning, match="too few distinct x"):
        fit = spline(x, y, knots=rng.uniform(0, 10, 40))
    assert_allclose(fit.predict(x) + fit.residuals(x, y), y, atol=1e-9)
    assert_allclose(design(fit, x).T @ fit.residuals(x, y), 0, atol=1e-9)
    assert_allclose(fit.r2, 1 - fit.rss / (36 * y.var()), rtol=1e-6)


@routes
@pytest.mark.parametrize("degree", [0, 3])
def test_times_keep_their_nanoseconds(rng, route, degree):
    ticks, y = np.arange(120) * 100_000_007, rng.standard_normal(120)
    x = np.datetime64("2024-05-01", "ns") + rng.permutation(ticks).astype("m8[ns]")
    knots = np.sort(x)[[17, 50, 93]]
    fit = route(x, y, knots=knots, degree=degree)
    exact = solve(bsplines(x.astype(int), knots.astype(int), degree), y, intercept=False)
    assert_allclose(fit.rss, exact.rss, rtol=1e-12)
    assert_array_equal(fit.knots, knots)
    assert_allclose(fit.residuals(x, y), y - fit.predict(x), atol=1e-13)


def test_quantile_knots_repeat_the_fit_when_given_back(rng):
    x, y = pd.Series(pd.date_range("2024", periods=200, freq="h", tz="CET")), wave(rng)[1]
    fit = spline(x, y, n_knots=6)
    assert_array_equal(spline(x, y, knots=fit.knots).coef, fit.coef)
    seconds = (x - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    assert_allclose(fit.to_scipy()(seconds), fit.predict(x), atol=1e-9)


def test_quantiles_of_integers_that_floats_cannot_tell_apart(rng):
    x, y = np.arange(100), rng.random(100)
    assert_allclose(spline(x + 2**62, y, n_knots=3).coef, spline(x, y, n_knots=3).coef, rtol=1e-14)


def test_ties_do_not_merge_quantile_knots(rng):
    x = np.r_[np.zeros(150), np.arange(1, 51)]
    assert_array_equal(spline(x, rng.random(200), n_knots=4).knots, [10, 20, 30, 40])


def test_the_number_of_knots_is_chosen(rng):
    x, y = wave(rng, 2000)
    fit = spline(x, y, n_knots="auto")
    assert 3 <= len(fit.knots) <= 10
    assert np.isnan(fit.pvalues).all()
    assert not len(spline(x, x**3 - x, n_knots="auto").knots)
    assert len(spline(x, y, n_knots="auto", max_knots=2).knots) <= 2
    chosen = [len(spline(x[:50], rng.random(50), n_knots="auto").knots) for _ in range(40)]
    assert np.count_nonzero(chosen) <= 6


def test_derivatives(rng):
    x = rng.uniform(0, 10, 50)
    fit = spline(x, x**3, knots=KNOTS)
    for order, want in enumerate([3 * x**2, 6 * x, 6 + 0 * x, 0 * x], 1):
        assert_allclose(fit.derivative(x, order), want, atol=1e-9)


def test_only_nested_splines_are_compared(rng):
    x, y = wave(rng)
    line, fit = fastreg.ols(x, y), spline(x, y, knots=KNOTS)
    assert line.compare(fit).df == (6, 192)
    assert spline(x, y, knots=[5], degree=2).compare(spline(x, y, knots=[5, 5])).df == (2, 194)
    with pytest.raises(ValueError, match="smoother at a knot"):
        spline(x, y, knots=[5], degree=1).compare(fit)


def test_a_stream_goes_on_past_its_domain(rng):
    x, y = wave(rng)
    fit = Accumulator(knots=KNOTS, degree=3, domain=(1, 9)).update(x, y).fit()
    assert_allclose(fit.predict(x), spline(x, y, knots=KNOTS).predict(x), atol=1e-13)


X = np.arange(20.0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "either knots"),
        ({"knots": 3}, "count or a position"),
        ({"knots": [0, 5]}, "0.0 is not strictly inside"),
        ({"knots": [19]}, "19.0 is not strictly inside"),
        ({"knots": [5] * 5}, "more than degree"),
        ({"knots": [np.nan]}, "knots"),
        ({"knots": np.linspace(1, 2, 2001)}, "over the limit of 2,000"),
        ({"knots": X[5:6].astype("M8[D]")}, "one form"),
        ({"n_knots": 17}, "allow 16 at degree 3"),
        ({"n_knots": 10**9}, "n_knots"),
        ({"n_knots": 1, "degree": 10}, "degree"),
        ({"knots": [5], "x": np.c_[X, X]}, "one"),
        ({"n_knots": 0, "x": X * 0}, "single point"),
        ({"knots": [5], "y": np.where(X == 7, np.nan, X)}, "7"),
        ({"knots": [5], "weights": X - 1}, "negative"),
        ({"n_knots": 2, "x": da.from_array(X), "y": da.from_array(X)}, "give knots"),
    ],
)
def test_errors_name_the_cause(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        spline(**{"x": X, "y": X} | options)


def test_a_stream_names_its_bad_cell():
    total = Accumulator(knots=[5], degree=3, domain=(0, 19))
    with pytest.raises(ValueError, match="7"):
        total.update(np.where(X == 7, np.inf, X), X)
    with pytest.raises(ValueError, match="needs domain"):
        Accumulator(knots=[5], degree=3)
    with pytest.raises(ValueError, match="one variable"):
        Accumulator(knots=[5], degree=3, domain=([0, 0], [9, 9]))


@pytest.mark.parametrize("degree", [0, 1, 3, 9])
@pytest.mark.parametrize("cov", ["classical", "HC1"])
@pytest.mark.parametrize("in_order", [False, True])
def test_many_new_points_go_span_by_span(rng, degree, cov, in_order):
    x, y = rng.uniform(0, 9, 400), rng.normal(size=(400, 2)) + 1e3
    fit = fastreg.spline(x, y, n_knots=12, degree=degree, cov=cov)
    new = rng.uniform(-0.1, 9.1, 140_000)
    new = np.sort(new) if in_order else new
    new[[7, -1]] = np.nan
    values, some = fit.predict(new), np.r_[:900, -900:0]
    assert_allclose(values, fit.to_scipy()(new), rtol=1e-11)
    assert_allclose(fit.residuals(new, values + 1), 0 * values + 1, rtol=1e-10)
    assert_allclose(fit.interval(new)[some], fit.interval(new[some]), rtol=1e-12)
    with fastreg.threads(1):
        assert_array_equal(fit.predict(new), values)
    new[99_999] = np.inf
    for method in (fit.predict, fit.interval):
        with pytest.raises(ValueError, match="infinite at row 99999"):
            method(new)
