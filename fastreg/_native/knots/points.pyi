from typing import Any

from ..._support.types import Array

MAX_SEARCHED_KNOTS: int

class SortedPoints:
    noise: float
    def __init__(
        self, x: Array, y: Array, weights: Array | None, order: Any, min_size: int
    ) -> None: ...
    def __len__(self) -> int: ...
