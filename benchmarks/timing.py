"""The best time of each of several calls, which all get the same rounds."""

import time
import timeit

import numpy as np

PAUSE = 0.13  # OpenBLAS workers spin for 0.1 s after a call, and would steal a core
SAMPLE = 1e-3  # seconds: shorter calls are timed in a loop
BUDGET = 0.4  # seconds of samples for the slowest contender
LEAST_ROUNDS, MOST_ROUNDS = 2, 20
TOO_LONG = 3  # seconds: a first call of this length is the only one


def rest():
    """Wait until no thread is spinning."""
    for _ in range(round(PAUSE / 0.01)):
        used = time.process_time()
        time.sleep(0.01)
        if time.process_time() - used < 1e-3:
            return


def after_rest(call, number, repeat):
    rest()
    return min(timeit.repeat(call, number=number, repeat=repeat)) / number


def best_times(calls):
    """In seconds."""
    first = np.array([after_rest(call, 1, 1) for call in calls])
    if first.max() > TOO_LONG:
        return first
    rounds = int(np.clip(BUDGET / first.max(), LEAST_ROUNDS, MOST_ROUNDS))
    numbers = np.ceil(SAMPLE / first).astype(int)
    later = [after_rest(*pair, rounds) for pair in zip(calls, numbers, strict=True)]
    return np.minimum(first, later)


def best_time(call):
    return best_times([call])[0]
