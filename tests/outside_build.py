"""Build the package in outside/ against the installed fastreg."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path


def build_outside(folder):
    shutil.copytree(Path(__file__).with_name("outside"), folder, dirs_exist_ok=True)
    subprocess.run([sys.executable, "setup.py", "-q", "build_ext", "-i"], cwd=folder, check=True)
    spec = importlib.machinery.PathFinder.find_spec("outside", [str(folder)])
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
