ctypedef Py_ssize_t size

cdef enum Failure:
    OUT_OF_MEMORY = -1
    UNCONVERGED = -2

cdef void add_gram(
    const double* z, size n_rows, size pitch, size p, size q, double* gram
) noexcept nogil
cdef bint factor_and_invert(double* rows, size pitch, size p, size q, size inverse) noexcept nogil
cdef int svd_solve(
    double* a, double* b, size n_rows, size n_columns, size n_targets, bint is_complex,
    double rcond, double* values,
) noexcept nogil
cdef bint solve_underdetermined(
    double* a, double* b, size n_rows, size n_columns, size n_targets
) noexcept nogil
cdef bint tridiagonal_eigenvalues(double* diagonal, double* beside, size n) noexcept nogil
cdef int svd_values(double* a, size n_rows, size n_columns, double* values) noexcept nogil
