from ..base cimport Planes
from ..layout cimport Design, Span
from .driver cimport Workspace

cdef Py_ssize_t first_shifted(const Design* design) noexcept nogil
cdef Span spread_out(const Span* rows, Py_ssize_t most) noexcept nogil
cdef void pilot(Workspace* work, Design* design, Planes scratch) noexcept nogil
cdef bint recentre(Design* design, Py_ssize_t j, double mean, double mean_square) noexcept nogil
cdef void sample_rounding(Workspace* work, const Design* design, double* scratch) noexcept nogil
cdef double unit_scale(double size) noexcept nogil
cdef void rescale(Design* design, const double* peaks) noexcept nogil
