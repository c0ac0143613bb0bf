"""Householder QR and triangular solves, real or complex. Right-hand sides are stored by columns,
have the matrix's type, and are overwritten."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.string cimport memcpy

from ..base cimport Dense, factor_qr, invert, reflect, substitute
from ..base.arrays cimport blank, cells
from ..base.norms cimport by_columns, check_lapack, dense, norms

cnp.import_array()


cdef Dense corner(cnp.ndarray matrix, Py_ssize_t i, Py_ssize_t j) noexcept:
    """matrix[i:, j:]."""
    cdef Dense whole = dense(matrix)
    cdef double* first = whole.cells + (j * whole.pitch + i) * (1 + whole.is_complex)
    return Dense(first, whole.n_rows - i, whole.n_columns - j, whole.pitch, whole.is_complex)


cdef class QR:
    """Of a finite matrix with at least as many rows as columns. The first `n_done` columns are
    triangular already, and stay in their places."""

    def __cinit__(self, cnp.ndarray matrix not None, bint pivoted=False, Py_ssize_t n_done=0):
        self.factored, self.tau = by_columns(matrix), blank(2 * matrix.shape[1])
        self.n_done = n_done
        cdef Dense rest = corner(self.factored, n_done, n_done)
        cdef Py_ssize_t* order = NULL
        cdef int outcome
        if pivoted:
            self.order = cnp.PyArray_EMPTY(1, &matrix.shape[1], cnp.NPY_INTP, 0)
            order = <Py_ssize_t*>self.order.data
        with nogil:
            outcome = factor_qr(rest, <double*>self.tau.data, order)
        check_lapack(outcome)

    def factor(self):
        """The square R with matrix = QR. Pivoting permutes the columns of its triangle."""
        cdef cnp.npy_intp[2] shape = [self.factored.shape[1], self.factored.shape[1]]
        cdef cnp.ndarray r = cnp.PyArray_ZEROS(2, shape, cnp.PyArray_TYPE(self.factored), 1)
        cdef Py_ssize_t j, place, done = self.n_done, size = cnp.PyArray_ITEMSIZE(r)
        for j in range(shape[1]):
            memcpy(corner(r, 0, j).cells, corner(self.factored, 0, j).cells, done * size)
        for j in range(shape[1] - done):
            place = j if self.order is None else (<Py_ssize_t*>self.order.data)[j]
            memcpy(
                corner(r, done, done + place).cells, corner(self.factored, done, done + j).cells,
                (j + 1) * size,
            )
        return r

    cpdef rotate(self, cnp.ndarray b, bint adjoint):
        """Multiply b's first rows by the square Q, or by Qᴴ."""
        cdef Dense rest = corner(self.factored, self.n_done, self.n_done)
        cdef Dense rhs = corner(b, self.n_done, 0)
        cdef int outcome
        with nogil:
            outcome = reflect(rest, <double*>self.tau.data, rhs, adjoint)
        check_lapack(outcome)


def divide(cnp.ndarray triangle not None, cnp.ndarray b not None, bint adjoint):
    """Multiply b's first rows by R⁻¹ or R⁻ᴴ, for an upper triangle that is stored by columns."""
    cdef Dense upper = dense(triangle), rhs = dense(b)
    with nogil:
        substitute(upper, rhs, adjoint)


def count_pivots(cnp.ndarray triangle not None, double of_own, double of_largest):
    """How many leading pivots are over these shares of their own column, and of the largest."""
    cdef cnp.ndarray lengths = norms(triangle), pivots = norms(triangle.diagonal()[None])
    cdef Py_ssize_t j, n = lengths.shape[0]
    cdef double floor = 0
    for j in range(n):
        floor = max(floor, of_largest * cells(lengths)[j])
    for j in range(n):
        if cells(pivots)[j] <= max(floor, of_own * cells(lengths)[j]):
            return j
    return n


def scaled_inverse_norm(cnp.ndarray triangle not None):
    """‖R⁻¹‖_F once R's columns have unit length: between κ/√n and κ√n."""
    cdef cnp.ndarray scaled = by_columns(triangle / norms(triangle))
    cdef Dense r = dense(scaled)
    cdef bint inverted
    with nogil:
        inverted = invert(r)
    return norms(norms(scaled)[:, None])[0] if inverted else INFINITY
