cimport numpy as cnp

from ..layout cimport Design, Panels, Tally
from .patterns cimport FixedEffects


cdef class Columns:
    cdef Panels table
    cdef readonly tuple arrays
    cdef readonly tuple masks
    cdef readonly str label
    cdef readonly Py_ssize_t n_rows
    cdef public bint flat
    cdef public tuple names
    cdef public tuple time_kinds
    cdef public object index
    cdef public object factors
    cdef readonly FixedEffects effects

    cdef void raise_epsilons(self, double* epsilons) noexcept
    cdef int append(self, array, cnp.ndarray gaps) except -1


cdef class Rows:
    cdef readonly Columns inputs
    cdef readonly Columns targets
    cdef readonly Columns weights
    cdef readonly bint drop

    cdef void describe(self, Design* design) noexcept
    cdef int complain(self, const Tally* tally) except -1


cpdef Columns view(values, str label)
