"""Least-squares regression that is fast and accurate with its default options."""

try:
    from . import _native  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"fastreg's compiled modules did not load from {__path__[0]}. If that is a source "
        "checkout, run `pip install -e .` there, or start Python from another directory."
    ) from error

from . import datasets
from ._bases.orthogonal import OrthogonalBasis
from ._compat.lstsq import lstsq
from ._compat.nnls import nnls
from ._compat.polyfit import polyfit
from ._models.accumulator import Accumulator
from ._models.descent import gradient_descent
from ._models.grouped import grouped
from ._models.ols import ols
from ._models.orthogonal import orthogonal
from ._models.piecewise import piecewise
from ._models.polynomial import polynomial
from ._models.ridge import ridge
from ._models.rolling import rolling
from ._models.spline import spline
from ._models.stacked import stacked
from ._present.tables import Summary
from ._results.absorbed import AbsorbedFit
from ._results.anova import Anova
from ._results.covariance import HAC, Cluster
from ._results.descent import DescentFit
from ._results.fit import Fit
from ._results.fits import Fits
from ._results.hypotheses import FTest
from ._results.influence import Influence
from ._results.piecewise import PiecewiseFit
from ._results.polynomials import OrthogonalFit, PolynomialFit
from ._results.ridge import RidgeFit
from ._results.spline import SplineFit
from ._results.surface import StationaryPoint
from ._support.config import get_include, show_config, threads
from ._support.warnings import ConvergenceWarning, RankWarning
from ._version import __version__

__all__ = [
    "HAC",
    "AbsorbedFit",
    "Accumulator",
    "Anova",
    "Cluster",
    "ConvergenceWarning",
    "DescentFit",
    "FTest",
    "Fit",
    "Fits",
    "Influence",
    "OrthogonalBasis",
    "OrthogonalFit",
    "PiecewiseFit",
    "PolynomialFit",
    "RankWarning",
    "RidgeFit",
    "SplineFit",
    "StationaryPoint",
    "Summary",
    "__version__",
    "datasets",
    "get_include",
    "gradient_descent",
    "grouped",
    "lstsq",
    "nnls",
    "ols",
    "orthogonal",
    "piecewise",
    "polyfit",
    "polynomial",
    "ridge",
    "rolling",
    "show_config",
    "spline",
    "stacked",
    "threads",
]

# A pickled function is its module's name and its own, and only the public module's will last.
for _public in map(globals().get, __all__):
    if callable(_public):
        _public.__module__ = __name__
