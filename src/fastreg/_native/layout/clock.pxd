# When each row came, for windows of time and for weights that decay. Rows are named by their place
# in the order of groups.

from libc.stdint cimport int64_t, uint64_t

from ..base cimport dd

cdef enum:
    LONGEST_MEMORY = 1000  # half-lives, after which a weight is 0 and not subnormal


cdef struct Clock:
    const Py_ssize_t* order  # the row at each place, or NULL if they are the same
    const int64_t* ticks  # each row's time is in one of these, or else is its place
    const double* reals
    dd rate  # half-lives in a unit of time


cdef inline Py_ssize_t row_of(const Clock* clock, Py_ssize_t place) noexcept nogil:
    return clock.order[place] if clock.order else place


cdef inline double time_since(const Clock* clock, Py_ssize_t then, Py_ssize_t now) noexcept nogil:
    if clock.reals:
        return clock.reals[row_of(clock, now)] - clock.reals[row_of(clock, then)]
    if not clock.ticks:
        return now - then
    cdef int64_t start = clock.ticks[row_of(clock, then)], end = clock.ticks[row_of(clock, now)]
    cdef double distance = <uint64_t>max(start, end) - <uint64_t>min(start, end)
    return distance if start <= end else -distance
