"""`polynomial` in one and several variables."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import fractions, solve
from reference import nist

import fastreg

NIST = ["Pontius", "Filip", *(f"Wampler{i}" for i in range(1, 6))]


def monomials(x, degree):
    columns = fractions(x).reshape(len(x), -1).T
    return np.column_stack(
        [
            np.prod(factors, axis=0)
            for d in range(degree)
            for factors in combinations_with_replacement(columns, d + 1)
        ]
    )


def exact_values(exact, design, intercept=True):
    return (design @ exact.exact_coef[intercept:] + intercept * exact.exact_coef[0]).astype(float)


@pytest.mark.parametrize("name", NIST)
def test_nist(name):
    x, y, coef, stderr = nist(name)
    fit = fastreg.polynomial(x, y, len(coef) - 1)
    assert_allclose(fit.coef, coef, rtol=1e-13)
    assert_allclose(fastreg.polyfit(x, y, len(coef) - 1)[::-1], coef, rtol=1e-13)
    if stderr.all():
        assert_allclose(fit.stderr, stderr, rtol=1e-10)
        assert_allclose(np.sqrt(np.diag(fit.cov)), stderr, rtol=1e-10)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("n", "degree"), [(1, 1), (1, 7), (2, 2), (2, 4), (3, 3)])
@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (2000, 1), (3, 1e-20), (-5, 1e20)])
def test_against_the_exact_solution(rng, n, degree, offset, unit, intercept):
    x = (offset + rng.integers(-999, 999, (40, n)) / 64) * unit
    y, weights = rng.standard_normal(40), rng.integers(1, 9, 40)
    design = monomials(x, degree)
    exact = solve(design, y, intercept=intercept, weights=weights)
    fit = fastreg.polynomial(x, y, degree, intercept=intercept, weights=weights)
    assert_allclose(fit.coef, exact.coef, rtol=1e-13)
    assert_allclose(fit.stderr, exact.stderr, rtol=1e-9)
    assert_allclose(fit.predict(x), exact_values(exact, design, intercept), atol=1e-13)


@pytest.mark.parametrize(
    ("kind", "degree"), [("uniform", 14), ("normal", 8), ("lognormal", 8), ("lognormal", 16)]
)
@pytest.mark.parametrize("intercept", [True, False])
def test_large_skewed_inputs(rng, kind, degree, intercept):
    x = np.round(getattr(rng, kind)(size=150) * 4096) / 4096
    y = np.sin(x) + rng.standard_normal(150) / 10
    design = monomials(x, degree)
    want = exact_values(solve(design, y, intercept=intercept), design, intercept)
    fit = fastreg.polynomial(np.tile(x, 700), np.tile(y, 700), degree, intercept=intercept)
    assert_allclose(fit.predict(x), want, atol=2e-13)


@pytest.mark.parametrize("step", ["D", "ns"])
def test_datetimes(step):
    x = np.datetime64("2024-03-01", "ns") + np.arange(7).astype(f"m8[{step}]")
    y = (np.arange(7) - 3.0) ** 2
    assert_allclose(fastreg.polynomial(x, y, 2).predict(x), y, atol=1e-12)


def test_through_the_origin():
    x = np.arange(10, 21)
    fit = fastreg.polynomial(x, 2 * x + 3 * x**2, 2, intercept=False)
    assert_array_equal(fit.coef, [2, 3])
    assert fit.terms == ("x", "x^2")
    assert_allclose(fit.to_numpy()([0, 1]), [0, 5], atol=1e-11)
    assert_allclose(fit.stationary_point().location, [-1 / 3])


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_integers_do_not_overflow(dtype):
    x = np.arange(100, dtype=dtype) * (np.iinfo(dtype).max // 100)
    y = (np.arange(100) / 100) ** 6
    assert_allclose(fastreg.polynomial(x, y, 6).predict(x), y, atol=1e-14)


@pytest.mark.parametrize("weights", [None, [0.3, 0.7, 0.2, 0.9, 1.1]])
def test_too_few_distinct_x(weights):
    with pytest.warns(fastreg.RankWarning, match=r"x\^2"):
        fit = fastreg.polynomial([1, 1, 2, 2, 2], [1, 1, 3, 3, 3], 3, weights=weights)
    assert fit.aliased == ("x^2", "x^3")
    assert_allclose(fit.coef, [-1, 2, 0, 0])
    with pytest.warns(fastreg.RankWarning, match="cannot predict"):
        assert_allclose(fit.predict([1, 1.5, 2]), [1, np.nan, 3])


@pytest.mark.parametrize("x", [[0, 0, 0], [0.1] * 3, [0.3, 0.1 + 0.2, 0.3]])
def test_constant_x(x):
    with pytest.warns(fastreg.RankWarning, match=r"x, x\^2"):
        assert_allclose(fastreg.polynomial(x, [1, 2, 6], 2).coef, [3, 0, 0])


@pytest.mark.parametrize("model", [fastreg.polynomial, fastreg.orthogonal])
class TestBothModels:
    @pytest.mark.parametrize("m", [12, 300, 50_000])
    @pytest.mark.parametrize("degree", [0, 1, 3, 6])
    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    def test_noise_free_data_gets_its_degree(self, rng, model, m, degree, dtype):
        x = rng.uniform(-1, 2, m)
        y = np.polyval(rng.uniform(1, 2, degree + 1), x).astype(dtype)
        assert model(x, y, "auto").degree == degree

    def test_auto_minimises_bic(self, rng, model):
        x = rng.uniform(-2, 2, 300)
        y = np.sin(2 * x) + rng.standard_normal(300) / 5
        assert model(x, y, "auto").degree == np.argmin([model(x, y, d).bic for d in range(11)])
        assert model(x, y, "auto", max_degree=1).degree <= 1
        assert model([1, 2, 3] * 9, [1, 4, 9] * 9, "auto").degree == 2

    def test_to_numpy(self, rng, model):
        x, y = rng.uniform(1990, 2020, 500), rng.standard_normal((500, 2))
        fit = model(x, y, 30)
        series = fit.to_numpy(target=1)
        assert_array_equal(series.domain, [x.min(), x.max()])
        assert_allclose(series(x), fit.predict(x)[:, 1], atol=1e-10)
        with pytest.raises(ValueError, match="target="):
            fit.to_numpy()

    def test_rows_that_do_not_count_do_not_set_the_domain(self, rng, model):
        x, y = rng.random((2, 3000))
        fit = model([*x, 1e300, -1e300], [*y, 0, np.nan], 5, weights=[*x**0, 0, 1], missing="drop")
        assert_allclose(fit.coef, model(x, y, 5).coef, rtol=1e-9)

    @pytest.mark.parametrize("degree", [-1, 2.5, 2.0, True, "best", None, 10**9])
    def test_bad_degree(self, model, degree):
        with pytest.raises((TypeError, ValueError), match="degree"):
            model([1, 2, 3], [1, 2, 3], degree)

    def test_gap(self, model):
        with pytest.raises(ValueError, match=r"x is missing .* row 2"):
            model([0, 1, np.nan, 3], [0, 1, 2, 3], 1)


def test_surface_terms_and_limit(rng):
    fit = fastreg.polynomial(rng.random((20, 2)), rng.random(20), 2)
    assert fit.terms == ("intercept", "x1", "x2", "x1^2", "x1*x2", "x2^2")
    with pytest.raises(ValueError, match="terms, over the limit of 2,000"):
        fastreg.polynomial(np.ones((3, 100)), np.ones(3), 50)


def test_surface_aliases_inputs_equal_up_to_rounding(rng):
    celsius = rng.uniform(10, 30, 200).astype(np.float32)
    with pytest.warns(fastreg.RankWarning):
        fit = fastreg.polynomial(np.c_[celsius, celsius + np.float32(273.15)], rng.random(200), 2)
    assert fit.aliased == ("x2", "x1*x2", "x2^2")


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), ([350, 2e5, 1e-3], [10, 5e4, 2e-4])])
@pytest.mark.parametrize(
    ("curvatures", "kind"),
    [
        ([-1, -2, -3], "maximum"),
        ([1, 2, 1e-6], "minimum"),
        ([1, -2, 3], "saddle"),
        ([1, 2, 0], "ridge"),
    ],
)
def test_stationary_point_in_any_units(rng, origin, unit, curvatures, kind):
    coded, best = rng.uniform(-1, 1, (60, 3)), np.array([0.2, -0.3, 0.5])
    y = 7 + ((coded - best) @ np.linalg.qr(rng.standard_normal((3, 3))).Q) ** 2 @ curvatures
    point = fastreg.polynomial(origin + coded * unit, y, 2).stationary_point()
    assert point.kind == kind
    assert_allclose(point.value, 7)
    if kind != "ridge":
        assert_allclose((point.location - origin) / unit, best, atol=1e-7)


def test_a_coarse_y_does_not_blur_a_precise_x():
    k = np.arange(100)
    point = fastreg.polynomial(1.7e9 + k, np.float32((k - 40) ** 2), 2).stationary_point()
    assert (point.kind, point.location[0]) == ("minimum", 1.7e9 + 40)


def test_a_rising_ridge_has_no_stationary_point(rng):
    x = rng.random((30, 2))
    point = fastreg.polynomial(x, x[:, 0] ** 2 + x[:, 1], 2).stationary_point()
    assert point.kind == "ridge"
    assert np.isnan(point.location).all()
