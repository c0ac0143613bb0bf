from ..layout cimport Combination, Design
from .driver cimport Pass, Sums, Workspace

cdef Pass gram_pass(const Design* design, bint extended) noexcept nogil
cdef Pass gradient_pass(const Design* design, const Combination* coef) noexcept nogil
cdef void triple_gradient(
    Workspace* work, const Design* design, const Combination* coef, Sums* sums
) noexcept nogil
cdef Pass survey_pass(const Design* design, const double* origin) noexcept nogil
cdef bint reads_in_place(const Design* design) noexcept nogil
cdef double gram_error(const Design* design) noexcept nogil
cdef Py_ssize_t first_shifted(const Design* design) noexcept nogil
cdef void pilot(Workspace* work, Design* design, double* scratch) noexcept nogil
cdef double unit_scale(double size) noexcept nogil
cdef void rescale(Design* design, const double* peaks) noexcept nogil
