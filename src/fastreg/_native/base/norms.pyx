"""Singular values, condition numbers and column norms of plain matrices."""

import numpy as np

from libc.math cimport INFINITY, NAN, copysign, fabs, sqrt

from .arrays cimport blank, cells, is_finite, zeros
from .blas cimport Dense, Failure, gram_eigenvalues, svd_values, tridiagonal_eigenvalues
from .tuning cimport SMALL_SPECTRUM

cnp.import_array()

cdef double MILD_CONDITION = 16  # up to which squaring costs the least singular value one digit
cdef double LEAST_SQUARE = 1e-280  # a larger sum has lost nothing to underflow


cdef int check_lapack(int outcome) except -1:
    if outcome == Failure.OUT_OF_MEMORY:
        raise MemoryError("could not allocate LAPACK's workspace")
    if outcome == Failure.UNCONVERGED:
        raise np.linalg.LinAlgError("SVD did not converge in Linear Least Squares")
    return outcome


cpdef check_cells(Py_ssize_t n_cells):
    if n_cells >= 2**31 - 1:
        raise ValueError("a wide or complex problem must have under 2³¹ cells, LAPACK's limit")


cdef cnp.ndarray by_columns(matrix):
    """A copy in float64 or complex128, for LAPACK to overwrite."""
    check_cells(cnp.PyArray_SIZE(matrix))
    return cnp.PyArray_FROM_OTF(
        matrix, cnp.NPY_CDOUBLE if cnp.PyArray_ISCOMPLEX(matrix) else cnp.NPY_DOUBLE,
        cnp.NPY_ARRAY_FARRAY | cnp.NPY_ARRAY_FORCECAST | cnp.NPY_ARRAY_ENSURECOPY,
    )


cdef Dense dense(cnp.ndarray matrix) noexcept:
    """Of a matrix such as `by_columns` returns."""
    cdef Py_ssize_t m = matrix.shape[0]
    return Dense(cells(matrix), m, matrix.shape[1], m, cnp.PyArray_ISCOMPLEX(matrix))


cdef bint small_gram_eigenvalues(Dense a, double* values) noexcept nogil:
    """`gram_eigenvalues` for a small square, on which LAPACK's reduction is mostly overhead."""
    cdef double[SMALL_SPECTRUM][SMALL_SPECTRUM] g
    cdef double[SMALL_SPECTRUM] beside, v, w
    cdef double length, tau, correction
    cdef Py_ssize_t i, j, c, n = a.n_rows
    for i in range(n):
        for j in range(n):
            g[i][j] = 0
        for c in range(n):
            for j in range(n):
                g[i][j] += a.cells[c * a.pitch + i] * a.cells[c * a.pitch + j]
    for c in range(n - 1, 0, -1):  # g ← HgH with H = I − τvvᵀ clears row c left of g[c][c − 1]
        length = 0
        for j in range(c):
            v[j], w[j] = g[c][j], 0
            length += v[j] * v[j]
        length = copysign(sqrt(length), v[c - 1])
        values[c], beside[c - 1] = g[c][c], length
        if c == 1 or fabs(length) <= 1e-20 * g[c][c]:
            continue
        v[c - 1] += length
        tau, correction = 1 / (length * v[c - 1]), 0
        for i in range(c):
            for j in range(c):
                w[j] += tau * v[i] * g[i][j]
        for j in range(c):
            correction += w[j] * v[j]
        for j in range(c):
            w[j] -= correction * (tau / 2) * v[j]
        for i in range(c):
            for j in range(c):
                g[i][j] -= v[i] * w[j] + w[i] * v[j]
    values[0] = g[0][0]
    return tridiagonal_eigenvalues(values, beside, n)


cdef bint roots_of_eigenvalues(Dense a, double* values) noexcept nogil:
    """A square matrix's singular values from its Gram matrix, in half the time of the SVD. Squaring
    makes the error in σ about εσ₁²/σ, and at most √ε σ₁."""
    cdef Py_ssize_t j, n = a.n_columns
    if not (gram_eigenvalues if n > SMALL_SPECTRUM else small_gram_eigenvalues)(a, values):
        return False
    for j in range((n + 1) // 2):
        values[j], values[n - 1 - j] = sqrt(max(values[n - 1 - j], 0)), sqrt(max(values[j], 0))
    return True


cdef bint square_if_mild(Dense a, double* values) noexcept nogil:
    """Give up unless κ is mild, which a triangle's diagonal foretells."""
    cdef Py_ssize_t j, n = a.n_columns
    cdef double cell, square = 0, least = INFINITY, row = 0, column = 0
    for cell in a.cells[:n * n]:
        square += cell * cell
    for j in range(n):
        least = min(least, a.cells[j * n + j] ** 2)
        row, column = row + a.cells[j * n] ** 2, column + a.cells[j] ** 2
    # Random columns have κ = 14 at the first bound, and a common mean κ = 16 at the second.
    return (
        square < 4 * n * least and max(row, column) < 64 * least and 1e-200 < square < 1e200
        and roots_of_eigenvalues(a, values) and values[0] < MILD_CONDITION * values[n - 1]
    )


cdef cnp.ndarray singular_values_by_squaring(cnp.ndarray square):
    """Of a real, finite, contiguous matrix, whose caller knows that its κ allows it."""
    cdef cnp.ndarray values = blank(square.shape[0])
    cdef Dense a = dense(square)
    cdef double* out = cells(values)
    with nogil:
        converged = roots_of_eigenvalues(a, out)
    return values if converged else singular_values(square)


cpdef cnp.ndarray singular_values(matrix):
    """Falling, and NaN unless all is finite."""
    cdef cnp.ndarray scratch = by_columns(matrix.T if cnp.PyArray_ISCARRAY_RO(matrix) else matrix)
    cdef Dense a = dense(scratch)
    cdef cnp.ndarray values = blank(min(a.n_rows, a.n_columns))
    cdef double* out = cells(values)
    cdef bint may_try = a.n_rows == a.n_columns > SMALL_SPECTRUM and not a.is_complex
    cdef int outcome = 0
    if not (values.shape[0] and is_finite(scratch)):
        return np.full(values.shape[0], NAN)
    with nogil:
        if not (may_try and square_if_mild(a, out)):
            outcome = svd_values(a, out)
    check_lapack(outcome)
    return values


def condition(matrix):
    cdef cnp.ndarray values = singular_values(matrix)
    return cells(values)[0] / cells(values)[values.shape[0] - 1] if values.shape[0] else NAN


cdef double norm_of(
    const double* column, Py_ssize_t n_rows, Py_ssize_t down, Py_ssize_t width
) noexcept:
    cdef Py_ssize_t i, part
    cdef double square, gain
    cdef double[3] gains = [1, 2.0**700, 2.0**-700]  # one of which keeps the squares in range
    for gain in gains:
        square = 0
        for part in range(width):
            for i in range(n_rows):
                square += (gain * column[i * down + part]) ** 2
        if LEAST_SQUARE < square < INFINITY:
            break
    return sqrt(square) / gain


cpdef cnp.ndarray norms(matrix):
    """Of each column, without overflow or underflow."""
    cdef Py_ssize_t i, j, part, width = 1 + cnp.PyArray_ISCOMPLEX(matrix)
    cdef cnp.ndarray a = cnp.PyArray_FROMANY(
        matrix, cnp.NPY_CDOUBLE if width == 2 else cnp.NPY_DOUBLE, 2, 2,
        cnp.NPY_ARRAY_ALIGNED | cnp.NPY_ARRAY_FORCECAST,
    )
    cdef Py_ssize_t m = a.shape[0], n = a.shape[1]
    cdef Py_ssize_t down = a.strides[0] // 8, step = a.strides[1] // 8
    cdef cnp.ndarray lengths = zeros(n)
    cdef double* square = cells(lengths)
    cdef const double* row
    for i in range(m if n > 1 and abs(step) < abs(down) else 0):  # in the order of the memory
        for part in range(width):
            row = cells(a) + i * down + part
            for j in range(n):
                square[j] += row[j * step] ** 2
    for j in range(n):
        if LEAST_SQUARE < square[j] < INFINITY:
            square[j] = sqrt(square[j])
        else:
            square[j] = norm_of(cells(a) + j * step, m, down, width)
    return lengths
