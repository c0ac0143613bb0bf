import numpy as np
import pytest
from scipy.interpolate import BSpline, make_lsq_spline

import fastreg


def problem(rng, n_knots):
    x, knots = np.sort(rng.uniform(0, 10, 1_000_000)), np.linspace(0, 10, n_knots + 2)[1:-1]
    return x, np.sin(x) + rng.standard_normal(len(x)), knots, np.r_[[x[0]] * 4, knots, [x[-1]] * 4]


@pytest.mark.parametrize("order", ["sorted", "unsorted"])
@pytest.mark.parametrize("n_knots", [10, 200])
def test_spline(race, rng, n_knots, order):
    """SciPy needs sorted points, and gets them either way."""
    x, y, knots, padded = problem(rng, n_knots)
    rows = slice(None) if order == "sorted" else rng.permutation(len(x))
    ours = x[rows], y[rows]
    peer = (lambda: make_lsq_spline(x, y, padded, method="norm-eq"), 5 if order == "sorted" else 3)
    race(lambda: fastreg.spline(*ours, knots=knots), {"make_lsq_spline": peer})


@pytest.mark.parametrize("order", ["sorted", "unsorted"])
@pytest.mark.parametrize("n_knots", [10, 1000])
def test_spline_predict(race, rng, n_knots, order):
    x, y, knots, _ = problem(rng, n_knots)
    fit, x = fastreg.spline(x, y, knots=knots), x if order == "sorted" else rng.permutation(x)
    curve = fit.to_scipy()
    race(lambda: fit.predict(x), {"BSpline": (lambda: curve(x), 2)})


def test_spline_by_spans(race, rng):
    """Against the general kernel for sparse rows, which is given its design matrix for free."""
    x, y, knots, padded = problem(rng, 200)
    design = BSpline.design_matrix(x, padded, 3)
    peer = (lambda: fastreg.ols(design, y, intercept=False), None)
    race(lambda: fastreg.spline(x, y, knots=knots), {"sparse ols": peer})


@pytest.mark.parametrize("n_knots", [10, 200])
def test_spline_memory(added_memory, n_knots):
    added_memory(
        f"x, y = rng.random((2, 10_000_000)); knots = np.linspace(0.01, 0.99, {n_knots})",
        "fastreg.spline(x, y, knots=knots)",
        20,
    )
