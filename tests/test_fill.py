"""What the passes may assume of a filled block, on each route through `fill`."""

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import fractions

import fastreg
from fastreg._data.inputs import observe
from fastreg._native import LINEAR, variant

M = 61


@pytest.fixture
def filled(rig):
    def fill(X, scale, shift, weights=None, missing="raise", extended=False):
        block = rig.Rig(observe(X, np.zeros(M), weights, missing), LINEAR[0], scale, shift)
        block.fill(extended)
        return block.z[0, :, :-1], block.tally

    return fill


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("dtype", "centre"), [("f8", 1e9), ("f4", 1e5), ("i4", 1e9), ("i8", 2**52), ("i8", 2**62)]
)
@pytest.mark.parametrize("route", ["direct", "screened", "restaged", "extended"])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_cell_is_rounded_once(filled, rng, order, dtype, centre, route, weighted):
    X = (np.array(centre, dtype) + rng.normal(0, 999, (M, 3)).astype(dtype)).copy(order)
    scale = np.full(4, 0.5) if variant == "baseline" else rng.uniform(0.5, 1, 4)
    shift, roots = scale * centre, 2.0 ** rng.integers(-2, 2, M) if weighted else np.ones(M)
    shift[-1] = 1e200 if route == "restaged" else 0  # its square looks like an infinite cell's
    missing = "raise" if route == "direct" else "drop"
    got, _ = filled(X, scale, shift, roots**2 if weighted else None, missing, route == "extended")
    want = np.array(X.tolist(), object) if dtype == "i8" else fractions(X.astype(float))
    want = (want * fractions(scale[:3]) - fractions(shift[:3])).astype(float)
    assert_array_equal(got, want * roots[:, None])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("missing", ["raise", "drop"])
@pytest.mark.parametrize("extended", [False, True])
@pytest.mark.parametrize("row", [0, M - 1])
@pytest.mark.parametrize("cell", [2**53 - 1, 2**53, 2**53 + 1, -(2**53) - 1, -(2**63), 2**63 - 1])
def test_cells_are_exact_or_flagged(filled, rng, order, missing, extended, row, cell):
    X = rng.integers(-(2**53), 2**53, (M, 3)).copy(order)
    X[row, 1] = cell
    got, tally = filled(X, np.full(4, 4.0), np.zeros(4), None, missing, extended)
    assert_array_equal(got, 4 * X.astype(float))
    assert tally["has_low_words"] == (float(cell) != cell)


def test_what_lies_under_a_gap_has_no_low_words(filled):
    gaps = np.arange(M) == 9
    x = np.where(gaps, 2**62 + 1, 2**62)
    for X in (pa.array(x, mask=gaps), np.ma.masked_array(x, gaps)):
        assert not filled(X, np.ones(2), np.zeros(2), missing="drop")[1]["has_low_words"]


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("unit", [1, 1e170, 4e307])
@pytest.mark.parametrize("weighted", [False, True])
def test_dropping_is_deleting(rng, k, unit, weighted):
    X, y = unit * rng.uniform(-4, 4, (5001, 3)), unit * rng.uniform(-1, 1, (5001, k))
    weights = rng.integers(0, 4, 5001) / 4 if weighted else np.ones(5001)
    X[rng.random(X.shape) < 0.02], y[::17], y[1000:2500] = np.nan, np.nan, np.nan
    weights[::31] = np.nan if weighted else 1
    kept = np.isfinite(np.c_[X, y, weights]).all(axis=1)
    fit = fastreg.ols(X, y, weights=weights if weighted else None, missing="drop")
    want = fastreg.ols(X[kept], y[kept], weights=weights[kept])
    assert_allclose(fit.coef, want.coef, rtol=1e-11)
    assert (fit.n_obs, fit.n_dropped) == (want.n_obs, np.count_nonzero(weights[~kept]))


@pytest.mark.parametrize("row", [0, 2077, 5000])
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([np.nan, np.inf, 0, 0, 1], "X, column 1, is infinite"),
        ([-np.inf, np.nan, 0, 0, 0], "X, column 0, is infinite"),
        ([np.nan, 0, 0, np.inf, 1], "y, column 1, is infinite"),
        ([np.nan, 0, 0, 0, np.inf], "weights is infinite"),
        ([np.nan, 0, 0, 0, -1], "weights is negative"),
        ([0, 0, 0, np.nan, 1], "y, column 1, is missing"),
    ],
)
def test_gaps_hide_no_fault(rng, row, cells, message):
    data = rng.random((5001, 5))
    data[::7, 0], data[row] = np.nan, cells
    with pytest.raises(ValueError, match=f"{message} at row {row}\\b"):
        fastreg.ols(data[:, :2], data[:, 2:4], weights=data[:, 4], missing="drop")
