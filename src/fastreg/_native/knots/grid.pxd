from .points cimport Placement, Points

cdef int best_on_grid(
    Points* points, Py_ssize_t* cuts, Py_ssize_t n_cuts, int n_knots, double ceiling,
    Placement* found, int most,
) noexcept nogil
