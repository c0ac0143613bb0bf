import numpy as np
import polars as pl
import polars_ds as pds
import pytest
from outside_build import build_package
from problems import linear

import fastreg


def frame_of(X, y):
    return pl.DataFrame({f"x{j}": column for j, column in enumerate(X.T)} | {"y": y})


@pytest.mark.parametrize(("n", "m", "p"), [(100_000, 30, 4), (20_000, 77, 7)])
def test_stacked(race, n, m, p):
    X, y = linear(n * m, p)
    X, y = X.reshape(n, m, p), y.reshape(n, m)
    peers = {
        "batched solve": (lambda: np.linalg.solve(X.mT @ X, X.mT @ y[..., None]), 2),
        "lstsq loop": (lambda: [np.linalg.lstsq(a, b) for a, b in zip(X, y, strict=True)], 50),
    }
    race(lambda: fastreg.stacked(X, y), peers)


@pytest.mark.parametrize("keys", ["integers", "text"])
def test_grouped(race, rng, keys):
    X, y = linear(1_000_000, 4)
    by = pl.Series("by", rng.integers(0, 10_000, len(y)), pl.Int64).cast(
        pl.String if keys == "text" else pl.Int64
    )
    frame, fit = (
        frame_of(X, y).with_columns(by),
        pds.lin_reg("x0", "x1", "x2", "x3", target="y", add_bias=True),
    )
    peer = (lambda: frame.group_by("by").agg(fit), 5 if keys == "integers" else None)
    race(lambda: fastreg.grouped(X, y, by), {"polars-ds": peer})


@pytest.mark.parametrize("window", [250, 20, 50_000])
def test_rolling(race, window):
    X, y = linear(1_000_000, 4)
    frame, fit = (
        frame_of(X, y),
        pds.rolling_lin_reg("x0", "x1", "x2", "x3", target="y", window_size=window, add_bias=True),
    )
    race(lambda: fastreg.rolling(X, y, window), {"polars-ds": (lambda: frame.select(fit), 4)})


def test_from_cython(race, tmp_path):
    """10,000 solves a call."""
    outside, (X, y) = build_package("outside", tmp_path), linear(30, 4, "F")
    workspace, design = (
        np.empty(outside.workspace_size(30, 4)),
        np.asfortranarray(np.c_[np.ones(30), X]),
    )
    peer = (lambda: outside.solve_by_dgels(design, y, 10_000), 2)
    race(lambda: outside.solve(X, y, workspace, repeats=10_000), {"dgels": peer})
