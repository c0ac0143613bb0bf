from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._support.types import Array, Fields
from ..rows.basis import Basis

class Coefficients:
    basis: Basis
    p: int
    n_targets: int
    rank: int
    n_obs: int
    constant: int
    deficient: bool
    root_scale: float
    tally: Fields
    coef: Array
    scale: Array
    shift: Array
    target_unit: Array
    norms: Array
    sizes: Array
    rss: Array
    total: Array
    explained: Array
    r2: Array
    @classmethod
    def of(cls, basis: Basis, fields: Fields) -> Self: ...
    def fields(self) -> Fields: ...
    def replace(self, **changes: Any) -> Self: ...
    def report(self, flat: bool = ...) -> tuple[Array, Array, bool]: ...
    def to_user(self, directions: Array, by_target: bool = ...) -> Array: ...

class Solution(Coefficients):
    extended: bool
    doubted: bool
    suspects: Sequence[int]
    kept: NDArray[np.bool_]
    factor: Array
    effects: Array
    inverse: Array
    relations: Array
    noise: Array
    lengths: Array
    remainders: Array
    def around(self, smaller: Solution) -> Self: ...
    def augmented(self, shifted: bool = ...) -> Array: ...
    def spectrum(self, centred: bool) -> Array: ...
