"""Indexes and keys come back as they were given, and every form of input is read or refused."""

import datetime
import decimal
import io
import pickle
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from libraries import ARROW_BACKENDS, BACKENDS, needs_polars, pl
from numpy.testing import assert_allclose, assert_array_equal
from pickled import PublicOnly

import fastreg
from fastreg.sklearn import LinearRegression, PiecewiseRegression

CODES = np.array([2, 0, 1] * 4)
X = np.arange(12.0)
Y = CODES * X  # each group's slope is its code
DAYS = pd.date_range("2024-03-30", periods=12, name="day")


def before_and_after_pickling(fits):
    return fits, pickle.loads(pickle.dumps(fits))


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(100, 124, 2),
        pd.Index(np.arange(12)[::-1] * 3, name="row"),
        pd.Index(list("abcdefghijkl")),
        DAYS,
        DAYS.tz_localize("Europe/Paris"),
        DAYS.tz_localize("dateutil/Europe/London"),
        DAYS.tz_localize(datetime.timezone(datetime.timedelta(hours=5.5), "IST")),
        DAYS.tz_localize("+05:30"),
        DAYS.tz_localize("UTC"),
        pd.MultiIndex([[3, 4], list("abcdefghijkl")], [CODES - 1, range(12)], names=["gap", None]),
        DAYS.to_period("D"),
        pd.MultiIndex.from_arrays([pd.Categorical(CODES), DAYS]),
        pd.interval_range(0, 12),
    ],
    ids=lambda index: type(index).__name__,
)
def test_fits_keep_their_index(index):
    frame = pd.DataFrame({"x": X, "y": X**2}, index)
    rolling = fastreg.rolling(frame[["x"]], frame.y, 2)
    for fits in (rolling, fastreg.rolling(X, frame.y, 2), fastreg.stacked([0, 1], frame)):
        for kept in (fits, PublicOnly(io.BytesIO(pickle.dumps(fits))).load()):
            kept.to_frame().index.names = range(index.nlevels)  # which renames only that frame's
            pd.testing.assert_frame_equal(
                kept.to_frame()[[]], pd.DataFrame(index=index), check_column_type=False
            )
            assert 0 not in index.names
    frame["slope"] = rolling.to_frame()["coef_x"]
    assert_allclose(frame.slope[1:], 2 * X[1:] - 1)


TIMES = [datetime.datetime(2024, 1, 1 + code) for code in CODES]
ARROW_KEYS = {
    "zoned": pa.array(TIMES, pa.timestamp("us", "Asia/Tokyo")),
    "naive": pa.array(TIMES, pa.timestamp("ms")),
    "dates": pa.array([time.date() for time in TIMES]),
    "durations": pa.array(CODES, pa.duration("us")),
    "text": pa.array(CODES.astype(str)),
    "categories": pa.array(CODES.astype(str)).dictionary_encode(),
    "clock times": pa.array([datetime.time(code) for code in CODES]),
    "small": pa.array(CODES, pa.int8()),
    "decimals": pa.array([decimal.Decimal(int(code)) for code in CODES]),
}
PANDAS_KEYS = {name: pd.Series(keys.to_pandas()) for name, keys in ARROW_KEYS.items()} | {
    "ordered": pd.Series(pd.Categorical(CODES, [2, 1, 0, 9], ordered=True)),
    "bins": pd.Series(pd.cut(CODES, 3)),
    "periods": pd.Series(TIMES).dt.to_period("D"),
    "nullable": pd.Series(CODES, dtype="Int32"),
    "arrow dates": pd.Series(ARROW_KEYS["dates"], dtype="date32[pyarrow]"),
    "arrow decimals": pd.Series(pd.arrays.ArrowExtensionArray(ARROW_KEYS["decimals"])),
}


@pytest.mark.parametrize("kind", PANDAS_KEYS)
def test_pandas_keys_join_back(kind):
    keys = PANDAS_KEYS[kind]
    for fits in before_and_after_pickling(fastreg.grouped(X, Y, keys)):
        frame = fits.to_frame()
        assert frame.key.dtype == keys.dtype
        assert_allclose(keys.to_frame("key").merge(frame, "left").coef_x1, CODES)
        assert_allclose(fits.predict(X, by=keys), Y)


@pytest.mark.parametrize("kind", [*ARROW_KEYS, "enum"])
def test_polars_keys_join_back(kind):
    keys = pl.Series("key", ARROW_KEYS.get(kind, CODES.astype(str)))
    keys = keys.cast(pl.Enum(["2", "1", "0"])) if kind == "enum" else keys
    for fits in before_and_after_pickling(fastreg.grouped(X, Y, keys)):
        joined = keys.to_frame().join(fits.to_frame("polars"), "key", maintain_order="left")
        assert_allclose(joined["coef_x1"], CODES)
        assert_allclose(fits.predict(X, by=keys), Y)


@pytest.mark.parametrize("kind", [*ARROW_KEYS, "views"])
@pytest.mark.parametrize("as_table", [False, True])
def test_pyarrow_keys_keep_their_type(kind, as_table):
    keys = ARROW_KEYS.get(kind, ARROW_KEYS["text"].cast(pa.string_view()))
    by = pa.table({"k": keys}) if as_table else keys
    for fits in before_and_after_pickling(fastreg.grouped(X, Y, by)):
        table = fits.to_frame("pyarrow")
        slopes = dict(zip(table["key"].to_pylist(), table["coef_x1"].to_pylist(), strict=True))
        assert table["key"].type == keys.type
        assert_allclose([slopes[key] for key in keys.to_pylist()], CODES)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("source", [pl.Series, pa.Array.to_pandas, pa.array, pa.Array.to_pylist])
def test_zoned_keys_cross_libraries(source, backend):
    keys = ARROW_KEYS["zoned"]
    frame = fastreg.grouped(X, Y, source(keys)).to_frame(backend)
    assert pa.table(frame)["key"].to_pylist() == sorted(set(keys.to_pylist()))


LONDON = datetime.datetime(2021, 10, 31, 1, 30, tzinfo=ZoneInfo("Europe/London"))


@pytest.mark.parametrize(
    "three",
    [
        [1, 2**63 + 1, 2**63 + 2],
        [LONDON, LONDON.replace(fold=1), LONDON.replace(hour=5)],
        pl.Series([1, 2**100, 2**100 + 1], dtype=pl.Int128),
        np.arange(3).astype("M8[M]"),
        np.arange(3).astype("m8[D]"),
    ],
)
@needs_polars
def test_close_keys_stay_apart(three):
    keys = [three[code] for code in CODES] if isinstance(three, list) else three[CODES]
    fits = fastreg.grouped(X, Y, keys)
    assert_allclose(fits.to_frame("polars")["coef_x1"], [0, 1, 2])
    assert_allclose(fits.predict(X, by=keys), Y)


def test_keys_of_another_kind():
    zoned, large = PANDAS_KEYS["zoned"], CODES + 2**62
    fits = fastreg.grouped(X, Y, zoned)
    assert_allclose(fits.predict(X, by=fits.keys[CODES]), Y)
    for naive in (zoned.dt.tz_localize(None), TIMES):
        with pytest.raises(TypeError, match="by holds naive datetimes but the fit saw zoned"):
            fits.predict(X, by=naive)
    fits = fastreg.grouped(X, Y, large)
    assert_allclose(fits.predict(X, by=large.astype(np.uint64)), Y)
    for other in (PANDAS_KEYS["text"], zoned):
        with pytest.raises(ValueError, match="was not fitted"):
            fits.predict(X, by=other)
    with pytest.raises((TypeError, ValueError), match="its own column"):
        fastreg.grouped(X, Y, pl.Series([[1]] * 12))


def test_a_stack_with_reordered_labels_is_refused():
    y = pd.DataFrame([X, Y], index=["a", "b"])
    for x, weights in ((X, y.iloc[::-1]), (X, y.iloc[:, ::-1]), (pd.Series(X)[::-1], None)):
        with pytest.raises(ValueError, match="another order"):
            fastreg.stacked(x, y, weights=weights)


STAMPS = [1_700_000_000_000_000_001 + 100 * i for i in range(12)]


@pytest.mark.parametrize(
    "x",
    [
        [*STAMPS[:-1], np.nan],
        [*map(np.uint64, STAMPS[:-1]), np.nan],
        [[stamp, np.sin(i)] for i, stamp in enumerate(STAMPS)],
        np.array([[stamp, np.sin(i)] for i, stamp in enumerate(STAMPS)], object),
        list(map(decimal.Decimal, STAMPS)),
        pl.Series(STAMPS, dtype=pl.Int128),
        pl.DataFrame({"^a$": [*STAMPS[:-1], None]}),
    ],
)
def test_large_integers_keep_their_digits_in_any_company(x):
    assert_allclose(fastreg.ols(x, X, missing="drop").coef[1], 0.01, rtol=1e-13)


def test_times_in_mixed_units_and_only_gaps():
    fit = fastreg.ols(DAYS, X)
    times = [np.datetime64("2500-01-01"), np.datetime64("2024-03-31", "ns")]
    days = (datetime.date(2500, 1, 1) - DAYS[0].date()).days
    assert_allclose(fit.predict(times), [days, 1])
    assert np.isnan(fit.predict([pd.NaT])).all()
    stream = fastreg.Accumulator(missing="drop").update([pd.NaT], [1]).update(DAYS, X)
    assert_allclose(stream.update([pd.NaT], [1]).fit().coef, fit.coef)


@pytest.mark.parametrize(
    "keys",
    [
        [None, *CODES[1:]],
        np.r_[np.nan, CODES[1:]],
        np.ma.masked_array(CODES, X == 0),
        pd.Series([None, *CODES[1:].astype(str)]),
        pd.Series([None, *CODES[1:]], dtype="category"),
        pl.Series([None, *CODES[1:].tolist()]),
        pa.array([None, *TIMES[1:]]),
    ],
    ids=lambda keys: type(keys).__name__,
)
def test_a_missing_key_is_a_gap(keys):
    y = np.r_[999, Y[1:]]
    with pytest.raises(ValueError, match=r"by is missing at row 0.*missing='drop'"):
        fastreg.grouped(X, y, keys)
    fits = fastreg.grouped(X, y, keys, missing="drop")
    assert_array_equal(fits.n_obs, [4, 4, 3])
    assert_allclose(fits.predict(X, by=keys), [np.nan, *Y[1:]])
    assert len(fits.to_frame()) == 3


@pytest.mark.parametrize("gaps", ["missing", "weights"])
def test_full_windows_fit_the_rows_that_they_keep(gaps):
    x, kept = np.arange(600.0), np.arange(600) % 100 > 0
    options = {"missing": "drop"} if gaps == "missing" else {"weights": kept}
    fits = fastreg.rolling(x, np.where(kept, 2 * x, np.nan), 252, **options)
    assert_array_equal(fits.ok, x >= 251)
    assert_allclose(fits.coef[251:, 1], 2)


@pytest.mark.parametrize("backend", ARROW_BACKENDS)
def test_blank_fits_are_null(backend):
    table = pa.table(fastreg.rolling(X, np.sin(X), 5).to_frame(backend))
    assert [table[name].null_count for name in ("coef_x1", "stderr_x1", "r2", "ok")] == [4, 4, 4, 0]


# Lists


@pytest.mark.parametrize("gap", [None, np.nan, np.ma.masked, pd.NA, pd.NaT])
@pytest.mark.parametrize(
    "cell",
    [
        lambda k: np.timedelta64(k * 10**9, "ns"),
        lambda k: np.datetime64(k * 10**9, "ns"),
        lambda k: np.datetime64(k, "s"),
        lambda k: pd.Period("1970-01-01 00:00:00", "s") + k,
        np.float32,
        np.uint64,
    ],
)
def test_lists_of_numpy_scalars(cell, gap):
    fit = fastreg.ols([cell(0), gap, cell(2), cell(5)], [0, 9, 4, 10], missing="drop")
    assert_allclose(fit.coef, [0, 2], atol=1e-14)


def test_lists_keep_their_digits_and_their_rounding(rng):
    assert (
        fastreg.ols([2**63 + k for k in range(3)] + [None], [0, 3, 6, 1], missing="drop").coef[1]
        == 3
    )
    celsius = rng.uniform(10, 30, 20).astype(np.float32)
    rows = [[c, c + np.float32(273.15)] for c in celsius] + [[None, None]]
    with pytest.warns(fastreg.RankWarning, match="x2"):
        fastreg.ols(rows, rng.random(21), missing="drop")


def test_lists_of_masked_rows():
    cells = np.ma.masked_equal([[0, 1], [1, 0], [-9, 1], [2, 2], [3, 1]], -9)
    y = [2, 3, 0, 7, 8]
    assert_allclose(fastreg.ols(list(cells), y, missing="drop").coef, [1, 2, 1])
    assert_allclose(fastreg.stacked([list(cells)], [y], missing="drop").coef, [[1, 2, 1]])
    with pytest.raises(np.linalg.LinAlgError, match="masked at row 2"):
        fastreg.lstsq(list(cells), y)


@pytest.mark.parametrize(
    ("cells", "name"),
    [
        (np.array([np.complex64(1j), 2, 3], object), "complex64"),
        ([np.complex128(1), None, 3.0], "complex128"),
        ([np.timedelta64(1, "ns"), 2, 3], "timedelta64"),
    ],
)
def test_lists_that_are_not_real_numbers(cells, name):
    with pytest.raises(TypeError, match=name):
        fastreg.ols(cells, [1, 2, 3], missing="drop")


# Columns and times


def test_columns_that_could_be_mistaken():
    with pytest.raises(ValueError, match="both read as '1'"):
        fastreg.ols(pd.DataFrame({1: X, "1": X**2}), Y)
    for dtype in (pl.Array(pl.Float64, 2), pl.List(pl.Float64)):
        with pytest.raises(TypeError, match="column 'pair', holds several values"):
            fastreg.ols(pl.DataFrame({"pair": pl.Series(np.c_[X, Y]).cast(dtype)}), Y)
    frame = pd.DataFrame({"nnz": X, "dtype": Y})
    assert_allclose(fastreg.lstsq(frame, X)[0], [1, 0], atol=1e-14)
    assert_allclose(fastreg.stacked([0, 1], frame).coef[:, 0], X)
    assert_allclose(fastreg.polyfit(X, frame, 1)[:, 0], [1, 0], atol=1e-14)


@pytest.mark.parametrize(
    "day",
    [
        datetime.date(2024, 4, 2),
        datetime.datetime(2024, 4, 2),
        pd.Timestamp("2024-04-02"),
        pd.Period("2024-04-02", "D"),
        np.array("2024-04-02", "M8[D]"),
    ],
    ids=lambda day: type(day).__name__,
)
@pytest.mark.parametrize("x", [DAYS, DAYS.to_period("D"), DAYS.to_period("D").to_series()])
def test_one_time_and_periods(x, day):
    assert_allclose(fastreg.ols(x, X).predict(day), [3])
    assert_allclose(fastreg.piecewise(x, abs(X - 3), knots=day).predict(day), [0], atol=1e-14)


LAZY, FRAME = pl.LazyFrame({"a": X}), pd.DataFrame({"x": X, "y": Y})
ENDLESS = np.broadcast_to(1.0, 10**13)  # a check that came after the fit would never come


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda: fastreg.piecewise(X, Y, knots=3), r"n_knots=3 .* knots=\[3\]"),
        (lambda: fastreg.Accumulator(knots=np.int64(3)), "n_knots=3"),
        (lambda: PiecewiseRegression(knots=3).fit(X[:, None], Y), "n_knots=3"),
        (lambda: fastreg.grouped(X, Y, pd.Grouper(freq="MS")), "to_period"),
        (lambda: fastreg.grouped(X, Y, "firm"), "pass the column itself"),
        (lambda: fastreg.grouped(X, Y, pl.col("a")), "pass the column itself"),
        (lambda: fastreg.grouped(X, Y, LAZY), r"by.collect\(\)"),
        (lambda: fastreg.ols(LAZY, Y), "collect"),
        (lambda: fastreg.lstsq(LAZY, Y), "collect"),
        (lambda: fastreg.polyfit(X, LAZY, 1), "collect"),
        (lambda: fastreg.stacked(X, LAZY), "collect"),
        (lambda: fastreg.rolling(X, Y, 3).predict(LAZY), "collect"),
        (lambda: LinearRegression().fit(LAZY, Y), "collect"),
        (lambda: fastreg.ols("y ~ x", FRAME), "formulaic"),
        (lambda: fastreg.rolling("y ~ x", FRAME, 3), "formulaic"),
        (lambda: fastreg.ols(ENDLESS, ENDLESS, cov="HC9"), "cov must be"),
        (lambda: fastreg.polynomial(ENDLESS, ENDLESS, 2, cov="HC9"), "cov must be"),
        (lambda: fastreg.orthogonal(ENDLESS, ENDLESS, 2, cov="HC9"), "cov must be"),
        (lambda: fastreg.piecewise(ENDLESS, ENDLESS, n_knots=65), "limit of 64"),
        (lambda: fastreg.piecewise(ENDLESS, ENDLESS, knots=3), "n_knots=3"),
    ],
)
def test_unclear_calls_fail_early_with_the_remedy(call, remedy):
    with pytest.raises((TypeError, ValueError), match=remedy):
        call()


def test_many_targets_are_abridged(rng):
    fit = fastreg.ols(X, rng.random((12, 2000)))
    for shown in (
        fit,
        fit.summary(),
        fit.anova(),
        fastreg.gradient_descent(X, rng.random((12, 2000))),
    ):
        assert len(repr(shown).splitlines()) < 60
        assert "1,997 more targets" in shown._repr_html_()


def test_slopes_on_times_have_their_unit():
    for fit in (
        fastreg.ols(DAYS, Y),
        fastreg.polynomial(DAYS, Y, 2).summary(),
        fastreg.gradient_descent(DAYS - DAYS[0], Y),
        fastreg.rolling(DAYS, Y, 3),
    ):
        assert "slopes on day are per second" in repr(fit)
    assert "per second" not in repr(fastreg.ols(X, Y))
