"""Where rows come from. A model fits any `Source`, and does not know which kind it has."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol, cast

from .._data.arrays import is_lazy
from .._data.inputs import observe
from .._data.levels import observe_linear
from .._native import Basis, Domain, Observations, Solution, StoredGram, view_all
from .._support.options import Method, Missing
from .._support.types import Array, Data

if TYPE_CHECKING:
    from .._native import Policy

# For each kind that is not in memory: a test of one argument, and the module that reads it, with a
# class `Reader` and a function `map_rows`. That module is imported only when it is needed.
BACKENDS: dict[str, Callable[[Data], bool]] = {"dask": is_lazy}


class Source(Protocol):
    """Rows of inputs, targets and weights. What describes them is known after the first solve."""

    @property
    def epsilons(self) -> Array: ...
    def schema(self) -> tuple[Any, ...]: ...
    def domain(self) -> Domain: ...
    def solve(
        self,
        basis: Basis,
        method: Method = "auto",
        *,
        policy: "Policy" = "earliest",
        alpha: float = 0,
    ) -> Solution: ...


class SummedSource(Source, Protocol):
    """One that is not in memory."""

    def gram(self, basis: Basis) -> StoredGram: ...


def rows_or_sums(source: Source, basis: Basis) -> Observations | StoredGram:
    return source if isinstance(source, Observations) else cast(SummedSource, source).gram(basis)


def backend_of(*arguments: Data) -> ModuleType | None:
    for name, accepts in BACKENDS.items():
        if any(map(accepts, arguments)):
            return import_module(f"{__name__}.{name}")
    return None


def open_source(
    X: Data,
    y: Data,
    weights: Data,
    missing: Missing,
    label: str = "X",
    intercept: bool | None = None,
) -> Source:
    """A linear model says whether it has an `intercept`, and its X may then be sparse or hold
    factors."""
    if rows := view_all(X, y, weights, missing, label):
        return rows
    if backend := backend_of(X, y, weights):
        return backend.Reader(X, y, weights, missing)
    if intercept is not None:
        return observe_linear(X, y, weights, missing, intercept)
    return observe(X, y, weights, missing, label)


def in_memory(source: Source, feature: str, remedy: str) -> Observations:
    """The rows themselves, for a feature that needs more than their sums."""
    if not isinstance(source, Observations):
        raise ValueError(f"{feature} is not available for {source}; {remedy}")
    return source
