from ..._support.types import Array
from .columns import Rows

class Domain:
    low: Array
    high: Array
    scale: Array
    n_obs: int
    def ends_from(self, origin: float) -> tuple[float, float]: ...

def interval(low: Array, high: Array, epsilons: Array = ...) -> Domain: ...
def survey(
    rows: Rows, allow_empty: bool = ..., epsilons: Array = ...
) -> tuple[int, Array, Array]: ...
