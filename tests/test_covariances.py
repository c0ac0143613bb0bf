"""Clustered, Newey–West and known covariances, against statsmodels and exact arithmetic."""

import pickle
from fractions import Fraction

import dask.array as da
import numpy as np
import oracle
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.api as sm
from libraries import pl
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastreg
from fastreg import HAC, Cluster
from fastreg._results.influence import Fitted


def panel(rng, m=600, n_firms=25):
    firm = rng.integers(n_firms, size=m)
    X = rng.standard_normal((m, 3)) + rng.standard_normal((n_firms, 3))[firm]
    y = X @ [0.2, 0, -0.1] + rng.standard_normal(m) + rng.standard_normal(n_firms)[firm]
    return X, y, firm


def peer(design, y, cov, weights=1.0, kept=slice(None)):
    model = sm.WLS(y[kept], design[kept], np.broadcast_to(weights, len(y))[kept])
    if isinstance(cov, HAC):
        options = {"maxlags": cov.lags, "use_correction": True}
        return model.fit(cov_type="HAC", cov_kwds=options, use_t=True)
    return model.fit(cov_type="cluster", cov_kwds={"groups": cov.keys[kept]}, use_t=True)


@pytest.mark.parametrize("lags", [None, 0, 1, 8, 300])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("m", [600, 60_001])
def test_against_statsmodels(rng, m, weighted, lags):
    X, y, firm = panel(rng, m)
    y[rng.random(m) < 0.1] = y[m // 2 - m // 20 : m // 2 - 5] = np.nan
    weights = rng.uniform(0.2, 3, m) * (firm != 3) if weighted else None
    kept = np.isfinite(y) & (weights > 0 if weighted else True)
    cov = Cluster(firm) if lags is None else HAC(lags)
    fit = fastreg.ols(X, y, weights=weights, missing="drop", cov=cov)
    want = peer(design := sm.add_constant(X), y, cov, weights if weighted else 1.0, kept)
    assert_allclose(fit.cov, want.cov_params(), rtol=1e-8)
    assert_allclose(fit.pvalues, want.pvalues, rtol=1e-7)
    assert_allclose(fit.conf_int(), want.conf_int(), rtol=1e-8)
    assert_allclose([fit.fvalue, fit.f_pvalue], [want.fvalue, want.f_pvalue], rtol=1e-7)
    margin = np.diff(fit.conf_int()[0]) / 2 / fit.stderr[0]
    spread = want.get_prediction(design[:5]).se_mean
    assert_allclose(np.diff(fit.interval(X[:5]))[:, 0] / 2, margin * spread, rtol=1e-8)
    test, theirs = fit.test(np.eye(4)[1:3], [0.2, 0]), want.f_test((np.eye(4)[1:3], [0.2, 0]))
    assert test.df == (2, theirs.df_denom)
    assert_allclose([test.statistic, test.pvalue], [theirs.fvalue, theirs.pvalue], rtol=1e-7)


@pytest.mark.parametrize("kind", ["one-way", "two-way", "HAC", "known"])
def test_every_model(rng, kind):
    X, y, firm = panel(rng)
    x, y, year = X[:, 0], y + 3 * abs(X[:, 0]), np.arange(600) % 20
    cov = {"one-way": Cluster(firm), "two-way": Cluster(firm, year), "HAC": HAC(4)}.get(kind, kind)
    orthogonal = fastreg.orthogonal(x, y, 2, cov=cov)
    for fit, design in [
        (fastreg.polynomial(x, y, 2, cov=cov), np.c_[x, x**2]),
        (orthogonal, orthogonal.basis(x)[:, 1:]),
        (fastreg.piecewise(x, y, knots=[0], cov=cov), np.c_[x, x.clip(0)]),
    ]:
        want = fastreg.ols(design, y, cov=cov)
        assert_allclose([fit.stderr, fit.pvalues], [want.stderr, want.pvalues], rtol=1e-8)
        assert_allclose(fit.interval(x), want.interval(design), rtol=1e-8)
        assert_allclose([fit.test(term).statistic for term in fit.terms], fit.tvalues**2)
    fit = fastreg.piecewise(x, y, n_knots=1, cov=cov)
    want = fastreg.ols(np.c_[x, (x - fit.knots).clip(0), x > fit.knots], y, cov=cov)
    assert_allclose(fit.stderr, want.stderr[:3], rtol=0.02)
    assert_allclose(fit.slopes_stderr[1] ** 2, fit.cov[1:, 1:].sum())
    assert np.isnan(fit.test("x").pvalue)


def exact_variances(X, y, cov, weights=None):
    exact, m = oracle.solve(X, y, weights=weights), len(y)
    design = np.c_[np.ones(m, int).astype(object), oracle.fractions(X)]
    errors = oracle.fractions(y) - design @ np.array(exact.exact_coef)
    errors *= 1 if weights is None else oracle.fractions(weights)
    scores = design @ np.array(exact.inverse) * errors[:, None]
    if isinstance(cov, HAC):
        total = (scores**2).sum(axis=0)
        for lag in range(1, cov.lags + 1):
            products = (scores[lag:] * scores[:-lag]).sum(axis=0)
            total += 2 * (1 - Fraction(lag, cov.lags + 1)) * products
        return total * Fraction(m, exact.df)

    def squares(keys):
        return sum(scores[keys == key].sum(axis=0) ** 2 for key in set(keys))

    total, n = squares(cov.keys), len(set(cov.keys))
    if cov.more_keys is not None:
        total += squares(cov.more_keys) - squares(cov.keys * m + cov.more_keys)
        n = min(n, len(set(cov.more_keys)))
    return total * Fraction(n * (m - 1), (n - 1) * exact.df)


def hard_problem(rng, case, m=48):
    X, noise = rng.standard_normal((m, 2)), rng.standard_normal(m)
    if case == "timestamps":
        return X * 100 + 1.7e9, 1e8 + X[:, 0] + noise
    if case == "faint noise":
        return X, X @ [3, 1] + 1e-13 * noise
    if case == "collinear":
        return oracle.conditioned(rng, m, 2, 1e9), noise
    if case == "quiet rows":
        return np.c_[(loud := np.arange(m) % 2), X[:, 0] * loud], noise * np.where(loud, 1, 1e-11)
    if case == "wild cell":
        X[5, 0] = 1e11
    return (X * 1e120, noise * 1e-20) if case == "units" else (X, noise)


@pytest.mark.parametrize("kind", ["one-way", "two-way", "HAC"])
@pytest.mark.parametrize(
    "case", ["timestamps", "faint noise", "collinear", "quiet rows", "wild cell", "units"]
)
def test_eight_digits(rng, case, kind):
    (X, y), rows = hard_problem(rng, case), np.arange(48)
    cov = HAC(3) if kind == "HAC" else Cluster(rows // 4, rows % 11 // 2 if "two" in kind else None)
    for weights in (None, rng.integers(1, 9, 48) / 4):
        want = exact_variances(X, y, cov, weights).astype(float)
        fit = fastreg.ols(X, y, weights=weights, cov=cov)
        assert_allclose(fit.stderr**2, np.where(want > 0, want, np.nan), rtol=1e-8)


@pytest.mark.parametrize("noise", [1, 1e-11])
def test_powers_of_timestamps(rng, noise):
    x, cov = 1_700_000_000 + rng.integers(1000, size=40), Cluster(np.arange(40) % 9)
    y = (x - x[0]) / 100 + noise * rng.standard_normal(40)
    want = exact_variances(x.astype(object)[:, None] ** [1, 2], y, cov).astype(float)
    assert_allclose(fastreg.polynomial(x, y, 2, cov=cov).stderr ** 2, want, rtol=1e-8)


@pytest.mark.parametrize("shape", [(4, 3), (40, 30), "panel", "nested"])
def test_two_way(rng, shape):
    X, y, firm = panel(rng)
    keys = {"panel": divmod(np.arange(600), 20), "nested": (firm, firm // 3)}.get(shape)
    keys = keys or [np.unique(rng.integers(n, size=600), return_inverse=True)[1] for n in shape]
    fit, n = fastreg.ols(X, y, cov=Cluster(*keys)), min(len(set(part)) for part in keys)
    options = {"groups": np.transpose(keys), "use_correction": False}
    want = sm.OLS(y, sm.add_constant(X)).fit(cov_type="cluster", cov_kwds=options).cov_params()
    want *= n / (n - 1) * 599 / 596
    assert_allclose(fit.cov, want, rtol=1e-8)
    with np.errstate(invalid="ignore"):
        assert_allclose(fit.stderr, np.sqrt(want.diagonal()))
        assert_allclose(fit.pvalues, 2 * stats.t.sf(abs(fit.tvalues), n - 1))
    wald = fit.coef[1:] @ np.linalg.solve(want[1:, 1:], fit.coef[1:]) / 3
    wald = wald if n > 3 and np.linalg.eigvalsh(want[1:, 1:])[0] > 0 else np.nan
    assert_allclose([fit.fvalue, fit.test(fit.terms[1:]).statistic], wald)


def test_a_negative_variance_is_nan():
    first, second = divmod(np.arange(16), 4)
    fit = fastreg.ols(np.empty((16, 0)), (first + second) % 2, cov=Cluster(first, second))
    assert fit.cov[0, 0] < 0
    assert np.isnan(fit.stderr).all()
    assert "negative variance" in str(fit.summary())


def test_what_clusters_cannot_see(rng):
    X, y, firm = panel(rng, n_firms=3)
    fit = fastreg.ols(X, y, cov=Cluster(firm))
    assert np.isnan([fit.fvalue, fit.test(fit.terms[1:]).pvalue]).all()
    assert fit.test(["x1", "x2"]).pvalue > 0
    fit = fastreg.ols(firm[:, None] == [1, 2], y, cov=Cluster(firm))
    assert (fit.stderr == 0).all()
    assert np.isnan(fit.pvalues).all()
    assert "cannot see" in str(fit.summary())


@pytest.mark.parametrize("cov", [Cluster(np.arange(9) % 3, np.arange(9) // 2), HAC(1)])
def test_degenerate_fits(rng, cov):
    x, y = np.arange(9.0), rng.standard_normal(9)
    perfect = fastreg.ols(x, 3 * x, cov=cov)
    assert (perfect.stderr == 0).all()
    assert perfect.test("x1").pvalue == 0
    assert np.isnan(fastreg.polynomial(x, y, 8, cov=cov).stderr).all()
    with pytest.warns(fastreg.RankWarning):
        aliased = fastreg.ols(np.c_[x, 2 * x], y, cov=cov)
    assert_allclose(aliased.stderr, [*fastreg.ols(x, y, cov=cov).stderr, np.nan])
    with pytest.warns(fastreg.RankWarning):
        assert np.isnan(fastreg.ols(0 * x, y, intercept=False, cov=cov).stderr)


@pytest.mark.parametrize("k", [3, 130])
def test_several_targets(rng, k):
    X, _, firm = panel(rng)
    Y = rng.standard_normal((600, k)) * np.geomspace(1e-90, 1e90, k)
    for noise in (1, 1e-12):
        Y[:, 1] = X[:, 0] + noise * rng.standard_normal(600)
        for cov in (Cluster(firm), Cluster(firm, np.arange(600) % 40), HAC(5), "known"):
            fit = fastreg.ols(X, Y, cov=cov)
            for t in (0, 1, -1):
                alone = fastreg.ols(X, Y[:, t], cov=cov)
                assert_allclose(fit.stderr[:, t], alone.stderr, rtol=1e-8)
                assert_allclose(fit.test("x1").statistic[t], alone.test("x1").statistic, rtol=1e-7)


@pytest.mark.parametrize(
    "make", [list, pd.Series, lambda keys: pd.Series(keys, dtype="category"), pl.Series, pa.array]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_null_key_is_a_gap(rng, make, weighted):
    X, y, firm = panel(rng)
    weights, kept = rng.uniform(1, 2, 600) if weighted else None, firm > 1
    cov = Cluster(make([f"firm {key}" if key > 1 else None for key in firm]))
    with pytest.raises(ValueError, match=f"keys is missing at row {kept.argmin()}"):
        fastreg.ols(X, y, weights=weights, cov=cov)
    fit = fastreg.ols(X, y, weights=weights, cov=cov, missing="drop")
    assert fit.n_dropped == (~kept).sum()
    weights = kept * (weights if weighted else 1)
    want = fastreg.ols(X[kept], y[kept], weights=weights[kept], cov=Cluster(firm[kept]))
    assert_allclose(fit.pvalues, want.pvalues)
    assert_allclose(fastreg.ols(X, y, weights=weights, cov=cov).pvalues, want.pvalues)
    assert b"firm" not in pickle.dumps(fit)


def test_ordinary_data_stays_in_float64(rng, monkeypatch):
    monkeypatch.delattr(Fitted, "extended")
    X, y, firm = panel(rng, 50_000, 40)
    for cov in (Cluster(firm), Cluster(firm, np.arange(50_000) % 30), HAC(8)):
        fastreg.ols(np.c_[X + 1e6, firm[:, None] == np.arange(1, 40)], y + 1e3, cov=cov)


@pytest.mark.parametrize("noise", [1, 1e-12])
def test_the_same_bits_on_any_number_of_threads(rng, noise):
    X, y, firm = panel(rng, 110_001, 999)
    for cov in (Cluster(firm, np.arange(len(y)) % 500), HAC(400)):
        results = []
        for n in (1, 2, 7):
            with fastreg.threads(n):
                results.append(fastreg.ols(X, X[:, 0] + noise * y, cov=cov).cov)
        assert_array_equal(results[1:], [results[0]] * 2)
        assert_allclose(results[0], noise**2 * fastreg.ols(X, y, cov=cov).cov, atol=noise**2 * 1e-8)


def test_known(rng):
    X, y, _ = panel(rng, 40)
    weights = rng.uniform(0.2, 1, 40)
    want = sm.WLS(y, sm.add_constant(X), weights).fit(cov_type="fixed scale")
    lazy = [da.from_array(values, 15) for values in (X, y, weights)]
    for fit in (
        fastreg.ols(X, y, weights=weights, cov="known"),
        fastreg.ols(*lazy[:2], weights=lazy[2], cov="known"),
        fastreg.Accumulator().update(X, y, weights).fit(cov="known"),
    ):
        assert fit.sigma == 1
        assert_allclose([fit.stderr, fit.pvalues], [want.bse, want.pvalues])
        assert_allclose(fit.conf_int(), want.conf_int())
        assert_allclose([fit.chi2, fit.chi2_pvalue], [want.ssr, stats.chi2.sf(want.ssr, 36)])
        wald = want.wald_test(np.eye(4)[1:], use_f=False, scalar=True)
        assert_allclose([3 * fit.fvalue, fit.f_pvalue], [wald.statistic, wald.pvalue])
        assert_allclose(fit.test(fit.terms[1:]).pvalue, wald.pvalue)
        margin = stats.norm.ppf(0.975) * np.hypot(fit.stderr[0], 0.5)
        assert_allclose(
            fit.interval([[0, 0, 0]], "prediction", weights=4)[0, 1], fit.coef[0] + margin
        )
    assert_allclose(fastreg.ols([0, 1], [3, 5], cov="known").stderr, [1, 2**0.5])


def test_the_summary_names_its_covariance(rng):
    X, y, firm = panel(rng)
    for cov, words in [
        ("classical", ["covariance classical"]),
        ("known", ["covariance known", "chi-squared", "P(>|z|)"]),
        (HAC(3), ["covariance HAC(3)"]),
        (Cluster(firm), ["covariance clustered", "clusters 25", "F(3, 24)"]),
    ]:
        assert all(word in str(fastreg.ols(X, y, cov=cov).summary()) for word in words)


def test_refusals():
    x, y = np.arange(6.0), pd.Series([1, 3, 2, 5, 4, 9.0])
    for call, message in [
        (lambda: fastreg.ols(x, y, cov=Cluster(x * 0)), "keys put .* one cluster"),
        (lambda: fastreg.ols(x, y, cov=Cluster(x, x * 0)), "more_keys put .* one cluster"),
        (lambda: fastreg.ols(x, y, weights=x > 2, cov=Cluster(x > 2)), "one cluster"),
        (lambda: fastreg.ols(x, y, cov=Cluster(x[1:])), "6 rows but Cluster's keys has 5"),
        (lambda: fastreg.ols(x, y, cov=Cluster(y[::-1])), "index"),
        (lambda: fastreg.ols(x, y, cov=Cluster("firm")), "pass the column"),
        (lambda: fastreg.ols(x[:0], x[:0], cov=Cluster(x[:0])), "no rows"),
        (lambda: HAC(-1), "lags must be at least 0"),
        (lambda: HAC(1.5), "lags must be a whole number"),
        (lambda: fastreg.ols(x, y, cov=HAC(6)), "under the 6 fitted rows"),
        (lambda: fastreg.ols(x, y, cov=[1]), "cov must be"),
        (lambda: fastreg.ols(*[da.from_array(x)] * 2, cov=HAC(1)), "not available"),
        (lambda: fastreg.Accumulator().update(x, y).fit(cov="HC1"), "keeps no rows"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
