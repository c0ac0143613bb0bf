"""Least-squares regression that is fast and accurate with its default options."""

try:
    from ._native import dispatch as _dispatch  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"fastreg's compiled modules did not load from {__path__[0]}. If that is a source "
        "checkout, run `pip install -e .` there, or start Python from another directory."
    ) from error

from . import datasets
from ._batches import grouped, rolling, stacked
from ._config import get_include, show_config, threads
from ._descent import DescentFit, gradient_descent
from ._fit import Fit
from ._fits import Fits
from ._inference import Anova
from ._leverage import Influence
from ._lstsq import lstsq
from ._ols import ols
from ._orthogonal import OrthogonalBasis, OrthogonalFit, orthogonal
from ._piecewise import PiecewiseFit, piecewise
from ._polyfit import polyfit
from ._polynomial import PolynomialFit, polynomial
from ._streaming import Accumulator
from ._surface import StationaryPoint
from ._tables import Summary
from ._version import __version__
from ._warnings import ConvergenceWarning, RankWarning

__all__ = [
    "Accumulator",
    "Anova",
    "ConvergenceWarning",
    "DescentFit",
    "Fit",
    "Fits",
    "Influence",
    "OrthogonalBasis",
    "OrthogonalFit",
    "PiecewiseFit",
    "PolynomialFit",
    "RankWarning",
    "StationaryPoint",
    "Summary",
    "__version__",
    "datasets",
    "get_include",
    "gradient_descent",
    "grouped",
    "lstsq",
    "ols",
    "orthogonal",
    "piecewise",
    "polyfit",
    "polynomial",
    "rolling",
    "show_config",
    "stacked",
    "threads",
]
