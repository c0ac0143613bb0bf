"""`piecewise`, with known and unknown knots."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import fractions, solve
from reference import assert_matches_r, r_case

import fastreg


def hinges(x, knots):
    return np.column_stack([x, *(np.maximum(x - knot, 0) for knot in knots)])


def segment_sizes(x, knots):
    points = np.unique(x)
    return [
        ((a <= points) & (points <= b)).sum()
        for a, b in itertools.pairwise([-np.inf, *knots, np.inf])
    ]


def brute_force(x, y, weights, n_knots, min_size):
    """Put each knot on every point, and free in every gap."""
    points, root, best = np.unique(x), np.sqrt(weights), np.inf
    for slots in itertools.combinations(range(2, 2 * len(points) - 3), n_knots):
        low, high = points[np.array(slots) // 2], points[(np.array(slots) + 1) // 2]
        if min(segment_sizes(x, (low + high) / 2)) < min_size:
            continue
        free = low < high
        design = np.column_stack([x**0, hinges(x, low), *(x > knot for knot in low[free])])
        coef = np.linalg.lstsq(design * root[:, None], y * root)[0]
        with np.errstate(all="ignore"):
            moves = -coef[2 + n_knots :] / coef[2 : 2 + n_knots][free]
        if ((moves >= 0) & (moves <= (high - low)[free])).all():
            best = min(best, weights @ (y - design @ coef) ** 2)
    return best


@pytest.mark.parametrize(("n_knots", "n_problems"), [(1, 200), (2, 200), (3, 40), (4, 10)])
def test_equals_brute_force(rng, n_knots, n_problems):
    for _ in range(n_problems):
        min_size = rng.choice([2, 2, 3])
        points = np.cumsum(
            rng.exponential(size=rng.integers((n_knots + 1) * (min_size - 1) + 1, 14))
        )
        x = rng.permutation([*points, *rng.choice(points, 4)])
        y = np.sin(x / 2) + rng.choice([0.01, 0.3, 3]) * rng.standard_normal(len(x))
        weights = rng.lognormal(size=len(x))
        fit = fastreg.piecewise(x, y, n_knots=n_knots, min_size=min_size, weights=weights)
        assert min(segment_sizes(x, fit.knots)) >= min_size
        assert_allclose(fit.rss, brute_force(x, y, weights, n_knots, min_size), rtol=1e-9)


def test_two_knots_on_noise_beat_every_pair_of_points(rng):
    """Enough points for whole ranges of pairs to be ruled out by their bounds."""
    for _ in range(20):
        x, y = np.sort(rng.random(600)), rng.standard_normal(600)
        q = np.linalg.qr(np.c_[x**0, x]).Q
        columns = np.maximum(x[:, None] - x[1:-1], 0)
        columns -= q @ (q.T @ columns)
        columns /= np.linalg.norm(columns, axis=0)
        i, j = np.triu_indices(598, 1)
        z, rho = y @ columns, (columns.T @ columns)[i, j]
        gain = (z[i] ** 2 + (z[j] - rho * z[i]) ** 2 / (1 - rho**2)).max()
        assert fastreg.piecewise(x, y, n_knots=2).rss < fastreg.ols(x, y).rss - gain + 1e-4


@pytest.mark.parametrize("m", [30, 5000])
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_known_knots_against_the_exact_solution(rng, m, offset):
    x, y, knots = (
        offset + rng.uniform(0, 9, m),
        rng.standard_normal(m),
        offset + np.array([6.1, 2.2, 4.3]),
    )
    fit = fastreg.piecewise(x, y, knots=knots)
    exact = solve(hinges(fractions(x), sorted(fractions(knots))), y)
    assert_array_equal(fit.knots, sorted(knots))
    assert_allclose(fit.coef, exact.coef, rtol=1e-13)
    assert_allclose(fit.stderr, exact.stderr, rtol=1e-9)
    assert fit.df_resid == m - 5


def test_slopes_are_slopes_not_changes():
    x = np.arange(9)
    fit = fastreg.piecewise(x, 2 * x + 0.01 * (-1) ** x, knots=[4])
    assert_allclose(fit.slopes[1], 1751 / 875, rtol=1e-14)
    assert_allclose(fit.slopes_stderr, fit.stderr[1], rtol=1e-12)  # by symmetry


@pytest.mark.parametrize("unit", [1, 1e-4, 1e-200, 1e200])
@pytest.mark.parametrize("n_knots", [2, "auto"])
def test_no_local_minimum(unit, n_knots):
    x = np.arange(21)
    y = np.interp(x, [0, 5, 12, 20], [0, 5, -2, 6]) * unit
    assert_allclose(fastreg.piecewise(x, y, n_knots=n_knots).knots, [5, 12], rtol=1e-13)


@pytest.mark.parametrize("m", [200, 5000, 100_000])
@pytest.mark.parametrize("n_knots", [0, 1, 2, 3, 6])
def test_noise_free_data_gives_its_knots(rng, m, n_knots):
    x, knots = (
        rng.uniform(0, 10, m),
        np.linspace(0, 10, n_knots + 2)[1:-1] + rng.uniform(-0.4, 0.4, n_knots),
    )
    y = 1e3 + hinges(x, knots) @ (rng.uniform(1, 3, n_knots + 1) * rng.choice([-1, 1], n_knots + 1))
    assert_allclose(fastreg.piecewise(x, y, n_knots="auto").knots, knots, rtol=1e-10)


def test_auto_minimises_bic(rng):
    x = rng.uniform(0, 10, 300)
    y = np.sin(x) + rng.standard_normal(300) / 5
    bics = [fastreg.piecewise(x, y, n_knots=k).bic for k in range(9)]
    assert len(fastreg.piecewise(x, y, n_knots="auto").knots) == np.argmin(bics)


@pytest.mark.parametrize("n_knots", [1, 2, 5])
def test_order_units_and_offsets_change_nothing(rng, n_knots):
    x = rng.integers(0, 2000, 1500) / 256
    y, order = np.sin(x) + rng.standard_normal(1500), rng.permutation(1500)
    knots = fastreg.piecewise(x, y, n_knots=n_knots).knots
    assert_array_equal(fastreg.piecewise(x[order], y[order], n_knots=n_knots).knots, knots)
    assert_allclose(
        fastreg.piecewise(x + 1.7e9, y + 1e5, n_knots=n_knots).knots - 1.7e9, knots, atol=1e-6
    )
    assert_allclose(
        fastreg.piecewise(x * 3e-150, y * -7e90, n_knots=n_knots).knots / 3e-150, knots, rtol=1e-9
    )


def test_rows_that_do_not_count(rng):
    x, y = rng.random((2, 80))
    fit = fastreg.piecewise(
        [*x, 9, np.nan, -4, 0.5],
        [*y, 1e200, 1, np.nan, 3],
        n_knots=3,
        weights=[*x**0, 0, 1, 1, np.nan],
        missing="drop",
    )
    assert_allclose(fit.knots, fastreg.piecewise(x, y, n_knots=3).knots)
    assert fit.n_dropped == 3


@pytest.mark.parametrize("step", ["D", "us"])
def test_datetimes(step):
    k = np.arange(21)
    x, y = np.datetime64("2024-01-01T00:00:00.000000") + k.astype(f"m8[{step}]"), abs(k - 8.0)
    fit = fastreg.piecewise(x, y, n_knots=1)
    assert abs(fit.knots[0] - x[8]) <= np.timedelta64(1, "ns")
    assert_allclose(fit.predict(x), y, atol=1e-9)
    assert_allclose(fastreg.piecewise(x, y, knots=x[8]).predict(x), y, atol=1e-12)
    with pytest.raises(TypeError, match="knots holds numbers but x holds naive datetimes"):
        fastreg.piecewise(x, y, knots=[1.7e9])


@pytest.mark.parametrize("name", ["seg1_stagnant", "seg2_plant_rkw"])
def test_r_exhaustive(name):
    case = r_case(name)
    want = case["results"]["exhaustive"]
    fit = fastreg.piecewise(case["data"]["x"], case["data"]["y"], n_knots=len(want["psi"]))
    assert_matches_r(fit.knots, want["psi"], 1e-6)
    for field in ("rss", "coef", "slopes"):
        assert_matches_r(getattr(fit, field), want[field])
    assert fit.df_resid == case["results"]["df_resid"]


def test_r_segmented_inference():
    case = r_case("seg1_stagnant")
    want, fit = case["results"], fastreg.piecewise(case["data"]["x"], case["data"]["y"], n_knots=1)
    assert_matches_r(fit.stderr, want["se"])
    assert_matches_r(fit.slopes_stderr, want["segmented"]["slopes_se"])
    assert_matches_r(fit.knots_stderr, want["segmented"]["psi_se"], 1e-6)
    for field in ("sigma", "r2", "adj_r2", "loglik", "aic", "bic"):
        assert_matches_r(getattr(fit, field), want[field])


@pytest.mark.parametrize("cov", ["classical", "HC1", "HC3"])
def test_inference_is_that_of_the_linearised_model(rng, cov):
    x = np.append(rng.uniform(0, 3.5, 40), rng.uniform(4.5, 10, 50))
    y, weights = 50 + abs(x - 4) + x * rng.standard_normal(90) / 20, rng.lognormal(size=90)
    fit = fastreg.piecewise(x, y, n_knots=1, weights=weights, cov=cov)
    assert fit.knots[0] not in x
    design = np.c_[hinges(x, fit.knots), x > fit.knots]
    linear = fastreg.ols(design, y, weights=weights, cov=cov)
    assert_allclose(fit.cov, linear.cov[:3, :3], rtol=1e-8)
    assert_allclose(fit.knots_stderr, linear.stderr[3] / fit.coef[2], rtol=1e-8)
    assert_allclose(fit.interval(x), linear.interval(design), rtol=1e-8)
    assert_allclose(
        fit.influence(x, y, weights).cooks, linear.influence(design, y, weights).cooks, rtol=1e-6
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either knots"),
        ({"knots": [2], "n_knots": 1}, "either knots"),
        ({"knots": [7]}, "not strictly inside"),
        ({"knots": [0]}, "not strictly inside"),
        ({"knots": [2, 3, 2]}, "repeated"),
        ({"knots": [np.nan]}, "knots is missing"),
        ({"knots": [1, 1.5, 2, 3, 4]}, "too many knots"),
        ({"n_knots": 5}, "too many knots"),
        ({"n_knots": 2, "min_size": 3}, "too many knots"),
        ({"n_knots": 65}, "limit of 64"),
        ({"n_knots": -1}, "n_knots"),
        ({"n_knots": 1.5}, "n_knots"),
        ({"n_knots": 1, "min_size": 0}, "min_size"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fastreg.piecewise(range(6), [1, 3, 2, 5, 4, 7], **options)
