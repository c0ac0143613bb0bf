"""`gradient_descent`."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import conditioned

import fastreg

pytestmark = pytest.mark.parametrize("precompute", [False, True])


def by_hand(X, y, weights, rate, w, n_steps):
    losses = []
    for step in range(n_steps + 1):
        residual = X @ w - y
        losses.append(weights @ residual**2 / (2 * weights.sum()))
        if step < n_steps:
            w = w - rate * (X.T * weights) @ residual / weights.sum()
    return w, losses


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize(("dtype", "order"), ["dC", "dF", "fC", "fF"])
@pytest.mark.parametrize(
    ("m", "n", "targets"),
    [(9, 1, ()), (5, 9, ()), (20_001, 13, ()), (700, 43, (3,)), (333, 130, ())],
)
def test_the_steps_of_a_numpy_loop(
    rng, precompute, intercept, weighted, dtype, order, m, n, targets
):
    X, y = np.asarray(rng.random((m, n)), dtype, order), rng.random((m, *targets))
    weights, start = rng.random(m) if weighted else None, rng.random((n + intercept, *targets))
    fit = fastreg.gradient_descent(
        X,
        y,
        intercept=intercept,
        weights=weights,
        learning_rate=0.02,
        max_iter=25,
        tol=0,
        initial=start,
        precompute=precompute,
    )
    design = np.c_[np.ones((m, int(intercept))), X]
    coef, losses = by_hand(design, y, weights if weighted else np.ones(m), 0.02, start, 25)
    assert_allclose(fit.coef, coef, atol=1e-12)
    assert_allclose(fit.loss_history, losses, rtol=1e-11)
    assert_allclose(fit.predict(X), design @ coef, atol=1e-11)
    assert (fit.n_iter, fit.learning_rate, fit.converged) == (25, 0.02, False)


def test_the_loss_is_accurate_near_a_perfect_fit(rng, precompute):
    X = rng.standard_normal((3000, 3))
    y = 5 + X @ [1, 2, 3] + 1e-9 * rng.standard_normal(3000)
    fit = fastreg.gradient_descent(
        X, y, learning_rate=0.5, max_iter=300, tol=0, precompute=precompute
    )
    assert_allclose(fit.loss_history[-1], fastreg.ols(X, y).rss / 6000, rtol=1e-5)


def problem(name, rng):
    if name == "iris":
        *columns, y, _ = fastreg.datasets.iris().values()
        return np.transpose(columns), y
    X = conditioned(rng, 2000, 6, 100 if name == "correlated" else 2)
    y = 3 + X @ np.arange(1, 7) + rng.standard_normal(2000) / 100
    if name == "timestamps":
        return X * 600 + 1.7e9, y
    return X * {
        "scaled": np.geomspace(1e-6, 1e6, 6),
        "extreme": np.geomspace(1e-200, 1e200, 6),
    }.get(name, 1), y


@pytest.mark.parametrize("name", ["iris", "scaled", "extreme", "timestamps", "correlated"])
def test_defaults_reach_the_ols_answer(rng, precompute, name):
    X, y = problem(name, rng)
    fit, want = fastreg.gradient_descent(X, y, precompute=precompute), fastreg.ols(X, y)
    assert fit.converged
    assert len(fit.loss_history) == fit.n_iter + 1
    assert_allclose(fit.loss_history[0], np.mean(y**2) / 2)
    for field in ("coef", "rss", "sigma", "r2", "adj_r2"):
        assert_allclose(getattr(fit, field), getattr(want, field), rtol=1e-7)


def test_stopping_does_not_depend_on_units(rng, precompute):
    X, y = problem("iris", rng)
    counts = [
        fastreg.gradient_descent(X * a, y * b, precompute=precompute).n_iter
        for a, b in [(1, 1), ([1e-7, 3, 1e5], 1e-9)]
    ]
    assert counts[0] == counts[1]


def test_degenerate_data(rng, precompute):
    x = rng.random(50)
    X = np.c_[x, np.full(50, 0.1), 2 * x, np.zeros(50)]
    assert_allclose(
        fastreg.gradient_descent(X, 1 + 2 * x, precompute=precompute).predict(X), 1 + 2 * x
    )
    assert_allclose(
        fastreg.gradient_descent(x, np.full(50, 0.3), precompute=precompute).coef,
        [0.3, 0],
        atol=1e-14,
    )


def test_each_column_has_its_own_rounding(rng, precompute):
    k = np.arange(50)
    X = pd.DataFrame({"single": rng.random(50, "f4"), "seconds": 1.7e9 + k**2, "whole": 2**60 + k})
    fit = fastreg.gradient_descent(X, X.single.astype(float) + k**2 + k, precompute=precompute)
    assert_allclose(fit.coef[1:], 1, rtol=1e-6)


def test_gaps(precompute):
    X = [[0, 1], [1, 0], [np.nan, 1], [2, 2], [3, 1]]
    fit = fastreg.gradient_descent(X, [2, 3, 0, 7, 8], missing="drop", precompute=precompute)
    assert_allclose(fit.coef, [1, 2, 1], rtol=1e-8)
    with pytest.raises(ValueError, match=r"column 0, is missing .* row 2"):
        fastreg.gradient_descent(X, [2, 3, 0, 7, 8], precompute=precompute)


@pytest.mark.parametrize("rate", [1e300, 0.01, 1.82e-5])
def test_divergence_names_the_largest_stable_rate(precompute, rate):
    x = np.arange(100, 501, 100)
    assert_allclose(
        fastreg.gradient_descent(x, 1 + 2 * x, precompute=precompute).coef, [1, 2], rtol=1e-6
    )
    with pytest.raises(ValueError, match="diverges") as caught:
        fastreg.gradient_descent(x, 1 + 2 * x, learning_rate=rate, precompute=precompute)
    named = float(re.search(r"data is (\S+)\. ", str(caught.value))[1])
    assert_allclose(named, 10 / np.linalg.norm([x**0, x], 2) ** 2, rtol=1e-5)
    with pytest.warns(fastreg.ConvergenceWarning, match="max_iter"):
        fit = fastreg.gradient_descent(
            x, 1 + 2 * x, learning_rate=0.99 * named, precompute=precompute
        )
    assert not fit.converged


def test_a_fixed_rate_converges(rng, precompute):
    X, y = problem("iris", rng)
    fit = fastreg.gradient_descent(
        X[:, 0], y, learning_rate=0.05, max_iter=10**12, precompute=precompute
    )
    assert_allclose(fit.coef, fastreg.ols(X[:, 0], y).coef, rtol=1e-8)


def test_callback_and_progress(rng, precompute, capsys):
    X, y = problem("iris", rng)
    seen = []
    fit = fastreg.gradient_descent(
        X,
        y,
        precompute=precompute,
        progress=True,
        callback=lambda *state: seen.append(state) or state[0] == 7,
    )
    steps, coefs, losses = zip(*seen, strict=True)
    assert steps == tuple(range(1, 8))
    assert_array_equal(losses, fit.loss_history[1:])
    assert_array_equal(coefs[-1], fit.coef)
    assert_allclose(np.mean((coefs[0][0] + X @ coefs[0][1:] - y) ** 2) / 2, losses[0])
    assert "7/10000" in capsys.readouterr().err
    assert "Stopped after 7 steps" in repr(fit)
    with pytest.raises(AttributeError, match="use ols"):
        _ = fit.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("learning_rate", rate) for rate in (0, -1, np.nan, np.inf, True, "fast", None)),
        ("initial", [1, 2, 3]),
        ("initial", [1, np.nan]),
        ("max_iter", -1),
        ("tol", -1),
        ("precompute", "yes"),
    ],
)
def test_bad_options(precompute, name, value):
    with pytest.raises(ValueError, match=name):
        fastreg.gradient_descent([1, 2, 3], [1, 2, 4], **{"precompute": precompute, name: value})


@pytest.mark.parametrize("kind", ["timestamps", "near twins", "offset y"])
def test_a_small_gradient_is_not_taken_for_convergence(rng, precompute, kind):
    u, x = rng.random((2, 200))
    X, y, intercept = {
        "timestamps": (np.c_[1.7e9 + np.arange(200), 1.7e9 + np.arange(200) + u], u, False),
        "near twins": (np.c_[x, x + 1e-10 * u], u, True),
        "offset y": (np.c_[x**0, x], 1e9 + x + u, False),
    }[kind]
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit = fastreg.gradient_descent(X, y, intercept=intercept, precompute=precompute)
    least = fastreg.ols(X, y, intercept=intercept).rss
    assert fit.converged == (fit.rss < 1.001 * least + 1e-6) == (not caught)


def test_the_automatic_rate_says_what_it_applies_to(precompute):
    x = np.arange(100, 501, 100)
    assert "standardised" in repr(fastreg.gradient_descent(x, x, precompute=precompute))
    options = {"learning_rate": 1e-6, "tol": 0, "precompute": precompute}
    assert "standardised" not in repr(fastreg.gradient_descent(x, x, **options))
