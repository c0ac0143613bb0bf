from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._support.types import Array
from ..rows.basis import Basis
from ..rows.columns import Rows

Policy: TypeAlias = Literal["earliest", "steadiest", "literal"]

class TooLarge(ValueError): ...

class Solution:
    rank: int
    n_obs: int
    n_dropped: int
    deficient: bool
    doubted: bool
    suspects: Sequence[int]
    constant: int
    level: float
    root_range: tuple[float, float]
    extended: bool
    representable: bool
    log_weights: float
    root_scale: float
    kept: NDArray[np.bool_]
    scale: Array
    shift: Array
    norms: Array
    sizes: Array
    noise: Array
    lengths: Array
    remainders: Array
    rss: Array
    coef: Array
    factor: Array
    inverse: Array
    exact_inverse: Array
    effects: Array
    explained: Array
    def report(self, basis: Basis, flat: bool, strict: bool = ...) -> tuple[Array, Array]: ...

def check_method(name: str) -> None: ...
def solve(
    rows: Rows, basis: Basis, method: str = ..., factor_only: bool = ..., policy: Policy = ...
) -> Solution: ...
