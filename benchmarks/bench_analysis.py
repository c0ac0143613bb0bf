import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from problems import linear
from sklearn import linear_model
from timing import best_time

import fastreg
import fastreg.sklearn


@pytest.mark.parametrize(("cov", "target"), [("classical", 80), ("HC3", 25)])
def test_summary(race, cov, target):
    X, y = linear(1_000_000, 20)
    design, cov_type = sm.add_constant(X), cov.replace("classical", "nonrobust")
    peer = (lambda: str(sm.OLS(y, design).fit(cov_type=cov_type).summary()), target)
    race(lambda: str(fastreg.ols(X, y, cov=cov).summary()), {"statsmodels": peer})


@pytest.mark.parametrize("n_clusters", [1000, 50_000])
def test_clustered(race, rng, n_clusters):
    X, y = linear(1_000_000, 5)
    design, keys = sm.add_constant(X), rng.integers(n_clusters, size=len(y))
    peer = (lambda: sm.OLS(y, design).fit(cov_type="cluster", cov_kwds={"groups": keys}).bse, 25)
    race(lambda: fastreg.ols(X, y, cov=fastreg.Cluster(keys)).stderr, {"statsmodels": peer})


def test_newey_west(race):
    X, y = linear(1_000_000, 5)
    design = sm.add_constant(X)
    peer = (lambda: sm.OLS(y, design).fit(cov_type="HAC", cov_kwds={"maxlags": 8}).bse, 25)
    race(lambda: fastreg.ols(X, y, cov=fastreg.HAC(8)).stderr, {"statsmodels": peer})


def test_a_million_clusters(report, rng):
    X, y = rng.random((10_000_000, 5)), rng.random(10_000_000)
    cov = fastreg.Cluster(rng.permutation(np.arange(len(y)) // 10))
    seconds = best_time(lambda: fastreg.ols(X, y, cov=cov))
    report(f"{seconds:10.2f} s (limit 1)")
    assert seconds < 1


def test_clustered_memory(added_memory):
    setup = "X = rng.random((10**6, 6)); cov = fastreg.Cluster(rng.integers(50_000, size=10**6))"
    added_memory(setup, "fastreg.ols(X[:, 1:], X[:, 0], cov=cov)", 20)


@pytest.mark.parametrize(("m", "p", "target"), [(1_000_000, 20, 20), (1000, 10, 3)])
def test_estimator(race, m, p, target):
    X, y = linear(m, p)
    peer = (lambda: linear_model.LinearRegression().fit(X, y), target)
    race(lambda: fastreg.sklearn.LinearRegression().fit(X, y), {"scikit-learn": peer})


@pytest.mark.parametrize(
    "make", [pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "pyarrow"]
)
def test_frame(race, make):
    X, y = linear(1_000_000, 20, "F")
    frame = make({f"c{j}": X[:, j].copy() for j in range(20)})
    race(lambda: fastreg.ols(frame, y), {"array": (lambda: fastreg.ols(X, y), 1 / 1.3)})


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frame_memory(added_memory, library):
    setup = (
        f"import {library} as lib; "
        "X = lib.DataFrame({str(j): rng.random(10**6) for j in range(20)}); "
        "y = rng.random(10**6); fastreg.ols(X[:99], y[:99])"
    )
    added_memory(setup, "fastreg.ols(X, y, cov='HC3')", 20)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("m", "p"), [(1_000_000, 20), (5_000_000, 3), (200_000, 101)])
def test_linear_predict(race, m, p, order):
    X, y = linear(m, p, order)
    fit = fastreg.ols(X, y)
    race(lambda: fit.predict(X), {"X @ w + b": (lambda: X @ fit.coef[1:] + fit.coef[0], 1)})


@pytest.mark.parametrize("kind", ["plot", "plot_diagnostics"])
def test_million_points_drawn(report, kind):
    X, y = linear(1_000_000, 1)
    draw = getattr(fastreg.polynomial(X, y, 3), kind)
    seconds = best_time(lambda: draw(X, y).figure.savefig(io.BytesIO()))
    report(f"{seconds:10.2f} s (limit 2)")
    assert seconds < 2


def test_import(report):
    script = "import scipy.linalg, time; t = time.time(); import fastreg; print(time.time() - t)"
    seconds = min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(5))
    report(f"{seconds * 1e3:10.1f} ms after scipy.linalg (target 50)")
    assert seconds < 0.1
