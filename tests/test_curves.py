"""Derivatives, calibration, lack of fit, pins and canonical axes."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from oracle import solve
from scipy import stats

import fastreg

fractions = np.vectorize(Fraction, otypes=[object])


@pytest.mark.parametrize("origin", [0, 2000, 1.7e9])
@pytest.mark.parametrize("model", [fastreg.polynomial, fastreg.orthogonal])
def test_derivatives_against_exact_arithmetic(rng, origin, model):
    x = origin + np.arange(40.0)
    y = np.sin(np.arange(40) / 7) + rng.normal(size=40)
    powers = fractions(x - origin)[:, None] ** np.arange(7)
    coef, fit = solve(powers[:, 1:].astype(float), y).exact_coef, model(x, y, 6)
    for order in range(1, 9):
        coef = np.append(coef[1:] * np.arange(1, 7), 0)
        want = (powers @ coef).astype(float)
        assert_allclose(fit.derivative(x, order), want, atol=1e-13 * abs(want).max(), rtol=0)
    assert_array_equal(fit.derivative(x, 0), fit.predict(x))


def test_derivatives_of_other_fits(rng):
    x, y = np.arange(30.0), rng.normal(size=(30, 2)) * [1e-200, 1e200]
    for line in fastreg.ols(x, y), fastreg.ridge(x, y), fastreg.ols(x, y, intercept=False):
        assert_allclose(line.derivative([3, np.nan]), [line.coef[-1], [np.nan] * 2], rtol=1e-15)
        assert not line.derivative(3, 2).any()
    curve = fastreg.polynomial(x, y, 2, intercept=False)
    assert_allclose(curve.derivative(5)[0], curve.coef[0] + 10 * curve.coef[1], rtol=1e-13)
    times = np.datetime64("2024-01-01", "ns") + np.arange(30) * np.timedelta64(7, "ns")
    seconds = np.arange(30) * 7e-9
    assert_allclose(fastreg.polynomial(times, seconds**2, 2).derivative(times[1:]), 2 * seconds[1:])


@pytest.mark.parametrize("slope", [2, -2])
@pytest.mark.parametrize("origin", [0, 1e6])
def test_a_line_has_fiellers_limits(rng, slope, origin):
    u = np.linspace(-5, 5, 12)
    fit = fastreg.ols(u + origin, y := slope * u + rng.normal(size=12))
    readings, b, s = np.array([0.3, 7, -500]), fit.coef[1], fit.sigma * stats.t.ppf(0.95, 10)
    d, a = readings - y.mean(), b * b - s * s / (u @ u)
    root = np.sqrt((b * d) ** 2 - a * (d * d - s * s * (1 / 3 + 1 / 12)))
    want = np.c_[d / b, (b * d - root) / a, (b * d + root) / a]
    assert_allclose(fit.inverse(readings, 0.9, weights=3) - origin, want, atol=1e-8)


@pytest.mark.parametrize("cov", ["classical", "HC3"])
@pytest.mark.parametrize("model", [fastreg.polynomial, fastreg.orthogonal])
def test_a_curve_is_read_backwards(rng, model, cov):
    x, weights = np.linspace(0, 10, 40), rng.uniform(1, 2, 40)
    fit = model(x, x - x * x / 30 + 0.05 * rng.normal(size=40), 2, weights=weights, cov=cov)
    readings, new = np.array([0.5, 5, -3]), [1, 2, 1]
    estimate, low, high = fit.inverse(readings, weights=new).T
    assert_allclose(fit.predict(estimate), readings, rtol=1e-13)
    assert_allclose(fit.interval(low, "prediction", weights=new)[:, 1], readings, rtol=1e-12)
    assert_allclose(fit.interval(high, "prediction", weights=new)[:, 0], readings, rtol=1e-12)
    top = fit.predict(np.linspace(10, 20, 1000)).max()
    assert fit.inverse(top - 0.05, weights=1)[0, 2] == np.inf
    assert np.isnan(fit.inverse([top + 1, np.nan], weights=1)).all()


def test_the_limits_of_degenerate_lines():
    x = np.arange(6.0)
    weak = fastreg.ols(x, [0, 3, -1, 2, 0, 2])
    assert_array_equal(weak.inverse([1, 50])[:, 1:], [[-np.inf, np.inf]] * 2)
    assert_allclose(fastreg.ols(x, 2 * x).inverse(3), [[1.5] * 3])
    assert_allclose(fastreg.ols([0, 1], [0, 2]).inverse(3), [[1.5, np.nan, np.nan]])
    assert_allclose(fastreg.ols(x, np.c_[x, 4 * x], intercept=False).inverse(2, target=1)[0], 0.5)


@pytest.mark.parametrize("weighted", [False, True])
def test_lack_of_fit_compares_with_the_cell_means(rng, weighted):
    X = pd.DataFrame({"dose": rng.integers(0, 5, 80) / 10, "arm": pd.Categorical(list("ab") * 40)})
    y, weights = X.dose**2 + rng.normal(size=80), rng.uniform(1, 2, 80) if weighted else None
    y[3] = np.nan
    fit = fastreg.ols(X, y, weights=weights, missing="drop")
    designs = (
        np.c_[np.ones(80), X.dose, X.arm == "b"],
        np.eye(10)[X.groupby(["dose", "arm"], observed=True).ngroup()],
    )
    small, full = (sm.WLS(y, Z, weights if weighted else 1, missing="drop").fit() for Z in designs)
    f, p, n = full.compare_f_test(small)
    test = fit.lack_of_fit(X, y, weights)
    assert test.df == (n, full.df_resid)
    assert_allclose([test.statistic, test.pvalue], [f, p], rtol=1e-10)


def test_lack_of_fit_of_timestamps_and_equal_readings(rng):
    steps, y = np.arange(20) // 2, rng.normal(size=20)
    times = np.datetime64("2024-01-01", "ns") + steps.astype("m8[ns]")
    want = fastreg.polynomial(steps, y, 2).lack_of_fit(steps, y).statistic
    assert_allclose(fastreg.polynomial(times, y, 2).lack_of_fit(times, y).statistic, want)
    y = np.c_[np.sin(steps), 2.0 * steps]
    assert_array_equal(fastreg.ols(steps, y).lack_of_fit(steps, y).pvalue, [0, np.nan])


def test_a_pin_at_the_origin_is_no_intercept(rng):
    x, y = rng.uniform(1, 9, 30), rng.normal(size=30)
    pinned, want = (
        fastreg.polynomial(x, y, 3, through=(0, 0)),
        fastreg.polynomial(x, y, 3, intercept=False),
    )
    pinned = pickle.loads(pickle.dumps(pinned))
    assert_allclose(pinned.coef, [0, *want.coef], rtol=1e-12, atol=1e-14)
    assert_allclose(pinned.stderr, [0, *want.stderr], rtol=1e-8, atol=1e-14)
    assert_allclose(pinned.interval(x), want.interval(x), rtol=1e-8)
    assert pinned.df_resid == want.df_resid


def test_a_pinned_surface(rng):
    X, y = rng.normal(size=(40, 2)), rng.normal(size=40)
    fit = fastreg.polynomial(X, y, 2, through=([[0, 1], [2, 2], [0, 1]], [5, 6, 5]))
    assert_allclose(fit.predict([[0, 1], [2, 2]]), [5, 6], rtol=1e-14)
    assert fit.df_resid == 36


def test_canonical_axes():
    u, v = (part.ravel() for part in np.meshgrid(*[np.linspace(-1, 1, 5)] * 2))
    y = 9 - 3 * (0.6 * u + 0.8 * v) ** 2 + (0.8 * u - 0.6 * v) ** 2
    point = fastreg.polynomial(np.c_[500 + 100 * u, 1e-3 * v], y, 2).stationary_point()
    assert_allclose(point.eigenvalues, [1, -3])
    assert_allclose(point.eigenvectors, [[0.8, 0.6], [-0.6, 0.8]])


def test_fits_are_overlaid(rng):
    x, y = np.arange(20.0), rng.normal(size=20)
    line, curve = fastreg.ols(x, y), fastreg.polynomial(x, y, 3)
    ax = curve.plot(x, y, line.plot(x, y, label="$5 or $6", band=None), band="prediction")
    line.plot(x, y, ax, label="red", color="red", band=None)
    colors = {own.get_label(): own.get_color() for own in ax.lines if own.get_label()[0] != "_"}
    assert len(set(colors.values())) == 3
    assert colors["red"] == "red"
    texts = ax.get_legend().get_texts()
    assert [text.get_text() for text in texts] == ["$5 or $6", "fit", "95% prediction", "red"]
    assert not texts[0].get_parse_math()
    (band,) = ax.collections
    assert_allclose(band.get_paths()[0].vertices[1], [0, curve.interval(0, "prediction")[0, 0]])


def test_diagnostics_name_the_worst_rows(rng):
    x = pd.Series(np.arange(30.0), [f"run {i}" for i in range(30)])
    y = x + rng.normal(size=30) + 50 * (x == 28)
    fit = fastreg.ols(x, y)
    panels = fit.plot_diagnostics(x, y).axes
    assert all("run 28" in [text.get_text() for text in ax.texts] for ax in panels)
    assert_array_equal(panels[3].lines[0].get_ydata(), fit.influence(x, y).cooks)


x, y = np.arange(12.0) // 2, np.array([0, 1, 5, 4, 8, 9, 9, 8, 6, 5, 0, 1.0])
LINE, ARCH = fastreg.ols(x, y), fastreg.polynomial(x, y, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ARCH.inverse(3), "not monotone over the data: it turns near 2.5"),
        (lambda: fastreg.ols(x, 0 * x + 3).inverse(3), "it is level"),
        (lambda: fastreg.ols(np.c_[x, y], y).inverse(3), "one numeric variable"),
        (lambda: fastreg.polynomial(np.c_[x, y], y, 1).derivative([[1, 2]]), "one numeric"),
        (lambda: fastreg.ols(x, y, absorb=x > 2).derivative(1), "no fixed effects"),
        (lambda: fastreg.ols(x, x, weights=x + 1).inverse(3), "needs weights="),
        (lambda: LINE.inverse(3, level=95), "level must be"),
        (lambda: LINE.inverse([[1, 2]]), "one column of readings"),
        (lambda: LINE.derivative(1, -1), "order"),
        (lambda: LINE.derivative(np.inf), "infinite"),
        (lambda: LINE.plot(x, y, band="both"), "band must be"),
        (lambda: LINE.lack_of_fit(x[1:], y[1:]), "12 were fitted"),
        (lambda: LINE.lack_of_fit(x, y + 1), "do not have the fit's RSS"),
        (lambda: fastreg.ols(x[::2], y[::2]).lack_of_fit(x[::2], y[::2]), "needs replicates"),
        (lambda: fastreg.polynomial(x, y, 5).lack_of_fit(x, y), "cannot lack fit"),
        (lambda: fastreg.polynomial(x, y, 3, through=([1, 2, 1], [0, 0, 1])), "points 0, 2 of"),
        (lambda: fastreg.polynomial(x, y, 1, through=([0, 1, 2], [0, 0, 1])), "contradict"),
        (lambda: fastreg.polynomial(x, y, 2, through=([1, 2], [0])), "as many numbers"),
        (lambda: fastreg.polynomial(x, y, 2, through=(1, np.nan)), "finite"),
        (lambda: fastreg.polynomial(x, y, 2, through=3), "a pair"),
        (lambda: fastreg.polynomial(x, y, "auto", through=(0, 0)), "given degree"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize(("origin", "degree"), [(0, 2), (1990, 3), (1990, 8)])
def test_a_pin_at_the_origin_fixes_the_intercept(origin, degree):
    x = origin + np.arange(30.0)
    fit = fastreg.polynomial(x, np.sin(x / 5), degree, through=([0, x[9]], [0, 1]))
    assert_allclose([fit.coef[0], *fit.predict([0, x[9]])], [0, 0, 1], atol=1e-11)
    assert fit.stderr[0] == 0
    assert fit.coef[0] == 0 or degree == 8
    assert np.isnan(fit.pvalues[0])


def test_pins_keep_their_digits_on_skewed_x(rng):
    x, y = np.geomspace(1e-4, 1e4, 33), rng.normal(size=33)
    fit = fastreg.polynomial(x, y, 4, through=(x[16], 0))
    powers = fractions(x)[:, None] ** np.arange(1, 5)
    assert solve(powers - powers[16], y, intercept=False).error(fit.coef[1:]) < 1e-13


def test_compare_needs_the_larger_fits_pins():
    x = np.arange(10.0)

    def fit(degree, **options):
        return fastreg.polynomial(x, x + np.sin(x), degree, **options)

    for smaller in fit(1), fit(2, through=(0, 5)):
        for larger in fit(4, through=(0, 0)), fit(4, intercept=False):
            with pytest.raises(ValueError, match="not nested: the larger one has a pin"):
                smaller.compare(larger)
    want = fit(1, intercept=False).compare(fit(4, intercept=False)).statistic
    assert_allclose(fit(1, intercept=False).compare(fit(4, through=(0, 0))).statistic, want)
    assert fit(2, through=([0, 1], [0, 2])).compare(fit(4, through=(1, 2))).df == (3, 6)


def test_rounding_is_no_lack_of_fit():
    x = np.repeat(np.arange(5.0), 2)
    assert np.isnan(fastreg.ols(x, 0.1 * x).lack_of_fit(x, 0.1 * x).pvalue)


def test_inverse_reaches_a_turn_at_the_end_of_the_data():
    x = np.arange(20.0)
    assert_allclose(fastreg.polynomial(x, x * x, 2).inverse([0, 4])[:, 0], [0, 2], atol=1e-7)
