"""Dask input."""

import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg.sklearn import LinearRegression


def unknown(array):
    return array[da.ones(len(array), dtype=bool, chunks=(array.chunks[0],))]


FORMS = {
    "aligned": lambda X, y: (da.from_array(X, (100, -1)), da.from_array(y, 100)),
    "ragged": lambda X, y: (da.from_array(X, ((0, 1, 499, 0, 500), 1)), da.from_array(y, 37)),
    "unknown": lambda X, y: (unknown(da.from_array(X, (300, 1))), unknown(da.from_array(y, 300))),
    "unknown and misaligned": lambda X, y: (
        unknown(da.from_array(X, (300, -1))),
        unknown(da.from_array(y, 260)),
    ),
    "y in memory": lambda X, y: (unknown(da.from_array(X, (300, -1))), y),
    "X in memory": lambda X, y: (X, da.from_array(y, 300)),
    "frames": lambda X, y: (dd.from_pandas(pd.DataFrame(X), 7), dd.from_pandas(pd.Series(y), 3)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("model", "n", "options"),
    [
        (fastreg.ols, 3, {}),
        (fastreg.polynomial, 1, {"degree": 4}),
        (fastreg.polynomial, 2, {"degree": 2}),
        (fastreg.piecewise, 1, {"knots": [2000.4]}),
    ],
)
def test_equals_the_fit_in_memory(rng, form, model, n, options):
    X, y = 2000 + np.sort(rng.random((1000, n)), axis=0), rng.random(1000)
    y[::97] = np.nan
    lazy_X, lazy_y = FORMS[form](X, y)
    fit = model(lazy_X, lazy_y, weights=lazy_y + 1, missing="drop", **options)
    want = model(X, y, weights=y + 1, missing="drop", **options)
    assert type(fit) is type(want)
    for name in ("coef", "stderr", "rss", "n_obs", "n_dropped"):
        assert_allclose(getattr(fit, name), getattr(want, name), rtol=1e-9)
    predicted = fit.predict(lazy_X)
    assert dask.is_dask_collection(predicted) == dask.is_dask_collection(lazy_X)
    assert_allclose(dask.compute(predicted)[0], want.predict(X), atol=1e-11)


def never(*_, **__):
    raise AssertionError("the data was computed")


def test_frames_keep_names_and_prediction_is_lazy(rng):
    frame = pd.DataFrame(rng.random((50, 3)), columns=["a", "y", "z"]).assign(
        t=pd.date_range("2024", periods=50)
    )
    lazy = dd.from_pandas(frame, 4)
    lazy, frame = lazy[lazy.a > 0.3], frame[frame.a > 0.3]
    fit = fastreg.ols(lazy[["a", "t"]], lazy[["y", "z"]])
    assert fit.terms == ("intercept", "a", "t")
    with dask.config.set(scheduler=never):
        predicted = fit.predict(lazy)
        assert fastreg.ols([1, 2, 4], np.eye(3)).predict(da.ones(9, chunks=2)).shape == (9, 3)
    assert_allclose(
        predicted.compute()["z"], fastreg.ols(frame[["a", "t"]], frame.z).predict(frame)
    )


x = da.arange(9.0, chunks=4)
FIT = fastreg.ols([1, 2, 4], [1, 2, 3])


@pytest.mark.parametrize(
    "call",
    [
        lambda: fastreg.ols(x, x, cov="HC1"),
        lambda: fastreg.polynomial(x, x, "auto"),
        lambda: fastreg.piecewise(x, x, n_knots=1),
        lambda: fastreg.orthogonal(x, x, 2),
        lambda: fastreg.OrthogonalBasis(x, 2),
        lambda: fastreg.gradient_descent(x, x),
        lambda: fastreg.lstsq(x[:, None], x),
        lambda: fastreg.polyfit(x, x, 1),
        lambda: fastreg.polyfit(range(9), range(9), 1, w=x),
        lambda: fastreg.stacked(x, x[None]),
        lambda: fastreg.grouped(range(9), range(9), x),
        lambda: fastreg.rolling(x, x, 3),
        lambda: fastreg.rolling(range(9), range(9), 3).predict(x),
        lambda: fastreg.Accumulator().update(x, x),
        lambda: FIT.residuals(x, x),
        lambda: FIT.interval(x),
        lambda: FIT.influence(x, x),
        lambda: LinearRegression().fit(x[:, None], x),
    ],
)
def test_nothing_is_gathered_silently(call):
    with dask.config.set(scheduler=never), pytest.raises((TypeError, ValueError), match="Dask"):
        call()


def test_errors():
    with pytest.raises(ValueError, match=r"starts at row 4, y is missing .* row 2"):
        fastreg.ols(x, da.where(x == 6, np.nan, x))
    with pytest.raises(ValueError, match="X has 9 rows but y has 8"):
        fastreg.ols(x, x[:8])
    with pytest.raises(ValueError, match="not strictly inside"):
        fastreg.piecewise(x, x, knots=[20])


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_a_cluster_that_loses_a_worker(tmp_path):
    fuse = tmp_path / "fuse"

    def kill_once(block, block_id=None):
        if block_id == (20, 0) and fuse.exists():
            fuse.unlink()
            os._exit(1)
        return block

    data = da.random.default_rng(0).random((400_000, 4), chunks=(10_000, 4))
    want = fastreg.ols(data[:, :3], data[:, 3])
    doomed = data.map_blocks(kill_once, meta=data._meta)
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        Client(cluster),
    ):
        fuse.touch()
        fit = fastreg.ols(doomed[:, :3], doomed[:, 3])
    assert not fuse.exists()
    assert_array_equal([fit.coef, fit.stderr], [want.coef, want.stderr])
