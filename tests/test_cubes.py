"""`stacked` along any axis, with labels and gaps."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from many import assert_fresh, fresh
from numpy.testing import assert_allclose, assert_array_equal

import fastreg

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


@pytest.mark.parametrize("n", [2, 200])
def test_a_gap_belongs_to_its_own_series(rng, n):
    x, Y = np.arange(100.0), rng.standard_normal((n, 100))
    Y[0, 3] = np.nan
    assert_array_equal(fastreg.stacked(x, Y, degree=2, missing="drop").n_obs[:2], [99, 100])
    with pytest.raises(ValueError, match="but another target is not"):
        fastreg.polynomial(x, Y[:2].T, 2, missing="drop")
