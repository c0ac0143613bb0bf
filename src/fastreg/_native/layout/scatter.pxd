from libc.stdint cimport int32_t

from ..base cimport Planes, dd, two_sum


# The non-zeros of some rows. Row i has those from starts[i] to starts[i + 1].
cdef struct Entries:
    Py_ssize_t n_rows
    Py_ssize_t* starts
    int32_t* columns
    Planes values  # unless they are all 1
    bint are_ones


# Rows of sums, `pitch` apart, to which rows of `width` numbers are added.
cdef struct Bins:
    Planes sums
    double* carry  # a third word, or NULL
    Py_ssize_t pitch
    Py_ssize_t width


cdef inline void add_words(double* high, double* low, double* carry, dd part) noexcept nogil:
    """To a sum of three words, which is left loose."""
    cdef dd first = two_sum(high[0], part.hi), second = two_sum(low[0], first.lo)
    cdef dd third = two_sum(second.hi, part.lo)
    high[0], low[0], carry[0] = first.hi, third.hi, carry[0] + (second.lo + third.lo)
