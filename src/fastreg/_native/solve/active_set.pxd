from ..base cimport Arena, Planes, Watch, dd
from .working_set cimport WorkingSet


cdef enum Ending:
    OPTIMAL
    INFEASIBLE
    UNRESOLVED  # the numbers are beyond the arithmetic
    STOPPED  # by Ctrl-C


# The search for one target's least RSS. About the anchor a, where the RSS is S and Zᵀr is g, the
# RSS at a + v is S − 2gᵀv + vᵀGv.
cdef struct Search:
    WorkingSet ws
    Planes gram  # G, with both triangles
    const double* norms
    const double* noise
    Py_ssize_t n_obs
    double least_curvature  # of a float64 direction of unit length
    double target_norm
    Planes anchor
    Planes anchor_gradient
    dd anchor_rss
    Watch* watch
    int thread
    # The results, besides the working set
    double rss
    char* sides  # a `Hold` for each constraint that binds, is parked, or is in a conflict
    # Scratch
    Planes moved  # w − a
    Planes gradient
    Planes image
    char* barred


cdef void reserve_search(Search* search, Arena* arena) noexcept nogil
cdef Ending minimise(Search* search, bint resumes) noexcept nogil
