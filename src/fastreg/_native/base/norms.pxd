cimport numpy as cnp

cdef int check_lapack(int outcome) except -1
cpdef cnp.ndarray singular_values(matrix)
