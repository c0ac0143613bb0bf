"""Eliminating the first key's effects, which may be any number, as their block is diagonal.

For its level g, let W be the weight, s the columns' sums, and n the weight that it shares with each
level of the other keys. Those levels' effects γ solve (DᵀWD − Σ nnᵀ/W) γ = DᵀWZ − Σ nsᵀ/W, and then
level g's are (s − nᵀγ)/W. All of it is in double-double, and needs only the keys and the weights.
"""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..base cimport (
    IN_PLACE_ROWS, MAX_LANES, Arena, Planes, Watch, begin_watch, clear, dd, dd_add, dd_div, dd_mul,
    dd_neg, dd_of, get, interrupted, offset, padded, propagate, put, run_tasks, take_planes,
    thread_limit, two_sum,
)
from ..base.arrays cimport allocate, cells
from ..base.simd cimport v_prefetch
from ..kernels.dispatch cimport kernels
from ..layout cimport Bins, Block, Entries, Panels, Span, add_words
from ..rows.columns cimport Columns
from ..rows.split cimport reserve_entries
from ..rows.stripes cimport count_stripes

cnp.import_array()

cdef int SMALL_MATRIX = 64  # levels, up to which whole rows are added to a copy in the cache
cdef int CHAIN = 32  # of the first key's levels, that the copy sums before its words would loosen
cdef int VECTOR_GAIN = 24  # entries of a whole row that cost what one scattered entry does


cdef struct Job:
    const int32_t* levels
    Py_ssize_t n_keys
    Py_ssize_t n_rows
    const Py_ssize_t* found  # the first key's levels that have rows
    const Py_ssize_t* order
    const Py_ssize_t* starts
    Py_ssize_t n_found
    Panels weights
    double root_scale
    Bins table
    Py_ssize_t first_other  # the table's row for the other keys' first level
    Py_ssize_t n_others
    Py_ssize_t n_parts
    double* sums  # for each part, [right-hand sides, matrix] in three words; NULL to substitute
    double* scratch
    Py_ssize_t scratch_size
    Watch watch


# One level at a time.
cdef struct Level:
    Planes row  # [s, n]
    Entries entries  # n's non-zeros
    dd weight
    Block block  # of weights
    Bins sums
    Bins recent  # the last few levels' whole rows, in two words


cdef Level reserve(Arena* arena, const Job* job) noexcept nogil:
    cdef Level level
    cdef Py_ssize_t width = job.table.width + padded(job.n_others)
    level.row = take_planes(arena, width)
    level.entries = reserve_entries(arena, 1, job.n_others + 2)
    level.block.root, level.block.lead = take_planes(arena, IN_PLACE_ROWS + MAX_LANES), 0
    level.block.rows, level.block.pitch = Span(0, 0, 1, job.order), 0
    level.sums = Bins(Planes(NULL, NULL), NULL, width, width)
    level.recent = level.sums
    level.recent.sums = take_planes(arena, job.n_others * width * (job.n_others <= SMALL_MATRIX))
    return level


cdef inline double weight_at(const Job* job, Block* block, Py_ssize_t place) noexcept nogil:
    if place >= block.rows.first + block.rows.count:
        block.rows.first = place
        block.rows.count = min(IN_PLACE_ROWS, job.starts[job.n_found] - place)
        block.n_rows = padded(block.rows.count)
        kernels.read_raw(&job.weights, block, block.root.hi, False)
    return block.root.hi[place - block.rows.first] * job.root_scale * job.root_scale


cdef inline void add_entry(const Level* level, Py_ssize_t i, Py_ssize_t j, dd value) noexcept nogil:
    """To the matrix's upper triangle, whose columns count from the table's width."""
    cdef Py_ssize_t at = i * level.sums.pitch + j
    add_words(level.sums.sums.hi + at, level.sums.sums.lo + at, level.sums.carry + at, value)


cdef void count_level(const Job* job, Level* level, Py_ssize_t g) noexcept nogil:
    """Find W and n; and add to the matrix what pairs of other keys share."""
    cdef Planes shared = offset(level.row, job.table.width)
    cdef int32_t* columns = level.entries.columns
    cdef Py_ssize_t place, key, other, row, c, n = 0, m = job.n_rows
    cdef Py_ssize_t last = job.starts[job.n_found] - 1
    cdef double weight = 1
    level.weight = dd_of(0 if job.weights.n_columns else job.starts[g + 1] - job.starts[g])
    for place in range(job.starts[g], job.starts[g + 1]):
        row = job.order[place]
        if job.weights.n_columns:
            weight = weight_at(job, &level.block, place)
            level.weight = dd_add(level.weight, dd_of(weight))
        for key in range(1, job.n_keys):
            v_prefetch(job.levels + key * m + job.order[min(place + 32, last)])
            c = columns[n] = job.levels[key * m + row] - job.first_other
            n += not shared.hi[c]
            if job.weights.n_columns:
                put(shared, c, dd_add(get(shared, c), dd_of(weight)))
            else:
                shared.hi[c] += 1
            for other in range(1, key if job.sums else 0):
                add_entry(
                    level, job.levels[other * m + row] - job.first_other, job.table.width + c,
                    dd_of(weight),
                )
    level.entries.n_rows, level.entries.starts[0], level.entries.starts[1] = 1, 0, n


cdef void eliminate_level(const Job* job, Level* level, Planes own) noexcept nogil:
    cdef Py_ssize_t k, other, c, width = job.table.width, n = level.entries.starts[1]
    cdef const int32_t* columns = level.entries.columns
    cdef Planes shared = offset(level.row, width)
    cdef bint is_one
    cdef dd gain = dd_div(dd_of(-1), level.weight)
    cdef Bins sums = level.recent if job.n_others <= SMALL_MATRIX else level.sums
    memcpy(level.row.hi, own.hi, width * sizeof(double))
    memcpy(level.row.lo, own.lo, width * sizeof(double))
    sums.width = sums.width if job.n_others <= max(VECTOR_GAIN * n, SMALL_MATRIX) else width
    for k in range(n):
        c = columns[k]
        add_entry(level, c, width + c, get(shared, c))
        is_one = shared.hi[c] == 1 and not shared.lo[c]
        put(level.entries.values, k, gain if is_one else dd_mul(get(shared, c), gain))
        for other in range(n if sums.width == width else 0):
            if columns[other] >= c:
                add_entry(
                    level, c, width + columns[other],
                    dd_mul(get(level.entries.values, k), get(shared, columns[other])),
                )
    kernels.scatter_rows(&level.entries, level.row, 0, &sums)


cdef void substitute_level(const Job* job, Level* level, Py_ssize_t index) noexcept nogil:
    """The row after the other keys' has the columns' shifts, which these effects take back."""
    cdef Py_ssize_t k, width = job.table.width, n = level.entries.starts[1]
    cdef Planes own = offset(job.table.sums, index * job.table.pitch)
    cdef Bins others = job.table
    cdef int32_t* columns = level.entries.columns
    cdef int32_t kept
    others.sums = offset(others.sums, job.first_other * others.pitch)
    for k in range(n):
        put(level.entries.values, k, get(level.row, width + columns[k]))
    put(level.entries.values, n, dd_neg(level.weight))
    columns[n], level.entries.starts[1] = job.n_others, n + 1
    memcpy(level.row.hi, own.hi, width * sizeof(double))
    memcpy(level.row.lo, own.lo, width * sizeof(double))
    level.row.hi[0] = level.row.lo[0] = 0
    kernels.gather_rows(&level.entries, &others, level.row, 0)
    clear(own, width)
    put(level.entries.values, 0, dd_div(dd_of(1), level.weight))
    kept, columns[0], level.entries.starts[1] = columns[0], index, 1
    kernels.scatter_rows(&level.entries, level.row, 0, &job.table)
    columns[0], level.entries.starts[1] = kept, n


cdef void visit_levels(void* context, Py_ssize_t part, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Arena arena = Arena(job.scratch + thread * job.scratch_size, 0)
    cdef Level level = reserve(&arena, job)
    cdef Py_ssize_t g, k, share = (job.n_found - 1) // job.n_parts + 1
    cdef Py_ssize_t size = job.n_others * level.sums.pitch
    cdef Py_ssize_t stop = min((part + 1) * share, job.n_found)
    cdef bint has_copy = job.sums and job.n_others <= SMALL_MATRIX
    clear(level.recent.sums, size * has_copy)
    if job.sums:
        level.sums.sums = Planes(job.sums + 3 * part * size, job.sums + (3 * part + 1) * size)
        level.sums.carry = job.sums + (3 * part + 2) * size
    clear(level.row, level.sums.pitch)
    for g in range(part * share, stop):
        count_level(job, &level, g)
        if job.sums:
            eliminate_level(job, &level, offset(job.table.sums, job.found[g] * job.table.pitch))
        else:
            substitute_level(job, &level, job.found[g])
        if has_copy and (g % CHAIN == 0 or g == stop - 1):
            kernels.accumulate(level.sums.sums, level.sums.carry, level.recent.sums, size)
            clear(level.recent.sums, size)
        for k in range(level.entries.starts[1]):
            put(level.row, job.table.width + level.entries.columns[k], dd_of(0))
        k = job.starts[g + 1] - job.starts[g] + level.entries.starts[1] ** 2
        if interrupted(&job.watch, thread, 100.0 * k + 1000):
            return


cdef class Elimination:
    """`groups` is what `rows_by_code` makes of the first key. The table starts as `level_sums`
    leaves it, with a spare last row."""

    cdef Job job
    cdef tuple owners

    def __cinit__(
        self, cnp.ndarray levels not None, tuple groups not None, Columns weights,
        double root_scale, cnp.ndarray table not None, Py_ssize_t first_other,
    ):
        cdef Job* job = &self.job
        cdef cnp.ndarray found = groups[0], order = groups[1], starts = groups[2]
        cdef Py_ssize_t width = table.shape[2]
        self.owners = levels, groups, weights, table
        job.levels, job.n_keys, job.n_rows = <int32_t*>levels.data, len(levels), levels.shape[1]
        job.found, job.order = <Py_ssize_t*>found.data, <Py_ssize_t*>order.data
        job.starts, job.n_found, job.root_scale = <Py_ssize_t*>starts.data, len(found), root_scale
        job.table = Bins(Planes(cells(table), cells(table) + width), NULL, 2 * width, width)
        job.first_other, job.n_others = first_other, len(table) - 1 - first_other
        if weights is not None:
            job.weights = weights.table

    cdef int visit(self, Py_ssize_t n_parts, double* sums) except -1:
        cdef Job* job = &self.job
        cdef Arena arena = Arena(NULL, 0)
        cdef int n_threads = min(thread_limit(), n_parts)
        reserve(&arena, job)
        job.scratch_size, arena.used = arena.used, arena.used * n_threads
        _memory = allocate(&arena)
        job.scratch, job.n_parts, job.sums = arena.memory, n_parts, sums
        begin_watch(&job.watch, True)
        with nogil:
            run_tasks(visit_levels, job, n_parts, n_threads)
        return propagate(&job.watch)

    def equations(self):
        """The other keys' right-hand sides, (2, levels, width), and their matrix's upper triangle,
        in two words each."""
        cdef const Job* job = &self.job
        cdef Py_ssize_t part, i, n = job.n_others, width = job.table.width
        cdef Py_ssize_t size = n * (width + padded(n))
        cdef Py_ssize_t n_parts = count_stripes(job.n_rows, 3 * size)
        cdef cnp.ndarray sums = np.zeros((n_parts, 3, n, width + padded(n)))
        cdef double* total = cells(sums)
        cdef double* other
        cdef Planes words = Planes(total, total + size)
        cdef dd value
        sums[0, :2, :, :width] = self.owners[3][job.first_other:job.first_other + n].swapaxes(0, 1)
        self.visit(n_parts, total)
        for part in range(n_parts):  # which also tidies the words
            other = total + 3 * part * size
            for i in range(size):
                value = dd_add(two_sum(other[i], other[size + i]), dd_of(other[2 * size + i]))
                put(words, i, dd_add(value, get(words, i)) if part else value)
        return sums[0, :2, :, :width], sums[0, :2, :, width:width + n]

    def substitute(self):
        """Once the table has the other keys' effects, turn the first key's sums into its own."""
        self.visit(count_stripes(self.job.n_rows, 0), NULL)
