"""Which columns are aliased, and what follows from it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import solve

import fastreg


def aliased_fit(X, y, names, **options):
    with pytest.warns(fastreg.RankWarning, match=names[0]) as caught:
        fit = fastreg.ols(X, y, **options)
    assert [warning.filename for warning in caught] == [__file__]
    assert fit.aliased == names
    return fit


def test_collinear_float32():
    x = np.float32([1, 2, 4])
    fit = aliased_fit(np.c_[x, x + 1000], [1, 3, 2], ("x2",))
    assert_allclose(fit.coef, [1.5, 3 / 14, 0], rtol=1e-15)
    assert_array_equal(np.isnan(fit.stderr), [False, False, True])
    assert (fit.rank, fit.df_resid) == (2, 1)


@pytest.mark.parametrize("m", [20, 600, 300_000])
def test_collinear_up_to_rounding(rng, m):
    celsius, y = rng.uniform(10, 30, m).astype(np.float32), rng.standard_normal(m)
    aliased_fit(np.c_[celsius, celsius + np.float32(273.15)], y, ("x2",))
    t = 1.7e9 + np.linspace(0, 600, m)
    aliased_fit(np.c_[t, t / 86400], y, ("x2",))
    X = rng.standard_normal((m, 6)) * np.geomspace(1e-3, 1e3, 6)
    aliased_fit(np.c_[X, X @ rng.standard_normal(6)], y, ("x7",))


@pytest.mark.parametrize("rows", [50, 333, 700_001])
@pytest.mark.parametrize("dtype", [float, np.int8])
@pytest.mark.parametrize("weight", [None, 0.3])
def test_dummy_trap(rows, dtype, weight):
    X = np.repeat(np.eye(3, dtype=dtype), rows, axis=0)
    y = X @ [1.0, 2, 3]
    fit = aliased_fit(X, y, ("x3",), weights=weight and weight * y)
    assert_allclose(fit.coef, [3, -2, -1, 0], rtol=1e-14)
    x, _, rank, _ = fastreg.lstsq(np.c_[np.ones(len(X)), X], y)
    assert rank == 3
    assert_allclose(x, [1.5, -0.5, 0.5, 1.5], rtol=1e-14)


@pytest.mark.parametrize("repeats", [1, 400_000])
def test_rank_does_not_fall_with_rows(repeats):
    k = np.tile(np.arange(5.0), repeats)
    assert_allclose(fastreg.ols(1.7e9 + k, 3 + 2 * k).coef, [3 - 3.4e9, 2], rtol=1e-14)
    x, _, rank, _ = fastreg.lstsq(np.c_[np.ones(len(k)), 1.7e9 + k], 3 + 2 * k)
    assert rank == 2
    assert_allclose(x, [3 - 3.4e9, 2], rtol=1e-14)


@pytest.mark.parametrize("unit", [1e-150, 1, 1e150])
def test_a_small_but_real_difference_is_kept(rng, unit):
    x, difference, noise = rng.standard_normal((3, 200))
    X, y = np.c_[x, (x + 1e-13 * difference) * unit], difference + noise
    assert solve(X, y).error(fastreg.ols(X, y).coef) < 1e-5


@pytest.mark.parametrize("value", [0, 0.1, 1, 1e300])
@pytest.mark.parametrize("m", [7, 5000])
def test_constant_column(rng, value, m):
    x, y = rng.standard_normal((2, m))
    fit = aliased_fit(np.c_[np.full(m, value), x], y, ("x1",))
    assert_allclose(fit.coef[[0, 2]], solve(x, y).coef, rtol=1e-13)


def test_more_columns_than_rows(rng):
    X, y = rng.standard_normal((3, 5)), rng.standard_normal(3)
    with pytest.warns(np.exceptions.RankWarning, match=r"more terms \(6\) than rows \(3\)"):
        fit = fastreg.ols(X, y)
    assert_allclose(fit.predict(X), y)
    assert (fit.rank, fit.rss) == (3, 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_that_break_the_relation_have_no_prediction(rng, dtype):
    X = rng.standard_normal((5000, 2)).astype(dtype) + 100
    X = np.c_[X, X[:, 0] / 3 + X[:, 1]]
    fit = aliased_fit(X, X[:, 0] + 1.0, ("x3",))
    assert np.isfinite(fit.predict(X)).all()
    assert np.isfinite(fit.predict(X.astype(np.float32))).all()
    with pytest.warns(fastreg.RankWarning, match="first row 1"):
        assert_allclose(fit.predict([[3000, 5, 1005], [3, 5, 7]]), [3001, np.nan], rtol=1e-5)


def test_a_coarse_column_does_not_excuse_a_precise_one(rng):
    t = 1.7e9 + np.arange(50)
    X = pd.DataFrame({"single": rng.random(50, "f4"), "start": t, "end": t + 60})
    fit = aliased_fit(X, rng.random(50), ("end",))
    with pytest.warns(fastreg.RankWarning, match="50 rows"):
        fit.predict(X.assign(end=t + 61))


@pytest.mark.parametrize("method", ["auto", "qr"])
@pytest.mark.parametrize("gap", [1e-12, 1e-9, 1e-8])
@pytest.mark.parametrize("wild", [1e9, 1e12])
def test_fitted_rows_have_predictions_beside_a_wild_one(rng, method, gap, wild):
    x, y, noise = rng.standard_normal((3, 50))
    x[7], noise[7] = wild, 0
    X = np.c_[x, x + gap * noise]
    with pytest.warns(fastreg.RankWarning):
        fit = fastreg.ols(X, y, intercept=False, method=method)
    assert_allclose(fit.predict(X), x * solve(x, y, intercept=False).coef, rtol=1e-13)
    with pytest.warns(fastreg.RankWarning, match="cannot predict"):
        assert np.isnan(fit.predict([[1, 2]]))


def test_cholesky_refuses_what_it_cannot_do(rng):
    x, y = rng.standard_normal((2, 50))
    with pytest.raises(np.linalg.LinAlgError, match="qr"):
        fastreg.ols(np.c_[x, x + 1e-9 * y], y, method="cholesky")
