"""Run a pass: rows are cut into blocks, blocks grouped into chunks, and chunks merged in order.

The cuts depend on the design's shape alone, so the bits do not depend on the number of threads.
"""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.string cimport memset

from ..base cimport (
    BLAS_TERMS, CHUNK_BLOCKS, EVEN_CHUNKS, EXTENDED_CHAIN, IN_PLACE_ROWS, L1_CELLS, L2_CELLS,
    LIGHT_COST, MAX_LANES, SLICE_ROWS, SLOT_CELLS, STREAMED_CELLS, STREAMED_ROWS, STRIPE_CELLS,
    STRIP_ROWS, TALL_SLICES, TASK_CELLS, THREADED_CELLS, TILED_TERMS, WIDE_CHAIN, begin_watch,
    interrupted, offset, padded, propagate, round_up, run_tasks, take, thread_limit,
)
from ..base.arrays cimport allocate, cells, zeros
from ..kernels.dispatch cimport kernels
from ..layout cimport Span, subspan

cnp.import_array()

cdef enum:
    TALLY_CELLS = 8  # doubles, which a Tally fills exactly


# As many chunks as there are slots to hold their sums.
cdef struct Round:
    Workspace* work
    const Pass* scan
    Sums* total
    Py_ssize_t first_chunk
    Py_ssize_t n_chunks
    Py_ssize_t chunk_rows
    Py_ssize_t task_chunks
    Py_ssize_t slot_size
    Py_ssize_t stripe_size


cdef bint is_tiled(const Design* design) noexcept nogil:
    return design.p > (TILED_TERMS if kernels.lanes > 2 else BLAS_TERMS)


cdef inline Py_ssize_t tallest_block(const Design* design, PassKind kind) noexcept nogil:
    cdef Py_ssize_t rows, n = max(design.q, design.inputs.n_columns + 1)
    if design.rows.count <= STRIP_ROWS:
        return STRIP_ROWS
    if design.in_place:
        rows = IN_PLACE_ROWS
    elif kind == TALL:
        rows = TALL_SLICES * SLICE_ROWS
    elif kind == EXTENDED or kind == SERIAL:
        rows = EXTENDED_CHAIN * kernels.lanes
    elif n <= 32:
        rows = min(L1_CELLS // n, 64 * kernels.lanes)
    else:  # past the first-level cache, taller blocks spread the cost of summing lanes
        rows = min(max(L2_CELLS // n, 64), WIDE_CHAIN * kernels.lanes)
    return min(rows - rows % STRIP_ROWS, round_up(design.rows.count, STRIP_ROWS))


cdef Py_ssize_t block_rows(const Design* design, PassKind kind) noexcept nogil:
    cdef Py_ssize_t rows = tallest_block(design, kind)
    if design.rows.count * design.q < STREAMED_CELLS or design.in_place or kind == TALL:
        return rows
    return min(rows, STREAMED_ROWS) if design.q > 3 and not design.n_mapped else rows


cdef inline Py_ssize_t chunk_blocks(const Design* design) noexcept nogil:
    """Tall, wide blocks are each enough work to share out."""
    return max(CHUNK_BLOCKS * 8 // (design.q + 8), 1) if design.in_place else CHUNK_BLOCKS


cdef int threads_for(const Design* design) except -1:
    cdef Py_ssize_t n = design.inputs.n_columns + design.targets.n_columns
    return thread_limit() if design.rows.count * max(n, design.q) >= THREADED_CELLS else 1


cdef inline Py_ssize_t block_columns(const Design* design, Py_ssize_t n_spare) noexcept nogil:
    """The root, the rest of Z, the mapped inputs, then the spare columns."""
    return n_spare + (2 if design.in_place else 1 + design.q - design.intercept + design.n_mapped)


cdef inline Py_ssize_t block_size(
    const Workspace* work, const Design* design, Py_ssize_t n_rows
) noexcept nogil:
    """Two planes, and the columns' norms."""
    cdef Py_ssize_t plane = block_columns(design, work.n_spare) * (n_rows + MAX_LANES)
    return padded(2 * plane + (MAX_LANES + 1) * design.q)


cdef void reserve_workspace(
    Workspace* work, Arena* arena, const Design* design, int n_threads, Py_ssize_t n_sums,
    Py_ssize_t n_spare,
) noexcept nogil:
    """Reserve what any pass with up to n_sums sums needs, on up to design.rows.count rows."""
    cdef Py_ssize_t shortest = block_rows(design, EXTENDED), rows = tallest_block(design, PLAIN)
    cdef Py_ssize_t slot_size = TALLY_CELLS + 2 * padded(n_sums)
    cdef Py_ssize_t n_chunks = 2 * design.rows.count // (chunk_blocks(design) * min(shortest, rows))
    work.n_threads, work.n_spare = n_threads, max(n_spare, 1)
    begin_watch(&work.watch, False)
    work.block_size = block_size(work, design, max(rows, shortest))
    rows = block_rows(design, TALL) if is_tiled(design) else 0
    work.blocks = take(arena, max(n_threads * work.block_size, block_size(work, design, rows)))
    n_chunks = max(min(n_chunks, SLOT_CELLS // slot_size), n_threads) if n_threads > 1 else 1
    work.slots_size = n_chunks * slot_size
    work.slots = take(arena, work.slots_size)


cdef Block block_for(
    const Workspace* work, const Design* design, PassKind kind, int thread
) noexcept nogil:
    cdef Block block
    cdef Py_ssize_t n_columns = block_columns(design, work.n_spare)
    # The extra cache line keeps the columns from sharing cache sets.
    block.pitch = block_rows(design, kind) + MAX_LANES
    block.root.hi = work.blocks + thread * work.block_size
    block.root.lo = block.root.hi + n_columns * block.pitch
    block.norms = block.root.lo + n_columns * block.pitch
    block.z = offset(block.root, 0 if design.intercept else block.pitch)
    block.spare = offset(block.root, (n_columns - work.n_spare) * block.pitch)
    block.n_ones = block.n_rows = block.lead = 0
    block.rows = block.upcoming = Span(0, 0, 1, NULL)
    return block


cdef inline bint has_two_words(const Pass* scan) noexcept nogil:
    return scan.kind == EXTENDED or scan.kind == MIXED


cdef inline void begin_sums(const Pass* scan, Planes sums, Tally* tally) noexcept nogil:
    cdef Py_ssize_t i
    memset(tally, 0, sizeof(Tally))
    if scan.kind == PEAKS:
        for i in range(scan.size):
            sums.hi[i] = -INFINITY
    elif scan.size:
        memset(sums.hi, 0, scan.size * sizeof(double))
        if has_two_words(scan):
            memset(sums.lo, 0, scan.size * sizeof(double))


cdef inline void fold_rows(
    Workspace* work, const Pass* scan, Block* block, Py_ssize_t start, Py_ssize_t stop, Planes sums,
    Tally* tally, int thread,
) noexcept nogil:
    cdef Py_ssize_t rows = block.pitch - MAX_LANES
    cdef bint is_light = scan.cost < LIGHT_COST * scan.design.q or scan.design.n_mapped
    begin_sums(scan, sums, tally)
    while start < stop and not work.watch.raised:
        block.rows = subspan(&scan.design.rows, start, rows)
        block.upcoming = subspan(&scan.design.rows, start + rows, rows)
        if is_light and not block.rows.order:
            block.lead = block.upcoming.count
        scan.fold(scan, block, sums, tally)
        start += rows
        if start < scan.design.rows.count:
            interrupted(&work.watch, thread, rows * (scan.cost + 16))


cdef inline Tally* slot_tally(const Round* turn, Py_ssize_t slot) noexcept nogil:
    return <Tally*>(turn.work.slots + slot * turn.slot_size)


cdef inline Planes slot_sums(const Round* turn, Py_ssize_t slot) noexcept nogil:
    cdef double* hi = <double*>slot_tally(turn, slot) + TALLY_CELLS
    cdef double* lo = hi + padded(turn.scan.size) if has_two_words(turn.scan) else NULL
    return Planes(hi, lo)


cdef void fold_chunks(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef const Round* turn = <const Round*>job
    cdef Block block = block_for(turn.work, turn.scan.design, turn.scan.kind, thread)
    cdef Py_ssize_t slot, start
    for slot in range(task * turn.task_chunks, min((task + 1) * turn.task_chunks, turn.n_chunks)):
        start = (turn.first_chunk + slot) * turn.chunk_rows
        fold_rows(
            turn.work, turn.scan, &block, start,
            min(start + turn.chunk_rows, turn.scan.design.rows.count),
            slot_sums(turn, slot), slot_tally(turn, slot), thread,
        )


cdef void merge_tally(Tally* ours, const Tally* later) noexcept nogil:
    ours.n_obs += later.n_obs
    ours.n_dropped += later.n_dropped
    ours.log_weights += later.log_weights
    ours.largest_root = max(ours.largest_root, later.largest_root)
    ours.largest_inverse_root = max(ours.largest_inverse_root, later.largest_inverse_root)
    ours.has_low_words |= later.has_low_words
    if not ours.fault:
        ours.fault, ours.row, ours.column = later.fault, later.row, later.column


cdef void merge(Sums* total, Planes part, const Tally* tally, Py_ssize_t size) noexcept nogil:
    """Add the sums and the tally of later rows, which have the same shift and scale."""
    kernels.accumulate(total.values, total.carry, part, size)
    merge_tally(&total.tally, tally)


cdef void merge_stripe(void* job, Py_ssize_t stripe, int thread) noexcept nogil:
    """Each sum takes the slots in order, so threads can share the sums out."""
    cdef const Round* turn = <const Round*>job
    cdef Py_ssize_t i, slot, first = stripe * turn.stripe_size
    cdef Py_ssize_t n = min(turn.stripe_size, turn.scan.size - first)
    cdef Planes part, total = offset(turn.total.values, first)
    for slot in range(turn.n_chunks):
        part = slot_sums(turn, slot)
        part.hi += first
        if part.lo:
            part.lo += first
        if turn.scan.kind != PEAKS:
            kernels.accumulate(total, turn.total.carry + first, part, n)
        for i in range(n if turn.scan.kind == PEAKS else 0):
            total.hi[i] = max(total.hi[i], part.hi[i])


cdef void merge_round(Round* turn) noexcept nogil:
    cdef Py_ssize_t slot, size = turn.scan.size
    for slot in range(turn.n_chunks):
        merge_tally(&turn.total.tally, slot_tally(turn, slot))
    turn.stripe_size = padded(max(STRIPE_CELLS // turn.n_chunks, 16 * MAX_LANES))
    run_tasks(
        merge_stripe, turn, (size + turn.stripe_size - 1) // turn.stripe_size, turn.work.n_threads
    )


cdef Py_ssize_t chunk_rows(const Pass* scan, Py_ssize_t rows) noexcept nogil:
    """Whole blocks of these rows. Few chunks come to a power of two, which threads share evenly."""
    cdef Py_ssize_t most = chunk_blocks(scan.design), n_chunks = 1
    cdef Py_ssize_t n_blocks = (scan.design.rows.count - 1) // rows + 1
    if has_two_words(scan):  # longer chunks then cost no accuracy, and are fewer to merge
        most *= min(max(n_blocks // (most * EVEN_CHUNKS), 1), 4)
    while n_chunks * most < n_blocks:
        n_chunks *= 2
    return rows * (most if n_chunks > EVEN_CHUNKS else (n_blocks - 1) // n_chunks + 1)


cdef void run(Workspace* work, const Pass* scan, Sums* total) noexcept nogil:
    """Fold all the rows into `total`. Unless it holds PEAKS, its size must be padded."""
    cdef Block block = block_for(work, scan.design, scan.kind, 0)
    cdef Py_ssize_t n_chunks, n_slots, m = scan.design.rows.count
    cdef int n_threads = work.n_threads
    cdef Round turn
    if m <= chunk_blocks(scan.design) * (block.pitch - MAX_LANES) or scan.kind == SERIAL:
        fold_rows(work, scan, &block, 0, m, total.values, &total.tally, 0)
        return

    begin_sums(scan, total.values, &total.tally)
    if scan.kind != PEAKS and scan.size:
        memset(
            total.carry if has_two_words(scan) else total.values.lo, 0, scan.size * sizeof(double)
        )
    turn.work, turn.scan, turn.total, turn.first_chunk = work, scan, total, 0
    turn.chunk_rows = chunk_rows(scan, block.pitch - MAX_LANES)
    turn.slot_size = TALLY_CELLS + padded(scan.size) * (1 + has_two_words(scan))
    n_chunks = (m - 1) // turn.chunk_rows + 1
    n_slots = 1 if n_threads == 1 else work.slots_size // turn.slot_size
    if n_slots < n_chunks:
        n_slots -= n_slots % n_threads  # equal shares in each round
    turn.task_chunks = TASK_CELLS // (turn.chunk_rows * (scan.design.q + 1)) + 1
    while turn.first_chunk < n_chunks and not work.watch.raised:
        turn.n_chunks = min(n_slots, n_chunks - turn.first_chunk)
        run_tasks(fold_chunks, &turn, (turn.n_chunks - 1) // turn.task_chunks + 1, n_threads)
        merge_round(&turn)
        turn.first_chunk += turn.n_chunks


cdef int run_once(const Pass* scan, Sums* total, Py_ssize_t n_spare) except -1:
    """Run one pass with a workspace of its own."""
    cdef Workspace work
    cdef Arena arena = Arena(NULL, 0)
    cdef int n_threads = threads_for(scan.design)
    reserve_workspace(&work, &arena, scan.design, n_threads, scan.size, n_spare)
    _memory = allocate(&arena)
    reserve_workspace(&work, &arena, scan.design, n_threads, scan.size, n_spare)
    work.watch.enabled = True
    with nogil:
        run(&work, scan, total)
    return propagate(&work.watch)


cdef object sums_of(const Pass* scan, Py_ssize_t n_spare):
    """Run one pass into a new array, whose rows are the high words, any low words, and scratch."""
    cdef cnp.ndarray memory = zeros(3 * scan.size)
    cdef Sums sums
    sums.values = Planes(cells(memory), cells(memory) + scan.size)
    sums.carry = cells(memory) + 2 * scan.size
    run_once(scan, &sums, n_spare)
    return memory.reshape(3, scan.size)
