"""Singular values, condition numbers and column norms of plain matrices."""

import numpy as np

from libc.float cimport DBL_MIN
from libc.math cimport NAN, fabs, sqrt

from .arrays cimport blank, cells, is_finite
from .blas cimport Failure, svd_values

cnp.import_array()


cdef int check_lapack(int outcome) except -1:
    if outcome == Failure.OUT_OF_MEMORY:
        raise MemoryError("could not allocate LAPACK's workspace")
    if outcome == Failure.UNCONVERGED:
        raise np.linalg.LinAlgError("SVD did not converge in Linear Least Squares")
    return outcome


cpdef cnp.ndarray singular_values(matrix):
    """Falling; all NaN if a cell is not finite."""
    cdef cnp.ndarray scratch = cnp.PyArray_FROMANY(
        matrix, cnp.NPY_DOUBLE, 2, 2, cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_ENSURECOPY
    )
    cdef Py_ssize_t m = scratch.shape[0], n = scratch.shape[1]
    cdef cnp.ndarray values = blank(min(m, n))
    cdef int outcome
    if not (m and n and is_finite(scratch)):
        return np.full(min(m, n), NAN)
    with nogil:
        outcome = svd_values(<double*>scratch.data, m, n, <double*>values.data)
    check_lapack(outcome)
    return values


def condition(matrix):
    cdef cnp.ndarray values = singular_values(matrix.T)  # which LAPACK reads by columns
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
    for i in range(a.shape[0]):
        for j in range(n):
            length[j] += (data[i * n + j] / peak[j]) ** 2
    for j in range(n):
        length[j] = peak[j] * sqrt(length[j])
    return lengths
