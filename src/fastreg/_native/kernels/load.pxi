# Loading contiguous cells a vector at a time, and mapping them on their way to a block.

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..base cimport LONG_ROW_CELLS, MAX_LANES
from ..base.simd cimport v_from_longs, v_if_bits, v_load_bytes, v_load_ints, v_max_number
from ..layout cimport Block, Panel, Span, row_at


# Bit i of these is bit first + i of the bytes.
cdef struct Bits:
    const uint8_t* bytes
    Py_ssize_t first


# Where a column's missing cells are marked, besides as NaN. Either may be NULL.
cdef struct Gaps:
    Bits valid
    const uint8_t* mask


ctypedef fused real:
    float
    double

ctypedef fused transposable:
    real
    int64_t

ctypedef fused loadable:
    transposable
    int32_t
    uint8_t  # a boolean

ctypedef fused column_cell:
    loadable
    Bits


cdef inline vec load_cells(const loadable* cells, Py_ssize_t n) noexcept nogil:
    """The first n ≤ LANES cells, then zeros. Nothing after them is touched."""
    cdef loadable[8] first
    cdef Py_ssize_t i
    if loadable is double:
        return v_load(cells) if n == LANES else v_load_first(cells, n)
    elif loadable is float:
        return v_load_floats(cells) if n == LANES else v_load_first_floats(cells, n)
    elif loadable is int64_t:
        return v_from_longs(load_cells(<const double*>cells, n))
    else:
        if n < LANES:
            for i in range(LANES):
                first[i] = cells[i] if i < n else 0
            cells = first
        if loadable is int32_t:
            return v_load_ints(cells)
        else:
            return v_min(v_load_bytes(cells), v_splat(1))


cdef inline unsigned load_bits(Bits bits, Py_ssize_t i, Py_ssize_t n) noexcept nogil:
    """Bits i … i + n, for n ≤ 8, then any. Only the bytes that hold them are touched."""
    cdef const uint8_t* bytes = bits.bytes + (i >> 3)
    cdef Py_ssize_t first = bits.first + (i & (8 - LANES))  # i is a multiple of LANES
    return (bytes[first >> 3] | bytes[(first + n - 1) >> 3] << 8) >> (first & 7)


cdef inline void prefetch_bits(Bits bits, Py_ssize_t n) noexcept nogil:
    """The cache line after that of bit n."""
    v_prefetch(bits.bytes + (bits.first + n) // 8 + LINE)


cdef inline vec load_column(
    const column_cell* cells, Gaps gaps, Py_ssize_t i, Py_ssize_t n, Py_ssize_t ahead
) noexcept nogil:
    """Cells i … i + n, with NaN for gaps, prefetching those that lie `ahead` rows on."""
    cdef vec x
    if column_cell is Bits:
        x = v_if_bits(load_bits(cells[0], i, n), v_splat(1), v_zero())
    else:
        if ahead:
            v_prefetch(cells + i + ahead)
        x = load_cells(cells + i, n)
    if gaps.valid.bytes:
        return v_if_bits(load_bits(gaps.valid, i, n), x, v_splat(NAN))
    if gaps.mask:
        v_prefetch(gaps.mask + i + 8 * LINE)
        return v_if_less(v_zero(), load_cells(gaps.mask + i, n), v_splat(NAN), x)
    return x


cdef inline vec raise_peak(const column_cell* cells, vec x, vec peak) noexcept nogil:
    """The largest square so far, of the one type that a load can round."""
    return v_max_number(v_mul(x, x), peak) if column_cell is int64_t else peak


cdef inline bint is_exact(const column_cell* cells, vec peak) noexcept nogil:
    if column_cell is int64_t:
        return v_sum(v_if_less(peak, v_splat(2.0**106), v_zero(), peak)) == 0
    else:
        return True


cdef inline bint map_down(
    const column_cell* cells, Gaps gaps, Py_ssize_t n, Affine affine, double* out, Py_ssize_t ahead
) noexcept nogil:
    cdef vec scale = v_splat(affine.scale[0] if affine.scale else 1)
    cdef vec shift = v_splat(-affine.shift[0] if affine.scale else 0), x, peak = v_zero()
    cdef Py_ssize_t i, whole = n - n % LANES
    for i from 0 <= i < whole by LANES:
        x = load_column(cells, gaps, i, LANES, ahead)
        peak = raise_peak(cells, x, peak)
        v_store(out + i, mapped(x, scale, shift, affine.root, i))
    if whole < n:
        x = load_column(cells, gaps, whole, n - whole, 0)
        peak = raise_peak(cells, x, peak)
        v_store(out + whole, mapped(x, scale, shift, affine.root, whole))
    return is_exact(cells, peak)


cdef inline void read_down(
    const double* cells, Py_ssize_t n, Affine affine, double* out, Py_ssize_t ahead
) noexcept nogil:
    """One contiguous column of float64 with no marked gaps, which may be `out` itself."""
    map_down(cells, Gaps(Bits(NULL, 0), NULL), n, affine, out, ahead)


cdef inline bint load_down(
    const column_cell* cells, Gaps gaps, Py_ssize_t n, Affine affine, double* out, Py_ssize_t ahead
) noexcept nogil:
    """One contiguous column, in a loop compiled for its kind of gaps. Like the readers below, it
    returns False if it may have rounded a cell before the map."""
    if column_cell is Bits:
        prefetch_bits(cells[0], n)
    if gaps.valid.bytes:
        prefetch_bits(gaps.valid, n)
        return map_down(cells, gaps, n, affine, out, ahead)
    if gaps.mask:
        return map_down(cells, Gaps(Bits(NULL, 0), gaps.mask), n, affine, out, ahead)
    return map_down(cells, Gaps(Bits(NULL, 0), NULL), n, affine, out, ahead)


cdef inline bint read_strip(
    const transposable* cells, Py_ssize_t stride, Py_ssize_t width, int widest, const Block* block,
    Py_ssize_t first, Py_ssize_t stop, Affine affine, double* out,
) noexcept nogil:
    """Transpose `width` adjacent columns of these of the block's rows. Knowing the `widest` saves
    shuffles, and a narrow strip has fewer vectors to map once it is transposed."""
    cdef Span rows = block.rows
    cdef Py_ssize_t i, c, pitch = block.pitch, step = stride * rows.step
    cdef Py_ssize_t regular = 0 if rows.order else rows.count - rows.count % LANES
    cdef Py_ssize_t ahead = block.lead * stride
    cdef Py_ssize_t line_step = max(step, 64) if ahead else 0
    cdef const char* row = <const char*>cells + rows.first * stride + first * step
    cdef bint is_narrow = widest < LANES
    cdef vec[8] square, scales, shifts
    cdef vec root, peak = v_zero()
    for c in range(widest if is_narrow else 1):
        scales[c], shifts[c] = v_splat(1), v_zero()
        if affine.scale and not is_narrow:
            scales[c] = load_cells(affine.scale, width)
            shifts[c] = v_sub(v_zero(), load_cells(affine.shift, width))
        elif affine.scale and c < width:
            scales[c], shifts[c] = v_splat(affine.scale[c]), v_splat(-affine.shift[c])
    for i from first <= i < stop by LANES:
        if i < regular:
            if ahead:
                for c from 0 <= c < LANES * step by line_step:
                    v_prefetch(row + ahead + c)
            for c in range(LANES):
                square[c] = load_cells(<const transposable*>row, width)
                row += step
        else:  # the last row stands in for the padding, where the root is zero
            for c in range(LANES):
                square[c] = load_cells(
                    <const transposable*>(
                        <const char*>cells + row_at(&rows, min(i + c, rows.count - 1)) * stride
                    ),
                    width,
                )
        for c in range(0 if is_narrow else LANES):
            peak = raise_peak(cells, square[c], peak)
            square[c] = v_fma(square[c], scales[0], shifts[0])
        v_transpose(square)
        root = v_load(affine.root + i) if affine.root else v_splat(1)
        for c in range(min(widest, LANES)):
            if c < width:
                if is_narrow:
                    peak = raise_peak(cells, square[c], peak)
                    square[c] = v_fma(square[c], scales[c], shifts[c])
                v_store(out + c * pitch + i, v_mul(square[c], root))
    return is_exact(cells, peak)


cdef bint read_across(
    const transposable* cells, const Panel* panel, const Block* block, Affine affine, double* out
) noexcept nogil:
    """Contiguous rows. Long ones are read a few at a time, in the order that memory has them."""
    cdef Py_ssize_t i, j, m = block.rows.count, stride = panel.row_stride
    cdef Py_ssize_t rest = panel.n_columns % LANES, n = panel.n_columns - rest
    cdef Py_ssize_t height = MAX_LANES if n >= LONG_ROW_CELLS else m
    for i from 0 <= i < m by height:
        for j from 0 <= j < n by LANES:
            if not read_strip(
                cells + j, stride, LANES, LANES, block, i, min(i + height, m),
                from_column(affine, j), out + j * block.pitch,
            ):
                return False
    cells, affine, out = cells + n, from_column(affine, n), out + n * block.pitch
    if rest > 4:
        return read_strip(cells, stride, rest, LANES, block, 0, m, affine, out)
    if rest > 2:
        return read_strip(cells, stride, rest, 4, block, 0, m, affine, out)
    return not rest or read_strip(cells, stride, rest, 2, block, 0, m, affine, out)
