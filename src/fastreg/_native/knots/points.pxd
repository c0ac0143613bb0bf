from ..base cimport Watch
from .lines cimport Line, merged, no_points

cdef enum:
    MOST_KNOTS = 64  # a placement is copied by value, and this keeps it to 1 KB


# The distinct x values in order, with a tree of lines over buckets of 2^bucket_bits of them.
cdef struct Points:
    Py_ssize_t n
    double* x
    double* y
    double* weight
    Line* tree
    Py_ssize_t n_leaves
    int bucket_bits
    Py_ssize_t min_size
    double tie_rss  # the scatter among rows of equal x, which no knot changes
    double noise  # differences of RSS below this are rounding
    Watch watch


# A knot t with x[cut − 1] ≤ t < x[cut]: the points from `cut` on lie to its right.
cdef struct Knot:
    Py_ssize_t cut
    double t


# at[1 … count] are the knots, between two markers for the ends of the data.
cdef struct Placement:
    int count
    double rss
    Knot at[MOST_KNOTS + 2]


cdef class SortedPoints:
    cdef Points points
    cdef object memory


cdef inline Line point(const Points* points, Py_ssize_t i) noexcept nogil:
    return Line(points.weight[i], points.x[i], points.y[i], 0, 0, 0)


cdef inline Line span(const Points* points, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """The line through points start … stop − 1."""
    cdef Line line = no_points()
    cdef Py_ssize_t odd = (1 << points.bucket_bits) - 1
    while start & odd and start < stop:
        line = merged(line, point(points, start))
        start += 1
    while stop & odd and start < stop:
        stop -= 1
        line = merged(line, point(points, stop))
    start = (start >> points.bucket_bits) + points.n_leaves
    stop = (stop >> points.bucket_bits) + points.n_leaves
    while start < stop:
        if start & 1:
            line = merged(line, points.tree[start])
        if stop & 1:
            line = merged(line, points.tree[stop - 1])
        start, stop = (start + 1) >> 1, stop >> 1
    return line


cdef inline Py_ssize_t next_cut(const Points* points, Knot knot) noexcept nogil:
    """The lowest cut that leaves min_size points after this knot, counting one that it is on."""
    return knot.cut + points.min_size - (knot.cut > 0 and knot.t == points.x[knot.cut - 1])


cdef inline double to_beat(const Points* points, double rss) noexcept nogil:
    """An RSS must be below this to count as lower, so that rounding breaks no ties."""
    return rss * (1 - 1e-13) - points.noise
