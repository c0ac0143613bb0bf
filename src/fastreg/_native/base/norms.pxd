cimport numpy as cnp

from .blas cimport Dense


cdef int check_lapack(int outcome) except -1
cdef cnp.ndarray by_columns(matrix)
cdef Dense dense(cnp.ndarray matrix) noexcept
cpdef cnp.ndarray singular_values(matrix, bint may_square=*)
cpdef cnp.ndarray norms(matrix)
