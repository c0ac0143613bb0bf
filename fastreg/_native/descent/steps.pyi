from ..._support.types import Array
from .objective import Objective

class Descent:
    x: Array
    rate: float
    converged: bool
    diverged: bool
    def __init__(
        self,
        objective: Objective,
        frame: tuple[Array, Array],
        standard: tuple[Array, Array],
        sizes: Array,
        x: Array,
        rate: float,
        tolerance: float,
    ) -> None: ...
    def advance(self, most: int) -> Array: ...
    def tighten(self) -> bool: ...
    def position(self) -> tuple[Array, Array]: ...
