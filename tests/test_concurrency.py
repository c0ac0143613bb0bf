"""Concurrent callers neither deadlock nor disturb each other, with the GIL or without it."""

import ast
import pickle
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from children import run
from fastreg._native.kernels.dispatch import available
from numpy.testing import assert_allclose, assert_array_equal
from pickled import assert_alike, behaviour, examples

import fastreg

TESTS = str(Path(__file__).parent)
N_THREADS = 4


def at_once(task):
    """The results of task(i) on each thread i. They start together, and take turns often."""
    barrier, interval = threading.Barrier(N_THREADS), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(N_THREADS) as pool:
            return list(pool.map(lambda _: task(barrier.wait()), range(N_THREADS)))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free-threading")
def test_importing_leaves_the_gil_off(monkeypatch):
    monkeypatch.delenv("PYTHON_GIL", raising=False)
    script = """
        import importlib, pkgutil, sys
        import fastreg.cython_api
        for module in pkgutil.walk_packages(fastreg._native.__path__, "fastreg._native."):
            if "avx" not in module.name or module.name.endswith(fastreg._native.available):
                importlib.import_module(module.name)
        print(sys._is_gil_enabled())
    """
    assert run(script).split() == ["False"]


def test_threads_share_every_kind_of_fit():
    """Each round's fits are new, so that the threads race to fill their caches."""
    want = {
        name: behaviour(fit)
        for name, fit in examples().items()
        if not isinstance(fit, fastreg.Accumulator)  # whose `behaviour` updates it
    }
    for _ in range(3):
        shared = examples()
        for name, expected in want.items():
            for got in at_once(lambda _, fit=shared[name]: behaviour(fit)):
                assert_alike(got, expected)


def test_threads_share_one_inverse(rng):
    """Kernels point into it without the GIL, so a second must never take its place."""
    X, y = rng.standard_normal((400, 300)), rng.standard_normal(400)
    want = fastreg.ols(X, y).interval(X)
    for _ in range(10):
        solution, fit = fastreg.ols(X, y)._solution, fastreg.ols(X, y)
        inverses = at_once(lambda _, solution=solution: solution.inverse)
        assert all(inverse is solution.inverse for inverse in inverses)
        assert_array_equal(at_once(lambda _, fit=fit: fit.interval(X)), [want] * N_THREADS)


@pytest.mark.parametrize("size", [1, 7, 500])  # the small chunks are held, and merged later
@pytest.mark.parametrize(
    "options", [{}, {"degree": 3, "domain": (0, 1)}, {"knots": [0.5]}], ids=lambda o: "-".join(o)
)
def test_threads_share_an_accumulator(rng, options, size):
    """Every row counts once, and a reader sees whole chunks only."""
    x, y = rng.random((2, N_THREADS, 60, size))
    shared = fastreg.Accumulator(**options).update(start := rng.random(99), start)

    def update_and_read(thread):
        for step, chunk in enumerate(zip(x[thread], y[thread], strict=True)):
            shared.update(*chunk)
            if step % 10 == 0:
                for view in (shared, sum([shared]), pickle.loads(pickle.dumps(shared))):
                    assert (view.fit().n_obs - 99) % size == 0

    at_once(update_and_read)
    want = fastreg.Accumulator(**options).update(np.append(start, x), np.append(start, y)).fit()
    got = shared.fit()
    assert got.n_obs == want.n_obs
    assert_allclose([got.coef, got.stderr], [want.coef, want.stderr], rtol=1e-9)


@pytest.mark.parametrize("options", [{}, {"alpha": 3.0}, {"bounds": (0, None)}, {"method": "qr"}])
def test_threads_solve_one_accumulator(rng, options):
    """They all read its one Gram matrix, which no solve may write on."""
    shared = fastreg.Accumulator().update(rng.random((900, 40)) + 99, rng.random(900))
    want = shared.fit(**options).coef
    for got in at_once(lambda _: [shared.fit(**options).coef for _ in range(9)]):
        assert_array_equal(got, [want] * 9)


def test_racing_first_chunks_are_matched_by_name(rng):
    frame = pd.DataFrame(rng.random((2000, N_THREADS))).add_prefix("x")
    frame["town"] = pd.Categorical(rng.choice(list("pqrs"), 2000))
    y = rng.random(2000)
    fit = fastreg.ols(frame, y)
    chunks = [frame[np.roll(frame.columns, i)].copy() for i in range(N_THREADS)]
    for _ in range(10):
        shared = fastreg.Accumulator()
        at_once(lambda i, shared=shared: shared.update(chunks[i], y))
        assert shared.n_obs == N_THREADS * len(y)
        assert_allclose(shared.fit().predict(frame), fit.predict(frame))


@pytest.mark.parametrize("variant", available)
def test_concurrent_callers_return_their_own_answers(variant):
    """The shapes straddle the widths at which each variant turns to BLAS, and include those that
    are small enough to keep the GIL. The watchdog ends the process if the threads are stuck."""
    script = f"""
        import faulthandler, sys, warnings
        from concurrent.futures import ThreadPoolExecutor
        sys.path.append({TESTS!r})
        from embedded import embedded_ols

        faulthandler.dump_traceback_later(150, exit=True)
        sys.setswitchinterval(1e-5)
        warnings.simplefilter("ignore", fastreg.RankWarning)
        calls = [
            lambda X, y: fastreg.ols(X, y).cov,
            lambda X, y: fastreg.ols(X, y, cov="HC3").stderr,
            lambda X, y: fastreg.ols(X, y).cond,
            lambda X, y: embedded_ols(X, y, holding_the_gil=True).coef,
            lambda X, y: embedded_ols(X, y).coef,
            lambda X, y: fastreg.lstsq(X.T, X[0])[0],
            lambda X, y: fastreg.lstsq(np.c_[X, X[:, 0]], y)[0],
            lambda X, y: fastreg.stacked(np.stack([X, X]), np.stack([y, -y])).coef,
            lambda X, y: fastreg.Accumulator().update(X, y).fit().cov,
        ]
        shapes = [(140, 70)] * 20 + [(20, 70), (30, 3)] * 5 + [(400, 310), (600, 520)]
        data = [(rng.standard_normal(shape), rng.standard_normal(shape[0])) for shape in shapes]
        jobs = [(call, *problem) for problem in data for call in calls]
        want = [call(X, y) for call, X, y in jobs]
        with ThreadPoolExecutor(4) as pool:
            for got, expected in zip(pool.map(lambda job: job[0](*job[1:]), jobs), want):
                np.testing.assert_allclose(got, expected, rtol=1e-8, atol=1e-12)
        print(len(jobs))
    """
    assert run(script, FASTREG_KERNELS=variant).split() == ["288"]


def test_the_lock_is_re_entrant():
    """As when a signal handler or a finaliser fits in the middle of another fit."""
    script = """
        import faulthandler
        from fastreg._native.base.blas import locked
        faulthandler.dump_traceback_later(60, exit=True)
        print(locked(lambda: fastreg.lstsq(np.eye(50, 90), np.ones(50))[2]))
    """
    assert run(script).split() == ["50"]


def calls_blas(node):
    if isinstance(node, ast.Call):
        name = ast.unparse(node.func)
        return ".linalg." in name or name.endswith((".dot", ".matmul", ".inner", ".tensordot"))
    return isinstance(node, ast.MatMult)


def test_python_reaches_blas_only_under_the_lock():
    modules = set(Path(fastreg.__file__).parent.rglob("*.py"))
    unlocked = {
        module.name
        for module in modules
        if any(map(calls_blas, ast.walk(ast.parse(module.read_text("utf-8")))))
    }
    assert unlocked == {"__main__.py"}  # the demo times NumPy itself
