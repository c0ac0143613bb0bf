"""Ridge regression by every route, against exact arithmetic."""

import pickle
from fractions import Fraction

import numpy as np
import oracle
import pandas as pd
import pytest
import scipy.linalg
import scipy.sparse
import zoo
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model

import fastreg
from fastreg import sklearn as ours
from fastreg._models import ridge as model


def exact(X, y, alpha, **options):
    return oracle.solve(X, y, alpha=Fraction(alpha), **options)


def scale_of(X):
    """The columns' largest sum of squares about its mean."""
    return len(X) * X.astype(float).var(axis=0).max()


def assert_exact(fit, X, y, alpha, **options):
    want = exact(X, y, alpha, **options)
    assert want.error(fit.coef) < 1e-13
    assert_allclose(fit.rss, want.rss, rtol=1e-8)
    return want


def exact_cv(X, y, alpha, weights, intercept=True):
    total, cells = 0, oracle.fractions(zoo.with_ones(X) if intercept else X)
    for i in np.flatnonzero(weights):
        others = weights * (np.arange(len(y)) != i)
        coef = exact(X, y, alpha, weights=others, intercept=intercept).exact_coef
        total += weights[i] * float(Fraction(y[i]) - cells[i] @ coef) ** 2
    return total / weights.sum()


@pytest.fixture(params=["primal", "dual"])
def either_form(request, monkeypatch):
    """Small wide problems take the dual form too, so that they can be solved exactly."""
    monkeypatch.setattr(model, "WIDE", 0 if request.param == "dual" else 500)


@pytest.mark.parametrize("name", zoo.REAL)
@pytest.mark.parametrize("m", [40, 600])
def test_the_zoo(rng, name, m):
    X, y = zoo.draw(name, m, 7, noise=rng.choice([1e-6, 1]))
    for share in (1e-12, 1e-5, 1, 1e12):
        alpha, intercept = share * scale_of(X), (share == 1e-5) == (m == 40)
        weights = rng.uniform(0.1, 3, m) if share == 1 or m == 40 else None
        options = {"intercept": intercept, "weights": weights}
        want = assert_exact(fastreg.ridge(X, y, alpha, **options), X, y, alpha, **options)
        stream = fastreg.Accumulator(intercept).update(X, y, weights)
        assert want.error(stream.fit(alpha=alpha).coef) < 1e-13
        assert want.error(fastreg.grouped(X, y, [0] * m, alpha=alpha, **options).coef[0]) < 1e-13


@pytest.mark.parametrize("name", zoo.REAL)
def test_the_wide_zoo(either_form, rng, name):
    X, y = zoo.draw(name, 5, 9)
    for share, intercept in ((1e-12, True), (1e-12, False), (0.1, True), (1e12, True)):
        alpha = share * scale_of(X)
        options = {"intercept": intercept, "weights": rng.uniform(0.1, 3, 5)}
        want = exact(X, y, alpha, **options)
        fit = fastreg.ridge(X, y, alpha, **options)
        assert want.error(fit.coef) < 1e-13
        assert_allclose(fit.rss, want.rss, rtol=1e-8, atol=1e-28 * y @ y)


@pytest.mark.parametrize("noise", [0, 1e-5, 1])
@pytest.mark.parametrize("name", ["correlated 0.9", "one hot"])
def test_large_fits_and_threads(name, noise):
    X, y = zoo.draw(name, 60_000, 5, noise=noise)
    X = X.astype(np.float32)
    for alpha in (1e-6, 1e5):
        assert_exact(fit := fastreg.ridge(X, y, alpha), X, y, alpha)
    errors = fastreg.ridge(X, y, [1, 1e3]).cv_errors
    with fastreg.threads(1):
        assert_array_equal(fastreg.ridge(X, y, alpha).coef, fit.coef)
        assert_array_equal(fastreg.ridge(X, y, [1, 1e3]).cv_errors, errors)


@pytest.mark.parametrize("shape", [(12, 3), (4, 6)])
@pytest.mark.parametrize(
    ("x_unit", "y_unit", "w_unit", "alpha"),
    [
        (1e-200, 1, 1, 1),
        (1e150, 1e100, 1, 1e300),
        (1, 1, 1, 1e250),
        (1e-150, 1e-100, 1, 1e-300),
        (1, 1, 1e200, 1e200),
        (1, 1, 1e-200, 1),
    ],
)
def test_extreme_units(either_form, rng, shape, x_unit, y_unit, w_unit, alpha):
    X, y = rng.normal(size=shape) * x_unit, rng.normal(size=shape[0]) * y_unit
    weights = rng.uniform(1, 2, len(y)) * w_unit
    want = exact(X, y, alpha, weights=weights)
    for coef in (
        fastreg.ridge(X, y, alpha, weights=weights).coef,
        fastreg.Accumulator().update(X, y, weights).fit(alpha=alpha).coef,
        fastreg.rolling(X, y, len(y), weights=weights, alpha=alpha).coef[-1],
    ):
        assert_allclose(coef, want.coef, rtol=1e-11)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    "name", ["independent", "mixed units", "one hot", "timestamps", "one wild row", "duplicates"]
)
@pytest.mark.parametrize("shape", [(14, 4), (5, 7)])
def test_leave_one_out(either_form, rng, name, shape, intercept):
    X, y = zoo.draw(name, *shape)
    weights = rng.uniform(0.5, 2, len(y)) * (np.arange(len(y)) != 1)
    alphas = scale_of(X) * np.array([1, 1e-12, 1e-3, 1e6])
    fit = fastreg.ridge(X, y, alphas, weights=weights, intercept=intercept)
    want = [exact_cv(X, y, alpha, weights, intercept) for alpha in alphas]
    assert_allclose(fit.cv_errors, want, rtol=1e-8)
    assert fit.alpha == alphas[fit.cv_errors.argmin()]
    inverse = exact(X, y, fit.alpha, weights=weights, intercept=intercept).inverse
    shrunk = sum(row[j] for j, row in enumerate(inverse) if j >= intercept) * Fraction(fit.alpha)
    assert_allclose(fit.edf, float(len(inverse) - shrunk), rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("m", "p", "rank"), [(12, 5, 3), (5, 8, 5), (6, 8, 3)])
def test_no_penalty_gives_the_least_norm(either_form, rng, m, p, rank, intercept):
    X, y = rng.integers(-9, 9, (m, rank)) @ rng.integers(-9, 9, (rank, p)), rng.normal(size=m)
    options = {"weights": rng.uniform(1, 2, m), "intercept": intercept}
    want, fit = exact(X, y, 1e-60, **options), fastreg.ridge(X, y, 0, **options)
    assert want.error(fit.coef) < 1e-13
    assert_allclose(fit.predict(X + 1), (X + 1) @ fit.coef[intercept:] + intercept * fit.coef[0])
    errors = fastreg.ridge(X, y, [0, 1], **options).cv_errors
    assert_allclose(errors, [exact_cv(X, y, alpha, **options) for alpha in (1e-60, 1)], rtol=1e-8)


@pytest.mark.parametrize("unit", [1e9, 1e13])
def test_one_huge_column_of_many(either_form, rng, unit):
    X, y = rng.normal(size=(5, 9)) * np.r_[unit, np.ones(8)], rng.normal(size=5)
    fit = fastreg.ridge(X, y, [1])
    assert exact(X, y, 1).error(fit.coef) < 1e-13
    assert_allclose(fit.cv_errors, exact_cv(X, y, 1, np.ones(5)), rtol=1e-8)


def test_a_long_gap_under_decay(rng):
    X, y, weights = rng.normal(size=(900, 2)), rng.normal(size=900), np.arange(900) < 20
    fits = fastreg.rolling(X, y, None, halflife=1, weights=weights, alpha=1)
    for end in (100, 899):
        want = exact(X[:20], y[:20], 1, weights=2.0 ** (np.arange(20) - end))
        assert_allclose(fits.coef[end], want.coef, rtol=1e-12)


def test_nanoseconds_do_not_swamp_a_wide_table(rng):
    X, y = rng.normal(size=(6, 600)), rng.normal(size=6)
    X[:, 0] = rng.uniform(0, 1e18, 6)
    free = np.c_[np.ones(6), X[:, 0] / 1e18]  # so wide a column is as good as unpenalised
    rest = scipy.linalg.null_space(free.T).T
    want = fastreg.ridge(rest @ X[:, 1:], rest @ y, intercept=False).coef
    assert_allclose(fastreg.ridge(X, y).coef[2:], want, atol=1e-12)


def test_a_lost_penalty_warns(rng):
    x = rng.normal(size=20) * 1e20
    with pytest.warns(fastreg.RankWarning, match="lost in rounding"):
        assert_allclose(fastreg.ridge(np.c_[x, x], x, 1.0).coef[1:], 0.5)


@pytest.mark.parametrize("shape", [(300, 8), (20, 12_000)])
def test_sparse_input_targets_and_gaps(rng, shape):
    X, y = rng.normal(size=shape) * (rng.random(shape) < 0.2), rng.normal(size=(shape[0], 2))
    X[3, 0] = y[5] = np.nan
    kept = np.delete(np.arange(len(y)), [3, 5])
    want = linear_model.RidgeCV([0.5, 50]).fit(X[kept], y[kept])
    for inputs in (X, scipy.sparse.csr_array(X)):
        fit = pickle.loads(pickle.dumps(fastreg.ridge(inputs, y, [0.5, 50], missing="drop")))
        assert (fit.alpha, fit.n_dropped) == (want.alpha_, 2)
        assert_allclose(fit.cv_errors.min(), -want.best_score_)
        assert_allclose(fit.coef, np.c_[want.intercept_, want.coef_].T, atol=1e-12)
        assert_allclose(fit.predict(inputs)[kept], want.predict(X[kept]), atol=1e-11)
        assert_allclose((fit.residuals(inputs, y)[kept] ** 2).sum(axis=0), fit.rss)
        assert_allclose(fit.r2.mean(), want.score(X[kept], y[kept]))
        with pytest.raises(ValueError, match="row 3"):
            fastreg.ridge(inputs, y)


def test_factors_and_dask(rng):
    import dask.array as da

    frame = pd.DataFrame({"x": rng.normal(size=200), "g": pd.Categorical(rng.integers(0, 30, 200))})
    X, y = pd.get_dummies(frame, drop_first=True).to_numpy(float), rng.normal(size=200)
    assert_exact(fastreg.ridge(frame, y, 2), X, y, 2)
    lazy = da.from_array(X[:, :4], 70), da.from_array(y, 70)
    assert_exact(fastreg.ridge(*lazy, 2), X[:, :4], y, 2)
    with pytest.raises(ValueError, match="one number for Dask"):
        fastreg.ridge(*lazy, [1, 2])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("halflife", [None, 3])
@pytest.mark.parametrize(
    ("name", "p", "window", "alpha"),
    [
        ("independent", 2, 10, 0.5),
        ("one hot", 6, 3, 1e-10),
        ("timestamps", 4, 1, 1),
        ("timestamps", 4, None, 1e-3),
        ("one wild row", 3, 8, 1e-6),
        ("independent", 40, 12, 2),
    ],
)
def test_windows(rng, name, p, window, alpha, halflife, intercept):
    X, y = zoo.draw(name, 50, p)
    weights = rng.uniform(1, 2, 50) * (np.arange(50) % 7 != 4)
    options = {"alpha": alpha, "intercept": intercept}
    fits = fastreg.rolling(X, y, window, halflife=halflife, weights=weights, **options)
    assert np.isnan([fits.stderr, fits.pvalues]).all()
    for end in range(12, 50):
        rows = np.arange(end + 1)[-(window or 50) :]
        decayed = weights[rows] * 2 ** ((rows - end) / (halflife or np.inf))
        if decayed.any():
            want = fastreg.ridge(X[rows], y[rows], weights=decayed, **options)
            sizes = np.linalg.norm(zoo.with_ones(X[rows]), axis=0)[1 - intercept :]
            error = np.linalg.norm((fits.coef[end] - want.coef) * sizes)
            assert error <= 2e-13 * np.linalg.norm(want.coef * sizes)
            assert_allclose(fits.rss[end], want.rss, rtol=1e-7, atol=1e-26 * y @ y)
            assert_allclose(fits.r2[end], want.r2, atol=1e-8)


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize(("m", "p", "n"), [(2, 3, 9), (30, 5, 150), (2100, 2, 3)])
def test_stacks(rng, shared, m, p, n):
    X, y = 100 + rng.normal(size=(n, m, p)), rng.normal(size=(n, m))
    fits = fastreg.stacked(X[0] if shared else X, y, alpha=0.3)
    for i in (0, n - 1):
        want = exact(X[0 if shared else i], y[i], 0.3)
        assert want.error(fits.coef[i]) < 1e-13
        assert_allclose(fits.rss[i], want.rss, rtol=1e-8)


def test_bad_input():
    x = np.arange(5.0)
    calls = (
        lambda alpha: fastreg.ridge(x, x, alpha),
        lambda alpha: fastreg.stacked(x, x[None], alpha=alpha),
        lambda alpha: fastreg.Accumulator().update(x, x).fit(alpha=alpha),
        lambda alpha: ours.Ridge(alpha).fit(x[:, None], x),
    )
    for call in calls:
        for alpha in (-1, np.nan, np.inf, [1, -1], [], [[1]], "1", True):
            with pytest.raises((ValueError, TypeError), match="alpha must be"):
                call(alpha)
    with pytest.raises(ValueError, match="degree=2"):
        fastreg.rolling(x, x, 4, degree=2, alpha=1)
    with pytest.raises(ValueError, match="neither degree nor knots"):
        fastreg.Accumulator(knots=[2]).update(x, x).fit(alpha=1)
    with pytest.raises(ValueError, match="at least 2 rows"):
        fastreg.ridge([1], [1], [1, 2])
    for name in ("pvalues", "stderr"):
        with pytest.raises(AttributeError, match="use ols"):
            getattr(fastreg.ridge(x, x), name)


def test_display(rng):
    from matplotlib.figure import Figure

    fit = fastreg.ridge(*rng.normal(size=(2, 20)), [10, 0, 1])
    assert "leave-one-out error" in repr(fit)
    assert_array_equal(fit.plot_cv(Figure().subplots()).lines[0].get_xdata(), [0, 1, 10])


def test_alpha_with_bounds_is_refused():
    x = np.arange(5.0)
    with pytest.raises(ValueError, match="alpha does not go with bounds"):
        fastreg.grouped(x, x, x > 1, alpha=1, bounds=(0, 1))
    with pytest.raises(ValueError, match="neither bounds nor constraints"):
        fastreg.Accumulator().update(x, x).fit(alpha=1, bounds=(0, 1))


@pytest.mark.parametrize("form", ["dense", "sparse", "offsets", "twins"])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("shape", [(12, 9), (12, 12), (9, 130)])
def test_few_rows_are_left_out_in_float64_where_that_serves(rng, shape, intercept, form):
    X, y = rng.normal(size=shape) * (rng.random(shape) < 0.6), rng.normal(size=(shape[0], 2))
    X[1] = X[2] if form == "twins" else X[1]
    X, weights = X + 1e6 * (form == "offsets"), rng.uniform(0.01, 9, len(X))
    weights[0], y[3], alphas = 0, np.nan, np.geomspace(1e-12, 1e6, 7)
    given = scipy.sparse.csr_array(X) if form == "sparse" else X
    options = {"intercept": intercept, "missing": "drop"}
    kept = np.flatnonzero((weights > 0) & np.isfinite(y[:, 1]))
    want = []
    for alpha in alphas:
        others = (weights * (np.arange(len(X)) != i) for i in kept)
        fits = (fastreg.ridge(X, y, alpha, weights=own, **options) for own in others)
        errors = np.array([fit.residuals(X, y)[i] for i, fit in zip(kept, fits, strict=True)])
        want.append(np.average(errors**2, 0, weights[kept]).mean())
    fit = fastreg.ridge(given, y, alphas, weights=weights, **options)
    assert_allclose(fit.cv_errors, want, rtol=1e-8)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("least", [2e-7, 1e-9])
def test_weak_directions_are_found_again(rng, form, intercept, least):
    """At the least alpha, XXᵀ alone would leave too few digits."""
    X, y, weights = oracle.conditioned(rng, 12, 12, 1e5), rng.normal(size=12), rng.uniform(1, 2, 12)
    alphas = scale_of(X) * np.array([least, 1e-5, 1])
    rows = model.open_source(form(X), y, weights, "raise", "X", intercept)
    want = [exact_cv(X, y, alpha, weights, intercept) for alpha in alphas]
    assert_allclose(model.kernel_deviations(rows, intercept, alphas)[:, 0] ** 2, want, rtol=1e-9)


@pytest.mark.parametrize("unit", [2.0**-600, 2.0**530, 2.0**900])
@pytest.mark.parametrize("intercept", [False, True])
def test_the_dual_in_extreme_units(rng, unit, intercept):
    X, y = rng.normal(size=(9, 600)), rng.normal(size=9)
    got, want = (fastreg.ridge(X * own, y, [0], intercept=intercept) for own in (unit, 1))
    assert_allclose(got.coef[intercept:] * unit, want.coef[intercept:], rtol=1e-11)
    assert_allclose(got.cv_errors, want.cv_errors, rtol=1e-8)


@pytest.mark.parametrize("p", [80, 600])
def test_a_fit_that_interpolates_has_no_sigma(rng, p):
    fit = fastreg.ridge(rng.normal(size=(30, p)) * 1e7, rng.normal(size=30))
    assert fit.df_resid == 0
    assert np.isnan([fit.sigma, fit.adj_r2]).all()
