from ..._support.types import Array
from ..solve.solution import Solution

def rounding_of_powers(
    solution: Solution, low: Array, high: Array, coef: Array
) -> tuple[float, float]: ...
def vandermonde_factor(solution: Solution) -> tuple[Array, Array]: ...
