from typing import Any

from ..rows.basis import Basis
from ..rows.columns import Rows
from .solver import Policy, Solution

class StoredGram:
    n_obs: int
    n_targets: int
    epsilons: Any
    def state(self) -> dict[str, Any]: ...
    @staticmethod
    def from_state(basis: Basis, state: dict[str, Any]) -> StoredGram: ...
    def __add__(self, other: StoredGram) -> StoredGram: ...
    def solve(self, method: str = ..., policy: Policy = ...) -> Solution: ...

def summarise(rows: Rows, basis: Basis, extended: bool = ...) -> StoredGram: ...
