"""Inference against R, and in the cases where it degenerates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import assert_matches_r, r_case

import fastreg

CASES = ["lm_mtcars", "lm_stackloss", "noint_cars", "wls_cars", "rankdef_mtcars", "poly_cars"]
FIELDS = {
    "nobs": "n_obs",
    "rank": "rank",
    "df_resid": "df_resid",
    "rss": "rss",
    "sigma": "sigma",
    "r2": "r2",
    "adj_r2": "adj_r2",
    "f": "fvalue",
    "f_p": "f_pvalue",
    "loglik": "loglik",
    "aic": "aic",
    "bic": "bic",
    "t": "tvalues",
    "p": "pvalues",
}


@pytest.mark.filterwarnings("ignore:aliased terms")
@pytest.mark.parametrize("name", CASES)
def test_r(name):
    case = r_case(name)
    want, y = case["results"], case["data"][case["response"]]
    X, new = (
        np.transpose([case[part][c] for c in case["predictors"]]) for part in ("data", "newdata")
    )
    weights, new_weights = (case[part].get(case["weights"]) for part in ("data", "newdata"))

    def fitted(cov):
        if case["kind"] == "poly":
            return fastreg.orthogonal(X, y, 3, cov=cov)
        return fastreg.ols(X, y, intercept=case["intercept"], weights=weights, cov=cov)

    fit = fitted("classical")
    unit = np.sqrt([1, 50, 50, 50]) if case["kind"] == "poly" else np.ones(len(fit.coef))
    for theirs, ours in FIELDS.items():
        assert_matches_r(getattr(fit, ours), want[theirs])
    assert_matches_r(fit.coef * unit, [c or 0 for c in want["coef"]])
    assert_matches_r(fit.stderr * unit, want["se"])
    assert_matches_r(fit.conf_int() * unit[:, None], want["confint"])
    assert_matches_r(fit.cov * np.outer(unit, unit), want["vcov"])
    assert_matches_r(fit.residuals(X, y), want["residuals"])
    assert_matches_r(fit.predict(new), want["predict"]["fit"])
    for kind in ("confidence", "prediction"):
        assert_matches_r(fit.interval(new, kind, weights=new_weights), want["predict"][kind])
    influence, anova = fit.influence(X, y, weights), fit.anova()
    for theirs, ours in (("hat", "leverage"), ("cooks", "cooks"), ("rstudent", "studentized")):
        assert_matches_r(getattr(influence, ours), want[theirs])
    for column in ("df", "ss", "ms", "f", "p"):
        assert_matches_r(getattr(anova, column), want["anova"][column])
    for cov, matrix in want["vcov_hc"].items():
        assert_matches_r(fitted(cov).cov * np.outer(unit, unit), matrix)
        assert_matches_r(fitted(cov).stderr * unit, want["se_hc"][cov])


@pytest.mark.parametrize(("cov", "power"), [("HC0", 0), ("HC2", 1), ("HC3", 2)])
@pytest.mark.parametrize(("m", "n"), [(30_001, 5), (900, 70)])
def test_robust_covariance_over_many_blocks(rng, cov, power, m, n):
    X, weights = rng.standard_normal((m, n)), rng.random(m) * (np.arange(m) % 9 > 0)
    y = X[:, :2] * (1 + rng.standard_normal((m, 2)))
    gaps = np.where(weights[:, None] > 0, X, np.nan)
    fit = fastreg.ols(gaps, y, weights=weights, cov=cov)
    design = np.c_[np.ones(m), X]
    q, r = np.linalg.qr(design * np.sqrt(weights)[:, None])
    for t in range(2):
        scores = (
            np.sqrt(weights / (1 - (q**2).sum(axis=1)) ** power) * (y - design @ fit.coef)[:, t]
        )
        root = np.linalg.solve(r, q.T * scores)
        assert_allclose(fit.cov[..., t], root @ root.T, rtol=1e-8, atol=1e-15)
        half = (
            np.diff(fit.interval(X[:3])[:, t])[:, 0]
            / np.diff(fit.conf_int()[0, t])
            * fit.stderr[0, t]
        )
        assert_allclose(half, np.linalg.norm(design[:3] @ root, axis=1))


@pytest.mark.parametrize("cov", ["classical", "HC3"])
def test_inference_does_not_depend_on_offsets_or_units(rng, cov):
    x, y = rng.integers(0, 999, 80) / 8, rng.standard_normal(80)
    near, far = (
        fastreg.polynomial(x, y, 5, cov=cov),
        fastreg.polynomial(x + 1.7e9, y * 1e200, 5, cov=cov),
    )
    assert_allclose(
        far.interval(x + 1.7e9, "prediction") / 1e200, near.interval(x, "prediction"), rtol=1e-11
    )
    assert_allclose(
        far.influence(x + 1.7e9, y * 1e200).cooks, near.influence(x, y).cooks, rtol=1e-9
    )
    assert_allclose([far.pvalues[5], far.f_pvalue], [near.pvalues[5], near.f_pvalue], rtol=1e-10)


@pytest.mark.parametrize("value", [0.1, 0.5, 0, 1e300])
@pytest.mark.parametrize("repeats", [1, 7, 3001])
@pytest.mark.parametrize("cov", ["classical", "HC3"])
def test_constant_y(value, repeats, cov):
    x = np.tile([1, 2, 4], repeats)
    fit = fastreg.ols(x, np.full(len(x), value), cov=cov, weights=x / 3)
    assert_array_equal([*fit.coef, fit.rss], [value, 0, 0])
    assert np.isnan([fit.pvalues[1], fit.r2, fit.fvalue]).all()


@pytest.mark.parametrize("cov", ["classical", "HC1", "HC3"])
@pytest.mark.parametrize("m", [2, 3, 9, 5000])
def test_perfect_and_saturated_fits_are_defined_and_quiet(cov, m):
    x = np.arange(m)
    fit = fastreg.ols(x, 3 * x, cov=cov)
    assert_array_equal([*fit.coef, fit.rss, fit.r2, fit.loglik], [0, 3, 0, 1, np.inf])
    assert_array_equal(fit.pvalues, [np.nan, 0 if m > 2 else np.nan])
    assert_array_equal(fit.interval([1], "prediction"), [[3 if m > 2 else np.nan] * 2])
    assert np.isnan(fit.influence(x, 3 * x).studentized).all()
    assert "Residuals" in repr(fit.anova())
    assert "R-squared 1.0000" in str(fit.summary())


def test_condition_number(rng):
    X = rng.standard_normal((50, 3)) + np.array([100, 0, 3])
    design = np.c_[np.ones(50), X]
    assert_allclose(
        fastreg.ols(X * 1e9, X[:, 0]).cond, np.linalg.cond(design / np.linalg.norm(design, axis=0))
    )


def test_rows_without_weight_have_no_influence(rng):
    x, y = rng.random((2, 9))
    y[1], weights = np.nan, np.sign(np.arange(9))
    got = fastreg.ols(x, y, weights=weights, missing="drop").influence(x, y, weights)
    want = fastreg.ols(x[2:], y[2:]).influence(x[2:], y[2:])
    for name in ("leverage", "cooks", "studentized"):
        assert_allclose(getattr(got, name), [np.nan, np.nan, *getattr(want, name)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "both"}, "kind"),
        ({"level": 95}, "level"),
        ({"kind": "prediction", "weights": -1}, "negative"),
    ],
)
def test_bad_interval(options, message):
    with pytest.raises(ValueError, match=message):
        fastreg.ols([1, 2, 4], [1, 2, 3]).interval([1], **options)


def test_one_weight_may_be_an_array_of_no_dimensions():
    fit = fastreg.ols([0, 1, 2, 3], [1, 3, 6, 7])
    got, want = (fit.interval([1, 5], "prediction", weights=w) for w in (np.array(2.0), 2))
    assert_allclose(got, want)
