import numpy as np
from numpy.typing import NDArray

from ..._support.types import Array
from ..solve.solution import Solution

def shortest(matrix: Array, rhs: Array) -> Array | None: ...
def shares_of_aliased(solution: Solution) -> Array: ...
def shares_of_targets(solution: Solution) -> Array: ...
def allowed_harm(solution: Solution) -> Array: ...

class Relations:
    def __init__(
        self,
        kept: NDArray[np.bool_],
        shares: Array,
        norms: Array,
        sizes: Array,
        remainders: Array,
        scale: Array,
    ) -> None: ...
    def least_norm(self, coef: Array, allowed: Array) -> Array: ...
