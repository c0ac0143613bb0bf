"""Factors of 300 and 30 levels beside 5 numeric columns, as a frame and as a sparse matrix."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.preprocessing import OneHotEncoder

import fastreg
from fastreg.sklearn import LinearRegression

LEVELS = {"firm": 300, "year": 30}


def table(m=1_000_000):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"x{j}": rng.standard_normal(m) for j in range(5)})
    y = X.to_numpy().sum(axis=1) + rng.standard_normal(m)
    for name, n in LEVELS.items():
        codes = rng.integers(0, n, m)
        X[name] = pd.Categorical.from_codes(codes, [f"{name}{j:03}" for j in range(n)])
        y += rng.standard_normal(n)[codes]
    return X, y


def one_hot(drop_first):
    X, y = table()
    blocks = [
        sparse.eye_array(n, format="csr")[X[name].cat.codes.to_numpy()][:, drop_first:]
        for name, n in LEVELS.items()
    ]
    return sparse.hstack([sparse.csr_array(X.iloc[:, :5].to_numpy()), *blocks], "csr"), y


def with_tabmat(X, y):
    import tabmat

    ones = np.ones(len(y))
    numbers = tabmat.DenseMatrix(np.vstack([ones, X.iloc[:, :5].to_numpy().T]).T)
    factors = [tabmat.CategoricalMatrix(X[name], drop_first=True) for name in LEVELS]
    design = tabmat.SplitMatrix([numbers, *factors])
    return np.linalg.solve(design.sandwich(ones), design.transpose_matvec(y))


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_factors(race, library):
    X, y = table()
    given = {"pandas": pd.DataFrame, "polars": pl.from_pandas, "pyarrow": pa.table}[library](X)
    race(lambda: fastreg.ols(given, y), {"tabmat": (lambda: with_tabmat(X, y), 2)})


@pytest.mark.parametrize("drop_first", [0, 1])
def test_one_hot(race, drop_first):
    X, y = one_hot(drop_first)
    peer = (lambda: linear_model.LinearRegression().fit(X, y), 3)
    race(lambda: LinearRegression().fit(X, y), {"scikit-learn": peer})


@pytest.mark.parametrize("n_levels", [400, 3000])
def test_skewed_one_hot(race, rng, n_levels):
    """scikit-learn iterates, and stops early by default."""
    keys = rng.zipf(1.3, (50_000, 2)) % [n_levels, n_levels // 6]
    X = OneHotEncoder().fit_transform(keys)
    y = X @ rng.standard_normal(X.shape[1]) + rng.standard_normal(len(keys))
    peers = {
        "scikit-learn": (lambda: linear_model.LinearRegression().fit(X, y), 1),
        "with tol=1e-12": (lambda: linear_model.LinearRegression(tol=1e-12).fit(X, y), 1),
    }
    race(lambda: LinearRegression().fit(X, y), peers)


@pytest.mark.parametrize(
    ("data", "call"), [("table()", "fastreg.ols"), ("one_hot(0)", "LinearRegression().fit")]
)
def test_memory_of_factors(added_memory, data, call):
    added_memory(f"from bench_factors import *; X, y = {data}", f"{call}(X, y)", 30)
