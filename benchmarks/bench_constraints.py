import pytest
import scipy.optimize
from problems import linear

import fastreg


def problem(rng, m, p, k=()):
    """About half of the slopes are negative."""
    A = linear(m, p)[0]
    return A, A @ rng.standard_normal((p, *k)) + rng.standard_normal((m, *k))


@pytest.mark.parametrize(("m", "p", "target"), [(1_000_000, 20, 25), (100, 6, 1), (500, 400, 1)])
def test_nnls(race, rng, m, p, target):
    A, b = problem(rng, m, p)
    race(lambda: fastreg.nnls(A, b), {"scipy": (lambda: scipy.optimize.nnls(A, b), target)})


def test_independent_nnls(race, rng):
    A = rng.standard_normal((1_000_000, 20))
    b = A @ rng.standard_normal(20) + rng.standard_normal(len(A))
    race(lambda: fastreg.nnls(A, b), {"scipy": (lambda: scipy.optimize.nnls(A, b), 25)})


def test_bounds(race, rng):
    X, y = problem(rng, 1_000_000, 20)
    race(
        lambda: fastreg.ols(X, y, intercept=False, bounds=(-0.5, 0.5)),
        {
            "BVLS": (lambda: scipy.optimize.lsq_linear(X, y, (-0.5, 0.5), "bvls"), 40),
            "no bounds": (lambda: fastreg.ols(X, y, intercept=False), 1),
        },
    )


def test_nnls_of_many_targets(race, rng):
    A, b = problem(rng, 100, 6, [20_000])
    race(
        lambda: fastreg.nnls(A, b),
        {"a loop over scipy": (lambda: [scipy.optimize.nnls(A, one) for one in b.T], 10)},
    )


def test_bounded_memory(added_memory):
    setup = "X = rng.random((10**6, 20)); y = rng.random(10**6)"
    added_memory(setup, "fastreg.ols(X, y, bounds=(0, None))", 5)


def test_square_nnls(race, rng):
    """Of κ = 1e5, with every coefficient positive: the longest search."""
    A = rng.random((600, 600))
    b = A @ rng.random(600)
    race(lambda: fastreg.nnls(A, b), {"scipy": (lambda: scipy.optimize.nnls(A, b), 1)})
