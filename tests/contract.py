"""The terms of the drop-ins' contract with their originals."""

import numpy as np
import pytest
import zoo
from numpy.testing import assert_allclose

import fastreg

EPSILON = 2.0**-52
SHAPES = {"tall": (300, 36), "square": (40, 40), "large square": (72, 66), "wide": (24, 70)}
quiet = pytest.mark.filterwarnings("ignore::fastreg.RankWarning")


def problems(name, shape):
    for noise in (0, 0.3):
        for shuffled in (False, True):
            yield zoo.draw(name, *shape, noise=noise, shuffled=shuffled)


def rms(values):
    return np.sqrt(np.mean(abs(values) ** 2))


def doubles(X):
    return X.astype(np.result_type(X, float))


def assert_no_worse(X, y, ours, theirs):
    """Return both misfits, evaluated in float64. Rounding is that of the original's terms, and of
    y in X's own precision."""
    misfits = [rms(doubles(X) @ x - y) for x in (ours, theirs)]
    epsilon = np.finfo(X.dtype).eps if X.dtype.kind in "fc" else EPSILON
    rounding = max(32 * EPSILON, np.finfo(theirs.dtype).eps / 4) * rms(
        abs(doubles(X)) @ abs(theirs)
    ) + 8 * epsilon * rms(y)
    assert misfits[0] <= 1.2 * misfits[1] + rounding
    return misfits


def condition(X, rank, intercept):
    """Of the first `rank` directions, once the columns are centred on any constant and scaled."""
    X = doubles(X)[:, X.any(axis=0)]
    constant = (X[0] == X).all(axis=0)
    if intercept or constant.any():
        X, rank = (X - X[0] - (X - X[0]).mean(axis=0))[:, ~constant], rank - (not intercept)
    values = np.linalg.svd(X / np.linalg.norm(X, axis=0), compute_uv=False)
    return values[0] / values[rank - 1]


def assert_a_reason(X, rank, their_rank, misfits, intercept=False):
    assert (
        rank == their_rank
        or condition(X, rank, intercept) < 1e10
        or misfits[0] < 0.5 * misfits[1]
        or X.dtype == np.float32
    )


def assert_same_solution(X, y, x, theirs, singular, rank):
    """To within LAPACK's own error (Wedin's bound)."""
    kappa = singular[0] / singular[rank - 1]
    size, misfit = np.linalg.norm(theirs), np.linalg.norm(doubles(X) @ theirs - y)
    bound = 1e-8 * size + 100 * EPSILON * kappa * (size + kappa * misfit / singular[0])
    assert np.linalg.norm(x - theirs) <= bound


def random(rng, shape, dtype):
    values = 9 * rng.standard_normal(shape)
    return (values + 9j * rng.standard_normal(shape) if dtype in "FD" else values).astype(dtype)


def assert_same(a, b, rcond=None, tolerance=1e-9):
    for got, want in zip(fastreg.lstsq(a, b, rcond), np.linalg.lstsq(a, b, rcond), strict=True):
        assert (type(got), got.shape, got.dtype) == (type(want), want.shape, want.dtype)
        single = want.dtype.char in "fF"
        assert_allclose(
            got,
            want,
            rtol=0,
            atol=(1e-4 if single else tolerance) * abs(np.asarray(want)).max(initial=0),
        )
