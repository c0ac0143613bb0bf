"""`Accumulator`: any split of the rows equals the whole."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import conditioned, solve

import fastreg
from fastreg import Accumulator
from fastreg.sklearn import LinearRegression

SPLITS = {
    "whole": lambda rng, m: [np.arange(m)],
    "rows": lambda rng, m: np.arange(m)[:, None],
    "thirds": lambda rng, m: np.array_split(np.arange(m), 3),
    "ragged": lambda rng, m: np.split(
        rng.permutation(m), np.sort([0, 0, 1, 3, *rng.integers(0, m, 5)])
    ),
}


def stream(chunks, X, y, weights=None, **options):
    total = Accumulator(**options)
    for rows in chunks:
        total.update(X[rows], y[rows], None if weights is None else weights[rows])
    return total


def householder(X, y):
    q, r = np.linalg.qr(X - X.mean(axis=0))
    slopes = np.linalg.solve(r, q.T @ (y - y.mean()))
    return [y.mean() - X.mean(axis=0) @ slopes, *slopes]


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("noise", [0, 1, 1e4])
@pytest.mark.parametrize("kind", [1, 3, 30, 1e4, 1e8, 1e11, "drift", "dummies", "growing"])
def test_the_promise(rng, split, noise, kind):
    m = 1500
    X = conditioned(rng, m, 4, 1 if isinstance(kind, str) else kind)
    if kind == "drift":
        X[:, 0] += 1.7e9 + 100 * np.arange(m)
    elif kind == "dummies":
        X[:, :2] = np.arange(m)[:, None] > [500, 1000]
    elif kind == "growing":
        X[500:] += 1e7 * rng.standard_normal((1000, 1))
    y = 1 + X @ [1, 2, 3, 4] + noise * rng.standard_normal(m)
    fit, exact = stream(SPLITS[split](rng, m), X, y).fit(), solve(X, y)
    assert exact.error(fit.coef) < max(1e-13, 10 * exact.error(householder(X, y)))
    if noise and fit.cond < 1e6:
        assert_allclose(fit.stderr, exact.stderr, rtol=1e-8)


@pytest.mark.parametrize("rows", ["repeated", "sorted", "whole"])
@pytest.mark.parametrize("later", ["alike", "opposite", "larger"])
@pytest.mark.parametrize("cond", [8, 40, 1000])
@pytest.mark.parametrize(("n", "copies"), [(50, 2200), (1000, 30)])
def test_the_promise_on_chunks_large_enough_to_dither(rng, rows, later, cond, n, copies):
    """Opposite slopes leave a solution far smaller than either chunk's own."""
    X = np.tile(conditioned(rng, n, 3, cond), (2, 1)) + 1e-3 * rng.standard_normal((2 * n, 3))
    X = np.round(1000 * X) if rows == "whole" else X
    X[n:] *= 1e4 if later == "larger" else 1
    y = 100 + X @ [1, -2, 3] + 0.01 * X[:n].std() * rng.standard_normal(2 * n)
    y[n:] = -y[:n] if later == "opposite" else y[n:]
    exact = solve(X, y, weights=np.full(2 * n, copies))
    index = (np.repeat if rows == "sorted" else np.tile)(np.arange(n), copies)
    fit, both = stream([index, n + index], X, y).fit(), np.r_[index, n + index]
    assert exact.error(fit.coef) < max(1e-13, 10 * exact.error(householder(X[both], y[both])))
    assert_allclose(fit.rss, exact.rss, rtol=1e-8)


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize(
    ("options", "whole"),
    [
        ({}, fastreg.ols),
        ({"intercept": False}, lambda *a, **k: fastreg.ols(*a, intercept=False, **k)),
        ({"degree": 5, "domain": (1990, 2010)}, lambda *a, **k: fastreg.polynomial(*a, 5, **k)),
        (
            {"knots": [2000, 2013.5]},
            lambda *a, **k: fastreg.piecewise(*a, knots=[2000, 2013.5], **k),
        ),
    ],
)
def test_every_basis_equals_the_whole(rng, split, options, whole):
    x, y = np.sort(rng.uniform(1990, 2020, 900)), rng.standard_normal((900, 2))
    weights = rng.random(900) * (np.arange(900) % 7 > 0)
    x[5::50] = np.nan
    chunks = SPLITS[split](rng, 900)
    halves = [
        stream(part, x, y, weights, missing="drop", **options)
        for part in (chunks[::2], chunks[1::2])
    ]
    fit = sum(pickle.loads(pickle.dumps(half)) for half in halves).fit()
    want = whole(x, y, weights=weights, missing="drop")
    assert type(fit) is type(want)
    for name in ("coef", "stderr", "rss", "r2", "loglik", "n_obs", "n_dropped"):
        assert_allclose(getattr(fit, name), getattr(want, name), rtol=1e-9)
    assert_allclose(fit.interval(x), want.interval(x), atol=1e-11)


@pytest.mark.parametrize("split", SPLITS)
def test_extreme_and_changing_scales(rng, split):
    X, y = rng.random((600, 3)) * [1e-200, 1e200, 1], rng.random(600) * 1e-90
    X[:300, 0], X[:200, 1], weights = 0, 1, np.geomspace(1e-250, 1e-240, 600)
    fit = stream(SPLITS[split](rng, 600), X, y, weights).fit()
    assert solve(X, y, weights=weights).error(fit.coef) < 1e-13


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_aliases_and_constants_survive_many_merges(rng, size):
    celsius = rng.uniform(10, 30, 20_000).astype(np.float32)
    X = np.c_[
        celsius,
        celsius + np.float32(273.15),
        np.eye(3, dtype="f4")[np.arange(20_000) // 7000] * 0.7,
    ]
    total = stream(np.split(np.arange(20_000), range(size, 20_000, size)), X, np.full(20_000, 0.1))
    with pytest.warns(fastreg.RankWarning):
        fit = total.fit()
    assert fit.aliased == ("x2", "x5")
    assert_array_equal(fit.coef, [0.1, 0, 0, 0, 0, 0])


def test_frames_and_datetimes():
    t = pd.date_range("2024-01-01", periods=100, freq="us")
    frame = pd.DataFrame(
        {"t": t, "a": np.arange(100) % 3, "y": np.arange(100) + np.arange(100) % 3}
    )
    total = Accumulator().update(frame[["t", "a"]][:40], frame.y[:40])
    total.fit()
    total.update(frame[["y", "a", "t"]][40:], frame.y[40:])
    assert_allclose(total.fit().coef[1:], [1e6, 1], rtol=1e-13)
    curve = Accumulator(degree=2, domain=(t[0], t[-1])).update(t, np.arange(100) ** 2).fit()
    assert_allclose(curve.predict(t), np.arange(100) ** 2, atol=1e-9)


@pytest.mark.parametrize(
    ("X", "y", "weights", "message"),
    [
        ([1, np.nan], [1, 2], None, "missing .* row 1"),
        ([1.0, 2], [1, np.inf], None, "infinite"),
        ([1, 2], [1, 2], [1, -1], "negative"),
        ([[1, 2]], [1], None, "2 columns"),
        ([1], [[1, 2]], None, "2 columns"),
        ([1, 2], [1], None, "rows"),
        (np.array([1], "M8[s]"), [1], None, "datetimes"),
        ([1e300], [1], None, "overflow"),
    ],
)
def test_a_rejected_update_changes_nothing(X, y, weights, message):
    total = Accumulator(degree=2, domain=(0, 9)).update([0, 1, 2], [1, 2, 4]).update([5], [6])
    before = pickle.dumps(total)
    with pytest.raises((ValueError, TypeError), match=message):
        total.update(X, y, weights)
    assert pickle.dumps(total) == before


@pytest.mark.parametrize(
    "other",
    [
        lambda: Accumulator(intercept=False),
        lambda: Accumulator(knots=[1]),
        lambda: Accumulator().update([[1, 2]], [1]),
        lambda: Accumulator().update(pd.DataFrame({"b": [1]}), [1]),
    ],
)
def test_merging_different_things_is_refused(other):
    with pytest.raises(ValueError, match=r"bases|columns"):
        Accumulator().update(pd.DataFrame({"a": [1]}), [1]) + other()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"degree": 2}, "needs domain"),
        ({"domain": (0, 1)}, "give degree"),
        ({"degree": 2, "domain": (1, 0)}, "domain must"),
        ({"degree": 1, "knots": [1]}, "needs domain"),
        ({}, "no rows"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        Accumulator(**options).fit()


def test_concurrent_updates_lose_nothing(rng):
    X, y, total = rng.random((60_000, 3)), rng.random(60_000), Accumulator()
    chunks = np.split(np.arange(60_000), np.cumsum(rng.choice([1, 1, 1, 2, 400], 600)))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda rows: total.update(X[rows], y[rows]), chunks))
    assert total.n_obs == 60_000
    assert_allclose(total.fit().coef, fastreg.ols(X, y).coef, atol=1e-13)


@pytest.mark.parametrize("first", ["fit", "partial_fit"])
@pytest.mark.parametrize("intercept", [True, False])
def test_partial_fit_is_exact(rng, first, intercept):
    X, y, weights = rng.random((900, 3)) + 1e3, rng.random((900, 2)), rng.random(900)
    model = getattr(LinearRegression(fit_intercept=intercept), first)(
        X[:300], y[:300], weights[:300]
    )
    for rows in (slice(300, 301), slice(301, 900)):
        model = pickle.loads(pickle.dumps(model)).partial_fit(X[rows], y[rows], weights[rows])
    want = LinearRegression(fit_intercept=intercept).fit(X, y, weights)
    assert_allclose(model.coef_, want.coef_, rtol=1e-9)
    assert_allclose(model.fit_.stderr, want.fit_.stderr)
    assert_allclose(model.fit_.loglik, want.fit_.loglik)


def test_partial_fit_after_a_fit_with_a_constant_column(rng):
    X, y = rng.random((200, 2)) + 50, rng.random(200)
    X[:100, 0] = 3
    with pytest.warns(fastreg.RankWarning):
        model = LinearRegression().fit(X[:100], y[:100])
    model.partial_fit(X[100:], y[100:])
    assert_allclose([model.intercept_, *model.coef_], fastreg.ols(X, y).coef, rtol=1e-11)
