"""The accuracy promise, against exact rational arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import assert_promise, conditioned, solve
from reference import nist

import fastreg


@pytest.mark.parametrize("m", [40, 3000])
@pytest.mark.parametrize("noise", [0, 1e-9, 1e-3, 1, 1e6])
@pytest.mark.parametrize("cond", [1, 10, 30, 1e2, 1e3, 3e3, 1e4, 1e6, 1e8, 1e10])
def test_condition_numbers_and_residuals(rng, m, noise, cond):
    X = conditioned(rng, m, 5, cond)
    residual = rng.standard_normal(m)
    basis = np.linalg.qr(np.c_[np.ones(m), X]).Q
    y = 1 + X @ rng.standard_normal(5) + noise * (residual - basis @ (basis.T @ residual))
    assert_promise(fastreg.ols(X, y), X, y, cond <= 1e6)
    weights = rng.lognormal(size=m)
    assert_promise(fastreg.ols(X, y, weights=weights), X, y, cond <= 1e6, weights=weights)
    assert solve(X, y, intercept=False).error(fastreg.lstsq(X, y)[0]) < 1e-13


@pytest.mark.parametrize("method", ["cholesky", "qr"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("cond", [1, 1e3])
def test_method_does_not_change_quality(rng, method, intercept, cond):
    X, y = conditioned(rng, 2000, 4, cond), rng.standard_normal(2000)
    fit = fastreg.ols(X, y, method=method, intercept=intercept)
    assert fit.method == method
    assert_promise(fit, X, y, intercept=intercept)


@pytest.mark.parametrize("cond", [1e11, 1e12, 1e13])
def test_beyond_the_limit_is_no_worse_than_householder(rng, cond):
    X = conditioned(rng, 1000, 4, cond)
    y = np.linalg.qr(X).Q @ np.ones(4) + 1e-6 * rng.standard_normal(1000)  # it needs every column
    q, r = np.linalg.qr(X)
    exact = solve(X, y, intercept=False)
    assert exact.error(fastreg.ols(X, y, intercept=False).coef) <= exact.error(
        np.linalg.solve(r, q.T @ y)
    )


@pytest.mark.parametrize("m", [30, 5000])
@pytest.mark.parametrize("offset", [1e3, 1e6, 1e9, 1e12])
def test_offsets(rng, m, offset):
    X = rng.standard_normal((m, 3))
    y = X @ [1, 2, 3] + rng.standard_normal(m) + offset
    X += [offset, -offset / 7, 0]
    fit = fastreg.ols(X, y)
    assert_allclose(fit.coef, assert_promise(fit, X, y).coef, rtol=1e-12)


@pytest.mark.parametrize("m", [30, 2000])
@pytest.mark.parametrize("y_scale", [1e-100, 1, 1e100])
@pytest.mark.parametrize(
    "scales", [(1e-200, 1, 1e200), (1e200,) * 3, (1e-200,) * 3, (1e55, 1e-55, 1)]
)
def test_scales(rng, m, y_scale, scales):
    X = conditioned(rng, m, 3, 100) + 5
    y = (X @ [1, 2, 3] + rng.standard_normal(m)) * y_scale
    X *= scales
    assert_promise(fastreg.ols(X, y), X, y)


@pytest.mark.parametrize("size", [1e-310, 1e-250, 1e250, 1e307])
def test_extreme_targets_and_weights(rng, size):
    X = rng.random((50, 2))
    y, weights = X @ [1, 2] + rng.random(50), rng.random(50) * size
    assert_promise(fastreg.ols(X, y, weights=weights), X, y, weights=weights)
    fit = fastreg.ols(X * size, y * size, intercept=False)
    assert solve(X * size, y * size, intercept=False).error(fit.coef) < 1e-13


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("boundary", [8, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192])
def test_row_counts_around_block_boundaries(rng, order, boundary):
    X, y = rng.standard_normal((boundary + 1, 2)), rng.standard_normal(boundary + 1)
    for m in (boundary - 1, boundary, boundary + 1):
        part = np.array(X[:m], order=order)
        exact = assert_promise(fastreg.ols(part, y[:m]), part, y[:m])
        assert exact.error(fastreg.ols(part, y[:m], method="qr").coef) < 1e-13


@pytest.mark.parametrize("k", [1, 2, 5, 11])
@pytest.mark.parametrize("p", [*range(1, 11), 15, 17, 33, 70, 130, 610])
def test_every_tile_shape_recovers_a_constructed_solution(rng, p, k):
    """Each row comes twice, with opposite residuals, so the exact answer is known."""
    X = np.tile(rng.integers(-99, 99, (2 * p + 301, p)), (2, 1)).astype(float)
    coef = rng.integers(1, 9, (p + 1, k))
    residuals = rng.integers(-50, 50, (len(X) // 2, k))
    y = coef[0] + X @ coef[1:] + np.vstack([residuals, -residuals])
    variances = np.diag(np.linalg.inv(np.c_[np.ones(len(X)), X].T @ np.c_[np.ones(len(X)), X]))
    for order, method in (("C", "auto"), ("F", "auto"), ("C", "qr")):
        fit = fastreg.ols(np.asarray(X, order=order), np.asarray(y, order=order), method=method)
        assert_allclose(fit.coef, coef, rtol=1e-11)
        assert_allclose(fit.rss, 2 * (residuals**2).sum(axis=0), rtol=1e-8)
        assert_allclose(fit.stderr, np.sqrt(variances)[:, None] * fit.sigma, rtol=1e-8)


@pytest.mark.parametrize("kind", ["sorted", "drift", "first row", "periodic", "dummies"])
def test_data_that_fools_a_pilot_or_repeats_its_rounding(rng, kind):
    m = 40_000
    X = rng.standard_normal((m, 2))
    if kind == "sorted":
        X = np.sort(np.exp(3 * X), axis=0)
    elif kind == "drift":
        X += np.linspace(0, 1e7, m)[:, None] ** [1, 0.5]
    elif kind == "first row":
        X[0] = 1e9, -3
    elif kind == "periodic":
        X[:: m // 16] += 1e6, 0
    else:
        X = 0.1 + 0.7 * (np.arange(m)[:, None] > [m // 3, m // 2])
    y = X @ [0.3, -0.7] + 0.3 * (np.arange(m) % 8)
    assert_promise(fastreg.ols(X, y), X, y)


@pytest.mark.parametrize("cond", [1, 5, 20, 1e3, 1e6, 1e10])
def test_millions_of_rows(rng, cond):
    """Repeating the rows keeps the exact solution, and lets no rounding error average out."""
    X = conditioned(rng, 64, 4, cond)
    y = X @ rng.standard_normal(4) + rng.standard_normal(64)
    exact = solve(X, y)
    for grow in (lambda a: np.repeat(a, 30_000, axis=0), lambda a: np.concatenate([a] * 30_000)):
        fit = fastreg.ols(grow(X), grow(y))
        assert exact.error(fit.coef) < 1e-13
        assert_allclose(fit.rss, 30_000 * exact.rss, rtol=1e-8)


@pytest.mark.parametrize("m", [20, 3000])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("cond", [1e6, 1e8, 1e10])
def test_a_huge_residual_that_is_exactly_orthogonal(rng, m, weighted, cond):
    X, order = np.tile(conditioned(rng, m, 4, cond), (2, 1)), rng.permutation(2 * m)
    residual, weights = rng.integers(0, 10**6, m), np.tile(rng.random(m), 2)
    y = np.round(X @ [1, 2, 3, 4] * 2**32) / 2**32 + np.append(residual, -residual)
    X, y, weights = X[order], y[order], weights[order] if weighted else None
    assert_promise(fastreg.ols(X, y, weights=weights), X, y, False, weights=weights)


def test_small_fits_get_every_coefficient(rng):
    X = conditioned(rng, 400, 5, 1e4)
    y = X @ [1, 1e-4, 1e-8, 1e-12, 1]
    assert_allclose(fastreg.ols(X, y).coef, solve(X, y).coef, rtol=1e-13)


@pytest.mark.parametrize("name", ["Norris", "NoInt1", "NoInt2", "Longley"])
def test_nist_linear(name):
    X, y, coef, stderr = nist(name)
    fit = fastreg.ols(X, y, intercept=not name.startswith("NoInt"))
    assert_allclose(fit.coef, coef, rtol=1e-13)
    assert_allclose(fit.stderr, stderr, rtol=1e-10)


@pytest.mark.parametrize("name", ["Pontius", *(f"Wampler{i}" for i in range(1, 6))])
def test_nist_powers(name):
    x, y, coef, _ = nist(name)
    powers = np.vander(x, len(coef), increasing=True)
    assert_allclose(fastreg.ols(powers[:, 1:], y).coef, coef, rtol=1e-13)
    assert_allclose(fastreg.lstsq(powers, y, rcond=1e-300)[0], coef, rtol=1e-13)


def test_the_intercepts_error_beside_a_near_alias(rng):
    X, y = 100 + rng.normal(size=(500, 3)), rng.normal(size=500)
    X[:, 2] = (X[:, 0] + X[:, 1]).round(8)
    assert_allclose(fastreg.ols(X, y).stderr, solve(X, y).stderr, rtol=1e-10)
