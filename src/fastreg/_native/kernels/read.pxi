# Reading the user's memory into the columns of a block.

cimport cython
from libc.math cimport INFINITY, NAN, ldexp
from libc.stdint cimport (
    INT64_MIN, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy

from ..base cimport Planes, offset, put, renormalise
from ..layout cimport Block, Cell, Panel, Panels, Span, columns_of, row_at

ctypedef fused real:
    float
    double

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


# x ↦ root · (scale · x − shift), with a scale and a shift for each column. A NULL scale is the
# identity, and a NULL root is 1.
cdef struct Affine:
    const double* scale
    const double* shift
    const double* root


cdef inline Affine from_column(Affine affine, Py_ssize_t j) noexcept nogil:
    return Affine(affine.scale + j, affine.shift + j, affine.root) if affine.scale else affine


cdef inline vec load_cells(const real* cells, Py_ssize_t n) noexcept nogil:
    if real is float:
        return v_load_floats(cells) if n == LANES else v_load_first_floats(cells, n)
    else:
        return v_load(cells) if n == LANES else v_load_first(cells, n)


cdef inline vec mapped(
    vec x, vec scale, vec shift, const double* root, Py_ssize_t i
) noexcept nogil:
    x = v_fma(x, scale, shift)
    return v_mul(x, v_load(root + i)) if root else x


cdef void read_down(
    const real* cells, Py_ssize_t n, Affine affine, double* out, Py_ssize_t ahead
) noexcept nogil:
    """One contiguous column, prefetching the cells that lie `ahead` rows on."""
    cdef vec scale = v_splat(affine.scale[0] if affine.scale else 1)
    cdef vec shift = v_splat(-affine.shift[0] if affine.scale else 0)
    cdef Py_ssize_t i, whole = n - n % LANES
    for i from 0 <= i < whole by LANES:
        if ahead:
            v_prefetch(cells + i + ahead)
        v_store(out + i, mapped(load_cells(cells + i, LANES), scale, shift, affine.root, i))
    if whole < n:
        v_store(
            out + whole,
            mapped(load_cells(cells + whole, n - whole), scale, shift, affine.root, whole),
        )


cdef inline void read_strip(
    const real* cells, Py_ssize_t stride, Py_ssize_t width, int widest, const Block* block,
    Affine affine, double* out,
) noexcept nogil:
    """Transpose `width` adjacent columns. Knowing the `widest` saves shuffles."""
    cdef Span rows = block.rows
    cdef Py_ssize_t i, c, pitch = block.pitch, step = stride * rows.step
    cdef Py_ssize_t regular = 0 if rows.order else rows.count - rows.count % LANES
    cdef Py_ssize_t ahead = block.lead * stride
    cdef Py_ssize_t line_step = max(step, 64) if ahead else 0
    cdef const char* row = <const char*>cells + rows.first * stride
    cdef vec[8] square, scales, shifts
    for c in range(min(widest, LANES)):
        scales[c] = v_splat(affine.scale[c] if affine.scale and c < width else 1)
        shifts[c] = v_splat(-affine.shift[c] if affine.scale and c < width else 0)
    for i from 0 <= i < rows.count by LANES:
        if i < regular:
            if ahead:
                for c from 0 <= c < LANES * step by line_step:
                    v_prefetch(row + ahead + c)
            for c in range(LANES):
                square[c] = load_cells(<const real*>row, width)
                row += step
        else:  # the last row stands in for the padding, where the root is zero
            for c in range(LANES):
                square[c] = load_cells(
                    <const real*>(
                        <const char*>cells + row_at(&rows, min(i + c, rows.count - 1)) * stride
                    ),
                    width,
                )
        v_transpose(square)
        for c in range(min(widest, LANES)):
            if c < width:
                v_store(
                    out + c * pitch + i, mapped(square[c], scales[c], shifts[c], affine.root, i)
                )


cdef void read_across(
    const real* cells, const Panel* panel, const Block* block, Affine affine, double* out
) noexcept nogil:
    """Contiguous rows."""
    cdef Py_ssize_t j, stride = panel.row_stride, rest = panel.n_columns % LANES
    for j from 0 <= j < panel.n_columns - rest by LANES:
        read_strip(cells, stride, LANES, LANES, block, affine, out)
        cells, affine, out = cells + LANES, from_column(affine, LANES), out + LANES * block.pitch
    if rest > 4:
        read_strip(cells, stride, rest, LANES, block, affine, out)
    elif rest > 2:
        read_strip(cells, stride, rest, 4, block, affine, out)
    elif rest:
        read_strip(cells, stride, rest, 2, block, affine, out)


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


cdef void cast_column(
    const Panel* panel, Py_ssize_t j, const Block* block, Planes out
) noexcept nogil:
    """One column of any type and stride, unchanged in value. Missing cells become NaN."""
    cdef const char* cells = panel.data + j * panel.column_stride
    cdef Span rows = block.rows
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
    else:
        cast_cells(<const uint64_t*>cells, panel, rows, out)
    for i in range(rows.count, block.n_rows):
        out.hi[i] = out.lo[i] = 0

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
        for i from 0 <= i < block.n_rows by LANES:
            pair_store(out, i, tidy(pair_mul(pair_load(out, i), pair_splat(panel.tick))))
    if panel.mask:
        cells = panel.mask + j * panel.mask_column_stride
        for i in range(rows.count):
            if cells[row_at(&rows, i) * panel.mask_row_stride]:
                out.hi[i] = NAN


cdef inline void read_plain(
    const real* cells, const Panel* panel, const Block* block, Affine affine, double* out
) noexcept nogil:
    cdef Py_ssize_t j
    if not runs_down(panel, &block.rows):
        read_across(cells, panel, block, affine, out)
        return
    for j in range(panel.n_columns):
        read_down(
            <const real*>(<const char*>cells + j * panel.column_stride) + block.rows.first,
            block.rows.count, from_column(affine, j), out + j * block.pitch, block.lead,
        )


cdef inline Py_ssize_t plain_size(const Panel* panel) noexcept nogil:
    return 8 if panel.cell == Cell.FLOAT64 else 4


cdef inline bint runs_down(const Panel* panel, const Span* rows) noexcept nogil:
    return panel.row_stride == plain_size(panel) and rows.step == 1 and not rows.order


cdef inline bint runs_across(const Panel* panel) noexcept nogil:
    return panel.column_stride == plain_size(panel) and panel.n_columns > 1


cdef inline void read_panel(
    const Panel* panel, const Block* block, Affine affine, Planes out, bint with_lo
) noexcept nogil:
    cdef Py_ssize_t i, j
    if not (panel.plain and (runs_down(panel, &block.rows) or runs_across(panel))):
        for j in range(panel.n_columns):
            cast_column(panel, j, block, offset(out, j * block.pitch))
            if affine.scale:
                read_down(
                    <const double*>out.hi + j * block.pitch, block.n_rows, from_column(affine, j),
                    out.hi + j * block.pitch, 0,
                )
    elif panel.cell == Cell.FLOAT64:
        read_plain(<const double*>panel.data, panel, block, affine, out.hi)
    else:
        read_plain(<const float*>panel.data, panel, block, affine, out.hi)
    for j in range(panel.n_columns if with_lo and panel.cell < Cell.INT64 else 0):
        for i from 0 <= i < block.n_rows by LANES:
            v_store(out.lo + j * block.pitch + i, v_zero())


cdef void read_table(
    const Panels* table, Py_ssize_t start, Py_ssize_t stop, const Block* block, Affine affine,
    Planes out, bint with_lo,
) noexcept nogil:
    """Write affine(table[:, start:stop]) to out.hi. With `with_lo`, the map must be the identity,
    and out.lo gets what float64 cannot hold."""
    cdef const Panel* panel = table.panels
    cdef const Panel* chosen
    cdef Panel part
    cdef Py_ssize_t n
    while start < stop:  # both count from this panel's first column
        if start < panel.n_columns:
            chosen, n = panel, min(stop, panel.n_columns) - start
            if n < panel.n_columns:
                part = columns_of(panel, start, n)
                chosen = &part
            read_panel(chosen, block, affine, out, with_lo)
            affine, out = from_column(affine, n), offset(out, n * block.pitch)
        start, stop, panel = max(start - panel.n_columns, 0), stop - panel.n_columns, panel + 1
