"""`Ridge` and `RidgeCV`, against scikit-learn's and the conditions of their optima."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model

import fastreg
from fastreg import sklearn as ours


@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Ridge", {"alpha": 0}),
        ("Ridge", {"alpha": 3, "fit_intercept": False}),
        ("RidgeCV", {"store_cv_results": True}),
        ("RidgeCV", {"alpha_per_target": True}),
        ("RidgeCV", {"scoring": "neg_mean_absolute_error", "store_cv_results": True}),
        ("RidgeCV", {"scoring": "r2", "alpha_per_target": True}),
        ("RidgeCV", {"cv": 3}),
    ],
)
def test_same_as_scikit_learn(rng, name, options, targets):
    X, y, weights = rng.normal(size=(30, 4)), rng.normal(size=(30, *targets)), rng.uniform(1, 2, 30)
    if not targets and "alpha_per_target" in options:
        options = options | {"alpha_per_target": False}  # scikit-learn's needs columns
    y += (y.T * 0 + X[:, 0]).T
    got, want = (getattr(lib, name)(**options).fit(X, y, weights) for lib in (ours, linear_model))
    for key in {"coef_", "intercept_", "alpha_", "best_score_", "cv_results_"} & set(vars(want)):
        assert np.shape(getattr(got, key)) == np.shape(getattr(want, key)), key
        assert_allclose(getattr(got, key), getattr(want, key), rtol=1e-9, err_msg=key)
    assert_allclose(got.predict(X), want.predict(X), strict=True)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("shape", [(60, 8), (8, 30), (8, 300), (40, 130)])
def test_positive_ridge_meets_the_optimality_conditions(rng, shape, intercept):
    X, y = rng.normal(3, 1, shape), rng.normal(size=(shape[0], 3))
    X[:, 1], weights, alphas = X[:, 0], rng.uniform(1, 2, shape[0]), np.array([0.1, 5, 0.1])
    model = ours.Ridge(alphas, fit_intercept=intercept, positive=True).fit(X, y + X[:, :3], weights)
    errors = weights[:, None] * (y + X[:, :3] - model.predict(X))
    pulls = errors.T @ X - alphas[:, None] * model.coef_
    assert model.coef_.min() == 0
    assert pulls.max() < 1e-11
    assert_allclose(pulls[model.coef_ > 0], 0, atol=1e-11)
    assert_allclose(errors.sum(axis=0) * intercept, 0, atol=1e-11)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("weights", [[2.0], [0, 2.0, 0]])
@pytest.mark.parametrize("p", [3, 600])
def test_ridge_cv_on_one_row(rng, p, weights, intercept):
    X, y = rng.normal(size=(len(weights), p)), rng.normal(size=len(weights))
    got = ours.RidgeCV(fit_intercept=intercept).fit(X, y, weights)
    want = linear_model.Ridge(got.alpha_, fit_intercept=intercept).fit(X, y, weights)
    assert_allclose(got.predict(X + 1), want.predict(X + 1))
    assert_allclose(got.best_score_, np.nan if intercept else -np.mean(weights * y**2))


@pytest.mark.parametrize("unit", [1e-170, 1e160])
def test_each_target_chooses_its_alpha_in_any_units(rng, unit):
    X = rng.normal(size=(40, 9))
    y = X[:, :2] + rng.normal(size=(40, 2)) * [0.01, 1]
    model = ours.RidgeCV([1e3, 5, 1e-3], alpha_per_target=True)
    assert_array_equal(model.fit(X, y * unit).alpha_, [1e-3, 5])


@pytest.mark.parametrize("alpha", [1e-5, 1e-2, 30])
@pytest.mark.parametrize("likeness", [0, 3])
def test_wide_positive_ridge_equals_nnls(rng, monkeypatch, alpha, likeness):
    X, y = rng.normal(size=(30, 120)) + likeness * rng.normal(size=(30, 1)), rng.normal(size=30)
    want = fastreg.nnls(np.vstack([X, np.sqrt(alpha) * np.eye(120)]), np.pad(y, (0, 120)))[0]
    monkeypatch.delattr("fastreg._compat.positive.nnls")
    got = ours.Ridge(alpha, fit_intercept=False, positive=True).fit(X, y).coef_
    assert_allclose(got, want, rtol=0, atol=1e-12 * want.max())


def test_positive_ridge_refuses_very_wide_sparse_input():
    with pytest.raises(ValueError, match="10,000"):
        ours.Ridge(positive=True).fit(scipy.sparse.eye_array(9000, 10**6), np.arange(9000))
