ctypedef Py_ssize_t size

cdef enum Failure:
    OUT_OF_MEMORY = -1
    UNCONVERGED = -2

# A matrix stored by columns, `pitch` cells apart. A complex cell is two doubles.
cdef struct Dense:
    double* cells
    size n_rows
    size n_columns
    size pitch
    bint is_complex

cdef void add_gram(
    const double* z, size n_rows, size pitch, size p, size q, double* gram
) noexcept nogil
cdef int svd_solve(
    double* a, double* b, size n_rows, size n_columns, size n_targets, bint is_complex,
    double rcond, double* values,
) noexcept nogil
cdef bint tridiagonal_eigenvalues(double* diagonal, double* beside, size n) noexcept nogil
cdef bint gram_eigenvalues(Dense a, double* values) noexcept nogil
cdef int svd_values(Dense a, double* values) noexcept nogil
cdef int factor_qr(Dense a, double* tau, size* order) noexcept nogil
cdef int reflect(Dense factored, double* tau, Dense b, bint adjoint) noexcept nogil
cdef void substitute(Dense upper, Dense b, bint adjoint) noexcept nogil
cdef bint invert(Dense upper) noexcept nogil
cdef bint factor_hermitian(Dense gram) noexcept nogil
