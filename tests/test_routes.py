"""One law over the zoo: every route to the same fit agrees with exact arithmetic."""

import functools
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import zoo
from libraries import pl
from numpy.testing import assert_allclose
from oracle import fractions, solve

import fastreg
from fastreg.sklearn import LinearRegression

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.RankWarning")
M = 330  # more rows than a stream holds back, or sums in double-double at once


def repickled(thing):
    return pickle.loads(pickle.dumps(thing))


def chunks(size):
    return [slice(first, first + size) for first in range(0, M, size)]


def stream(size, X, y):
    total = fastreg.Accumulator()
    for i, rows in enumerate(chunks(size)):
        total = (repickled(total) if i == 3 else total).update(X[rows], y[rows])
    return repickled(total).fit()


def columns(X):
    return {f"x{j}": column for j, column in enumerate(X.T)}


def last(fits):
    fits = repickled(fits)
    return fits.coef[-1], fits.stderr[-1]


def partial_fits(X, y):
    model = LinearRegression()
    for rows in chunks(31):
        model = repickled(model.partial_fit(X[rows], y[rows]))
    return model.fit_


def dask_arrays(X, y):
    da = pytest.importorskip("dask.array")
    return fastreg.ols(da.from_array(X, (70, -1)), da.from_array(y, 32))


def shuffled_dask_frame(X, y):
    dd = pytest.importorskip("dask.dataframe")
    frame = dd.from_pandas(pd.DataFrame(columns(X) | {"y": y}), 3).shuffle("y")
    return fastreg.ols(frame[list(columns(X))], frame["y"])


def among_other_groups(X, y):
    order = np.arange(2 * M).reshape(2, M).T.ravel()
    return last(fastreg.grouped(np.r_[X, X][order], np.r_[y[::-1], y][order], order // M))


ROUTES = {
    "array": fastreg.ols,
    "fortran": lambda X, y: fastreg.ols(np.asfortranarray(X), y),
    "pandas": lambda X, y: fastreg.ols(pd.DataFrame(X), pd.Series(y)),
    "polars": lambda X, y: fastreg.ols(pl.DataFrame(columns(X)), pl.Series(y)),
    "pyarrow": lambda X, y: fastreg.ols(pa.table(columns(X)), pa.array(y)),
    **{f"stream of {n}": functools.partial(stream, n) for n in (1, 2, 31, 32, 33, 300)},
    "partial_fit": partial_fits,
    "estimator": lambda X, y: repickled(LinearRegression().fit(X, y)).fit_,
    "dask array": dask_arrays,
    "dask frame": shuffled_dask_frame,
    "stack": lambda X, y: last(fastreg.stacked(np.stack([X[::-1], X]), np.stack([y, y]))),
    "shared stack": lambda X, y: last(fastreg.stacked(X, np.stack([y[::-1], y]))),
    "group": among_other_groups,
    "window over two segments": lambda X, y: last(
        fastreg.rolling(np.r_[X[:77], X], np.r_[y[-77:], y], M)
    ),
    "expanding window": lambda X, y: last(fastreg.rolling(X, y, None)),
}


def assert_agrees(route, X, y, exact, cond):
    fit = ROUTES[route](X, y)
    coef, stderr = fit if isinstance(fit, tuple) else (repickled(fit).coef, fit.stderr)
    # Rows that are read once have double-double sums, and no refinement.
    assert exact.error(coef) < 1e-13 + 1e-30 * cond**2
    assert_allclose(stderr, exact.stderr, rtol=1e-8 * max(1, cond / 1e6))


@functools.cache
def independent_part(name):
    """A family's kept columns, within the promised κ, and their exact fit."""
    X, y = zoo.draw(name, M, 7)
    fit = fastreg.ols(X, y)
    X = X[:, [term not in fit.aliased for term in fit.terms[1:]]]
    while (cond := fastreg.ols(X, y).cond) > 1e10:
        X = X[:, :-1]
    return np.ascontiguousarray(X), y, solve(X, y), cond


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", zoo.REAL)
def test_every_family(name, route):
    assert_agrees(route, *independent_part(name))


@functools.cache
def needing_every_bit(dtype):
    """Values at the top of a dtype's precision, whose last bits carry the fit."""
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    steps = rng.integers(0, 100, (M, 3))
    steps[:, 2] = steps[:, 0] // 2 + steps[:, 2] // 3
    if dtype.kind == "b":
        cells = numbers = steps > 40
    elif dtype.kind in "iu":
        cells = numbers = np.iinfo(dtype).max - steps.astype(dtype)
    elif dtype.kind == "f":
        epsilon = max(np.finfo(dtype).eps, dtype.type(2.0**-104))  # the limit of two words
        cells = numbers = (1 + steps.astype(dtype) * epsilon * dtype.type(9)).astype(dtype)
    else:
        cells = (1_700_000_000 * 10**9 + steps).astype(dtype)
        numbers = fractions(cells.astype(np.int64)) * Fraction(1, 10**9)
    return cells[:, :2], cells[:, 2], solve(numbers[:, :2], numbers[:, 2])


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("dtype", [*"?bBhHiIqQefdg", "M8[ns]", "m8[ns]"])
def test_every_bit_of_every_dtype(dtype, route):
    if dtype in ("e", "g") and route in ("polars", "pyarrow", "dask frame"):
        pytest.skip("the frame has no such column")
    X, y, exact = needing_every_bit(dtype)
    fit = ROUTES[route](X, y)
    assert_allclose(fit[0] if isinstance(fit, tuple) else fit.coef, exact.coef, rtol=1e-12)


@pytest.mark.parametrize("size", [1, 10, 32])
def test_small_chunks_of_timestamps(size):
    k, total, model = np.arange(100), fastreg.Accumulator(), LinearRegression()
    for rows in np.split(k, range(size, 100, size)):
        total.update(1_700_000_000 + rows, 2 * rows)
        model.partial_fit(1_700_000_000 + rows[:, None], 2 * rows)
    assert total.fit().coef[1] == model.coef_[0] == 2


def test_a_stream_takes_its_column_order_from_its_first_frame(rng):
    frame = pd.DataFrame(rng.random((90, 2)), columns=["a", "b"])
    y = frame.a + 2 * frame.b
    total = fastreg.Accumulator().update(frame[:30].to_numpy(), y[:30].to_numpy())
    both = total + fastreg.Accumulator().update(frame[30:60], y[30:60])
    total.update(frame[30:60], y[30:60]).update(frame[["b", "a"]][60:], y[60:])
    assert_allclose(total.fit().coef, [0, 1, 2], atol=1e-14)
    with pytest.raises(ValueError, match="differ from the earlier"):
        both + fastreg.Accumulator().update(frame[["b", "a"]], y)
    model = LinearRegression().partial_fit(frame.to_numpy(), y)
    with pytest.warns(UserWarning, match="feature names"):
        model.partial_fit(frame, y)
    with pytest.warns(UserWarning, match="feature names"):
        assert_allclose(model.partial_fit(frame[["b", "a"]], y).coef_, [1, 2])


def test_a_streamed_surface_knows_its_inputs_rounding(rng):
    celsius, y = rng.uniform(10, 30, 200).astype(np.float32), rng.random(200)
    X = np.c_[celsius, celsius + np.float32(273.15)]
    total = fastreg.Accumulator(degree=2, domain=([10, 283], [30, 304])).update(X, y)
    assert total.fit().aliased == fastreg.polynomial(X, y, 2).aliased == ("x2", "x1*x2", "x2^2")


def test_an_unpickled_estimator_predicts_rows_that_break_its_relation(rng):
    X, y = zoo.draw("duplicates", 50, 6)
    model, new = LinearRegression().fit(X, y), rng.random((4, 6))
    with pytest.warns(fastreg.RankWarning, match="minimum-norm"):
        assert_allclose(repickled(model).predict(new), new @ model.coef_ + model.intercept_)
