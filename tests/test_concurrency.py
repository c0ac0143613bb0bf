"""Concurrent callers neither deadlock nor disturb each other, on any kernel variant."""

import ast
from pathlib import Path

import pytest
from children import run
from fastreg._native.kernels.dispatch import available

import fastreg

TESTS = str(Path(__file__).parent)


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
