"""Householder QR and triangular solves, real or complex. Right-hand sides are stored by columns,
have the matrix's type, and are overwritten."""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy

from ..base cimport Dense, factor_qr, invert, reflect, substitute
from ..base.arrays cimport blank, cells
from ..base.norms cimport by_columns, check_lapack, dense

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


cdef inline double square_sum(const double* values, Py_ssize_t n) noexcept:
    cdef double value, total = 0
    for value in values[:n]:
        total += value * value
    return total


def count_pivots(cnp.ndarray triangle not None, double of_own, double of_largest):
    """How many leading pivots are over these shares of their own column, and of the largest."""
    cdef Dense r = dense(triangle)
    cdef Py_ssize_t j, width = 1 + r.is_complex
    cdef cnp.ndarray squares = blank(r.n_columns)
    cdef double floor = 0
    for j in range(r.n_columns):
        cells(squares)[j] = square_sum(corner(triangle, 0, j).cells, (j + 1) * width)
        floor = max(floor, of_largest**2 * cells(squares)[j])
    for j in range(r.n_columns):
        if square_sum(corner(triangle, j, j).cells, width) <= max(
            floor, of_own**2 * cells(squares)[j]
        ):
            return j
    return r.n_columns


def scaled_inverse_norm(cnp.ndarray triangle not None):
    """‖R⁻¹‖_F once R's columns have unit length: between κ/√n and κ√n."""
    cdef cnp.ndarray scaled = by_columns(triangle)
    cdef Dense r = dense(scaled)
    cdef Py_ssize_t i, j, pitch = r.pitch * (1 + r.is_complex)
    cdef double gain
    cdef bint inverted
    for j in range(r.n_columns):
        gain = 1 / sqrt(square_sum(r.cells + j * pitch, pitch))
        for i in range(pitch):
            r.cells[j * pitch + i] *= gain
    with nogil:
        inverted = invert(r)
    return sqrt(square_sum(r.cells, r.n_columns * pitch)) if inverted else INFINITY
