"""Polynomial bases in one variable that are orthogonal over the data."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._native.bases.polynomials import orthogonal_degree, orthogonalised, worst_inflation
from .._native.rows.basis import Basis
from .._native.solve.solver import Solution
from .._results.model import Model
from .._support.options import whole_number
from .._support.types import Array

Solver: TypeAlias = Callable[[Basis], Solution]  # for one set of rows, wherever they are

MAX_TERMS = 2_000
ORTHOGONAL = 5e-11  # half of the promised 1e-10, leaving room for the user's own rounding
SETTLED = 1e-13


class Orthogonalised(NamedTuple):
    basis: Basis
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


def with_terms(basis: Basis, terms: Any, delicate: bool) -> Basis:
    return Basis(
        basis.intercept, terms, basis.input_scale, basis.input_shift, delicate, basis.plain_powers
    )


def _measure(solve: Solver, basis: Basis) -> Orthogonalised:
    solution = solve(basis)
    return Orthogonalised(basis, solution, *orthogonal_degree(solution, ORTHOGONAL))


def orthogonalise(solve: Solver, start: Basis) -> Orthogonalised:
    """Correct a recurrence from its own Gram matrix until that is the identity.

    Each round reaches as many more degrees as the factor resolves, and checks the values that
    users will get. It ends where even double-double evaluation loses orthogonality.
    """
    best = latest = _measure(solve, start)
    delicate = worst_inflation(latest.solution) > 4
    n_stalled = 0
    while n_stalled < 3:
        terms = orthogonalised(latest.basis, latest.solution)
        latest = _measure(solve, with_terms(start, terms, delicate))
        if latest.degree == len(terms) and latest.defect < SETTLED:
            return latest
        delicate = True
        n_stalled = 0 if latest.degree > best.degree else n_stalled + 1
        if (latest.degree, -latest.defect) > (best.degree, -best.defect):
            best = latest
    return best


def as_chebyshev(model: Model, domain: Array, target: int) -> np.polynomial.Chebyshev:
    """The fitted curve as a Chebyshev series on the data's range."""
    basis, chebyshev = model.basis, np.polynomial.Chebyshev
    assert basis.terms is not None
    if len(basis.input_scale) != 1:
        raise ValueError("to_numpy() needs a polynomial in one variable")
    low, high = domain[:, 0]
    if low == high:
        low, high = low - max(1, abs(low)), high + max(1, abs(high))
    ends = np.array([low, high]) * basis.input_scale - basis.input_shift
    t = chebyshev([ends.mean(), (ends[1] - ends[0]) / 2])
    columns = [chebyshev([1.0])]
    for term in basis.terms:
        parent, grandparent = columns[term["parent"]], columns[term["grandparent"]]
        columns.append(
            ((t - term["centre"][0]) * parent - grandparent * term["drag"][0]) * term["gain"][0]
        )
    series = chebyshev([model.target_shift[target]])
    for column, coef in zip(columns[1 - basis.intercept :], model.coef[0, target], strict=True):
        series += column * coef
    return chebyshev(series.coef * model.target_unit[target], domain=[low, high])
