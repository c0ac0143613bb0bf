"""Inputs that nothing was tuned on. Nothing may be slower than the safe peer that it replaces."""

import numpy as np
import pandas as pd
import pwlf
import pytest
from children import LONG_CALLS, interrupt
from numpy.polynomial import Polynomial
from problems import linear
from sklearn import linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer
from timing import best_time

import fastreg
import fastreg.sklearn

SIZES = [(17, 3), (3001, 13), (400_003, 29)]
FORMS = {
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1],
    "float32": lambda X: X.astype("f4", order="F"),
    "int8": lambda X: (9 * X).astype("i1"),
    "int64": lambda X: (9 * X).astype("i8"),
    "bool": lambda X: X > 0,
    "swapped": lambda X: X.astype(">f8"),
    "frame": pd.DataFrame,
    "list": np.ndarray.tolist,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("m", "p"), SIZES)
def test_forms(race, m, p, form):
    X, y = linear(m, p)
    X = FORMS[form](X - X.mean(axis=0))
    safe = linear_model.LinearRegression().fit if form == "frame" else np.linalg.lstsq
    race(lambda: fastreg.ols(X, y), {"safe": (lambda: safe(X, y), 1)})


@pytest.mark.parametrize(("m", "p"), SIZES)
def test_gaps_and_weights_on_one_thread(race, rng, m, p):
    (X, y), weights = linear(m, p), rng.random(m)
    X[::3, 1] = np.nan

    def safe():
        kept = np.isfinite(X).all(axis=1)
        return np.linalg.lstsq(X[kept] * (root := np.sqrt(weights[kept]))[:, None], y[kept] * root)

    with fastreg.threads(1):
        race(lambda: fastreg.ols(X, y, weights=weights, missing="drop"), {"lstsq": (safe, 1)})


@pytest.mark.parametrize("k", [3, 40, 1000])
@pytest.mark.parametrize(("m", "p"), [(17, 3), (3001, 13), (30_011, 29)])
def test_targets(race, rng, m, p, k):
    X, y = rng.standard_normal((m, p)), rng.standard_normal((m, k))
    race(lambda: fastreg.lstsq(X, y), {"lstsq": (lambda: np.linalg.lstsq(X, y), 1)})


def pipeline(transformer):
    return make_pipeline(transformer, linear_model.LinearRegression()).fit


def looped(X, y, slices):
    return [np.linalg.lstsq(X[rows], y[rows]) for rows in slices]


PAIRS = {
    "orthogonal": (
        lambda X, y: fastreg.orthogonal(X[:, 0], y, 4),
        lambda X, y: Polynomial.fit(X[:, 0], y, 4),
    ),
    "basis": (
        lambda X, y: fastreg.OrthogonalBasis(X[:, 0], 4)(X[:, 0]),
        lambda X, y: np.linalg.qr(np.vander(X[:, 0], 5)),
    ),
    "polyfit": (
        lambda X, y: fastreg.polyfit(X[:, 0], y, 4, w=y, cov=True),
        lambda X, y: np.polyfit(X[:, 0], y, 4, w=y, cov=True),
    ),
    "polyfit full": (
        lambda X, y: fastreg.polyfit(X[:, 0], y, 4, full=True),
        lambda X, y: np.polyfit(X[:, 0], y, 4, full=True),
    ),
    "knots": (
        lambda X, y: fastreg.piecewise(X[:, 0], y, knots=[0.1]),
        lambda X, y: pwlf.PiecewiseLinFit(X[:, 0], y).fit_with_breaks([-9, 0.1, 9]),
    ),
    "grouped": (
        lambda X, y: fastreg.grouped(X, y, np.arange(len(y)) % 3),
        lambda X, y: looped(X, y, [np.arange(len(y)) % 3 == g for g in range(3)]),
    ),
    "stacked": (
        lambda X, y: fastreg.stacked(X, np.array([y] * 5)),
        lambda X, y: looped(X, y, [slice(None)] * 5),
    ),
    "descent": (fastreg.sklearn.GradientDescentRegressor().fit, linear_model.SGDRegressor().fit),
    "surface estimator": (
        fastreg.sklearn.PolynomialRegression().fit,
        pipeline(PolynomialFeatures()),
    ),
    "piecewise estimator": (
        fastreg.sklearn.PiecewiseRegression(knots=[0.1]).fit,
        lambda X, y: pipeline(SplineTransformer(3, 1))(X[:, :1], y),
    ),
}


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("m", [23, 3001, 400_003])
def test_functions(race, m, name):
    (X, y), (ours, safe) = linear(m, 3), PAIRS[name]
    X -= X.mean(axis=0)
    race(lambda: ours(X, y), {"safe": (lambda: safe(X, y), 1)})


@pytest.mark.parametrize(
    "fit",
    [
        fastreg.ols,
        lambda X, y: fastreg.polynomial(X[:, 0], y, 7),
        lambda X, y: fastreg.rolling(X, y, 99),
    ],
    ids=["ols", "polynomial", "rolling"],
)
def test_ten_times_the_rows(report, fit):
    X, y = linear(30_000_000, 5)
    ratio = best_time(lambda: fit(X, y)) / best_time(lambda: fit(X[:3_000_000], y[:3_000_000]))
    report(f"{ratio:10.1f} times the time (target 11)")
    assert ratio <= 25  # past the noise of page faults, and well short of quadratic


GROWING = {
    "ridge": lambda X, y: fastreg.ridge(X, y, [1, 10, 100]),
    "bounds": lambda X, y: fastreg.ols(X, y, bounds=(0, 1)),
    "HAC": lambda X, y: fastreg.ols(X, y, cov=fastreg.HAC(8)),
    "clusters": lambda X, y: fastreg.ols(X, y, cov=fastreg.Cluster(np.arange(len(y)) % 999)),
    "spline": lambda X, y: fastreg.spline(X[:, 0], y, knots=np.linspace(*X[:2, 0], 20)),
    "spline at quantiles": lambda X, y: fastreg.spline(X[:, 0], y, n_knots=20),
    "pins": lambda X, y: fastreg.polynomial(X[:, 0], y, 3, through=(0, 0)),
}


def growth(call):
    X, y = linear(10_000_000, 3)
    return best_time(lambda: call(X, y)) / best_time(lambda: call(X[:1_000_000], y[:1_000_000]))


@pytest.mark.parametrize("name", GROWING)
def test_growth(report, name):
    report(f"{(ratio := growth(GROWING[name])):10.1f} times the time (target 11)")
    assert ratio <= 25


@pytest.mark.parametrize("kind", ["jumps", "covariates"])
def test_growth_of_searches(report, kind):
    """They sort x and read the rows in that order, which leaves the cache between these sizes."""

    def search(X, y):
        options = {"jumps": True} if kind == "jumps" else {"covariates": X[:, 1:]}
        fastreg.piecewise(X[:, 0], y, n_knots=1, **options)

    ours, floor = growth(search), growth(lambda X, y: X[X[:, 0].argsort()])
    report(f"{ours:10.1f} times the time (target 11; sorting the rows, {floor:.1f})")
    assert ours <= 2 * floor


def test_ctrl_c(report):
    delays = [interrupt(call)[1] for call in LONG_CALLS]
    report(f"{max(delays):10.2f} s to stop at worst (limit 1): {LONG_CALLS[np.argmax(delays)]}")
    assert max(delays) < 1
