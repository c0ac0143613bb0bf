"""Derivatives, calibration, pins and plots of the curves that have knots."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from optimality import exactly, stationary
from oracle import fractions

import fastreg

X = np.arange(11.0)


@pytest.fixture
def ax():
    yield plt.subplots()[1]
    plt.close("all")


@pytest.mark.parametrize("origin", [0, 2000, 1.7e9])
@pytest.mark.parametrize("jumps", [False, True])
def test_a_derivative_is_the_slope_on_the_left(rng, origin, jumps):
    x = X + origin
    fit = fastreg.piecewise(x, rng.normal(size=(11, 2)), knots=x[[3, 7]], jumps=jumps)
    assert_array_equal(fit.derivative(x), fit.slopes.repeat([4, 4, 3], axis=0))
    assert_array_equal(fit.derivative(x, 2), np.zeros((11, 2)))
    assert np.isnan(fit.derivative([np.nan])).all()


def test_derivatives_of_steps_lines_and_covariates(rng):
    y, z = rng.normal(size=(2, 11))
    assert not fastreg.piecewise(X, y, knots=[3], degree=0).derivative(X).any()
    assert_allclose(fastreg.piecewise(X, 3 * X, knots=[]).derivative(X), 3)
    fit = fastreg.piecewise(X, abs(X - 4) + 5 * z, knots=[4], covariates=z)
    assert_allclose(fit.derivative([1, 9], covariates=[0, 7]), [-1, 1])
    with pytest.raises(ValueError, match="inverse needs a fit of one numeric variable"):
        fit.inverse(1)


@pytest.mark.parametrize("degree", [0, 1, 3, 5])
def test_a_splines_derivative_loses_nothing_to_offsets(rng, degree):
    x, y = np.arange(200), rng.integers(0, 99, 200)
    curve = fastreg.spline(x, y, knots=[50, 90, 140], degree=degree).to_scipy()
    times = np.datetime64("2026-01-01", "ms") + x.astype("m8[ms]")
    fit = fastreg.spline(times, y + 1e12, knots=times[[50, 90, 140]], degree=degree)
    for order in range(1, 7):
        want = curve(x + 0.0, order) * 1e3**order
        inside = ~np.isin(x, [50, 90, 140])
        assert_allclose(
            fit.derivative(times, order)[inside], want[inside], 0, 1e-10 * abs(want).max()
        )


@pytest.mark.parametrize("origin", [0, 1.7e9])
@pytest.mark.parametrize("model", [fastreg.piecewise, fastreg.spline])
def test_inverse_meets_the_band(rng, model, origin):
    x = np.linspace(0, 10, 200)
    fit = model(x + origin, x + (x - 4).clip(0) + rng.normal(0, 0.1, 200), knots=[4 + origin])
    readings = np.array([1, 4, 12])
    estimate, low, high = fit.inverse(readings).T
    assert_allclose(fit.predict(estimate), readings, atol=1e-6)
    assert_allclose(fit.interval(low, "prediction")[:, 1], readings, atol=1e-6)
    assert_allclose(fit.interval(high, "prediction")[:, 0], readings, atol=1e-6)


def test_inverse_sees_every_jump():
    rising = fastreg.piecewise(X, X + 3 * (X > 5), knots=[5], jumps=True)
    assert_allclose(rising.inverse([2, 6.5, 12])[:, 0], [2, 5, 9])
    for y in X - 1e-6 * (X > 5), abs(X - 5):
        with pytest.raises(ValueError, match="not monotone over the data: it turns near 5"):
            fastreg.piecewise(X, y, knots=[5], jumps=True).inverse(1)
    with pytest.raises(ValueError, match="it is level"):
        fastreg.piecewise(X, X, knots=[5], degree=0).inverse(1)


@pytest.mark.parametrize("origin", [0, 2000, 1.7e9])
@pytest.mark.parametrize("n_covariates", [0, 2])
@pytest.mark.parametrize("jumps", [False, True])
def test_pins_against_exact_arithmetic(rng, origin, jumps, n_covariates):
    x, knots, xs = (origin + np.array(v) for v in (range(40), [11.5, 25], [0, 30.25]))
    y, z = rng.normal(size=40), rng.normal(size=(40, n_covariates))

    def design(x, z):
        past = x[:, None] - knots
        return np.c_[x, past.clip(0), (past > 0)[:, : 2 * jumps], z]

    fit = fastreg.piecewise(x, y, knots=knots, jumps=jumps, covariates=z, through=(xs, [1, -2]))
    Z, pins = exactly(design(x, z))[0], np.c_[[1, 1], design(xs, 0 * z[:2])]
    want = stationary(Z.T @ Z, Z.T @ fractions(y), pins, np.array([1, -2]))[0]
    assert_allclose(fit.coef, want.astype(float), rtol=1e-12)
    assert fit.df_resid == 42 - len(want)
    assert_array_equal(fit.knots_stderr, [0, 0])
    assert "Active: constraint 0, constraint 1" in str(fit.summary())


def test_pins_at_times_and_on_steps():
    days = pd.Series(X.astype("M8[D]"), name="day")
    fit = fastreg.piecewise(days, X, knots=days[[5]], degree=0, through=(days[:1], [7]))
    assert_allclose(fit.predict(days), [7] * 6 + [8] * 5)
    with pytest.raises(ValueError, match="the pins contradict each other"):
        fastreg.piecewise(X, X, knots=[5], through=([0, 1, 2], [0, 1, 5]))
    with pytest.raises(ValueError, match="through needs given knots"):
        fastreg.piecewise(X, X, n_knots=1, through=(0, 0))


def test_a_streamed_spline_takes_bounds(rng):
    x, y = rng.random(300), rng.normal(size=300)
    total = fastreg.Accumulator(knots=[0.3, 0.6], degree=2, domain=(0, 1)).update(x, y)
    curve = total.fit().to_scipy()
    want = fastreg.nnls(curve.design_matrix(x, curve.t, 2).toarray(), y)[0]
    assert_allclose(total.fit(bounds=(0, None)).coef, want, atol=1e-13)


def test_lack_of_fit_with_covariates(rng):
    x, z, y = np.tile(X, 6), np.arange(66) % 2, rng.normal(size=66)
    fit = fastreg.piecewise(x, y, knots=[4], covariates=z)
    cells = sm.OLS(y, pd.get_dummies(2 * x + z, dtype=float)).fit()
    f, p, _ = cells.compare_f_test(sm.OLS(y, np.c_[x**0, x, (x - 4).clip(0), z]).fit())
    test = fit.lack_of_fit(x, y, covariates=z)
    assert_allclose([test.statistic, test.pvalue], [f, p])


@pytest.mark.parametrize(
    ("model", "knots"), [(fastreg.piecewise, [-3, 0]), (fastreg.spline, [-2.5, 0.5])]
)
def test_a_plot_has_a_gap_at_each_jump(ax, model, knots):
    y = np.repeat([1, 4, 2], [3, 3, 5])
    model(X - 5, y, knots=knots, degree=0).plot(X - 5, y, ax)
    x, curve = ax.lines[1].get_data()
    gaps = np.flatnonzero(np.isnan(curve))
    assert_allclose([curve[gaps - 1], curve[gaps + 1]], [[1, 4], [4, 2]])
    assert_allclose(x[gaps + 1], knots, atol=1e-12)


def test_a_plot_moves_the_points_to_the_covariates_means(rng, ax):
    z = rng.normal(size=11)
    y = abs(X - 4) + 5 * z
    fit = fastreg.piecewise(X, y, knots=[4], covariates=z)
    points, line = fit.plot(X, y, ax, covariates=z).lines[:2]
    assert_allclose(points.get_ydata(), abs(X - 4) + 5 * z.mean())
    assert_allclose(line.get_ydata(), abs(line.get_xdata() - 4) + 5 * z.mean())
    assert len(fit.plot_diagnostics(X, y, covariates=z).axes) == 4


def test_an_aliased_bspline_spoils_only_its_own_stretch():
    with pytest.warns(fastreg.RankWarning):
        fit = fastreg.spline(X, 2 * X, knots=[5.1, 5.2, 5.3], degree=1)
    assert_allclose(fit.derivative([1, 9]), 2)
    with pytest.warns(fastreg.RankWarning, match="cannot predict"):
        assert np.isnan(fit.derivative([5.15])).all()


def test_what_a_plot_says(ax):
    times = pd.Series(pd.date_range("2020", periods=11, freq="h", tz="Asia/Tokyo"), name="t")
    fit = fastreg.ols(times, X % 3)
    assert fit.plot(times, X, ax).get_xlabel() == "t (UTC)"
    with pytest.raises(TypeError, match="weights must be one number"):
        fit.plot(times, X, ax, weights=X)
    with pytest.raises(ValueError, match="no rows to draw"):
        fit.plot([], [], ax)
