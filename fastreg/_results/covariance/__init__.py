"""Estimators of the coefficients' covariance, other than the classical σ²(ZᵀZ)⁻¹."""

from typing import Literal, Protocol, TypeAlias

from ..._native import Observations
from ..._sources import Source, in_memory
from ..._support.types import Array, Matrix
from ..influence import Fitted
from .sandwich import SANDWICHES

Cov: TypeAlias = Literal["classical", "HC0", "HC1", "HC2", "HC3"]


class Covariance(Protocol):
    @property
    def name(self) -> str: ...
    def root(self, fitted: Fitted) -> tuple[Array, Matrix | None, Array | None]:
        """F of shape (k, p, p) such that FFᵀ is the covariance of the tangent's coefficients; if
        it cannot see some rows' noise, which of the user's terms rest on them; and if mapping F to
        the user's coefficients would cancel, their own F."""


COVARIANCES: dict[str, Covariance] = {covariance.name: covariance for covariance in SANDWICHES}


def covariance_for(cov: Cov, source: Source) -> tuple[Covariance, Observations] | None:
    """The estimator and the rows that it will read; None for the classical one."""
    if cov == "classical":
        return None
    if cov not in tuple(COVARIANCES):
        *others, last = map(repr, ["classical", *COVARIANCES])
        raise ValueError(f"cov must be {', '.join(others)} or {last}, not {cov!r}")
    return COVARIANCES[cov], in_memory(source, f"cov={cov!r}", "use cov='classical'")
