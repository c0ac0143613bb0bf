from typing import Literal, TypeAlias

from ..._support.options import Method, Missing
from ..._support.types import Data
from ..rows.basis import Basis
from ..rows.columns import Rows
from ..rows.domain import Domain
from .solution import Solution

Policy: TypeAlias = Literal["earliest", "steadiest", "literal"]

class Observations(Rows):
    def solve(
        self, basis: Basis, method: Method = ..., factor_only: bool = ..., policy: Policy = ...
    ) -> Solution: ...
    def domain(self) -> Domain: ...

def check_method(name: str) -> None: ...
def view_all(
    X: Data, y: Data, weights: Data, missing: Missing, label: str
) -> Observations | None: ...
