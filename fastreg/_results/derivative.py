"""Derivatives of a curve, on the basis that it was fitted in."""

import numpy as np

from .._native import Basis, Coefficients, Columns, terms_at
from .._support.linalg import product
from .._support.types import Array, Matrix


def mapped_input(basis: Basis, inputs: Columns) -> Array:
    """t = scale · x − shift, rounded once, so that a timestamp keeps its last digits."""
    term = np.zeros(1, basis.terms.dtype)
    term["gain"] = 1, 0
    return terms_at(inputs, Basis(False, term, basis.input_scale, basis.input_shift))[:, 0]


def _differentiation(terms: Matrix) -> Array:
    """Row j is P′ⱼ as a combination of the polynomials, from P₀ = 1. With A its parent and B its
    grandparent, P′ = gain · ((t − centre) · A′ + A − beta · B′)."""
    n, gains, betas = len(terms), terms["gain"][:, 0], terms["beta"][:, 0]
    centres, rows = terms["centre"], np.zeros((n + 1, n + 1))
    for j in range(n):
        # The recurrence also says that t · Pᵢ = Pᵢ₊₁ / gainᵢ + centreᵢ · Pᵢ + betaᵢ · Pᵢ₋₁.
        parent, row = rows[j, :n], rows[j + 1]
        row[:n] = (centres - centres[j]).sum(axis=1) * parent
        row[1:] += parent / gains
        row[: n - 1] += (betas * parent)[1:]
        row[j] += 1
        row -= betas[j] * rows[j - 1] * (j > 0)
        row *= gains[j]
    return rows


def polynomial_derivative(solution: Coefficients, inputs: Columns, order: int) -> Array:
    """Shape (m, k), for an order of 1 or more. A straight line counts."""
    basis, coef = solution.basis, solution.coef[0, :, solution.basis.intercept :]
    values = np.zeros((inputs.n_rows, solution.n_targets))
    if order > coef.shape[1]:
        return values
    if not len(basis.terms):
        return values + coef.T * solution.scale[solution.p - 1] * solution.target_unit
    step = _differentiation(basis.terms)
    coef = product(coef, step[1:])
    for _ in range(order - 1):
        coef = product(coef, step)
    whole = Basis(True, basis.terms, basis.input_scale, basis.input_shift)
    return in_user_units(terms_at(inputs, whole, combinations=coef), solution, order)


def in_user_units(derivatives: Array, solution: Coefficients, order: int) -> Array:
    """From Z's target and the mapped input. One step, as the units' product may overflow."""
    power = order * int(np.log2(solution.basis.input_scale[0]))
    powers = power + np.log2(solution.target_unit).astype(int)
    if abs(powers).max() < 1000:  # a product is several times quicker
        return derivatives * np.ldexp(1.0, powers)
    return np.ldexp(derivatives, powers)
