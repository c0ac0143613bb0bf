"""Many targets take their own route, which must give what each target gets alone."""

import pickle

import numpy as np
import pytest
import zoo
from numpy.testing import assert_allclose, assert_array_equal
from oracle import conditioned, solve

import fastreg

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.RankWarning")
K = 331  # with a partial vector, and a partial band
SOME = [0, 1, 2, 3, 4, 5, 100, K - 1]


def targets(rng, X, noise):
    """With a target of zeros, a constant one, one far from 0, and one that X cannot explain."""
    columns = X.astype(float)
    slopes = rng.standard_normal((X.shape[1], K)) / (columns.std(axis=0)[:, None] + 1e-3)
    Y = columns @ slopes + noise * rng.standard_normal((len(X), K))
    Y[:, 0], Y[:, 1] = 0, 0.1
    Y[:, 2] += 1e9
    Y[:, 3] -= fastreg.ols(X, Y[:, 3]).predict(X)
    return Y


def assert_each_alone(fit, X, Y, **options):
    assert fit._solution.n_passes == 1
    kept = np.array([term not in fit.aliased for term in fit.terms])
    for t in SOME:
        alone = fastreg.ols(X, Y[:, t], **options)
        assert fit.aliased == alone.aliased
        exact = solve(X[:, kept[-X.shape[1] :]], Y[:, t], **options)
        assert exact.error(fit.coef[kept, t]) < 1e-13
        assert_allclose(fit.rss[t], exact.rss, rtol=1e-8)
        assert_allclose(fit.stderr[:, t], alone.stderr, rtol=1e-8)
        assert_allclose(fit.r2[t], alone.r2, rtol=1e-8, atol=1e-13)


@pytest.mark.parametrize("noise", [0, 1e-6, 1, 1e4])
@pytest.mark.parametrize("cond", [1, 300, 1e9])
@pytest.mark.parametrize(("m", "p"), [(7, 1), (50, 3), (141, 9)])
@pytest.mark.parametrize("intercept", [True, False])
def test_accuracy(rng, m, p, cond, noise, intercept):
    X = conditioned(rng, m, p, cond)
    Y = targets(rng, X, noise)
    assert_each_alone(fastreg.ols(X, Y, intercept=intercept), X, Y, intercept=intercept)


@pytest.mark.parametrize(
    "name", ["longley", "wine with ones", "one hot", "timestamps", "one wild row"]
)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_zoo(rng, name, intercept, weighted):
    X = zoo.draw(name, 300, 7)[0]
    options = {
        "intercept": intercept,
        "weights": 10 ** rng.uniform(-3, 3, 300) if weighted else None,
    }
    Y = targets(rng, X, 0.3)
    assert_each_alone(fastreg.ols(X, Y, **options), X, Y, **options)


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("level", [1, 1 + 2**-52, 3])
@pytest.mark.parametrize("place", [0, 2, 4])
def test_a_constant_column_in_any_place(rng, place, level, noise):
    X = np.insert(100 + rng.standard_normal((60, 4)), place, level, axis=1)
    X[::2, place] = round(level)
    Y = targets(rng, X, noise)
    assert_each_alone(fastreg.ols(X, Y, intercept=False), X, Y, intercept=False)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("p", [3, 20, 60])
def test_a_perfect_fit_that_float64_cannot_hold(rng, p, intercept):
    X, slopes = rng.integers(-999, 999, (200, p)), rng.integers(-9, 9, (p, 2000))
    fit = fastreg.ols(3.0 * X, 1.0 * X @ slopes, intercept=intercept)
    assert not fit.rss.any()
    assert_array_equal(fit.coef[-p:], slopes / 3)


@pytest.mark.parametrize("n_distinct", [3, 5, 16])
def test_repeated_rows(rng, n_distinct):
    X, Y = rng.standard_normal((n_distinct, 1)), rng.standard_normal((n_distinct, 2000))
    fit = fastreg.ols(np.tile(X, (160, 1)), np.tile(Y, (160, 1)))
    assert max(solve(X, y).error(coef) for y, coef in zip(Y.T, fit.coef.T, strict=True)) < 1e-13


@pytest.mark.parametrize("dtype", ["f8", "f4", ">f8", "i2", "i8"])
@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, lambda Y: Y[::-1, ::-1].copy()[::-1, ::-1]]
)
@pytest.mark.parametrize("noise", [0, 9])
def test_any_layout(rng, dtype, form, noise):
    X = rng.integers(-9, 9, (150, 3))
    Y = X @ rng.integers(-9, 9, (3, K)) + rng.integers(0, noise + 1, (150, K))
    fit, want = fastreg.ols(X, form(Y.astype(dtype))), fastreg.ols(X, Y * 1.0)
    assert_allclose(fit.coef, want.coef, rtol=0, atol=1e-13 * noise)
    assert_allclose(fit.rss, want.rss, rtol=1e-10)


@pytest.mark.parametrize("odd", [1e-200, 1e200, 2**60])
def test_a_target_out_of_range(rng, odd):
    X, Y = rng.standard_normal((40, 2)), rng.integers(0, 99, (40, K))
    if isinstance(odd, int):
        Y[:, 9] += odd
    else:
        Y = Y * np.where(np.arange(K) == 9, odd, 1)
    fit, alone = fastreg.ols(X, Y), fastreg.ols(X, Y[:, 9])
    assert_allclose(fit.coef[:, 9], alone.coef, rtol=1e-12)
    assert_allclose(fit.stderr[:, 9], alone.stderr, rtol=1e-8)


@pytest.mark.parametrize("order", "CF")
def test_bad_cells_and_gaps(rng, order):
    X, Y = rng.standard_normal((40, 2)), np.asarray(rng.standard_normal((40, K)), order=order)
    Y[39, K - 1] = np.nan
    with pytest.raises(ValueError, match=f"y, column {K - 1}, is missing .* row 39"):
        fastreg.ols(X, Y)
    Y[39] = np.nan
    assert_allclose(
        fastreg.ols(X, Y, missing="drop").coef, fastreg.ols(X[:39], Y[:39]).coef, atol=1e-14
    )
    Y[0, 5] = np.inf
    with pytest.raises(ValueError, match="y, column 5, is infinite at row 0"):
        fastreg.polynomial(X[:39, 0], Y[:39], 2)


def test_a_doubtful_column_that_the_targets_need(rng):
    a, b = rng.standard_normal((2, 60))
    X = np.c_[a, a + 1e-12 * b]
    assert fastreg.ols(X, b[:, None] + 1e-2 * rng.standard_normal((60, K))).rank == 3
    assert fastreg.ols(X, rng.standard_normal((60, K))).rank == 2


@pytest.mark.parametrize(("low", "width"), [(-1, 2), (1.7e9, 3600), (0, 1e-60)])
@pytest.mark.parametrize("intercept", [True, False])
def test_polynomials(rng, low, width, intercept):
    x, Y = low + width * rng.random(90), rng.standard_normal((90, K))
    fit = fastreg.polynomial(x, Y, 3, intercept=intercept)
    for t in SOME:
        alone = fastreg.polynomial(x, Y[:, t], 3, intercept=intercept)
        assert_allclose(fit.coef[:, t], alone.coef, rtol=1e-10)
        assert_allclose(fit.stderr[:, t], alone.stderr, rtol=1e-8)
        assert_allclose(fit.predict(x)[:, t], alone.predict(x), atol=1e-13)


@pytest.mark.parametrize("m", [4, 60])
def test_the_drop_ins(rng, m):
    x, Y = np.linspace(0, 1, m), rng.standard_normal((m, K))
    got, want = fastreg.lstsq(np.vander(x, 4), Y), np.linalg.lstsq(np.vander(x, 4), Y)
    for ours, theirs in zip(got, want, strict=True):
        assert_allclose(ours, theirs, rtol=1e-10, atol=1e-12)
    assert_allclose(fastreg.polyfit(x, Y, 3), want[0], rtol=1e-10, atol=1e-12)


def test_the_rest_of_a_fit(rng):
    X, Y = rng.standard_normal((60, 3)), rng.standard_normal((60, K))
    fit = pickle.loads(pickle.dumps(fastreg.ols(X, Y, cov="HC3")))
    alone = fastreg.ols(X, Y[:, -1], cov="HC3")
    for name in ("stderr", "pvalues", "fvalue", "aic", "cov"):
        assert_allclose(getattr(fit, name)[..., -1], getattr(alone, name), rtol=1e-9)
    assert_allclose(fit.residuals(X, Y)[:, -1], alone.residuals(X, Y[:, -1]), atol=1e-13)
    assert fit.method == alone.method == "cholesky"


def test_any_number_of_threads(rng):
    X, Y = rng.standard_normal((300, 1)), rng.standard_normal((300, 3000))
    with fastreg.threads(1):
        alone = fastreg.ols(X, Y)
    with fastreg.threads(5):
        assert_array_equal(fastreg.ols(X, Y).coef, alone.coef)


def test_one_wild_cell_spoils_no_robust_error(rng):
    x, Y = np.r_[1e12, rng.standard_normal(199)], rng.standard_normal((200, K))
    assert_allclose(
        fastreg.ols(x, Y, cov="HC3").stderr[1, :99],
        fastreg.ols(x, Y[:, :99], cov="HC3").stderr[1],
        1e-8,
    )
