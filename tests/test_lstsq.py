"""`lstsq` is NumPy's, except where NumPy misleads."""

import numpy as np
import pytest
from contract import assert_same, random
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose

import fastreg
from fastreg._native import norms


@pytest.mark.parametrize(
    "dtypes", ["dd", "ff", "fd", "df", "ll", "fb", "DD", "FF", "fF", "Fd", "lD"]
)
@pytest.mark.parametrize("targets", [(), (1,), (3,), (0,)])
@pytest.mark.parametrize(
    "shape", [(30, 4), (5, 5), (3, 8), (1, 1), (90, 80), (0, 3), (3, 0), (0, 0)]
)
def test_same_as_numpy(rng, shape, targets, dtypes):
    assert_same(random(rng, shape, dtypes[0]), random(rng, (shape[0], *targets), dtypes[1]))


@pytest.mark.parametrize("dtype", "dD")
@pytest.mark.parametrize("rcond", [None, 1e-10])
@pytest.mark.parametrize(
    ("m", "n", "rank"), [(40, 7, 6), (40, 7, 2), (9, 9, 5), (6, 20, 3), (5, 3, 0), (80, 80, 79)]
)
def test_minimum_norm(rng, m, n, rank, rcond, dtype):
    a = random(rng, (m, rank), dtype).round() @ random(rng, (rank, n), dtype).round()
    assert_same(a * 2.0 ** rng.integers(-4, 4, n), random(rng, (m, 2), dtype), rcond)


@pytest.mark.parametrize("rcond", [-1, 0, 1e-6, 1e-2, 0.5, 2])
@pytest.mark.parametrize("shape", [(30, 5), (5, 30)])
def test_explicit_rcond(rng, rcond, shape):
    a = rng.standard_normal(shape) * np.geomspace(1, 1e-5, shape[1])
    assert_same(a, rng.standard_normal(shape[0]), rcond)


def test_lists_and_matrices():
    assert_same([[1, 2], [3, 4], [5, 7]], [1, 2, 4])
    assert_same(np.eye(3, 2).view(np.matrix), np.ones((3, 1)).view(np.matrix))
    assert_allclose(fastreg.lstsq([[1], [1j]], [1, 1j])[0], [1])


@pytest.mark.parametrize("unit", [1, 1 + 1j])
@pytest.mark.parametrize("zeros", [0, 6])
def test_large_offset_in_every_shape(unit, zeros):
    k = np.arange(5.0)
    x, _, rank, _ = fastreg.lstsq(
        np.c_[k**0, 1.7e9 + k, np.zeros((5, zeros))] * unit, (3 + 2 * k) * unit
    )
    assert rank == 2
    assert_allclose(x[1], 2, rtol=1e-5 if zeros else 1e-14)


@pytest.mark.parametrize("m", [300, 3, 2])
@pytest.mark.parametrize("dtype", "fF")
def test_rank_follows_the_input_dtype(rng, m, dtype):
    x = random(rng, m, dtype)
    assert fastreg.lstsq(np.c_[x, x / 3, x * 7], x + (m > 3) * random(rng, m, dtype))[2] == 1


def test_rounding_is_kept_where_numpy_fits_better_with_it(rng):
    x = random(rng, 2, "f")
    a = np.c_[x, x / 3, x * 7]
    # Two builds of LAPACK agree only to about εκ.
    assert_same(a, np.ones(2), tolerance=2.0**-52 * np.linalg.cond(a.astype(float)))


def test_small_wide_graded_systems_are_met_to_rounding(rng):
    for _ in range(50):
        a, b = rng.random((12, 30)) * 10 ** rng.uniform(-3, 3, 30), rng.normal(size=12)
        x = fastreg.lstsq(a, b)[0]
        assert abs(a @ x - b).max() <= 17 * 2.0**-52 * (abs(a) @ abs(x)).max()


def test_minimum_norm_across_scales(rng):
    x, z = rng.standard_normal((2, 20))
    got = fastreg.lstsq(np.c_[1e-9 * x, x, 2 * x, 1e-8 * z], x + z)[0]
    assert_allclose(got, [0.2e-9, 0.2, 0.4, 1e8], rtol=1e-13)


def test_a_noise_column_is_dropped(rng):
    k = np.arange(48)
    assert_same(np.c_[np.ones(48), np.cos(np.pi * k), np.sin(np.pi * k)], rng.standard_normal(48))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("dtype", "dD")
@pytest.mark.parametrize("shape", [(4, 3), (3, 4)])
def test_non_finite_cells(bad, dtype, shape, capfd):
    a = np.ones(shape, dtype)
    with pytest.raises(LinAlgError, match=r"b is (NaN|infinite) at row 0"):
        fastreg.lstsq(a, np.full(len(a), bad))
    a[2, 1] = bad
    with pytest.raises(LinAlgError, match="row 2, column 1"):
        fastreg.lstsq(a, np.ones(len(a)))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("a", "b", "error"),
    [
        (np.ones(3), np.ones(3), LinAlgError),
        (np.ones((3, 2)), np.ones(4), LinAlgError),
        (np.ones((3, 2)), np.ones((3, 1, 1)), LinAlgError),
        (np.ones((3, 2), np.float16), np.ones(3), TypeError),
    ],
)
def test_same_exceptions(a, b, error):
    for lstsq in (np.linalg.lstsq, fastreg.lstsq):
        with pytest.raises(error):
            lstsq(a, b)


def test_masked_cell():
    with pytest.raises(LinAlgError, match="b is masked at row 1"):
        fastreg.lstsq(np.eye(2), np.ma.masked_equal([1, 2], 2))


@pytest.mark.parametrize("unit", [5e-324, 1e-200, 1, 1e300])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", "dD")
def test_column_norms_at_any_scale(dtype, order, unit):
    a = np.array([[3, 0, 5], [4j if dtype == "D" else 4, 0, -12]], dtype, order=order) * unit
    assert_allclose(norms(a), np.array([5, 0, 13]) * unit, rtol=1e-15)


def test_a_huge_wide_matrix_is_refused_by_its_shape():
    with pytest.raises(ValueError, match="under 2³¹ cells"):
        fastreg.lstsq(np.broadcast_to(np.nan, (2**15, 2**16 + 1)), np.ones(2**15))
