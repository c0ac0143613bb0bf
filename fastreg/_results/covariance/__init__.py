"""Estimators of the coefficients' covariance, other than the classical σ²(ZᵀZ)⁻¹."""

from typing import Literal, Protocol, TypeAlias, TypeVar

from ..._data.levels import with_counted_levels
from ..._native import Observations
from ..._sources import Source, in_memory
from ..influence import Fitted
from .cluster import Cluster, clustered
from .hac import HAC, NeweyWest
from .root import Root
from .sandwich import SANDWICHES

__all__ = ["HAC", "Choice", "Cluster", "Cov", "CovOfSums", "covariance_for"]

CovOfSums: TypeAlias = Literal["classical", "known"]  # these need no rows
CovName: TypeAlias = Literal[CovOfSums, "HC0", "HC1", "HC2", "HC3"]
Cov: TypeAlias = CovName | Cluster | HAC


class Covariance(Protocol):
    @property
    def name(self) -> str: ...
    def root(self, fitted: Fitted) -> Root: ...


Choice: TypeAlias = CovOfSums | tuple[Covariance, Observations]
Given = TypeVar("Given", bound=Source)

COVARIANCES: dict[str, Covariance] = {covariance.name: covariance for covariance in SANDWICHES}


def covariance_for(cov: Cov, source: Given) -> tuple[Choice, Given | Observations]:
    """The estimator, with the rows if it will read them; and the source to fit, from which a
    missing cluster key drops its row."""
    if isinstance(cov, str) and (cov == "classical" or cov == "known"):
        return cov, source
    if not (cov in COVARIANCES if isinstance(cov, str) else isinstance(cov, Cluster | HAC)):
        names = ", ".join(map(repr, ["classical", "known", *COVARIANCES]))
        raise ValueError(f"cov must be {names}, Cluster(keys) or HAC(lags), not {cov!r}")
    rows = in_memory(source, f"cov={cov!r}", "use cov='classical' or 'known'")
    if isinstance(cov, Cluster):
        estimator, keyed = clustered(cov, rows)
        rows = with_counted_levels(keyed) if keyed is not rows and keyed.inputs.factors else keyed
        return (estimator, rows), rows
    return (NeweyWest(cov.lags) if isinstance(cov, HAC) else COVARIANCES[cov], rows), rows
