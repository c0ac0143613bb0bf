"""`nnls` and `positive=True`, against their originals."""

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from numpy.testing import assert_allclose
from optimality import problem
from sklearn import linear_model
from sklearn.utils.estimator_checks import check_estimator

import fastreg
from fastreg.sklearn import LinearRegression

aliases_expected = pytest.mark.filterwarnings("ignore::fastreg.RankWarning")


@pytest.mark.parametrize("shape", [(100, 6), (8, 30), (150, 120), (12, 3000), (1, 1)])
def test_nnls_is_scipys(rng, shape):
    A, b = rng.normal(size=shape) + 1, rng.normal(size=(shape[0], 3))
    A = abs(A) if shape[1] > 1000 else A
    x, norms = fastreg.nnls(A, b)
    for t in range(3):
        theirs, norm = scipy.optimize.nnls(A, b[:, t])
        assert_allclose(A @ x[:, t], A @ theirs, atol=1e-10)
        assert norms[t] == pytest.approx(norm, abs=1e-10)
    assert fastreg.nnls(A, b[:, :1])[0].shape == shape[1:]


def test_nnls_corners():
    assert fastreg.nnls(np.empty((2, 0)), [3, 4])[1] == 5
    assert list(fastreg.nnls(np.empty((0, 2)), [])[0]) == [0, 0]
    assert list(fastreg.nnls(np.zeros((2, 2)), [3, 4])[0]) == [0, 0]
    for A, b in [([[np.nan]], [1]), ([[1]], [np.inf]), ([1], [1]), ([[1]], [1, 2])]:
        with pytest.raises(ValueError, match=r"\b[Ab]\b"):
            fastreg.nnls(A, b)


@pytest.mark.parametrize("shape", [(60, 4), (9, 600)])
def test_the_positive_estimator(rng, shape):
    (X, y), weights = problem(rng, *shape), rng.uniform(1, 2, shape[0])
    ours, theirs = (
        kind(positive=True).fit(X, y, weights)
        for kind in (LinearRegression, linear_model.LinearRegression)
    )
    assert (ours.coef_ >= 0).all()
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-10)
    if ours.fit_:
        resumed = LinearRegression(positive=True).fit(X[:30], y[:30], weights[:30])
        assert_allclose(resumed.partial_fit(X[30:], y[30:], weights[30:]).coef_, ours.coef_)


@pytest.mark.filterwarnings("ignore")
def test_the_positive_estimator_passes_the_checks():
    check_estimator(LinearRegression(positive=True))


def test_positive_takes_float32_columns_as_exact(rng):
    for _ in range(20):
        X, y = rng.normal(size=(8, 3)) + np.array([1e7, 0, 0]), rng.normal(size=8)
        X[:, 1] = -0.1 * X[:, 0] - 0.3 * X[:, 2]
        X = X.astype(np.float32)
        model = LinearRegression(positive=True, fit_intercept=False).fit(X, y)
        assert np.linalg.norm(X @ model.coef_ - y) <= 1.001 * scipy.optimize.nnls(X, y)[1]
