"""The knot search's argsort."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastreg._support.sorting import FEW, rising_order

KINDS = {
    "uniform": lambda u: u,
    "sorted": np.sort,
    "ties": lambda u: u.round(2),
    "a few ties": lambda u: u.round(6),
    "last bits": lambda u: np.where(abs(u) < 0.004, np.sign(u) + 1e-11 * u, u),
    "subnormals and zeros": lambda u: np.where(abs(u) < 0.004, 1e-320 * u, u),
    "infinities": lambda u: np.where(abs(u) > 0.996, np.inf * u, u),
    "every size": lambda u: np.sign(u) * 1e300 ** (2 * abs(u) - 1),
}


@pytest.mark.parametrize("m", [9, FEW + 1, 2**17 - 1, 2**17])
@pytest.mark.parametrize("kind", KINDS)
def test_the_order_sorts(rng, kind, m):
    x = KINDS[kind](rng.uniform(-1, 1, m))
    order = rising_order(x)
    assert_array_equal(np.sort(order), np.arange(m))
    assert_array_equal(x[order], np.sort(x))
