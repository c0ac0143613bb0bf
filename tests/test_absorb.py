"""Fixed effects come out as in the regression with every dummy."""

import pickle
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.api as sm
from libraries import pl
from numpy.testing import assert_allclose, assert_array_equal
from oracle import conditioned, solve

import fastreg


def panel(rng, kind, m=240):
    """X, y and the keys."""
    firm, year = rng.integers(0, 25, m), rng.integers(2001, 2007, m)
    keys = {"firm": firm, "year": year}
    if kind == "one key":
        del keys["year"]
    elif kind == "three keys":
        keys["shift"] = rng.choice(["day", "night", "late"], m)
    elif kind == "singletons":
        firm[:9], year[9] = 100 + np.arange(9), 1990
    elif kind == "disconnected":
        year += 10 * (firm % 3)
    elif kind == "nested":
        keys["industry"] = firm // 5
    elif kind == "many others":
        keys["year"] = year = rng.integers(0, 20, m) * 7
    X = rng.standard_normal((m, 3)) + np.c_[firm % 7, year % 5, firm % 2]
    if kind == "timestamps":
        X[:, 0] += 1.7e9 + 1e6 * firm
    elif kind == "collinear":
        X += conditioned(rng, m, 3, 1e7) * 1e7
    elif kind == "tiny":
        X *= 1e-200
    y = X @ [1, 2, 3] + np.sin(firm) * 100 + year + rng.standard_normal(m) * (1 + firm % 3)
    return X, y, pd.DataFrame(keys)


def independent_dummies(keys):
    dummies = pd.get_dummies(keys.astype(str)).to_numpy(float)
    ranks = [np.linalg.matrix_rank(dummies[:, : j + 1]) for j in range(dummies.shape[1])]
    return dummies[:, np.diff([0, *ranks]) > 0]


KINDS = ["one key", "two keys", "three keys", "singletons", "disconnected", "nested", "many others"]


@pytest.mark.parametrize("kind", [*KINDS, "timestamps", "collinear", "tiny"])
@pytest.mark.parametrize("weighted", [False, True])
def test_against_exact_arithmetic(rng, kind, weighted):
    X, y, keys = panel(rng, kind)
    weights, kept = None, np.ones(len(y), bool)
    if weighted:
        weights = 2.0 ** rng.integers(-8, 9, len(y)) * 3
        weights[keys.firm == 3], y[17], X[40, 1] = 0, np.nan, np.nan
        kept = (weights > 0) & np.isfinite(X[:, 1] + y)
    fit = fastreg.ols(X, y, absorb=keys, weights=weights, missing="drop")
    dummies = independent_dummies(keys[kept])
    design = np.c_[dummies, X[kept]]
    exact = solve(design, y[kept], intercept=False, weights=weights[kept] if weighted else None)
    assert (fit.n_obs, fit.df_resid, fit.terms) == (kept.sum(), exact.df, ("x1", "x2", "x3"))
    assert_allclose(fit.coef, exact.coef[-3:], rtol=1e-13)
    assert_allclose([*fit.stderr, fit.rss], [*exact.stderr[-3:], exact.rss], rtol=1e-8)
    fitted = np.vectorize(Fraction)(design) @ exact.exact_coef
    fit = pickle.loads(pickle.dumps(fit))
    assert_allclose(fit.predict(X[kept], keys[kept]), fitted.astype(float), rtol=1e-12)
    want = (np.vectorize(Fraction)(y[kept]) - fitted).astype(float)
    assert_allclose(
        fit.residuals(X[kept], y[kept], keys[kept]), want, atol=1e-14 * abs(y[kept]).max()
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cov", ["classical", "HC0", "HC1", "HC2", "HC3", "HAC", "known"])
def test_against_statsmodels(rng, kind, cov):
    X, y, keys = panel(rng, kind)
    weights, design = rng.uniform(0.5, 2, len(y)), np.c_[independent_dummies(keys), X]
    fit = fastreg.ols(
        X, y, absorb=keys, weights=weights, cov=fastreg.HAC(3) if cov == "HAC" else cov
    )
    model = sm.WLS(y, design, weights)
    want = model.fit()
    assert_allclose(
        [fit.r2, fit.adj_r2, fit.loglik, fit.aic],
        [want.rsquared, want.rsquared_adj, want.llf, want.aic + 2],
    )
    assert_allclose(fit.within_r2, 1 - want.ssr / sm.WLS(y, design[:, :-3], weights).fit().ssr)
    if cov == "HAC":
        want = model.fit(cov_type=cov, cov_kwds={"maxlags": 3, "use_correction": True})
    elif cov == "known":
        want = model.fit(cov_type="fixed scale")
    elif cov in ("HC2", "HC3"):  # statsmodels divides by 0 at a singleton
        parts = np.linalg.pinv(model.wexog)
        slack = 1 - (model.wexog * parts.T).sum(axis=1)
        scores = (
            parts * want.wresid / np.where(slack > 1e-9, slack, np.inf) ** (int(cov[2]) / 2 - 0.5)
        )
        return assert_allclose(fit.cov, (scores @ scores.T)[-3:, -3:], rtol=1e-8)
    elif cov != "classical":
        want = model.fit(cov_type=cov)
    assert_allclose(fit.cov, want.cov_params()[-3:, -3:], rtol=1e-8)
    assert_allclose(fit.fvalue, want.f_test(np.eye(design.shape[1])[-3:]).fvalue, rtol=1e-8)
    return None


@pytest.mark.parametrize(
    ("kind", "by", "n_effects"),
    [
        ("one key", "firm", 1),
        ("two keys", "firm", 6),
        ("two keys", "year", 25),
        ("two keys", "other", 30),
        ("nested", "industry", 6),
        ("three keys", "firm", 8),
    ],
)
def test_k_leaves_out_nested_effects(rng, kind, by, n_effects):
    X, y, keys = panel(rng, kind)
    groups, m = keys.assign(other=np.arange(len(y)) % 9)[by], len(y)
    fit = fastreg.ols(X, y, absorb=keys, cov=fastreg.Cluster(groups))
    model = sm.OLS(y, np.c_[independent_dummies(keys), X])
    want = model.fit(cov_type="cluster", cov_kwds={"groups": groups, "use_correction": False})
    n = groups.nunique()
    gain = n / (n - 1) * (m - 1) / (m - 3 - n_effects)
    assert_allclose(fit.cov, want.cov_params()[-3:, -3:] * gain, rtol=1e-8)
    assert fit.test("x1").df == (1, n - 1)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_a_column_that_the_effects_explain(rng, dtype):
    X, y, keys = panel(rng, "two keys")
    age = (
        keys.year * 1000.1 - keys.firm * 33.3 if dtype != np.int64 else keys.year - keys.firm
    ).astype(dtype)
    table = pd.DataFrame({"a": X[:, 0], "age": age, "one": 1, "b": X[:, 1]})
    with pytest.warns(fastreg.RankWarning, match="fixed effects .* age, one"):
        fit = fastreg.ols(table, y, absorb=keys, weights=1 + y % 1)
    want = fastreg.ols(X[:, :2], y, absorb=keys, weights=1 + y % 1)
    assert (fit.aliased, fit.df_resid) == (("age", "one"), want.df_resid)
    assert_allclose([fit.coef[[0, 3]], fit.stderr[[0, 3]]], [want.coef, want.stderr], rtol=1e-12)
    assert_allclose(fit.predict(table, keys), want.predict(X[:, :2], keys))
    with pytest.warns(fastreg.RankWarning, match="break the relation"):
        assert np.isnan(fit.predict(table.assign(age=age + 500), keys)).all()


def test_levels_that_nothing_connects(rng):
    X, y, keys = panel(rng, "disconnected")
    fit, new = fastreg.ols(X, y, absorb=keys), pd.DataFrame({"year": [2001, 2011], "firm": [0, 0]})
    with pytest.warns(fastreg.RankWarning, match="1 rows, first row 1, have levels"):
        assert_array_equal(np.isnan(fit.predict(X[:2], new)), [False, True])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_keys_of_any_kind(rng, frame):
    X, y, keys = panel(rng, "two keys")
    names = [None, *(f"<b>{firm}" for firm in keys.firm[1:])]
    given = frame({"<i>": names, "day": keys.year.to_numpy().astype("M8[D]")})
    fit = fastreg.ols(X, np.c_[y, y * y], absorb=given, missing="drop")
    want = fastreg.ols(X[1:], y[1:], absorb=keys[1:])
    assert_allclose([fit.coef[:, 0], fit.stderr[:, 0]], [want.coef, want.stderr], rtol=1e-12)
    assert (fit.n_dropped, np.isnan(fit.predict(X, given)).sum()) == (1, 2)
    assert "<i>" not in fit._repr_html_()
    assert "Absorbed, of rank 30" in repr(fit)


@pytest.mark.parametrize("n_others", [4, 400])
def test_many_levels_on_any_number_of_threads(rng, n_others):
    m, results = 150_000, []
    worker, firm = rng.integers(0, 40_000, m), rng.integers(0, n_others, m)
    X, weights = rng.standard_normal((m, 9)) + firm[:, None] % 5, rng.random(m)
    y = X.sum(axis=1) + np.sin(worker) + firm + rng.standard_normal(m)
    for n in (1, 3):
        with fastreg.threads(n):
            results.append(fastreg.ols(X, y, absorb=[worker, firm], weights=weights))
    assert_array_equal(results[0].coef, results[1].coef)
    scores = weights * results[0].residuals(X, y, [worker, firm])
    for sums in (np.bincount(worker, scores), np.bincount(firm, scores), scores @ X / 100):
        assert abs(sums).max() < 1e-11
    assert results[0].df_resid == m - 9 - len(set(worker)) - (n_others - 1)


def test_comparing_with_fewer_effects(rng):
    X, y, keys = panel(rng, "two keys")
    fits = [fastreg.ols(X, y, absorb=absorb) for absorb in (None, keys.firm, keys)]
    for smaller in fits[:2]:
        n = smaller.df_resid - fits[2].df_resid
        want = (smaller.rss - fits[2].rss) / n / fits[2].sigma ** 2
        assert_allclose(smaller.compare(fits[2]).statistic, want)


def test_comparing_by_the_names_of_keys(rng):
    X, y, keys = panel(rng, "two keys")
    table = pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "year": keys.year.astype("category")})
    by_year, by_firm = (fastreg.ols(table.u, y, absorb=keys[key]) for key in ("year", "firm"))
    for smaller, absent in [(by_year, "year"), (fastreg.ols(table.v, y), "v")]:
        with pytest.raises(ValueError, match=f"lacks {absent}; if its effects explain"):
            smaller.compare(by_firm)
    smaller, larger = fastreg.ols(table.u, y, absorb=keys), fastreg.ols(table, y, absorb=keys.firm)
    assert_allclose(smaller.compare(larger).statistic, larger.tvalues[1] ** 2)


@pytest.mark.parametrize("heavy", [1e7, 1e11, 1e12, 1e16, 1e20])
@pytest.mark.parametrize("kind", ["two keys", "three keys", "disconnected"])
def test_heavy_rows_add_no_rank(rng, kind, heavy):
    for _ in range(4):
        (X, y, keys), weights = panel(rng, kind, 70), rng.uniform(1, 2, 70)
        weights[0] *= heavy
        fit = fastreg.ols(X, y, absorb=keys, weights=weights)
        exact = solve(np.c_[independent_dummies(keys), X], y, weights=weights, intercept=False)
        assert fit.df_resid == fastreg.ols(X, y, absorb=keys).df_resid
        assert_allclose(fit.coef, exact.coef[-3:], rtol=1e-12)
        assert np.isfinite(fit.predict(X, keys)).all()


def test_weights_that_fade_to_nothing(rng):
    X, y, keys = panel(rng, "two keys")
    weights = np.exp(-(rng.uniform(0, 20, len(y)) ** 2))
    kept = weights > 1e-60
    fit = fastreg.ols(X[:, 0], y, absorb=keys, weights=weights)
    design = np.c_[independent_dummies(keys[kept]), X[kept, 0]]
    exact = solve(design, y[kept], weights=weights[kept], intercept=False)
    assert_allclose(fit.coef, exact.coef[-1], rtol=1e-10)


@pytest.mark.filterwarnings("ignore:aliased terms")
def test_a_light_singleton_that_a_column_marks():
    key = np.array([0, 1, 1, 1, 2, 2, 2])
    X, y = np.c_[[1.0, 2, 4, 3, 7, 5, 9], key == 0], [1.0, 3, 2, 5, 4, 8, 6]
    fit = fastreg.ols(X, y, absorb=key, weights=[0.1, 0.1, 1, 1, 1, 1, 1])
    assert_allclose(fit.predict(X, key)[0], 1)


def test_keys_for_new_rows(rng):
    X, y, keys = panel(rng, "two keys")
    fit = fastreg.ols(X, y, absorb=keys[["year"]], weights=keys.year != 2001)
    assert "year (5)" in str(fit.summary())
    with pytest.warns(fastreg.RankWarning, match="no fitted rows"):
        assert_array_equal(np.isnan(fit.predict(X, keys)), keys.year == 2001)
    with pytest.raises(ValueError, match="absorb has firm but the fit absorbed year"):
        fit.predict(X, keys[["firm"]])
    named = fastreg.ols(X, y, absorb=dict(keys))
    assert_array_equal(named.coef, fastreg.ols(X, y, absorb=keys).coef)


def test_factors_beside_the_effects(rng):
    X, y, keys = panel(rng, "three keys")
    table = pd.DataFrame({"x": X[:, 0], "shift": keys["shift"].astype("category")})
    fit = fastreg.ols(table, y, absorb=keys[["firm", "year"]], intercept=False)
    want = fastreg.ols(X[:, 0], y, absorb=keys)
    assert fit.terms == ("x", "shift[late]", "shift[night]")
    assert_allclose([fit.coef[0], fit.stderr[0]], [*want.coef, *want.stderr], rtol=1e-12)
    assert_allclose(fit.predict(table, keys), want.predict(X[:, 0], keys))


def test_nothing_is_left(rng):
    X, y, keys = panel(rng, "two keys")
    alone = fastreg.ols(X[:, :0], y, absorb=keys)
    assert_allclose(alone.rss, sm.OLS(y, independent_dummies(keys)).fit().ssr)
    assert "Absorbed" in str(alone.summary())
    targets = np.c_[keys.firm * 0.1 + np.sin(keys.year), np.full(len(y), 0.3), y]
    for cov in "classical", "HC3", fastreg.Cluster(keys.firm):
        explained = fastreg.ols(X, targets, absorb=keys, cov=cov)
        assert explained.r2[0] == 1
        assert_array_equal(np.isnan(explained.within_r2), [True, True, False])
        assert_array_equal(np.c_[explained.coef[:, :2], explained.stderr[:, :2]], 0)
        assert np.isnan(explained.pvalues[:, :2]).all()
        assert_allclose(explained.stderr[:, 2], fastreg.ols(X, y, absorb=keys, cov=cov).stderr)
    with warnings.catch_warnings(action="ignore", category=fastreg.RankWarning):
        saturated = fastreg.ols(X, y, absorb=np.arange(len(y)))
    assert (saturated.rank, saturated.df_resid) == (0, 0)


x, KEYS = np.array([0, 1, 4, 2, 7, 3.0]), [1, 1, 1, 2, 2, 2]
MANY = np.arange(20_000)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fastreg.ols(x, x, absorb=[1, 2]), "absorb has 2"),
        (lambda: fastreg.ols(x, x, absorb="firm"), "not name a column"),
        (lambda: fastreg.ols(x, x, absorb=[1, None, 1, 2, 2, 2]), "absorb is missing at row 1"),
        (lambda: fastreg.ols(x, x, absorb=[None] * 6, missing="drop"), "no rows are left"),
        (lambda: fastreg.ols(x, x, absorb=np.c_[KEYS, KEYS]), "as a list of arrays"),
        (
            lambda: fastreg.ols(
                x, x, absorb={"a": KEYS, "b": [0, 1, 2] * 2}, weights=1e30 ** (x == 0)
            ),
            "outweigh",
        ),
        (lambda: fastreg.ols(x + np.inf, x, absorb=KEYS), "X is infinite at row 0"),
        (lambda: fastreg.ols(MANY, MANY, absorb=[MANY, MANY]), "over the limit of 10,000"),
        (lambda: fastreg.ols([], [], absorb=[]), "no rows"),
        (lambda: fastreg.ols(x, x, absorb=KEYS).predict(x), "needs each row's keys"),
        (lambda: fastreg.ols(x, x, absorb=KEYS).predict([0], [3]), "key 3 at row 0 of absorb"),
        (lambda: fastreg.ols(x, x, absorb=KEYS).predict([np.inf], [1]), "infinite at row 0"),
        (lambda: fastreg.ols(x, x, absorb=KEYS).interval(x), "categorical columns"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_column_whose_length_overflows(rng):
    x, y, keys = *rng.uniform(-1, 1, (2, 60)), np.arange(60) % 5
    got = fastreg.ols(x * 2.0**1023, y * 2.0**1023, absorb=keys)
    assert_allclose(got.coef, fastreg.ols(x, y, absorb=keys).coef, rtol=1e-13)
