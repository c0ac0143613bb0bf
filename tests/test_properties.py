"""Every entry point against the exact oracle, over dtypes, strides, shapes, scales and gaps."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from optimality import assert_optimal
from oracle import bsplines, fractions, solve

import fastreg
from fastreg.sklearn import LinearRegression

quick = settings(derandomize=True, database=None, deadline=None, max_examples=120)


class Problem(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    kept: np.ndarray

    @property
    def options(self):
        return {"weights": self.weights, "missing": "drop"}

    def exact(self, design=None, **options):
        weights = None if self.weights is None else self.weights[self.kept]
        X = np.asarray(self.X)[self.kept]
        return solve(
            design(X) if design else X, np.asarray(self.y)[self.kept], weights=weights, **options
        )


@st.composite
def problems(draw, most_columns=9, clean=False, largest_power=250):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.integers(1, most_columns))
    m = draw(st.sampled_from([2 * n + 12, 33, 67, 300, 1100]))

    def array(shape):
        dtype = np.dtype(draw(st.sampled_from(["f8", "f8", "f4", "i2", "i8", "u4", ">f8", ">i4"])))
        values = rng.uniform(0, 2000, shape) + draw(st.sampled_from([0, 20_000]))
        if dtype.kind == "f":
            power = largest_power if dtype.itemsize == 8 else min(largest_power, 90)
            values *= 2.0 ** draw(st.sampled_from([0, 0, -power, power]))
        step = draw(st.sampled_from([1, 1, -1, 3]))
        memory = np.empty((abs(step) * m, *shape[1:]), dtype, draw(st.sampled_from("CF")))
        memory[::step] = values
        return memory[::step]

    X, y, kept, weights = array((m, n)), array((m,)), np.ones(m, bool), None
    if not clean and draw(st.booleans()):
        weights = array((m,))
        weights[1], kept = 0, kept & (weights > 0) & (np.arange(m) != 1)
    if not clean and draw(st.booleans()):
        row = draw(st.integers(0, m - 1))
        X, kept[row] = X if X.dtype.kind == "f" else np.ma.masked_array(X), False
        X[row, -1] = np.nan if X.dtype.kind == "f" else np.ma.masked
    return Problem(X, y, weights, kept)


def accumulated(X, y, weights, **options):
    total = fastreg.Accumulator(**options)
    for rows in (slice(0, 1), slice(1, 2), slice(2, 17), slice(17, None)):
        total.update(X[rows], y[rows], None if weights is None else weights[rows])
    return total.fit()


LINEAR = {
    "ols": fastreg.ols,
    "stacked": lambda X, y, **options: fastreg.stacked(X[None], y[None], **options),
    "grouped": lambda X, y, **options: fastreg.grouped(X, y, np.zeros(len(y)), **options),
    "rolling": lambda X, y, **options: fastreg.rolling(X, y, len(y), min_obs=1, **options),
    "accumulator": accumulated,
}


@pytest.mark.parametrize("name", LINEAR)
@quick
@given(problems(), st.booleans())
def test_linear_models(name, problem, intercept):
    fit = LINEAR[name](problem.X, problem.y, intercept=intercept, **problem.options)
    exact = problem.exact(intercept=intercept)
    assert exact.error(np.atleast_2d(fit.coef)[-1]) < 1e-13
    assert_allclose(np.atleast_2d(fit.stderr)[-1], exact.stderr, rtol=1e-8)


@quick
@given(problems(), st.booleans())
def test_gradient_descent(problem, precompute):
    fit = fastreg.gradient_descent(problem.X, problem.y, precompute=precompute, **problem.options)
    assert problem.exact().error(fit.coef) < 1e-6


@quick
@given(problems(clean=True))
def test_linear_drop_ins(problem):
    X, y = problem[:2]
    model, x = LinearRegression().fit(X, y), fastreg.lstsq(X, y)[0]
    assert problem.exact().error([model.intercept_, *model.coef_]) < 1e-13
    assume(x.dtype == np.float64)
    assert problem.exact(intercept=False).error(x) < 1e-13


def powers(degree):
    return lambda X: fractions(X) ** np.arange(1, degree + 1).astype(object)


@quick
@given(problems(1, largest_power=100), st.integers(1, 4))
def test_polynomials(problem, degree):
    exact, options = problem.exact(powers(degree)), problem.options
    assert exact.error(fastreg.polynomial(problem.X, problem.y, degree, **options).coef) < 1e-13
    assert_allclose(
        fastreg.orthogonal(problem.X, problem.y, degree, **options).rss, exact.rss, rtol=1e-8
    )
    if problem.kept.all():
        assert exact.error(fastreg.polyfit(problem.X[:, 0], problem.y, degree)[::-1]) < 1e-13


@quick
@given(problems(1), st.integers(0, 4))
def test_piecewise(problem, n_knots):
    fit = fastreg.piecewise(problem.X, problem.y, n_knots=n_knots, **problem.options)
    exact = problem.exact(
        lambda X: np.c_[fractions(X), np.maximum(fractions(X) - fractions(fit.knots), 0)]
    )
    assert exact.error(fit.coef) < 1e-13


@settings(quick, max_examples=30)
@given(problems(1), st.integers(0, 2), st.integers(0, 3))
def test_splines(problem, n_knots, degree):
    fit = fastreg.spline(problem.X, problem.y, n_knots=n_knots, degree=degree, **problem.options)
    exact = problem.exact(lambda X: bsplines(X[:, 0], fit.knots, degree), intercept=False)
    assert exact.error(fit.coef) < 1e-13


@settings(quick, max_examples=60)
@given(problems(3), st.integers(1, 2), st.sampled_from([(1, False), (1, True), (0, True)]))
def test_jumps_and_covariates(problem, n_knots, shape):
    degree, jumps = shape
    options = {"degree": degree, "jumps": jumps, "covariates": problem.X[:, 1:], **problem.options}
    fit = fastreg.piecewise(problem.X[:, 0], problem.y, n_knots=n_knots, min_size=3, **options)

    def design(X):
        X = fractions(X)
        past = X[:, :1] - fractions(fit.knots)
        lines, steps = [X[:, :1], np.maximum(past, 0)], [(past > 0).astype(int)]
        return np.hstack([*lines * degree, *steps * jumps, X[:, 1:]])

    assert problem.exact(design).error(fit.coef) < 1e-13


@quick
@given(problems(largest_power=100), st.booleans(), st.integers(-12, 12))
def test_ridge(problem, intercept, power):
    alpha = float(problem.X[2, 0] or 1) ** 2 * 10.0**power
    assume(np.isfinite(alpha))
    fit = fastreg.ridge(problem.X, problem.y, alpha, intercept=intercept, **problem.options)
    assert problem.exact(intercept=intercept, alpha=Fraction(alpha)).error(fit.coef) < 1e-13


@settings(quick, max_examples=60)
@given(problems(5), st.sampled_from([0, 0.5]))
def test_bounds(problem, share):
    X, y, weights, kept = problem
    free = abs(fastreg.ols(X, y, **problem.options).coef[1:])
    low, high = -share * free, 0.7 * free
    fit = fastreg.ols(X, y, bounds=(low, high), **problem.options)
    weights = None if weights is None else weights[kept]
    assert_optimal(fit.coef, np.asarray(X)[kept], y[kept], low, high, weights)


@settings(quick, max_examples=60)
@given(problems(4), st.integers(2, 4), st.sampled_from(["factor", "sparse", "absorbed"]))
def test_levels(problem, n_levels, form):
    X, y, _, kept = problem
    levels = np.arange(len(y)) % n_levels
    dummies = levels[:, None] == np.arange(1, n_levels)
    exact = problem.exact(lambda X: np.c_[fractions(X), fractions(dummies[kept])])
    if form == "absorbed":
        fit, slopes = fastreg.ols(X, y, absorb=levels, **problem.options), slice(1, 1 + X.shape[1])
        coef = list(exact.exact_coef)
        coef[slopes] = fit.coef
    else:
        cells = np.ma.filled(X.astype(float), np.nan)
        table = pd.DataFrame(cells).assign(level=pd.Categorical(levels))
        table = table if form == "factor" else scipy.sparse.csr_array(np.c_[cells, dummies])
        fit, slopes = fastreg.ols(table, y, **problem.options), slice(None)
        coef = fit.coef
    assert exact.error([Fraction(value) for value in coef]) < 1e-13
    assert_allclose(fit.stderr, exact.stderr[slopes], rtol=1e-8)


@settings(quick, max_examples=60)
@given(problems(3), st.integers(9, 30), st.sampled_from([None, 1, 0.5]))
def test_windows_in_groups(problem, window, halflife):
    X, y, weights, kept = problem
    rows = np.arange(len(y))
    options = {"by": rows % 2, "on": rows // 2, "halflife": halflife, **problem.options}
    fits = fastreg.rolling(X, y, window, **options)
    own = rows[::-2][:window]
    fading = 2.0 ** (-np.arange(len(own)) / (halflife or np.inf))
    weights = fractions(fading) * (1 if weights is None else fractions(weights[own]))
    own, weights = own[kept[own]], weights[kept[own]]
    assert solve(np.asarray(X)[own], y[own], weights=weights).error(fits.coef[-1]) < 1e-13
