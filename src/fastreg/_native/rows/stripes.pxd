# Passes that scatter their sums cut the rows into stripes by their shape alone. Each stripe has its
# own sums, so the bits do not depend on the number of threads.

from ..base cimport MOST_STRIPES, STRIPES_CELLS, STRIPE_ROWS, dd, dd_add, dd_of, get, put, two_sum
from ..layout cimport Span, subspan
from .driver cimport Sums


cdef inline Py_ssize_t count_stripes(Py_ssize_t n_rows, Py_ssize_t n_cells) noexcept nogil:
    """A power of two, for sums of so many cells."""
    cdef Py_ssize_t n = MOST_STRIPES
    while n > 1 and (n * STRIPE_ROWS > n_rows or n * n_cells > STRIPES_CELLS + n_rows):
        n //= 2
    return n


cdef inline Span stripe_of(const Span* rows, Py_ssize_t index, Py_ssize_t n_stripes) noexcept nogil:
    cdef Py_ssize_t share = (rows.count - 1) // n_stripes + 1
    return subspan(rows, index * share, share)


cdef inline void add_to(Sums* total, Py_ssize_t at, dd part, double carry) noexcept nogil:
    """Add a stripe's sum of three loose words."""
    part = dd_add(two_sum(part.hi, part.lo), dd_of(carry))
    put(total.values, at, dd_add(get(total.values, at), part))
