"""A model of the speed-up on more cores than the machine has.

The call is laid out for n threads, and each of its tasks is run alone and timed. They are then
dealt, in order, to the first of n free threads. Time outside the tasks stays serial. The model has
no limit on memory bandwidth, so it speaks only of problems that arithmetic limits.
"""

import heapq
import time

import numpy as np
import pytest
from problems import linear
from timing import best_time

import fastreg
from fastreg._native.base import pool

CLAIM = 0.1e-6  # seconds under the queue's lock, for each task
CALL = 0.5e-6  # to call a thread up and to hear back


def makespan(durations, n_threads):
    n_threads = min(n_threads, len(durations))
    free, queue = [CALL * thread for thread in range(n_threads)], 0
    for duration in durations:
        queue = max(queue, free[0]) + CLAIM
        heapq.heapreplace(free, queue + duration)
    return max(free)


def modelled(call, n_threads):
    """The modelled time, and its serial part. Each piece has its best time of several runs."""
    runs = []
    for _ in range(4):
        with fastreg.threads(n_threads), pool.timed_tasks() as rounds:
            start = time.perf_counter()
            call()
            total = time.perf_counter() - start
        runs.append((total - sum(map(sum, rounds)), rounds))
    serial = min(serial for serial, _ in runs)
    best = (np.min(copies, axis=0) for copies in zip(*(rounds for _, rounds in runs), strict=True))
    return serial + sum(makespan(durations, n_threads) for durations in best), serial


def fit(m, p, family="correlated 0.9", **options):
    X, y = linear(m, p, family=family)
    return lambda: fastreg.ols(X, y, **options)


def many(function, m, p, *arguments):
    X, y = linear(m, p)
    return lambda: function(X, y, *arguments)


def stacked():
    X, y = linear(7_500_000, 4)
    return lambda: fastreg.stacked(X.reshape(-1, 30, 4), y.reshape(-1, 30))


def targets():
    X, Y = linear(500, 40)[0], np.random.default_rng(0).random((500, 130_000))
    return lambda: fastreg.ols(X, Y)


def curve():
    x, y = np.random.default_rng(0).random((2, 12_000_000))
    return lambda: fastreg.polynomial(x, y, 20)


# Each takes about 100 ms on one core.
CALLS = {
    "64 columns": lambda: fit(1_500_000, 64),
    "64 columns, HC3": lambda: fit(600_000, 64, cov="HC3"),
    "128 columns": lambda: fit(500_000, 128),
    "256 columns": lambda: fit(150_000, 256),
    "512 columns": lambda: fit(32_000, 512),
    "1,000 columns": lambda: fit(8000, 1000),
    "40,000 x 1,000": lambda: fit(40_000, 1000),
    "nearly singular, 20 columns": lambda: fit(2_000_000, 20, "kernel 0.2"),
    "low rank, 500 columns": lambda: fit(4000, 500, "low rank"),
    "degree 20": curve,
    "many targets": targets,
    "stacked": stacked,
    "grouped": lambda: many(
        fastreg.grouped, 4_000_000, 8, np.random.default_rng(0).integers(0, 10_000, 4_000_000)
    ),
    "rolling": lambda: many(fastreg.rolling, 400_000, 4, 250),
}


@pytest.mark.filterwarnings("ignore::fastreg.RankWarning")
@pytest.mark.parametrize("name", CALLS)
def test_cores(report, name):
    call = CALLS[name]()
    with fastreg.threads(1):
        alone = best_time(call)
    (on_2, _), (on_16, serial), (on_64, _) = (modelled(call, n) for n in (2, 16, 64))
    report(
        f"{alone * 1e3:10.1f} ms on one core | {serial / alone:.1%} serial | "
        f"on 2: {alone / best_time(call):.2f}x measured, {alone / on_2:.2f}x modelled | "
        f"on 16: {alone / on_16:.1f}x (target 12) | on 64: {alone / on_64:.1f}x"
    )
    assert serial < 0.2 * alone
