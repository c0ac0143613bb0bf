"""Windows in groups and in time, and decay."""

from datetime import timedelta
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from libraries import pl
from many import KINDS, assert_fresh, fresh, series, window_of
from numpy.testing import assert_allclose, assert_array_equal
from oracle import fractions, root, solve

import fastreg


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("window", "timed"), [(7, False), (60, False), (None, False), (40, True), (333.5, True)]
)
def test_windows_in_groups(rng, kind, window, timed):
    X, y = series(rng, kind, 600)
    keys, weights = rng.choice(list("aaabbcd"), 600), rng.random(600) * (rng.random(600) > 0.1)
    on = rng.geometric(0.4, 600).cumsum() - np.arange(600)
    if not timed:
        on = pd.Series(keys).groupby(keys).cumcount().to_numpy()
    fits = fastreg.rolling(
        X, y, window, by=keys, on=on if timed else None, weights=weights, missing="drop"
    )
    for i in range(600):
        rows = window_of(i, keys, on, window or np.inf)
        n_obs = np.count_nonzero(weights[rows] * np.isfinite(X[rows, 0] + y[rows]))
        if n_obs < 4 or (not timed and len(rows) < (window or 0)):
            assert (fits.ok[i], fits.n_obs[i]) == (False, n_obs)
        else:
            assert_fresh(fits, i, X[rows], y[rows], weights=weights[rows])


@pytest.mark.parametrize("p", [1, 3, 12, 40])
@pytest.mark.parametrize("length", [300, 4000, 15_000, np.inf])
@pytest.mark.parametrize("intercept", [True, False])
def test_long_windows_in_time(rng, p, length, intercept):
    m = 30_000 if p < 40 else 2500
    X, keys = rng.standard_normal((m, p)) + np.arange(m)[:, None] / 99, rng.random(m) < 0.7
    y, on = X.sum(axis=1) + rng.standard_normal(m), (rng.pareto(2.5, m) * 1.5).cumsum()
    X[m // 3, 0], y[m // 2], y[rng.random(m) < 0.05] = 1e11, 1e9, np.nan
    fits = fastreg.rolling(X, y, length, by=keys, on=on, intercept=intercept, missing="drop")
    assert fits.ok.mean() > 0.7
    for i in rng.choice(np.flatnonzero(fits.ok), 25):
        rows = window_of(i, keys, on, length)
        assert_fresh(fits, i, X[rows], y[rows], intercept)


@pytest.mark.parametrize("window", [None, 3000])
@pytest.mark.parametrize("case", ["nine decimals", "fading", "growing", "constant", "exact"])
def test_hard_long_windows_have_every_digit(rng, case, window):
    m = 9000
    X, weights = rng.standard_normal((m, 3)), None
    y = X.sum(axis=1) + rng.standard_normal(m) * (case != "exact") + 1e6 * (case == "exact")
    if case == "nine decimals":
        X[:, 2] = (X[:, 0] + X[:, 1]).round(9)
    elif case == "constant":
        X[:, 1], weights = 0.1, 1.0 + (np.arange(m) == 5)
    elif case != "exact":
        weights = 0.93 ** np.arange(m)[:: 1 if case == "fading" else -1]
    fits = fastreg.rolling(X, y, window, weights=weights, aliased="drop")
    for i in (3000, 4321, 7000, m - 1):
        rows, kept = slice(i + 1 - (window or i + 1), i + 1), [0, 1, 2]
        if case == "constant":
            assert (fits.rank[i], fits.coef[i, 2]) == (3, 0)
            kept.remove(1)
        exact = solve(X[rows][:, kept], y[rows], weights=None if weights is None else weights[rows])
        terms = [0, *np.add(kept, 1)]
        assert exact.error(fits.coef[i, terms]) < 1e-13
        assert_allclose(fits.stderr[i, terms], exact.stderr, rtol=1e-8)


def decayed_exactly(X, y, weights, decays, intercept):
    """The fit, and the standard errors of the sandwich."""
    exact = solve(X, y, weights=weights * decays, intercept=intercept)
    design = np.c_[fractions(np.ones((len(y), int(intercept)), int)), fractions(X)]
    parts, w, d = design @ np.array(exact.inverse), fractions(weights), fractions(decays)
    variance = exact.exact_rss / (
        d[weights > 0].sum() - ((parts * design).sum(axis=1) * w * d * d).sum()
    )
    return exact, [float(root(variance * total)) for total in (w * d * d) @ parts**2]


@pytest.mark.parametrize("kind", ["plain", "timestamps", "collinear", "tiny", "wide"])
@pytest.mark.parametrize(("window", "halflife"), [(None, 3), (50, 20.5), (12, 1000)])
@pytest.mark.parametrize("intercept", [True, False])
def test_decay(rng, kind, window, halflife, intercept):
    X, y = series(rng, kind, 300)
    weights = rng.random(300) * (np.arange(300) % 7 > 0)
    if kind == "wide":  # for the lanes; the extra columns are aliased
        X = np.c_[X, np.zeros((300, 40))]
        window = window and window + 40
    fits = fastreg.rolling(
        X, y, window, halflife=halflife, weights=weights, intercept=intercept, aliased="drop"
    )
    p = 2 + intercept
    for i in (105, 180, 181, 299):
        rows = np.arange(i + 1 - (window or i + 1), i + 1)
        decays = np.exp2((rows - i) / np.longdouble(halflife)).astype(float)
        exact, stderr = decayed_exactly(X[rows, :2], y[rows], weights[rows], decays, intercept)
        assert exact.error(fits.coef[i, :p]) < 1e-13
        assert_allclose([*fits.stderr[i, :p], fits.rss[i]], [*stderr, exact.rss], rtol=1e-8)
        assert fits.n_obs[i] == np.count_nonzero(weights[rows])


@pytest.mark.parametrize("degree", [2, 4, 9])
def test_decaying_polynomials(rng, degree):
    x, y = 2000 + np.arange(3000) / 8, rng.standard_normal(3000)
    fits = fastreg.rolling(x, y, None, halflife=2, degree=degree)
    for i in (100, 2999):
        rows = np.arange(max(i - 250, 0), i + 1)
        powers = fractions(x[rows])[:, None] ** np.arange(1, degree + 1)
        decays = 2.0 ** ((rows - i) / 2)
        exact, stderr = decayed_exactly(powers, y[rows], np.ones(len(rows)), decays, True)
        assert_allclose(fits.coef[i], exact.coef, rtol=1e-9)
        assert_allclose(fits.stderr[i], stderr, rtol=1e-6)
        want = float(np.array(exact.exact_coef) @ np.r_[Fraction(1), powers[-1]])
        assert_allclose(fits.predict(x)[i], want, atol=1e-11)


@pytest.mark.parametrize("halflife", [5, 15, 60])
@pytest.mark.parametrize("design", ["noise", "trend"])
def test_intervals_cover_under_decay(rng, halflife, design):
    m = 600_000
    x, weights = rng.standard_normal(m) if design == "noise" else np.arange(m), rng.uniform(1, 4, m)
    y = 1 + 2 * x + rng.standard_normal(m) / np.sqrt(weights)
    low, high = fastreg.rolling(x, y, None, halflife=halflife, weights=weights).conf_int()[99:].T
    assert_allclose(((low.T < [1, 2]) & (high.T > [1, 2])).mean(axis=0), 0.95, atol=0.02)


def test_old_rows_fade_without_underflow(rng):
    m = 200_000
    x, y, on = rng.standard_normal(m), rng.standard_normal(m), np.arange(m)
    x[0], y[50_000:150_000], on[170_000:] = 1e100, np.nan, on[170_000:] + 10**12
    fits = fastreg.rolling(x, y, None, on=on, halflife=5, missing="drop")
    assert_array_equal(fits.n_obs, np.isfinite(y).cumsum())
    assert_array_equal(np.flatnonzero(~fits.ok[6000:]) + 6000, [150_000, 170_000])  # lone rows
    for i, last in ((40_000, 40_000), (149_999, 49_999), (150_009, 150_009), (m - 1, m - 1)):
        rows = slice(last - 999, last + 1)
        want = fresh(x[rows], y[rows], weights=2.0 ** (np.arange(-999, 1) / 5))
        assert_allclose(fits.coef[i], want.coef, rtol=1e-11)


DAYS = np.cumsum(np.arange(300) % 4).astype("M8[D]")


@pytest.mark.parametrize(
    ("on", "window", "halflife"),
    [
        (DAYS, "30D", "36h"),
        (DAYS, timedelta(days=29, hours=1), np.timedelta64(2160, "m")),
        (DAYS.astype(">M8[ns]"), pd.offsets.Day(30), pd.Timedelta("1.5D")),
        (DAYS.tolist(), "720h", "36h"),
        (DAYS - DAYS[0], "30D", "36h"),
        (pd.DatetimeIndex(DAYS, tz="UTC").tz_convert("Europe/Paris"), "30D", "36h"),
        (pd.PeriodIndex(DAYS, freq="D"), "30D", "36h"),
        (pl.Series(DAYS), "30D", "36h"),
        (pa.chunked_array([DAYS[:99], DAYS[99:]]), "30D", "36h"),
        (xr.DataArray(DAYS.astype("M8[s]")), "30D", "36h"),
        (DAYS.astype(np.uint64) + np.uint64(2**63 - 99), 29.5, 1.5),
        (DAYS.astype(np.float32) / 4, 7.5, 0.375),
        (None, "30D", "36h"),
    ],
)
def test_kinds_of_time(rng, on, window, halflife):
    x, y = rng.standard_normal((2, 300))
    want = fastreg.rolling(x, y, 30, on=DAYS.astype(int), halflife=1.5)
    x = pd.Series(x, pd.DatetimeIndex(DAYS)) if on is None else x
    fits = fastreg.rolling(x, y, window, on=on, halflife=halflife)
    assert_array_equal(fits.n_obs, pd.Series(y, pd.DatetimeIndex(DAYS)).rolling("30D").count())
    assert_allclose([fits.coef, fits.stderr], [want.coef, want.stderr], rtol=1e-11)


def test_rows_with_no_key_or_time_are_left_out(rng):
    x, y = rng.standard_normal((2, 50))
    by, on = (
        np.where(np.arange(50) == 20, None, "a"),
        np.where(np.arange(50) == 30, np.nan, range(50)),
    )
    fits, kept = fastreg.rolling(x, y, 9, by=by, on=on, missing="drop"), np.r_[:20, 21:30, 31:50]
    assert_array_equal(fits.n_obs[[20, 30]], 0)
    assert_allclose(fits.coef[kept], fastreg.rolling(x[kept], y[kept], 9, on=on[kept]).coef)
    assert np.isnan(fits.residuals(x, y, by)[[20, 30]]).all()


x = np.arange(6.0)


@pytest.mark.parametrize("degree", [None, 2])
def test_heavy_weights_outlast_a_gap(rng, degree):
    x, y = rng.standard_normal((2, 12))
    y[10:], on, weights = np.nan, np.r_[:10, 900, 1500], np.full(12, 1e8)
    fits = fastreg.rolling(
        x, y, None, halflife=1, on=on, weights=weights, degree=degree, missing="drop"
    )
    assert_allclose([fits.coef[-1], fits.stderr[-1]], [fits.coef[9], fits.stderr[9]], rtol=1e-9)


def test_one_fresh_row_among_faded_ones(rng):
    x, y = rng.standard_normal((2, 10))
    fits = fastreg.rolling(x, y, None, halflife=1, on=np.r_[:9, 48])
    decays = 2.0 ** (np.r_[:9, 48] - 48)
    stderr = decayed_exactly(x[:, None], y, np.ones(10), decays, True)[1]
    assert np.isnan(fits.stderr[-1]).all() or np.allclose(fits.stderr[-1], stderr, 1e-4, 0)


UNITLESS = np.int64(10).view("m8")  # NumPy 2.6 warns of the direct way to make one


@pytest.mark.parametrize("window", ["10", "", "1MS", UNITLESS, np.timedelta64(1, "M")])
def test_a_duration_needs_a_fixed_unit(window):
    with pytest.raises(ValueError, match="not a fixed duration"):
        fastreg.rolling(x, x, window, on=DAYS[:6])
    assert fastreg.rolling(x, x, timedelta.max, on=DAYS[:6]).n_obs[-1] == 6


@pytest.mark.parametrize(("window", "days"), [("3d", 3), ("1w", 7), ("2W", 14), ("1d12h", 2)])
def test_days_and_weeks_in_either_case(window, days):
    rows = np.arange(20)
    assert fastreg.rolling(rows, rows, window, on=rows.astype("M8[D]")).n_obs[-1] == days
