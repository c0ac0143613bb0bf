"""How many threads run, who can limit them, and what a fork does to them."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from children import run
from threadpoolctl import ThreadpoolController, threadpool_limits

import fastreg
from fastreg._native import thread_count
from fastreg._support import cpus

IS_LINUX = sys.platform == "linux"
linux = pytest.mark.skipif(not IS_LINUX, reason="counts threads in /proc")
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

VARIABLES = ["FASTREG_NUM_THREADS", "OMP_NUM_THREADS", "PYTHON_CPU_COUNT"]


def count_in_another_thread():
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(thread_count).result()


@pytest.mark.parametrize("variable", VARIABLES)
def test_the_environment_caps_the_default(variable):
    unset = dict.fromkeys(VARIABLES, "")
    assert "threads  1" in run("fastreg.show_config()", **unset | {variable: "1"})


@pytest.mark.parametrize(
    ("values", "quotas", "count"),
    [
        (("", "", "default"), [], 64),
        (("", "", ""), [12, 3], 3),
        (("8", "2", ""), [12], 8),
        (("0", "6,2", ""), [], 6),
        (("8", "", "5"), [], 5),
        (("99", "", "99"), [99], 64),
    ],
)
def test_the_default_is_the_tightest_limit(monkeypatch, values, quotas, count):
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(cpus, "cpu_quotas", lambda _: quotas)
    for variable, value in zip(VARIABLES, values, strict=True):
        monkeypatch.setenv(variable, value)
    assert cpus.default_threads() == count


def version_1(quota):
    return {"cpu/cpu.cfs_quota_us": f"{quota}\n", "cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "quotas"),
    [
        ("0::/\n", {"cpu.max": "150000 100000\n"}, [2]),
        ("0::/\n", {"cpu.max": "1000 100000\n"}, [1]),
        ("0::/pod/a:b\n", {"pod/cpu.max": "400000 100000\n", "cpu.max": "max 100000\n"}, [4]),
        ("4:cpuset:/\n3:cpu,cpuacct:/docker/1f\n0::/\n", version_1(300_000), [3]),
        ("3:cpu:/\n", version_1(-1), []),
        ("0::/\n", {}, []),
    ],
)
def test_cgroup_quotas(tmp_path, membership, files, quotas):
    assert list(cpus.cpu_quotas(tmp_path)) == []
    tree = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": membership, **tree}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cpus.cpu_quotas(tmp_path)) == quotas


def test_threadpoolctl_lists_and_limits_the_whole_process():
    ours, default = ThreadpoolController().select(user_api="fastreg"), thread_count()
    (info,) = ours.info()
    assert (info["num_threads"], info["version"]) == (default, fastreg.__version__)
    with ours.limit(limits=5):
        with threadpool_limits(1):
            assert ours.info()[0]["num_threads"] == count_in_another_thread() == 1
        assert thread_count() == 5
    assert thread_count() == default


@pytest.mark.parametrize("shared", [1, thread_count(), 200])
def test_the_lower_limit_holds_in_either_order(shared):
    default, lower = thread_count(), min(shared, 100)
    with threadpool_limits(shared, "fastreg"), fastreg.threads(100):
        assert thread_count() == lower
    with fastreg.threads(100):
        with threadpool_limits(shared, "fastreg"):
            assert thread_count() == lower
        assert thread_count() == 100
    assert thread_count() == count_in_another_thread() == default


def n_emulator_threads():
    """Those that an interpreter has before it imports anything, as under QEMU."""
    script = "import os; print(len(os.listdir('/proc/self/task')) - 1)"
    return int(subprocess.check_output([sys.executable, "-c", script])) if IS_LINUX else 0


def run_with_workers(script):
    """With no threads of BLAS's, and a fit that would use four of ours."""
    prelude = f"""
        import faulthandler, threading, warnings
        faulthandler.enable()
        signal.alarm(120)
        X = rng.random((400_000, 3))
        n_threads = lambda: len(os.listdir("/proc/self/task")) - {n_emulator_threads()}

        def fit():
            with fastreg.threads(4):
                assert fastreg.ols(X, X[:, 0]).coef[1] == 1

        def fit_in_child():
            if not os.fork():
                try:
                    signal.alarm(60)
                    fit()
                    os._exit(0)
                finally:
                    os._exit(1)
            assert os.wait()[1] == 0
    """
    blas = dict.fromkeys(["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    return run(prelude + script, **blas).split()


@linux
def test_threadpoolctl_keeps_workers_from_starting():
    script = """
        from threadpoolctl import threadpool_limits
        for limit in (1, 3, None):
            with threadpool_limits(limit, "fastreg"):
                fit()
            print(n_threads())
    """
    assert run_with_workers(script) == ["1", "3", "4"]


@linux
def test_callers_that_start_at_once_share_one_set_of_workers():
    script = """
        from concurrent.futures import ThreadPoolExecutor
        barrier = threading.Barrier(6)
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(lambda _: (barrier.wait(), fit()), range(6)))
            print(n_threads() - threading.active_count())
    """
    assert run_with_workers(script) == ["3"]


@linux
def test_a_fork_after_a_fit_finds_no_workers():
    """Python warns from 3.12, and ignores a filter that makes the warning an error."""
    script = """
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for _ in range(3):
                fit()
                print(n_threads())
                fit_in_child()
                print(n_threads())
        print(len(caught))
    """
    assert run_with_workers(script) == ["4", "1"] * 3 + ["0"]


@forks
def test_forks_while_other_threads_fit():
    script = """
        from concurrent.futures import ThreadPoolExecutor
        done = threading.Event()

        def keep_fitting():
            while not done.is_set():
                fit()

        with ThreadPoolExecutor(2) as pool:
            busy = [pool.submit(keep_fitting) for _ in range(2)]
            try:
                for _ in range(20):
                    fit_in_child()
            finally:
                done.set()
        print(*(future.exception() for future in busy))
    """
    assert run_with_workers(script) == ["None", "None"]


@forks
def test_a_signal_handler_forks_in_the_middle_of_a_fit():
    script = """
        def fork_and_stop(*_):
            fit_in_child()
            raise KeyboardInterrupt

        endless = np.broadcast_to(1.0, 10**13)
        signal.signal(signal.SIGVTALRM, fork_and_stop)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
        try:
            with fastreg.threads(4):
                fastreg.ols(endless, endless)
        except KeyboardInterrupt:
            fit()
            print("stopped")
    """
    assert run_with_workers(script) == ["stopped"]
