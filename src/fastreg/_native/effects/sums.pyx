"""The first pass for fixed effects: each column's sum over each level."""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..base cimport (
    MAX_LANES, Arena, Planes, Watch, begin_watch, get, interrupted, offset, padded, propagate, put,
    run_tasks, take_planes,
)
from ..base.arrays cimport allocate, cells
from ..kernels.dispatch cimport kernels
from ..layout cimport Bins, Block, Design, Entries, Span, Tally, subspan
from ..rows.basis cimport Basis
from ..rows.columns cimport Rows
from ..rows.driver cimport (
    PassKind, Workspace, block_for, block_rows, reserve_workspace, threads_for,
)
from ..rows.split cimport reserve_entries
from ..rows.stripes cimport count_stripes, stripe_of
from ..solve.ladder cimport Goal, default_goal
from ..solve.solution cimport Solution
from ..solve.solver cimport solve_rows

from ..rows.basis import LINEAR

cnp.import_array()


def moments(Rows rows not None):
    """The fit of each input and target to a constant, which also finds any fault."""
    cdef Goal goal = default_goal()
    goal.all_terms = goal.coef = False
    return solve_rows(rows, LINEAR[1], goal)


def aligned(*shape):
    """An empty array whose rows start on cache lines."""
    memory = np.empty(np.prod(shape) + MAX_LANES)
    return memory[-memory.ctypes.data % 64 // 8:][:np.prod(shape)].reshape(shape)


cdef struct Job:
    Design design
    int32_t* levels
    Py_ssize_t n_keys
    Py_ssize_t n_levels
    Py_ssize_t n_stripes
    double* tables[2]  # the first stripe's, and all the others'
    double* scratch
    Py_ssize_t scratch_size
    Watch watch


cdef struct Scratch:
    Workspace work
    Entries entries
    Planes rows


cdef Scratch reserve(Arena* arena, const Job* job) noexcept nogil:
    cdef Scratch scratch
    cdef Py_ssize_t height = block_rows(&job.design, PassKind.EXTENDED)
    reserve_workspace(&scratch.work, arena, &job.design, 1, 0, 1)
    scratch.entries = reserve_entries(arena, height, height * job.n_keys)
    scratch.rows = take_planes(arena, height * padded(job.design.q))
    return scratch


cdef inline void list_levels(const Job* job, const Block* block, Entries* entries) noexcept nogil:
    """A row that does not count gets the first key's level 0, which is no level."""
    cdef Py_ssize_t i, key, n = job.n_keys, m = job.design.rows.count
    cdef int32_t* levels = job.levels + block.rows.first
    entries.n_rows, entries.are_ones = block.rows.count, not job.design.weights.n_columns
    for i in range(block.rows.count):
        levels[i] *= block.root.hi[i] > 0
    for i in range(block.rows.count + 1):
        entries.starts[i] = i * n
    for key in range(n):
        for i in range(block.rows.count):
            entries.columns[i * n + key] = levels[key * m + i]
        for i in range(0 if entries.are_ones else block.rows.count):
            put(entries.values, i * n + key, get(block.root, i))


cdef inline Bins bins_of(const Job* job, Py_ssize_t stripe) noexcept nogil:
    cdef Py_ssize_t width = padded(job.design.q)
    cdef double* table = job.tables[stripe > 0] + max(stripe - 1, 0) * job.n_levels * 2 * width
    return Bins(Planes(table, table + width), NULL, 2 * width, width)


cdef void sum_stripe(void* context, Py_ssize_t stripe, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef const Design* design = &job.design
    cdef Arena arena = Arena(job.scratch + thread * job.scratch_size, 0)
    cdef Scratch scratch = reserve(&arena, job)
    cdef Block block = block_for(&scratch.work, design, PassKind.EXTENDED, 0)
    cdef Bins bins = bins_of(job, stripe)
    cdef Py_ssize_t first, height = block.pitch - MAX_LANES
    cdef Span rows = stripe_of(&design.rows, stripe, job.n_stripes)
    cdef Tally ignored
    memset(&ignored, 0, sizeof(Tally))
    memset(bins.sums.hi, 0, job.n_levels * bins.pitch * sizeof(double))
    block.lead = height
    for first from 0 <= first < rows.count by height:
        block.rows = subspan(&rows, first, height)
        kernels.fill(design, &block, True, &ignored)
        list_levels(job, &block, &scratch.entries)
        kernels.transpose_block(&block, design.q, scratch.rows, bins.width)
        kernels.scatter_rows(&scratch.entries, scratch.rows, bins.width, &bins)
        if interrupted(&job.watch, thread, 40.0 * height * design.q * job.n_keys):
            return


cdef void merge_levels(void* context, Py_ssize_t part, int thread) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef Py_ssize_t stripe, share = (job.n_levels - 1) // job.n_stripes + 1
    cdef Py_ssize_t[2] starts = [0, 1]
    cdef int32_t level
    cdef Entries entry = Entries(1, &starts[0], &level, Planes(NULL, NULL), True)
    cdef Bins other, total = bins_of(job, 0)
    for stripe in range(1, job.n_stripes):
        other = bins_of(job, stripe)
        for level in range(part * share, min((part + 1) * share, job.n_levels)):
            kernels.scatter_rows(&entry, offset(other.sums, level * other.pitch), 0, &total)


def level_sums(
    Rows rows not None, Solution frame not None, cnp.ndarray levels not None, Py_ssize_t n_levels
):
    """Σ w·[1, inputs, targets] for each level, in the frame of `moments`, as a `FixedEffects`'
    table. The levels of rows that do not count are changed."""
    cdef Job job
    cdef Arena arena = Arena(NULL, 0)
    cdef Design* design = &job.design
    rows.describe(design)
    (<Basis>LINEAR[1]).describe(design)
    design.scale, design.shift = frame.design.scale, frame.design.shift
    design.root_scale, design.screen = frame.root_scale, design.drop or design.weights.n_columns
    cdef Py_ssize_t width = padded(design.q)
    cdef int n_threads = threads_for(design)
    job.levels, job.n_keys, job.n_levels = <int32_t*>levels.data, len(levels), n_levels
    job.n_stripes = count_stripes(design.rows.count, 2 * width * n_levels)
    table = aligned(n_levels, 2, width)
    others = aligned(job.n_stripes - 1, n_levels, 2, width)
    job.tables[0], job.tables[1] = cells(table), cells(others)
    reserve(&arena, &job)
    job.scratch_size, arena.used = arena.used, arena.used * n_threads
    _memory = allocate(&arena)
    job.scratch = arena.memory
    begin_watch(&job.watch, True)
    with nogil:
        run_tasks(sum_stripe, &job, job.n_stripes, n_threads)
        run_tasks(merge_levels, &job, job.n_stripes, n_threads)
    propagate(&job.watch)
    return table


def is_nested(
    const int32_t[::1] levels, const int32_t[::1] first_levels, Py_ssize_t n_levels,
    const Py_ssize_t[::1] clusters,
):
    """Whether each level lies in one cluster, over the rows whose first key has a level."""
    cdef Py_ssize_t[::1] homes = np.full(n_levels, -1, np.intp)
    cdef Py_ssize_t i
    for i in range(len(levels)):
        if first_levels[i]:
            if homes[levels[i]] >= 0 and homes[levels[i]] != clusters[i]:
                return False
            homes[levels[i]] = clusters[i]
    return True
