"""The cheap routes of large fits keep the promise, on rows that are meant to break them.

Rows are drawn from a few distinct ones, so that rounding errors repeat, and so that the exact
solution is that of the few, weighted by their counts.
"""

import numpy as np
import pytest
import zoo
from fastreg._native.kernels.dispatch import variant
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_promise, conditioned, fractions, solve

import fastreg

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.RankWarning")
dithers = variant != "baseline"
ORDERS = {
    "cycled": lambda rng, m, n: np.arange(m) % n,
    "sorted": lambda rng, m, n: np.arange(m) * n // m,
    "drawn": lambda rng, m, n: rng.integers(0, n, m),
    "in runs": lambda rng, m, n: np.arange(m) // 96 % n,
    "one rare": lambda rng, m, n: np.where(
        np.arange(m) == m // 3 + 1, 0, 1 + np.arange(m) % (n - 1)
    ),
}


def passes(fit):
    return fit._solution.n_passes


def assert_exact(X, y, rows, weights=None, intercept=True):
    """Fit these rows of X and y, and return the fit."""
    counts = fractions(np.bincount(rows, minlength=len(X)))
    fit = fastreg.ols(
        X[rows], y[rows], weights=None if weights is None else weights[rows], intercept=intercept
    )
    kept = fit._solution.kept
    totals = counts if weights is None else counts * fractions(weights)
    exact = solve(X[:, kept[intercept:]], y, weights=totals, intercept=intercept)
    exact = exact._replace(df=fit.df_resid)
    assert exact.error(fit.coef[kept]) < 1e-13
    assert_allclose(fit.rss, exact.rss, rtol=1e-8)
    if fit.cond < 1e6:
        assert_allclose(fit.stderr[kept], exact.stderr, rtol=1e-8)
    return fit


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("p", [1, 2, 5])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
def test_repeated_rows(rng, order, p, weighted, intercept):
    """On both sides of the κ and the R² from which a second pass is needed."""
    counts = set()
    for signal in np.geomspace(1e-6, 30, 14):
        n = p + rng.choice([2, 3, 9])
        X = conditioned(rng, n, p, 10 ** rng.uniform(0, 2)) + intercept * rng.choice([0, 3, 1e3])
        X[0] *= 300 if order == "one rare" else 1
        rows, noise = ORDERS[order](rng, 40_000, n), rng.standard_normal(n)
        weights = rng.uniform(0.5, 2, n) if weighted else None
        totals = np.bincount(rows) * (weights if weighted else 1)
        noise -= fastreg.ols(X, noise, weights=totals, intercept=intercept).predict(X)
        y = (X - intercept * X.mean(axis=0)) @ rng.normal(0, signal, p) + noise
        counts.add(passes(assert_exact(X, y, rows, weights, intercept)))
    assert max(counts) > 1


@pytest.mark.parametrize("order", ["cycled", "sorted", "drawn"])
@pytest.mark.parametrize(
    ("intercept", "offset"), [(False, 0), (True, 0), (True, 2**10), (True, 2**30)]
)
def test_small_whole_numbers(rng, order, intercept, offset):
    X, y = np.array([[-23, -22], [-13, -15], [10, 8], [-33, -31]]), np.array([-2, -5, 4, -27])
    for _ in range(6):
        assert_exact(X + offset, y, ORDERS[order](rng, 2**20, 4), intercept=intercept)
        X, y = rng.integers(-40, 40, (4, 1)) + rng.integers(-2, 3, (4, 2)), rng.integers(-30, 30, 4)


@pytest.mark.parametrize("period", [512, 1024])
def test_blocks_that_open_with_their_largest_rows(rng, period):
    i = np.arange(70_000)
    for cond in np.geomspace(3, 40, 25):
        X = conditioned(rng, 16, 2, cond)
        y = X @ rng.standard_normal(2) + rng.standard_normal(16)
        rows = i * 16 // len(i) + 16 * (i % period >= 16)
        assert_exact(np.r_[X, 1e-7 * X], np.r_[y, 1e-7 * y], rows)


@pytest.mark.parametrize("faintness", np.geomspace(2e-9, 3e-8, 8))
def test_cells_too_faint_to_change_a_sum(rng, faintness):
    X = conditioned(rng, 6, 2, 40)
    y = X @ [1, -1] + rng.standard_normal(6)
    X, y = (np.concatenate([a, -a, faintness * a, -faintness * a]) for a in (X, y))
    i = np.arange(300_000)
    assert_exact(X, y, i % 12 + 12 * (i % 256 >= 8), intercept=False)


@pytest.mark.parametrize("offset", [0, 1.7e9, 1e15])
def test_drifting_rows(rng, offset):
    t = np.arange(30_000.0)
    X = np.c_[offset + t, t + 300 * rng.standard_normal(len(t)), np.sqrt(t)]
    y = t / 1e4 + rng.standard_normal(len(t))
    assert_promise(fastreg.ols(X, y), X, y)


@pytest.mark.parametrize("noise", [0, 1e-5, 1, 10])
def test_correlated_columns_take_one_pass(noise):
    X, y = zoo.draw("correlated 0.9", 2000, 8, noise=noise)
    fit = assert_exact(X, y, np.arange(300_000) % 1999)
    assert passes(fit) == 1 or (noise and not dithers)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8"])
@pytest.mark.parametrize("intercept", [True, False])
def test_an_exact_fit_takes_one_pass(rng, dtype, intercept):
    X = rng.integers(1000, 1099, (200_000, 3)).astype(dtype)
    fit = fastreg.ols(X, X @ [3, 0, -2] + 7 * intercept, intercept=intercept)
    assert_array_equal([*fit.coef[-3:], fit.rss, fit.r2, passes(fit)], [3, 0, -2, 0, 1, 1])


SURPRISES = {
    "noise": lambda X, y: (X, y + np.arange(len(y)) % 5),
    "another plane": lambda X, y: (X, y + X[:, 0]),
    "a new column": lambda X, y: (X + [0, 0, 1] * y[:, None] ** 2, y),
    "far away": lambda X, y: (X + 1e9, y),
    "a wild row": lambda X, y: (X * np.where(np.arange(len(y)) == 0, 1e7, 1)[:, None], y),
}


@pytest.mark.parametrize("surprise", SURPRISES)
@pytest.mark.parametrize("sampled", ["perfect", "aliased", "nearly aliased", "constant", "zeros"])
def test_samples_that_are_unlike_the_rest(rng, surprise, sampled):
    """The samples take even rows only, as their steps are powers of two."""
    X = rng.standard_normal((31, 3))
    X[:, 2] = {
        "perfect": X[:, 2],
        "aliased": X[:, 0] + X[:, 1],
        "nearly aliased": X[:, 0] + 1e-13 * X[:, 2],
        "constant": 0.1,
        "zeros": 0,
    }[sampled]
    y = X @ [1, 2, 3] + 4
    others, i = SURPRISES[surprise](X, y), np.arange(2**18)
    X, y = np.r_[X, others[0]], np.r_[y, others[1]]
    rows = i % 31 + 31 * (i % 2)
    assert assert_exact(X, y, rows).aliased == fastreg.ols(X[rows], y[rows], method="qr").aliased


@pytest.mark.parametrize("gap", [1e-2, 1e-3, 1e-5])
def test_a_sample_whose_perfect_fit_is_far_too_large(rng, gap):
    X, y = rng.standard_normal((8, 2)), rng.standard_normal(8)
    X[:3, 1] = X[:3, 0] + gap * X[:3, 1]
    i = np.arange(2**18)
    assert_exact(X, y, np.where(i % 2, 3 + i % 5, i % 3))


def test_cells_of_two_words_outside_the_sample(rng):
    X = rng.integers(0, 2**40, (17, 2))
    X[16] = 2**53 + 1, 2**55 + 3
    i = np.arange(2**18)
    assert_exact(X, X @ [1, 2] + (np.arange(17) == 16), np.where(i % 1024 == 1, 16, i // 2**14))


FEW_ALIASES = ["one hot", "duplicates", "counts", "standardised", "single precision"]


@pytest.mark.parametrize("name", [*FEW_ALIASES, "zeros and constants", "wine with ones"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
def test_aliases_are_those_of_the_extended_factor(rng, name, weighted, intercept):
    X, y = zoo.draw(name, 3000, 13)
    options = {"weights": rng.uniform(0.1, 9, 3000) if weighted else None, "intercept": intercept}
    fit, extended = fastreg.ols(X, y, **options), fastreg.ols(X, y, method="qr", **options)
    assert fit.aliased == extended.aliased
    assert fit.method == "cholesky" or not intercept
    kept = fit._solution.kept
    assert solve(X[:, kept[intercept:]], y, **options).error(fit.coef[kept]) < 1e-13
    for statistic in ("stderr", "rss", "r2", "fvalue", "cond"):
        assert_allclose(getattr(fit, statistic), getattr(extended, statistic), rtol=1e-8)
    new = np.r_[X[:50], X[:50] + np.eye(50, 13, dtype=X.dtype)]
    assert_allclose(fit.predict(new), extended.predict(new), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("left", [1e-7, 1e-9, 1e-12, 1e-14])
@pytest.mark.parametrize("n_rows", [1, 3000])
@pytest.mark.parametrize("needed", [False, True])
def test_a_suspected_alias_that_is_not_one(rng, left, n_rows, needed):
    X, part = rng.standard_normal((3000, 4)), rng.standard_normal(3000) * (np.arange(3000) < n_rows)
    X[:, 3], y = X[:, 0] - X[:, 1] + left * part, rng.standard_normal(3000) + 99 * needed * part
    fit, extended = fastreg.ols(X, y), fastreg.ols(X, y, method="qr")
    assert fit.aliased == extended.aliased
    assert_allclose(fit.coef, extended.coef, rtol=1e-9)


@pytest.mark.parametrize("m", [3000, 40_000])
def test_a_faint_column_is_not_one_of_zeros(rng, m):
    X, y = np.c_[rng.standard_normal(m), np.zeros(m)], rng.standard_normal(m)
    X[[5, 7], 1], y[[5, 7]] = (1e-200, -1e-200), (50, -50)
    assert_promise(fastreg.ols(X, y), X, y)


@pytest.mark.parametrize("method", ["auto", "qr"])
@pytest.mark.parametrize(("p", "k"), [(100, 1), (503, 1), (700, 1), (703, 70)])
def test_many_terms(rng, p, k, method):
    """With gaps, weights and aliases; the columns' solution is known by construction."""
    X, w = rng.integers(-9, 10, (1100, p)) * 1.0, rng.integers(-9, 10, (p, k)) * 1.0
    X[:, 7], X[:, -2], w[7], w[-2] = 3, X[:, 1] - X[:, -3], 0, 0
    noise, weights = rng.integers(-9, 10, (1100, k)), np.tile(rng.integers(1, 4, 1100), 2)
    X, y = np.r_[X, X], np.r_[X @ w + noise, X @ w - noise]
    X[[9, 1109], 4] = np.nan
    fits = []
    for n in (1, 3):
        with fastreg.threads(n):
            fits.append(fastreg.ols(X, y, weights=weights, missing="drop", method=method))
    assert fits[0].aliased == ("x8", f"x{p - 1}")
    assert_allclose(fits[0].coef[1:], w, atol=1e-13)
    assert_allclose(fits[0].rss, 2 * np.delete(weights[:1100], 9) @ np.delete(noise, 9, 0) ** 2)
    assert variant == "baseline" or (fits[0].stderr.tobytes() == fits[1].stderr.tobytes())
    with pytest.raises(ValueError, match=r"column 4, is missing .* row 9;"):
        fastreg.ols(X, y)


@pytest.mark.parametrize("quiet", [1e-3, 1e-9])
def test_robust_errors_of_a_quiet_group(rng, quiet):
    group = np.arange(4000) % 2
    y = 1e3 * group + 5 + np.where(group, quiet, 1) * rng.standard_normal(4000)
    fit = fastreg.ols(np.c_[group, 1 - group], y, intercept=False, cov="HC0")
    values = fractions(y[1::2])
    assert_allclose(fit.stderr[0], float(sum((values - sum(values) / 2000) ** 2)) ** 0.5 / 2000)
