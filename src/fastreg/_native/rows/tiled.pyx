"""The Gram pass for many terms, where a Gram matrix for each thread would outgrow the caches.

The threads share one tall block. They fill it in slices of rows, then add its products to the one
total in patches. Each entry meets its rows in order, whoever works on it.
"""

from libc.string cimport memset

from ..base cimport (
    EXTENDED_CHAIN, MAX_LANES, PATCH_COLUMNS, PATCH_ROWS, SLICE_ROWS, TALL_SLICES, Planes, add_gram,
    clear, dd_add, dd_of, get, interrupted, offset, put, round_up, run_tasks,
)
from ..kernels.dispatch cimport kernels
from ..layout cimport Block, Patch, Tally, diagonal, gram_size, subspan, upper
from .driver cimport PassKind, block_for, merge_tally
from .passes cimport mark_underflow

cdef Py_ssize_t PATCH_CELLS = PATCH_COLUMNS * PATCH_COLUMNS


cdef struct Job:
    Workspace* work
    const Design* design
    bint extended
    Sums* total
    Block block
    Py_ssize_t n_across  # patches in the top row
    Py_ssize_t n_layers  # tasks for each patch, which share its rows
    Tally tallies[TALL_SLICES]


cdef Py_ssize_t tiled_scratch(const Design* design) noexcept nogil:
    """The sums that each thread's slot must hold: a patch, and the columns' norms."""
    return PATCH_CELLS + (MAX_LANES + 1) * design.q


cdef inline Block part_of(const Block* block, Py_ssize_t first, Py_ssize_t most) noexcept nogil:
    cdef Block part = block[0]
    part.root, part.z = offset(block.root, first), offset(block.z, first)
    part.spare, part.rows = offset(block.spare, first), subspan(&block.rows, first, most)
    part.n_rows = min(most, block.n_rows - first)
    return part


cdef void clear_rows(void* context, Py_ssize_t task, int thread) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef Py_ssize_t q = job.design.q, first = task * PATCH_COLUMNS * q
    cdef Py_ssize_t n = min(PATCH_COLUMNS * q, gram_size(job.design.p, q) - first)
    clear(offset(job.total.values, first), n)
    memset(job.total.carry + first, 0, n * sizeof(double) if job.extended else 0)


cdef void fill_slice(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Block part = part_of(&job.block, index * SLICE_ROWS, SLICE_ROWS)
    cdef Tally tally
    memset(&tally, 0, sizeof(Tally))
    kernels.fill(job.design, &part, job.extended, &tally)
    job.tallies[index] = tally


cdef inline void add_run(const Job* job, Py_ssize_t at, Planes part, Py_ssize_t n) noexcept nogil:
    """Add to n cells of the total, and touch no others, as another thread may own them."""
    cdef Planes total = offset(job.total.values, at)
    cdef Py_ssize_t i, whole = n - n % MAX_LANES
    if not job.extended:
        part.lo = NULL
    kernels.accumulate(total, job.total.carry + at, part, whole)
    for i in range(whole, n):
        put(total, i, dd_add(get(total, i), get(part, i) if part.lo else dd_of(part.hi[i])))


cdef void add_patch(void* context, Py_ssize_t index, int thread) noexcept nogil:
    """Patches are numbered along the rows of the triangle. Past the terms, only the diagonal ones
    are left, for the targets' squares."""
    cdef const Job* job = <const Job*>context
    cdef Py_ssize_t first, i, row = 0, p = job.design.p, q = job.design.q
    cdef Py_ssize_t n_rows = kernels.lanes * EXTENDED_CHAIN if job.extended else PATCH_ROWS
    cdef double* scratch = job.work.slots + thread * (job.work.slots_size // job.work.n_threads)
    cdef Planes sums = Planes(scratch, scratch + PATCH_CELLS)
    cdef Block part
    cdef Py_ssize_t height = PATCH_COLUMNS // job.n_layers, layer = index % job.n_layers
    cdef double cost = (1.0 + 5 * job.extended) * height * PATCH_COLUMNS * job.block.n_rows
    if interrupted(&job.work.watch, thread, cost):
        return
    index //= job.n_layers
    while index >= patches_in_row(job, row):
        index, row = index - patches_in_row(job, row), row + 1
    cdef Patch patch = Patch(
        row * PATCH_COLUMNS + layer * height, 0, (row + index) * PATCH_COLUMNS, 0
    )
    patch.height = min(height, (p if index else q) - patch.top)
    patch.width = min(PATCH_COLUMNS, q - patch.left)
    if patch.height <= 0:
        return
    memset(sums.hi, 0, height * PATCH_COLUMNS * sizeof(double))
    memset(sums.lo, 0, height * PATCH_COLUMNS * sizeof(double) * job.extended)
    for first from 0 <= first < job.block.n_rows by n_rows:
        part = part_of(&job.block, first, n_rows)
        part.norms = scratch + 2 * PATCH_CELLS
        kernels.patch_gram(&part, &patch, job.extended, sums)
    for i in range(patch.top, patch.top + patch.height):
        first = max(i, patch.left)
        add_run(
            job, upper(p, q, i, first),
            offset(sums, (i - patch.top) * PATCH_COLUMNS + first - patch.left),
            patch.left + patch.width - first if i < p else 1,
        )


cdef inline Py_ssize_t patches_in_row(const Job* job, Py_ssize_t row) noexcept nogil:
    return job.n_across - row if row * PATCH_COLUMNS < job.design.p else 1


cdef void add_by_blas(const Job* job) noexcept nogil:
    """With vectors of two, the machine may have more to offer than our kernels can use."""
    cdef const Block* block = &job.block
    cdef Py_ssize_t j, p = job.design.p, q = job.design.q
    cdef double* part = job.total.carry
    cdef const double* target
    memset(part, 0, gram_size(p, q) * sizeof(double))
    add_gram(block.z.hi, block.n_rows, block.pitch, p, q, part)
    for j in range(p, q):
        target = block.z.hi + j * block.pitch
        kernels.dots(block, target, target, 1, part + diagonal(p, q, j))
    kernels.accumulate(job.total.values, NULL, Planes(part, NULL), gram_size(p, q))


cdef void tiled_gram(
    Workspace* work, const Design* design, bint extended, Sums* total
) noexcept nogil:
    cdef Job job
    cdef Py_ssize_t i, n_slices, n_patches = 0, first = 0, p = design.p, q = design.q
    job.work, job.design, job.extended, job.total = work, design, extended, total
    job.block = block_for(work, design, PassKind.TALL, 0)
    job.n_across = (q - 1) // PATCH_COLUMNS + 1
    for i in range(job.n_across):
        n_patches += patches_in_row(&job, i)
    job.n_layers = 1 if n_patches >= 12 * work.n_threads else 3
    memset(&total.tally, 0, sizeof(Tally))
    run_tasks(clear_rows, &job, (gram_size(p, q) - 1) // (PATCH_COLUMNS * q) + 1, work.n_threads)
    while first < design.rows.count and not work.watch.raised:
        job.block.rows = subspan(&design.rows, first, job.block.pitch - MAX_LANES)
        job.block.n_rows = round_up(job.block.rows.count, kernels.lanes)
        n_slices = (job.block.rows.count - 1) // SLICE_ROWS + 1
        run_tasks(fill_slice, &job, n_slices, work.n_threads)
        for i in range(n_slices):
            merge_tally(&total.tally, job.tallies + i)
        if kernels.lanes == 2 and not extended:
            add_by_blas(&job)
            interrupted(&work.watch, 0, 0.5 * job.block.rows.count * p * q)
        else:
            run_tasks(add_patch, &job, n_patches * job.n_layers, work.n_threads)
        mark_underflow(design, &job.block, total.values.hi)
        first += job.block.rows.count
