from ..layout cimport Design
from .estimate cimport Estimate

cdef double TINY_SHARE, MOST_NOISE

cpdef bint is_plain(double gain, Py_ssize_t df, Py_ssize_t n_tried) noexcept nogil
cdef bint has_tiny_column(const Estimate* estimate, const Design* design) noexcept nogil
cdef bint is_suspect(const Estimate* estimate, const Design* design, Py_ssize_t j) noexcept nogil
cdef double relative_gain(
    const Estimate* estimate, Py_ssize_t t, double gain, double rss
) noexcept nogil
