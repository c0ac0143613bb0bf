from ..._support.types import Array, Matrix
from ..rows.basis import Basis
from ..rows.columns import Columns
from ..solve.solution import Coefficients

def terms_at(
    inputs: Columns,
    basis: Basis,
    scale: Array | float = ...,
    shift: Array | float = ...,
    combinations: Array = ...,
) -> Array: ...
def predict(fitted: Coefficients, inputs: Columns) -> Array: ...
def residuals(fitted: Coefficients, inputs: Columns, targets: Columns) -> Array: ...
def predict_fits(
    coef: Array, intercept_low: Array, x: Array, origin: Array, fits: Matrix, rows: Matrix
) -> Array: ...
