"""What a polynomial fit looks like in NumPy's plain powers."""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, sqrt

from ..base.arrays cimport blank, cells, zeros
from ..layout cimport Factor, Term, left_row
from ..rows.basis cimport Basis
from ..solve.estimate cimport Estimate
from ..solve.solution cimport Solution

cnp.import_array()


def rounding_of_powers(
    Solution solution not None, cnp.ndarray low not None, cnp.ndarray high not None,
    cnp.ndarray coef not None,
):
    """How far rounding these plain-power coefficients can move the fit, over the inputs' range:
    as a multiple of the residuals, and of y's spread. Each is the worst over the targets."""
    cdef Basis basis = solution.basis
    cdef const Term* table = <const Term*>basis.terms.data
    cdef const Estimate* estimate = &solution.estimate
    cdef Py_ssize_t t, j, p = solution.design.p, k = solution.design.q - p
    cdef Py_ssize_t n = basis.terms.shape[0] + 1
    cdef cnp.ndarray totals = blank(n, k)
    cdef double* total = cells(totals)  # Horner's rule on magnitudes, from each term to its parent
    cdef double reach, move, size, over_residuals = 0, over_spread = 0
    cdef double root_weight = estimate.norms[0]
    if not basis.intercept:
        root_weight = sqrt(estimate.tally.n_obs) * (estimate.tally.largest_root or 1)
    for t in range(n * k):  # without an intercept, the first row is 0
        total[t] = fabs(cells(coef)[t - (n - p) * k]) if t >= (n - p) * k else 0
    for j in range(n - 1, 0, -1):
        reach = max(-cells(low)[table[j - 1].input], cells(high)[table[j - 1].input])
        for t in range(k):
            total[table[j - 1].parent * k + t] += total[j * k + t] * reach
    for t in range(k):
        move = 1e-16 * total[t] * solution.design.scale[p + t] * root_weight
        size = estimate.sizes[p + t]
        if not move < INFINITY:
            return INFINITY, INFINITY
        if move * move > over_residuals * over_residuals * estimate.rss[t]:  # seldom, of many
            over_residuals = max(over_residuals, move / (sqrt(estimate.rss[t]) + 1e-12 * size))
        if move > over_spread * estimate.norms[p + t]:
            over_spread = max(over_spread, move / (estimate.norms[p + t] + 1e-9 * size))
    return over_residuals, over_spread


def vandermonde_factor(Solution solution not None):
    """The R of the Vandermonde matrix with unit columns, and the lengths that they had."""
    cdef Basis basis = solution.basis
    cdef const Term* table = <const Term*>basis.terms.data
    cdef const Factor* factor = &solution.estimate.factor
    cdef Py_ssize_t i, j, k, p = factor.p
    cdef cnp.ndarray triangle = zeros(p * p), lengths = zeros(p), series = zeros(p)
    cdef double* power = cells(series)  # xʲ = size · Σ power[k] · Qₖ
    cdef double below, above, length, size = 1
    power[0] = 1
    for j in range(p):
        below = 0
        for k in range(j):  # x · scale · Qₖ = Qₖ₊₁ / gain + (centre + shift) · Qₖ + beta · Qₖ₋₁
            above = table[k + 1].beta.hi * power[k + 1] if k + 1 < j else 0
            power[k], below = (
                below + (table[k].centre.hi + cells(basis.input_shift)[0]) * power[k] + above,
                power[k] / table[k].gain.hi,
            )
        if j:
            power[j], size = below, size / cells(basis.input_scale)[0]
        length = 0
        for i in range(j + 1):
            for k in range(i, j + 1):
                cells(triangle)[i * p + j] += left_row(factor, i).hi[k] * power[k]
            length += cells(triangle)[i * p + j] ** 2
        length = sqrt(length) or 1
        size *= length
        cells(lengths)[j] = size
        for i in range(j + 1):
            cells(triangle)[i * p + j] /= length
            power[i] /= length
    return triangle.reshape(p, p), lengths
