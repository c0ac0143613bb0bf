"""Each statistic against statsmodels or exact arithmetic, and each test against its null."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import zoo
from numpy.testing import assert_allclose, assert_array_equal
from oracle import fractions, root, solve
from statsmodels.stats.outliers_influence import OLSInfluence

import fastreg

SAME_NAMES = {
    "coef": "params",
    "stderr": "bse",
    "tvalues": "tvalues",
    "pvalues": "pvalues",
    "rss": "ssr",
    "r2": "rsquared",
    "adj_r2": "rsquared_adj",
    "fvalue": "fvalue",
    "f_pvalue": "f_pvalue",
    "loglik": "llf",
    "df_resid": "df_resid",
}


@pytest.mark.parametrize("cov", ["classical", "HC0", "HC1", "HC2", "HC3"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("constant", ["intercept", "first", "last", "none"])
@pytest.mark.parametrize("name", ["diabetes", "fair", "correlated 0.9"])
def test_statsmodels(rng, name, constant, weighted, cov):
    X, y = zoo.draw(name, 90, 4)
    weights, twos = rng.uniform(0.5, 3, 90) if weighted else np.ones(90), np.full(90, 2.0)
    design = {"intercept": np.c_[twos / 2, X], "first": np.c_[twos, X], "last": np.c_[X, twos]}
    design, intercept = design.get(constant, X), constant == "intercept"
    X = X if intercept else design
    fit = fastreg.ols(X, y, intercept=intercept, weights=weights if weighted else None, cov=cov)
    want = sm.WLS(y, design, weights).fit(
        cov_type="nonrobust" if cov == "classical" else cov, use_t=True
    )
    for ours, theirs in SAME_NAMES.items():
        assert_allclose(getattr(fit, ours), getattr(want, theirs), rtol=1e-7, err_msg=ours)
    assert_allclose([fit.aic, fit.bic], [want.aic + 2, want.bic + np.log(90)])  # they count σ
    assert_allclose(fit.sigma**2, want.scale)
    assert_allclose(fit.cov, want.cov_params(), rtol=1e-6)
    assert_allclose(fit.conf_int(0.9), want.conf_int(0.1), rtol=1e-6)
    predictions = want.get_prediction()
    assert_allclose(fit.interval(X), predictions.conf_int())
    assert_allclose(fit.interval(X, "prediction", weights=weights), predictions.conf_int(obs=True))
    roots = np.sqrt(weights)
    influence = fit.influence(X, y, weights)
    theirs = OLSInfluence(sm.OLS(y * roots, design * roots[:, None]).fit())
    assert_allclose(influence.leverage, theirs.hat_matrix_diag)
    assert_allclose(influence.cooks, theirs.cooks_distance[0], rtol=1e-6)
    if cov == "classical":
        assert_allclose(influence.studentized, theirs.resid_studentized_external, rtol=1e-6)
    text = str(fit.summary())
    assert ("uncentred" in text, "Wald F" in text) == (constant == "none", cov != "classical")


def test_anova():
    X, y = zoo.draw("diabetes", 200, 3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=y)
    got, want = fastreg.ols(X, y).anova(), sm.stats.anova_lm(smf.ols("y ~ a + b + c", frame).fit())
    assert_allclose(np.c_[got.df, got.ss, got.ms, got.f, got.p], want)
    assert "do not use HC1" in repr(fastreg.ols(X, y, cov="HC1").anova())


# A constant column


def streamed(X, y, weights, size):
    total = fastreg.Accumulator(False)
    for rows in np.split(np.arange(len(y)), range(size, len(y), size)):
        total.update(X[rows], y[rows], weights[rows])
    return total.fit()


R2_ROUTES = {
    "ols": lambda X, y, w: fastreg.ols(X, y, weights=w, intercept=False),
    "qr": lambda X, y, w: fastreg.ols(X, y, weights=w, intercept=False, method="qr"),
    "rows": lambda X, y, w: streamed(X, y, w, 7),
    "chunks": lambda X, y, w: streamed(X, y, w, 30_000),
    "stacked": lambda X, y, w: fastreg.stacked(X, y[None], weights=w, intercept=False),
    "grouped": lambda X, y, w: fastreg.grouped(X, y, 0 * y, weights=w, intercept=False),
    "rolling": lambda X, y, w: fastreg.rolling(X, y, None, weights=w, intercept=False),
    "descent": lambda X, y, w: fastreg.gradient_descent(
        X, y, weights=w, intercept=False, max_iter=10**6
    ),
}


@pytest.mark.parametrize("route", R2_ROUTES)
@pytest.mark.parametrize("m", [150, 70_000])
@pytest.mark.parametrize("place", [0, 2])
def test_a_constant_column_centres_r2(rng, place, m, route):
    """Beside a column that is constant but for one row, and after rows that do not count."""
    X, weights = np.c_[rng.standard_normal(m), np.arange(m) != m // 2], rng.random(m)
    y, weights[:40] = 1e6 + X[:, 0] + rng.standard_normal(m), 0
    design = np.insert(X, place, np.where(weights > 0, 0.3, 5), axis=1)
    fit = R2_ROUTES[route](design, y, weights)
    assert_allclose(np.ravel(fit.r2)[-1], fastreg.ols(X, y, weights=weights).r2, rtol=1e-6)
    assert np.ravel(R2_ROUTES[route](X, y, weights).r2)[-1] > 0.9  # uncentred


def test_iris_on_a_ones_column():
    iris = fastreg.datasets.iris()
    fit = fastreg.ols(zoo.with_ones(iris["sepal_width"]), iris["sepal_length"], intercept=False)
    assert_allclose([fit.r2, fit.f_pvalue], [0.012, 0.18], rtol=0.02)


def test_an_aliased_constant_still_centres(rng):
    dummies, y = np.eye(3)[np.arange(60) % 3], 50 + rng.standard_normal(60)
    with pytest.warns(fastreg.RankWarning):
        fit = fastreg.ols(np.c_[dummies, np.ones(60)], y, intercept=False, cov="HC1")
    want = fastreg.ols(dummies[:, 1:], y, cov="HC1")
    assert_allclose([fit.r2, fit.f_pvalue], [want.r2, want.f_pvalue])


@pytest.mark.parametrize("window", [2, 3, 40])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_constant_y_has_no_r2_in_any_window(rng, window, intercept):
    x, weights = rng.random(300), rng.random(300) * (np.arange(300) % 17 > 0)
    X, y = x if intercept else np.c_[x, x**0], np.where(weights > 0, 0.1, 7)
    fits = fastreg.rolling(X, y, window, weights=weights, intercept=intercept)
    assert fits.ok.sum() > 200
    assert np.isnan(fits.r2).all()


# Wild rows


def exact_leave_one_out(x, y, weights):
    """Each row's residual, 1 − leverage, and part in the coefficients."""
    exact, design = solve(x, y, weights=weights), fractions(zoo.with_ones(x))
    parts = design @ np.array(exact.inverse) * fractions(weights)[:, None]
    return exact, fractions(y) - design @ exact.exact_coef, 1 - (parts * design).sum(axis=1), parts


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("wild", [1e3, 9_999_999, 1e10])
@pytest.mark.parametrize("cell", ["x", "y"])
def test_one_wild_cell(rng, cell, wild, weighted):
    x = rng.standard_normal(50)
    y, weights = x + rng.standard_normal(50), rng.uniform(1, 2, 50) if weighted else np.ones(50)
    (x if cell == "x" else y)[0] = wild
    exact, residuals, slack, parts = exact_leave_one_out(x, y, weights)
    for cov, power in (("HC2", 1), ("HC3", 2)):
        variances = (parts**2 * (residuals**2 / slack**power)[:, None]).sum(axis=0)
        fit = fastreg.ols(x, y, weights=weights, cov=cov)
        assert_allclose(fit.stderr, [float(root(v)) for v in variances], rtol=1e-6)
    drops = residuals**2 * fractions(weights) / slack
    influence = fit.influence(x, y, weights)
    cooks = drops * (1 - slack) / slack / 2 / (exact.exact_rss / 48)
    assert_allclose(influence.cooks, cooks.astype(float), rtol=1e-6)
    squares = drops / ((exact.exact_rss - drops) / 47)
    assert_allclose(influence.studentized**2, squares.astype(float), rtol=1e-6)


@pytest.mark.parametrize("sentinel", [99_999, 9_999_999, 99_999_999, 9_999_999_999])
def test_a_row_of_sentinels(rng, sentinel):
    X = rng.standard_normal((40, 2))
    y = X.sum(axis=1) + rng.standard_normal(40)
    X[0] = sentinel
    exact, residuals, slack, parts = exact_leave_one_out(X, y, np.ones(40))
    variances = (parts**2 * (residuals**2 / slack**2)[:, None]).sum(axis=0)
    fit = fastreg.ols(X, y, cov="HC3")
    assert_allclose(fit.stderr, [float(root(v)) for v in variances], rtol=1e-6)
    cooks = residuals**2 * (1 - slack) / slack**2 / 3 / (exact.exact_rss / 37)
    assert_allclose(fit.influence(X, y).cooks, cooks.astype(float), rtol=1e-5)


def assert_exact_sandwich(X, y, weights, cov="HC3", power=2):
    """A row with leverage 1 adds nothing."""
    _, residuals, slack, parts = exact_leave_one_out(X, y, weights)
    seen = slack > 0
    want = (parts[seen].T * (residuals[seen] ** 2 / slack[seen] ** power)) @ parts[seen]
    stderr = np.array([float(root(v)) for v in want.diagonal()])
    # Rows that do not count: one with a gap, and one with no weight.
    X, y = np.r_[X, X[:2] * np.nan], np.r_[y, 0, 1e300]
    fit = fastreg.ols(X, y, weights=np.r_[weights, 1, 0], missing="drop", cov=cov)
    assert_allclose(fit.stderr, stderr, rtol=1e-8)
    error = pickle.loads(pickle.dumps(fit)).cov - want.astype(float)
    assert_allclose(error / np.outer(stderr, stderr), 0, atol=2e-8)


@pytest.mark.parametrize("weight", [1e12, 1, 1e-12, 1e-20])
@pytest.mark.parametrize("noise", [1, 1e-9])
@pytest.mark.parametrize("beside", [0, 1], ids=["dummy", "duplicate"])
def test_a_term_that_rests_on_one_row(rng, weight, noise, beside):
    X, weights = rng.standard_normal((60, 3)), np.ones(60)
    X[:, 1] = beside * X[:, 0] + (np.arange(60) == 40)
    weights[40] = max(weight, beside * 1e-12)
    assert_exact_sandwich(X, X.sum(axis=1) + noise * rng.standard_normal(60), weights)


@pytest.mark.parametrize(("cov", "power"), [("HC0", 0), ("HC2", 1), ("HC3", 2)])
@pytest.mark.parametrize("row", [0, 45], ids=["sampled", "unsampled"])
@pytest.mark.parametrize("wild", [1e6, 1e12, 1e14])
@pytest.mark.parametrize("y_follows", [False, True])
def test_every_term_beside_a_wild_cell(rng, y_follows, wild, row, cov, power):
    X = rng.standard_normal((100, 2))
    y = X.sum(axis=1) + 1e-5 * rng.standard_normal(100)
    X[row, 0], y[row] = wild, y[row] + wild * y_follows
    assert_exact_sandwich(X, y, np.ones(100), cov, power)


@pytest.mark.parametrize("quiet", [1e-3, 1e-6, 1e-12])
def test_a_term_that_rests_on_quiet_rows(rng, quiet):
    groups = np.eye(3)[np.arange(60) % 3]
    y = groups @ [0, 1, 2] + rng.standard_normal(60) * (groups @ [quiet, 1, quiet])
    assert_exact_sandwich(groups[:, 1:], y, rng.uniform(1, 2, 60))


def test_each_target_has_its_own_outlier(rng):
    x, y = rng.standard_normal(30), rng.standard_normal((30, 3)) + 1e9 * np.eye(30, 3)
    y = np.ma.masked_array(y, np.outer(np.arange(30) == 20, [1, 1, 1]))
    together = fastreg.ols(x, y, missing="drop").influence(x, y).studentized
    kept = ~y.mask.any(axis=1)
    for target, values in zip(y.data[kept].T, together[kept].T, strict=True):
        assert_allclose(values, fastreg.ols(x[kept], target).influence(x[kept], target).studentized)


def test_a_row_with_its_own_dummy_adds_nothing(rng):
    x, y = rng.standard_normal((2, 40))
    fit = fastreg.ols(X := np.c_[x, np.arange(40) == 0], y, cov="HC3")
    assert_allclose(fit.stderr[:2], fastreg.ols(x[1:], y[1:], cov="HC3").stderr)
    influence = fit.influence(X, y)
    assert influence.leverage[0] == 1
    assert_array_equal(np.isnan([influence.cooks[0], fit.f_pvalue, *fit.pvalues]), [1, 1, 0, 0, 1])
    assert "leverage 1" in str(fit.summary())


@pytest.mark.parametrize("make", [fastreg.ols, lambda *a, weights: streamed_line(*a, weights)])
def test_forgotten_weights_are_asked_for(rng, make):
    x, y = rng.random((2, 30))
    fit = make(x, y, weights=np.full(30, 2500))
    for call in (lambda: fit.interval(x, "prediction"), lambda: fit.influence(x, y)):
        with pytest.raises(ValueError, match="needs weights="):
            call()
    want = fastreg.ols(x, y).interval(x, "prediction")
    assert_allclose(fit.interval(x, "prediction", weights=2500), want)
    assert_allclose(make(x, y, weights=None).interval(x, "prediction"), want)
    with pytest.raises(ValueError, match="weights that left some out"):
        make(x, y, weights=x > 0.5).influence(x, y)


def streamed_line(x, y, weights):
    total = fastreg.Accumulator()
    for rows in (slice(0, 10), slice(10, 30)):
        total.update(x[rows], y[rows], None if weights is None else weights[rows])
    return total.fit()


# Simulations

SIZES = {
    "polynomial": lambda x, y: fastreg.polynomial(x, y, "auto").degree - 1,
    "orthogonal": lambda x, y: fastreg.orthogonal(x, y, "auto").degree - 1,
    "piecewise": lambda x, y: len(fastreg.piecewise(x, y, n_knots="auto").knots),
}


@pytest.mark.parametrize("m", [8, 10, 12, 16, 25, 50])
@pytest.mark.parametrize("model", SIZES)
def test_auto_finds_the_true_size(rng, model, m):
    x, n_draws = np.linspace(-1, 1, m), 200 if model == "piecewise" else 1000
    bent, size = (20 * abs(x), 1) if model == "piecewise" else (40 * x**3 - 20 * x, 2)
    noise = rng.standard_normal((n_draws, m))
    assert np.mean([SIZES[model](x, 5 * x + e) > 0 for e in noise]) < 0.1
    assert np.mean([SIZES[model](x, bent + e) == size for e in noise]) > 0.9
    assert (SIZES[model](x, 5 * x), SIZES[model](x, bent)) == (0, size)


NULL_FITS = {
    "ols": lambda x, y: fastreg.ols(np.c_[x, x**2], y),
    "ones column": lambda x, y: fastreg.ols(np.c_[x, x**0], y, intercept=False),
    "HC3": lambda x, y: fastreg.ols(np.c_[x, x**2], y * (1 + abs(x)), cov="HC3"),
    "polynomial": lambda x, y: fastreg.polynomial(x, y, 3),
    "given knots": lambda x, y: fastreg.piecewise(x, y, knots=[0.2]),
}


@pytest.mark.parametrize("model", NULL_FITS)
def test_p_values_hold_their_level(rng, model):
    fits = [NULL_FITS[model](np.linspace(-1, 1, 100), y) for y in rng.standard_normal((2000, 100))]
    rates = np.mean([np.append(fit.pvalues, fit.f_pvalue) < 0.05 for fit in fits], axis=0)
    assert_allclose(rates, 0.05, atol=0.016)


@pytest.mark.parametrize(
    "search",
    [
        lambda x, y: fastreg.piecewise(x, y, n_knots=1),
        lambda x, y: fastreg.piecewise(x, y, n_knots="auto", cov="HC1"),
        lambda x, y: fastreg.polynomial(x, y, "auto"),
        lambda x, y: fastreg.orthogonal(x, y, "auto"),
    ],
)
def test_a_search_leaves_no_p_value(rng, search):
    x = np.linspace(-1, 1, 50)
    fit = search(x, abs(x) + rng.standard_normal(50) / 20)
    assert np.isnan([*fit.pvalues, fit.f_pvalue, *fit.anova().p]).all()
    assert np.isfinite([*fit.stderr, fit.fvalue]).all()
    assert all("chosen to fit this data" in repr(shown) for shown in (fit.summary(), fit.anova()))


@pytest.mark.parametrize("seed", range(4))
def test_a_constant_y_beside_ones_and_timestamps_has_no_r2(seed):
    X, weights = (
        zoo.draw("timestamps", 300, 7)[0],
        10 ** np.random.default_rng(seed).uniform(-3, 3, 300),
    )
    assert np.isnan(fastreg.ols(X, np.full(300, 0.1), intercept=False, weights=weights).r2)
