from ..base cimport Arena
from ..layout cimport Design, Lanes, Model, Stretch, Sweep
from .timeline cimport Timeline


# One thread's means of summing rows.
cdef struct Sweeper:
    Design design  # reads the rows as they are
    Model model
    const Timeline* line
    Lanes* lanes
    Py_ssize_t capacity  # rows in a sweep
    Sweep head
    Sweep tail
    Stretch stretch
    bint has_fault


cdef void reserve_sweeper(
    Sweeper* sweeper, Arena* arena, const Design* design, Model model, Py_ssize_t capacity
) noexcept nogil
cdef void load(Sweeper* sweeper, Sweep* sweep, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
cdef void set_shifts(
    const Sweeper* sweeper, Sweep* sweep, Py_ssize_t first, Py_ssize_t stop, const double* shift
) noexcept nogil
cdef void set_ages(
    const Sweeper* sweeper, Sweep* sweep, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t now
) noexcept nogil
cdef void fade(const Sweeper* sweeper, Sweep* sweep) noexcept nogil
cdef void take_row(
    const Sweeper* sweeper, const Sweep* sweep, Py_ssize_t i, double* shift
) noexcept nogil
cdef void take_means(const Sweeper* sweeper, const Sweep* sweep, double* shift) noexcept nogil
cdef void clear_total(Sweeper* sweeper) noexcept nogil
