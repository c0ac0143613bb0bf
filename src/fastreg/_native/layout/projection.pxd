from ..base cimport Planes

cdef enum:
    GROUP_ROWS = 16  # of y, that one vector of targets holds in registers


# Rows of many targets, each row contiguous, to be projected on p vectors.
cdef struct Projection:
    const double* y
    Py_ssize_t y_pitch
    Py_ssize_t ahead  # how far on in y to prefetch
    Py_ssize_t n_rows
    Py_ssize_t n_targets
    const double* shift  # for each target
    const double* onto  # the p vectors, then the weights, with zeros up to a whole group
    Py_ssize_t onto_pitch
    Py_ssize_t p
    Planes sums  # p rows of products, then one of weighted squares
    Py_ssize_t pitch
    double* peaks  # the largest |y − shift|


# The fitted values Σⱼ terms[i, j] · coef[j] of those rows and targets, in double-double.
cdef struct Fitted:
    Planes terms  # rows of p + 1; the last cell, times a target's reach, bounds its Σ|term · coef|
    Planes coef  # p rows, of the projection's pitch
    const double* reaches
    bint has_low_terms
    bint has_low_coef
