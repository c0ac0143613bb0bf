"""Time fastreg beside its peers in one run, and print the ratios.

A ratio fails only if it has fallen well below the one in recorded.json, which `--record` rewrites.
"""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from fastreg._native.kernels.dispatch import variant
from timing import best_time, best_times

RECORD = Path(__file__).with_name("recorded.json")
REGRESSION = 0.6  # of the recorded ratio; runs differ by about 20% on each side
recorded = json.loads(RECORD.read_text())
lines = []


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="store the ratios of this run")


def pytest_sessionfinish(session):
    if session.config.getoption("record"):
        RECORD.write_text(json.dumps(recorded, indent=0, sort_keys=True) + "\n")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def report(request):
    """Add a line to the table that is printed at the end."""
    return lambda text: lines.append(f"{request.node.name.removeprefix('test_'):44}{text}")


@pytest.fixture
def race(request, report):
    """race(ours, {peer: (call, the target for its time over ours, or None)}, floor=seconds)"""
    name, is_recording = request.node.name.removeprefix("test_"), request.config.getoption("record")
    record = recorded.setdefault(variant, {})

    def regressions(peers, times):
        return [
            f"{peer} was {before}x"
            for peer, seconds in zip(peers, times[1:], strict=True)
            if seconds / times[0] < REGRESSION * (before := record.get(f"{name} {peer}", 0))
        ]

    def run(ours, peers, floor=None):
        calls = [ours, *(call for call, _ in peers.values())]
        times = best_times(calls)
        if regressions(peers, times):  # everyone gets as many rounds again
            times = np.minimum(times, best_times(calls))
        cells = [f"{times[0] * 1e3:10.4f} ms"]
        for (peer, (_, target)), ratio in zip(peers.items(), times[1:] / times[0], strict=True):
            distance = f" ({ratio / target - 1:+.0%} from {target:.3g})" if target else ""
            cells.append(f"{peer} {ratio:.2f}x{distance}")
            if is_recording:
                record[f"{name} {peer}"] = float(f"{ratio:.2g}")
        report(" | ".join(cells + ([f"{times[0] / floor:.2f} x floor"] if floor else [])))
        assert not regressions(peers, times)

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
            import sys; sys.path[:0] = {[str(RECORD.parent), str(RECORD.parent.parent / "tests")]}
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
