from typing import Any

import numpy as np

from ..._support.types import Array

MAX_COLUMNS: int
TERM: np.dtype[np.void]
HINGE: int
STEP: int

class Basis:
    intercept: bool
    terms: Any
    input_scale: Array
    input_shift: Array
    delicate: bool
    plain_powers: bool
    def __init__(
        self,
        intercept: bool,
        terms: Any = ...,
        input_scale: Array = ...,
        input_shift: Array = ...,
        delicate: bool = ...,
        plain_powers: bool = ...,
    ) -> None: ...
    def expansion(self, with_constant: bool = ...) -> tuple[Array, Any]: ...

LINEAR: tuple[Basis, Basis]
