"""Hard series, and the single fits that each of many fits must equal."""

import warnings

import numpy as np
from numpy.testing import assert_allclose

import fastreg


def assert_fresh(fits, i, X, y, intercept=True, weights=None):
    with warnings.catch_warnings(action="ignore", category=fastreg.RankWarning):
        want = fastreg.ols(X, y, intercept=intercept, weights=weights, missing="drop")
    assert (fits.rank[i], fits.n_obs[i], fits.ok[i]) == (want.rank, want.n_obs, not want.aliased)
    if want.aliased:
        assert np.isnan([*fits.coef[i], *fits.stderr[i], fits.rss[i], fits.r2[i]]).all()
        return
    sizes = want._solution.sizes[: want.rank] / want._solution.scale[: want.rank]
    assert np.hypot.reduce((fits.coef[i] - want.coef) * sizes) <= 2e-13 * np.hypot.reduce(
        want.coef * sizes
    )
    if want.cond < 1e6 and want.r2 < 1 - 1e-15:
        for name in ("stderr", "rss", "r2"):
            assert_allclose(
                getattr(fits, name)[i], getattr(want, name), rtol=1e-7, atol=1e-12 * (name == "r2")
            )


def series(rng, kind, m):
    X = rng.standard_normal((m, 2))
    y = X @ [1, 2] + rng.standard_normal(m)
    if kind == "timestamps":
        X[:, 0] = 1.7e9 + np.arange(m)
    elif kind == "spikes":
        X[::91, 0], y[50], X[200, 1], X[264, 1] = 1e9, 1e12, 1e300, -1e20
    elif kind == "flat stretch":
        X[100:300, 1] = 0.1
    elif kind == "collinear":
        X[:, 1] = X[:, 0] + np.geomspace(1e-12, 1, m) * X[:, 1]
    elif kind == "tiny":
        X, y = X * 1e-200, y * 1e-150
    elif kind == "perfect":
        y = X @ [1, 2]
    elif kind == "gaps":
        X[rng.random(m) < 0.2, 0] = y[120:200] = np.nan
    return X, y


KINDS = ["plain", "timestamps", "spikes", "flat stretch", "collinear", "tiny", "perfect", "gaps"]


def fresh(X, y, degree=None, **options):
    with warnings.catch_warnings(action="ignore", category=fastreg.RankWarning):
        if degree is None:
            return fastreg.ols(X, y, missing="drop", **options)
        return fastreg.polynomial(X, y, degree, missing="drop", **options)


def window_of(i, keys, on, length):
    return np.flatnonzero((np.arange(len(on)) <= i) & (keys == keys[i]) & (on > on[i] - length))
