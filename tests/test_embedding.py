"""`fastreg.cython_api`, from outside packages in Cython, C and C++, and through ctypes."""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import conditioned, solve
from outside_build import build, build_package, load

import fastreg
from fastreg import cython_api


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    return build_package("outside", tmp_path_factory.mktemp("outside"))


@pytest.fixture(scope="module")
def c_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside_c")
    build("outside_c", folder)
    return folder


def call(outside, X, y, **options):
    """Solve in a dirty, unaligned workspace between guard cells."""
    memory = np.full(outside.workspace_size(*X.shape) + 2, np.nan)
    result = outside.solve(X, y, memory[1:-1], **options)
    assert np.isnan(memory[[0, -1]]).all()
    return result


def test_accuracy_from_several_threads(outside, rng):
    problems = [
        (
            conditioned(rng, 60, 8, cond)[::-2, ::2],
            rng.standard_normal(60)[::2],
            rng.random(30),
            bool(i % 2),
        )
        for i, cond in enumerate(np.geomspace(1, 1e14, 32))
    ]
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(
            lambda a: call(outside, *a[:2], weights=a[2], intercept=a[3], repeats=500), problems
        )
    for (X, y, weights, intercept), (status, coef, rss, rank, stderr) in zip(
        problems, results, strict=True
    ):
        exact = solve(X, y, weights=weights, intercept=intercept)
        assert (status, rank) == ("ok", 4 + intercept)
        assert exact.error(coef) < 1e-13
        assert_allclose([rss, *stderr], [exact.rss, *exact.stderr], rtol=1e-7)


@pytest.mark.parametrize("n", [0, 1, 6, 7, 31, 64, 65, 448, 1201])
@pytest.mark.parametrize("spare_rows", [2, 40, 2100])
def test_the_workspace_suffices(outside, rng, n, spare_rows):
    X, y = rng.standard_normal((n + spare_rows, n)), rng.standard_normal(n + spare_rows)
    status, coef, *_ = call(outside, X, y)
    assert status == "ok"
    assert_allclose(coef, fastreg.ols(X, y).coef, atol=1e-11)


def test_statuses(outside):
    x = np.arange(4.0)
    X = x[:, None]
    status, coef, _, rank, stderr = call(outside, np.c_[x, 2 * x], 1 + x)
    assert (status, rank) == ("rank", 2)
    assert_array_equal([coef, stderr], [[1, 1, 0], [0, 0, np.nan]])
    for want, arguments, weights in [
        ("not finite", (X, np.r_[x[:3], np.nan]), None),
        ("not finite", (X + np.inf, x), None),
        ("not finite", (X * 1e-300, x * 1e300), None),
        ("negative", (X, x), x - 1),
        ("no rows", (X, x), 0 * x),
        ("no rows", (X[:0], x[:0]), None),
    ]:
        status, coef, rss, rank, stderr = call(outside, *arguments, weights=weights)
        assert (status, rank) == (want, 0)
        assert np.isnan([*coef, rss, *stderr]).all()
    assert outside.solve(X, x, np.empty(10))[0] == "small"
    assert outside.solve(np.ones((1, 10_001)), x, np.empty(10))[0] == "bad"


def test_orthogonal_values(outside):
    x = np.append(np.linspace(0, 1, 999), 100)
    basis, workspace = fastreg.OrthogonalBasis(x, 7), np.empty(outside.workspace_size(1000, 7))
    status, values = outside.orthogonal_values(basis, x[::-1], workspace)
    assert status == "ok"
    assert_allclose(values, basis(x)[::-1], atol=1e-11)
    assert outside.orthogonal_values(basis, x * np.nan, workspace)[0] == "not finite"


def test_from_c(c_folder, rng):
    in_c, coef = load("in_c", c_folder), np.empty(5)
    X, y = conditioned(rng, 30, 4, 1e8).copy("F"), rng.standard_normal(30)
    assert in_c.solve(X.T, y, coef, 1) == cython_api.OK
    assert solve(X, y).error(coef) < 1e-13
    assert in_c.solve(X.T, y * np.nan, coef, 1) == cython_api.NOT_FINITE


def test_from_cpp(c_folder):
    x, values = np.linspace(0, 1, 50), np.empty((50, 8))
    basis = fastreg.OrthogonalBasis(x, 7)
    constants = basis.scale, basis.shift, basis.alpha, basis.beta
    assert load("in_cpp", c_folder).orthogonal_values(x, *constants, values)
    assert_allclose(values, basis(x), atol=1e-13)


@pytest.mark.parametrize("name", ["in_c", "in_cpp"])
def test_another_version_is_refused(c_folder, monkeypatch, name):
    built_for = cython_api.API_VERSION
    monkeypatch.setattr(cython_api, "API_VERSION", 99)
    with pytest.raises(ImportError, match=f"built for version {built_for} .* has version 99"):
        load(name, c_folder)
    monkeypatch.delattr(cython_api, "API_VERSION")
    with pytest.raises(ImportError, match="has version 0"):
        load(name, c_folder)


def test_a_changed_or_missing_function_is_refused(c_folder, monkeypatch):
    capsules = cython_api.__pyx_capi__
    monkeypatch.setitem(capsules, "solve", capsules["orthogonal_values"])
    with pytest.raises(ImportError, match="no function solve of type int"):
        load("in_c", c_folder)
    monkeypatch.delitem(capsules, "workspace_size")
    with pytest.raises(ImportError, match="no function workspace_size"):
        load("in_c", c_folder)


def test_the_include_folder_is_up_to_date():
    source, copy = Path(fastreg.__file__).parent, Path(fastreg.get_include(), "fastreg")
    assert (copy / "cython_api.pxd").read_bytes() == (source / "cython_api.pxd").read_bytes()


def test_the_ctypes_recipe_for_numba(rng):
    """The manual of 0.1 gave this recipe, so users' code holds copies of it."""
    numba = pytest.importorskip("numba")
    size, pointer = ctypes.c_ssize_t, ctypes.c_void_p

    def function(name, *signature):
        return ctypes.CFUNCTYPE(*signature)(
            numba.extending.get_cython_function_address("fastreg.cython_api", name)
        )

    workspace_size = function("workspace_size", size, size, size)
    lstsq = function(
        "solve",
        ctypes.c_int,
        size,
        size,
        pointer,
        size,
        size,
        pointer,
        size,
        pointer,
        size,
        ctypes.c_int,
        *[pointer] * 5,
        size,
    )

    @numba.njit(nogil=True)
    def fit(X, y):
        m, n = X.shape
        coef, work = np.empty(n + 1), np.empty(workspace_size(m, n))
        status = lstsq(
            m, n, X.ctypes, n, 1, y.ctypes, 1, 0, 0, 1, coef.ctypes, 0, 0, 0, work.ctypes, len(work)
        )
        return status, coef

    X, y = rng.random((30, 4)), rng.random(30)
    status, coef = fit(X, y)
    assert status == 0
    assert_allclose(coef, fastreg.ols(X, y).coef, atol=1e-13)


def test_a_workspace_for_any_number_of_rows(outside):
    assert outside.workspace_size(sys.maxsize, 5) == outside.workspace_size(10**6, 5)
