# Converting cells of any type, stride and byte order, one at a time and unchanged in value.

cimport cython
from libc.math cimport INFINITY, NAN, ldexp
from libc.stdint cimport (
    INT64_MIN, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy

from ..base cimport Planes, offset, put, renormalise
from ..layout cimport Block, Cell, Panel, Run, Span, bit_at, mask_of, row_at, run_at

ctypedef fused number:
    float
    double
    long double
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline void cast_cell(
    const number* cell, bint swapped, Planes out, Py_ssize_t i
) noexcept nogil:
    cdef number value, low
    cdef size_t byte
    if swapped:
        for byte in range(sizeof(number)):
            (<char*>&value)[byte] = (<const char*>cell)[sizeof(number) - 1 - byte]
    else:
        memcpy(&value, <const char*>cell, sizeof(number))
    if number is int64_t or number is uint64_t:
        low = value & 2047  # the other 53 bits convert exactly
        put(out, i, renormalise(<double>(value - low), <double>low))
    else:
        out.hi[i] = <double>value
        if number is cython.longdouble:
            low = value - out.hi[i]
            out.lo[i] = <double>low


cdef void cast_cells(const number* cells, const Panel* panel, Span rows, Planes out) noexcept nogil:
    cdef Py_ssize_t i, stride = panel.row_stride
    cdef const char* start = <const char*>cells
    if rows.order or panel.swapped:
        for i in range(rows.count):
            cast_cell(<const number*>(start + row_at(&rows, i) * stride), panel.swapped, out, i)
        return
    start += rows.first * stride
    stride *= rows.step
    if stride == sizeof(number):  # the compiler vectorises this one
        for i in range(rows.count):
            cast_cell(<const number*>(start + i * sizeof(number)), False, out, i)
    else:
        for i in range(rows.count):
            cast_cell(<const number*>(start + i * stride), False, out, i)


cdef inline double half_value(int bits) noexcept nogil:
    cdef int exponent = bits >> 10 & 31, fraction = bits & 1023
    cdef double size = ldexp(fraction + 1024, exponent - 25) if exponent else ldexp(fraction, -24)
    if exponent == 31:
        size = NAN if fraction else INFINITY
    return -size if bits >> 15 else size


cdef void cast_run(const Panel* panel, const Run* run, Planes out) noexcept nogil:
    cdef const char* cells = run.data + run.origin * panel.row_stride
    cdef Span rows = run.rows
    cdef Cell cell = panel.cell
    cdef Py_ssize_t i
    if cell == Cell.FLOAT64:
        cast_cells(<const double*>cells, panel, rows, out)
    elif cell == Cell.FLOAT32:
        cast_cells(<const float*>cells, panel, rows, out)
    elif cell == Cell.LONG_DOUBLE:
        cast_cells(<const long double*>cells, panel, rows, out)
    elif cell == Cell.INT8:
        cast_cells(<const int8_t*>cells, panel, rows, out)
    elif cell == Cell.INT16:
        cast_cells(<const int16_t*>cells, panel, rows, out)
    elif cell == Cell.INT32:
        cast_cells(<const int32_t*>cells, panel, rows, out)
    elif cell == Cell.INT64 or cell == Cell.TIME:
        cast_cells(<const int64_t*>cells, panel, rows, out)
    elif cell == Cell.UINT8 or cell == Cell.BOOL:
        cast_cells(<const uint8_t*>cells, panel, rows, out)
    elif cell == Cell.UINT16 or cell == Cell.FLOAT16:
        cast_cells(<const uint16_t*>cells, panel, rows, out)
    elif cell == Cell.UINT32:
        cast_cells(<const uint32_t*>cells, panel, rows, out)
    elif cell == Cell.UINT64:
        cast_cells(<const uint64_t*>cells, panel, rows, out)
    else:
        for i in range(rows.count):
            out.hi[i] = bit_at(<const uint8_t*>run.data, run.origin + row_at(&rows, i))

    if cell == Cell.FLOAT16:
        for i in range(rows.count):
            out.hi[i] = half_value(<int>out.hi[i])
    elif cell == Cell.BOOL:
        for i in range(rows.count):
            out.hi[i] = out.hi[i] != 0
    elif cell == Cell.TIME:
        for i in range(rows.count):
            if out.hi[i] == <double>INT64_MIN and out.lo[i] == 0:  # NaT
                out.hi[i] = NAN
        for i from 0 <= i < rows.count by LANES:
            pair_store(out, i, tidy(pair_mul(pair_load(out, i), pair_splat(panel.tick))))
    for i in range(rows.count if run.valid else 0):
        if not bit_at(run.valid, run.origin + row_at(&rows, i)):
            out.hi[i] = NAN


cdef void cast_column(
    const Panel* panel, Py_ssize_t j, const Block* block, Planes out
) noexcept nogil:
    """Missing cells become NaN. Only the types that may need two words fill out.lo."""
    cdef Span rows = block.rows
    cdef Py_ssize_t i = 0
    cdef Run run
    while i < rows.count:
        run = run_at(panel, j, &rows, i)
        cast_run(panel, &run, offset(out, i))
        i += run.rows.count
    for i in range(rows.count, block.n_rows):
        out.hi[i] = out.lo[i] = 0
    for i in range(rows.count if panel.mask else 0):
        if mask_of(panel, j)[row_at(&rows, i) * panel.mask_row_stride]:
            out.hi[i] = NAN
