# fastreg's solver without the GIL: `from fastreg cimport cython_api`. The build writes fastreg.h
# from the declarations and comments below.

# The functions start no threads and allocate nothing, so any number of threads may call them, each
# with its own workspace. Strides and workspace sizes count doubles, not bytes.

cdef enum:
    API_VERSION = 1  # rises with any change that would break a compiled caller

cdef enum:
    OK = 0
    RANK_DEFICIENT = 1  # the outputs are set; aliased terms have 0, with a NaN standard error
    NOT_FINITE = 2  # a NaN or infinite cell, or a coefficient beyond float64's range
    NEGATIVE_WEIGHT = 3
    NO_ROWS = 4  # or none with a positive weight
    BAD_ARGUMENT = 5  # a negative size, over 10,000 columns, or NULL for a required pointer
    SMALL_WORKSPACE = 6

# The doubles of workspace that suffice for `solve` on up to this many rows and columns, and for
# `orthogonal_values` up to degree n_columns; −1 for sizes that they refuse.
cdef Py_ssize_t workspace_size(Py_ssize_t n_rows, Py_ssize_t n_columns) noexcept nogil

# Minimise Σ weights[i] · (y[i] − w₀ − Σⱼ x[i, j] · wⱼ)², and return a status.
# `coef` and `standard_errors` hold n_columns values, after w₀ if `intercept` is not 0.
# `weights`, `rss`, `rank` and `standard_errors` may be NULL. From NOT_FINITE to NO_ROWS, the
# outputs are NaN and the rank is 0; after later statuses they are untouched.
cdef int solve(
    Py_ssize_t n_rows, Py_ssize_t n_columns,
    const double* x, Py_ssize_t row_stride, Py_ssize_t column_stride,
    const double* y, Py_ssize_t y_stride,
    const double* weights, Py_ssize_t weights_stride,
    int intercept,
    double* coef, double* rss, Py_ssize_t* rank, double* standard_errors,
    double* workspace, Py_ssize_t n_workspace,
) noexcept nogil

# Write P₀ … P_degree at each x to `values`, row by row, and return a status. The constants are the
# attributes of an OrthogonalBasis: `alpha` and `beta` hold `degree` pairs of high and low parts.
cdef int orthogonal_values(
    Py_ssize_t n_rows, const double* x, Py_ssize_t x_stride,
    Py_ssize_t degree, double scale, double shift, const double* alpha, const double* beta,
    double* values,
    double* workspace, Py_ssize_t n_workspace,
) noexcept nogil
