"""How often searched knots mislead: false breaks, and intervals that miss. All by simulation."""

import numpy as np
import pytest

import fastreg

SHAPES = {"bend": {}, "step": {"degree": 0}, "jump": {"jumps": True}}


@pytest.mark.parametrize("m", [8, 20, 100, 1000])
@pytest.mark.parametrize("shape", ["step", "jump"])
def test_false_jumps(report, rng, shape, m):
    x, noise = np.arange(m), rng.standard_normal((2000 if m < 1000 else 200, m))
    fits = (fastreg.piecewise(x, y, n_knots="auto", **SHAPES[shape]) for y in noise)
    rate = np.mean([len(fit.knots) > 0 for fit in fits])
    report(f"a jump in {rate:.1%} of {len(noise)} draws of noise (limit 10%)")
    assert rate < 0.1


@pytest.mark.parametrize(
    ("shape", "m", "n_draws"),
    [
        ("bend", 20, 2000),
        ("bend", 100, 2000),
        ("bend", 1000, 1000),
        ("bend", 10_000, 400),
        ("step", 100, 1000),
        ("jump", 100, 1000),
    ],
)
def test_size(report, rng, shape, m, n_draws):
    x, n_rejected = rng.uniform(0, 10, m), 0
    for _ in range(n_draws):
        y = x * (shape != "step") + rng.standard_normal(m)
        fit = fastreg.piecewise(x, y, n_knots=1, **SHAPES[shape])
        n_rejected += fit.break_test(x, y).pvalue <= 0.05
    report(f"rejects {n_rejected / n_draws:.1%} of {n_draws} draws (target 3% to 6%)")
    assert abs(n_rejected - 0.05 * n_draws) < 3 * (0.05 * 0.95 * n_draws) ** 0.5


@pytest.mark.parametrize("m", [30, 100, 1000])
@pytest.mark.parametrize("shape", ["bend", "two bends", "step", "jump"])
def test_coverage(report, rng, shape, m):
    knots, hits = np.array([3.3, 6.6] if shape == "two bends" else [4]), []
    for _ in range(1000):
        x = (np.arange(m) + rng.random(m)) * 10 / m
        past = x[:, None] - knots
        curve = (2 * past.clip(0) if "bend" in shape else 2.0 * (past > 0)) @ [1, -1][: len(knots)]
        y = curve + rng.normal(0, 0.5, m)
        fit = fastreg.piecewise(x, y, n_knots=len(knots), **SHAPES.get(shape, {}))
        low, high = fit.knots_conf_int(x, y).T
        hits.append((low <= knots) & (knots <= high))
    report(f"covers in {np.mean(hits):.1%} of 1000 draws (target 93% to 97%)")
    assert np.mean(hits) > 0.92
