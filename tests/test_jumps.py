"""`piecewise` with jumps, and step functions."""

import itertools
import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import fractions, solve
from statsmodels.datasets import nile

import fastreg
from fastreg._bases import jump_search

degrees = pytest.mark.parametrize("degree", [0, 1])


def terms(x, knots, degree):
    lines = [x, *(np.maximum(x - t, 0) for t in knots)] * degree
    return np.column_stack([*lines, *((x > t).astype(int) for t in knots)])


def segment_rss(x, y, weights, degree):
    return weights @ (y - np.polyval(np.polyfit(x, y, degree, w=weights**0.5), x)) ** 2


@degrees
@pytest.mark.parametrize("m", [40, 3000])
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_known_knots_against_the_exact_solution(rng, degree, m, offset):
    x, y, weights = offset + rng.uniform(0, 9, m), rng.standard_normal(m), rng.lognormal(size=m)
    knots = np.sort(x)[[m // 4, m // 2, -m // 4]]  # rows on a knot belong to its left
    fit = fastreg.piecewise(x, y, knots=knots, degree=degree, jumps=True, weights=weights)
    exact = solve(terms(fractions(x), fractions(knots), degree), y, weights=weights)
    assert_allclose(fit.coef, exact.coef, rtol=1e-13)
    assert_allclose(fit.stderr, exact.stderr, rtol=1e-9)
    assert_allclose(fit.jumps, exact.coef[-3:], rtol=1e-13)
    assert_allclose(fit.slopes, np.cumsum(exact.coef[1:5]) if degree else np.zeros(4), rtol=1e-11)
    assert (fit.degree, fit.terms[-1]) == (degree, "(x>t3)")


@degrees
@pytest.mark.parametrize("n_knots", [1, 2, 3])
def test_equals_brute_force(rng, degree, n_knots):
    for _ in range(15):
        min_size = rng.integers(degree + 1, 4)
        points = np.cumsum(rng.exponential(size=rng.integers((n_knots + 1) * min_size, 14)))
        x = rng.permutation([*points, *rng.choice(points, 4)])
        y, weights = rng.standard_normal(len(x)), rng.lognormal(size=len(x))
        costs = {}
        for a, b in itertools.combinations(range(len(points) + 1), 2):
            rows = np.isin(x, points[a:b])
            if b - a >= min_size:
                costs[a, b] = segment_rss(x[rows], y[rows], weights[rows], degree)
        rss, cuts = min(
            (sum(costs.get(ends, np.inf) for ends in itertools.pairwise([0, *c, len(points)])), c)
            for c in itertools.combinations(range(1, len(points)), n_knots)
        )
        fit = fastreg.piecewise(
            x, y, n_knots=n_knots, degree=degree, jumps=True, min_size=min_size, weights=weights
        )
        assert_allclose(fit.rss, rss, rtol=1e-9)
        assert_allclose(fit.knots, [points[c - 1 : c + 1].mean() for c in cuts])


def test_the_nile():
    year, volume = nile.load().data.to_numpy().T
    fit = fastreg.piecewise(year, volume, n_knots="auto", degree=0)
    assert_array_equal(fit.knots, [1898.5])
    assert_allclose(fit.jumps, volume[28:].mean() - volume[:28].mean())
    given = fastreg.piecewise(year, volume, knots=fit.knots, degree=0)
    assert fit.df_resid == given.df_resid - 1
    assert_allclose(fit.stderr / fit.sigma, given.stderr / given.sigma)
    assert np.isnan([*fit.knots_stderr, *fit.pvalues]).all()
    assert "(x>t1)" in str(fit.summary())
    assert_array_equal(fit.anova().df, [2, 97])


@degrees
@pytest.mark.parametrize("m", [12, 30, 100])
def test_noise_seldom_gets_a_jump(rng, degree, m):
    fits = [
        fastreg.piecewise(np.arange(m), y, n_knots="auto", degree=degree, jumps=True)
        for y in rng.standard_normal((400, m))
    ]
    assert np.mean([len(fit.knots) > 0 for fit in fits]) < 0.1


@degrees
@pytest.mark.parametrize("m", [60, 12_000])
def test_noise_free_data_gets_its_true_jumps(degree, m):
    x, knots = np.arange(m) / 8, (np.array([m // 5, m // 2, m // 2 + 3]) + 0.5) / 8
    y = degree * x / 3 + (x[:, None] > knots) @ [1.1, -7, 5.3]
    fit = fastreg.piecewise(x, y, n_knots="auto", degree=degree, jumps=True)
    assert_array_equal(fit.knots, knots)


@degrees
def test_grids_find_the_exact_optimum_of_real_jumps(rng, monkeypatch, degree):
    x = np.arange(3000)
    for width in (2, 5, 40, 700):
        y = (x > 500) + 8 / width**0.5 * (abs(x - 1801.2) < width / 2) + rng.normal(0, 0.5, len(x))
        fits = []
        for limit in (10_000, 1000):
            monkeypatch.setattr(jump_search, "EXACT_POINTS", limit)
            fits.append(fastreg.piecewise(x, y, n_knots=3, degree=degree, jumps=True))
        assert_array_equal(fits[0].knots, fits[1].knots)


def test_grids_respect_a_tight_min_size(rng):
    fit = fastreg.piecewise(
        np.arange(10_011), rng.random(10_011), n_knots=2, degree=0, min_size=3337
    )
    assert_array_equal(fit.knots, [3336.5, 6673.5])


@degrees
def test_gaps_and_zero_weights_equal_deletion(rng, degree):
    x, y, weights = rng.random((3, 50))
    options = {"n_knots": 2, "degree": degree, "jumps": True}
    want = fastreg.piecewise(x[3:], y[3:], weights=weights[3:], **options)
    x[0], y[1], weights[2] = np.nan, np.nan, 0
    fit = fastreg.piecewise(x, y, weights=weights, missing="drop", **options)
    assert_allclose(fit.knots, want.knots)
    assert_allclose(pickle.loads(pickle.dumps(fit)).jumps, want.jumps)


@pytest.mark.parametrize("unit", ["D", "ms", "us", "ns"])
@pytest.mark.parametrize("lazy", [False, True])
def test_a_time_on_a_knot_belongs_to_its_left(rng, unit, lazy):
    x = np.datetime64("2021-03-04", unit) + rng.integers(2, 999, 40).cumsum().astype(f"m8[{unit}]")
    ends = np.arange(2, 38, 3)
    y = np.searchsorted(ends, np.arange(40)) ** 2.0
    data = [da.from_array(values, 16) if lazy else values for values in (x, y)]
    fit = fastreg.piecewise(*data, knots=x[ends], degree=0)
    assert_allclose(fit.predict(x), y, atol=1e-11)
    found = fastreg.piecewise(x, y, n_knots=len(ends), degree=0)
    assert ((x[ends] < found.knots) & (found.knots < x[ends + 1])).all()
    assert_allclose(found.predict(x), y, atol=1e-11)


@pytest.mark.parametrize("cut", [3, 4])
def test_a_jump_between_adjacent_floats(cut):
    x, y = 1e9 + np.spacing(1e9) * np.r_[-900, 0:6, 900], np.arange(8) >= cut
    assert_allclose(fastreg.piecewise(x, y, n_knots=1, degree=0).predict(x), y, atol=1e-14)


def test_a_step_function_passes_on_gaps_and_refuses_infinity(rng):
    fit = fastreg.piecewise(*rng.random((2, 20)), knots=[0.5], degree=0)
    assert np.isnan([*fit.predict([np.nan]), *fit.residuals([np.nan], [1])]).all()
    with pytest.raises(ValueError, match="infinite"):
        fit.predict([np.inf])


def test_no_knots_and_several_targets(rng):
    x, y = rng.random(30), rng.random((30, 2))
    level = fastreg.piecewise(x, y[:, 0], n_knots=0, degree=0)
    assert_allclose(level.predict([5]), y[:, 0].mean())
    assert (level.terms, level.degree, level.jumps.shape) == (("intercept",), 0, (0,))
    fit = fastreg.piecewise(x, y, knots=[x.min()], degree=0)
    assert_allclose(fit.coef[0], y[x.argmin()])
    assert fit.jumps.shape == (1, 2)
    assert_array_equal(fastreg.piecewise(x, y, knots=[0.5]).jumps, [[0, 0]])


def test_a_jump_is_tested_against_a_bend(rng):
    x, y = rng.random((2, 40))
    jumping = fastreg.piecewise(x, y, knots=[0.5], jumps=True)
    assert_allclose(
        fastreg.piecewise(x, y, knots=[0.5]).compare(jumping).pvalue, jumping.pvalues[3]
    )
    with pytest.raises(ValueError, match="cannot jump"):
        jumping.compare(fastreg.piecewise(x, y, knots=[0.2, 0.5, 0.7]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_knots": 1, "degree": 2}, "degree must be 0"),
        ({"n_knots": 1, "jumps": [3]}, "True or False"),
        ({"n_knots": 3, "jumps": True}, "need 8 distinct"),
        ({"knots": [1, 2, 3], "jumps": True}, "too many knots"),
        ({"knots": [6], "degree": 0}, "inside the range"),
    ],
)
def test_errors(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fastreg.piecewise(np.arange(7), np.arange(7), **options)
