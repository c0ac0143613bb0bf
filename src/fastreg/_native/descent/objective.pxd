cimport numpy as cnp

from ..base cimport Arena
from ..layout cimport Combination, Design
from ..rows.basis cimport Basis
from ..rows.columns cimport Rows
from ..rows.driver cimport Sums, Workspace
from ..solve.solution cimport Solution


cdef class Objective:
    cdef Rows rows
    cdef Basis basis
    cdef Solution solution  # unless precomputed, of the constant alone, with the inputs as targets
    cdef Design design
    cdef double total_weight
    cdef bint precomputed
    cdef cnp.ndarray means, deviations  # of Z's columns; without an intercept, 0 and the rms
    cdef cnp.ndarray total, centred_total  # y's sums of squares: for R², and about the mean
    cdef Py_ssize_t constant
    cdef object memory
    cdef Workspace work
    cdef Sums sums
    cdef Combination coef
    cdef double* columns
    cdef double* residual
    cdef Py_ssize_t pitch

    cdef void reserve(self, Arena* arena, int n_threads) noexcept
    cdef int look_for_a_constant(self) except -1
    cdef cnp.ndarray in_own_units(self, squares, Solution other)
    cdef double* evaluate(self, double target_weight) noexcept nogil
