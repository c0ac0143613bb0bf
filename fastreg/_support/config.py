"""Thread limits, and what this installation runs on."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import scipy

from .._native import available, thread_cap, variant
from .._version import __version__
from .options import whole_number


@contextmanager
def threads(n: int) -> Iterator[None]:
    """Run fastreg's own kernels on at most `n` threads inside a ``with`` block.

    Parameters
    ----------
    n : int
        The limit. It applies to the calling thread or task, and does not change BLAS's settings.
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
        f"threads  {thread_cap.get()}",
        sep="\n",
    )


def get_include() -> str:
    """Return the directory to put on Cython's include path to ``cimport fastreg.cython_api``."""
    return str(Path(__file__).parents[2])
