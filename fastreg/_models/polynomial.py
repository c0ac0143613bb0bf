"""Polynomial regression in one or several variables."""

import math
from collections import Counter
from functools import partial
from itertools import combinations_with_replacement
from typing import Literal, cast

import numpy as np

from .._bases.recurrence import (
    MAX_TERMS,
    Solver,
    as_chebyshev,
    orthogonalise,
    requested_degree,
    with_terms,
)
from .._bases.selection import best_prefix
from .._data.arrays import LazyInput
from .._data.inputs import observe
from .._native.bases.polynomials import Domain, domain_of, legendre, worst_inflation
from .._native.rows.basis import Basis
from .._native.solve.solver import Solution, solve
from .._results.fit import Fit
from .._results.inference import check_cov
from .._results.surface import StationaryPoint, stationary_point
from .._support.types import Array, Data
from .._support.warnings import warn

# Past this condition number, the Legendre basis gives way to one that is fitted to the data.
SKEWED = 1e8
# Plain powers whose rounding is under this share of the residuals fit as the exact ones do.
HARMLESS_ROUNDING = 0.1


class PolynomialFit(Fit):
    """A polynomial fit. `coef`, `stderr` and `cov` refer to plain powers of the user's inputs.

    Attributes
    ----------
    degree : int
        The total degree.
    """

    __module__ = "fastreg"

    degree: int
    _low: Array
    _high: Array
    _epsilons: Array
    _stored = (*Fit._stored, "degree", "_chose_degree", "_low", "_high", "_epsilons")

    def _term_names(self) -> tuple[str, ...]:
        return tuple(
            "*".join(
                name if power == 1 else f"{name}^{power}"
                for name, power in Counter(factors).items()
            )
            for degree in range(1, self.degree + 1)
            for factors in combinations_with_replacement(self._schema.variables, degree)
        )

    def to_numpy(self, target: int | None = None) -> np.polynomial.Chebyshev:
        """Return a curve in one variable as a Chebyshev series on the range of the data.

        Parameters
        ----------
        target : int, optional
            Which one, if there are several.
        """
        return as_chebyshev(self._model, np.array([self._low, self._high]), self._target(target))

    def stationary_point(self, target: int | None = None) -> StationaryPoint:
        """Return the point where a second-order model is level, and its kind.

        Parameters
        ----------
        target : int, optional
            Which one, if there are several.
        """
        if self.degree != 2:
            raise ValueError(f"stationary_point() needs degree 2, not {self.degree}")
        if self.aliased:
            raise ValueError(
                f"the data does not determine the curvature, as {self.aliased[0]} is aliased; "
                "add points at more levels"
            )
        domain = np.array([self._low, self._high])
        return stationary_point(self._model, domain, self._target(target), self._epsilons)


def polynomial_basis(domain: Domain, degree: int, intercept: bool) -> Basis:
    n = len(domain.scale)
    if n > 1 and (n_terms := math.comb(n + degree, degree)) > MAX_TERMS:
        count = f"{n_terms:,}" if n_terms < 10**15 else "far too many"
        raise ValueError(
            f"degree {degree} in {n} variables has {count} terms, over the limit of {MAX_TERMS:,}"
        )
    if not (degree or intercept):
        raise ValueError("degree 0 without an intercept leaves no terms to fit")
    return legendre(domain, degree, intercept)


def with_rounding(basis: Basis, domain: Domain, epsilons: Array) -> Basis:
    """The basis of a stream, which learns how its inputs are rounded only as they come."""
    n = len(domain.scale)
    if n == 1:  # rounding cannot change the rank of the powers of one input
        return basis
    terms, reach = basis.terms.copy(), np.maximum(-domain.low, domain.high) * domain.scale
    terms["noise"] = (epsilons[:n] * reach)[terms["input"]] * terms["gain"][:, 0]
    return with_terms(basis, terms, basis.delicate)


def solve_polynomial(
    solve: Solver, domain: Domain, degree: int, intercept: bool
) -> tuple[Basis, Solution]:
    basis = polynomial_basis(domain, degree, intercept)
    solution = solve(basis)
    if solution.extended and len(domain.scale) == 1 and worst_inflation(solution) > SKEWED:
        fitted = orthogonalise(solve, legendre(domain, degree, True))
        terms, first = basis.terms.copy(), 1 - intercept
        n_fitted = min(fitted.degree, degree - first)
        for name in ("centre", "drag", "gain"):
            terms[name][first : first + n_fitted] = fitted.basis.terms[name][:n_fitted]
        basis = with_terms(basis, terms, delicate=True)
        solution = solve(basis)
    return basis, solution


def polynomial_fit(
    schema: tuple[object, ...],
    basis: Basis,
    solution: Solution,
    domain: Domain,
    degree: int,
    epsilons: Array,
    chose_degree: bool = False,
) -> PolynomialFit:
    fit = PolynomialFit._of(
        schema,
        basis,
        solution,
        degree=degree,
        _low=domain.low,
        _high=domain.high,
        _epsilons=epsilons,
        _chose_degree=chose_degree,
    )
    if not solution.representable:
        warn("some plain-power coefficients are beyond float64's range; predict is not affected")
    return fit


def polynomial(
    x: Data,
    y: Data,
    degree: int | Literal["auto"],
    *,
    max_degree: int = 10,
    intercept: bool = True,
    weights: Data = None,
    missing: str = "raise",
    cov: str = "classical",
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
    check_cov(cov)
    automatic, chosen = requested_degree(degree, max_degree)
    try:
        rows = observe(x, y, weights, missing, "x")
    except LazyInput:
        from .._sources.dask import fit_lazily

        if automatic:
            raise ValueError(
                "degree='auto' is not available for Dask input; give a number"
            ) from None
        lazy = fit_lazily(
            x, y, weights, missing=missing, cov=cov, intercept=intercept, degree=chosen
        )
        return cast(PolynomialFit, lazy)
    if rows.inputs.n_columns != 1 and (automatic or not rows.inputs.n_columns):
        need = "degree='auto' needs one variable" if automatic else "a polynomial needs a variable"
        raise ValueError(f"{need}, but x has {rows.inputs.n_columns} columns")
    domain, intercept = domain_of(rows), bool(intercept)
    basis, solution = solve_polynomial(partial(solve, rows), domain, chosen, intercept)
    if automatic:
        n_kept = int(np.cumprod(solution.kept).sum())
        chosen = best_prefix(solution, max(n_kept, 1), rows.targets.epsilons) - intercept
        basis, solution = solve_polynomial(partial(solve, rows), domain, chosen, intercept)
    fit = polynomial_fit(rows.schema(), basis, solution, domain, chosen, rows.epsilons, automatic)
    return fit if cov == "classical" else fit._with_cov(rows, cov)
