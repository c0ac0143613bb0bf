cimport numpy as cnp

from ..layout.design cimport Design
from ..rows.basis cimport Basis
from ..rows.columns cimport Rows
from .estimate cimport Estimate
from .ladder cimport Goal, Ladder, Method
from .rank cimport Policy


cdef class Solution:
    cdef object memory
    cdef Estimate estimate
    cdef Design design  # only its sizes, shift and scale outlive the solve
    cdef readonly bint representable  # the reported coefficients are finite

    cdef cnp.ndarray copy(self, const double* values, Py_ssize_t n)
    cdef cnp.ndarray matrix(self, const double* values, Py_ssize_t n_rows, Py_ssize_t pitch)
    cdef object prepare(self, Ladder* ladder, int n_threads)
    cdef object run(self, Ladder* ladder, Rows rows, Basis basis)
    cdef void adopt(self, const Ladder* ladder) noexcept
    cdef cnp.ndarray triangle(self, Py_ssize_t column)


cdef int check_outcome(const Ladder* ladder) except -1
cdef Method method_named(object name) except *
cdef Policy policy_named(str name) noexcept
cdef Solution solve_rows(Rows rows, Basis basis, Goal goal)
