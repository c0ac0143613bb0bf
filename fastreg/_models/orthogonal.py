"""Regression on polynomials that are orthogonal over the data points."""

from typing import Literal

import numpy as np

from .._bases.orthogonal import build_orthogonal
from .._bases.polynomials import requested_degree
from .._bases.selection import best_prefix
from .._data.inputs import observe
from .._results.covariance import Cov, covariance_for
from .._results.polynomials import OrthogonalFit
from .._support.options import Missing
from .._support.types import Data


def orthogonal(
    x: Data,
    y: Data,
    degree: int | Literal["auto"],
    *,
    max_degree: int = 10,
    weights: Data = None,
    missing: Missing = "raise",
    cov: Cov = "classical",
) -> OrthogonalFit:
    """Fit y = α₀P₀(x) + … + α_d P_d(x), on polynomials that are orthogonal over the data.

    Raising the degree leaves the lower coefficients unchanged.

    Parameters
    ----------
    x : array_like or series
        Shape (m,).
    y : array_like, series or frame
        Shape (m,) or (m, k).
    degree : int or "auto"
        ``"auto"`` chooses by BIC.
    max_degree : int
        The highest degree that ``"auto"`` tries.
    weights, missing, cov
        As for `ols`.

    Returns
    -------
    OrthogonalFit

    Raises
    ------
    ValueError
        If the points do not support this degree; see `OrthogonalBasis`.
    """
    automatic, highest = requested_degree(degree, max_degree)
    choice, rows = covariance_for(cov, observe(x, y, weights, missing, "x"))
    domain, (solution, supported, _) = build_orthogonal(rows, highest, strict=not automatic)
    if automatic:
        basis, n = solution.basis, best_prefix(solution, supported + 1, rows.targets.epsilons)
        solution = rows.solve(basis.with_terms(basis.terms[: n - 1], basis.needs_extended))
    ends = np.array([domain.low, domain.high])
    fit = OrthogonalFit._of(rows.schema(), solution, _domain=ends, _chose_degree=automatic)
    return fit._with_cov(choice)
