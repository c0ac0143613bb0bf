"""Run a pass: rows are cut into blocks, blocks grouped into chunks, and chunks merged in order.

The cuts depend on the design's shape alone, so the bits do not depend on the number of threads.
"""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.string cimport memset

from .dispatch cimport kernels
from .doubledouble cimport offset
from .layout cimport MAX_LANES, arena_at, padded, round_up, subspan, take
from .pool cimport begin_watch, interrupted, propagate, run_tasks, thread_limit

cnp.import_array()

cdef enum:
    STRIP_ROWS = 32  # a block holds whole strips of four vectors
    L1_CELLS = 4096  # 32 KB, the smallest first-level cache in common use
    L2_CELLS = 131072
    CHUNK_BLOCKS = 16  # float64 sums of this many blocks lose about two bits
    TASK_CELLS = 65536  # about 20 µs, against 0.1 µs to claim a task
    THREADED_CELLS = 131072  # smaller inputs finish before a second thread wakes
    SLOT_CELLS = 400000  # 3 MB for the chunks that wait to be merged
    TALLY_CELLS = 8
    WIDE_ROWS = 1024
    IN_PLACE_ROWS = 1024  # nothing is packed, so long runs cost no cache
    LIGHT = 10  # operations a cell, below which the arithmetic is too brief to hide a fetch


cdef struct Wave:
    Crew* crew
    const Pass* scan
    Py_ssize_t first_chunk
    Py_ssize_t n_chunks
    Py_ssize_t chunk_rows
    Py_ssize_t task_chunks
    Py_ssize_t slot_size


cdef bint is_wide(const Design* design) noexcept nogil:
    """Past the measured crossover from our kernels to dsyrk and dpotrf."""
    return design.p > (1200 if kernels.lanes == 8 else 300 if kernels.lanes == 4 else 64)


cdef Py_ssize_t block_rows(const Design* design, Kind kind) noexcept nogil:
    cdef Py_ssize_t rows, n = max(design.q, design.inputs.n_columns + 1)
    if design.rows.count <= STRIP_ROWS:
        return STRIP_ROWS
    if design.in_place:
        rows = IN_PLACE_ROWS
    elif kind == WIDE:
        rows = WIDE_ROWS
    elif kind == EXTENDED or kind == SERIAL:
        rows = 16 * kernels.lanes  # the rounding error grows with the terms in a lane
    elif n <= 32:
        rows = min(L1_CELLS // n, 64 * kernels.lanes)
    else:  # past the first-level cache, taller blocks spread the cost of summing lanes
        rows = min(max(L2_CELLS // n, 64), 32 * kernels.lanes)
    return min(rows - rows % STRIP_ROWS, round_up(design.rows.count, STRIP_ROWS))


cdef inline Py_ssize_t chunk_blocks(const Design* design) noexcept nogil:
    """Tall, wide blocks are each enough work to share out."""
    return max(CHUNK_BLOCKS * 8 // (design.q + 8), 1) if design.in_place else CHUNK_BLOCKS


cdef int threads_for(const Design* design) except -1:
    cdef Py_ssize_t n = design.inputs.n_columns + design.targets.n_columns
    return thread_limit() if design.rows.count * max(n, design.q) >= THREADED_CELLS else 1


cdef inline Py_ssize_t block_columns(const Design* design, Py_ssize_t n_spare) noexcept nogil:
    """The root, the rest of Z, the inputs of a nonlinear basis, then the spare columns."""
    cdef Py_ssize_t n_inputs = design.inputs.n_columns if design.terms else 0
    if design.in_place:
        return 2 + n_spare
    return 1 + design.q - design.intercept + n_inputs + n_spare


cdef void equip(
    Crew* crew, Arena* arena, const Design* design, int n_threads, Py_ssize_t n_sums,
    Py_ssize_t n_spare,
) noexcept nogil:
    """Reserve what any pass with up to n_sums sums needs, on up to design.rows.count rows."""
    cdef Py_ssize_t shortest = block_rows(design, EXTENDED), rows = block_rows(design, PLAIN)
    cdef Py_ssize_t slot_size = TALLY_CELLS + 2 * padded(n_sums)
    cdef Py_ssize_t n_chunks = design.rows.count // (chunk_blocks(design) * min(shortest, rows)) + 1
    if is_wide(design):
        rows = block_rows(design, WIDE)
    crew.n_threads, crew.n_spare = n_threads, max(n_spare, 1)
    begin_watch(&crew.watch, False)
    crew.block_size = padded(
        2 * block_columns(design, crew.n_spare) * (max(rows, shortest) + MAX_LANES)
        + (MAX_LANES + 1) * design.q
    )
    crew.blocks = take(arena, n_threads * crew.block_size)
    n_chunks = min(n_chunks, max(SLOT_CELLS // slot_size, n_threads) if n_threads > 1 else 1)
    crew.slots_size = n_chunks * slot_size
    crew.slots = take(arena, crew.slots_size)


cdef Block block_for(const Crew* crew, const Design* design, Kind kind, int thread) noexcept nogil:
    cdef Block block
    cdef Py_ssize_t n_columns = block_columns(design, crew.n_spare)
    # The extra cache line keeps the columns from sharing cache sets.
    block.pitch = block_rows(design, kind) + MAX_LANES
    block.root.hi = crew.blocks + thread * crew.block_size
    block.root.lo = block.root.hi + n_columns * block.pitch
    block.norms = block.root.lo + n_columns * block.pitch
    block.z = offset(block.root, 0 if design.intercept else block.pitch)
    block.spare = offset(block.root, (n_columns - crew.n_spare) * block.pitch)
    block.n_ones = block.n_rows = block.lead = 0
    block.rows = block.upcoming = Span(0, 0, 1, NULL)
    return block


cdef inline void clear(const Pass* scan, Planes sums, Tally* tally) noexcept nogil:
    cdef Py_ssize_t i
    memset(tally, 0, sizeof(Tally))
    if scan.kind == PEAKS:
        for i in range(scan.size):
            sums.hi[i] = -INFINITY
    elif scan.size:
        memset(sums.hi, 0, scan.size * sizeof(double))
        if scan.kind == EXTENDED:
            memset(sums.lo, 0, scan.size * sizeof(double))


cdef inline void fold_rows(
    Crew* crew, const Pass* scan, Block* block, Py_ssize_t start, Py_ssize_t stop, Planes sums,
    Tally* tally, int thread,
) noexcept nogil:
    cdef Py_ssize_t rows = block.pitch - MAX_LANES
    clear(scan, sums, tally)
    while start < stop and not crew.watch.raised:
        block.rows = subspan(&scan.design.rows, start, rows)
        block.upcoming = subspan(&scan.design.rows, start + rows, rows)
        if (scan.cost < LIGHT * scan.design.q or scan.design.terms) and not block.rows.order:
            block.lead, block.upcoming.count = block.upcoming.count, 0
        scan.fold(scan, block, sums, tally)
        start += rows
        if start < scan.design.rows.count:
            interrupted(&crew.watch, thread, rows * (scan.cost + 16))


cdef inline Tally* slot_tally(const Wave* wave, Py_ssize_t slot) noexcept nogil:
    return <Tally*>(wave.crew.slots + slot * wave.slot_size)


cdef inline Planes slot_sums(const Wave* wave, Py_ssize_t slot) noexcept nogil:
    cdef double* hi = <double*>slot_tally(wave, slot) + TALLY_CELLS
    cdef double* lo = hi + padded(wave.scan.size) if wave.scan.kind == EXTENDED else NULL
    return Planes(hi, lo)


cdef void fold_chunks(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef const Wave* wave = <const Wave*>job
    cdef Block block = block_for(wave.crew, wave.scan.design, wave.scan.kind, thread)
    cdef Py_ssize_t slot, start
    for slot in range(task * wave.task_chunks, min((task + 1) * wave.task_chunks, wave.n_chunks)):
        start = (wave.first_chunk + slot) * wave.chunk_rows
        fold_rows(
            wave.crew, wave.scan, &block, start,
            min(start + wave.chunk_rows, wave.scan.design.rows.count),
            slot_sums(wave, slot), slot_tally(wave, slot), thread,
        )


cdef void merge(const Pass* scan, Sums* total, Planes part, const Tally* tally) noexcept nogil:
    cdef Py_ssize_t i
    if scan.kind == PEAKS:
        for i in range(scan.size):
            total.values.hi[i] = max(total.values.hi[i], part.hi[i])
    else:
        kernels.accumulate(total.values, total.carry, part, scan.size)
    total.tally.n_obs += tally.n_obs
    total.tally.n_dropped += tally.n_dropped
    total.tally.log_weights += tally.log_weights
    total.tally.largest_root = max(total.tally.largest_root, tally.largest_root)
    total.tally.largest_inverse_root = max(
        total.tally.largest_inverse_root, tally.largest_inverse_root
    )
    if not total.tally.offence:
        total.tally.offence = tally.offence
        total.tally.row, total.tally.column = tally.row, tally.column


cdef void run(Crew* crew, const Pass* scan, Sums* total) noexcept nogil:
    """Fold all the rows into `total`. Unless it holds PEAKS, its size must be padded."""
    cdef Block block = block_for(crew, scan.design, scan.kind, 0)
    cdef Py_ssize_t slot, n_chunks, n_slots, m = scan.design.rows.count
    cdef int n_threads = 1 if scan.kind == WIDE else crew.n_threads
    cdef Wave wave
    wave.chunk_rows = chunk_blocks(scan.design) * (block.pitch - MAX_LANES)
    if m <= wave.chunk_rows or scan.kind == SERIAL:
        fold_rows(crew, scan, &block, 0, m, total.values, &total.tally, 0)
        return

    clear(scan, total.values, &total.tally)
    if scan.kind != PEAKS and scan.size:
        memset(
            total.carry if scan.kind == EXTENDED else total.values.lo, 0, scan.size * sizeof(double)
        )
    wave.crew, wave.scan, wave.first_chunk = crew, scan, 0
    wave.slot_size = TALLY_CELLS + padded(scan.size) * (2 if scan.kind == EXTENDED else 1)
    n_chunks = (m - 1) // wave.chunk_rows + 1
    n_slots = 1 if n_threads == 1 else crew.slots_size // wave.slot_size
    if n_slots < n_chunks:
        n_slots -= n_slots % n_threads  # equal shares in each wave
    wave.task_chunks = TASK_CELLS // (wave.chunk_rows * (scan.design.q + 1)) + 1
    while wave.first_chunk < n_chunks and not crew.watch.raised:
        wave.n_chunks = min(n_slots, n_chunks - wave.first_chunk)
        run_tasks(fold_chunks, &wave, (wave.n_chunks - 1) // wave.task_chunks + 1, n_threads)
        for slot in range(wave.n_chunks):
            merge(scan, total, slot_sums(&wave, slot), slot_tally(&wave, slot))
        wave.first_chunk += wave.n_chunks


cdef object allocate(Arena* arena):
    """Give memory to an arena that has measured its pieces, and return the owner to hold on to.
    NumPy's allocator caches small sizes, and asks for huge pages for large ones."""
    cdef cnp.npy_intp size = arena.used + MAX_LANES
    cdef cnp.ndarray owner = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, 0)
    arena[0] = arena_at(owner.data)
    return owner


cdef int run_once(const Pass* scan, Sums* total, Py_ssize_t n_spare) except -1:
    """Run one pass with a crew of its own."""
    cdef Crew crew
    cdef Arena arena = Arena(NULL, 0)
    cdef int n_threads = threads_for(scan.design)
    equip(&crew, &arena, scan.design, n_threads, scan.size, n_spare)
    _memory = allocate(&arena)
    equip(&crew, &arena, scan.design, n_threads, scan.size, n_spare)
    crew.watch.enabled = True
    with nogil:
        run(&crew, scan, total)
    return propagate(&crew.watch)
