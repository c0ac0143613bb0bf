"""Time fastreg beside its peers in one run, and print the ratios. A missed target fails."""

import subprocess
import sys
import textwrap
import time
import timeit

import numpy as np
import pytest

PAUSE = 0.15  # OpenBLAS workers spin for 0.1 s after a call, and would steal a core
BUDGET = 0.25  # seconds for each contender
lines = []


def plan(call):
    """Rounds, calls a round, and the time of a warm-up call."""
    time.sleep(PAUSE)
    first = timeit.timeit(call, number=1)
    if first < BUDGET:
        first = timeit.timeit(call, number=1)
    calls = max(1, int(1e-3 / first))
    return max(2 if first < 5 else 0, int(BUDGET / (first * calls))), calls, first


def best_time(call):
    rounds, calls, first = plan(call)
    return min(
        [first, *(total / calls for total in timeit.repeat(call, number=calls, repeat=rounds))]
    )


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def report(request):
    """Add a line to the table that is printed at the end."""
    return lambda text: lines.append(f"{request.node.name.removeprefix('test_'):44}{text}")


@pytest.fixture
def race(benchmark, report):
    """race(ours, {peer: (call, the least ratio of its time to ours, or None)}, floor=seconds)"""

    def run(ours, peers, floor=None):
        rounds, calls, _ = plan(ours)
        benchmark.pedantic(ours, rounds=max(rounds, 1), iterations=calls)
        theirs = {name: best_time(call) for name, (call, _) in peers.items()}
        seconds = min(benchmark.stats["min"], best_time(ours))
        cells, misses = [f"{seconds * 1e3:10.4f} ms"], []
        for name, (_, target) in peers.items():
            ratio = theirs[name] / seconds
            cells.append(f"{name} {ratio:.2f}x" + (f" (target {target:.3g})" if target else ""))
            if target and ratio < target:
                misses.append(cells[-1])
                cells[-1] += " MISSED"
        report(" | ".join(cells + ([f"{seconds / floor:.2f} x floor"] if floor else [])))
        assert not misses

    return run


@pytest.fixture(scope="session")
def floor():
    """floor(arrays, flops): the longer of one read and the arithmetic at dgemm's rate."""
    square = np.ones((1500, 1500))
    rate = 2 * len(square) ** 3 / best_time(lambda: square @ square)

    def seconds(arrays, flops=0):
        flat = [array.ravel("K") for array in arrays]
        return max(best_time(lambda: [cells @ cells for cells in flat]), flops / rate)

    return seconds


@pytest.fixture
def added_memory(report):
    """Check the peak resident memory that a statement adds, in a new process, on Linux."""

    def check(setup, statement, limit):
        script = f"""
            import numpy as np, fastreg
            kb = lambda key: int(open("/proc/self/status").read().split(key + ":")[1].split()[0])
            rng = np.random.default_rng(0)
            {setup}
            open("/proc/self/clear_refs", "w").write("5")
            before = kb("VmRSS")
            {statement}
            print((kb("VmHWM") - before) * 1024e-6)
        """
        added = float(subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)]))
        report(f"{added:10.1f} MB added (limit {limit})")
        assert added < limit

    return check


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("fastreg's time, and how many times faster it is than each peer")
    for line in lines:
        terminalreporter.line(line)
