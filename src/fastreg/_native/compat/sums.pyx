"""Single passes over the rows as they are, for the drop-ins that bring their own factor."""

import numpy as np

cimport numpy as cnp
from libc.math cimport fabs, sqrt

from ..base cimport Dense, Planes, factor_hermitian, padded
from ..base.arrays cimport blank, cells, doubles, zeros
from ..base.norms cimport dense
from ..kernels.dispatch cimport kernels
from ..layout cimport TILE, Block, Combination, Design, Tally, diagonal
from ..rows.columns cimport Rows
from ..rows.driver cimport Pass, PassKind, Sums, run_once
from ..rows.passes cimport gradient_pass, gram_error, gram_pass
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


cdef cnp.ndarray sums_of(const Pass* scan, Py_ssize_t n_spare):
    """Their high parts, then any low parts, then scratch."""
    cdef cnp.ndarray memory = zeros(3 * scan.size)
    cdef Sums sums
    sums.values = Planes(cells(memory), cells(memory) + scan.size)
    sums.carry = cells(memory) + 2 * scan.size
    run_once(scan, &sums, n_spare)
    return memory


cdef void fold_gradient(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil:
    cdef const Combination* by = <const Combination*>scan.context
    cdef Py_ssize_t t, i, p = scan.design.p, pitch = scan.size // by.n_outputs
    cdef double* residuals
    kernels.fill(scan.design, block, False, tally)
    kernels.combine(scan.design, block, by, block.spare.hi)
    for t in range(by.n_outputs):
        residuals = block.spare.hi + t * block.pitch
        for i in range(block.n_rows):
            residuals[i] = block.z.hi[(p + t) * block.pitch + i] - residuals[i]
        kernels.dots(block, residuals, block.z.hi, p, sums.hi + t * pitch)
        kernels.dots(block, residuals, residuals, 1, sums.hi + t * pitch + p)


def gradient_at(Rows rows not None, coef):
    """A row [Xᵀr, rᵀr] for each target, with r = y − X·coef. The coefficients are (1, k, p) for
    float64, or (2, k, p) for double-double, and the result has as many parts. Any that are
    left off the end are zero."""
    cdef Design design
    _frame = describe(rows, &design)
    cdef cnp.ndarray parts = doubles(coef)
    cdef Py_ssize_t n_parts = parts.shape[0], n = parts.shape[2], p = design.p, k = design.q - p
    cdef Py_ssize_t size = k * padded(p + TILE)
    cdef Combination by = Combination(Planes(cells(parts), cells(parts) + k * n), n, n, k, False)
    cdef Pass scan = Pass(&design, fold_gradient, &by, PassKind.PLAIN, size, 4.0 * size)
    if n_parts == 2:
        scan = gradient_pass(&design, &by)
    return sums_of(&scan, k if n_parts == 1 else 1).reshape(3, k, -1)[:n_parts, :, :p + 1]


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


cdef inline void add_row(
    const double* row, const double* first, Py_ssize_t step, Py_ssize_t n, double* sums
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        sums[j] += row[j * step] ** 2
        sums[n + j] += (row[j * step] - first[j * step]) ** 2
        sums[2 * n + j] += fabs(row[j * step])  # which tells zeros from squares that underflow


def column_sizes(cnp.ndarray matrix not None):
    """Each column's norm, then its distance from its own first cell repeated: (2, n). None if a
    column is not finite, or leaves no room for double-double products."""
    cdef Py_ssize_t i, j, part, n = matrix.shape[1], width = 1 + cnp.PyArray_ISCOMPLEX(matrix)
    cdef cnp.ndarray a = cnp.PyArray_FROM_OTF(
        matrix, cnp.NPY_CDOUBLE if width == 2 else cnp.NPY_DOUBLE,
        cnp.NPY_ARRAY_ALIGNED | cnp.NPY_ARRAY_FORCECAST,
    )
    cdef cnp.ndarray totals = zeros(3 * n), sizes = blank(2, n)
    cdef Py_ssize_t m = a.shape[0], down = a.strides[0] // 8, step = a.strides[1] // 8
    cdef const double* first = cells(a)
    cdef double* sums = cells(totals)
    with nogil:
        for i in range(m):
            if step == width == 1:  # apart, so that the compiler vectorises it
                add_row(first + i * down, first, 1, n, sums)
            else:
                for part in range(width):
                    add_row(first + i * down + part, first + part, step, n, sums)
    for j in range(n):
        if sums[2 * n + j] and not in_range(sums[j]):
            return None
        cells(sizes)[j], cells(sizes)[n + j] = sqrt(sums[j]), sqrt(sums[n + j])
    return sizes
