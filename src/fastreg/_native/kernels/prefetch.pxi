# Fetching the next block's rows a few lines at a time, while the arithmetic on this one runs.

from ..layout cimport Block, Design, Panel, Panels, Run, Span, first_cell, run_at

cdef enum:
    LINE = 64  # bytes


# A walk over the contiguous runs of [inputs, targets, weights].
cdef struct Prefetcher:
    const Panels* tables[3]
    Span rows
    Py_ssize_t table, panel, row
    const char* position
    Py_ssize_t bytes_left
    Py_ssize_t lines_per_step
    Py_ssize_t n_alike  # more runs follow this one at a fixed distance, with its length
    Py_ssize_t distance
    Py_ssize_t length
    Py_ssize_t credit  # bytes that streams are due to fetch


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
    ahead.table = ahead.panel = ahead.row = 0
    ahead.bytes_left = ahead.lines_per_step = ahead.credit = 0
    ahead.n_alike = ahead.distance = ahead.length = 0
    ahead.position = NULL
    if ahead.rows.count and not ahead.rows.order:
        ahead.lines_per_step = n * (ahead.rows.count * 8 // LINE + 1) // max(n_steps, 1) + 1
    return ahead


cdef bint find_run(Prefetcher* ahead) noexcept nogil:
    cdef const Panel* panel
    cdef Run run
    while ahead.table < 3:
        if ahead.panel == ahead.tables[ahead.table].n_panels:
            ahead.table, ahead.panel = ahead.table + 1, 0
            continue
        panel = &ahead.tables[ahead.table].panels[ahead.panel]
        run = run_at(panel, 0, &ahead.rows, ahead.row)
        # From the first line's end, to reach the last line too; the rows before fetched the first.
        ahead.position = first_cell(panel, &run) + (LINE - 1)
        ahead.bytes_left = run.rows.count * panel.row_stride
        ahead.row += run.rows.count
        if ahead.row == ahead.rows.count:
            ahead.panel, ahead.row = ahead.panel + 1, 0
        if 0 < panel.row_stride <= 16 * panel.n_columns:  # sparser rows would waste the lines
            ahead.n_alike = panel.n_columns - 1 if panel.column_stride >= panel.row_stride else 0
            ahead.distance, ahead.length = panel.column_stride, ahead.bytes_left
            return True
    ahead.lines_per_step = 0
    return False


cdef inline bint next_run(Prefetcher* ahead) noexcept nogil:
    if not ahead.n_alike:
        return ahead.lines_per_step and find_run(ahead)
    ahead.position += ahead.distance - (ahead.length - ahead.bytes_left)
    ahead.bytes_left, ahead.n_alike = ahead.length, ahead.n_alike - 1
    return True


# Two addresses that a loop prefetches from on each turn, moving on by `step` bytes. That keeps the
# memory evenly busy, where a burst would stall the arithmetic.
cdef struct Streams:
    const char* first
    const char* second
    Py_ssize_t step


cdef inline Py_ssize_t stream_step(const Prefetcher* ahead, Py_ssize_t n_turns) noexcept nogil:
    """A power of two, so that streams end where columns do."""
    cdef Py_ssize_t step = LANES
    while step < LINE and 2 * step * n_turns < (ahead.lines_per_step - 1) * LINE:
        step *= 2
    return step


cdef inline const char* next_stream(
    Prefetcher* ahead, Py_ssize_t n_bytes, const void* idle
) noexcept nogil:
    if ahead.credit < n_bytes // 2 or ahead.bytes_left <= 0 and not next_run(ahead):
        return <const char*>idle
    ahead.credit -= min(n_bytes, ahead.bytes_left)  # or short runs would starve the later ones
    ahead.position += n_bytes
    ahead.bytes_left -= n_bytes
    return ahead.position - n_bytes


cdef inline Streams next_streams(
    Prefetcher* ahead, const Block* block, Py_ssize_t step, int work
) noexcept nogil:
    """For a loop over the block's rows that does so many sixteenths of a step's work."""
    cdef Py_ssize_t n_bytes = step * (block.n_rows // LANES)
    if not step:
        return Streams(NULL, NULL, 0)
    ahead.credit += work * ahead.lines_per_step * LINE // 16
    cdef const char* first = next_stream(ahead, n_bytes, block.root.hi)
    return Streams(first, next_stream(ahead, n_bytes, block.root.hi), step)


cdef inline Streams no_streams() noexcept nogil:
    return Streams(NULL, NULL, 0)


cdef inline void advance(Streams* streams) noexcept nogil:
    if streams.step:
        v_prefetch(streams.first)
        v_prefetch(streams.second)
        streams.first += streams.step
        streams.second += streams.step


cdef inline void prefetch_step(Prefetcher* ahead) noexcept nogil:
    cdef Py_ssize_t i, n, wanted = ahead.lines_per_step * LINE
    while wanted > 0 and (ahead.bytes_left > 0 or next_run(ahead)):
        n = min(wanted, ahead.bytes_left)
        for i from 0 <= i < n by LINE:
            v_prefetch_far(ahead.position + i)
        ahead.position += n
        ahead.bytes_left -= n
        wanted -= n
