"""Threads, processes, signals and memory."""

import contextlib
import gc
import os
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from children import LONG_CALLS, interrupt, run
from numpy.testing import assert_allclose, assert_array_equal
from oracle import conditioned
from scipy.sparse import csr_array

import fastreg

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and fork")
huge = pytest.mark.skipif(
    not os.environ.get("FASTREG_HUGE_TESTS"), reason="set FASTREG_HUGE_TESTS=1"
)


@pytest.mark.parametrize(
    "fit",
    [
        fastreg.ols,
        lambda X, y: fastreg.ols(X, y, method="qr", weights=y**2, cov="HC3"),
        lambda X, y: fastreg.polynomial(X[:, 0], y, 9),
        lambda X, y: fastreg.rolling(X, y, 5000),
        lambda X, y: fastreg.grouped(X, y, np.arange(len(y)) % 999),
        lambda X, y: fastreg.ridge(X, y, [1, 1e3]),
        lambda X, y: fastreg.spline(X[:, 0], y, n_knots=30),
        lambda X, y: fastreg.piecewise(X[:, 0], y, n_knots=2, covariates=X[:, 1:]),
        lambda X, y: fastreg.ols(X, y, absorb=np.arange(len(y)) % 999, cov=fastreg.HAC(3)),
        lambda X, y: fastreg.gradient_descent(X, y, max_iter=9, tol=0, precompute=False),
    ],
)
def test_the_same_bits_on_any_number_of_threads(rng, fit):
    X, y, results = conditioned(rng, 150_001, 7, 300), rng.standard_normal(150_001), []
    for n in (1, 2, 2, 7):
        with fastreg.threads(n):
            result = fit(X, y)
        results.append([result.coef, getattr(result, "stderr", result.coef)])
    for result in results[1:]:
        assert_array_equal(result, results[0])


def test_eight_threads_at_once(rng):
    shapes = [(100_000, 5), (3000, 100), (1500, 620), (1400, 1250)] * 2
    problems = [(X := rng.standard_normal(shape), X.sum(axis=1)) for shape in shapes]
    with ThreadPoolExecutor(8) as pool:
        fits, solutions = (
            pool.map(lambda a, f=f: f(*a), problems) for f in (fastreg.ols, fastreg.lstsq)
        )
    for fit, solution in zip(fits, solutions, strict=True):
        assert_allclose([fit.coef[1:], solution[0]], 1, rtol=1e-11)


def test_joblib(rng):
    X, y = rng.random((100_000, 3)), rng.random(100_000)
    want = fastreg.ols(X, y).coef
    for fit in joblib.Parallel(2)(joblib.delayed(fastreg.ols)(X, y) for _ in range(2)):
        assert_array_equal(fit.coef, want)


@posix
def test_after_fork_and_at_exit():
    output = run("""
        import atexit, threading
        X = rng.random((400_000, 3))
        report = lambda: print(fastreg.ols(X, X[:, 0]).coef[1], flush=True)
        busy = lambda: [fastreg.ols(X, X) for _ in range(99)]
        threading.Thread(target=busy, daemon=True).start()
        atexit.register(report)
        if os.fork():
            os.wait()
        else:
            report()
            os._exit(0)
    """)
    assert output.split() == ["1.0", "1.0"]


@posix
@pytest.mark.parametrize("call", LONG_CALLS)
def test_ctrl_c(call):
    assert interrupt(call)[0] == 2


@posix
@pytest.mark.parametrize(
    "call",
    [
        "layers.predict(X)",
        "groups.predict(np.broadcast_to(X[0], (10**6, 200)), by=np.zeros(10**6, int))",
        "fastreg.rolling(flat, flat[:, 0], 99, weights=0 * flat[:, 0])",
    ],
)
def test_ctrl_c_is_heard_throughout(call):
    """These would end by themselves, so time the longest stretch that runs no signal handler."""
    output = run(f"""
        X, flat = rng.random((2000, 200)), np.broadcast_to(1.0, (500_000, 33))
        layers = fastreg.stacked(X[:300], rng.random((4000, 300)))
        groups = fastreg.grouped(X, X[:, 0], np.zeros(2000, int))
        times = [time.process_time()]
        signal.signal(signal.SIGPROF, lambda *_: times.append(time.process_time()))
        signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
        with fastreg.threads(1):
            {call}
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(np.diff(times).max() / (times[-1] - times[0]))
    """)
    assert float(output) < 0.6


@posix
def test_an_interrupted_update_changes_nothing():
    output = run("""
        import pickle
        total = fastreg.Accumulator().update([0, 1], [1, 3]).update([2], [5])
        before, endless = pickle.dumps(total), np.broadcast_to(1.0, 10**13)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            total.update(endless, endless)
        except KeyboardInterrupt:
            print(pickle.dumps(total) == before)
    """)
    assert output.split() == ["True"]


@pytest.mark.skipif(sys.platform != "linux" or "LD_PRELOAD" in os.environ, reason="needs RLIMIT_AS")
def test_a_failed_allocation_is_a_memory_error():
    output = run("""
        import resource
        X = np.ones((2, 10_000))
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 2**28,) * 2)
        grouped = lambda X, y: fastreg.grouped(X, y, y)
        for fit in (fastreg.ols, fastreg.Accumulator().update, grouped):
            try:
                fit(X, X[:, 0])
            except MemoryError:
                print("refused")
        print(fastreg.ols([0, 1, 2], [0, 2, 4]).coef[1])
    """)
    assert output.split() == ["refused"] * 3 + ["2.0"]


@pytest.mark.parametrize(
    ("call", "repeats"),
    [
        (lambda x, y: fastreg.ols(x, y), 50_000),
        (lambda x, y: fastreg.lstsq(x[:, None], y), 5000),
        (lambda x, y: fastreg.polyfit(x, y, 2), 5000),
        (lambda x, y: fastreg.piecewise(x, y, n_knots=3), 500),
        (lambda x, y: fastreg.rolling(x, y, 4), 1000),
        (lambda x, y: fastreg.gradient_descent(x, y), 500),
        (lambda x, y: fastreg.Accumulator().update(x, y).update(x, y).fit(), 1000),
        (lambda x, y: fastreg.rolling(x, y, None, by=x > 0.5, halflife=3, degree=2), 500),
        (lambda x, y: fastreg.ols(x, y, absorb=x > 0.5, cov=fastreg.Cluster(x // 0.2)), 300),
        (lambda x, y: fastreg.ols(csr_array(x[:, None]), y, cov=fastreg.HAC(2)), 300),
        (lambda x, y: fastreg.ridge(x, y, [1, 2]), 500),
        (lambda x, y: fastreg.nnls(x[:, None], y), 2000),
        (lambda x, y: fastreg.polynomial(x, y, 2, through=(0, 0)), 500),
        (lambda x, y: fastreg.spline(x, y, n_knots=1), 500),
        (lambda x, y: fastreg.piecewise(x, y, n_knots=2, jumps=True), 500),
    ],
)
def test_repeated_fits_leak_nothing(rng, call, repeats):
    x, y = rng.random((2, 12))
    bad = np.append(y[1:], np.inf)

    def held_after(n):
        for _ in range(n):
            call(x, y)
            with contextlib.suppress(ValueError):
                call(x, bad)
        gc.collect()
        # The interpreter's attribute cache holds on to a bounded number of strings.
        getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
        return tracemalloc.get_traced_memory()[0], sys.getrefcount(x), sys.getrefcount(bad)

    tracemalloc.start()
    before, after = held_after(300), held_after(repeats)
    tracemalloc.stop()
    assert after[0] - before[0] < 8000  # one leaked object a call is more than this
    assert after[1:] == before[1:]


def test_bad_settings():
    with pytest.raises(ValueError, match="at least 1"), fastreg.threads(0):
        pass
    with pytest.raises(AssertionError, match="FASTREG_KERNELS is 'mmx'"):
        run("", FASTREG_KERNELS="mmx")


def test_demo():
    output = run("import runpy; runpy.run_module('fastreg', run_name='__main__')")
    assert all(text in output for text in ("-7.0954", "1.8575", "111.3480", "numpy.linalg.lstsq"))


@huge
@pytest.mark.parametrize(("m", "n"), [(2**31 + 99, 1), (2**28 + 99, 9)])
def test_more_than_2_to_the_31(rng, m, n):
    """Only the last rows are not zero, so an index that wrapped would miss them."""
    X, y = np.zeros((m, n), np.int8), np.zeros(m, np.int8)
    X[-50:], y[-50:] = rng.integers(-9, 9, (50, n)), rng.integers(-9, 9, 50)
    fit = fastreg.ols(X, y, intercept=False)
    assert fit.n_obs == m
    assert_allclose(fit.coef, fastreg.ols(X[-50:], y[-50:], intercept=False).coef, rtol=1e-12)
    with pytest.raises(ValueError, match=f"negative at row {m - 50 + (y[-50:] < 0).argmax()}"):
        fastreg.ols(X, y, weights=y)
