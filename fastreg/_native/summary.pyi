from typing import Any

from .basis import Basis
from .columns import Rows
from .solver import Policy, Solution

class Summary:
    n_obs: int
    n_targets: int
    epsilons: Any
    def state(self) -> dict[str, Any]: ...
    @staticmethod
    def from_state(basis: Basis, state: dict[str, Any]) -> Summary: ...
    def __add__(self, other: Summary) -> Summary: ...
    def solve(self, method: str = ..., policy: Policy = ...) -> Solution: ...

def summarise(rows: Rows, basis: Basis, extended: bool = ...) -> Summary: ...
