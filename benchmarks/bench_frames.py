"""Frames as users have them, against our own time on a float64 array of the same shape."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from problems import linear
from pyarrow import csv, parquet

import fastreg

SHAPES = [(1_000_000, 20), (250_000, 64), (4_000_000, 3)]
shapes = pytest.mark.parametrize(("m", "p"), SHAPES)


def plain(m, p):
    return linear(m, p, family="independent")


def named(X, dtypes=("f8",)):
    kinds = [dtypes[j % len(dtypes)] for j in range(X.shape[1])]
    return {
        f"x{j}": x > 0 if kind == "?" else (1000 * x).astype(kind)
        for j, (x, kind) in enumerate(zip(X.T, kinds, strict=True))
    }


def mixed(X):
    return named(X, ("i8", "f8", "?", "i4", "f4"))


def with_gaps(X, share=0.05):
    """NaN in this share of the rows, in any column."""
    rng, X = np.random.default_rng(1), X.copy()
    rows = np.flatnonzero(rng.random(len(X)) < share)
    X[rows, rng.integers(0, X.shape[1], len(rows))] = np.nan
    return X


def table(X):
    return pa.table({name: pa.array(x, from_pandas=True) for name, x in named(X).items()})


def through_parquet(X, read=parquet.read_table):
    file = io.BytesIO()
    parquet.write_table(table(X), file, 131_072, compression=None, use_dictionary=False)
    return read(io.BytesIO(file.getvalue()))


def through_csv(X, read):
    file = io.BytesIO()
    pl.DataFrame(named(X)).write_csv(file, float_precision=6)
    return read(io.BytesIO(file.getvalue()))


def ragged(X, n_chunks):
    """Each column is cut in its own places."""
    rng = np.random.default_rng(1)
    cuts = np.sort(rng.integers(0, len(X), (X.shape[1], n_chunks - 1)))
    pairs = zip(named(X).items(), cuts, strict=True)
    return pa.table({name: pa.chunked_array(np.split(x, at)) for (name, x), at in pairs})


def concatenated(X, n_chunks):
    parts = [pl.DataFrame(named(part)) for part in np.array_split(X, n_chunks)]
    return pl.concat(parts, rechunk=False)


FORMS = {
    "int64 array": lambda X: (1000 * X).astype("i8"),
    "mixed pandas": lambda X: pd.DataFrame(mixed(X)),
    "mixed polars": lambda X: pl.DataFrame(mixed(X)),
    "parquet pyarrow": through_parquet,
    "parquet polars": lambda X: through_parquet(X, pl.read_parquet),
    "ragged 30": lambda X: ragged(X, 30),
    "concat 30": lambda X: concatenated(X, 30),
    "nulls pyarrow": lambda X: through_parquet(with_gaps(X)),
    "nulls polars": lambda X: through_parquet(with_gaps(X), pl.read_parquet),
    "nulls ArrowDtype": lambda X: table(with_gaps(X)).to_pandas(types_mapper=pd.ArrowDtype),
    "nulls masked": lambda X: pd.DataFrame(named(with_gaps(X)), dtype="Float64"),
}
SMALL_CHUNKS = {
    "csv pyarrow": lambda X: through_csv(X, csv.read_csv),
    "csv polars": lambda X: through_csv(X, pl.read_csv),
    "ragged 2000": lambda X: ragged(X, 2000),
    "concat 2000": lambda X: concatenated(X, 2000),
}


@shapes
@pytest.mark.parametrize("form", FORMS)
def test_frames(race, m, p, form):
    X, y = plain(m, p)
    frame, missing = FORMS[form](X), "drop" if "nulls" in form else "raise"
    peers = {"plain": (lambda: fastreg.ols(X, y), 1 / 1.4)}
    race(lambda: fastreg.ols(frame, y, missing=missing), peers)


@shapes
@pytest.mark.parametrize("form", SMALL_CHUNKS)
def test_small_chunks(race, m, p, form):
    """The frame's library takes its own time to lend each chunk, so there is no target."""
    X, y = plain(m, p)
    frame = SMALL_CHUNKS[form](X)
    race(lambda: fastreg.ols(frame, y), {"plain": (lambda: fastreg.ols(X, y), None)})


@shapes
@pytest.mark.parametrize("share", [0, 0.01, 0.1])
def test_dropping(race, m, p, share):
    X, y = plain(m, p)
    gappy, peers = with_gaps(X, share), {"plain": (lambda: fastreg.ols(X, y), 1 / 1.3)}
    race(lambda: fastreg.ols(gappy, y, missing="drop"), peers)


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_small_frames(race, library):
    X, y = linear(200, 3)
    X, y = library.DataFrame(named(X)), library.Series(y)
    peers = {"lstsq": (lambda: np.linalg.lstsq(X.to_numpy(), y.to_numpy()), 0.25)}
    race(lambda: fastreg.ols(X, y), peers)


@pytest.mark.parametrize("form", FORMS)
def test_memory(added_memory, form):
    added_memory(
        f"import bench_frames as b; X, y = b.plain(1_000_000, 20); X = b.FORMS[{form!r}](X)",
        "fastreg.ols(X, y, missing='drop')",
        20,
    )
