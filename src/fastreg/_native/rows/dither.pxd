from ..layout cimport Design
from .driver cimport Pass

cdef double jittered(double mean, double deviation) noexcept nogil
cdef bint can_dither(const Design* design) noexcept nogil
cdef Pass dithered_pass(const Design* design, double* is_early) noexcept nogil
cdef void dithered_errors(
    const Design* design, const double* sums, double least, double* roots
) noexcept nogil
