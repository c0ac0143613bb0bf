"""Summaries and plots."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastreg

HOSTILE = r"<img src=x> $\frac{$"


@pytest.fixture(autouse=True)
def figures_closed():
    yield
    plt.close("all")


@pytest.fixture
def data(rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (60, 3)), columns=[HOSTILE, "b", "c"])
    return X, (1 - X[HOSTILE] ** 2 - X.b**2 + rng.standard_normal(60) / 20).rename(HOSTILE + "y")


def test_summary_holds_the_figures(data):
    fit = fastreg.ols(*data, cov="HC1")
    text = str(fit.summary())
    row = next(line for line in text.splitlines() if line.startswith("b "))
    figures = [fit.coef[2], fit.stderr[2], fit.tvalues[2], fit.pvalues[2], *fit.conf_int()[2]]
    assert_allclose(np.array(row.split()[1:], float), figures, rtol=1e-3)
    assert all(
        word in text for word in ("HC1", "60 observations", "F(3, 56)", f"AIC {fit.aic:.4f}")
    )


def test_names_stay_text_in_html(data):
    X, y = data
    fit = fastreg.ols(X, y)
    for shown in (
        fit,
        fit.summary(),
        fit.anova(),
        fastreg.gradient_descent(X, y),
        fastreg.piecewise(X[HOSTILE], y, n_knots=1),
    ):
        assert "<img" not in shown._repr_html_()
        assert "&lt;img src=x&gt;" in shown._repr_html_()


def test_curve_band_and_knots(data):
    x, y = data[0][HOSTILE], data[1]
    fit = fastreg.piecewise(x, y, n_knots=2)
    ax = fit.plot(x, y)
    ax.figure.canvas.draw()  # fails if a name is read as mathematics
    points, curve, *knots = ax.lines
    assert_allclose(points.get_xydata(), np.c_[x, y])
    assert_allclose(curve.get_ydata(), fit.predict(curve.get_xdata()))
    assert_allclose([line.get_xdata()[0] for line in knots], fit.knots)
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert_allclose(band.max(), fit.interval(curve.get_xdata()).max())
    assert ax.get_xlabel() == HOSTILE


def test_datetimes_and_gaps():
    x = pd.Series(pd.date_range("2024-01-01", periods=30, tz="UTC")).mask(lambda t: t.index == 3)
    y = abs(np.arange(30) - 9.5)
    ax = fastreg.piecewise(x, y, n_knots=1, missing="drop").plot(x, y)
    ax.figure.canvas.draw()
    assert ax.lines[1].get_xdata()[0] == np.datetime64("2024-01-01")


def test_surface(data):
    X, y = data
    fit = fastreg.polynomial(X[[HOSTILE, "b"]], y, 2)
    ax = fit.plot(X, y, ax=plt.gca())
    ax.figure.canvas.draw()
    assert_allclose(ax.lines[-1].get_xydata()[0], fit.stationary_point().location)
    assert ax.lines[-1].get_label() == "maximum"


def test_observed_against_fitted_and_diagnostics(data):
    X, y = data
    fit = fastreg.ols(X, y)
    assert_allclose(fit.plot(X, y).lines[0].get_xydata(), np.c_[fit.predict(X), y])
    residuals, normal, leverage, _ = (
        ax.lines[0].get_xydata() for ax in fit.plot_diagnostics(X, y).axes
    )
    assert_allclose(residuals[:, 1], fit.residuals(X, y))
    assert_allclose(normal[:, 1], np.sort(fit.influence(X, y).studentized))
    assert_allclose(leverage[:, 0].sum(), 4)


def test_descent(data):
    fit = fastreg.gradient_descent(data[0].b, data[1])
    assert_allclose(fit.plot_loss().lines[0].get_ydata(), fit.loss_history)
    assert not fit.plot(*data).collections


def test_plot_needs_every_target(data):
    x, y = data[0].b, np.asarray(data[1])
    with pytest.raises(ValueError, match="y has 1 columns but the fit has 2"):
        fastreg.ols(x, np.c_[y, -y]).plot(x, y, target=1)
