"""`lstsq` at the sizes where it factors by QR, or a complex matrix by Cholesky."""

from importlib import import_module

import numpy as np
import pytest
import scipy.linalg
import zoo
from contract import (
    assert_a_reason,
    assert_no_worse,
    assert_same,
    assert_same_solution,
    problems,
    random,
)
from numpy.linalg import LinAlgError, norm
from numpy.testing import assert_allclose
from oracle import conditioned, solve

import fastreg
from fastreg.sklearn import LinearRegression

SHAPES = {"square": (125, 125), "stout": (200, 70), "wide": (30, 130), "nearly square": (101, 120)}
COMPLEX_SHAPES = {"slender": (400, 12), "square": (101, 101), "wide": (24, 80)}
ROUTES = [
    *((shape, "d") for shape in SHAPES.values()),
    *((s, "D") for s in COMPLEX_SHAPES.values()),
]


@pytest.fixture
def without_the_rule(monkeypatch):
    """Fail if a problem needs both answers."""
    monkeypatch.delattr(import_module("fastreg._compat.lstsq"), "is_preferred")


def whole(rng, shape, dtype="d"):
    return random(rng, shape, dtype).round()


def error(a, x, want):
    """As the promise measures it, for the worst target."""
    sizes = norm(a, axis=0)[:, None]
    return (norm(sizes * (x - want), axis=0) / norm(sizes * want, axis=0)).max()


def assert_the_contract(X, y):
    x, _, rank, singular = fastreg.lstsq(X, y)
    theirs, _, their_rank, their_singular = np.linalg.lstsq(X, y)
    assert_a_reason(X, rank, their_rank, assert_no_worse(X, y, x, theirs))
    assert_allclose(singular, their_singular, rtol=1e-8, atol=2e-14 * singular[0])
    if rank == their_rank:
        assert_same_solution(X, y, x, theirs, their_singular, rank)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", [name for name in zoo.FAMILIES if name not in zoo.TABLES])
def test_the_contract(name, shape):
    for X, y in problems(name, SHAPES[shape]):
        assert_the_contract(X, y)


@pytest.mark.parametrize("shape", COMPLEX_SHAPES)
@pytest.mark.parametrize("name", [name for name in zoo.REAL if "single" not in name])
def test_the_contract_on_rotated_rows(name, shape):
    X, y = zoo.draw(name, *COMPLEX_SHAPES[shape], noise=0.3)
    phases = np.exp(1j * np.arange(len(X))) if name != "timestamps" else np.full(len(X), 1j)
    assert_the_contract(X * phases[:, None], y * phases)


@pytest.mark.parametrize("rcond", [1e-2, 1e-6, 1e-11])
@pytest.mark.parametrize(("shape", "dtype"), ROUTES)
def test_an_explicit_rcond(rng, shape, dtype, rcond):
    n = min(shape)
    left, right = (np.linalg.qr(random(rng, (size, n), dtype)).Q for size in shape)
    for values in (np.geomspace(1, 3e-4, n), np.where(np.arange(n) < n // 2, 1, 3e-9)):
        a = (left * values) @ right.T
        assert_same(a, random(rng, (len(a), 2), dtype), rcond, tolerance=1e-6)


@pytest.mark.usefixtures("without_the_rule")
@pytest.mark.parametrize("offset", [0, 2**10, 2**18])
@pytest.mark.parametrize("units", [0, 25])
@pytest.mark.parametrize("misfit", [0, 1, 1000])
@pytest.mark.parametrize("shape", [(70, 70), (130, 130), (150, 70)])
def test_13_digits_at_full_rank(rng, shape, misfit, units, offset):
    """Each row comes twice, with opposite residuals, so the solution is known exactly."""
    half, want = whole(rng, shape) + offset, whole(rng, (shape[1], 3))
    a, residuals = np.vstack([half, half]), misfit * whole(rng, (len(half), 3))
    b, scales = (
        a @ want + np.vstack([residuals, -residuals]),
        2.0 ** rng.integers(0, units + 1, 130),
    )
    if not misfit:
        a, b = half, b[: len(half)]
    a, want = a * scales[: shape[1]], want / scales[: shape[1], None]
    x, rss, rank, _ = fastreg.lstsq(a, b)
    assert rank == shape[1]
    assert error(a, x, want) < 1e-13
    assert_allclose(rss, 2 * (residuals**2).sum(axis=0)[: len(rss)], rtol=1e-8, atol=1e-20)


@pytest.mark.usefixtures("without_the_rule")
@pytest.mark.parametrize("dtype", "dD")
@pytest.mark.parametrize("aliased", [slice(-1, None), slice(2, None, 3), slice(40, None)])
@pytest.mark.parametrize("n", [70, 130])
def test_13_digits_in_the_least_norm(rng, n, aliased, dtype):
    """A combination of the rows is the shortest solution."""
    half = whole(rng, (n, n), dtype) + 1000
    half[:, aliased] = half[:, :2] @ rng.integers(1, 4, (2, half[:, aliased].shape[1]))
    want, residuals = half.conj().T @ whole(rng, (n, 2), dtype), whole(rng, (n, 2), dtype)
    a = np.vstack([half, half])
    x, _, rank, _ = fastreg.lstsq(a, a @ want + 2**20 * np.vstack([residuals, -residuals]))
    assert rank == n - half[:, aliased].shape[1]
    assert error(a, x, want) < 1e-13


@pytest.mark.parametrize("noise", [0, 1e-6, 1])
@pytest.mark.parametrize("cond", [1, 30, 2e3, 1e6])
def test_a_slender_complex_matrix_is_as_accurate_as_lapack(rng, cond, noise):
    a = np.exp(2j * np.pi * rng.random((600, 1))) * conditioned(rng, 600, 4, cond)
    b = a @ random(rng, 4, "D") + noise * random(rng, 600, "D")
    pairs = np.block([[a.real, -a.imag], [a.imag, a.real]])
    exact = solve(pairs, np.r_[b.real, b.imag], intercept=False)
    (x, rss, _, _), theirs = fastreg.lstsq(a, b), np.linalg.lstsq(a, b)[0]
    errors = [exact.error(np.r_[found.real, found.imag]) for found in (x, theirs)]
    assert errors[0] < 10 * errors[1] + 1e-14
    assert_allclose(rss, exact.rss, rtol=1e-8, atol=(1e-14 * norm(b)) ** 2)


@pytest.mark.parametrize("dtypes", ["dd", "ff", "ld", "DD", "FF", "Dd", "Ff", "dD", "fF"])
@pytest.mark.parametrize("targets", [(), (1,), (11,)])
@pytest.mark.parametrize("shape", [(130, 125), (200, 70), (30, 130), (400, 12)])
def test_types_and_layouts(rng, shape, targets, dtypes):
    m, n = shape
    a, b = random(rng, (2 * m, 2 * n), dtypes[0]), random(rng, (2 * m, *targets), dtypes[1])
    a.flags.writeable = b.flags.writeable = False
    for matrix in (a[:m, :n], a[::2, ::-2], np.asfortranarray(a)[:m, :n], a[:m, :n].copy("F")):
        assert_same(matrix, b[::2])
    assert_same(a[:m, :n].astype(a.dtype.newbyteorder()), b[:m].astype(b.dtype.newbyteorder()))
    assert_same(a[:m, :n], np.asfortranarray(b[:m]))


@pytest.mark.parametrize("units", [(1e-200, 1), (1e200, 1e100), (1e-55, 1e55), (1, 1e-170), (1, 0)])
@pytest.mark.parametrize("rank", [None, 9])
@pytest.mark.parametrize(("shape", "dtype"), ROUTES)
def test_extreme_scales(rng, shape, dtype, rank, units):
    a, b = whole(rng, shape, dtype), whole(rng, shape[0], dtype)
    if rank:
        a = a[:, :rank] @ whole(rng, (rank, shape[1]), dtype)
    assert_same(a * units[0], b * units[1])


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(("shape", "dtype"), ROUTES)
def test_non_finite_cells(rng, shape, dtype, bad, capfd):
    a, b = random(rng, shape, dtype), random(rng, (shape[0], 2), dtype)
    want = np.linalg.lstsq(a, b)[0]  # before the NaN, which MKL would refuse
    b[3, 1] = want[:, 1] = np.nan
    assert_allclose(fastreg.lstsq(a, b)[0], want, atol=1e-9)
    b[3, 1] = bad
    with pytest.raises(LinAlgError, match=r"b is (NaN|infinite) at row 3"):
        fastreg.lstsq(a, b[:, 1])
    a[2, 1] = bad
    with pytest.raises(LinAlgError, match="row 2, column 1"):
        fastreg.lstsq(a, b[:, 0])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("shape", "dtype"), ROUTES)
def test_zero_and_rank_one(rng, shape, dtype):
    for value in (0, 1):
        assert_same(np.full(shape, value, dtype), random(rng, shape[0], dtype))


@pytest.mark.parametrize(
    ("shape", "dtype"), [((140, 130), "d"), ((400, 12), "D"), ((40, 130), "d")]
)
def test_a_tiny_column_is_kept_only_if_the_target_needs_it(rng, shape, dtype):
    a = random(rng, (shape[0], 6), dtype) @ random(rng, (6, shape[1]), dtype)
    small, noise = random(rng, (2, shape[0]), dtype)
    a[:, 3] = 1e-17 * small
    assert fastreg.lstsq(a, noise)[2] == 6
    x, _, rank, _ = fastreg.lstsq(a, small + 1e-3 * noise)
    assert rank == 7
    assert_allclose(x[3], 1e17, rtol=1e-2)


@pytest.mark.usefixtures("without_the_rule")
@pytest.mark.parametrize("name", ["principal components", "demeaned"])
def test_columns_of_mere_rounding_need_one_answer(name):
    assert_same(*zoo.draw(name, 260, 130))


def test_a_singular_value_at_the_cutoff_is_left_to_lapack(rng):
    values = np.r_[np.ones(60), 1e-8, np.zeros(9)]
    for nudge in (1 - 1e-9, 1 + 1e-9):
        assert_same(np.diag(values), rng.standard_normal(70), 1e-8 * nudge)


@pytest.mark.parametrize("seed", range(5))
def test_a_wide_matrix_of_constant_columns(seed):
    rng = np.random.default_rng(seed)
    model = LinearRegression().fit(np.tile(rng.random(2000), (20, 1)), *rng.random((2, 20)))
    assert (model.rank_, abs(model.coef_).max()) == (0, 0)


@pytest.mark.parametrize(("n", "dtype"), [(10_001, "f"), (5001, "F")])
def test_a_deficient_wide_matrix_has_no_column_limit(rng, n, dtype):
    a = rng.standard_normal((2, n)).astype(dtype)[[0, 1, 0]]
    assert fastreg.lstsq(a, np.ones(3))[2] == 2


@pytest.mark.parametrize("n", [200, 2000])
def test_nearly_parallel_rows_have_the_least_norm(rng, n):
    u, v = rng.standard_normal((2, n))
    a, b = np.array([u, 0.7 * u + 1e-9 * v]), np.array([1.0, 2])
    assert_allclose(*(np.linalg.norm(f(a, b)[0]) for f in (fastreg.lstsq, np.linalg.lstsq)), 1e-4)


@pytest.mark.parametrize(("m", "n"), [(64, 64), (100, 100), (119, 120)])
def test_an_rcond_within_the_rounding_gives_numpys_rank(rng, m, n):
    a, b = rng.standard_normal((m, n // 2))[:, rng.integers(n // 2, size=n)], rng.standard_normal(m)
    assert fastreg.lstsq(a, b, 1e-15)[2] == scipy.linalg.lstsq(a, b, 1e-15)[2]


def test_small_columns_fit_as_well_as_in_numpy(rng):
    a = conditioned(rng, 81, 64, 1e13) * 10 ** rng.uniform(-10, 10, 64)
    ours, numpys = (
        np.linalg.norm(a @ f(a, a[:, :20])[0] - a[:, :20], axis=0)
        for f in (fastreg.lstsq, np.linalg.lstsq)
    )
    assert (ours <= 1.2 * numpys + 1e-9 * np.linalg.norm(a[:, :20], axis=0)).all()


@pytest.mark.parametrize("scale", [1e100, 1e-308j])
@pytest.mark.parametrize("is_deficient", [False, True])
def test_x_is_writable_at_any_scale(rng, scale, is_deficient):
    a = rng.standard_normal((100, 100))
    a[:, 0], a[:, 2] = a[:, 0] * 1e-3, a[:, 1 if is_deficient else 2]
    assert fastreg.lstsq(a * scale, rng.standard_normal(100))[0].flags.writeable


SLENDER = (4200, 12)  # a complex matrix of this shape gets both answers from its Gram matrix


@pytest.mark.parametrize("name", [name for name in zoo.FAMILIES if name not in zoo.TABLES])
def test_the_contract_on_a_slender_complex_matrix(name):
    X, y = zoo.draw(name, *SLENDER, noise=0.3)
    X, y = X * 1j, y + 1j * y[::-1]
    if X.dtype == "F":
        assert_no_worse(X, y, fastreg.lstsq(X, y)[0], np.linalg.lstsq(X, y)[0])
    else:
        assert_the_contract(X, y)
    for rcond in (1e-2, 1e-6, 1e-13):
        x, _, rank, _ = fastreg.lstsq(X, y, rcond)
        theirs, _, their_rank, singular = np.linalg.lstsq(X, y, rcond)
        assert rank == their_rank
        assert_same_solution(X, y, x, theirs, singular, rank)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("units", [1, 1e-100, 1e100])
@pytest.mark.parametrize("dtypes", ["DD", "FF", "Dd"])
@pytest.mark.parametrize("offset", [0, 2**14])
def test_a_hard_slender_complex_matrix(rng, offset, dtypes, units, order):
    """It is ill-conditioned if it has an offset, and otherwise deficient."""
    a = whole(rng, SLENDER, dtypes[0]) + offset
    a[:, 5] = a[:, 5] if offset else a[:, 1] - 2j * a[:, 7]
    a = np.asarray(a * (units if dtypes[0] == "D" else 1), order=order)
    assert_same(a, whole(rng, (len(a), 3), dtypes[1]))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_slender_complex_matrix_names_its_bad_cell(rng, bad):
    a = random(rng, SLENDER, "D")
    a[2, 1] = bad
    with pytest.raises(LinAlgError, match="row 2, column 1"):
        fastreg.lstsq(a, a[:, 0])
