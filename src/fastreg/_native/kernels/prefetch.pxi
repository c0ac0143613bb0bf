# Fetching the next block's rows a few lines at a time, while the arithmetic on this one runs.

from ..layout cimport Block, Design, Panel, Panels, Run, Span, first_cell, run_at

cdef enum:
    LINE = 64  # bytes


# A walk over the contiguous runs of [inputs, targets, weights].
cdef struct Prefetcher:
    const Panels* tables[3]
    Span rows
    Py_ssize_t table, panel, column, row
    const char* position
    Py_ssize_t bytes_left
    Py_ssize_t lines_per_step


cdef inline Prefetcher prefetcher(
    const Design* design, const Block* block, Py_ssize_t n_steps
) noexcept nogil:
    return prefetcher_of(design, block.upcoming, n_steps)


cdef inline Prefetcher prefetcher_of(
    const Design* design, Span rows, Py_ssize_t n_steps
) noexcept nogil:
    cdef Prefetcher ahead
    cdef Py_ssize_t n = design.inputs.n_columns + design.targets.n_columns + 1
    ahead.tables[0] = &design.inputs
    ahead.tables[1] = &design.targets
    ahead.tables[2] = &design.weights
    ahead.rows = rows
    ahead.table = ahead.panel = ahead.column = ahead.row = 0
    ahead.bytes_left = ahead.lines_per_step = 0
    ahead.position = NULL
    if ahead.rows.count and not ahead.rows.order:
        ahead.lines_per_step = n * (ahead.rows.count * 8 // LINE + 1) // max(n_steps, 1) + 1
    return ahead


cdef bint next_run(Prefetcher* ahead) noexcept nogil:
    cdef const Panel* panel
    cdef Run run
    while ahead.table < 3:
        if ahead.panel == ahead.tables[ahead.table].n_panels:
            ahead.table, ahead.panel = ahead.table + 1, 0
            continue
        panel = &ahead.tables[ahead.table].panels[ahead.panel]
        run = run_at(panel, ahead.column, &ahead.rows, ahead.row)
        # From the first line's end, to reach the last line too; the rows before fetched the first.
        ahead.position = first_cell(panel, &run) + (LINE - 1)
        ahead.bytes_left = run.rows.count * panel.row_stride
        ahead.row += run.rows.count
        if ahead.row == ahead.rows.count:
            ahead.column, ahead.row = ahead.column + 1, 0
            if ahead.column >= panel.n_columns or panel.column_stride < panel.row_stride:
                ahead.panel, ahead.column = ahead.panel + 1, 0
        if 0 < panel.row_stride <= 16 * panel.n_columns:  # sparser rows would waste the lines
            return True
    ahead.lines_per_step = 0
    return False


cdef inline void prefetch_step(Prefetcher* ahead) noexcept nogil:
    cdef Py_ssize_t i, n, wanted = ahead.lines_per_step * LINE
    while wanted > 0 and (ahead.bytes_left > 0 or next_run(ahead)):
        n = min(wanted, ahead.bytes_left)
        for i from 0 <= i < n by LINE:
            v_prefetch_far(ahead.position + i)
        ahead.position += n
        ahead.bytes_left -= n
        wanted -= n
