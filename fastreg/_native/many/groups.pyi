from ..._support.types import Fields, Matrix
from ..rows.basis import Basis
from ..rows.columns import Rows

def solve_groups(
    rows: Rows, basis: Basis, codes: Matrix, n_codes: int
) -> tuple[Fields, Matrix, Matrix]: ...
