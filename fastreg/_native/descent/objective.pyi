from ..._support.types import Array
from ..rows.columns import Rows
from ..solve.solver import Solution

class Objective:
    solution: Solution
    total_weight: float
    precomputed: bool
    def __init__(self, rows: Rows, intercept: bool, precomputed: bool) -> None: ...
    def columns_summary(self) -> tuple[Array, Array]: ...
