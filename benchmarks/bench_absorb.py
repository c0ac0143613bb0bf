import numpy as np
import pandas as pd
import pyfixest
import pytest
from problems import linear

import fastreg


def panel(rng, m, n_firms):
    X, y = linear(m, 5)
    keys = pd.DataFrame({"firm": rng.integers(0, n_firms, m), "year": rng.integers(1990, 2020, m)})
    return X, y + np.sin(keys.firm.to_numpy()), keys


@pytest.mark.parametrize("order", ["by firm", "shuffled"])
def test_absorb(race, rng, order):
    X, y, keys = panel(rng, 1_000_000, 50_000)
    keys = keys.sort_values("firm", ignore_index=True) if order == "by firm" else keys
    table = keys.assign(y=y, **{f"x{j}": column for j, column in enumerate(X.T)})
    formula = "y ~ x0 + x1 + x2 + x3 + x4 | firm + year"
    race(
        lambda: fastreg.ols(X, y, absorb=keys, cov=fastreg.Cluster(keys.firm)),
        {"pyfixest": (lambda: pyfixest.feols(formula, table, vcov={"CRV1": "firm"}), 15)},
    )


def test_a_million_levels(race, rng):
    large, small = panel(rng, 10_000_000, 1_000_000), panel(rng, 1_000_000, 100_000)
    race(
        lambda: fastreg.ols(*large[:2], absorb=large[2]),
        {"a tenth of them": (lambda: fastreg.ols(*small[:2], absorb=small[2]), 1 / 11)},
    )


def test_absorbing_memory(added_memory):
    """Indexes for two keys and the clusters, and two tables of 16 numbers for each firm."""
    setup = (
        "X = rng.random((10**6, 5)); y = rng.random(10**6); "
        "keys = [rng.integers(0, n, 10**6) for n in (50_000, 30)]"
    )
    added_memory(setup, "fastreg.ols(X, y, absorb=keys, cov=fastreg.Cluster(keys[0]))", 55)
