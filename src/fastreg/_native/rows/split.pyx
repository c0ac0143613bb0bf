"""Factors and sparse rows as lists of their non-zeros, beside a block of the other columns."""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN, fabs, floor

from ..base cimport (
    MOST_PILOT_ROWS, SCATTERED_COLUMNS, SPARSE_SHARE, dd_mul, dd_of, get, put, take, take_planes,
)
from ..base.arrays cimport cells
from ..layout cimport (
    NO_COLUMN, NULL_LEVEL, Panel, Span, Storage, epsilon_of, integer_at, nonzero_at, place_of_level,
    row_at,
)

cnp.import_array()

cdef double LEAST_ENTRY = 1e-60  # its square is in range


cdef inline Span entries_of(const Panel* panel, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t first = integer_at(panel.pattern.starts, panel.pattern.index_size, row)
    cdef Py_ssize_t stop = integer_at(panel.pattern.starts, panel.pattern.index_size, row + 1)
    return Span(first, stop - first, 1, NULL)


cdef inline Py_ssize_t index_at(const Panel* panel, Py_ssize_t k) noexcept nogil:
    """NO_COLUMN, if the matrix is malformed."""
    cdef Py_ssize_t index = integer_at(panel.pattern.indices, panel.pattern.index_size, k)
    return index if 0 <= index < panel.pattern.n_indices else NO_COLUMN


cdef object are_dense(const Panel* panel, const Span* rows):
    """Which of a sparse matrix's columns are often non-zero in a sample."""
    cdef Py_ssize_t i, k, n = min(rows.count, MOST_PILOT_ROWS)
    cdef cnp.ndarray counts = np.zeros(panel.n_columns + 1)
    cdef Span entries
    for i in range(n):
        entries = entries_of(panel, row_at(rows, i * (rows.count // n)))
        for k in range(entries.first, entries.first + entries.count):
            cells(counts)[index_at(panel, k) + 1] += 1
    return SPARSE_SHARE * counts[1:] >= n


cdef Py_ssize_t longest_row(const Panel* panel, const Span* rows) noexcept:
    cdef Py_ssize_t i, longest = 1
    for i in range(rows.count if panel.pattern.storage == Storage.COMPRESSED else 0):
        longest = max(longest, entries_of(panel, row_at(rows, i)).count)
    return longest


cdef object split_columns(Split* split, const Design* design, bint keeps_dense):
    """Return the owner of the split's memory, or None if too few columns would be scattered. With
    `keeps_dense`, the block takes a sparse matrix's dense columns. If rows are to be dropped, it
    also takes a probe for each sparse panel, as an input that makes no term."""
    cdef const Panel* panel
    cdef Py_ssize_t index, n_panels = design.inputs.n_panels, n_sparse = 0, n_probes = 0
    for index in range(n_panels):
        panel = &design.inputs.panels[index]
        n_sparse += panel.n_columns if panel.pattern.storage else 0
        n_probes += panel.pattern.storage and design.drop
    if n_sparse < SCATTERED_COLUMNS or design.n_mapped or design.inputs.effects:
        return None

    cdef cnp.ndarray memory = np.empty(2 * n_panels * sizeof(Panel) // 8 + 1), places
    cdef Panel* probe = <Panel*>memory.data
    cdef Panel* dense = probe + n_probes
    cdef Py_ssize_t j = design.intercept
    is_dense, owners = np.ones(design.q, bool), [memory]
    split.dense, split.most_entries = design[0], 0
    for index in range(n_panels):
        panel = &design.inputs.panels[index]
        dense[0], own = panel[0], is_dense[j:j + panel.n_columns]
        j += panel.n_columns
        if panel.pattern.storage:
            split.most_entries += longest_row(panel, &design.rows)
            own[:] = keeps_dense and panel.pattern.starts != NULL and are_dense(panel, &design.rows)
            places = np.where(own, own.cumsum() - 1, NO_COLUMN).astype(np.int32)
            dense.n_columns, dense.pattern.places = own.sum(), <int32_t*>places.data
            owners.append(places)
        if panel.pattern.storage and design.drop:
            probe[0] = panel[0]
            probe.n_columns, probe.pattern.first, probe.pattern.is_probe = 1, panel.n_columns, True
            probe += 1
        dense += dense.n_columns > 0
    cdef cnp.ndarray columns = np.argsort(~is_dense, kind="stable").astype(np.int32)
    cdef cnp.ndarray slots = np.where(is_dense, is_dense.cumsum() - 1, -(~is_dense).cumsum())
    cdef cnp.ndarray identity = np.repeat([1.0, 0.0], n_probes)
    slots, split.n_scattered = slots.astype(np.int32), design.q - is_dense.sum()
    split.slots, split.columns = <int32_t*>slots.data, <int32_t*>columns.data
    split.dense.p, split.dense.q = design.p - split.n_scattered, design.q - split.n_scattered
    split.dense.inputs.panels, split.dense.n_mapped = <Panel*>memory.data, n_probes
    split.dense.inputs.n_panels = dense - <Panel*>memory.data
    split.dense.inputs.n_columns += n_probes - split.n_scattered
    split.dense.input_scale, split.dense.input_shift = cells(identity), cells(identity) + n_probes
    if split.n_scattered < max(SCATTERED_COLUMNS, n_sparse // 2):
        return None
    return owners, columns, slots, identity


cdef void frame_dense(Design* dense, const Split* split, const Design* design) noexcept nogil:
    """Fill the dense design's own arrays with its columns' shifts and scales."""
    cdef Py_ssize_t j
    dense.root_scale, dense.rescaled = design.root_scale, design.rescaled
    dense.screen = design.screen
    for j in range(dense.q):
        dense.scale[j] = design.scale[split.columns[j]]
        dense.shift[j] = design.shift[split.columns[j]]


cdef Entries reserve_entries(Arena* arena, Py_ssize_t n_rows, Py_ssize_t n_entries) noexcept nogil:
    cdef Entries entries
    entries.starts = <Py_ssize_t*>take(arena, n_rows + 1)
    entries.columns = <int32_t*>take(arena, n_entries // 2 + 1)
    entries.values, entries.are_ones = take_planes(arena, n_entries), False
    return entries


cdef inline bint note_entry(
    const Design* design, const Panel* panel, Py_ssize_t j, double cell
) noexcept nogil:
    """Note its rounding, as kernels/traits.pxi does. False if it may underflow."""
    cdef double epsilon = epsilon_of(panel.cell)
    if design.epsilons and (cell != floor(cell) or fabs(cell) * epsilon >= 1):
        design.epsilons[j - design.intercept] = epsilon
    return design.rescaled or not 0 < fabs(cell) < LEAST_ENTRY


cdef inline bint list_levels(
    const Split* split, const Design* design, const Block* block, Entries* entries
) noexcept nogil:
    """For factors alone, a panel at a time. A row's entries are gathered at a fixed stride, and
    then closed up. False, with nothing done, if there is a sparse matrix or a null level."""
    cdef Py_ssize_t i, k, index, place, n = 0, stride = split.most_entries, m = block.rows.count
    cdef Py_ssize_t first = design.intercept, least = 0
    cdef int32_t* columns = entries.columns
    cdef Span rows = block.rows
    cdef Panel panel
    for index in range(design.inputs.n_panels):
        panel = design.inputs.panels[index]
        if panel.pattern.storage == Storage.COMPRESSED:
            return False
        if panel.pattern.storage == Storage.FACTOR:
            k = ~split.slots[first] if panel.n_columns else 0  # its columns are scattered in turn
            for i in range(m):
                place = place_of_level(&panel, row_at(&rows, i))
                columns[i * stride + n], least = k + place if place >= 0 else -1, min(least, place)
            n += 1
        first += panel.n_columns
    if least == NULL_LEVEL:
        return False
    n = 0
    for i in range(m):
        entries.starts[i] = n
        for k in range(i * stride, (i + (block.root.hi[i] > 0)) * stride):
            columns[n], entries.values.hi[n] = columns[k], 1
            n += columns[k] >= 0
    entries.starts[m] = n
    return True


cdef bint list_entries(
    const Split* split, const Design* design, const Block* block, Entries* entries
) noexcept nogil:
    """Those of Z in a block that is filled. A null level gives a NaN. False if the sums of these
    would need a survey."""
    cdef const Panel* panel
    cdef const int32_t* slots
    cdef int32_t* columns = entries.columns
    cdef double* values = entries.values.hi
    cdef Py_ssize_t i, k, index, row, place, first, n = 0
    cdef bint is_sound = True, are_ones = not design.weights.n_columns
    cdef Span run
    cdef bint is_listed = list_levels(split, design, block, entries)
    for i in range(0 if is_listed else block.rows.count):
        entries.starts[i], row, first = n, row_at(&block.rows, i), design.intercept
        for index in range(design.inputs.n_panels if block.root.hi[i] else 0):
            panel, slots = &design.inputs.panels[index], split.slots + first
            if panel.pattern.storage == Storage.FACTOR:
                place = place_of_level(panel, row)
                if place >= 0:
                    columns[n], values[n] = ~slots[place], 1
                elif place == NULL_LEVEL:
                    columns[n], values[n], is_sound = 0, NAN, False
                n += place != NO_COLUMN
            elif panel.pattern.storage:
                run = entries_of(panel, row)
                for k in range(run.first, run.first + run.count):
                    place = index_at(panel, k)
                    if place >= 0 and slots[place] < 0:
                        columns[n], values[n] = ~slots[place], nonzero_at(panel, k)
                        if values[n] != 1:
                            is_sound &= note_entry(design, panel, first + place, values[n])
                            are_ones = False
                        n += 1
            first += panel.n_columns
        entries.starts[i + 1] = n
    entries.n_rows = block.rows.count
    entries.are_ones = are_ones and is_sound and not design.rescaled
    for i in range(0 if entries.are_ones else block.rows.count):
        for k in range(entries.starts[i], entries.starts[i + 1]):
            values[k] *= design.scale[split.columns[split.dense.q + columns[k]]]
            entries.values.lo[k] = 0
            if design.weights.n_columns:
                put(entries.values, k, dd_mul(get(block.root, i), dd_of(values[k])))
    return is_sound
