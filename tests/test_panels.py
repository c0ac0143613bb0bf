"""What stacks, groups and windows share: polynomials, aliases, residuals and refusals."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from many import fresh
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg._bases.polynomials import solve_polynomial
from fastreg._models import batches

DAYS = np.cumsum(np.arange(300) % 4).astype("M8[D]")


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


@pytest.mark.parametrize("degree", [3, 4, 5])
@pytest.mark.parametrize("origin", [2000, 1.7e9])
def test_a_perfect_polynomial_keeps_its_low_terms(degree, origin):
    k = np.arange(200.0)
    coef = fastreg.rolling(origin + k, 3 + 2 * k, 10, degree=degree).coef[9:]
    assert_allclose(coef, [[3 - 2 * origin, 2] + [0] * (degree - 1)] * 191, rtol=1e-13)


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
