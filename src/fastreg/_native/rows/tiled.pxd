from ..layout cimport Design
from .driver cimport Sums, Workspace

cdef Py_ssize_t tiled_scratch(const Design* design) noexcept nogil
cdef void tiled_gram(
    Workspace* work, const Design* design, bint extended, Sums* total
) noexcept nogil
