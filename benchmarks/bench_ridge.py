import numpy as np
import pytest
from problems import linear
from sklearn.linear_model import Ridge, RidgeCV

import fastreg
import fastreg.sklearn

ALPHAS = np.geomspace(1e-3, 1e6, 20)


@pytest.mark.parametrize(
    ("m", "p", "target"), [(1_000_000, 20, 10), (100, 5, 1), (600, 2000, 1), (100, 50_000, 1)]
)
def test_ridge(race, m, p, target):
    X, y = linear(m, p)
    race(lambda: fastreg.ridge(X, y), {"Ridge": (lambda: Ridge().fit(X, y), target)})


def test_leave_one_out(race):
    X, y = linear(1_000_000, 20)
    race(lambda: fastreg.ridge(X, y, ALPHAS), {"RidgeCV": (lambda: RidgeCV(ALPHAS).fit(X, y), 30)})


def test_penalised_windows(race):
    X, y = linear(200_000, 3)
    race(
        lambda: fastreg.rolling(X, y, 60, alpha=1),
        {"no penalty": (lambda: fastreg.rolling(X, y, 60), 0.7)},
    )


def test_leave_one_out_memory(added_memory):
    setup = "X = rng.random((10**6, 20)); y = rng.random(10**6)"
    added_memory(setup, "fastreg.ridge(X, y, [2.0**i for i in range(20)])", 10)


@pytest.mark.parametrize(("m", "p"), [(50, 200), (50, 500), (200, 400), (500, 500), (600, 2000)])
def test_leave_one_out_of_few_rows(race, m, p):
    X, y = linear(m, p)
    race(lambda: fastreg.ridge(X, y, ALPHAS), {"RidgeCV": (lambda: RidgeCV(ALPHAS).fit(X, y), 1)})


@pytest.mark.parametrize(("m", "p"), [(100, 2000), (300, 1000)])
def test_wide_positive_ridge(race, m, p):
    (X, y), ours, theirs = linear(m, p), fastreg.sklearn.Ridge(positive=True), Ridge(positive=True)
    race(lambda: ours.fit(X, y), {"Ridge": (lambda: theirs.fit(X, y), 1)})
