"""A covariance that allows for correlation between nearby rows (Newey and West, 1987)."""

from dataclasses import dataclass
from typing import NamedTuple

from ..._native import window_middles
from ..._support.options import whole_number
from ..influence import Fitted
from .correlated import correlated_root
from .root import Root


@dataclass(frozen=True)
class HAC:
    """Newey–West standard errors, with Bartlett weights and the factor m/(m − k), as a `cov`.

    The rows are taken in their given order. Those that are left out of the fit leave no hole.

    Parameters
    ----------
    lags : int
        The greatest distance, in rows, at which errors may be correlated. 0 gives HC1.
    """

    lags: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "lags", whole_number(self.lags, "lags", 0))


class NeweyWest(NamedTuple):
    lags: int

    @property
    def name(self) -> str:
        return f"HAC({self.lags})"

    def root(self, fitted: Fitted) -> Root:
        m, width = fitted.solution.n_obs, self.lags + 1
        if self.lags >= m:
            raise ValueError(f"lags is {self.lags:,}, but must be under the {m:,} fitted rows")
        gain = m / max(fitted.df_resid, 1) / width
        return correlated_root(fitted, lambda scores: [gain * window_middles(scores, width)])
