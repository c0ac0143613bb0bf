"""Dask input."""

import os
import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dask.dataframe.io.parquet.arrow import ArrowDatasetEngine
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


cluster_warnings = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


def local_cluster():
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )


@cluster_warnings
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
    with local_cluster() as cluster, Client(cluster):
        fuse.touch()
        fit = fastreg.ols(doomed[:, :3], doomed[:, 3])
    assert not fuse.exists()
    assert_array_equal([fit.coef, fit.stderr], [want.coef, want.stderr])


# Frames whose rows have been moved


def merged(frame):
    keys = dd.from_pandas(pd.DataFrame({"k": range(40), "v": np.arange(40.0)}), 3)
    return frame.merge(keys, on="k", broadcast=False)


MOVES = {
    "merge": merged,
    "merge and filter": lambda frame: (f := merged(frame))[f.v > 3].assign(y=lambda f: f.y + 0),
    "sort_values": lambda frame: frame.sort_values("k"),
    "set_index": lambda frame: frame.set_index("k"),
    "shuffle": lambda frame: frame.shuffle("k"),
    "groupby": lambda frame: frame.groupby("k").mean(split_out=3),
}


@pytest.fixture(scope="module")
def parquet(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("dask") / "rows"
    frame = pd.DataFrame({"k": rng.integers(0, 40, 2000), "a": rng.random(2000)})
    frame = frame.assign(y=1 + 2 * frame.a, w=rng.random(2000), unused=0.0)
    dd.from_pandas(frame, 6).to_parquet(path, write_index=False)
    return path


def assert_in_step(frame):
    for fit in (
        fastreg.ols(frame[["a"]], frame["y"], weights=frame["w"]),
        fastreg.ols((frame[["a"]] - frame.a.mean()) + frame.a.mean(), frame["y"]),
        fastreg.polynomial(frame["a"], frame["y"], 1),
        fastreg.piecewise(frame["a"], frame["y"], knots=[0.5]),
    ):
        assert_allclose(fit.coef[:2], [1, 2], rtol=1e-12)


@pytest.mark.parametrize("move", MOVES)
def test_moved_rows_stay_in_step(parquet, move):
    assert_in_step(MOVES[move](dd.read_parquet(parquet)))


@cluster_warnings
def test_moved_rows_stay_in_step_on_a_cluster(parquet):
    with local_cluster() as cluster, Client(cluster):
        for move in MOVES.values():
            assert_in_step(move(dd.read_parquet(parquet)))
        frame = merged(dd.read_parquet(parquet))
        with pytest.raises(ValueError, match="different orders"):
            fastreg.ols(frame[["a"]].to_dask_array(), frame["y"].to_dask_array())


@pytest.mark.parametrize("move", [*MOVES, None])
@pytest.mark.parametrize("options", [{}, {"knots": [0.5]}])
def test_each_partition_is_read_once_without_unused_columns(parquet, monkeypatch, move, options):
    reads, read = [], ArrowDatasetEngine.read_partition

    def spy(fs, pieces, columns, *arguments, **keywords):
        reads.append(columns)
        return read(fs, pieces, columns, *arguments, **keywords)

    frame = MOVES.get(move, lambda frame: frame)(dd.read_parquet(parquet))
    monkeypatch.setattr(ArrowDatasetEngine, "read_partition", spy)
    for _ in range(2):  # the first time, Dask also samples a sort's key, and remembers it
        n_before = len(reads)
        (fastreg.piecewise if options else fastreg.ols)(frame[["a"]], frame["y"], **options)
    assert len(reads) - n_before == 6
    assert not any("unused" in columns for columns in reads)


@pytest.mark.parametrize(
    "split",
    [
        lambda frame: (frame[["a"]].to_dask_array(), frame["y"].to_dask_array()),
        lambda frame: (frame[["a"]], frame["y"].values),
        lambda frame: (frame[["a"]], frame["y"].compute()),
    ],
)
@pytest.mark.parametrize("move", ["merge", "sort_values", "set_index"])
def test_rows_from_separate_shuffles_are_refused(parquet, move, split):
    frame = MOVES[move](dd.read_parquet(parquet))
    with pytest.raises(ValueError, match=r"persist\(\)"):
        fastreg.ols(*split(frame))
    assert_allclose(fastreg.ols(*split(frame.persist())).coef, [1, 2], rtol=1e-12)


@pytest.mark.parametrize("move", ["merge", "set_index"])
def test_a_column_made_from_the_whole_frame_stays_in_step(parquet, move):
    frame = MOVES[move](dd.read_parquet(parquet))
    fit = fastreg.ols(frame[["a"]], frame["y"])
    for made in (frame.eval("1 + 2 * a"), fit.predict(frame)):
        wider = frame.assign(made=made)
        assert_allclose(fastreg.ols(wider[["made"]], wider["y"]).coef, [0, 1], atol=1e-12)
        assert_allclose(fastreg.ols(frame[["a"]], frame["y"] - made).coef, 0, atol=1e-12)


def test_categories_as_dummies(parquet):
    frame = dd.read_parquet(parquet)
    frame = frame.assign(k=frame.k % 2).categorize("k")
    for X in (frame[["a"]], dd.get_dummies(frame[["a", "k"]], drop_first=True)):
        assert_allclose(fastreg.ols(X, frame["y"]).coef[:2], [1, 2], rtol=1e-12)


def test_one_array_from_a_shuffle_is_in_step_with_itself(parquet):
    both = merged(dd.read_parquet(parquet))[["a", "y"]].to_dask_array()
    assert_allclose(fastreg.ols(both[:, 0], both[:, 1]).coef, [1, 2], rtol=1e-12)


@pytest.mark.parametrize("kind", ["one wild x", "nanoseconds", "rounded alias"])
def test_a_polynomial_has_the_basis_that_it_has_in_memory(rng, kind):
    x = rng.random(20_000)
    y, degree = np.sin(6 * x), 5
    if kind == "one wild x":
        x[-1] = 9999
    elif kind == "nanoseconds":
        x = np.datetime64("2024-01-01", "ns") + (100 * x).astype("m8[ns]")
    else:
        x, degree = np.c_[x + 20, x + 293.15].astype(np.float32), 2
    with warnings.catch_warnings(action="ignore" if kind == "rounded alias" else "error"):
        fit, want = (fastreg.polynomial(a, y, degree) for a in (da.from_array(x, 3000), x))
    assert fit.aliased == want.aliased
    assert_allclose(fit.predict(x), want.predict(x), atol=1e-12)


def test_xarray(rng):
    x = xr.DataArray(rng.random((50, 2)), dims=["row", "column"], coords={"nnz": 0})
    y = 1 + x.sum("column")
    for inputs in (x, x.chunk(row=20)):
        fit = fastreg.ols(inputs, y)
        assert_allclose(fit.coef, 1)
        assert_allclose(fit.predict(inputs), y)
    assert_allclose(fastreg.lstsq(x, y - 1)[0], 1)
    assert_allclose(fastreg.polyfit(y, 2 * y, 1), [2, 0], atol=1e-14)
    assert_allclose(fastreg.stacked(y, x.T).coef[1], fastreg.ols(y, x[:, 1]).coef)
    assert_allclose(LinearRegression().fit(x, y).coef_, 1)


@pytest.mark.parametrize("n", [0, 2])
def test_piecewise_needs_one_column(n):
    x, y = da.from_array(np.ones((60, n)), chunks=20), da.arange(60.0, chunks=20)
    with pytest.raises(ValueError, match=f"X has {n} columns"):
        fastreg.piecewise(x, y, knots=[0.5])


@pytest.mark.parametrize("end", [0, -1])
def test_a_knot_on_an_end_of_far_off_x_is_refused(end):
    x = 10**10 + np.arange(8)
    with pytest.raises(ValueError, match="not strictly inside"):
        fastreg.piecewise(da.from_array(x, 4), da.arange(8.0, chunks=4), knots=[x[end]])
