from ..base cimport PANELLED_TERMS, THREADED_CELLS, Planes, get, offset, put
from ..kernels.dispatch cimport kernels
from ..layout cimport Factor, left_row

cdef void start_panels(const Factor* factor, Planes gram, int n_threads) noexcept nogil
cdef Py_ssize_t reduce_panel(
    const Factor* factor, Py_ssize_t j, Py_ssize_t height, int n_threads
) noexcept nogil


cdef inline void start_range(
    const Factor* factor, Planes gram, Py_ssize_t top, Py_ssize_t bottom
) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(top, bottom):
        kernels.start_row(factor, offset(gram, j * factor.q), j)
        for i in range(j if factor.whole_rows else 0):
            put(left_row(factor, j), i, get(gram, i * factor.q + j))


cdef inline void start_rows(const Factor* factor, Planes gram, int n_threads) noexcept nogil:
    """Make the rows [ZᵀZ | I]."""
    if factor.p * factor.pitch < THREADED_CELLS:
        start_range(factor, gram, 0, factor.p)
    else:
        start_panels(factor, gram, n_threads)


cdef inline Py_ssize_t reduce_ahead(
    const Factor* factor, Py_ssize_t j, Py_ssize_t height, int n_threads
) noexcept nogil:
    """Call for each row in turn, with a height of PANEL_ROWS, or of 1 if later rows are not known
    yet. Return how many rows have been applied to row j."""
    return reduce_panel(factor, j, height, n_threads) if factor.p >= PANELLED_TERMS else 0
