"""`break_test` and `knots_conf_int`. Their size and coverage are measured in benchmarks/."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from statsmodels.datasets import nile

import fastreg


def bent(rng, m, size=1.0):
    x = rng.uniform(0, 10, m)
    return x, size * abs(x - 4) + rng.standard_normal(m)


@pytest.mark.parametrize("options", [{}, {"degree": 0}, {"jumps": True, "n_knots": 2}])
def test_pvalues_are_uniform_without_a_break(rng, options):
    x, weights, pvalues = rng.random(20), rng.lognormal(0, 2, 20), []
    for noise in rng.standard_normal((100, 20)):
        y = 3 + 2 * x * options.get("degree", 1) + noise / weights**0.5
        fit = fastreg.piecewise(x, y, weights=weights, **{"n_knots": 1} | options)
        pvalues.append(fit.break_test(x, y, weights).pvalue)
    assert stats.kstest(pvalues, "uniform").pvalue > 0.001


def test_the_statistic_is_f_and_the_test_is_repeatable(rng):
    x, y = bent(rng, 50, 0.1)
    fit = fastreg.piecewise(x, y, n_knots=1, min_size=5)
    test, want = fit.break_test(x, y), fastreg.ols(x, y).compare(fit)
    assert_allclose(test.statistic, want.statistic)
    assert test.df == want.df == (2, 46)
    assert pickle.loads(pickle.dumps(fit)).break_test(x, y) == test
    x, y = 3 * x[::-1] + 2000, 1e9 * y[::-1]
    assert fastreg.piecewise(x, y, n_knots=1, min_size=5).break_test(x, y).pvalue == test.pvalue


def test_the_nile():
    year, volume = nile.load().data.to_numpy().T
    fit = fastreg.piecewise(year, volume, n_knots="auto", degree=0)
    assert 0 < fit.break_test(year, volume).pvalue < 1e-6
    # Siegmund's rule, from the RSS at every cut
    rss = np.array([fastreg.piecewise(year, volume, knots=[t], degree=0).rss for t in year[:-1]])
    accepted = year[:-1][97 * np.log(rss / fit.rss) < -2 * np.log(1 - 0.95**0.5)]
    assert_array_equal(fit.knots_conf_int(year, volume), [[accepted[0], accepted[-1] + 1]])


def test_a_covariate_can_explain_a_break(rng):
    x, y = bent(rng, 60, 3)
    z = abs(x - 4)
    assert fastreg.piecewise(x, y, n_knots=1).break_test(x, y).pvalue < 1e-9
    fit = fastreg.piecewise(x, y, n_knots=1, covariates=z)
    assert fit.break_test(x, y, covariates=z).pvalue > 0.01


def test_perfect_fits():
    x = np.arange(20.0)
    assert fastreg.piecewise(x, x / 3, n_knots=1).break_test(x, x / 3).pvalue == 1
    fit = fastreg.piecewise(x, abs(x - 7.3), n_knots=1)
    assert fit.break_test(x, abs(x - 7.3)).pvalue < 1e-100
    assert_allclose(fit.knots_conf_int(x, abs(x - 7.3)), [[7.3, 7.3]], rtol=1e-6)


@pytest.mark.parametrize("level", [0.5, 0.95])
@pytest.mark.parametrize("has_covariates", [False, True])
def test_intervals_end_where_the_profile_crosses_its_limit(rng, level, has_covariates):
    for size in np.geomspace(0.05, 30, 20):
        (x, y), weights = bent(rng, 25, size), rng.uniform(0.5, 2, 25)
        data = {"weights": weights, "covariates": rng.random(25) if has_covariates else None}
        fit = fastreg.piecewise(x, y, n_knots=1, **data)
        ((low, high),) = fit.knots_conf_int(x, y, level, **data)
        limit = fit.rss + fit.sigma**2 * stats.f.ppf(level, 1, fit.df_resid)
        first, last = np.sort(x)[[1, -2]]
        assert low <= fit.knots[0] <= high
        for t in (low, high, *np.linspace(first, last, 40)):
            rss = fastreg.piecewise(x, y, knots=[t], **data).rss
            if t in (low, high) and first + 1e-9 < t < last - 1e-9:
                assert_allclose(rss, limit, rtol=1e-8)
            assert low - 1e-9 <= t <= high + 1e-9 or rss > limit


def test_intervals_of_sharp_knots_agree_with_their_standard_errors(rng):
    x = rng.uniform(0, 10, 100)
    y = abs(x - 3) - abs(x - 5) + rng.normal(0, 1e-4, 100)
    fit = fastreg.piecewise(x, y, n_knots=2)
    want = np.outer(fit.knots_stderr, stats.t.ppf([0.025, 0.975], fit.df_resid))
    assert_allclose(fit.knots_conf_int(x, y) - fit.knots[:, None], want, rtol=1e-2)


def test_times_and_gaps(rng):
    x, y = bent(rng, 50)
    x, y[0] = np.round(x * 1e6), np.nan
    want = fastreg.piecewise(x[1:], y[1:], n_knots=1).knots_conf_int(x[1:], y[1:])
    start = np.datetime64("2020-01-01", "s")
    times = start + x.astype(int).astype("m8[s]")
    ends = fastreg.piecewise(times, y, n_knots=1, missing="drop").knots_conf_int(times, y)
    assert_allclose((ends - start) / np.timedelta64(1, "s"), want)


@pytest.mark.parametrize("method", ["break_test", "knots_conf_int"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"knots": [4]}, "these were given"),
        ({"n_knots": 0}, "has none"),
        ({"n_knots": 1, "cov": "HC3"}, "independent errors"),
        ({"n_knots": 1, "weights": np.arange(1, 31)}, "needs weights="),
        ({"n_knots": 1}, "that were fitted"),
    ],
)
def test_errors(rng, method, options, message):
    x, y = bent(rng, 30)
    with pytest.raises(ValueError, match=message):
        getattr(fastreg.piecewise(x, y, **options), method)(x, y[::-1])


def test_intervals_of_absent_and_very_sharp_knots():
    x = np.arange(100.0)
    assert_allclose(fastreg.piecewise(x, x**0, n_knots=1).knots_conf_int(x, x**0), [[1, 98]])
    fit = fastreg.piecewise(x, y := abs(x - 40.3) + 1e-9 * np.sin(7 * x), n_knots=1)
    assert_allclose(np.diff(fit.knots_conf_int(x, y))[0], 2 * 1.985 * fit.knots_stderr, rtol=1e-3)
