"""The laws of `ols`, and the inputs that it takes or refuses."""

import datetime

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_promise

import fastreg


def test_iris():
    iris = fastreg.datasets.iris()
    fit = fastreg.ols(iris["sepal_length"], iris["petal_length"])
    assert_allclose(
        [*fit.coef, fit.rss], [-7.09538147827931, 1.857509665421445, 111.3480257092054], rtol=1e-14
    )
    assert fit.terms == ("intercept", "x1")
    assert all(figure in repr(fit) for figure in ("-7.0954", "1.8575", "111.3480"))


def test_unequal_column_scales():
    a, b = 1e6 * np.arange(1, 7), np.array([0, 1, 1, 0, 0, 1])
    assert_allclose(fastreg.ols(np.c_[a, b], 1 + a / 1e6 + 10 * b).coef, [1, 1e-6, 10], rtol=1e-15)


def unaligned(array):
    out = np.ndarray(array.shape, array.dtype, np.empty(array.nbytes + 1, np.uint8), 1)
    out[:] = array
    return out


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "every other row": lambda a: np.repeat(a, 2, axis=0)[::2],
    "every other column": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "unaligned": unaligned,
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "masked": np.ma.masked_array,
    "list": np.ndarray.tolist,
    "object": lambda a: a.astype(object),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", "?bBhHiIqQefdg")
def test_dtypes_and_layouts(rng, layout, dtype):
    low = 0 if dtype in "?BHIQ" else -40
    X, y, w = (
        rng.integers(low, 2 if dtype == "?" else 40, shape) for shape in [(777, 9), 777, 777]
    )
    want = fastreg.ols(X.astype(float), y.astype(float), weights=abs(w).astype(float))
    given = [LAYOUTS[layout](a.astype(dtype)) for a in (X, y, abs(w))]
    fit = fastreg.ols(given[0], given[1], weights=given[2])
    assert_allclose(fit.coef, want.coef, rtol=1e-12, atol=1e-14)
    assert_allclose(fit.predict(given[0]), want.predict(X), atol=1e-12)
    assert_array_equal(np.array(given[0], float), X)


def test_memory_map(rng, tmp_path):
    X, y = rng.standard_normal((100, 3)), rng.standard_normal(100)
    np.save(tmp_path / "X.npy", X)
    assert_array_equal(
        fastreg.ols(np.load(tmp_path / "X.npy", "r"), y).coef, fastreg.ols(X, y).coef
    )


@pytest.mark.parametrize("m", [50, 5000])
@pytest.mark.parametrize(
    ("dtype", "origin"), [("i8", 2**63 - 10**4), ("i8", -(2**63)), ("u8", 2**64 - 10**4)]
)
def test_64_bit_integers_keep_every_digit(rng, m, dtype, origin):
    x = np.array([origin + i for i in range(m)], dtype)
    y = 2.0 * np.arange(m) + rng.standard_normal(m)
    fit = fastreg.ols(x, y)
    assert_allclose(fit.coef, assert_promise(fit, x, y).coef, rtol=1e-13)
    assert_allclose(fit.predict(x), fastreg.ols(np.arange(m), y).predict(np.arange(m)), atol=1e-10)


@pytest.mark.parametrize("unit", ["us", "ns"])
def test_microsecond_ticks(unit):
    x = (np.datetime64("2024-05-06T07:08:09.123456") + np.arange(100).astype("m8[us]")).astype(
        f"M8[{unit}]"
    )
    fit = fastreg.ols(x, np.arange(100))
    assert_allclose(fit.coef[1], 1e6, rtol=1e-13)
    assert_allclose(fit.predict(x.astype("M8[ns]")), np.arange(100), atol=1e-12)
    assert_allclose(fit.predict([datetime.datetime(2024, 5, 6, 7, 8, 9, 123460)]), [4])
    with pytest.raises(TypeError, match="numbers but the fit saw naive datetimes"):
        fit.predict([1.0])
    with pytest.raises(TypeError, match="zoned"):
        fit.predict([datetime.datetime(2024, 5, 6, tzinfo=datetime.UTC)])


@pytest.mark.parametrize(
    "dtype", ["M8[Y]", "M8[M]", "M8[W]", "M8[D]", "M8[5m]", "m8[h]", ">m8[ms]"]
)
def test_times_count_in_seconds(dtype):
    x = np.array([0, 1, 3, 7]).astype(dtype)
    seconds = x.astype(f"{x.dtype.kind}8[ms]").astype(float) / 1000
    assert_allclose(fastreg.ols(x, 2 * seconds + 1).coef, [1, 2], rtol=1e-13)


def test_weights_are_inverse_variances():
    assert_allclose(
        fastreg.ols([0, 1, 2], [0, 0, 3], weights=[1, 1, 4]).coef[1], 12 / 7, rtol=1e-15
    )


@pytest.mark.parametrize("m", [21, 30_001])
@pytest.mark.parametrize("garbage", [0, np.nan, 1e308])
def test_zero_weight_equals_deletion(rng, m, garbage):
    X, y, keep = rng.standard_normal((m, 3)), rng.standard_normal(m), np.arange(m) % 4 > 0
    weights = rng.random(m) * keep
    X[~keep] = y[~keep] = garbage
    fit, want = (
        fastreg.ols(X, y, weights=weights),
        fastreg.ols(X[keep], y[keep], weights=weights[keep]),
    )
    for name in ("coef", "stderr", "rss", "r2", "n_obs", "n_dropped", "df_resid", "loglik"):
        assert_allclose(getattr(fit, name), getattr(want, name), rtol=1e-11)


@pytest.mark.parametrize("m", [43, 100_003])
def test_dropping_equals_deletion(rng, m):
    data = rng.random((m, 5)) + 1e4
    data[rng.random((m, 5)) < 0.1] = data[-1, 0] = np.nan
    keep = np.isfinite(data).all(axis=1)
    fit, want = (
        fastreg.ols(d[:, :3], d[:, 3], weights=d[:, 4], missing="drop") for d in (data, data[keep])
    )
    assert_allclose(fit.coef, want.coef, rtol=1e-11)
    assert (fit.n_obs, fit.n_dropped) == (keep.sum(), m - keep.sum())


@pytest.mark.parametrize(
    "y",
    [
        np.ma.masked_equal([1, 3, -999, 7, 9], -999),
        [1, 3, None, 7, 9],
        np.array([1, 3, "NaT", 7, 9], "m8[s]"),
        np.float16([1, 3, np.nan, 7, 9]),
    ],
)
def test_kinds_of_gap(y):
    with pytest.raises(ValueError, match=r"y is missing .* row 2"):
        fastreg.ols(range(5), y)
    assert_array_equal(fastreg.ols(range(5), y, missing="drop").coef, [1, 2])


def test_the_first_bad_cell_is_named(rng):
    X, y = rng.random((200_000, 4)), rng.random(200_000)
    X[150_000, 0] = X[77_777, 3] = X[77_777, 2] = np.nan
    with pytest.raises(ValueError, match=r"X, column 2, is missing .* row 77777"):
        fastreg.ols(X, y)
    y[150_000] = np.inf
    with pytest.raises(ValueError, match="y is infinite at row 150000"):
        fastreg.ols(X, y, missing="drop")


def test_several_targets_equal_separate_fits(rng):
    X, Y = (
        rng.standard_normal((900, 4)),
        rng.standard_normal((900, 7)) * np.geomspace(1e-200, 1e200, 7),
    )
    fit = fastreg.ols(X, Y)
    for t in range(7):
        one = fastreg.ols(X, Y[:, t])
        for name in ("coef", "stderr", "sigma", "r2", "pvalues", "aic", "fvalue"):
            assert_allclose(getattr(fit, name)[..., t], getattr(one, name), rtol=1e-10)
        assert_allclose(fit.predict(X)[:, t], one.predict(X), rtol=1e-9)


def test_prediction_does_not_cancel(rng):
    x, z = rng.standard_normal((2, 100))
    X = np.c_[x, x + 1e-10 * z]
    fit = fastreg.ols(X, z)
    residuals = fit.residuals(X, z)
    assert_allclose(residuals @ residuals, fit.rss, rtol=1e-12)
    assert_allclose(z - fit.predict(X), residuals, atol=1e-15)


def test_prediction_passes_gaps_and_refuses_infinity():
    fit = fastreg.ols([0, 1, 2], [1, 3, 5])
    assert_array_equal(fit.predict([4, np.nan]), [9, np.nan])
    assert fit.predict([]).shape == (0,)
    with pytest.raises(ValueError, match="infinite at row 1"):
        fit.predict([4, np.inf])
    with pytest.raises(ValueError, match="2 columns but the fit has 1"):
        fit.predict([[1, 2]])


def test_no_columns():
    assert_array_equal(fastreg.ols(np.empty((3, 0)), [1, 2, 6]).coef, [3])
    assert fastreg.ols(np.empty((3, 0)), [1, 2, 6], intercept=False).rss == 41


def test_a_fit_is_immutable():
    fit = fastreg.ols([0, 1, 2], [1, 3, 6])
    with pytest.raises(AttributeError, match="immutable"):
        fit.coef = None
    for array in (fit.coef, fit.stderr, fit.cov, fit.pvalues):
        assert not array.flags.writeable
    for result in (fit, fastreg.stacked([0, 1, 2], [[1, 3, 6]])):
        with pytest.raises(AttributeError, match="immutable"):
            del result.coef


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"y": [1, 2]}, ValueError, "X has 3 rows but y has 2"),
        ({"X": [], "y": []}, ValueError, "no rows"),
        ({"X": np.ones((3, 2, 2))}, ValueError, "one or two dimensions"),
        ({"X": [[1, 2], [3], [4]]}, ValueError, "X is not a rectangular"),
        ({"X": ["a", "b", "c"]}, TypeError, "X holds text"),
        ({"X": np.array([1, "2", 3], object)}, TypeError, "X holds text"),
        ({"X": [1j, 2, 3]}, TypeError, "real numbers"),
        ({"y": scipy.sparse.eye(3)}, TypeError, "sparse"),
        ({"X": np.zeros((3, 10_001))}, ValueError, "limit of 10,000"),
        ({"X": [1, -np.inf, 3]}, ValueError, "X is infinite at row 1"),
        ({"X": [np.nan] * 3, "missing": "drop"}, ValueError, "no rows are left"),
        ({"X": [1e-300, 2e-300, 4e-300], "y": [1e300, 0, 0]}, ValueError, "too large"),
        ({"y": np.empty((3, 0))}, ValueError, "y has no columns"),
        ({"y": [[1, 1], [2, np.nan], [3, 3]], "missing": "drop"}, ValueError, r"stacked\(X, y.T"),
        ({"weights": [1, -1, 1]}, ValueError, "weights is negative at row 1"),
        ({"weights": [1, np.inf, 1]}, ValueError, "weights is infinite at row 1"),
        ({"weights": [1, 1, np.nan]}, ValueError, "weights is missing"),
        ({"weights": [0, 0, 0]}, ValueError, "every weight is zero"),
        ({"weights": np.ones((3, 2))}, ValueError, "one number for each row"),
        ({"missing": "skip"}, ValueError, "missing must be"),
        ({"method": "svd"}, ValueError, "method must be"),
        ({"cov": "HC9"}, ValueError, "cov must be"),
    ],
)
def test_bad_input(options, error, message, capfd):
    with pytest.raises(error, match=message):
        fastreg.ols(**{"X": [1, 2, 4], "y": [1, 2, 3], **options})
    assert capfd.readouterr() == ("", "")
