"""Polynomial regression in one or several variables."""

from typing import Any, Literal

import numpy as np

from .._bases.polynomials import requested_degree, solve_polynomial
from .._bases.selection import best_prefix
from .._native import Domain, Solution
from .._results.covariance import Cov, covariance_for
from .._results.polynomials import PolynomialFit
from .._sources import in_memory, open_source
from .._support.options import Missing
from .._support.types import Array, Data, Fields
from .constrained import solve_through


def polynomial_fit(
    schema: tuple[Any, ...], solution: Solution, domain: Domain, epsilons: Array, **fields: Any
) -> PolynomialFit:
    return PolynomialFit._of(
        schema, solution, _low=domain.low, _high=domain.high, _epsilons=epsilons, **fields
    )


def polynomial(
    x: Data,
    y: Data,
    degree: int | Literal["auto"],
    *,
    max_degree: int = 10,
    through: tuple[Data, Data] | None = None,
    intercept: bool = True,
    weights: Data = None,
    missing: Missing = "raise",
    cov: Cov = "classical",
) -> PolynomialFit:
    """Fit y = w₀ + w₁x + … + w_d x^d, or every term up to total degree d in several variables.

    The fit and its predictions use a well-conditioned basis, so far-off x such as timestamps
    lose nothing.

    Parameters
    ----------
    x : array_like or frame
        Shape (m,), or (m, n) for a response surface.
    y : array_like, series or frame
        Shape (m,) or (m, k).
    degree : int or "auto"
        ``"auto"`` chooses by BIC, for one variable. At most 2,000 terms may result.
    max_degree : int
        The highest degree that ``"auto"`` tries.
    through : (xs, ys), optional
        Points that the fit must pass through. The degree must then be given.
    intercept : bool
        If false, the polynomial is 0 where every input is 0.
    weights, missing, cov
        As for `ols`.

    Returns
    -------
    PolynomialFit
        With terms in the order 1, x₁, x₂, x₁², x₁x₂, x₂², ….

    Examples
    --------
    >>> polynomial([0, 1, 2, 3], [1, 2, 5, 10], 2).coef
    array([1., 0., 1.])
    """
    automatic, chosen = requested_degree(degree, max_degree)
    if automatic and through is not None:
        raise ValueError("through needs a given degree, not 'auto'")
    source, intercept = open_source(x, y, weights, missing, "x"), bool(intercept)
    choice, source = covariance_for(cov, source)
    rows = in_memory(source, "degree='auto'", "give a number") if automatic else None
    domain = source.domain()
    if (n := len(domain.scale)) != 1 and (automatic or not n):
        need = "degree='auto' needs one variable" if automatic else "a polynomial needs a variable"
        raise ValueError(f"{need}, but x has {n} columns")
    solution = solve_polynomial(source.solve, domain, chosen, intercept)
    if rows:
        n_kept = int(np.cumprod(solution.kept).sum())
        chosen = best_prefix(solution, max(n_kept, 1), rows.targets.epsilons) - intercept
        solution = solve_polynomial(source.solve, domain, chosen, intercept)
    fields: Fields = {"degree": chosen, "_chose_degree": automatic}
    if through is not None:
        solution, held = solve_through(source, solution.basis, through)
        fields |= held
    fit = polynomial_fit(source.schema(), solution, domain, source.epsilons, **fields)
    return fit._with_cov(choice)
