"""Small data sets for examples."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__ = ["iris"]


def iris() -> dict[str, NDArray[Any]]:
    """Return Fisher's iris measurements (1936).

    This is the UCI Machine Learning Repository's version (CC BY 4.0), which differs from R's in
    rows 35 and 38.

    Returns
    -------
    dict
        ``sepal_length``, ``sepal_width``, ``petal_length`` and ``petal_width`` in centimetres,
        and ``species``: arrays of 150 values.
    """
    path = Path(__file__).with_name("iris.csv")
    table = np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")
    return {name: table[name].copy() for name in table.dtype.names or ()}
