from .._arrays import Array
from .columns import Rows
from .solver import Solution

class Objective:
    solution: Solution
    total_weight: float
    precomputed: bool
    def __init__(self, rows: Rows, intercept: bool, precomputed: bool) -> None: ...
    def columns_summary(self) -> tuple[Array, Array]: ...
