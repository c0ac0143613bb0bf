from ..layout cimport Design
from .driver cimport Sums, Workspace
from .split cimport Split


cdef struct Scatter:
    Split split
    Py_ssize_t n_stripes
    Py_ssize_t stripe_size
    double* memory


cdef object plan_scatter(Scatter* scatter, Design* design)
cdef void scattered_gram(
    const Scatter* scatter, Workspace* work, const Design* design, Sums* sums
) noexcept nogil
