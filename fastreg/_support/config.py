"""Thread limits, and what this installation runs on."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import scipy
import threadpoolctl

from .._native import available, cap_process, set_default_threads, thread_cap, thread_count, variant
from .._version import __version__
from .cpus import default_threads
from .options import whole_number


class DefaultCount(int):
    """A count that nobody has asked for. threadpoolctl ends a limit by setting the count that it
    read before, and this type tells that from a new limit of the same size."""


class PoolController(threadpoolctl.LibController):  # type: ignore[misc]
    """The process's thread count, for threadpoolctl. It leaves out any `threads` block, whose
    limit would otherwise be restored to every thread."""

    user_api = internal_api = "fastreg"
    filename_prefixes = ("pool.",)
    check_symbols = ("fastreg_thread_pool",)
    count: int = DefaultCount(default_threads())

    def get_num_threads(self) -> int:
        return PoolController.count

    def set_num_threads(self, num_threads: int) -> None:
        PoolController.count = num_threads
        cap_process(None if isinstance(num_threads, DefaultCount) else num_threads)

    def get_version(self) -> str:
        return __version__


set_default_threads(PoolController.count)
threadpoolctl.register(PoolController)


@contextmanager
def threads(n: int) -> Iterator[None]:
    """Run fastreg's own kernels on at most `n` threads inside a ``with`` block.

    Parameters
    ----------
    n : int
        The limit. It applies to the calling thread or task, and does not change BLAS's settings.
        A lower limit that threadpoolctl has set still holds.
    """
    token = thread_cap.set(whole_number(n, "n", least=1))
    try:
        yield
    finally:
        thread_cap.reset(token)


def show_config() -> None:
    """Print the versions, kernels, thread count and BLAS in use."""
    blas = scipy.show_config(mode="dicts")["Build Dependencies"]["blas"]
    print(
        f"fastreg  {__version__}",
        f"python   {platform.python_version()} on {platform.system()} {platform.machine()}",
        f"numpy    {np.__version__}",
        f"scipy    {scipy.__version__}",
        f"blas     {blas['name']} {blas.get('version', '')}",
        f"kernels  {variant} (available: {', '.join(available)})",
        f"threads  {thread_count()}",
        sep="\n",
    )


def get_include() -> str:
    """Return the directory to put on a compiler's include path for ``fastreg.h``, or on Cython's
    to ``cimport fastreg.cython_api``."""
    return str(Path(__file__).parents[1] / "include")
