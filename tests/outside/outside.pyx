# cython: language_level=3, boundscheck=False, freethreading_compatible=True
import numpy as np

from libc.string cimport memcpy
from scipy.linalg.cython_lapack cimport dgels

from fastreg cimport cython_api as api

STATUS = {
    api.OK: "ok", api.RANK_DEFICIENT: "rank", api.NOT_FINITE: "not finite",
    api.NEGATIVE_WEIGHT: "negative", api.NO_ROWS: "no rows", api.BAD_ARGUMENT: "bad",
    api.SMALL_WORKSPACE: "small",
}


def workspace_size(n_rows, n_columns):
    return api.workspace_size(n_rows, n_columns)


def solve(
    const double[:, :] x, const double[:] y, double[::1] workspace, const double[:] weights=None,
    bint intercept=True, int repeats=1,
):
    cdef double[::1] coef = np.zeros(x.shape[1] + intercept), errors = np.zeros(len(coef))
    cdef const double* first_weight = NULL
    cdef Py_ssize_t rank = -1, weights_stride = 0
    cdef double rss = -1
    cdef int status = -1
    if weights is not None:
        first_weight, weights_stride = &weights[0], weights.strides[0] // 8
    with nogil:
        for _ in range(repeats):
            status = api.solve(
                x.shape[0], x.shape[1], &x[0, 0], x.strides[0] // 8, x.strides[1] // 8,
                &y[0], y.strides[0] // 8, first_weight, weights_stride, intercept,
                &coef[0], &rss, &rank, &errors[0], &workspace[0], workspace.shape[0],
            )
    return STATUS[status], np.asarray(coef), rss, rank, np.asarray(errors)


def orthogonal_values(basis, const double[:] x, double[::1] workspace):
    cdef double[:, ::1] alpha = basis.alpha, beta = basis.beta
    cdef double[:, ::1] values = np.empty((len(x), basis.degree + 1))
    status = api.orthogonal_values(
        len(x), &x[0], x.strides[0] // 8, basis.degree, basis.scale, basis.shift,
        &alpha[0, 0], &beta[0, 0], &values[0, 0], &workspace[0], len(workspace),
    )
    return STATUS[status], np.asarray(values)


def solve_by_dgels(const double[::1, :] x, const double[::1] y, int repeats):
    """The benchmark's peer, with the copies that it needs."""
    cdef int m = x.shape[0], n = x.shape[1], one = 1, n_work = 4096, info
    cdef double[::1] a = np.empty(m * n), b = np.empty(m), work = np.empty(n_work)
    for _ in range(repeats):
        memcpy(&a[0], &x[0, 0], m * n * sizeof(double))
        memcpy(&b[0], &y[0], m * sizeof(double))
        dgels("N", &m, &n, &one, &a[0], &m, &b[0], &m, &work[0], &n_work, &info)
    return np.asarray(b[:n])
