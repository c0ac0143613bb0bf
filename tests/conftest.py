import contextlib
import os
import zlib

import numpy as np
import pytest
from outside_build import SOURCE, build_package

os.environ["MPLBACKEND"] = "agg"  # on Windows, Matplotlib would open windows
pytest.register_assert_rewrite("contract", "many", "optimality", "oracle", "pickled")


@pytest.fixture
def rng(request):
    """A generator seeded by the test's name."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture(autouse=True, scope="session")
def _outside_the_checkout(tmp_path_factory):
    """Child processes must import the installed package, not the sources beside it."""
    with contextlib.chdir(tmp_path_factory.mktemp("cwd")):
        yield


@pytest.fixture(scope="session")
def rig(tmp_path_factory):
    """The compiled module that calls each kernel alone."""
    return build_package("rig", tmp_path_factory.mktemp("rig"), FASTREG_SOURCE=str(SOURCE))
