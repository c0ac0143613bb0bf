from ..._support.types import Array, Fields, Matrix

MAX_COLUMNS: int

class Basis:
    intercept: bool
    terms: Matrix
    input_scale: Array
    input_shift: Array
    needs_extended: bool
    def __init__(self, intercept: bool, terms: Matrix, scale: Array, shift: Array, /) -> None: ...
    def with_terms(self, terms: Matrix, needs_extended: bool) -> Basis: ...
    def fields(self) -> Fields: ...
    @staticmethod
    def of(fields: Fields) -> Basis: ...
    def expansion(self) -> Array: ...

LINEAR: tuple[Basis, Basis]
