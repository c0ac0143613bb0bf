import contextlib
import os
import zlib

import numpy as np
import pytest

os.environ["MPLBACKEND"] = "agg"  # on Windows, Matplotlib would open windows


@pytest.fixture
def rng(request):
    """A generator seeded by the test's name."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture(autouse=True, scope="session")
def _outside_the_checkout(tmp_path_factory):
    """Child processes must import the installed package, not the sources beside it."""
    with contextlib.chdir(tmp_path_factory.mktemp("cwd")):
        yield
