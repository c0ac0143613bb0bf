from libc.stdint cimport int32_t

from ..base cimport Planes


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
