from ..base cimport Planes, dd
from ..layout cimport Design
from .driver cimport Sums, Workspace
from .split cimport Split


cdef struct Scatter:
    Split split
    Py_ssize_t n_stripes
    Py_ssize_t stripe_size
    double* memory


cdef Py_ssize_t count_stripes(Py_ssize_t n_rows, Py_ssize_t n_cells) noexcept nogil
cdef void add_to(Sums* total, Py_ssize_t at, dd part, double carry) noexcept nogil
cdef object plan_scatter(Scatter* scatter, Design* design)
cdef void scattered_gram(
    const Scatter* scatter, Workspace* work, const Design* design, Sums* sums
) noexcept nogil
