from ..._support.types import Fields
from ..rows.basis import Basis
from ..rows.columns import Rows

def solve_windows(
    rows: Rows, basis: Basis, window: int, min_obs: int, first_end: int, largest_root: float
) -> Fields: ...
