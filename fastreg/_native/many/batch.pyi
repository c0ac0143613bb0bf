from typing import Any

from ..._support.types import Array
from ..rows.columns import Rows

def new_results(n_fits: int, p: int) -> dict[str, Any]: ...
def solve_stack(
    first: Rows,
    intercept: bool,
    strides: tuple[int, ...],
    mask_strides: tuple[int, ...],
    results: dict[str, Any],
) -> tuple[int, int, int, int] | None: ...
def solve_groups(
    rows: Rows, intercept: bool, codes: Any, n_codes: int
) -> tuple[dict[str, Any], Any, Any]: ...
def predict_fits(
    coef: Array, rest: Array, x: Array, origin: Array, fits: Any, rows: Any
) -> Array: ...
