from .layout cimport Design, Table, Tally


cdef class Columns:
    cdef Table table
    cdef readonly tuple arrays
    cdef readonly tuple masks
    cdef readonly str label
    cdef readonly Py_ssize_t n_rows
    cdef readonly bint flat
    cdef public tuple names
    cdef public tuple clocks
    cdef public object index

    cdef void describe(self, Py_ssize_t index, object array, object mask) except *


cdef class Rows:
    cdef readonly Columns inputs
    cdef readonly Columns targets
    cdef readonly Columns weights
    cdef readonly bint drop

    cdef void describe(self, Design* design) noexcept
    cdef int complain(self, const Tally* tally) except -1
