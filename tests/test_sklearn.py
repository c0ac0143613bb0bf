"""The scikit-learn estimators."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastreg
from fastreg import sklearn as ours

quiet = pytest.mark.filterwarnings("ignore::fastreg.RankWarning")


@quiet
@parametrize_with_checks([getattr(ours, name)() for name in ours.__all__])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@quiet
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize(("m", "n", "rank"), [(50, 4, 4), (50, 6, 4), (8, 20, 8), (12, 700, 12)])
def test_same_as_scikit_learn(rng, fit_intercept, targets, m, n, rank):
    X = rng.integers(-9, 9, (m, rank)) @ rng.integers(-9, 9, (rank, n)) + 0.0
    y, weights, new = (
        rng.standard_normal((m, *targets)),
        rng.uniform(1, 2, m),
        rng.standard_normal((5, n)),
    )
    got, want = (
        module.LinearRegression(fit_intercept=fit_intercept, copy_X=True, n_jobs=2).fit(
            X, y, weights
        )
        for module in (ours, linear_model)
    )
    for name in ("coef_", "intercept_", "rank_", "singular_"):
        assert np.shape(getattr(got, name)) == np.shape(getattr(want, name))
        assert_allclose(getattr(got, name), getattr(want, name), atol=1e-9)
    assert_allclose(got.predict(new), want.predict(new), atol=1e-9)


def test_collinear_float32():
    x = np.float32([1, 2, 4])
    with pytest.warns(fastreg.RankWarning):
        model = ours.LinearRegression().fit(np.c_[x, x + 1000], [1, 3, 2])
    assert_allclose(model.coef_, 3 / 28)
    with pytest.warns(fastreg.RankWarning, match="minimum-norm"):
        assert_allclose(model.predict([[0, 0]]), model.intercept_)


@quiet
@pytest.mark.parametrize("m", [40, 7])
def test_polynomial_equals_the_pipeline(rng, m):
    X, y, new = rng.random((m, 3)), rng.random(m), rng.random((4, 3))
    got = ours.PolynomialRegression(2).fit(X, y)
    want = make_pipeline(
        PolynomialFeatures(2, include_bias=False), linear_model.LinearRegression()
    ).fit(X, y)
    assert_allclose(got.coef_, want[-1].coef_)
    assert_allclose(got.predict(new), want.predict(new))


def test_coefficients_can_be_set(rng):
    X = rng.random((9, 2))
    model = ours.LinearRegression().fit(X, X[:, 0])
    model.coef_[:], model.intercept_ = [2, 3], 1
    assert_allclose(model.predict(X), 1 + X @ [2, 3])


def test_grid_search_in_processes(rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (200, 2)), columns=["a", "b"])
    pipeline = make_pipeline(
        StandardScaler().set_output(transform="pandas"), ours.PiecewiseRegression()
    )
    grid = {"piecewiseregression__feature": [0, 1], "piecewiseregression__n_knots": [0, 1]}
    search = GridSearchCV(pipeline, grid, n_jobs=2).fit(X, abs(X.b))
    assert set(search.best_params_.values()) == {1}
    assert search.best_estimator_[-1].fit_.terms[1] == "b"


def test_refusals():
    with pytest.raises(TypeError, match=r"[Ss]parse"):
        ours.GradientDescentRegressor().fit(scipy.sparse.eye(3).tocsr(), [1, 2, 3])
