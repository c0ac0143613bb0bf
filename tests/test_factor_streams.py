"""Any split of a table with factors equals the whole."""

import io
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from oracle import assert_promise
from pickled import PublicOnly
from tables import LIBRARIES, assert_same_fit, dummies, table

import fastreg


def late_baselines(rng, m):
    """The table, with the first level of each factor in its last rows."""
    X, y = table(rng, m)
    order = X.sort_values(["town", "size"], ascending=False).index
    return X.loc[order].reset_index(drop=True), y[order]


@pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("size", [3, 50])
def test_any_split(rng, convert, intercept, size):
    X, y = late_baselines(rng, 150)
    y, weights = np.c_[y, y * y], rng.uniform(1, 2, 150)
    total, parts = fastreg.Accumulator(intercept), []
    for start in range(0, 150, size):
        rows = slice(start, start + size)
        chunk = convert(X[rows]), y[rows], weights[rows]
        total.update(*chunk)
        part = pickle.dumps(fastreg.Accumulator(intercept).update(*chunk))
        parts.append(PublicOnly(io.BytesIO(part)).load())
    want = fastreg.ols(X, y, intercept=intercept, weights=weights)
    for stream in (total, sum(parts), sum(parts[::-1])):
        assert_same_fit(stream.fit(), want)
        assert_allclose(stream.fit().predict(X), want.predict(X))


def test_chunks_number_their_own_levels(rng):
    X, y = late_baselines(rng, 3000)
    text, total = X.astype({"town": str}), fastreg.Accumulator()
    for start in range(0, 3000, 500):
        rows = slice(start, start + 500)
        total.update(
            text[rows].astype({"town": "category"}).iloc[:, :: -1 if start else 1], y[rows]
        )
        assert total.n_obs == start + 500
    assert_promise(total.fit(), dummies(X), y)


def test_arrow_levels_come_as_they_are_met(rng):
    cells, y, total = list("ccbbabdc"), rng.random(8), fastreg.Accumulator()
    for i in range(0, 8, 2):
        total.update(pa.array(cells[i : i + 2]).dictionary_encode(), y[i : i + 2])
    assert_same_fit(total.fit(), fastreg.ols(pa.array(cells).dictionary_encode(), y))


@pytest.mark.parametrize("intercept", [True, False])
def test_chunks_with_no_counted_rows(intercept):
    total = fastreg.Accumulator(intercept, missing="drop")
    for name, cells in (("k", [None]), ("l", ["b", "b"]), ("m", [None]), ("n", []), ("o", ["a"])):
        total.update(pd.Series(cells, dtype="category", name=name), np.arange(len(cells)))
    assert total.fit().terms == ("intercept" if intercept else "k[a]", "k[b]")
    assert total.fit().n_dropped == 2


def test_a_chunk_of_another_kind_changes_nothing(rng):
    X, y = table(rng)
    total = fastreg.Accumulator().update(X, y)
    for other in (X.astype({"b": "category"}), X.assign(town=1), dummies(X).to_numpy()):
        with pytest.raises(TypeError, match="those of earlier rows were size, town"):
            total.update(other, y)
    with pytest.raises(TypeError, match="earlier rows were none"):
        fastreg.Accumulator().update(X.assign(town=1, size=2), y).update(X, y)
    assert_same_fit(total.fit(), fastreg.ols(X, y))


@pytest.mark.parametrize("are_known", [True, False])
def test_dask(rng, are_known):
    X, y = late_baselines(rng, 200)
    frame = dd.from_pandas(X.assign(y=y), 5)
    if not are_known:
        frame = frame.astype({"town": str}).astype({"town": "category"})
    fit, want = fastreg.ols(frame[list(X)], frame.y), fastreg.ols(X, y)
    assert_same_fit(fit, want)
    assert_allclose(fit.predict(frame).compute(), want.predict(X))
    with pytest.raises(TypeError, match="holds categories"):
        fastreg.polynomial(frame.town, frame.y, 2)
