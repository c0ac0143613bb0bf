"""The directions in which a rank-deficient solution is free to move."""

cimport numpy as cnp
from libc.math cimport fabs, sqrt

from .layout cimport Factor
from .solver cimport Solution

cnp.import_array()


def null_space(Solution solution not None, Py_ssize_t first):
    """For each aliased column, the combination of the user's columns from `first` on that
    vanishes, with 1 for that column; and the largest entry of all."""
    cdef const Factor* factor = &solution.estimate.factor
    cdef const double* norms = solution.estimate.norms
    cdef const double* scale = solution.design.scale
    cdef cnp.npy_intp[2] shape = [factor.p - factor.rank, factor.p - first]
    cdef cnp.ndarray null = cnp.PyArray_ZEROS(2, shape, cnp.NPY_DOUBLE, 0)
    cdef double* out = <double*>null.data
    cdef const double* relation
    cdef double largest = 0
    cdef Py_ssize_t i, j
    for i in range(first, factor.p):
        if not factor.kept[i]:
            relation = factor.rows.hi + i * factor.pitch + factor.inverse
            for j in range(first, i + 1):
                # A share below rounding is not part of the relation, however small the units.
                if j == i or fabs(relation[j]) * norms[j] > 1e-15 * norms[i]:
                    out[j - first] = relation[j] * (scale[j] / scale[i])
                    largest = max(largest, fabs(out[j - first]))
            out += shape[1]
    return null, largest


cdef void remove(const double* unit, double* x, Py_ssize_t stride, Py_ssize_t n) noexcept:
    cdef double share = 0
    cdef Py_ssize_t j
    for j in range(n):
        share += unit[j] * x[j * stride]
    for j in range(n):
        x[j * stride] -= share * unit[j]


def project_out(cnp.ndarray null not None, cnp.ndarray coef not None):
    """A copy of coef without its part along the rows of `null`, which Gram–Schmidt overwrites."""
    cdef cnp.ndarray x = cnp.PyArray_NewCopy(coef, cnp.NPY_CORDER)
    cdef Py_ssize_t i, j, n = null.shape[1], k = x.shape[1] if x.ndim == 2 else 1
    cdef double* rows = <double*>null.data
    cdef double square
    for i in range(null.shape[0]):
        for j in range(2 * i):  # twice is enough (Kahan)
            remove(rows + j % i * n, rows + i * n, 1, n)
        square = 0
        for j in range(n):
            square += rows[i * n + j] ** 2
        for j in range(n):
            rows[i * n + j] /= sqrt(square)
        for j in range(k):
            remove(rows + i * n, <double*>x.data + j, k, n)
    return x
