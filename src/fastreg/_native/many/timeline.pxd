from libc.stdint cimport uint64_t

from ..layout cimport Clock, row_of


# Which rows each window holds. Places count the rows in the order of their groups.
cdef struct Timeline:
    Clock clock
    const Py_ssize_t* bounds  # the place at which each group starts, and the last one ends
    Py_ssize_t n_groups
    uint64_t ticks  # a window's length, in the clock's own unit …
    double length  # … or if its times are real
    Py_ssize_t min_obs
    Py_ssize_t first_end  # of a group's windows; earlier ones are too short to be fitted


cdef inline bint has_left(const Timeline* line, Py_ssize_t place, Py_ssize_t end) noexcept nogil:
    """Whether an earlier row of the same group is outside the window that ends here."""
    cdef const Clock* clock = &line.clock
    cdef double then, now
    if clock.ticks:
        return (
            <uint64_t>clock.ticks[row_of(clock, end)] - <uint64_t>clock.ticks[row_of(clock, place)]
            >= line.ticks
        )
    if clock.reals:
        then, now = clock.reals[row_of(clock, place)], clock.reals[row_of(clock, end)]
        return then <= now - line.length and then < now
    return <uint64_t>(end - place) >= line.ticks


cdef class Windows:
    cdef Timeline line
    cdef tuple owners
    cdef readonly bint decays


cdef Py_ssize_t group_at(const Timeline* line, Py_ssize_t place) noexcept nogil
cdef Py_ssize_t start_of(const Timeline* line, Py_ssize_t end) noexcept nogil
cdef Py_ssize_t first_remembered(
    const Timeline* line, Py_ssize_t first, Py_ssize_t now
) noexcept nogil
