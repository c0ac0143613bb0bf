from ..base cimport Planes
from ..layout cimport Factor

cdef void start_rows(const Factor* factor, Planes gram, int n_threads) noexcept nogil
cdef Py_ssize_t reduce_ahead(
    const Factor* factor, Py_ssize_t j, Py_ssize_t height, int n_threads
) noexcept nogil
