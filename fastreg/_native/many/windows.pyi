from typing import Any

from ..rows.columns import Rows

def solve_windows(
    rows: Rows, intercept: bool, window: int, min_obs: int, first_end: int, largest_root: float
) -> dict[str, Any]: ...
