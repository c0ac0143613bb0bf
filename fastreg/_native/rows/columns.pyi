from typing import Any, NoReturn

from numpy.typing import NDArray

class Columns:
    arrays: tuple[NDArray[Any], ...]
    masks: tuple[NDArray[Any] | None, ...] | None
    label: str
    n_rows: int
    n_columns: int
    epsilons: NDArray[Any]
    flat: bool
    names: tuple[str, ...] | None
    time_kinds: tuple[str | None, ...] | None
    index: Any
    def __init__(
        self, label: str, arrays: tuple[Any, ...], masks: tuple[Any, ...] = ...
    ) -> None: ...
    def name(self, column: int) -> str: ...

class Rows:
    inputs: Columns
    targets: Columns
    weights: Columns | None
    epsilons: NDArray[Any]
    def __init__(
        self, inputs: Columns, targets: Columns | None, weights: Columns | None, drop: bool
    ) -> None: ...
    def schema(self) -> tuple[Any, ...]: ...
    def refuse(self, fault: int, row: int, column: int) -> NoReturn: ...

def view(values: object, label: str) -> Columns | None: ...
def check_aligned(*labelled: tuple[str, Any]) -> None: ...
def kinds_in(values: object) -> set[Any]: ...
