"""The types that every layer shares."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[Any]  # of any dtype, complex included
Data: TypeAlias = Any  # an array, a list, a frame or a series
PerTarget: TypeAlias = np.float64 | Array  # a number, or k of them if y had two dimensions
Fields: TypeAlias = dict[str, Any]
