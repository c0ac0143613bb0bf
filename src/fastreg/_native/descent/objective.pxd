from ..layout.block cimport Combination
from ..layout.design cimport Design
from ..rows.columns cimport Rows
from ..rows.driver cimport Sums, Workspace
from ..solve.solver cimport Solution


cdef class Objective:
    cdef Rows rows
    cdef readonly Solution solution
    cdef Design design
    cdef readonly double total_weight
    cdef readonly bint precomputed
    cdef object memory
    cdef Workspace work
    cdef Sums sums
    cdef Combination coef
    cdef double* columns
    cdef double* residual
    cdef Py_ssize_t pitch

    cdef void reserve(self, void* arena, int n_threads) noexcept
    cdef double* evaluate(self, double target_weight) noexcept nogil
