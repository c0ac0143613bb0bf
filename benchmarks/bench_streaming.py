import resource
import subprocess
import sys
import time

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from problems import linear

import fastreg

CHUNK = 100_000
TRUTH = np.arange(1.0, 22)


def stream(chunks):
    total = fastreg.Accumulator()
    for X, y in chunks:
        total.update(X, y)
    return total.fit()


@pytest.mark.parametrize("p", [20, 7])
def test_chunks(race, p):
    X, y = linear(20 * CHUNK, p)
    chunks = list(zip(np.split(X, 20), np.split(y, 20), strict=True))
    race(lambda: stream(chunks), {"ols": (lambda: fastreg.ols(X, y), 1 / 1.5)})


@pytest.mark.parametrize("p", [1, 20])
def test_one_row(race, p):
    """1,000 calls of each."""
    (X, y), small = linear(1000, p), linear(150, 1)
    rows = list(zip(X[:, None], y[:, None], strict=True))
    race(
        lambda: stream(rows),
        {"150 x 1 lstsq": (lambda: [np.linalg.lstsq(*small) for _ in rows], 2)},
    )


@pytest.mark.parametrize("rows", [100_000, 500_000])
def test_dask(race, rows):
    X, y = (da.from_array(a, (rows, -1)[: a.ndim]).persist() for a in linear(4_000_000, 20))
    peers = {
        "dask lstsq": (lambda: da.linalg.lstsq(X, y)[0].compute(), 25),
        "dask X.T @ X": (lambda: np.linalg.solve(*da.compute(X.T @ X, X.T @ y)), 2),
    }
    race(lambda: fastreg.ols(X, y), peers)


def generate(index):
    """A chunk of [X, y]."""
    rng = np.random.default_rng(index)
    data = rng.random((21, CHUNK))
    data[20] += TRUTH[0] - 0.5 + np.einsum("i,ij", TRUTH[1:], data[:20])
    return data.T


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def run_at_scale(route):
    for n_chunks in (100, 1000, 10_000):
        start = time.perf_counter()
        fit, peak = route(n_chunks)
        error = abs((fit.coef - TRUTH) / fit.stderr).max()
        print(
            f"{fit.n_obs:,} rows: {time.perf_counter() - start:.1f} s, "
            f"{peak:.0f} MB, {error:.1f} stderr off;",
            end=" ",
        )
        assert error < 5
        assert peak < 1000


def through_accumulator(n_chunks):
    return stream(
        (data[:, :20], data[:, 20]) for data in map(generate, range(n_chunks))
    ), peak_megabytes()


def through_cluster(n_chunks):
    chunks = ((CHUNK,) * n_chunks, (21,))
    data = da.map_blocks(
        lambda block_id: generate(block_id[0]), chunks=chunks, meta=np.empty((0, 0))
    )
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        fit = fastreg.ols(data[:, :20], data[:, 20])
        return fit, max(peak_megabytes(), *client.run(peak_megabytes).values())


@pytest.mark.parametrize("route", ["through_accumulator", "through_cluster"])
def test_billion_rows(report, route):
    """In a new process, so that the peak memory is this run's own. It takes minutes."""
    report(subprocess.check_output([sys.executable, __file__, route], text=True))


if __name__ == "__main__":
    run_at_scale(globals()[sys.argv[1]])
