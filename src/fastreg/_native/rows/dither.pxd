from ..layout cimport Design
from .driver cimport Pass

cdef double shortened(double shift) noexcept nogil
cdef bint can_dither(const Design* design) noexcept nogil
cdef Pass dithered_pass(const Design* design, double* is_early) noexcept nogil
cdef double dithered_error(
    const Design* design, const double* sums, double least_root
) noexcept nogil
