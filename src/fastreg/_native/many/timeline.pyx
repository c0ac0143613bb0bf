"""Windows of rows or of time, within groups."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport UINT64_MAX, int64_t

from ..base cimport dd_div, dd_of
from ..layout cimport LONGEST_MEMORY

cnp.import_array()


cdef class Windows:
    """The rows are order[bounds[g]:bounds[g + 1]] for each group g, and all of them in turn if the
    order is None. Times are int64 or float64, and must be finite. Lengths are in their unit, or in
    rows if there are none."""

    def __cinit__(
        self, cnp.ndarray order, cnp.ndarray bounds not None, cnp.ndarray times, length, halflife,
        Py_ssize_t min_obs, Py_ssize_t first_end,
    ):
        cdef Timeline* line = &self.line
        self.owners, self.decays = (order, bounds, times), halflife is not None
        line.bounds, line.n_groups = <Py_ssize_t*>bounds.data, len(bounds) - 1
        line.min_obs, line.first_end = min_obs, first_end
        if order is not None:
            line.clock.order = <Py_ssize_t*>order.data
        if times is not None and times.dtype.kind == "f":
            line.clock.reals = <double*>times.data
            line.length = INFINITY if length is None else length
        else:
            line.clock.ticks = NULL if times is None else <int64_t*>times.data
            line.ticks = UINT64_MAX if length is None else min(-(-length // 1), UINT64_MAX)
        if self.decays:
            line.clock.rate = dd_div(dd_of(1), dd_of(min(max(halflife, 1e-280), 1e280)))

    def first_fall(self):
        """The first row whose time is before that of the last in its group, with that row; or
        None."""
        cdef const Timeline* line = &self.line
        cdef const Clock* clock = &line.clock
        cdef Py_ssize_t group, place, row, before, first = -1, previous = -1
        for group in range(line.n_groups):
            for place in range(line.bounds[group] + 1, line.bounds[group + 1]):
                before, row = row_of(clock, place - 1), row_of(clock, place)
                if (
                    clock.ticks[row] < clock.ticks[before] if clock.ticks
                    else clock.reals[row] < clock.reals[before]
                ):
                    if first < 0 or row < first:
                        first, previous = row, before
                    break
        return None if first < 0 else (first, previous)


cdef Py_ssize_t group_at(const Timeline* line, Py_ssize_t place) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = line.n_groups
    while high - low > 1:
        middle = (low + high) // 2
        if line.bounds[middle] <= place:
            low = middle
        else:
            high = middle
    return low


cdef Py_ssize_t start_of(const Timeline* line, Py_ssize_t end) noexcept nogil:
    """The first place in the window that ends at this one."""
    cdef Py_ssize_t middle, low = line.bounds[group_at(line, end)], high = end
    while low < high:
        middle = (low + high) // 2
        if has_left(line, middle, end):
            low = middle + 1
        else:
            high = middle
    return low


cdef Py_ssize_t first_remembered(
    const Timeline* line, Py_ssize_t first, Py_ssize_t now
) noexcept nogil:
    """The first place from this one whose weight has not decayed to 0."""
    cdef Timeline memory = line[0]
    memory.length = LONGEST_MEMORY / line.clock.rate.hi
    memory.ticks = <uint64_t>memory.length + 1 if memory.length < 1e19 else UINT64_MAX
    return max(first, start_of(&memory, now))
