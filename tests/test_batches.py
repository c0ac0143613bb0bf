"""`stacked`, `grouped` and `rolling`: every fit equals a fresh `ols` on its rows."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from libraries import BACKENDS, pl
from many import assert_fresh, series
from numpy.testing import assert_allclose, assert_array_equal
from oracle import conditioned

import fastreg


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_stacked(rng, intercept, weighted):
    X = np.array([conditioned(rng, 30, 4, cond) + 3 for cond in np.geomspace(1, 1e10, 300)])
    y, weights = rng.standard_normal((300, 30)), rng.random((300, 30)) if weighted else [None] * 300
    X[7, :, 1], X[8], y[9, 4], y[10], y[11] = (
        X[7, :, 0],
        1e200 * X[8],
        np.nan,
        np.nan,
        X[11].sum(axis=1),
    )
    fits = fastreg.stacked(
        X, y, intercept=intercept, weights=weights if weighted else None, missing="drop"
    )
    assert_array_equal(np.flatnonzero(~fits.ok), [7, 10])
    for i in set(range(300)) - {10}:
        assert_fresh(fits, i, X[i], y[i], intercept, weights[i])
    one = fastreg.ols(X[0], y[0], intercept=intercept, weights=weights[0])
    assert_allclose([fits.tvalues[0], fits.pvalues[0]], [one.tvalues, one.pvalues])
    assert_allclose(fits.predict(X)[0], one.predict(X[0]))
    assert fits.predict(X[0, :5]).shape == (300, 5)


@pytest.mark.parametrize("n", [1, 256, 600])
@pytest.mark.parametrize("gap", [False, True])
@pytest.mark.parametrize("shape", [(), (50,), ("n", 50)])
def test_shared_inputs(rng, n, gap, shape):
    X, y = (
        pd.DataFrame({"a": rng.random(50), "b": rng.integers(0, 9, 50)}),
        np.ma.masked_array(rng.random((n, 50))),
    )
    weights = rng.random([n if size == "n" else size for size in shape]) if shape else None
    if gap:
        y[-1, 3] = np.ma.masked
    fits = fastreg.stacked(X, y, weights=weights, missing="drop")
    assert fits.terms == ("intercept", "a", "b")
    for i in {0, n // 2, n - 1}:
        assert_fresh(fits, i, X, y[i], weights=weights[i] if len(shape) == 2 else weights)


def test_an_overflowing_fit_is_not_ok():
    assert_array_equal(
        fastreg.stacked([0, 1e-300, 3e-300], [[0, 1, 3], [0, 1e300, 3e300]]).ok, [True, False]
    )


def test_one_bad_group():
    fits = fastreg.grouped([0, 1, 1, 1, 2, 1], [1, 4, 3, 5, 5, 6], list("ABABAB"))
    assert_array_equal(fits.keys, ["A", "B"])
    assert_allclose(fits.coef, [[1, 2], [np.nan, np.nan]])
    assert_allclose(fits.predict([5, 5], by=["B", "A"]), [np.nan, 11])
    assert "2 grouped, 1 ok" in repr(fits)
    with pytest.raises(ValueError, match="key C at row 0"):
        fits.predict([5], by=["C"])
    for backend in BACKENDS:
        assert np.asarray(fits.to_frame(backend)["coef_x1"])[0] == fits.coef[0, 1]


KEYS = {
    "small": lambda codes: (codes * 5 - 128).astype(np.int8),
    "sparse": lambda codes: codes * 10**15,
    "unsigned": lambda codes: codes.astype(np.uint64) + 2**63,
    "float": lambda codes: codes / 7,
    "text": lambda codes: np.char.zfill(codes.astype(str), 2),
    "list": lambda codes: [f"{code:02}" for code in codes],
    "dates": lambda codes: codes.astype("M8[D]"),
    "zoned": lambda codes: pd.Series(pd.to_datetime(codes, unit="s", utc=True)),
    "categories": lambda codes: pd.Categorical(KEYS["text"](codes)),
    "polars": lambda codes: pl.Series(KEYS["list"](codes), dtype=pl.Categorical),
    "pyarrow": lambda codes: pa.array(KEYS["list"](codes)).dictionary_encode(),
}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", KEYS)
def test_uneven_groups(rng, kind, order):
    codes = np.minimum(rng.zipf(1.9, 20_000), 50)
    codes[5] = 0
    X, y, weights = (
        np.asarray(rng.random((20_000, 3)) + 1e6, order=order),
        rng.random(20_000),
        rng.random(20_000),
    )
    fits = fastreg.grouped(X, y, KEYS[kind](codes), weights=weights)
    assert len(fits) == len(set(codes))
    for i, code in enumerate(np.unique(codes)):
        assert_fresh(fits, i, X[codes == code], y[codes == code], weights=weights[codes == code])
    big = codes == 1
    want = fastreg.ols(X[big], y[big], weights=weights[big]).predict(X[big])
    assert_allclose(fits.predict(X, by=KEYS[kind](codes))[big], want, rtol=1e-12)


@pytest.mark.parametrize(
    "kind",
    ["plain", "timestamps", "spikes", "flat stretch", "collinear", "tiny", "perfect", "gaps"],
)
@pytest.mark.parametrize(
    ("window", "intercept", "weighted"),
    [
        (4, True, False),
        (32, False, False),
        (33, True, True),
        (100, True, False),
        (None, True, False),
        (None, False, True),
    ],
)
def test_rolling(rng, kind, window, intercept, weighted):
    X, y = series(rng, kind, 411)
    weights = rng.random(411) * (np.arange(411) % 11 > 0) if weighted else np.ones(411)
    fits = fastreg.rolling(
        X,
        y,
        window,
        min_obs=3,
        intercept=intercept,
        weights=weights if weighted else None,
        missing="drop",
    )
    for i in range(411):
        rows = slice(max(0, i + 1 - (window or 411)), i + 1)
        n_obs = np.count_nonzero(weights[rows] * np.isfinite(X[rows, 0] + y[rows]))
        if n_obs < 3:
            assert (fits.ok[i], fits.n_obs[i]) == (False, n_obs)
        else:
            assert_fresh(fits, i, X[rows], y[rows], intercept, weights[rows])


@pytest.mark.parametrize("window", [1500, 20_001, None, 10**30])
def test_long_windows(rng, window):
    X, y = series(rng, "timestamps", 50_000)
    fits = fastreg.rolling(X, y, window)
    assert_array_equal(fits.ok, np.arange(1, 50_001) >= (window or 4))
    for i in rng.choice(np.flatnonzero(fits.ok), 20) if fits.ok.any() else ():
        rows = slice(i + 1 - (window or i + 1), i + 1)
        assert_fresh(fits, i, X[rows], y[rows])
        assert_allclose(
            fits.predict(X)[i], fastreg.ols(X[rows], y[rows]).predict(X[i : i + 1]), atol=1e-11
        )


def test_a_dummy_trap_stays_one_however_long(rng):
    X = np.eye(3)[np.arange(300_000) % 3] * 0.7
    assert not fastreg.rolling(X, rng.random(300_000), None, weights=np.full(300_000, 0.3)).ok.any()


def test_datetimes_keep_their_digits():
    x = np.datetime64("2024-01-01", "us") + np.arange(50).astype("m8[us]")
    fits = fastreg.rolling(x, np.arange(50), 10)
    assert_allclose(fits.coef[9:, 1], 1e6, rtol=1e-13)
    assert_allclose(fits.predict(x)[9:], np.arange(9, 50), atol=1e-10)


x = np.arange(4.0)
GAP = np.array([0, 1, np.nan, 3])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fastreg.stacked(x, [x, GAP, GAP]), "in fit 1, y is missing .* row 2"),
        (lambda: fastreg.stacked(x, [x, x + np.inf], missing="drop"), "in fit 1, y is infinite"),
        (lambda: fastreg.stacked(x, 1.0), r"shape \(n, m\)"),
        (lambda: fastreg.stacked(x, [x[:3]]), "X has 4 rows but y has 3"),
        (lambda: fastreg.stacked(np.ones((3, 4, 1)), [x, x]), "y has 2 fits but X has 3"),
        (lambda: fastreg.grouped(x, GAP, [1, 0, 1, 0]), "y is missing .* row 2"),
        (lambda: fastreg.grouped(x, x, [1, 2]), "by has 2"),
        (lambda: fastreg.grouped(x, x, GAP), "by is missing at row 2"),
        (lambda: fastreg.grouped(x, x, ["a", np.nan, "b", "a"]), "by is missing at row 1"),
        (lambda: fastreg.grouped(x, x, pl.Series(["a", None, "b", "a"])), "by is missing at row 1"),
        (lambda: fastreg.grouped(x, x, ["1", 1, "b", "a"]), "can be sorted"),
        (lambda: fastreg.grouped(x, pd.Series(x), pd.Series(x)[::-1]), "different indexes"),
        (lambda: fastreg.rolling(x, GAP, 2), "y is missing .* row 2"),
        (lambda: fastreg.rolling(x, x, 1), "cannot determine 2 terms"),
        (lambda: fastreg.rolling(x, x, 2.5), "window"),
        (lambda: fastreg.rolling(x, x, 2, min_obs=3), "min_obs"),
        (lambda: fastreg.rolling([], [], 2), "no rows"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
