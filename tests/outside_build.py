"""Build a package of the tests against the installed fastreg."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "src"


def build(name, folder, **environment):
    shutil.copytree(Path(__file__).with_name(name), folder, dirs_exist_ok=True)
    command = [sys.executable, "setup.py", "-q", "build_ext", "-i"]
    subprocess.run(command, cwd=folder, check=True, env=os.environ | environment)


def load(name, folder):
    spec = importlib.machinery.PathFinder.find_spec(name, [str(folder)])
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def build_package(name, folder, **environment):
    """Build and load a package's one module, which has its name."""
    if cross_built := os.environ.get("FASTREG_CROSS_BUILT"):  # by .ci/windows
        return load(name, Path(cross_built, name))
    build(name, folder, **environment)
    return load(name, folder)
