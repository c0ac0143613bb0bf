"""Columns in chunks, with nulls and of mixed types: each is the clean array of its values."""

import gc
import pickle
import subprocess
import sys
import tracemalloc
import weakref
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from libraries import needs_polars, pl
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg._data import frames
from fastreg._data.inputs import as_columns, as_floats, select
from fastreg.sklearn import LinearRegression

DTYPES = ["f8", "i8", "?", "f4", "i4", "u1", "i2", "u8"]


def masked_frame(table):
    names = ["Float64", "Int64", "boolean", "Float32", "Int32", "UInt8", "Int16", "UInt64"]
    dtypes = {
        pa.from_numpy_dtype(np.dtype(plain)): pd.api.types.pandas_dtype(name)
        for plain, name in zip(DTYPES, names, strict=True)
    }
    return table.to_pandas(types_mapper=dtypes.get)


def polars_frame(table):
    columns = zip(table.column_names, table.columns, strict=True)
    return pl.DataFrame([pl.Series(name, column) for name, column in columns])


MAKERS = {
    "pyarrow": lambda table: table,
    "polars": polars_frame,
    "polars, aligned": lambda table: pl.from_arrow(table, rechunk=False),
    "pandas arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas masked": masked_frame,
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


def chunked(rng, cells, nulls, n_chunks):
    """Cut at random, empty chunks included. Each is a slice, and wild values lie under nulls."""
    wild = np.inf if cells.dtype.kind == "f" else 2**62 + 1 if cells.itemsize == 8 else 1
    cells = np.where(nulls, np.array(wild).astype(cells.dtype), cells)
    edges = np.r_[0, np.sort(rng.integers(0, len(cells) + 1, n_chunks - 1)), len(cells)]
    chunks = []
    for start, stop in pairwise(edges):
        first = max(start - rng.integers(20), 0)
        chunks.append(pa.array(cells[first:], mask=nulls[first:])[start - first : stop - first])
    return pa.chunked_array(chunks)


def problem(rng, m, n_chunks=5, share=0.0, dtypes=DTYPES):
    """A table, its values with NaN for nulls, and a target."""
    columns = [
        rng.random(m) < 0.5 if dtype == "?" else rng.uniform(0, 200, m).astype(dtype)
        for dtype in dtypes
    ]
    nulls = rng.random((len(dtypes), m)) < share
    table = pa.table(
        {f"c{j}": chunked(rng, cells, nulls[j], n_chunks) for j, cells in enumerate(columns)}
    )
    X = np.column_stack(columns).astype(float)
    return table, np.where(nulls.T, np.nan, X), X.sum(axis=1) + 99 * rng.standard_normal(m)


def assert_same_fit(got, want):
    for name in ("coef", "stderr", "n_obs"):
        assert_array_equal(getattr(got, name), getattr(want, name))


@pytest.mark.parametrize(("m", "n_chunks"), [(45, 1), (45, 60), (1003, 7), (30_001, 300)])
@pytest.mark.parametrize("share", [0, 0.02])
@pytest.mark.parametrize("weighted", [False, True])
def test_any_chunking_gives_the_same_bits(rng, make, m, n_chunks, share, weighted):
    table, X, y = problem(rng, m, n_chunks, share)
    weights, none = rng.integers(0, 9, m), np.zeros(m, bool)
    for method in ("auto", "qr"):
        options = {"missing": "drop" if share else "raise", "method": method}
        with fastreg.threads(1):
            want = fastreg.ols(X, y, weights=weights if weighted else None, **options)
        got = fastreg.ols(
            make(table),
            chunked(rng, y, none, n_chunks),
            weights=chunked(rng, weights, none, n_chunks) if weighted else None,
            **options,
        )
        assert_same_fit(got, want)


def test_any_slice_has_its_values(rng, make):
    table, X, _ = problem(rng, 90, 3, 0.3)
    frame = make(table)
    for start in range(18):
        for stop in (start, start + 1, start + 8, 89 - 2 * start):
            columns = as_columns(frame[start:stop], "X")
            assert_array_equal(as_floats(columns), X[start:stop])
            assert_array_equal(as_floats(select(columns, [2, 0])), X[start:stop, [2, 0]])


def test_converting_gives_what_reading_in_place_does(rng, make, monkeypatch):
    """Older libraries have no Arrow stream."""
    table, X, _ = problem(rng, 90, 3, 0.3)
    monkeypatch.setattr(frames, "_in_place", lambda holder: None)
    monkeypatch.delattr(pd.DataFrame, "_iter_column_arrays")
    assert_array_equal(as_floats(as_columns(make(table), "X")), X)


def test_every_consumer(rng, make):
    table, X, y = problem(rng, 700, 9, 0.01)
    frame, by, drop = make(table), rng.integers(0, 3, 700), {"missing": "drop"}
    for model in (
        lambda X: fastreg.ols(X, y, cov="HC3", **drop),
        lambda X: fastreg.grouped(X, y, by, **drop),
        lambda X: fastreg.rolling(X, y, 99, **drop),
        lambda X: fastreg.stacked(X, np.array([y, y[::-1]]), **drop),
        lambda X: fastreg.Accumulator(**drop).update(X[:20], y[:20]).update(X[20:], y[20:]).fit(),
    ):
        got, want = model(frame), model(X)
        assert_same_fit(pickle.loads(pickle.dumps(got)), want)
        assert_allclose(got.predict(frame), want.predict(X), rtol=1e-13)


def test_rows_of_high_leverage_are_copied_out(rng, make):
    table, X, y = problem(rng, 99)
    lone = np.where(np.arange(99) == 70, 1, 1e-6 * rng.random(99))
    frame = make(table.append_column("lone", chunked(rng, lone, lone < 0, 4)))
    assert_same_fit(fastreg.ols(frame, y, cov="HC3"), fastreg.ols(np.c_[X, lone], y, cov="HC3"))


def test_estimators_and_knots(rng, make):
    table, X, y = problem(rng, 99, dtypes=["f4", "?"])
    frame = make(table)
    got, want = (LinearRegression().fit(data, y).predict(data) for data in (frame, X.astype("f4")))
    assert_array_equal(got, want, strict=True)
    knots = make(pa.table({"k": pa.chunked_array([[150], [50, 100]])}))["k"]
    assert_same_fit(
        fastreg.piecewise(frame["c0"], y, knots=knots),
        fastreg.piecewise(X[:, 0], y, knots=[50, 100, 150]),
    )


@pytest.mark.parametrize("column", range(len(DTYPES)))
def test_errors_name_the_cell(rng, make, column):
    table, X, y = problem(rng, 3000)
    cells = chunked(rng, X[:, column].astype(DTYPES[column]), np.arange(3000) % 2077 == 2076, 9)
    with pytest.raises(ValueError, match=f"column 'c{column}', is missing .* row 2076;"):
        fastreg.ols(make(table.set_column(column, f"c{column}", cells)), y)


@pytest.mark.parametrize("dtype", ["i8", "M8[ns]", "m8[us]"])
def test_large_integers_and_times_keep_every_digit(rng, make, dtype):
    steps, nulls = rng.integers(0, 999, 5000), rng.random(5000) < 0.05
    cells = (2**60 + steps).astype(dtype)
    frame = make(pa.table({"t": chunked(rng, cells, nulls, 9)}))
    fit = fastreg.ols(frame, steps, missing="drop")
    assert fit.coef[1] == pytest.approx({"i": 1, "M": 1e9, "m": 1e6}[dtype[0]], rel=1e-13)
    assert_same_fit(fit, fastreg.ols(np.ma.masked_array(cells, nulls), steps, missing="drop"))


def test_unaligned_buffers(rng):
    x = rng.random(99)
    cells = pa.Array.from_buffers(pa.float64(), 99, [None, pa.py_buffer(b"." + x.tobytes())[1:]])
    assert_array_equal(as_floats(as_columns(cells, "x"))[:, 0], x)


def test_what_only_looks_like_numbers():
    codes = pa.DictionaryArray.from_arrays([0, 1, 0], ["a", "b"])
    for text in (codes, pl.Series(["a", "b", "a"], dtype=pl.Categorical)):
        with pytest.raises(TypeError, match="holds categories"):
            fastreg.ols([1, 2, 3], text)
    assert fastreg.ols(pl.Series([1, 2, 4], dtype=pl.Object), [2, 4, 8]).coef[1] == 2


def test_frames_keep_their_chunks(rng):
    frame = pl.concat([pl.DataFrame(rng.random((9, 2))) for _ in range(3)], rechunk=False)
    fastreg.ols(frame, rng.random(27))
    assert frame.n_chunks("all") == [3, 3]


def test_nothing_is_copied(rng, make):
    table, _, y = problem(rng, 400_000, 5, 0.01)
    frame, pool = make(table), pa.total_allocated_bytes()
    as_columns(frame, "X")
    tracemalloc.start()
    columns = as_columns(frame, "X")
    peak = tracemalloc.get_traced_memory()[1] + pa.total_allocated_bytes() - pool
    tracemalloc.stop()
    assert peak < len(y) // 4 < columns.n_rows


@pytest.mark.parametrize("name", ["pyarrow", "polars, aligned", "pandas arrow"])
def test_columns_hold_the_memory_until_they_go(rng, name):
    x = rng.random(999)
    want, owner = x.copy(), weakref.ref(x)
    columns = as_columns(MAKERS[name](pa.table({"x": pa.chunked_array([x[:99], x[99:]])})), "X")
    del x
    gc.collect()
    assert owner() is not None
    assert_array_equal(as_floats(columns)[:, 0], want)
    del columns
    assert owner() is None


def test_columns_outlive_a_change_to_their_series():
    series = pl.Series([1.0, None, 3.0])
    columns = as_columns(series, "x")
    series[0] = 9
    series.extend(pl.Series(np.zeros(9999)))
    assert_array_equal(as_floats(columns)[:, 0], [1, np.nan, 3])


@pytest.mark.parametrize("name", ["pyarrow", "polars"])
def test_nothing_leaks(rng, name):
    table = MAKERS[name](problem(rng, 99, 30, 0.1)[0].append_column("text", pa.array(["a"] * 99)))

    def used():
        for _ in range(50):
            with pytest.raises(TypeError):
                as_columns(table, "X")
        gc.collect()
        return tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes()

    tracemalloc.start()
    before, after = used(), used()
    tracemalloc.stop()
    assert after - before < 20_000


@needs_polars
def test_pandas_and_polars_need_no_pyarrow():
    script = """if True:
        import sys
        sys.modules["pyarrow"] = None
        import fastreg, pandas as pd, polars as pl
        half = pl.DataFrame({"a": [1, None, 2]})
        for X in pl.concat([half, half]), pd.DataFrame({"a": [1, None, 2] * 2}, dtype="Int64"):
            assert fastreg.ols(X, [3, 0, 6] * 2, missing="drop").coef[1] == 3
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
def test_no_read_passes_the_end_of_a_buffer():
    script = """if True:
        import ctypes, mmap
        import fastreg, numpy as np, pandas as pd, pyarrow as pa

        def guarded(array):
            "A copy that ends where a page that cannot be read begins."
            pages = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), np.uint8)
            guard = ctypes.c_void_p(pages[mmap.PAGESIZE :].ctypes.data)
            assert not ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(mmap.PAGESIZE), 0)
            copy = pages[mmap.PAGESIZE - array.nbytes : mmap.PAGESIZE].view(array.dtype)
            copy[:] = array.ravel()
            return copy.reshape(array.shape)

        def bitmap(flags):
            return pa.py_buffer(guarded(np.packbits(flags, bitorder="little")))

        for dtype in "f8", "f4", "i8", "i4", "?":
            for m in range(9, 27):
                x, nulls = (np.arange(m) % 3).astype(dtype), np.arange(m) == 4
                buffers = [bitmap(~nulls), bitmap(x) if dtype == "?" else pa.py_buffer(guarded(x))]
                cells = pa.Array.from_buffers(pa.from_numpy_dtype(x.dtype), m, buffers)
                masked = type(pd.array(x))(guarded(x), guarded(nulls))
                for X in cells, cells[3:], masked, guarded(np.c_[x, x == 0]):
                    fastreg.ols(X, np.arange(len(X)), intercept=False, missing="drop")
    """
    subprocess.run([sys.executable, "-c", script], check=True)
