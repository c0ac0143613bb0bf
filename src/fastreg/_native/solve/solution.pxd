cimport numpy as cnp

from ..base cimport Arena
from ..layout cimport Design, Tally
from ..rows.basis cimport Basis
from ..rows.columns cimport Rows
from .estimate cimport Estimate
from .report cimport Report


cdef class Coefficients:
    cdef object memory
    cdef readonly Basis basis
    cdef Estimate estimate
    cdef Design design  # of which the rows are no longer valid
    cdef readonly Py_ssize_t p, n_targets, rank, n_obs, constant, n_passes
    cdef readonly bint deficient, extended, doubted
    cdef readonly double root_scale, level
    cdef tuple reported  # what `report` returns, if the solver made it on its way
    cdef object given_sums  # of squares, if it was built from fields: the total, or the explained

    cdef Arena reserve(self, Basis basis, Design* design, Estimate* estimate) except *
    cdef int load(self, Basis basis, dict fields) except -1
    cdef void publish(self) noexcept
    cdef int write_report(self, Report out) except -1
    cdef cnp.ndarray matrix(self, const double* values, Py_ssize_t n_rows, Py_ssize_t pitch)


cdef class Solution(Coefficients):
    cdef object kept_inverse

    cdef cnp.ndarray triangle(self, bint inverted)
    cpdef cnp.ndarray spectrum(self, bint centred)


cdef Design design_at(Coefficients fitted, Rows rows) except *
cdef dict tally_fields(Tally tally, double root_scale)
cdef Tally tally_of(dict fields) except *
