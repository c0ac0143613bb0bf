from libc.math cimport NAN

from ..base cimport Watch
from ..layout cimport Design
from ..rows.basis cimport Expansion
from .estimate cimport Estimate


# Where to write results in the user's units. Only `coef` is required.
cdef struct Report:
    double* coef
    double* errors  # standard errors
    double* rss
    double* intercept_low  # what the intercept lacks to go with the rounded slopes
    Py_ssize_t term_stride
    Py_ssize_t target_stride


cdef inline double r_squared(double gain, double total) noexcept nogil:
    """NaN if y has no variation to explain."""
    return gain / total if total else NAN


cdef double explained(const Estimate* estimate, Py_ssize_t t) noexcept nogil
cdef void write_map(
    const Design* design, const Expansion* expansion, double* rows, int* exponents
) noexcept nogil
cdef void report(
    const Estimate* estimate, const Design* design, const Expansion* expansion, const Report* out,
    Watch* watch,
) noexcept nogil
cdef void report_targets(
    const Estimate* estimate, const Design* design, const Expansion* expansion, const Report* out,
    Py_ssize_t first, Py_ssize_t stop, Watch* watch,
) noexcept nogil
