from ..._support.types import Array
from .points import SortedPoints

def best_knots(data: SortedPoints, n_knots: int) -> tuple[Array, float]: ...
