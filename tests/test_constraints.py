"""Bounds and constraints, against exact arithmetic and SciPy."""

import pickle
import subprocess
import sys
import time

import numpy as np
import oracle
import pandas as pd
import pytest
import scipy.optimize
import scipy.sparse
import zoo
from numpy.testing import assert_allclose, assert_array_equal
from optimality import assert_optimal, enumerated, problem, stationary
from oracle import fractions
from scipy.optimize import LinearConstraint

import fastreg

INF = np.inf
aliases_expected = pytest.mark.filterwarnings("ignore::fastreg.RankWarning")


@aliases_expected
@pytest.mark.parametrize("m", [5, 60, 400])
@pytest.mark.parametrize("name", zoo.REAL)
def test_the_zoo(name, m):
    X, y = zoo.draw(name, m, 7)
    fit, free = fastreg.ols(X, y, bounds=(0, None)), fastreg.ols(X, y)
    if not free.aliased and free.cond < 1e10:
        assert_optimal(fit.coef, X, y, 0, INF)
        half = abs(free.coef[1:]) / 2
        assert_optimal(fastreg.ols(X, y, bounds=(-half, half)).coef, X, y, -half, half)
    X = X.astype(float)
    (x, norm), (_, theirs) = fastreg.nnls(X, y), scipy.optimize.nnls(X, y, maxiter=1000)
    size = np.linalg.norm(y)
    assert (x >= 0).all()
    assert norm == pytest.approx(np.linalg.norm(X @ x - y), rel=1e-6, abs=1e-9 * size)
    assert norm <= theirs * 1.001 + 1e-9 * size


@pytest.mark.parametrize("cond", [30, 1e3, 1e5, 1e6])
@pytest.mark.parametrize("noise", [0, 1e-9, 1])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_float64_sums_are_refined_on_the_rows(rng, cond, noise, offset):
    X = oracle.conditioned(rng, 2000, 5, cond)
    X += offset * X.std()
    y = X @ [1, 2, -1, 0.5, 3] + noise * rng.normal(size=len(X))
    assert_optimal(fastreg.ols(X, y, bounds=(-0.7, 2.5)).coef, X, y, -0.7, 2.5)
    A = np.c_[np.ones(len(X)), X]
    assert_optimal(fastreg.nnls(A, y + 1e6)[0], X, y + 1e6, 0, INF)


@pytest.mark.parametrize("cond", [1, 30, 1e4, 1e7, 1e10])
@pytest.mark.parametrize("noise", [0, 1e-9, 1])
def test_conditioning(rng, cond, noise):
    X, weights = oracle.conditioned(rng, 500, 5, cond), rng.uniform(0.1, 9, 500)
    y = X @ [1, 2, -1, 0.5, 3] + noise * rng.normal(size=500)
    wide = 3 * abs(fastreg.ols(X, y, weights=weights).coef).max()
    for low in ([0, -wide, -0.9, -wide, -wide], 0):
        fit = fastreg.ols(X, y, weights=weights, bounds=(low, wide))
        assert_optimal(fit.coef, X, y, low, wide, weights)


@pytest.mark.parametrize(
    ("unit", "offset", "target", "weight"),
    [(1, 1.7e9, 1, 1), (1e-150, 0, 1e100, 1e200), (1e170, 1e173, 1e-100, 1e-250), (1, 0, 1e200, 1)],
)
def test_scales_and_offsets(rng, unit, offset, target, weight):
    X, y = problem(rng)
    X, y, weights = X * unit + offset, (y + 1e6) * target, rng.uniform(1, 2, 60) * weight
    high = 1.5 * target / unit
    fit = fastreg.ols(X, y, weights=weights, bounds=(0, high))
    assert fit.active == ("x2", "x4")
    assert_optimal(fit.coef, X, y, 0, high, weights)
    rows = LinearConstraint(np.eye(5)[1:], 0, high)
    same = fastreg.ols(X, y, weights=weights, constraints=rows)
    assert_allclose(same.coef, fit.coef, rtol=1e-14)
    assert_allclose(same.stderr, fit.stderr, rtol=1e-8)


@pytest.mark.parametrize("seed", range(60))
def test_enumeration_with_ties_and_conflicts(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(-3, 4, (9, 2)), rng.integers(-5, 6, 9)
    rows = rng.integers(-1, 2, (4, 3)).astype(float)
    low = rng.choice([-INF, 0, 0, 1], 4)
    high = np.maximum(low, 0) + rng.choice([0, 1, INF, INF], 4)
    options = {"bounds": ([0, -INF], [1, INF]), "constraints": LinearConstraint(rows, low, high)}
    best = enumerated(X, y, np.r_[rows, [[0, 1, 0]]], np.r_[low, 0], np.r_[high, 1])
    if best is None:
        with pytest.raises(ValueError, match=r"cannot all hold.*constraint \d"):
            fastreg.ols(X, y, **options)
        return
    for fit in (fastreg.ols(X, y, **options), fastreg.Accumulator().update(X, y).fit(**options)):
        assert_allclose(fit.coef, best[1].astype(float), rtol=1e-14, atol=1e-25)
        assert fit.rss == pytest.approx(float(best[0]), rel=1e-12)
        values = (fractions(rows) @ best[1]).astype(float)
        binds = np.flatnonzero((values == low) | (values == high))
        assert [name for name in fit.active if name != "x1"] == [f"constraint {r}" for r in binds]


@aliases_expected
@pytest.mark.parametrize("seed", range(40))
def test_degenerate_cones_on_deficient_designs(seed):
    """At the optimum, the gradient is a nonnegative combination of the active normals."""
    rng = np.random.default_rng(seed)
    m, p = rng.choice([3, 30]), 7
    X = rng.integers(-2, 3, (m, 4)) @ rng.integers(-1, 2, (4, p)).astype(float)
    y, corner = rng.integers(-9, 9, m), rng.integers(-1, 2, p)
    rows = rng.integers(-1, 3, (25, p)).astype(float)
    limits = LinearConstraint(rows, rows @ corner)
    fit = fastreg.ols(X, y, intercept=False, constraints=limits)
    slack = rows @ (fit.coef - corner)
    assert slack.min() > -1e-12
    normals = np.c_[rows[slack < 1e-12].T, np.zeros(p)]
    assert scipy.optimize.nnls(normals, X.T @ (X @ fit.coef - y), maxiter=999)[1] < 1e-9


def test_rows_that_repeat_to_within_rounding(rng):
    X, y = problem(rng)
    rows, values = rng.normal(size=(2, 5)), rng.normal(size=2)
    mixed = np.r_[np.eye(2), rng.normal(size=(3, 2))]
    fit, repeated = (
        fastreg.ols(X, y, constraints=LinearConstraint(m @ rows, m @ values, m @ values))
        for m in (mixed[:2], mixed)
    )
    assert_allclose(repeated.coef, fit.coef, rtol=1e-12)
    assert (repeated.df_resid, len(repeated.active)) == (57, 5)
    total = LinearConstraint([0, 1, 1, 0, 0], ub=0.3)
    tight = fastreg.ols(X, y, bounds=([0.1, 0.2, -9, -9], None), constraints=total)
    assert list(tight.coef[1:3]) == [0.1, 0.2]


def test_a_constraint_can_identify_aliased_terms(rng):
    levels = np.arange(30) % 3
    X, y = np.eye(3)[levels], rng.normal(size=30)
    fit = fastreg.ols(X, y, constraints=LinearConstraint([0, 1, 1, 1], 0, 0))
    means = np.bincount(levels, y) / 10
    assert_allclose(fit.coef, [y.mean(), *means - y.mean()], rtol=1e-12)
    assert (fit.aliased, fit.df_resid) == ((), 27)
    assert fit.predict([[0, 0, 0]]) == pytest.approx(y.mean())
    with pytest.warns(fastreg.RankWarning, match="x3"):
        assert np.isnan(fastreg.ols(X, y, bounds=(-9, 9)).stderr[3])


@aliases_expected
@pytest.mark.parametrize(
    ("unit", "target"), [(1e-15, 1), (1e-25, 1), (1e40, 1), (1, 1e15), (1, 1e30)]
)
def test_a_row_is_met_or_refused(rng, unit, target):
    X, y = problem(rng)
    limits = {"bounds": (0, None), "constraints": LinearConstraint([0, 1, 1, 1, 1], 1, 1)}
    if unit < 1e-20 or target > 1e20:
        with pytest.raises(ValueError, match="to be resolved"):
            fastreg.ols(X * [1, unit, 1, 1], y * target, **limits)
    else:
        fit = fastreg.ols(X * [1, unit, 1, 1], y * target, **limits)
        assert fit.coef[1:].sum() == pytest.approx(1, rel=1e-14)


def test_a_perfect_fit_has_exact_zeros(rng):
    X = rng.integers(0, 9, (50, 5)).astype(float)
    x, norm = fastreg.nnls(X, X @ [1, 0, 3, 0, 2])
    assert (list(x), norm) == ([1, 0, 3, 0, 2], 0)


COVS = ["classical", "known", "HC0", "HC1", "HC3", fastreg.HAC(2)]
COVS += [
    fastreg.Cluster(np.arange(60) % 12),
    fastreg.Cluster(np.arange(60) % 12, np.arange(60) // 6),
]


@pytest.mark.parametrize("cov", COVS, ids=str)
def test_inference_is_that_of_the_free_terms(rng, cov):
    X, y = problem(rng)
    weights = rng.uniform(1, 2, 60)
    X[3, 1], X[4, 0], weights[4] = np.nan, 1e300, 0
    options = {"weights": weights, "missing": "drop", "cov": cov}
    limits = {
        "bounds": ([-9, 0, -9, -9], None),
        "constraints": LinearConstraint([0, 1, 0, 0, 1], 1, 1),
    }
    fit = fastreg.ols(X, y, **limits, **options)
    free, rest = np.c_[X[:, 0] - X[:, 3], X[:, 2]], y - X[:, 3] + 0 * X[:, 1]
    want = fastreg.ols(free, rest, **options)
    assert fit.active == ("x2", "constraint 0")
    assert fit.df_resid == want.df_resid
    assert_allclose(fit.stderr, np.r_[want.stderr, 0][[0, 1, 3, 2, 1]], rtol=1e-8)
    assert_allclose(fit.pvalues[[0, 1, 3]], want.pvalues, rtol=1e-7)
    assert_allclose([fit.aic, fit.sigma], [want.aic, want.sigma])
    assert_allclose(fit.test(["x1", "x3"]).pvalue, want.test(["x1", "x2"]).pvalue, rtol=1e-6)
    assert np.isnan([fit.pvalues[2], fit.test(["x1", "x4"]).statistic]).all()
    assert_allclose(fit.interval(X[9:]) - X[9:, 3:], want.interval(free[9:]), rtol=1e-7)
    assert_allclose(fit.influence(X, y, weights).cooks, want.influence(free, rest, weights).cooks)
    assert "conditional on the active" in str(pickle.loads(pickle.dumps(fit)).summary())
    both = fastreg.ols(X, np.c_[-y, y], **limits, **options)
    assert_allclose(both.stderr[:, 1], fit.stderr, rtol=1e-8)
    assert_allclose(both.test("x3").pvalue[1], fit.test("x3").pvalue, rtol=1e-6)
    assert (both.active[1], both.df_resid[1]) == (fit.active, 55)
    assert "Active for some target" in str(both.summary())


def test_compare_tests_an_equality(rng):
    X, y = problem(rng)
    row, free = [0, 1, 1, 0, 0], fastreg.ols(X, y)
    fit = fastreg.ols(X, y, constraints=LinearConstraint(row, 0.2, 0.2))
    assert fit.compare(free).statistic == pytest.approx(free.test(row, 0.2).statistic)
    assert fit.r2 == pytest.approx(1 - fit.rss / (60 * y.var()))


@pytest.mark.parametrize("likeness", [0, 30])
def test_every_route(rng, likeness):
    import dask.array as da

    X, y = problem(rng, 3000)
    X += likeness * X[:, :1]
    bounds = ([-INF, -0.5, 0, 0], 1.5)
    fit = fastreg.ols(X, y, bounds=bounds)
    assert_optimal(fit.coef, X, y, *bounds)
    stream = fastreg.Accumulator().update(X[:900], y[:900]).update(X[900:], y[900:])
    others = [
        stream.fit(bounds=bounds),
        fastreg.ols(scipy.sparse.csr_array(X), y, bounds=scipy.optimize.Bounds(*bounds)),
        fastreg.ols(da.from_array(X, (1000, 4)), da.from_array(y, 1000), bounds=bounds),
        fastreg.ols(X, y, bounds=bounds, method="qr"),
        fastreg.stacked(X, y[None], bounds=bounds),
        fastreg.grouped(X, y, np.zeros(3000), bounds=bounds),
    ]
    for other in others:
        for name in ("coef", "stderr", "rss", "r2", "df_resid", "pvalues"):
            rtol = 1e-11 if name == "coef" else 1e-6
            assert_allclose(np.squeeze(getattr(other, name)), getattr(fit, name), rtol, 1e-200)


def test_factors_and_named_bounds(rng):
    X, y = problem(rng, 600, 2)
    frame = pd.DataFrame({"a": X[:, 1], "g": pd.Categorical(np.arange(600) % 40)})
    dense = np.c_[X[:, 1], np.eye(40)[np.arange(600) % 40, 1:]]
    fit, want = (fastreg.ols(data, y, bounds=(0, None), cov="HC1") for data in (frame, dense))
    assert_allclose([fit.coef, fit.stderr], [want.coef, want.stderr], rtol=1e-9)
    low = pd.Series({"b": 0.0, "a": -9.0})
    assert fastreg.ols(pd.DataFrame(X, columns=["a", "b"]), y, bounds=(low, None)).active == ("b",)


@aliases_expected
def test_batches_equal_single_fits(rng):
    X, y, weights = rng.normal(size=(90, 12, 3)) + 1e3, *rng.uniform(0, 2, (2, 90, 12))
    X[0, :, 2], y[1, 5] = X[0, :, 1], np.nan
    options = {"bounds": (0.01, 0.2), "missing": "drop"}
    fits = fastreg.stacked(X, y, weights=weights, aliased="drop", **options)
    for i in range(90):
        fit = fastreg.ols(X[i], y[i], weights=weights[i], **options)
        assert_allclose([fits.coef[i], fits.stderr[i]], [fit.coef, fit.stderr], rtol=1e-8)
        assert_allclose(fits.predict(X)[i], fit.predict(X[i]), rtol=1e-9)
    assert not fastreg.stacked(X, y, **options).ok[0]


def test_threads_do_not_change_a_bit(rng):
    X, y = problem(rng, 200_000, 6)
    targets, results = rng.normal(size=(40, 2100)), []
    for n in (1, 2):
        with fastreg.threads(n):
            fit = fastreg.ols(X, y, bounds=(0, None))
            results.append(np.r_[fit.coef, fastreg.nnls(X[:40], targets)[0].ravel()])
    assert_array_equal(*results)
    last = scipy.optimize.nnls(X[:40], targets[:, -1])[0]
    assert_allclose(fastreg.nnls(X[:40], targets)[0][:, -1], last, atol=1e-13)


def test_streams_of_curves(rng):
    x = rng.uniform(0, 9, 50)
    y, powers = 1 - x**2 + rng.normal(size=50), x[:, None] ** [1, 2]
    fit = fastreg.Accumulator(degree=2, domain=(0, 9)).update(x, y).fit(bounds=(-0.5, None))
    want = fastreg.ols(powers, y, bounds=(-0.5, None))
    assert_allclose([fit.coef, fit.stderr], [want.coef, want.stderr], rtol=1e-9)
    assert fit.coef[2] == -0.5
    line = fastreg.Accumulator(knots=[4]).update(x, y).fit(bounds=([-INF, 0], None))
    assert (line.coef[2], line.active) == (0, line.terms[2:])
    assert "Active" in str(line.summary()) + str(fit.summary())


@pytest.mark.parametrize("origin", [0, 1.7e9])
def test_a_pinned_polynomial(rng, origin):
    x, y = origin + np.arange(40.0), 1e3 + rng.normal(size=40)
    points, values = origin + np.array([0, 20, 45.0]), np.array([1e3, 1001, 990])
    fit = fastreg.polynomial(x, y, 5, through=(points, values))
    Z, rows = (fractions(v - origin)[:, None] ** np.arange(6) for v in (x, points))
    w, _ = stationary(Z.T @ Z, Z.T @ fractions(y), rows, values)
    assert_allclose(fit.predict(x), (Z @ w).astype(float), rtol=1e-14)
    assert fit.df_resid == 37


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": (1, [2, 0, 2, 2])}, "wrong way round.* x2"),
        ({"bounds": (np.nan, 1)}, "NaN"),
        ({"bounds": (INF, None)}, "no finite value"),
        ({"bounds": ([0] * 5, 1)}, "each of the 4 slopes"),
        ({"bounds": [(0, 1)] * 4}, "a pair"),
        ({"bounds": (1e300, None)}, "too far from the scale"),
        ({"bounds": (0, 1), "absorb": np.arange(60) % 2}, "absorb"),
        ({"constraints": LinearConstraint([1] * 4, 0)}, "5 terms, the intercept first"),
        ({"constraints": LinearConstraint([1] * 5, 1, 0)}, "wrong way round.*constraint 0"),
        ({"constraints": {"type": "eq"}}, "LinearConstraint"),
        (
            {"bounds": (0, 1), "constraints": [LinearConstraint([0, 1, 1, 0, 0], 3)]},
            "meet the bounds on x1, the bounds on x2, constraint 0$",
        ),
    ],
)
def test_refusals(rng, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fastreg.ols(*problem(rng), **options)


def test_scipy_optimize_is_not_imported():
    code = "import sys, fastreg; sys.exit('scipy.optimize' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_bounds_by_name(rng):
    X = pd.DataFrame(rng.normal(size=(40, 3)), columns=list("abc"))
    y = X @ [1, -2, -3] + rng.normal(size=40)
    want = fastreg.ols(X, y, bounds=([-np.inf, 0, -np.inf], None)).coef
    for low in {"b": 0}, pd.Series({"b": 0}), [None, 0, None], pd.Series([-np.inf, 0, -np.inf]):
        assert list(fastreg.ols(X, y, bounds=(low, None)).coef) == list(want)
    with pytest.raises(ValueError, match="bounds name B, but the slopes are a, b, c"):
        fastreg.ols(X, y, bounds=(pd.Series({"c": 1, "a": 0, "B": -1}), None))
    for pairs in [(0, 1), (2, 3)], ((0, None), (0, None)), np.array([[0, 1], [0, 1]]):
        with pytest.raises(ValueError, match="not a pair for each slope"):
            fastreg.ols(X[["a", "b"]], y, bounds=pairs)
    for named in {"a": (0, 1), "b": (0, 1)}, pd.Series({"a": 0, "b": 0.5}):
        with pytest.raises(TypeError, match="to name slopes"):
            fastreg.ols(X[["a", "b"]], y, bounds=named)


def test_rows_that_timestamps_make_parallel_are_not_called_a_conflict():
    t, rows = 1.7e18 + np.arange(50) * 6e10, [[1, 0], [1, 1]]
    constraint = scipy.optimize.LinearConstraint(rows, [1, 0], [np.inf, 0])
    with pytest.raises(ValueError, match="scales are too far apart"):
        fastreg.ols(t, np.sin(np.arange(50)), constraints=constraint)


def test_many_lines_take_bounds_under_their_own_terms():
    fits = fastreg.stacked([0, 1, 2], [[3, 2, 1]], degree=1, bounds=({"x": 0}, None))
    assert fits.terms == ("intercept", "x")
    assert_allclose(fits.coef, [[2, 0]])


def test_idle_constraints_cost_linear_time(rng):
    X, y = rng.standard_normal((50, 2)), rng.standard_normal(50)
    far_off = LinearConstraint(rng.standard_normal((200_000, 3)), -99, 99)
    start = time.process_time()
    assert_allclose(fastreg.ols(X, y, constraints=far_off).coef, fastreg.ols(X, y).coef)
    assert time.process_time() - start < 8  # a visit to each pair of rows takes over 20 s
