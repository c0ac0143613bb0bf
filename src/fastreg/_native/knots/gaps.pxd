from .lines cimport Line
from .points cimport Knot, Points


# The stretch between two fixed knots, and the best knots found for it so far.
cdef struct Gap:
    Points* points
    Knot before
    Knot after
    Line left  # all that lies outside, as one point at each end
    Line right
    double rss  # what new knots must beat
    Knot[2] best  # a cut of 0 until something does


cdef void place_one(Gap* gap, Py_ssize_t resolution) noexcept nogil
cdef void place_two(Gap* gap, Py_ssize_t stride, Py_ssize_t reach) noexcept nogil
