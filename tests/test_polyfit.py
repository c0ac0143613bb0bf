"""`polyfit` is NumPy's, except where NumPy misleads."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastreg


def assert_same(*args, **options):
    got, want = fastreg.polyfit(*args, **options), np.polyfit(*args, **options)
    assert type(got) is type(want)
    for a, b in zip(got, want, strict=True) if type(want) is tuple else [(got, want)]:
        assert (type(a), np.shape(a), np.result_type(a)) == (
            type(b),
            np.shape(b),
            np.result_type(b),
        )
        assert_allclose(a, b, rtol=1e-7, atol=1e-11)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"full": True},
        {"cov": True},
        {"cov": "unscaled"},
        {"full": True, "cov": True},
        {"rcond": 1e-9},
        {"rcond": 0.05, "full": True},
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("targets", [(), (2,)])
@pytest.mark.parametrize("dtypes", ["dd", "fd", "ll", "DD", "dD"])
@pytest.mark.parametrize("degree", [0, 3])
def test_same_as_numpy(rng, options, weighted, targets, dtypes, degree):
    x, y = (
        (rng.uniform(-3, 9, shape) * (1 + 1j * rng.random(shape) if dtype == "D" else 1)).astype(
            dtype
        )
        for shape, dtype in zip([25, (25, *targets)], dtypes, strict=True)
    )
    w = np.append(100 * rng.standard_normal(24), 0) if weighted else None
    assert_same(x, y, degree, w=w, **options)


@pytest.mark.parametrize(
    ("x", "y"), [([1, 1, 2, 2, 2], [1, 2, 3, 4, 5]), ([1, 3], [2, 5]), ([2, 2], [1, 3])]
)
def test_deficient_rank(x, y):
    assert_same(x, y, 3, full=True)
    with pytest.warns(np.exceptions.RankWarning, match="poorly conditioned"):
        fastreg.polyfit(x, y, 3)


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_weights_are_not_squared(unit):
    assert_allclose(
        fastreg.polyfit([0, 1, 2], [0, 0, 3], 1, w=np.array([1, 1, 4]) * unit)[0],
        16 / 9,
        rtol=1e-15,
    )


def test_timestamps_get_a_pointer_to_polynomial():
    k = np.arange(50.0)
    with pytest.warns(fastreg.RankWarning, match="fastreg.polynomial"):
        fastreg.polyfit(1.7e9 + k, np.sin(k / 9), 3)
    assert_allclose(fastreg.polyfit(1.7e9 + k, 2 * k, 1), [2, -3.4e9], rtol=1e-15)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"deg": -1}, ValueError),
        ({"x": [[1, 2, 3]]}, TypeError),
        ({"x": [], "y": []}, TypeError),
        ({"y": [1, 2]}, TypeError),
        ({"w": [1, 2]}, TypeError),
        ({"deg": 2, "cov": True}, ValueError),
    ],
)
def test_same_exceptions(options, error):
    for polyfit in (np.polyfit, fastreg.polyfit):
        with pytest.raises(error):
            polyfit(**{"x": [1, 2, 3], "y": [1, 2, 4], "deg": 1, **options})


@pytest.mark.parametrize("name", "xyw")
@pytest.mark.parametrize("bad", [[1, np.nan, 3], [1, np.inf, 3], np.ma.masked_equal([1, 2, 3], 2)])
def test_bad_cells(name, bad):
    with pytest.raises(ValueError, match=f"{name} is .* row 1"):
        fastreg.polyfit(**{"x": [1, 2, 3], "y": [1, 2, 4], "deg": 1, name: bad})
