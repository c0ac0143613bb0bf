from typing import Any

from numpy.typing import NDArray

from .._arrays import Array
from .columns import Rows
from .solver import Solution

PROMISED_CONDITION: float
EXACT: float

def spectrum(scratch: Array) -> Array: ...
def condition_bound(solution: Solution, centred: bool) -> float: ...
def needs_no_comparison(solution: Solution, cutoff: float, epsilon: float) -> bool: ...
def solve_tall(
    a: NDArray[Any], b: NDArray[Any], literal: bool
) -> tuple[Rows, Solution, Array, Array, Array, float]: ...
def columns_are_comparable(a: NDArray[Any]) -> bool: ...
def solve_by_svd(
    a: NDArray[Any], b: NDArray[Any], rcond: float
) -> tuple[NDArray[Any], Array, int, Array] | None: ...
