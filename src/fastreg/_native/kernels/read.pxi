# Reading the user's memory into the columns of a block. Missing cells become NaN.

from libc.stdint cimport int32_t, int64_t, uint8_t

from ..base cimport Planes, offset
from ..base.simd cimport v_max_number
from ..layout cimport (
    Block, Cell, Panel, Panels, Run, Span, columns_of, first_cell, is_consecutive, mask_of, run_at,
)

include "affine.pxi"
include "load.pxi"
include "cast.pxi"
include "expand.pxi"
include "effects.pxi"


cdef inline bint runs_down(const Panel* panel, const Span* rows) noexcept nogil:
    return panel.behaved and panel.row_stride == panel.size and is_consecutive(rows)


cdef inline bint runs_across(const Panel* panel) noexcept nogil:
    return panel.behaved and panel.column_stride == panel.size and panel.n_columns > 1


cdef inline bint load_run(
    const Panel* panel, const Run* run, Gaps gaps, Affine affine, double* out, Py_ssize_t ahead
) noexcept nogil:
    cdef const char* cells = first_cell(panel, run)
    cdef Py_ssize_t n = run.rows.count
    if panel.cell == Cell.FLOAT64:
        return load_down(<const double*>cells, gaps, n, affine, out, ahead)
    if panel.cell == Cell.FLOAT32:
        return load_down(<const float*>cells, gaps, n, affine, out, ahead)
    if panel.cell == Cell.INT64:
        return load_down(<const int64_t*>cells, gaps, n, affine, out, ahead)
    if panel.cell == Cell.INT32:
        return load_down(<const int32_t*>cells, gaps, n, affine, out, ahead)
    if panel.cell == Cell.BOOL:
        return load_down(<const uint8_t*>cells, gaps, n, affine, out, ahead)
    cdef Bits bits = Bits(<const uint8_t*>cells, gaps.valid.first)
    return panel.cell == Cell.BIT and load_down(<const Bits*>&bits, gaps, n, affine, out, ahead)


cdef inline bint load_runs(
    const Panel* panel, Py_ssize_t j, const Block* block, Affine affine, double* out
) noexcept nogil:
    """Column j by vectors, or False if its layout, type or values rule that out. A run's last
    vector spills into the next run's place, or at worst into the column's spare line."""
    cdef Py_ssize_t i = 0
    cdef Run run
    cdef Gaps gaps
    if not runs_down(panel, &block.rows) or panel.mask and panel.mask_row_stride != 1:
        return False
    gaps.mask = mask_of(panel, j) + block.rows.first if panel.mask else NULL
    while i < block.rows.count:
        run = run_at(panel, j, &block.rows, i)
        gaps.valid = Bits(run.valid, run.origin + run.rows.first)
        if not load_run(panel, &run, gaps, affine, out + i, block.lead):
            return False
        i += run.rows.count
        affine.root = affine.root + run.rows.count if affine.root else NULL
    if i < block.n_rows and panel.pieces.directory:
        v_store(out + i, v_zero())
    return True


cdef inline bint has_low_words(Planes column, Py_ssize_t n_rows) noexcept nogil:
    """Whatever lies under a gap does not count."""
    cdef Py_ssize_t i
    cdef vec low, peak = v_zero()
    for i from 0 <= i < n_rows by LANES:
        low = v_fma(v_load(column.hi + i), v_zero(), v_load(column.lo + i))
        peak = v_max_number(v_abs(low), peak)
    return v_sum(peak) > 0


cdef bint cast_and_map(
    const Panel* panel, Py_ssize_t j, const Block* block, Affine affine, Planes out
) noexcept nogil:
    """Any column. Returns whether it has low words, which the identity leaves in out.lo."""
    cast_column(panel, j, block, out)
    cdef bint two_words = panel.cell >= Cell.INT64 and has_low_words(out, block.n_rows)
    if affine.scale and two_words:
        map_precisely(out, affine, block, True, False)
    elif affine.scale:
        read_down(out.hi, block.n_rows, affine, out.hi, 0)
    return two_words


cdef inline bint read_matrix(
    const Panel* panel, const Block* block, Affine affine, double* out
) noexcept nogil:
    """Read an unmasked array by rows, or plain float64 by columns. False for anything else."""
    cdef Py_ssize_t j
    if runs_down(panel, &block.rows):
        if not (panel.plain and panel.cell == Cell.FLOAT64):
            return False
        for j in range(panel.n_columns):
            read_down(
                <const double*>(panel.data + j * panel.column_stride) + block.rows.first,
                block.rows.count, from_column(affine, j), out + j * block.pitch, block.lead,
            )
        return True
    if panel.mask or not runs_across(panel):
        return False
    if panel.cell == Cell.FLOAT64:
        return read_across(<const double*>panel.data, panel, block, affine, out)
    if panel.cell == Cell.FLOAT32:
        return read_across(<const float*>panel.data, panel, block, affine, out)
    return panel.cell == Cell.INT64 and read_across(
        <const int64_t*>panel.data, panel, block, affine, out
    )


cdef inline bint read_panel(
    const Panel* panel, const Block* block, Affine affine, double* out, bint with_lo
) noexcept nogil:
    cdef Py_ssize_t i, j, to_low = block.root.lo - block.root.hi
    cdef bint is_read = True, two_words = False
    if panel.pattern.storage:
        expand(panel, block, affine, out)
    else:
        is_read = read_matrix(panel, block, affine, out)
    for j in range(panel.n_columns if with_lo or not is_read else 0):
        if not (is_read or load_runs(panel, j, block, from_column(affine, j), out)) and (
            cast_and_map(panel, j, block, from_column(affine, j), Planes(out, out + to_low))
        ):
            two_words = True
        elif with_lo:
            for i from 0 <= i < block.n_rows by LANES:
                v_store(out + to_low + i, v_zero())
        out += block.pitch
    return two_words


cdef bint read_panels(
    const Panels* table, Py_ssize_t start, Py_ssize_t stop, const Block* block, Affine affine,
    double* out, bint with_lo,
) noexcept nogil:
    """Write affine(table[:, start:stop]) to columns of the block's high plane. With `with_lo`, the
    map must be the identity, and the low plane gets what float64 cannot hold. Returns whether any
    cell has such a low word."""
    cdef const Panel* panel = table.panels
    cdef const Panel* chosen
    cdef Panel part
    cdef Py_ssize_t n
    cdef bint two_words = False
    while start < stop:  # both count from this panel's first column
        if start < panel.n_columns:
            chosen, n = panel, min(stop, panel.n_columns) - start
            if n < panel.n_columns:
                part = columns_of(panel, start, n)
                chosen = &part
            two_words |= read_panel(chosen, block, affine, out, with_lo)
            affine, out = from_column(affine, n), out + n * block.pitch
        start, stop, panel = max(start - panel.n_columns, 0), stop - panel.n_columns, panel + 1
    return two_words


cdef inline bint read_table(
    const Panels* table, Py_ssize_t start, Py_ssize_t stop, const Block* block, Affine affine,
    double* out, bint with_lo,
) noexcept nogil:
    """The same, less any fixed effects."""
    if not table.effects:
        return read_panels(table, start, stop, block, affine, out, with_lo)
    cdef Planes columns = Planes(out, out + (block.root.lo - block.root.hi))
    cdef Py_ssize_t j
    read_panels(table, start, stop, block, Affine(NULL, NULL, NULL), out, True)
    subtract_effects(table.effects, block, start, stop - start, columns)
    for j in range(stop - start if affine.scale else 0):
        map_precisely(offset(columns, j * block.pitch), from_column(affine, j), block, True, False)
    return True


cdef bint read_raw(
    const Panels* table, const Block* block, double* out, bint with_lo
) noexcept nogil:
    """The same for a whole table, as it is."""
    return read_table(table, 0, table.n_columns, block, Affine(NULL, NULL, NULL), out, with_lo)
