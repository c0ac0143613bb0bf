"""pandas, polars and pyarrow input."""

import datetime
import decimal
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from libraries import pl
from numpy.testing import assert_allclose, assert_array_equal

import fastreg

MAKERS = {
    "pandas": lambda data: pa.table(data).to_pandas(),
    "pandas nullable": lambda data: pa.table(data).to_pandas(
        types_mapper={
            pa.int64(): pd.Int64Dtype(),
            pa.bool_(): pd.BooleanDtype(),
            pa.float64(): pd.Float64Dtype(),
        }.get
    ),
    "pandas arrow": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda data: pl.from_arrow(pa.table(data)),
    "pyarrow": pa.table,
    "record batch": pa.record_batch,
}


@pytest.fixture(params=MAKERS)
def frame(request):
    return MAKERS[request.param]


def test_names_and_prediction_by_name(frame):
    data = {"a": [1.0, 2, 3, 5], "b": [0, 1, 1, 0]}
    fit = fastreg.ols(frame(data), frame({"y": [1, 12, 13, 5]})["y"])
    assert fit.terms == ("intercept", "a", "b")
    assert_allclose(fit.predict(frame({"note": ["x"], "b": [0], "a": [5]})), [5])
    with pytest.raises(ValueError, match="lacks the fitted columns b"):
        fit.predict(frame({"a": [5], "c": [0]}))
    assert fastreg.polynomial(frame({"a": data["a"]}), data["b"], 2).terms == (
        "intercept",
        "a",
        "a^2",
    )
    assert fastreg.ols(data["a"], frame({"y": data["b"]})).coef.shape == (2, 1)


DAY = datetime.timedelta(days=1)
START = datetime.datetime(1970, 1, 1)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ([1.5, None, 2.5, 4], [1.5, 2.5, 4]),
        ([1, None, 2, 4], [1, 2, 4]),
        ([True, None, False, True], [1, 0, 1]),
        ([decimal.Decimal(c) if c else None for c in ("1.5", "", "2.5", "4.0")], [1.5, 2.5, 4]),
        ([DAY, None, 2 * DAY, 4 * DAY], [86400, 172800, 345600]),
        ([START + DAY, None, START, START + 2 * DAY], [86400, 0, 172800]),
        ([(START + DAY).date(), None, START.date(), (START + 2 * DAY).date()], [86400, 0, 172800]),
        (pa.array([5, None, 7, 11], pa.timestamp("s", "Asia/Tokyo")), [5, 7, 11]),
        (pa.array([5, None, 7, 11], pa.timestamp("ns", "UTC")), [5e-9, 7e-9, 11e-9]),
    ],
)
def test_column_types_with_a_gap(frame, cells, numbers):
    X = frame({"c": cells})
    with pytest.raises(ValueError, match=r"column 'c', is missing .* row 1"):
        fastreg.ols(X, [1, 0, 5, 2])
    assert_allclose(
        fastreg.ols(X, [1, 0, 5, 2], missing="drop").coef,
        fastreg.ols(numbers, [1, 5, 2]).coef,
        rtol=1e-13,
    )


@pytest.mark.parametrize("name", list(MAKERS)[1:])
def test_nullable_integers_keep_every_digit(name):
    X = MAKERS[name]({"n": [2**62, None, 2**62 + 1, 2**62 + 2]})
    assert fastreg.ols(X, [0, 9, 3, 6], missing="drop").coef[1] == 3


def test_time_zones(frame):
    def times(zone):
        return frame({"t": pa.array([0, 3600, 9000], pa.timestamp("s", zone))})

    fit = fastreg.ols(times("Europe/Paris"), [0, 1, 2.5])
    assert_allclose(fit.predict(times("Asia/Tokyo")), [0, 1, 2.5], atol=1e-15)
    with pytest.raises(TypeError, match="holds naive datetimes but the fit saw zoned"):
        fit.predict(times(None))


def test_text_is_refused_by_name(frame):
    with pytest.raises(TypeError, match="column 'kind', holds text"):
        fastreg.ols(frame({"a": [1, 2, 4], "kind": ["1", "2", "3"]}), [1, 2, 3])


def test_other_refusals():
    with pytest.raises(TypeError, match="'s', is sparse"):
        fastreg.ols(pd.DataFrame({"s": pd.arrays.SparseArray([0, 1, 2])}), [1, 2, 3])
    with pytest.raises(TypeError, match="categories"):
        fastreg.ols([1, 2, 3], pd.Categorical([1, 2, 1]))
    with pytest.raises(TypeError, match="collect"):
        fastreg.ols(pl.LazyFrame({"a": [1, 2, 3]}), [1, 2, 3])
    with pytest.raises(ValueError, match="unique"):
        fastreg.ols(pd.DataFrame(np.eye(3, 2), columns=["a", "a"]), [1, 2, 3])


@pytest.mark.parametrize(
    "call",
    [
        lambda a, b: fastreg.ols(a, b),
        lambda a, b: fastreg.ols(a.to_numpy(), a, weights=b),
        lambda a, b: fastreg.polyfit(a, b, 1),
        lambda a, b: fastreg.polyfit(a, a, 1, w=b),
        lambda a, b: fastreg.lstsq(a.to_frame(), b),
        lambda a, b: fastreg.piecewise(a, b, n_knots=1),
        lambda a, b: fastreg.ols(a, a).residuals(a, b),
    ],
)
def test_indexes_must_match(call):
    x = pd.Series([1.0, 2, 3, 5])
    with pytest.raises(ValueError, match="different indexes"):
        call(x, (1 + 2 * x)[::-1])


def test_an_index_as_x():
    y = pd.Series(
        [0, 1, 2.0], pd.date_range("2024-01-01", periods=3, tz="Europe/Paris", name="day")
    )
    fit = fastreg.ols(y.index, y)
    assert fit.terms[1] == "day"
    assert_allclose(fit.coef[1], 1 / 86400)


@pytest.mark.parametrize("make", [*MAKERS.values(), None])
def test_frames_are_read_in_place(rng, make):
    X, y = rng.random((200_000, 12)), rng.random(200_000)
    data = make({f"c{j}": X[:, j] for j in range(12)}) if make else pd.DataFrame(X, copy=False)
    fastreg.ols(data, y)
    tracemalloc.start()
    fit = fastreg.ols(data, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
    assert_array_equal(fit.coef, fastreg.ols(X, y).coef)


def test_importing_loads_no_optional_package():
    script = "import sys, fastreg; fastreg.ols([1, 2, 4], [1, 2, 3]).summary(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {
        "pandas",
        "polars",
        "pyarrow",
        "narwhals",
        "matplotlib",
        "numba",
        "sklearn",
        "tqdm",
        "dask",
        "scipy.stats",
    }
