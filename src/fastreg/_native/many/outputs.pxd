from ..layout cimport Design, Model, Results
from ..rows.basis cimport Expansion
from ..solve.estimate cimport Estimate


cdef class Outputs:
    cdef readonly dict arrays
    cdef readonly Py_ssize_t n_fits
    cdef public double alpha
    cdef Model model
    cdef Results results
    cdef object solve_curve, name_fit

    cdef void leave_all(self, Py_ssize_t rank) noexcept
    cdef int blame(self, Py_ssize_t i, error) except -1


cdef Results results_in(dict arrays) except *
cdef Model model_of(Py_ssize_t n_inputs, bint intercept, degree, bint decays) except *
cdef void leave_blank(
    const Results* results, Model model, Py_ssize_t i, Py_ssize_t n_obs, Py_ssize_t rank
) noexcept nogil
cdef void record(
    const Results* results, Model model, Py_ssize_t i, const Estimate* estimate,
    const Design* design, const Expansion* expansion, Py_ssize_t first, Py_ssize_t stop,
) noexcept nogil
