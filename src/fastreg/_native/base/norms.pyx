"""Singular values, condition numbers and column norms of plain matrices."""

import numpy as np

from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport INFINITY, NAN, fabs, sqrt

from .arrays cimport blank, cells, is_finite
from .blas cimport Dense, Failure, gram_eigenvalues, svd_values
from .tuning cimport SMALL_SPECTRUM

cnp.import_array()

cdef double MILD_CONDITION = 16  # up to which squaring costs the least singular value one digit


cdef int check_lapack(int outcome) except -1:
    if outcome == Failure.OUT_OF_MEMORY:
        raise MemoryError("could not allocate LAPACK's workspace")
    if outcome == Failure.UNCONVERGED:
        raise np.linalg.LinAlgError("SVD did not converge in Linear Least Squares")
    return outcome


cdef cnp.ndarray by_columns(matrix):
    """A copy in float64 or complex128, for LAPACK to overwrite."""
    if cnp.PyArray_SIZE(matrix) >= 2**31 - 1:
        raise ValueError("a wide or complex problem is limited to 2³¹ cells by LAPACK")
    return cnp.PyArray_FROM_OTF(
        matrix, cnp.NPY_CDOUBLE if cnp.PyArray_ISCOMPLEX(matrix) else cnp.NPY_DOUBLE,
        cnp.NPY_ARRAY_FARRAY | cnp.NPY_ARRAY_FORCECAST | cnp.NPY_ARRAY_ENSURECOPY,
    )


cdef Dense dense(cnp.ndarray matrix) noexcept:
    """Of a matrix such as `by_columns` returns."""
    cdef Py_ssize_t m = matrix.shape[0]
    return Dense(cells(matrix), m, matrix.shape[1], m, cnp.PyArray_ISCOMPLEX(matrix))


cdef bint roots_of_eigenvalues(Dense a, double beside, double* values) noexcept nogil:
    """A square matrix's singular values from its Gram matrix, in half the time of the SVD. Squaring
    makes the error in σ about εσ₁²/σ, and at most √ε σ₁. So this gives up unless κ is mild, or the
    matrix is negligible `beside` a larger one. A triangle's diagonal foretells its κ."""
    cdef Py_ssize_t j, n = a.n_columns
    cdef double cell, square = 0, least = INFINITY, row = 0, column = 0
    for cell in a.cells[:n * n]:
        square += cell * cell
    for j in range(n):
        least = min(least, a.cells[j * n + j] ** 2)
        row, column = row + a.cells[j * n] ** 2, column + a.cells[j] ** 2
    cdef bint is_negligible = square < DBL_EPSILON * beside * beside
    # Random columns have κ = 14 at the first bound, and a common mean κ = 16 at the second.
    if not (is_negligible or (square < 4 * n * least and max(row, column) < 64 * least)):
        return False
    if not (1e-200 < square < 1e200 and gram_eigenvalues(a, values)):
        return False
    for j in range((n + 1) // 2):
        values[j], values[n - 1 - j] = sqrt(max(values[n - 1 - j], 0)), sqrt(max(values[j], 0))
    return is_negligible or values[0] < MILD_CONDITION * values[n - 1]


cpdef cnp.ndarray singular_values(matrix, double beside=0):
    """Falling, to the rounding of the largest or of one `beside` them. NaN unless all is finite."""
    cdef cnp.ndarray scratch = by_columns(matrix.T if cnp.PyArray_ISCARRAY_RO(matrix) else matrix)
    cdef Dense a = dense(scratch)
    cdef cnp.ndarray values = blank(min(a.n_rows, a.n_columns))
    cdef bint may_square = a.n_rows == a.n_columns > SMALL_SPECTRUM and not a.is_complex
    cdef int outcome = 0
    if not (values.shape[0] and is_finite(scratch)):
        return np.full(values.shape[0], NAN)
    with nogil:
        if not (may_square and roots_of_eigenvalues(a, beside, <double*>values.data)):
            outcome = svd_values(a, <double*>values.data)
    check_lapack(outcome)
    return values


def condition(matrix):
    cdef cnp.ndarray values = singular_values(matrix)
    return cells(values)[0] / cells(values)[values.shape[0] - 1] if values.shape[0] else NAN


def norms(matrix):
    """Of each column, without overflow or underflow."""
    cdef cnp.ndarray a = cnp.PyArray_FROMANY(
        abs(matrix) if cnp.PyArray_ISCOMPLEX(matrix) else matrix, cnp.NPY_DOUBLE, 2, 2,
        cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST,
    )
    cdef Py_ssize_t i, j, n = a.shape[1]
    cdef cnp.ndarray peaks = blank(n), lengths = blank(n)
    cdef const double* data = <const double*>a.data
    cdef double* peak = <double*>peaks.data
    cdef double* length = <double*>lengths.data
    for j in range(n):
        peak[j], length[j] = DBL_MIN, 0
    for i in range(a.shape[0]):
        for j in range(n):
            peak[j] = max(peak[j], fabs(data[i * n + j]))
            length[j] += data[i * n + j] ** 2
    for j in range(n):
        if 1e-140 < peak[j] < 1e140:
            length[j] = sqrt(length[j])
        else:
            length[j] = 0
            for i in range(a.shape[0]):
                length[j] += (data[i * n + j] / peak[j]) ** 2
            length[j] = peak[j] * sqrt(length[j])
    return lengths
