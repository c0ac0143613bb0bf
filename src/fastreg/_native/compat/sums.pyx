"""Single passes over the rows as they are, for the drop-ins that bring their own factor."""

import numpy as np

cimport numpy as cnp
from libc.math cimport sqrt

from ..base cimport Dense, Planes, factor_hermitian, padded
from ..base.arrays cimport blank, cells, doubles, zeros
from ..base.norms cimport dense
from ..layout cimport Combination, Design, Residual, diagonal
from ..rows.columns cimport Rows
from ..rows.driver cimport Pass, sums_of
from ..rows.passes cimport gradient_pass, gram_error, gram_pass, quick_pass
from ..solve.ladder cimport in_range

cnp.import_array()


cdef object describe(Rows rows, Design* design):
    """With no scale and no shift. Return the memory that says so."""
    rows.describe(design)
    cdef cnp.ndarray frame = zeros(2 * padded(design.q))
    cdef Py_ssize_t j
    design.scale, design.shift = cells(frame), cells(frame) + padded(design.q)
    for j in range(design.q):
        design.scale[j] = 1
    return frame


def gradient_at(Rows rows not None, coef):
    """A row [Xᵀr, rᵀr] for each target, with r = y − X·coef, by one of the ladder's passes. Both
    have high and low parts: the coefficients are (2, k, p)."""
    cdef Design design
    _frame = describe(rows, &design)
    cdef Py_ssize_t t, p = design.p, k = design.q - p
    cdef cnp.ndarray parts = doubles(coef), memory = zeros((k + 1) * sizeof(Residual) // 8)
    cdef Combination by = Combination(Planes(cells(parts), cells(parts) + k * p), p, p, k, False)
    cdef Residual* residuals = <Residual*>memory.data
    cdef Pass scan = gradient_pass(&design, &by)
    if not (design.inputs.two_words or design.targets.two_words or np.count_nonzero(parts[1])):
        for t in range(k):
            residuals[t].column, residuals[t].coef = p + t, by.values.hi + t * p
        residuals[k].column = -1
        scan = quick_pass(&design, residuals, k)
    return sums_of(&scan, 1)[:2, :k * padded(p + 1)].reshape(2, k, -1)[..., :p + 1]


def complex_cholesky(Rows rows not None):
    """For rows that hold each column of a and b as its real part, then its imaginary part: the R
    with aᴴa = RᴴR; aᴴb; the norms of a's and b's columns; and the sums' relative error. None if a
    column is out of range or not finite, or there is no such R."""
    cdef Design design
    _frame = describe(rows, &design)
    cdef Py_ssize_t i, j, p = design.p, q = design.q, n = p // 2
    cdef Pass scan = gram_pass(&design, False)
    cdef cnp.ndarray sums = sums_of(&scan, 1), sizes = blank(q // 2)
    cdef cnp.ndarray products = np.zeros((n, q // 2), complex, "F"), triangle = products[:, :n]
    cdef const double* gram = cells(sums)
    cdef const double* cell
    cdef double* out
    cdef double square
    for j in range(q // 2):
        square = gram[diagonal(p, q, 2 * j)] + gram[diagonal(p, q, 2 * j + 1)]
        if not in_range(square):
            return None
        cells(sizes)[j] = sqrt(square)
        for i in range(min(j + 1, n)):  # (u + iv)ᴴ(x + iy) = uᵀx + vᵀy + i(uᵀy − vᵀx)
            cell, out = gram + 2 * (i * q + j), cells(products) + 2 * (j * n + i)
            out[0], out[1] = cell[0] + cell[q + 1], cell[1] - cell[q] if i < j else 0
    cdef Dense upper = dense(triangle)
    cdef bint factored
    with nogil:
        factored = factor_hermitian(upper)
    return (triangle, products[:, n:], sizes, gram_error(&design)) if factored else None


def are_in_range(cnp.ndarray sizes not None):
    """Whether columns of these norms are finite, and leave room for double-double products."""
    cdef double size
    for size in cells(sizes)[:sizes.shape[0]]:
        if size and not in_range(size * size):
            return False
    return True
