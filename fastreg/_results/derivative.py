"""Derivatives of a curve, on the basis that it was fitted in."""

import numpy as np

from .._native import Basis, Coefficients, Columns, terms_at
from .._support.linalg import product
from .._support.types import Array

CELLS_AT_ONCE = 2**16  # of the terms' values, which then stay in the cache


def mapped_input(basis: Basis, inputs: Columns) -> Array:
    """t = scale · x − shift, rounded once, so that a timestamp keeps its last digits."""
    term = np.zeros(1, basis.terms.dtype)
    term["gain"] = 1, 0
    return terms_at(inputs, Basis(False, term, basis.input_scale, basis.input_shift))[:, 0]


def _derived_terms(basis: Basis, t: Array, order: int) -> Array:
    """By Leibniz's rule, P⁽ʳ⁾ = gain · ((t − centre) · A⁽ʳ⁾ + r · A⁽ʳ⁻¹⁾ − beta · B⁽ʳ⁾), where A is
    P's parent and B its grandparent."""
    values = np.zeros((len(basis.terms) + 1, len(t)))
    for r in range(order + 1):
        lower, values = values, np.zeros_like(values)
        values[0] = r == 0
        for j, term in enumerate(basis.terms, 1):
            a, b, (centre, rest) = term["parent"], term["grandparent"], term["centre"]
            values[j] = (t - centre - rest) * values[a] + r * lower[a] - term["beta"][0] * values[b]
            values[j] *= term["gain"][0]
    return values[1:]


def polynomial_derivative(solution: Coefficients, inputs: Columns, order: int) -> Array:
    """Shape (m, k), for an order of 1 or more. A straight line counts."""
    basis = solution.basis
    coef, degree = solution.coef[0, :, basis.intercept :].T, solution.p - basis.intercept
    values = np.zeros((inputs.n_rows, solution.n_targets))
    if order > degree:
        return values
    if not len(basis.terms):
        return values + coef * solution.scale[solution.p - 1] * solution.target_unit
    t, step = mapped_input(basis, inputs), max(CELLS_AT_ONCE // degree, 1024)
    for start in range(0, len(t), step):
        some = slice(start, start + step)
        values[some] = product(_derived_terms(basis, t[some], order).T, coef)
    return in_user_units(values, solution, order)


def in_user_units(derivatives: Array, solution: Coefficients, order: int) -> Array:
    """From Z's target and the mapped input. One step, as the units' product may overflow."""
    power = order * int(np.log2(solution.basis.input_scale[0]))
    return np.ldexp(derivatives, power + np.log2(solution.target_unit).astype(int))
