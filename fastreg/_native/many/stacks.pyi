from collections.abc import Sequence

from ..._support.types import Fields
from ..rows.basis import Basis
from ..rows.columns import Rows

def solve_stack(
    first: Rows, basis: Basis, strides: Sequence[int], mask_strides: Sequence[int], results: Fields
) -> tuple[int, int, int, int] | None: ...
