"""One 30 × 4 solve with an intercept, from compiled code. A call makes 1,000 of them."""

import numba
import numpy as np
import pytest
from outside_build import build, build_package, load
from problems import linear

import fastreg.numba

REPEATS = 1000


@numba.njit
def repeat_ols(X, y):
    return sum([fastreg.numba.ols(X, y)[0][0] for _ in range(REPEATS)])


@numba.njit
def repeat_lstsq(design, y):
    return sum([np.linalg.lstsq(design, y)[0][0] for _ in range(REPEATS)])


def with_constant(X, order):
    return np.asarray(np.c_[np.ones(len(X)), X], order=order)


@pytest.mark.parametrize("order", "CF")
def test_from_numba(race, order):
    X, y = linear(30, 4, order)
    design = with_constant(X, order)
    assert repeat_ols(X, y) == pytest.approx(repeat_lstsq(design, y))  # which compiles both
    race(lambda: repeat_ols(X, y), {"lstsq": (lambda: repeat_lstsq(design, y), 3)})


def test_from_c(race, tmp_path):
    """Both take a matrix by columns, and find only the coefficients."""
    build("outside_c", tmp_path / "c")
    in_c, outside = load("in_c", tmp_path / "c"), build_package("outside", tmp_path / "peer")
    (X, y), coef = linear(30, 4, "F"), np.empty(5)
    design = with_constant(X, "F")
    peer = (lambda: outside.solve_by_dgels(design, y, REPEATS), 3)
    race(lambda: in_c.solve(X.T, y, coef, REPEATS), {"dgels": peer})
    assert coef == pytest.approx(outside.solve_by_dgels(design, y, 1))
