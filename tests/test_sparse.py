"""A sparse matrix fits as its dense twin does, and is never made dense."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_promise
from scipy import sparse
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from tables import assert_same_fit, table

import fastreg
from fastreg._data.design import as_design
from fastreg._data.inputs import as_floats, select
from fastreg.sklearn import LinearRegression, PolynomialRegression


def scattered(rng, m=80, n=6):
    return rng.integers(1, 9, (m, n)) * (rng.random((m, n)) < 0.3), rng.standard_normal(m)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("kind", ["matrix", "array"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("dtype", "df?Bq")
def test_any_format_and_dtype(rng, kind, layout, dtype):
    X, y = scattered(rng)
    X = X.astype(dtype)
    given = getattr(sparse, f"{layout}_{kind}")(X)
    fit, want = fastreg.ols(given, y), fastreg.ols(X, y)
    assert_same_fit(fit, want)
    assert_allclose(want.predict(given), want.predict(X))


@pytest.mark.parametrize("m", [80, 20_000])
@pytest.mark.parametrize("intercept", [True, False])
def test_thirteen_digits(rng, m, intercept):
    X, y = scattered(rng, m)
    X = np.c_[X * rng.random(X.shape), 1e4 + rng.random(m)]
    options = {"intercept": intercept, "weights": rng.uniform(1, 9, m)}
    assert_promise(fastreg.ols(sparse.csr_array(X), y, **options), X, y, **options)


@pytest.mark.parametrize("dtype", "d?")
def test_repeated_and_unsorted_cells(rng, dtype):
    cells = np.ones(120, dtype), rng.integers(0, 5, 120), np.arange(0, 121, 3)
    given, y = sparse.csr_array(cells, (40, 5)), rng.random(40)
    before = given.indices.copy()
    assert_same_fit(*(fastreg.ols(x, y, intercept=False) for x in (given, given.toarray())))
    assert_array_equal(given.indices, before)


def test_gaps_robust_errors_and_streams(rng):
    X, y = scattered(rng)
    X = np.c_[X, np.arange(80) == 7].astype(float)  # a row of leverage 1
    X[3, 2] = np.nan
    given = sparse.csr_array(X)
    fit, want = (fastreg.ols(x, y, missing="drop", cov="HC2") for x in (given, X))
    assert_same_fit(fit, want)
    assert_allclose(fit.influence(given, y).leverage, want.influence(X, y).leverage)
    total = fastreg.Accumulator(missing="drop")
    for rows in (slice(40), slice(40, 42), slice(42, 80)):
        total.update(given[rows], y[rows])
    assert_allclose(total.fit().coef, want.coef)
    assert_array_equal(as_floats(select(as_design(given, "X"), [4, 2])), X[:, [4, 2]])
    groups = (fastreg.grouped(x[:, :4], y, y > 0, missing="drop").coef for x in (given, X))
    assert_allclose(*groups)
    with pytest.raises(ValueError, match=r"column 2, is missing .* at row 3"):
        fastreg.ols(given, y)


def test_refusals():
    y = [1, 2, 3]
    with pytest.raises(ValueError, match="limit of 10,000"):
        LinearRegression().fit(sparse.csr_array((3, 10_001)), y)
    with pytest.raises(TypeError, match="real numbers"):
        fastreg.ols(sparse.eye_array(3) * 1j, y)
    with pytest.raises(ValueError, match="infinite at row 1"):
        fastreg.ols(sparse.csr_array([[1], [np.inf], [0]]), y)
    for call in (fastreg.gradient_descent, fastreg.lstsq, PolynomialRegression().fit):
        with pytest.raises(TypeError, match=r"[Ss]parse"):
            call(sparse.eye_array(3), y)


def test_rows_that_break_an_alias(rng):
    X = sparse.csr_array(np.eye(3)[np.arange(30) % 3])
    with pytest.warns(fastreg.RankWarning):
        fit = fastreg.ols(X, np.arange(30) % 3)
    with pytest.warns(fastreg.RankWarning, match="1 rows, first row 1"):
        values = fit.predict(sparse.csr_array([[0, 1, 0], [0, 0, 0], [0, 0, 1]]))
    assert_allclose(values, [1, np.nan, 2])


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("m", "n"), [(80, 6), (10, 30), (12, 520)])
def test_estimator_has_the_least_norm(rng, fit_intercept, m, n):
    X, y = scattered(rng, m, n)
    X, weights = np.c_[X, X[:, 0] + X[:, 1]], rng.uniform(1, 2, m)
    want = linear_model.LinearRegression(fit_intercept=fit_intercept).fit(X, y, weights)
    given = sparse.csr_matrix(X)
    whole, parts = (LinearRegression(fit_intercept=fit_intercept) for _ in range(2))
    for rows in (slice(5), slice(5, m)):
        parts.partial_fit(given[rows], y[rows], weights[rows])
    for got in (whole.fit(given, y, weights), parts):
        assert_allclose(got.coef_, want.coef_, atol=1e-9)
        assert_allclose(got.predict(given * 2), want.predict(X * 2), atol=1e-9)


@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_one_hot_pipeline_is_silent(rng, sparse_threshold):
    X, y = table(rng)
    encoder = OneHotEncoder(handle_unknown="ignore"), ["size", "town"]
    step = make_column_transformer(
        encoder, remainder="passthrough", sparse_threshold=sparse_threshold
    )
    new = X.assign(town="unseen")
    got = make_pipeline(step, LinearRegression()).fit(X, y).predict(new)
    want = make_pipeline(step, linear_model.LinearRegression(tol=1e-12)).fit(X, y).predict(new)
    assert_allclose(got, want, atol=1e-7)


def test_never_dense(rng):
    m, n = 40_000, 100
    X = sparse.csr_array((np.ones(m), rng.integers(0, n, m), np.arange(m + 1)))
    X, y = sparse.hstack([X, 1e-14 * rng.random((m, 1))], "csr"), rng.random(m)
    tracemalloc.start()
    try:
        LinearRegression().fit(X, y).predict(X)  # the tiny column calls for the comparison
        assert tracemalloc.get_traced_memory()[1] < 2 * m * n
    finally:
        tracemalloc.stop()


def test_predictions_at_huge_entries(rng):
    X = rng.random((40, 30)) * (rng.random((40, 30)) < 0.2) + np.eye(40, 30)
    fit = fastreg.ols(X, rng.random(40))
    new = np.eye(2, 30) * 1e305
    assert_allclose(fit.predict(sparse.csr_array(new)), fit.coef[1:3] * 1e305)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csr_matrix.toarray])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_skewed_levels_need_no_pivoting(rng, form, fit_intercept):
    """A rare level is explained by a constant, or a level, that is far longer than itself."""
    keys = np.c_[rng.zipf(1.5, 3000) % 120, rng.integers(0, 9, 3000), rng.zipf(1.5, 3000) % 30]
    X, y = OneHotEncoder().fit_transform(keys), rng.normal(size=3000)
    model = LinearRegression(fit_intercept=fit_intercept).fit(form(X), y)
    want = linear_model.LinearRegression(fit_intercept=fit_intercept).fit(X.toarray(), y)
    assert_allclose(model.coef_, want.coef_, atol=1e-12)
    assert model.fit_.method == "cholesky"
