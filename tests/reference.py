"""Outside reference data, from the folder that FASTREG_REFERENCE_DATA names."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest


def text(name):
    folder = os.environ.get("FASTREG_REFERENCE_DATA")
    if not folder:
        pytest.skip("FASTREG_REFERENCE_DATA is not set")
    return (Path(folder) / name).read_text()


def nist(name):
    """Inputs, target, certified coefficients and certified standard errors."""
    lines = text(f"nist/{name}.dat").splitlines()
    certified = np.array([line.split()[1:] for line in lines if re.match(r"\s+B\d+ ", line)], float)
    data = np.loadtxt(lines[60:])
    return data[:, 1:].squeeze(), data[:, 0], *certified.T


def r_case(name):
    return json.loads(text(f"r/{name}.json"))


def assert_matches_r(got, want, tolerance=1e-9):
    want = np.array(want, float)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.nanmax(abs(want)))
