from typing import Any

from numpy.typing import NDArray

from .._arrays import Array
from .columns import Rows
from .solver import Solution

def spectrum(scratch: Array) -> Array: ...
def solve_tall(rows: Rows) -> tuple[Solution, Array, Array, Array]: ...
def columns_are_comparable(a: NDArray[Any]) -> bool: ...
def solve_by_svd(
    a: NDArray[Any], b: NDArray[Any], rcond: float
) -> tuple[NDArray[Any], Array, int, Array] | None: ...
