"""`test`, `compare`, `vif` and `to_frame`."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from libraries import BACKENDS
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.outliers_influence import variance_inflation_factor

import fastreg


@pytest.fixture
def data(rng):
    X = pd.DataFrame(rng.standard_normal((80, 3)).cumsum(axis=1) + 5, columns=list("abc"))
    return X, 40 + X["a"].to_numpy() + rng.standard_normal(80)


@pytest.mark.parametrize("cov", ["classical", "HC3"])
@pytest.mark.parametrize("intercept", [True, False])
def test_wald(rng, data, cov, intercept):
    (X, y), weights = data, rng.uniform(1, 9, 80)
    fit = fastreg.ols(X, y, weights=weights, cov=cov, intercept=intercept)
    model = sm.WLS(y, sm.add_constant(X) if intercept else X, weights)
    want = model.fit(cov_type=cov.replace("classical", "nonrobust"))
    matrix = rng.standard_normal((2, 3 + intercept))
    values = matrix @ fit.coef + 0.1
    for ours, theirs in [
        (fit.test(["b", "c", "b"]), want.f_test("b = 0, c = 0")),
        (fit.test("a", 1), want.f_test("a = 1")),
        (fit.test(matrix, values), want.f_test((matrix, values))),
        (fit.test(list(matrix[0]), values=values[0]), want.f_test((matrix[:1], values[:1]))),
    ]:
        assert ours.df == (theirs.df_num, theirs.df_denom)
        assert_allclose([ours.statistic, ours.pvalue], [theirs.fvalue, theirs.pvalue], rtol=1e-8)


@pytest.mark.parametrize("cov", ["classical", fastreg.HAC(2)])
def test_an_offset_changes_no_test_of_the_highest_powers(rng, cov):
    x, y = rng.integers(1000, size=60), rng.standard_normal(60)
    near, far = (fastreg.polynomial(x + offset, y, 4, cov=cov) for offset in (0, 1_700_000_000))
    assert_allclose(far.test(far.terms[2:]).statistic, near.test(far.terms[2:]).statistic, 1e-9)
    assert_allclose(far.test(far.terms[1:]).statistic, near.fvalue, 1e-9)


def test_compare(rng, data):
    (X, y), weights = data, rng.uniform(1, 9, 80)
    small, large = (fastreg.ols(X[[*names]], y, weights=weights) for names in ("a", "abc"))
    peers = [sm.WLS(y, sm.add_constant(X[[*names]]), weights).fit() for names in ("abc", "a")]
    test = small.compare(large)
    assert_allclose([test.statistic, test.pvalue, test.df[0]], peers[0].compare_f_test(peers[1]))
    assert test.df[1] == 76
    known = small.compare(fastreg.ols(X, y, weights=weights, cov="known"))
    assert_allclose(known.pvalue, stats.chi2.sf(small.rss - large.rss, 2))
    x, Y = X["a"], np.c_[y, y * 1e200]
    for curve in (fastreg.polynomial(x, Y, 2), fastreg.piecewise(x, Y, knots=[5])):
        assert_allclose(fastreg.ols(x, Y).compare(curve).pvalue, curve.pvalues[2])
    assert np.isnan(fastreg.ols(x, y).compare(fastreg.piecewise(x, y, n_knots=1)).pvalue)


def test_refusals(rng, data):
    X, y = data
    x, fit, small = X["a"], fastreg.ols(X, y), fastreg.ols(X[["a"]], y)
    with pytest.warns(fastreg.RankWarning):
        aliased = fastreg.ols(X.assign(d=2 * x), y)
    assert_allclose(aliased.test(["a", "c"]).statistic, fit.test(["a", "c"]).statistic)
    assert_allclose(aliased.vif, [*fit.vif, np.inf])
    bent = fastreg.piecewise(x, y, knots=[4.5, 5.5])
    for call, message in [
        (lambda: fit.test("z"), "unknown term 'z'"),
        (lambda: aliased.test(["a", "d"]), "aliased term.*d"),
        (lambda: fit.test([]), "nothing to test"),
        (lambda: fit.test([1, 0]), "each of the 4 terms"),
        (lambda: fit.test(["a", 1]), "real numbers"),
        (lambda: fit.test([[0, 1, 1, 0], [0, 2, 2, 0]]), "not independent"),
        (lambda: fit.test([0, 0, 0, 0]), "not independent"),
        (lambda: fit.test([0, np.nan, 0, 0]), "finite"),
        (lambda: fit.test("a", [1, 2]), "values must be"),
        (lambda: small.compare(fastreg.ols(X[1:], y[1:])), "same rows.*80 and 79"),
        (lambda: small.compare(fastreg.ols(X, y + 1)), "same rows.*y differ"),
        (lambda: small.compare(fastreg.ols(X, y, weights=x)), "same rows.*weights"),
        (lambda: fit.compare(small), "not nested.*more parameters"),
        (lambda: small.compare(fastreg.ols(X[["b", "c"]], y)), "not nested.*lacks"),
        (lambda: small.compare(fastreg.ols(rng.random((80, 2)), y)), "not nested.*worse"),
        (lambda: fastreg.polynomial(x, y, 2).compare(bent), "not nested.*degree"),
        (lambda: fastreg.piecewise(x, y, knots=[5]).compare(bent), "not nested.*knot"),
        (lambda: small.compare(fastreg.ols(X, y, cov="HC1")), "larger.test"),
        (lambda: small.compare(X), "must be a Fit"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()


def test_vif(rng, data):
    X, y = data
    design = sm.add_constant(X).to_numpy()
    want = [np.nan, *(variance_inflation_factor(design, j) for j in (1, 2, 3))]
    assert_allclose(fastreg.ols(X, y).vif, want)
    assert_allclose(fastreg.ols(design, np.c_[y, y], intercept=False).vif, want)
    assert_allclose(fastreg.ols(X * 1e150 + 1e155, y).vif, want)
    x, weights = X["a"].to_numpy(), rng.uniform(1, 9, 80)
    curve = fastreg.polynomial(x, y, 2, weights=weights)
    assert_allclose(curve.vif[1:], 1 / (1 - sm.WLS(x * x, design[:, :2], weights).fit().rsquared))


@pytest.mark.parametrize("backend", BACKENDS)
def test_to_frame(data, backend):
    X, y = data
    fit = fastreg.ols(X, y, cov="HC1")
    frame = fit.to_frame(backend)
    assert type(frame).__module__.startswith(backend)
    assert np.array(frame["term"]).tolist() == list(fit.terms)
    cells = [np.array(frame[name]) for name in ("coef", "stderr", "t", "p", "low", "high")]
    assert_allclose(cells, [fit.coef, fit.stderr, fit.tvalues, fit.pvalues, *fit.conf_int().T])
    frame = fastreg.ols(X, pd.DataFrame({"u": y, "v": -y})).to_frame(backend)
    assert np.array(frame["target"]).tolist() == [*"uuuuvvvv"]
    assert_allclose(np.array(frame["coef"]), [*fit.coef, *-fit.coef])


def test_labels_go_by_name(rng):
    X = pd.DataFrame(rng.normal(size=(50, 2)), columns=["a", "b"])
    fit = fastreg.ols(X, X @ [0.3, 0.9] + rng.normal(size=50))
    contrast = pd.Series({"b": -1, "a": 2})
    for labelled in contrast, contrast.to_frame().T:
        assert fit.test(labelled) == fit.test([0, 2, -1])
    for values in contrast, dict(contrast):
        assert fit.test(["a", "b"], values) == fit.test(["a", "b"], [2, -1])
    with pytest.raises(ValueError, match="values name b, a, but the test is of a"):
        fit.test("a", contrast)
    with pytest.raises(TypeError, match="a dict could hold values or a contrast"):
        fit.test({"a": 0.3})
