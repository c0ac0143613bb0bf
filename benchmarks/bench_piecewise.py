import itertools

import numpy as np
import pwlf
import pytest
import ruptures
from problems import broken_line

import fastreg


def zigzag(rng, m, n_knots):
    x, knots = (
        rng.uniform(0, 10, m),
        np.linspace(0, 10, n_knots + 2)[1:-1] + rng.uniform(-0.5, 0.5, n_knots),
    )
    slopes = rng.uniform(1, 3, n_knots) * (-1) ** np.arange(n_knots)
    return x, np.maximum(x[:, None] - knots, 0) @ slopes + rng.standard_normal(m) / 2, knots


@pytest.mark.parametrize("signal", ["zigzag", "noise"])
@pytest.mark.parametrize("n_knots", [1, 2, 3, 5])
@pytest.mark.parametrize("m", [1000, 4000, 20_000])
def test_search(race, rng, m, n_knots, signal):
    x, y, _ = zigzag(rng, m, n_knots)
    y = y if signal == "zigzag" else rng.standard_normal(m)
    peer = (lambda: pwlf.PiecewiseLinFit(x, y, seed=0).fit(n_knots + 1), 100)
    race(lambda: fastreg.piecewise(x, y, n_knots=n_knots), {"pwlf": peer})


@pytest.mark.parametrize("true_knots", [5, 2, 0])
def test_million(race, rng, true_knots):
    x, y, _ = zigzag(rng, 1_000_000, true_knots)
    race(lambda: fastreg.piecewise(x, y, n_knots=5), {"argsort": (lambda: np.argsort(x), 1 / 5)})


@pytest.mark.parametrize("n_knots", [1, 2, 5, 12])
def test_known_knots(race, rng, n_knots):
    x, y, knots = zigzag(rng, 1_000_000, n_knots)
    peer = (lambda: pwlf.PiecewiseLinFit(x, y).fit_with_breaks([0, *knots, 10]), 20)
    race(lambda: fastreg.piecewise(x, y, knots=np.sort(knots)), {"pwlf": peer})


def staircase(rng, m, n_knots):
    x, _, knots = zigzag(rng, m, n_knots)
    return x, np.searchsorted(knots, x) % 2 * 2 + rng.standard_normal(m)


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("n_knots", [2, 3])
def test_jumps(race, rng, n_knots, degree):
    x, y = staircase(rng, 500, n_knots)
    x, y = np.sort(x), y[x.argsort()]
    signal, model, found = (np.c_[y, x, x**0], "linear", []) if degree else (y, "l2", [])

    def ours():
        return fastreg.piecewise(x, y, n_knots=n_knots, degree=degree, jumps=True)

    def peer():
        found[:] = ruptures.Dynp(model, min_size=2, jump=1).fit(signal).predict(n_knots)

    race(ours, {"ruptures": (peer, 500)})
    assert list(np.searchsorted(x, ours().knots)) == found[:-1]


@pytest.mark.parametrize("true_knots", [5, 0])
@pytest.mark.parametrize("kind", ["steps", "jumps", "covariates"])
def test_million_with(race, rng, kind, true_knots):
    x, y, *_ = (zigzag if kind == "covariates" else staircase)(rng, 1_000_000, true_knots)
    z = rng.standard_normal((len(x), 2))
    y = y + z @ [1, -2] if kind == "covariates" else y
    options = {"steps": {"degree": 0}, "jumps": {"jumps": True}, "covariates": {"covariates": z}}
    race(
        lambda: fastreg.piecewise(x, y, n_knots=5, **options[kind]),
        {"argsort": (lambda: np.argsort(x), 1 / 8)},
    )


@pytest.mark.parametrize("bend", [0, 0.08, 1])
def test_break_test(race, rng, bend):
    x = rng.uniform(0, 10, 1000)
    y = bend * abs(x - 4) + rng.standard_normal(1000)
    fit = fastreg.piecewise(x, y, n_knots=1)
    search = (lambda: fastreg.piecewise(x, y, n_knots=1), 1 / 200)
    race(lambda: fit.break_test(x, y), {"search": search})


@pytest.mark.parametrize("options", ["", "jumps=True", "covariates=z"])
def test_memory(added_memory, options):
    added_memory(
        "x, y, z = rng.random((3, 10_000_000))",
        f"fastreg.piecewise(x, y, knots=[0.2, 0.5, 0.7], {options})",
        20,
    )


def test_quality(report):
    """pwlf never finds a lower RSS, where its knots leave two points in each segment."""
    compared = lower = 0
    for seed in range(411):
        x, y, n_knots = broken_line(seed)
        peer = pwlf.PiecewiseLinFit(x, y, seed=seed)
        breaks = peer.fit(n_knots + 1)
        if all(((a <= x) & (x <= b)).sum() >= 2 for a, b in itertools.pairwise(breaks)):
            ours, theirs = (
                fastreg.piecewise(x, y, n_knots=n_knots).rss,
                ((peer.predict(x) - y) ** 2).sum(),
            )
            assert ours <= theirs * (1 + 1e-9) + 1e-28 * (y @ y), seed  # the last term is rounding
            compared += 1
            lower += ours < theirs * (1 - 1e-6)
    report(f"{compared} problems compared; our RSS is never higher, and lower on {lower}")
    assert compared >= 200
