"""Windows in groups and in time, decay, polynomials, cubes and residuals."""

import pickle
import warnings
from datetime import timedelta
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from libraries import ARROW_BACKENDS, pl
from numpy.testing import assert_allclose, assert_array_equal
from oracle import fractions, root, solve
from test_batches import assert_fresh, series

import fastreg
from fastreg._bases.polynomials import solve_polynomial
from fastreg._models import batches

KINDS = ["plain", "timestamps", "spikes", "flat stretch", "collinear", "tiny", "perfect", "gaps"]


def fresh(X, y, degree=None, **options):
    with warnings.catch_warnings(action="ignore", category=fastreg.RankWarning):
        if degree is None:
            return fastreg.ols(X, y, missing="drop", **options)
        return fastreg.polynomial(X, y, degree, missing="drop", **options)


def window_of(i, keys, on, length):
    return np.flatnonzero((np.arange(len(on)) <= i) & (keys == keys[i]) & (on > on[i] - length))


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


def curve_data(rng, kind, m):
    x, y = rng.uniform(-1, 3, m), rng.standard_normal(m)
    if kind == "timestamps":
        x = np.datetime64("2024-01-01", "ns") + np.sort(rng.integers(0, 10**13, m)).astype("m8[ns]")
    elif kind == "spikes":
        x[::45], y[7::50] = 1e5, 1e9
    elif kind == "few values":
        x = x.round() % 3
    elif kind == "perfect":
        y = 1 + x * x
    elif kind == "tiny":
        x, y = x * 1e-30, y * 1e-130
    return x, y


@pytest.mark.parametrize("kind", ["plain", "timestamps", "spikes", "few values", "perfect", "tiny"])
@pytest.mark.parametrize("degree", [0, 1, 2, 3, 7, 14])
@pytest.mark.parametrize("route", ["stacked", "grouped", "rolling"])
def test_polynomials(rng, kind, degree, route):
    x, y = curve_data(rng, kind, 400)
    weights, keys = rng.random(400) + 0.1, np.arange(400) // 40
    options = {"degree": degree, "aliased": "drop", "missing": "drop"}
    options["intercept"] = degree != 3 or kind == "timestamps"
    y[3::37] = np.nan
    if route == "stacked":
        data = x.reshape(10, 40), y.reshape(10, 40)
        fits = fastreg.stacked(*data, weights=weights.reshape(10, 40), **options)
    elif route == "grouped":
        fits = fastreg.grouped(*(data := (x, y, keys)), weights=weights, **options)
    else:
        fits = fastreg.rolling(*(data := (x, y)), 40, weights=weights, **options)
    residuals = pickle.loads(pickle.dumps(fits)).residuals(*data).ravel()
    for key in range(10):
        rows, i = keys == key, 40 * key + 39 if route == "rolling" else key
        want = fresh(
            x[rows], y[rows], degree, weights=weights[rows], intercept=options["intercept"]
        )
        assert (fits.terms, fits.rank[i], fits.n_obs[i]) == (want.terms, want.rank, want.n_obs)
        if kind != "perfect":
            assert_allclose(fits.coef[i], want.coef, rtol=1e-8)
            assert_allclose(
                fits.stderr[i], want.stderr, rtol=1e-7 if degree < 7 or kind != "spikes" else 1e-5
            )
            assert_allclose(fits.r2[i], want.r2, rtol=1e-7, atol=1e-15)
        judged = slice(-1 if route == "rolling" else 0, None)
        if kind != "spikes" or degree < 7:
            assert_allclose(
                residuals[rows][judged],
                want.residuals(x[rows], y[rows])[judged],
                atol=1e-12 * np.nanmax(abs(y[rows])),
            )


@pytest.mark.parametrize("window", [7000, None])
@pytest.mark.parametrize("degree", [2, 5])
def test_polynomials_in_long_windows(rng, window, degree):
    x, y = 1.7e9 + np.arange(30_000), rng.standard_normal(30_000).cumsum()
    fits = fastreg.rolling(x, y, window, degree=degree)
    for i in (7000, 12_345, 29_999):
        rows = slice(i + 1 - (window or i + 1), i + 1)
        want = fastreg.polynomial(x[rows], y[rows], degree)
        assert_allclose(fits.coef[i], want.coef, rtol=1e-10)
        assert_allclose(fits.stderr[i], want.stderr, rtol=1e-8)
        assert_allclose(fits.predict(x)[i], want.predict(x[i]), rtol=1e-12)


LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=1)[::-1, ::2].copy()[::-1],
    "float32": lambda a: a.astype(np.float32),
    "masked": lambda a: np.ma.masked_array(np.nan_to_num(a).astype(np.int16), np.isnan(a)),
    "xarray": xr.DataArray,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize(("m", "p"), [(11, 1), (700, 1), (40, 4)])
@pytest.mark.parametrize("gaps", [True, False])
def test_cubes(rng, layout, axis, m, p, gaps):
    X, lines = rng.random((m, p)) + 2000, rng.integers(900, 999, (3, 70, m)).astype(float)
    if gaps:
        lines[rng.random(lines.shape) < 0.05] = lines[1, 2] = np.nan
    cube = LAYOUTS[layout](np.moveaxis(lines, -1, axis))
    fits = fastreg.stacked(X, cube, axis=axis, missing="drop")
    assert (fits.coef.shape, fits.ok.shape, len(fits.to_frame())) == ((3, 70, p + 1), (3, 70), 210)
    assert fits.ok.sum() == 210 - gaps
    residuals, fitted = (
        np.moveaxis(a, axis, -1) for a in (fits.residuals(X, cube), fits.predict(X))
    )
    assert_array_equal(np.isnan(residuals), np.isnan(lines))
    for i in ((0, 0), (1, 63), (1, 64), (2, 69)):
        assert_fresh(fits, i, X, lines[i])
        want = fresh(X, lines[i])
        assert_allclose(residuals[i], want.residuals(X, lines[i]), atol=1e-12)
        assert_allclose(fitted[i], want.predict(X), rtol=1e-14)


def test_a_cube_with_its_own_inputs_and_weights(rng):
    X, y, weights = rng.random((20, 3, 9, 2)), rng.random((20, 3, 9)), rng.random((20, 1, 9))
    fits = fastreg.stacked(X, y, axis=0, weights=weights)
    assert_fresh(fits, (2, 8), X[:, 2, 8], y[:, 2, 8], weights=weights[:, 0, 8])
    assert_allclose(fits.predict(X) + fits.residuals(X, y), y)
    assert "2, 8" in repr(fits)
    one = fastreg.stacked(X[:, 0, 0], y[:, 0, 0])
    assert_allclose(one.coef, fastreg.ols(X[:, 0, 0], y[:, 0, 0]).coef)


def test_xarray_goes_by_names(rng):
    days = np.arange(9).astype("M8[D]").astype("M8[s]")
    cube = xr.DataArray(rng.random((9, 9, 4)), {"time": days}, ("time", "lat", "lon"))
    fits = fastreg.stacked(cube.time, cube, axis="time", degree=2, weights=(cube + 1).T)
    want = fastreg.polynomial(days, cube[:, 3, 1], 2, weights=cube[:, 3, 1] + 1)
    assert_allclose(fits.coef[3, 1], want.coef, rtol=1e-12)
    with pytest.raises(ValueError, match="pass axis='time'"):
        fastreg.stacked(cube.time, cube, axis=1)


def test_a_frame_of_series_keeps_their_names(rng):
    returns = pd.DataFrame(rng.random((30, 3)), columns=["a", "b", "c"])
    assert list(fastreg.stacked(returns["a"], returns, axis=0).to_frame().index) == ["a", "b", "c"]


@pytest.mark.parametrize("route", ["stacked", "grouped", "rolling"])
def test_an_absent_dummy(rng, route):
    X, y = np.c_[rng.random(60), np.arange(60) < 9, rng.random(60)], rng.random(60)
    data = {
        "stacked": (X.reshape(2, 30, 3), y.reshape(2, 30)),
        "grouped": (X, y, np.arange(60) // 30),
        "rolling": (X, y, 30),
    }[route]
    assert not getattr(fastreg, route)(*data).ok[-1]
    fits, want = getattr(fastreg, route)(*data, aliased="drop"), fresh(X[30:], y[30:])
    assert (fits.ok[-1], fits.rank[-1]) == (True, 3)
    for name in ("coef", "stderr", "pvalues", "rss", "r2", "df_resid"):
        assert_allclose(getattr(fits, name)[-1], getattr(want, name), rtol=1e-9)
    assert_allclose(fits.conf_int(0.9)[-1], want.conf_int(0.9), rtol=1e-9)
    residuals = fits.residuals(*data[: 3 if route == "grouped" else 2])
    assert_allclose(residuals.ravel()[-1], want.residuals(X[30:], y[30:])[-1])


FRAMES = {
    "pandas": pd.DataFrame,
    "index": lambda keys: pd.MultiIndex.from_frame(pd.DataFrame(keys)),
    "series": lambda keys: [pd.Series(values, name=name) for name, values in keys.items()],
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
}


@pytest.mark.parametrize("kind", FRAMES)
def test_several_keys(rng, kind):
    x, y = rng.standard_normal((2, 900))
    keys = {
        "firm": rng.choice(["b", "a", None], 900).tolist(),
        "year": rng.integers(2020, 2023, 900),
    }
    by, table = FRAMES[kind](keys), pd.DataFrame(keys | {"x": x, "y": y})
    fits = pickle.loads(pickle.dumps(fastreg.grouped(x, y, by, missing="drop")))
    assert fits.keys.tolist() == [(firm, year) for firm in "ab" for year in (2020, 2021, 2022)]
    for backend in ARROW_BACKENDS:
        assert np.asarray(fits.to_frame(backend)["year"]).tolist() == [2020, 2021, 2022] * 2
    joined = table.merge(fits.to_frame(), "left", ["firm", "year"])
    residuals = fits.residuals(x, y, FRAMES[kind](dict(reversed(keys.items()))))
    assert_allclose(residuals, y - joined.coef_intercept - joined.coef_x1 * x, atol=1e-14)
    last = table[(table.firm == "b") & (table.year == 2022)]
    assert_fresh(fits, 5, last.x, last.y)
    windows = fastreg.rolling(x, y, None, by=by, missing="drop")
    assert_allclose(windows.coef[last.index[-1]], fits.coef[5], rtol=1e-13)
    with pytest.raises(ValueError, match="key a, 1999 at row 0"):
        fits.predict([0], FRAMES[kind]({"firm": ["a"], "year": [1999]}))


WORDS = ["", "a", "ab", "abc", "é", "abcd", "abcdefg", "abcdefgh", "abcdefghijkl", "abcdefghijklm"]
WORDS += ["abcdefgh" + middle + "stuvwxyz" for middle in ("", "1", "2", "1" * 20, "1" * 19 + "2")]
TEXTS = {
    "numpy": lambda words: np.ma.masked_equal(np.array(words, str), "None"),
    "pandas": pd.Series,
    "categories": pd.Categorical,
    "polars": lambda words: pl.concat([pl.Series(words[:7]), pl.Series(words)[7:]], rechunk=False),
    "enum": lambda words: pl.Series(words, dtype=pl.Enum(WORDS)),
    "pyarrow": lambda words: pa.chunked_array([words[:7], [], pa.array(words)[7:]]),
    "views": lambda words: pa.array(words, pa.string_view()),
}


@pytest.mark.parametrize("kind", TEXTS)
def test_text_is_hashed_whole(rng, kind):
    codes = rng.integers(0, len(WORDS) + 1, 270_000)
    by = TEXTS[kind](np.array([*WORDS, None], object)[codes].tolist())
    fits = fastreg.grouped(np.empty((len(codes), 0)), codes, by, missing="drop")
    assert fits.keys.tolist() == sorted(WORDS)
    assert_array_equal(fits.coef[:, 0], np.argsort(WORDS))
    assert_array_equal(fits.n_obs, np.bincount(codes)[np.argsort(WORDS)])


def test_equal_numbers_are_one_key():
    by = np.tile([0.0, -0.0, 1e300, np.nan, -np.nan], 99)
    fits = fastreg.grouped(np.arange(495), np.arange(495), by, missing="drop")
    assert_array_equal([fits.keys, fits.n_obs], [[0, 1e300], [198, 99]])


def test_a_huge_group_among_tiny_ones(rng):
    by = np.where(np.arange(400_000) % 50, -1, np.arange(400_000) // 500)
    X, y, results = rng.random((400_000, 2)), rng.random(400_000), []
    for n in (1, 2):
        with fastreg.threads(n):
            results.append(fastreg.grouped(X, y, by))
    assert_array_equal(results[0].coef, results[1].coef)
    for key in (-1, 0, 799):
        assert_fresh(results[1], key + 1, X[by == key], y[by == key])


x = np.arange(6.0)
CUBE = np.ones((6, 2, 3))
CUBE[4, 1, 2] = np.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fastreg.rolling(x, x, 3, on=[0, 1, 2, 1, 4, 5]), "on falls at row 3"),
        (
            lambda: fastreg.rolling(x, x, 3, on=[0, 5, 1, 6, 2, 4], by=x % 2),
            "row 5, to before row 3",
        ),
        (lambda: fastreg.rolling(x, x, 3, on=[0, 1, None, 3, 4, 5]), "on is missing at row 2"),
        (lambda: fastreg.rolling(x, x, 3, on=x + np.inf), "on is infinite at row 0"),
        (lambda: fastreg.rolling(x, x, 3, on=x[:5]), "on must hold one time for each of the 6"),
        (lambda: fastreg.rolling(x, x, 3, on="day"), "not name a column"),
        (lambda: fastreg.rolling(x, x, "3D"), "window is a duration, but there are no times"),
        (lambda: fastreg.rolling(x, x, 3, on=x, halflife="3D"), "halflife is a duration"),
        (lambda: fastreg.rolling(x, x, 3, on=DAYS[:6]), "window must be a duration"),
        (lambda: fastreg.rolling(x, x, "1ME", on=DAYS[:6]), "window is '1ME'"),
        (lambda: fastreg.rolling(x, x, "-3D", on=DAYS[:6]), "window must be positive"),
        (lambda: fastreg.rolling(x, x, 0.0, on=x), "window must be positive"),
        (lambda: fastreg.rolling(x, x, 0), "window must be at least 1"),
        (lambda: fastreg.rolling(x, x, None, halflife=0), "halflife must be positive"),
        (lambda: fastreg.rolling(x, x, None, halflife=np.nan), "halflife must be positive"),
        (lambda: fastreg.rolling(x, x, 3, by=[1, 1, None, 1, 1, 1]), "by is missing at row 2"),
        (lambda: fastreg.rolling(x, CUBE[:, 1, 2], 9), "y is infinite at row 4"),
        (lambda: fastreg.rolling(x, x, 3, degree=3), "cannot determine 4 terms"),
        (lambda: fastreg.rolling(np.c_[x, x], x, 3, degree=2), "one variable"),
        (lambda: fastreg.grouped(x, x, x, degree=31), "degree is 31, over the limit"),
        (lambda: fastreg.grouped(x, x, x, aliased="keep"), "aliased must be"),
        (lambda: fastreg.grouped(x, x, x).residuals(x, x), "needs each row's key"),
        (lambda: fastreg.stacked(x, CUBE, axis=3), "axis is 3, out of range"),
        (lambda: fastreg.stacked(x, CUBE, axis="time"), "axis is 'time'"),
        (lambda: fastreg.stacked(x, CUBE, axis=0), r"in fit \(1, 2\), y is infinite at row 4"),
        (lambda: fastreg.stacked(x, CUBE, axis=0, degree=9), r"in fit \(1, 2\), y is infinite"),
        (lambda: fastreg.stacked(x, CUBE, axis=0, weights=-x), "weights is negative at row 1"),
        (
            lambda: fastreg.stacked(x, 1 / CUBE, axis=0).residuals(x, CUBE),
            "fit 1, 2, y is infinite",
        ),
        (lambda: fastreg.stacked(x, 1 / CUBE, axis=0).residuals(x, CUBE.T), r"\(m, 2, 3\)"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("n", [2, 200])
def test_a_gap_belongs_to_its_own_series(rng, n):
    x, Y = np.arange(100.0), rng.standard_normal((n, 100))
    Y[0, 3] = np.nan
    assert_array_equal(fastreg.stacked(x, Y, degree=2, missing="drop").n_obs[:2], [99, 100])
    with pytest.raises(ValueError, match="but another target is not"):
        fastreg.polynomial(x, Y[:2].T, 2, missing="drop")


@pytest.mark.parametrize("degree", [3, 4, 5])
@pytest.mark.parametrize("origin", [2000, 1.7e9])
def test_a_perfect_polynomial_keeps_its_low_terms(degree, origin):
    k = np.arange(200.0)
    coef = fastreg.rolling(origin + k, 3 + 2 * k, 10, degree=degree).coef[9:]
    assert_allclose(coef, [[3 - 2 * origin, 2] + [0] * (degree - 1)] * 191, rtol=1e-13)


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


@pytest.mark.parametrize("case", ["spike", "two values", "far off"])
def test_expanding_polynomials_are_not_read_again(rng, monkeypatch, case):
    x, y = rng.standard_normal((2, 3000))
    x[5] = 1e9
    x = {"spike": x, "two values": np.arange(3000) % 2, "far off": 1.7e9 + np.arange(3000)}[case]
    calls, intercept = [], case != "far off"
    monkeypatch.setattr(
        batches, "solve_polynomial", lambda *a: calls.append(1) or solve_polynomial(*a)
    )
    fits = fastreg.rolling(x, y, None, degree=2, intercept=intercept, aliased="drop")
    assert len(calls) < 30
    for i in (99, 2999):
        want = fresh(x[: i + 1], y[: i + 1], 2, intercept=intercept)
        assert_allclose([fits.coef[i], fits.stderr[i]], [want.coef, want.stderr], rtol=1e-8)


@pytest.mark.parametrize("m", [50, 5000])
def test_residuals_beside_a_column_of_ones(rng, m):
    X = np.c_[np.ones(m), 1.7e9 + np.arange(m)]
    y = np.pi * np.arange(m) + rng.standard_normal(m) / 1000
    for columns in (X, X[:, ::-1]):
        residuals = fastreg.grouped(columns, y, X[:, 0], intercept=False).residuals(
            columns, y, X[:, 0]
        )
        assert_allclose(residuals, fastreg.ols(X[:, 1], y).residuals(X[:, 1], y), atol=1e-11)


def test_labels_go_with_their_fits(rng):
    cube, x = xr.DataArray(rng.random((4, 4, 4)), dims=("time", "lat", "lon")), np.arange(4)
    fits = pickle.loads(pickle.dumps(fastreg.stacked(x, cube, axis="time")))
    assert_array_equal(fits.residuals(x, cube.T), fits.residuals(x, cube).T)
    with pytest.raises(ValueError, match="weights runs along 'lat'"):
        fastreg.stacked(x, cube, axis="time", weights=cube[0, :, 0])
    table = pd.DataFrame(rng.random((9, 3)), columns=["x", "a", "b"])
    with pytest.raises(ValueError, match="same labels in another order"):
        fastreg.stacked(table.x, table[["a", "b"]], axis=0).residuals(table.x, table[["b", "a"]])
    with pytest.raises(ValueError, match="same labels in another order"):
        fastreg.rolling(table.x, table.a, np.array(4)).residuals(table.x[::-1], table.a[::-1])


def test_records_are_keys():
    by = pd.DataFrame({"g": [0, 1] * 3, "s": list("ab" * 3)}).to_records(index=False)
    fits = pickle.loads(pickle.dumps(fastreg.grouped(x, x, by)))
    assert fits.keys.tolist() == [(0, "a"), (1, "b")]
    assert_allclose(fits.predict([7, 8], fits.keys), [7, 8])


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
