"""Rolling fits that never subtract a row.

Cut the rows into segments one window long. A window is then a tail of one segment and a head of
the next, and both are running sums: the two stacks of a queue. All the windows that end in a
segment hold its first row, so that row is their common shift. The sums are in double-double, and a
window goes back to its rows only if the ladder's estimate asks for it.
"""

from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport NAN, fabs
from libc.string cimport memcpy, memset

from ..base cimport (
    WINDOW_CHUNK, WINDOW_TASK_ROWS, Arena, Planes, interrupted, offset, round_up, take, take_planes,
)
from ..kernels.dispatch cimport kernels
from ..layout cimport Block, Design, Span, Tally, gram_size, is_same_level
from ..rows.basis cimport Basis
from ..rows.columns cimport Rows
from ..rows.driver cimport PassKind, Sums, block_for, merge
from ..rows.pilot cimport first_shifted, unit_scale
from ..solve.gram cimport SPOILT_SHARE, Gram, is_off_centre, square_of
from ..solve.ladder cimport Ladder, Stage, climb, in_range, solve_gram, start
from .batch cimport Batch, carry_on, leave_blank, record, run_batch

from .batch import new_results


cdef struct Windows:
    Py_ssize_t window
    Py_ssize_t min_obs
    Py_ssize_t first_end  # earlier windows are too short to be fitted
    Py_ssize_t n_chunks  # in a segment that has a successor
    Py_ssize_t part_rows  # a long segment is split into parts, …
    Py_ssize_t n_parts
    Py_ssize_t per_task  # … and short ones are grouped
    double root_scale


# How far a column keeps one value, going away from the boundary between two segments.
cdef struct Run:
    double value
    Py_ssize_t first  # the nearest row that counts, as a distance; NEVER if there is none
    Py_ssize_t change  # the nearest with another value


cdef Py_ssize_t NEVER = PY_SSIZE_T_MAX


cdef struct Queue:
    Design design  # with the segment's shift and scale
    Design solved  # the same, with one window's levels
    Block block
    Tally loaded  # the block's
    Py_ssize_t size
    Planes tails  # the sums of the old segment from each chunk on
    Py_ssize_t* tail_counts
    Sums head  # of the new segment, before this chunk
    Planes part
    Planes old  # WINDOW_CHUNK sums each
    Planes new
    double* carry
    Py_ssize_t boundary  # the new segment's first row
    Run* old_runs  # without an intercept, these find each window's constant columns
    Run* new_runs


cdef void reserve(
    Queue* queue, Arena* arena, const Design* design, Py_ssize_t n_chunks
) noexcept nogil:
    cdef Py_ssize_t size = gram_size(design.p, design.q), many = WINDOW_CHUNK * size
    queue.design, queue.size = design[0], size
    queue.design.scale, queue.design.shift = take(arena, design.q), take(arena, design.q)
    queue.design.epsilons, queue.design.levels = take(arena, design.inputs.n_columns), NULL
    queue.solved = queue.design
    queue.solved.levels = NULL if design.intercept else take(arena, design.p)
    queue.old_runs = <Run*>take(arena, design.p * sizeof(Run) // sizeof(double))
    queue.new_runs = <Run*>take(arena, design.p * sizeof(Run) // sizeof(double))
    queue.tails = take_planes(arena, (n_chunks + 1) * size)
    queue.tail_counts = <Py_ssize_t*>take(arena, n_chunks + 1)
    queue.head.values, queue.head.carry = take_planes(arena, size), take(arena, size)
    queue.part, queue.carry = take_planes(arena, size), take(arena, many)
    queue.old, queue.new = take_planes(arena, many), take_planes(arena, many)


cdef inline void empty(Sums* sums, Py_ssize_t size) noexcept nogil:
    memset(sums.values.hi, 0, size * sizeof(double))
    memset(sums.values.lo, 0, size * sizeof(double))
    memset(sums.carry, 0, size * sizeof(double))
    memset(&sums.tally, 0, sizeof(Tally))


cdef inline void copy(Planes to, Planes sums, Py_ssize_t size) noexcept nogil:
    memcpy(to.hi, sums.hi, size * sizeof(double))
    memcpy(to.lo, sums.lo, size * sizeof(double))


cdef Py_ssize_t load(Queue* queue, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Fill the block with up to a chunk of these rows, and return how many count."""
    memset(&queue.loaded, 0, sizeof(Tally))
    queue.block.rows = Span(first, min(WINDOW_CHUNK, stop - first), 1, NULL)
    kernels.fill(&queue.design, &queue.block, True, &queue.loaded)
    return queue.loaded.n_obs


cdef void add_rows(Queue* queue, Sums* total, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Load up to a chunk of these rows, and add their Gram matrix."""
    load(queue, first, stop)
    memset(queue.part.hi, 0, queue.size * sizeof(double))
    memset(queue.part.lo, 0, queue.size * sizeof(double))
    kernels.extended_gram(&queue.design, &queue.block, queue.part)
    merge(total, queue.part, &queue.loaded, queue.size)


cdef void centre_on(Queue* queue, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Take the shift from the first row that counts, and the scale from its chunk if extreme."""
    cdef Design* design = &queue.design
    cdef const Block* block = &queue.block
    cdef Py_ssize_t j, i = 0
    cdef double size
    for j in range(design.q):
        design.scale[j], design.shift[j] = 1, 0
    while not load(queue, first, stop):
        first += WINDOW_CHUNK
        if first >= stop:
            return
    while not block.root.hi[i]:
        i += 1
    for j in range(design.first_raw, design.q):
        size = block.z.hi[j * block.pitch + i] / block.root.hi[i]
        if not 1e-30 < fabs(size) < 1e30:
            design.scale[j] = unit_scale(fabs(size) or peak(block, j))
        design.shift[j] = design.intercept * size * design.scale[j]


cdef void find_runs(Queue* queue, Run* runs, Py_ssize_t n_rows, bint backward) noexcept nogil:
    """Read up to n_rows rows away from the boundary, until every column has changed."""
    cdef const Block* block = &queue.block
    cdef Py_ssize_t distance, i, j, n, n_read = 0, n_unchanged = queue.design.p
    cdef double value
    for j in range(queue.design.p):
        runs[j] = Run(0, NEVER, NEVER)
    while n_unchanged and n_read < n_rows:
        n = min(WINDOW_CHUNK, n_rows - n_read)
        i = queue.boundary - n_read - n if backward else queue.boundary + n_read
        load(queue, i, i + n)
        for j in range(queue.design.p):
            for distance in range(n_read, n_read + n if runs[j].change == NEVER else n_read):
                i = n_read + n - 1 - distance if backward else distance - n_read
                if block.root.hi[i]:
                    value = block.z.hi[j * block.pitch + i] / block.root.hi[i]
                    if runs[j].first == NEVER:
                        runs[j].first, runs[j].value = distance, value
                    elif not is_same_level(value, runs[j].value):
                        runs[j].change, n_unchanged = distance, n_unchanged - 1
                        break
        n_read += n


cdef void find_levels(Queue* queue, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    """The value of each column that is constant over these rows, and NaN for the others."""
    cdef Py_ssize_t j, n_old = queue.boundary - first, n_new = last + 1 - queue.boundary
    cdef double* levels = queue.solved.levels
    cdef const Run* old
    cdef const Run* new
    for j in range(queue.design.p):
        old, new = &queue.old_runs[j], &queue.new_runs[j]
        levels[j] = (old.value if old.first < n_old else new.value) or NAN
        if old.change < n_old or new.change < n_new:
            levels[j] = NAN
        elif new.first < n_new and not is_same_level(levels[j], new.value):
            levels[j] = NAN


cdef double peak(const Block* block, Py_ssize_t j) noexcept nogil:
    cdef Py_ssize_t i
    cdef double largest = 0
    for i in range(block.rows.count):
        largest = max(largest, fabs(block.z.hi[j * block.pitch + i]))
    return largest


cdef bint solved_from_sums(Ladder* ladder, const Gram* gram) noexcept nogil:
    cdef const double* sums = gram.sums.values.hi
    cdef const Design* design = gram.design
    cdef Py_ssize_t j
    for j in range(design.q):
        if square_of(sums, design, j) and not in_range(square_of(sums, design, j)):
            return False
    if solve_gram(ladder, gram) != Stage.SOLVED or not ladder.accurate:
        return False
    for j in range(first_shifted(design), design.q if ladder.estimate.factor.extended else 0):
        if is_off_centre(sums[j], sums[0], square_of(sums, design, j), SPOILT_SHARE):
            return False
    return True


cdef void fit_window(
    Batch* batch, Ladder* ladder, Queue* queue, Planes sums, Py_ssize_t n_obs, Py_ssize_t end
) noexcept nogil:
    cdef const Windows* windows = <const Windows*>batch.context
    cdef Py_ssize_t first = max(end + 1 - windows.window, 0)
    cdef Gram gram
    if n_obs < windows.min_obs or end < windows.first_end:
        leave_blank(&batch.results, end, ladder.design.p, n_obs, 0)
        return
    if queue.solved.levels:
        find_levels(queue, first, end)
    memset(&gram, 0, sizeof(Gram))
    gram.sums.values, gram.sums.tally.n_obs, gram.design = sums, n_obs, &queue.solved
    ladder.design.rows = Span(first, end + 1 - first, 1, NULL)
    if not solved_from_sums(ladder, &gram):
        start(ladder)
        climb(ladder)
        queue.block.n_ones = 0
        interrupted(&ladder.work.watch, 0, 4.0 * ladder.design.rows.count * ladder.design.q**2)
    record(&batch.results, end, ladder)


cdef void fit_part(
    Batch* batch, int thread, Py_ssize_t first, Py_ssize_t begin, Py_ssize_t end
) noexcept nogil:
    """The windows that end at rows begin … end − 1 of the segment that starts at `first`."""
    cdef const Windows* windows = <const Windows*>batch.context
    cdef Ladder* ladder = &batch.solvers[thread].ladder
    cdef Arena arena = Arena(batch.solvers[thread].scratch, 0)
    cdef Queue queue
    cdef Py_ssize_t[WINDOW_CHUNK] counts
    cdef Py_ssize_t c, i, n, count, row, stop = min(first + windows.window, batch.n_fits)
    cdef Py_ssize_t old_first = first - windows.window
    reserve(&queue, &arena, &ladder.design, windows.n_chunks)
    cdef Py_ssize_t size = queue.size
    cdef double cost = 2.0 * size * (queue.design.q + 20)
    queue.design.rows.count = WINDOW_CHUNK
    queue.design.root_scale = queue.solved.root_scale = windows.root_scale
    queue.design.screen = queue.design.drop or queue.design.weights.n_columns
    queue.block = block_for(&ladder.work, &queue.design, PassKind.EXTENDED, 0)
    memset(queue.design.epsilons, 0, queue.design.inputs.n_columns * sizeof(double))
    centre_on(&queue, first, stop)
    if not queue.design.intercept:
        queue.boundary = first
        find_runs(&queue, queue.old_runs, first - max(begin + 1 - windows.window, 0), True)
        find_runs(&queue, queue.new_runs, end - first, False)

    cdef Sums tail
    tail.values, tail.carry = queue.new, queue.carry  # neither is in use yet
    empty(&tail, size)
    for c in range(windows.n_chunks if first else 0, (begin - first) // WINDOW_CHUNK, -1):
        if c < windows.n_chunks:
            add_rows(&queue, &tail, old_first + c * WINDOW_CHUNK, first)
        copy(offset(queue.tails, c * size), tail.values, size)
        queue.tail_counts[c] = tail.tally.n_obs

    empty(&queue.head, size)
    for c in range((end - first + WINDOW_CHUNK - 1) // WINDOW_CHUNK):
        row = first + c * WINDOW_CHUNK
        n = min(WINDOW_CHUNK, stop - row)
        if row >= begin:
            copy(queue.part, queue.head.values, size)
            memset(queue.carry, 0, WINDOW_CHUNK * size * sizeof(double))
            count = queue.head.tally.n_obs
            if first:
                kernels.accumulate(
                    queue.part, queue.carry, offset(queue.tails, (c + 1) * size), size
                )
                memset(queue.carry, 0, size * sizeof(double))
                count += queue.tail_counts[c + 1] + load(&queue, row - windows.window, first)
                kernels.running_gram(&queue.design, &queue.block, queue.part, queue.old, True)
            for i in range(n):
                if first:
                    count -= queue.block.root.hi[i] > 0
                else:
                    copy(offset(queue.old, i * size), queue.part, size)
                counts[i] = count
        add_rows(&queue, &queue.head, row, stop)
        if row >= begin:
            kernels.running_gram(&queue.design, &queue.block, queue.part, queue.new, False)
            kernels.accumulate(queue.old, queue.carry, queue.new, n * size)
            count = 0
            for i in range(n):
                count += queue.block.root.hi[i] > 0
                counts[i] += count
            for i in range(n):
                fit_window(batch, ladder, &queue, offset(queue.old, i * size), counts[i], row + i)
                if not carry_on(batch, thread, cost):
                    return


cdef void fit_segments(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef Batch* batch = <Batch*>job
    cdef const Windows* windows = <const Windows*>batch.context
    cdef Py_ssize_t index, first, begin, end
    for index in range(task * windows.per_task, (task + 1) * windows.per_task):
        first = index // windows.n_parts * windows.window
        begin = first + index % windows.n_parts * windows.part_rows
        end = min(begin + windows.part_rows, first + windows.window, batch.n_fits)
        if begin < end and not batch.halted:
            fit_part(batch, thread, first, begin, end)


def solve_windows(
    Rows rows not None, Basis basis not None, Py_ssize_t window, Py_ssize_t min_obs,
    Py_ssize_t first_end, double largest_root,
):
    """One fit ending at each row. The rows must hold no fault, and be at least a window."""
    cdef Design design
    cdef Batch batch
    cdef Windows windows
    cdef Queue queue
    cdef Arena arena = Arena(NULL, 0)
    rows.describe(&design)
    basis.describe(&design)
    batch.n_fits, batch.context = design.rows.count, &windows
    results = new_results(batch.n_fits, design.p)
    windows.window, windows.min_obs, windows.root_scale = window, min_obs, unit_scale(largest_root)
    windows.first_end = first_end
    windows.n_chunks = (window - 1) // WINDOW_CHUNK + 1 if window < batch.n_fits else 0
    # Each part sums its segment again, so a segment has at most eight.
    windows.part_rows = round_up(max(WINDOW_TASK_ROWS, window // 8), WINDOW_CHUNK)
    windows.n_parts = (window - 1) // windows.part_rows + 1
    windows.per_task = WINDOW_TASK_ROWS // window + 1
    design.rows.count = max(window, WINDOW_CHUNK)
    reserve(&queue, &arena, &design, windows.n_chunks)
    cdef Py_ssize_t n_parts = ((batch.n_fits - 1) // window + 1) * windows.n_parts
    cdef Py_ssize_t n_tasks = (n_parts - 1) // windows.per_task + 1
    run_batch(&batch, basis, &design, results, fit_segments, n_tasks, arena.used)
    return results
