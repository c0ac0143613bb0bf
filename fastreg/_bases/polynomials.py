"""Polynomial bases: Legendre's on the range of the data, or fitted to skewed data."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._native import (
    Basis,
    Domain,
    Solution,
    legendre,
    orthogonal_degree,
    orthogonalised,
    worst_inflation,
)
from .._support.options import whole_number
from .._support.types import Array

Solver: TypeAlias = Callable[[Basis], Solution]  # for one set of rows, wherever they are

MAX_TERMS = 2_000
ORTHOGONAL = 5e-11  # half of the promised 1e-10, leaving room for the user's own rounding
SETTLED = 1e-13  # a defect that another round could not lower
# Past this condition number, the Legendre basis gives way to one that is fitted to the data.
SKEWED = 1e8


class Orthogonalised(NamedTuple):
    solution: Solution
    degree: int  # the highest that is orthogonal
    defect: float  # the largest entry of PᵀWP / ΣW − I up to that degree


def check_degree(degree: Any, name: str = "degree") -> int:
    if type(degree) is int and 0 <= degree < MAX_TERMS:
        return degree
    return whole_number(degree, name, 0, MAX_TERMS - 1)


def requested_degree(degree: Any, max_degree: Any) -> tuple[bool, int]:
    """Whether the degree is to be chosen, and the highest one to fit."""
    if isinstance(degree, str) and degree == "auto":
        return True, check_degree(max_degree, "max_degree")
    return False, check_degree(degree)


def _measure(solve: Solver, basis: Basis) -> Orthogonalised:
    solution = solve(basis)
    return Orthogonalised(solution, *orthogonal_degree(solution, ORTHOGONAL))


def orthogonalise(solve: Solver, start: Basis) -> Orthogonalised:
    """Correct a recurrence from its own Gram matrix until that is the identity.

    Each round reaches as many more degrees as the factor resolves, and checks the values that
    users will get. It ends where even double-double evaluation loses orthogonality.
    """
    best = latest = _measure(solve, start)
    needs_extended = worst_inflation(latest.solution) > 4
    n_stalled = 0
    while n_stalled < 3:
        terms = orthogonalised(latest.solution)
        latest = _measure(solve, start.with_terms(terms, needs_extended))
        if latest.degree == len(terms) and latest.defect < SETTLED:
            return latest
        needs_extended = True
        n_stalled = 0 if latest.degree > best.degree else n_stalled + 1
        if (latest.degree, -latest.defect) > (best.degree, -best.defect):
            best = latest
    return best


def count_powers(degree: int, intercept: bool) -> int:
    if not (degree or intercept):
        raise ValueError("degree 0 without an intercept leaves no terms to fit")
    return degree + bool(intercept)


def polynomial_basis(domain: Domain, degree: int, intercept: bool) -> Basis:
    n = len(domain.scale)
    if n > 1 and (n_terms := math.comb(n + degree, degree)) > MAX_TERMS:
        count = f"{n_terms:,}" if n_terms < 10**15 else "far too many"
        raise ValueError(
            f"degree {degree} in {n} variables has {count} terms, over the limit of {MAX_TERMS:,}"
        )
    count_powers(degree, intercept)
    return legendre(domain, degree, intercept)


def with_rounding(basis: Basis, domain: Domain, epsilons: Array) -> Basis:
    """The basis of a stream, which learns how its inputs are rounded only as they come."""
    n = len(domain.scale)
    if n == 1:  # rounding cannot change the rank of the powers of one input
        return basis
    terms, reach = basis.terms.copy(), np.maximum(-domain.low, domain.high) * domain.scale
    terms["noise"] = (epsilons[:n] * reach)[terms["input"]] * terms["gain"][:, 0]
    return basis.with_terms(terms, basis.needs_extended)


def solve_polynomial(solve: Solver, domain: Domain, degree: int, intercept: bool) -> Solution:
    basis = polynomial_basis(domain, degree, intercept)
    solution = solve(basis)
    if solution.extended and len(domain.scale) == 1 and worst_inflation(solution) > SKEWED:
        fitted = orthogonalise(solve, legendre(domain, degree, True))
        terms, first = basis.terms.copy(), 1 - intercept
        n_fitted = min(fitted.degree, degree - first)
        for name in ("centre", "beta", "gain"):
            terms[name][first : first + n_fitted] = fitted.solution.basis.terms[name][:n_fitted]
        solution = solve(basis.with_terms(terms, needs_extended=True))
    return solution
