"""`fastreg.numba`, in compiled code and from Python."""

import doctest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from children import run
from numpy.testing import assert_allclose, assert_array_equal
from oracle import conditioned, solve

import fastreg

numba = pytest.importorskip("numba")
embedded = pytest.importorskip("fastreg.numba")


@numba.njit(nogil=True)
def compiled_ols(X, y, weights=None, intercept=True):
    return embedded.ols(X, y, weights=weights, intercept=intercept)


@pytest.fixture(params=[compiled_ols, embedded.ols], ids=["compiled", "python"])
def ols(request):
    return request.param


def assert_exact(result, X, y, **options):
    (coef, stderr, rss, status), exact = result, solve(X, y, **options)
    assert status == embedded.OK
    assert exact.error(coef) < 1e-13
    assert_allclose([rss, *stderr], [exact.rss, *exact.stderr], rtol=1e-7)


def read_only(array):
    return np.broadcast_to(array, array.shape)


def unaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def in_records(array):
    """With strides that are not whole cells."""
    records = np.zeros(array.shape, [("cell", array.dtype), ("flag", "u1")])
    records["cell"] = array
    return records["cell"]


LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "strided": lambda array: np.stack([array] * 3, axis=-1)[..., 1],
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "read-only": read_only,
    "unaligned": unaligned,
    "records": in_records,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("intercept", [True, False])
def test_layouts(ols, rng, layout, intercept):
    data = conditioned(rng, 41, 4, 1e9), rng.standard_normal(41), rng.random(41)
    result = ols(*map(LAYOUTS[layout], data), intercept)
    assert_exact(result, *data[:2], weights=data[2], intercept=intercept)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8", "u8", "f4"])
def test_dtypes(ols, rng, dtype):
    X, y, weights = (rng.uniform(0, 4, shape).round().astype(dtype) for shape in [(60, 3), 60, 60])
    y[:9] = 0
    assert_exact(ols(X, y, weights), X.astype(float), y.astype(float), weights=weights * 1.0)


@pytest.mark.parametrize("origin", [np.int64(-(2**62)), np.uint64(2**63)])
def test_a_vector_of_long_integers_keeps_every_digit(ols, origin):
    steps = np.arange(20, dtype=origin.dtype)
    coef, _, rss, status = ols(origin + steps, origin + 3 * steps)
    assert (*coef, rss, status) == (-2.0 * origin, 3, 0, embedded.OK)


def test_float32_columns_are_aliased_within_their_own_rounding(ols, rng):
    x, y = rng.random((2, 30), np.float32)
    coef, stderr, _, status = ols(np.c_[x, x / 3], y)
    assert (status, coef[2], np.isnan(stderr[2])) == (embedded.RANK_DEFICIENT, 0, True)
    assert_allclose(coef[:2], fastreg.ols(x, y).coef, rtol=1e-13)


@pytest.mark.parametrize(
    ("status", "X", "y", "weights"),
    [
        ("NOT_FINITE", [[0], [1], [np.inf]], [1, 2, 3], [1, 1, 1]),
        ("NOT_FINITE", [[0], [1], [2]], [1, 2, np.nan], [1, 1, 1]),
        ("NEGATIVE_WEIGHT", [[0], [1], [2]], [1, 2, 3], [1, -1, 1]),
        ("NO_ROWS", [[0], [1], [2]], [1, 2, 3], [0, 0, 0]),
        ("NO_ROWS", np.empty((0, 2)), [], []),
        ("BAD_ARGUMENT", [[0], [1], [2]], [1, 2], [1, 1, 1]),
        ("BAD_ARGUMENT", [[0], [1], [2]], [1, 2, 3, 4], [1, 1, 1]),
        ("BAD_ARGUMENT", [[0], [1], [2]], [1, 2, 3], [1, 1]),
        ("BAD_ARGUMENT", np.ones((1, 10_001)), [1], [1]),
    ],
)
def test_bad_data_gives_a_status_and_nan(ols, status, X, y, weights):
    coef, stderr, rss, found = ols(*(np.array(values, float) for values in (X, y, weights)))
    assert found == getattr(embedded, status)
    assert len(coef) == len(stderr) == np.shape(X)[1] + 1
    assert np.isnan([*coef, *stderr, rss]).all()


def test_no_columns(ols):
    X, y = np.empty((3, 0)), np.array([1.0, 2, 6])
    assert_array_equal(ols(X, y)[0], [3])
    assert ols(X, y, None, False)[2:] == (41, embedded.OK)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((3, 1, 1)), np.ones(3)), "X must be a 1-D or 2-D array of real numbers"),
        ((np.ones(3, complex), np.ones(3)), "X must be .* not array.complex128"),
        ((np.ones(3), np.ones((3, 1))), "y must be a 1-D array"),
        ((np.ones(3), np.ones(3), 1.0), "weights must be a 1-D array"),
    ],
)
def test_wrong_types_are_named(ols, arguments, message):
    with pytest.raises(TypeError if ols is embedded.ols else numba.TypingError, match=message):
        ols(*arguments)


def test_optional_weights_and_temporary_arrays(rng):
    @numba.njit
    def fit(X, y, is_weighted):
        return embedded.ols(X + 1, 2 * y, y * y if is_weighted else None)

    X, y = rng.standard_normal((30, 3)), rng.standard_normal(30)
    assert_exact(fit(X, y, True), X + 1, 2 * y, weights=y * y)
    assert_exact(fit(X, y, False), X + 1, 2 * y)


def test_threads_without_the_gil(rng):
    """The widest problems reach BLAS, and so its lock."""
    shapes = [(30, 4), (5000, 20), (700, 500)] * 4
    problems = [(rng.standard_normal(shape), rng.standard_normal(shape[0])) for shape in shapes]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda problem: compiled_ols(*problem), problems)
    for problem, result in zip(problems, results, strict=True):
        assert_allclose(result[0], fastreg.ols(*problem).coef, atol=1e-12)


def test_the_docstring():
    failed, attempted = doctest.testmod(embedded)
    assert attempted > failed == 0


CACHED_MODULE = """
import numba, numpy as np
from fastreg.numba import ols

@numba.njit(cache=True, nogil=True, parallel=True)
def fit_each(X, y):
    coefs = np.empty((len(X), X.shape[2] + 1))
    for i in numba.prange(len(X)):
        coefs[i] = ols(X[i], y[i])[0]
    return coefs
"""


def test_a_cached_prange_runs_in_another_process(tmp_path):
    (tmp_path / "cached.py").write_text(CACHED_MODULE)
    script = f"""
        import sys, warnings
        warnings.filterwarnings("error", "Cannot cache")
        sys.path.append({str(tmp_path)!r})
        from cached import fit_each
        X, y = rng.random((2000, 30, 4)), rng.random((2000, 30))
        np.testing.assert_allclose(fit_each(X, y), fastreg.stacked(X, y).coef, atol=1e-12)
        print(fit_each.stats.cache_hits.total())
    """
    assert [int(run(script)), int(run(script))] == [0, 1]
