"""Reading many fits' cells side by side. To the readers, each fit is a row, and each of its cells
a column, so whatever the user's layout, vectors come out running across the fits."""

cimport numpy as cnp
from libc.string cimport memset

from ..base cimport (
    LANE_CHAIN, MAX_LANES, NARROW_SLAB_CELLS, SLAB_CELLS, WIDEST_SLAB, padded, take_planes,
)
from ..base.simd cimport v_prefetch_far
from ..kernels.dispatch cimport kernels
from ..layout cimport Block, Sheet, piece_at, row_at

cnp.import_array()


cdef void describe_stack(Stack* stack, const Design* first, shape, strides) noexcept:
    """The two arrays of integers must outlive it."""
    cdef Py_ssize_t axis, n_columns = 0, m = first.rows.count
    cdef int a
    stack.first, stack.n_rows = [first.inputs, first.targets, first.weights], m
    stack.shape = <Py_ssize_t*>(<cnp.ndarray>shape).data
    stack.strides = <Py_ssize_t*>(<cnp.ndarray>strides).data
    stack.n_axes, stack.two_words = (<cnp.ndarray>shape).shape[0], False
    for a in range(3):
        stack.is_shared[a] = True
        for axis in range(stack.n_axes):
            stack.is_shared[a] &= not stack.strides[a * stack.n_axes + axis]
            stack.is_shared[a] &= not stack.strides[(a + 4) * stack.n_axes + axis]
        stack.two_words |= stack.first[a].two_words
        n_columns += stack.first[a].n_columns
    a = TARGETS if stack.is_shared[INPUTS] and stack.first[TARGETS].n_panels else INPUTS
    stack.width = min(padded(NARROW_SLAB_CELLS // (m * n_columns + 1) + 1), WIDEST_SLAB)
    if stack.is_shared[a] or abs(last_stride(stack, a)) < abs(stack.first[a].panels.row_stride):
        stack.width = WIDEST_SLAB
    stack.height = min(max(SLAB_CELLS // (stack.width * n_columns + 1), LANE_CHAIN), m)
    stack.n_bands = (stack.shape[stack.n_axes - 1] - 1) // stack.width + 1
    for axis in range(stack.n_axes - 1):
        stack.n_bands *= stack.shape[axis]


cdef Py_ssize_t offset_of(const Stack* stack, int argument, Py_ssize_t i) noexcept nogil:
    """In bytes, from the first fit to fit i. A mask's argument is 4 more than its cells'."""
    cdef const Py_ssize_t* strides = stack.strides + argument * stack.n_axes
    cdef Py_ssize_t axis, total = 0
    for axis in range(stack.n_axes - 1, 0, -1):
        total, i = total + i % stack.shape[axis] * strides[axis], i // stack.shape[axis]
    return total + i * strides[0]


cdef Panels layer(const Stack* stack, int argument, Py_ssize_t i, Panel* panel) noexcept nogil:
    """Fit i's part of an argument. One that is not shared is a single panel."""
    cdef Panels table = stack.first[argument]
    if not stack.is_shared[argument]:
        panel[0], table.panels = table.panels[0], panel
        panel.data += offset_of(stack, argument, i)
        if panel.mask:
            panel.mask += offset_of(stack, argument + 4, i)
    return table


cdef inline Py_ssize_t pitch_of(const Stack* stack) noexcept nogil:
    """A wide band has a spare line, lest its rows share cache sets."""
    return stack.width + (MAX_LANES if stack.width > 2 * MAX_LANES else 0)


cdef inline Py_ssize_t room_for(const Stack* stack, int argument) noexcept nogil:
    return stack.first[argument].n_columns * (stack.height + MAX_LANES) * (pitch_of(stack) + 2)


cdef void reserve_band(Band* band, Arena* arena, const Stack* stack) noexcept nogil:
    memset(band, 0, sizeof(Band))
    band.shared_from = -1
    band.memory = take_planes(arena, sum_of_rooms(stack, 3) + MAX_LANES)


cdef inline Py_ssize_t sum_of_rooms(const Stack* stack, int n_arguments) noexcept nogil:
    cdef Py_ssize_t total = 0
    cdef int a
    for a in range(n_arguments):
        total += padded(room_for(stack, a))
    return total


cdef void choose_band(Band* band, const Stack* stack, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t length = stack.shape[stack.n_axes - 1], n = (length - 1) // stack.width + 1
    cdef Py_ssize_t along = index % n * stack.width
    band.first, band.count = index // n * length + along, min(stack.width, length - along)


cdef inline Block block_of(Planes memory, Span rows, Py_ssize_t pitch) noexcept nogil:
    cdef Block block
    block.root, block.rows, block.pitch, block.lead = memory, rows, pitch, 0
    block.n_rows = (rows.count + kernels.lanes - 1) & -kernels.lanes
    return block


cdef bint read_shared(
    const Band* band, const Stack* stack, int argument, Span rows, double* out, Sheet* sheet
) noexcept nogil:
    """Read the rows once, and give every lane a copy."""
    cdef const Panels* table = &stack.first[argument]
    cdef Py_ssize_t i, j, lane, word, n = table.n_columns, pitch = padded(rows.count) + MAX_LANES
    cdef Py_ssize_t to_low = band.memory.lo - band.memory.hi
    cdef double* columns = out + n * rows.count * MAX_LANES
    cdef Block block = block_of(band.memory, rows, pitch)
    cdef bint two_words = kernels.read_raw(table, &block, columns, stack.two_words)
    cdef double cell
    sheet[0] = Sheet(out, n * MAX_LANES, MAX_LANES)
    for word in range(1 + stack.two_words):
        for i in range(rows.count):
            for j in range(n):
                cell = columns[word * to_low + j * pitch + i]
                for lane in range(MAX_LANES):
                    out[word * to_low + (i * n + j) * MAX_LANES + lane] = cell
    return two_words


cdef bint read_layers(
    const Band* band, const Stack* stack, int argument, Span rows, double* out, Sheet* sheet
) noexcept nogil:
    cdef Panel own, across
    layer(stack, argument, band.first, &own)
    cdef Py_ssize_t j, n = own.n_columns, pitch = pitch_of(stack)
    cdef Block block = block_of(band.memory, Span(0, band.count, 1, NULL), pitch)
    cdef Panels table = Panels(&across, 1, rows.count, stack.two_words, NULL)
    cdef bint two_words = False
    block.lead = stack.width if last_stride(stack, argument) == own.size else 0
    across, across.n_columns = own, rows.count
    across.row_stride, across.column_stride = last_stride(stack, argument), own.row_stride
    across.mask_row_stride = last_stride(stack, argument + 4)
    across.mask_column_stride = own.mask_row_stride
    across.data += rows.first * own.row_stride
    if own.mask:
        across.mask += rows.first * own.mask_row_stride
    elif n > 1 and own.row_stride == n * own.column_stride:  # each layer is one run of cells
        across.column_stride = own.column_stride
        across.n_columns = table.n_columns = n * rows.count
        sheet[0] = Sheet(out, n * pitch, pitch)
        return kernels.read_raw(&table, &block, out, stack.two_words)
    sheet[0] = Sheet(out, pitch, (rows.count + 1) * pitch)
    for j in range(n):
        two_words |= kernels.read_raw(&table, &block, out + j * sheet.column_step, stack.two_words)
        across.data += own.column_stride
        if own.mask:
            across.mask += own.mask_column_stride
    return two_words


cdef void read_band(Band* band, const Stack* stack, Py_ssize_t first_row) noexcept nogil:
    """Read up to the stack's height of the band's rows."""
    cdef Span rows = Span(first_row, min(stack.height, stack.n_rows - first_row), 1, NULL)
    cdef Sheet* sheets[3]
    cdef double* out
    cdef int a
    sheets[:] = [&band.slab.inputs, &band.slab.targets, &band.slab.weights]
    if band.shared_from != first_row:
        band.shared_has_low_words = False
    cdef bint two_words = False
    for a in range(3):
        out = band.memory.hi + sum_of_rooms(stack, a)
        if stack.first[a].n_columns and not stack.is_shared[a]:
            two_words |= read_layers(band, stack, a, rows, out, sheets[a])
        elif stack.first[a].n_columns and band.shared_from != first_row:
            band.shared_has_low_words |= read_shared(band, stack, a, rows, out, sheets[a])
    band.shared_from, band.slab.n_rows = first_row, rows.count
    band.slab.to_low = (two_words or band.shared_has_low_words) * (band.memory.lo - band.memory.hi)


cdef Slab slab_at(const Band* band, const Stack* stack, Py_ssize_t fit) noexcept nogil:
    """The vector that starts at this of the band's fits."""
    cdef Slab slab = band.slab
    if slab.inputs.cells and not stack.is_shared[INPUTS]:
        slab.inputs.cells += fit
    if not stack.is_shared[TARGETS]:
        slab.targets.cells += fit
    if not stack.is_shared[WEIGHTS]:
        slab.weights.cells += fit
    return slab


cdef inline void fetch_table(const Panels* table, Span rows) noexcept nogil:
    cdef Panel panel
    cdef Py_ssize_t index, i, j, step
    for index in range(table.n_panels):
        panel = table.panels[index]
        if panel.pieces.directory:  # the piece of the first row is most often that of all
            panel.data = piece_at(&panel.pieces, row_at(&rows, 0)).data
        step = 64 // panel.column_stride if 0 < panel.column_stride < 64 else 1
        for j from 0 <= j < (panel.n_columns if panel.column_stride else 1) by step:
            for i in range(rows.count):
                v_prefetch_far(
                    panel.data + row_at(&rows, i) * panel.row_stride + j * panel.column_stride
                )


cdef void fetch_rows(const Design* design, Span rows) noexcept nogil:
    """Ask for scattered rows all at once: more can be in flight than loads would allow."""
    if rows.order and rows.count:
        fetch_table(&design.inputs, rows)
        fetch_table(&design.targets, rows)
        fetch_table(&design.weights, rows)


cdef void read_rows(
    const Design* design, Span rows, Planes memory, Py_ssize_t pitch, Slab* slab
) noexcept nogil:
    """From one table, whose rows are dealt to the lanes in turn. The memory has a column for each
    input, the target and the weights."""
    cdef Block block = block_of(memory, rows, pitch)
    cdef bint with_lo = design.inputs.two_words or design.targets.two_words
    cdef double* targets = memory.hi + design.inputs.n_columns * pitch
    fetch_rows(design, rows)
    cdef bint two_words = kernels.read_raw(&design.inputs, &block, memory.hi, with_lo)
    two_words |= kernels.read_raw(&design.targets, &block, targets, with_lo)
    kernels.read_raw(&design.weights, &block, targets + pitch, False)
    slab.inputs = Sheet(memory.hi, kernels.lanes, pitch)
    slab.targets = slab.weights = slab.inputs
    slab.targets.cells = targets if design.targets.n_columns else NULL
    slab.weights.cells = targets + pitch if design.weights.n_columns else NULL
    slab.to_low, slab.n_rows = two_words * (memory.lo - memory.hi), block.n_rows // kernels.lanes
