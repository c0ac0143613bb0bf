"""The result of ridge regression."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._native import Coefficients
from .._present.tables import Summary
from .._support.state import read_only
from .._support.types import Array, Fields
from .fit import TooLarge
from .point_estimates import PointEstimates

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEAST_DF = 1e-6  # a smaller difference is mostly the rounding of edf


class RidgeFit(PointEstimates):
    """The result of `ridge`. It has estimates and predictions, and no inference.

    Attributes
    ----------
    alpha : float
        The penalty, as given or as chosen. `rss` and `r2` do not include it.
    edf : float
        The effective number of parameters, any intercept included: the hat matrix's trace.
    alphas, cv_errors : ndarray or None
        If a sequence was given: its penalties, and the weighted mean square of each one's
        leave-one-out residuals, averaged over the targets.
    """

    alpha: float
    edf: float
    alphas: Array | None
    cv_errors: Array | None
    _excuse = "as the penalty biases its estimates"
    _stored = ("coef", "alpha", "edf", "alphas", "cv_errors")

    @classmethod
    def _of(
        cls,
        schema: tuple[Any, ...],
        solution: Coefficients,
        edf: float,
        alpha: float,
        alphas: Array | None = None,
        cv_errors: Array | None = None,
    ) -> Self:
        coef, _, is_finite = solution.report(schema[3])
        if not is_finite:
            raise TooLarge("a coefficient is too large for float64; change the units of X or y")
        fit = cls.__new__(cls)
        fit.__dict__.update(coef=coef, _solution=solution, _described=schema, edf=edf, alpha=alpha)
        fit.__dict__.update(alphas=read_only(alphas), cv_errors=read_only(cv_errors))
        return fit

    @property
    def df_resid(self) -> float:
        """Observations less `edf`; or 0 if that is under 1e-6, as the fit then interpolates."""
        left = self.n_obs - self.edf
        return left if left >= LEAST_DF else 0.0

    @property
    def method(self) -> str:
        """``"ridge"``."""
        return "ridge"

    @cached_property
    def _choice(self) -> list[str]:
        if self.alphas is None:
            return []
        return [f"Of {len(self.alphas)} alphas, this has the least leave-one-out error"]

    def summary(self) -> Summary:
        """Return the coefficients, the penalty and the quality of the fit."""
        penalty: Fields = {"alpha": self.alpha, "effective parameters": self.edf}
        if self.cv_errors is not None:
            penalty["leave-one-out error"] = np.min(self.cv_errors)
        statistics = [{"RSS": self.rss, self._r2_label: self.r2}, penalty]
        return self._describe(self.method, {"coef": self.coef}, statistics, self._choice)

    def plot_cv(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the leave-one-out error against alpha, and return the axes. Needs matplotlib."""
        if self.alphas is None or self.cv_errors is None:
            raise ValueError("this fit has one alpha; give ridge a sequence of them for a curve")
        from .._present import plots

        return plots.cross_validation(ax, self.alphas, self.cv_errors, self.alpha)
