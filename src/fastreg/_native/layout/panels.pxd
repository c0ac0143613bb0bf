# The user's memory, described where it lies.

from libc.float cimport DBL_EPSILON, FLT_EPSILON

from ..base cimport dd


cdef enum Cell:
    FLOAT64, FLOAT32, FLOAT16, INT8, INT16, INT32, UINT8, UINT16, UINT32, BOOL
    # These need more than 53 bits, and are read as hi + lo.
    INT64, UINT64, LONG_DOUBLE, TIME


cdef inline double epsilon_of(Cell cell) noexcept nogil:
    if cell == FLOAT64:
        return DBL_EPSILON
    if cell == FLOAT32:
        return FLT_EPSILON
    if cell == FLOAT16:
        return 2.0**-10
    if cell == LONG_DOUBLE:
        return 2.0**-63
    return DBL_EPSILON**2 if cell == TIME else 0


# Adjacent columns of one type, where the user keeps them. Strides are in bytes.
cdef struct Panel:
    const char* data
    Py_ssize_t row_stride
    Py_ssize_t column_stride
    Py_ssize_t n_columns
    Cell cell
    bint swapped
    bint plain  # aligned, native, unmasked float64 or float32
    dd tick  # seconds, for TIME
    const char* mask  # NULL, or true where a cell is missing
    Py_ssize_t mask_row_stride
    Py_ssize_t mask_column_stride


cdef inline Panel columns_of(const Panel* panel, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
    cdef Panel part = panel[0]
    part.data, part.n_columns = panel.data + start * panel.column_stride, n
    part.mask = panel.mask + start * panel.mask_column_stride if panel.mask else NULL
    return part


# The columns of one argument.
cdef struct Panels:
    Panel* panels
    Py_ssize_t n_panels
    Py_ssize_t n_columns
    bint two_words  # some cell needs more than 53 bits


# Rows first, first + step, …, looked up in `order` unless it is NULL.
cdef struct Span:
    Py_ssize_t first
    Py_ssize_t count
    Py_ssize_t step
    const Py_ssize_t* order


cdef inline Py_ssize_t row_at(const Span* rows, Py_ssize_t i) noexcept nogil:
    i = rows.first + i * rows.step
    return rows.order[i] if rows.order else i


cdef inline Span subspan(const Span* rows, Py_ssize_t start, Py_ssize_t most) noexcept nogil:
    cdef Py_ssize_t left = rows.count - start
    return Span(rows.first + start * rows.step, max(0, min(most, left)), rows.step, rows.order)
