cimport numpy as cnp

from .blas cimport Dense


cdef int check_lapack(int outcome) except -1
cpdef check_cells(Py_ssize_t n_cells)
cdef cnp.ndarray by_columns(matrix)
cdef Dense dense(cnp.ndarray matrix) noexcept
cdef cnp.ndarray singular_values_by_squaring(cnp.ndarray square)
cpdef cnp.ndarray singular_values(matrix)
cpdef cnp.ndarray norms(matrix)
