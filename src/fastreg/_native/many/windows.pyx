"""Rolling fits that never subtract a row.

Cut the rows into segments one window long. A window is then a tail of one segment and a head of
the next, and both are running sums: the two stacks of a queue. All the windows that end in a
segment hold its first row, so that row is their common shift. The sums are in double-double, and a
window goes back to its rows only if the ladder's estimate asks for it.
"""

from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport NAN, fabs
from libc.string cimport memcpy, memset

from ..base.arena cimport Arena, round_up, take, take_planes
from ..base.doubledouble cimport Planes, offset
from ..base.pool cimport interrupted
from ..base.tuning cimport WINDOW_CHUNK, WINDOW_TASK_ROWS
from ..kernels.dispatch cimport kernels
from ..layout.block cimport Block
from ..layout.design cimport Design, is_same_level
from ..layout.panels cimport Span
from ..layout.tally cimport Tally
from ..layout.triangle cimport diagonal, gram_size
from ..rows.basis cimport Basis
from ..rows.columns cimport Rows
from ..rows.driver cimport Kind, block_for
from ..rows.passes cimport unit_scale
from ..solve.ladder cimport Ladder, Stage, climb, finish_from_sums, in_range, start
from .batch cimport Batch, Solver, carry_on, leave_blank, record, results_in, run_batch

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


cdef struct Stacks:
    Design design  # with the segment's shift and scale
    Block block
    Py_ssize_t size
    Planes tails  # the sums of the old segment from each chunk on
    Py_ssize_t* tail_counts
    Planes head  # the sums of the new segment before this chunk
    Py_ssize_t head_count
    double* head_carry
    Planes part
    Planes old  # WINDOW_CHUNK sums each
    Planes new
    double* carry
    Py_ssize_t boundary  # the new segment's first row
    Run* old_runs  # without an intercept, these find each window's constant columns
    Run* new_runs
    double* levels


cdef void reserve(
    Stacks* stacks, Arena* arena, const Design* design, Py_ssize_t n_chunks
) noexcept nogil:
    cdef Py_ssize_t size = gram_size(design.p, design.q)
    stacks.design, stacks.size = design[0], size
    stacks.design.scale, stacks.design.shift = take(arena, design.q), take(arena, design.q)
    stacks.design.epsilons = take(arena, design.inputs.n_columns)
    stacks.design.levels, stacks.levels = NULL, take(arena, design.p)
    stacks.old_runs = <Run*>take(arena, design.p * sizeof(Run) // sizeof(double))
    stacks.new_runs = <Run*>take(arena, design.p * sizeof(Run) // sizeof(double))
    stacks.tails = take_planes(arena, (n_chunks + 1) * size)
    stacks.tail_counts = <Py_ssize_t*>take(arena, n_chunks + 1)
    stacks.head = take_planes(arena, size)
    stacks.head_carry = take(arena, size)
    stacks.part = take_planes(arena, size)
    stacks.old, stacks.new = take_planes(arena, WINDOW_CHUNK * size), take_planes(arena, WINDOW_CHUNK * size)
    stacks.carry = take(arena, WINDOW_CHUNK * size)


cdef inline void zero(Planes sums, Py_ssize_t size) noexcept nogil:
    memset(sums.hi, 0, size * sizeof(double))
    memset(sums.lo, 0, size * sizeof(double))


cdef inline void copy(Planes to, Planes sums, Py_ssize_t size) noexcept nogil:
    memcpy(to.hi, sums.hi, size * sizeof(double))
    memcpy(to.lo, sums.lo, size * sizeof(double))


cdef Py_ssize_t load(Stacks* stacks, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Fill the block with up to a chunk of these rows, and return how many count."""
    cdef Tally tally
    memset(&tally, 0, sizeof(Tally))
    stacks.block.rows = Span(first, min(WINDOW_CHUNK, stop - first), 1, NULL)
    kernels.fill(&stacks.design, &stacks.block, True, &tally)
    return tally.n_obs


cdef void add_block(Stacks* stacks, Planes total, double* carry) noexcept nogil:
    zero(stacks.part, stacks.size)
    kernels.extended_gram(&stacks.design, &stacks.block, stacks.part)
    kernels.accumulate(total, carry, stacks.part, stacks.size)


cdef void centre_on(Stacks* stacks, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Take the shift from the first row that counts, and the scale from its chunk if extreme."""
    cdef Design* design = &stacks.design
    cdef const Block* block = &stacks.block
    cdef Py_ssize_t j, i = 0
    cdef double size
    for j in range(design.q):
        design.scale[j], design.shift[j] = 1, 0
    while not load(stacks, first, stop):
        first += WINDOW_CHUNK
        if first >= stop:
            return
    while not block.root.hi[i]:
        i += 1
    for j in range(design.intercept, design.q):
        size = block.z.hi[j * block.pitch + i] / block.root.hi[i]
        if not 1e-30 < fabs(size) < 1e30:
            design.scale[j] = unit_scale(fabs(size) or peak(block, j))
        design.shift[j] = design.intercept * size * design.scale[j]


cdef void find_runs(Stacks* stacks, Run* runs, Py_ssize_t n_rows, bint backward) noexcept nogil:
    """Read up to n_rows rows away from the boundary, until every column has changed."""
    cdef const Block* block = &stacks.block
    cdef Py_ssize_t distance, i, j, n, n_read = 0, n_unchanged = stacks.design.p
    cdef double value
    for j in range(stacks.design.p):
        runs[j] = Run(0, NEVER, NEVER)
    while n_unchanged and n_read < n_rows:
        n = min(WINDOW_CHUNK, n_rows - n_read)
        i = stacks.boundary - n_read - n if backward else stacks.boundary + n_read
        load(stacks, i, i + n)
        for j in range(stacks.design.p):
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


cdef double* levels_of(Stacks* stacks, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    """The value of each column that is constant over these rows, and NaN for the others."""
    cdef Py_ssize_t j, n_old = stacks.boundary - first, n_new = last + 1 - stacks.boundary
    cdef const Run* old
    cdef const Run* new
    for j in range(stacks.design.p):
        old, new = &stacks.old_runs[j], &stacks.new_runs[j]
        stacks.levels[j] = (old.value if old.first < n_old else new.value) or NAN
        if old.change < n_old or new.change < n_new:
            stacks.levels[j] = NAN
        elif new.first < n_new and not is_same_level(stacks.levels[j], new.value):
            stacks.levels[j] = NAN
    return stacks.levels


cdef double peak(const Block* block, Py_ssize_t j) noexcept nogil:
    cdef Py_ssize_t i
    cdef double largest = 0
    for i in range(block.rows.count):
        largest = max(largest, fabs(block.z.hi[j * block.pitch + i]))
    return largest


cdef bint solved_from_sums(Ladder* ladder) noexcept nogil:
    cdef const double* gram = ladder.sums.values.hi
    cdef Py_ssize_t j, p = ladder.design.p, q = ladder.design.q
    cdef double square
    for j in range(q):
        square = gram[diagonal(p, q, j)]
        if square and not in_range(square):
            return False
    if finish_from_sums(ladder) != Stage.SOLVED or not ladder.accurate:
        return False
    if ladder.estimate.factor.extended and ladder.design.intercept:
        for j in range(1, q):  # a shift a million deviations off spoils the rank and the RSS
            if gram[j] * gram[j] > (1 - 1e-12) * gram[0] * gram[diagonal(p, q, j)]:
                return False
    return True


cdef void fit_window(
    Batch* batch, Solver* solver, Stacks* stacks, Planes sums, Py_ssize_t n_obs, Py_ssize_t end
) noexcept nogil:
    cdef const Windows* windows = <const Windows*>batch.context
    cdef Ladder* ladder = &solver.ladder
    cdef Planes own = ladder.sums.values
    cdef Py_ssize_t j, first = max(end + 1 - windows.window, 0)
    if n_obs < windows.min_obs or end < windows.first_end:
        leave_blank(&batch.results, end, ladder.design.p, n_obs, 0)
        return
    for j in range(ladder.design.q):
        ladder.design.scale[j] = stacks.design.scale[j]
        ladder.design.shift[j] = stacks.design.shift[j]
    ladder.design.root_scale, ladder.design.rows = windows.root_scale, Span(
        first, end + 1 - first, 1, NULL
    )
    ladder.design.epsilons = stacks.design.epsilons
    ladder.design.levels = NULL if ladder.design.intercept else levels_of(stacks, first, end)
    memset(&ladder.sums.tally, 0, sizeof(Tally))
    ladder.sums.values, ladder.sums.tally.n_obs = sums, n_obs
    cdef bint solved = solved_from_sums(ladder)
    ladder.sums.values = own
    if not solved:
        start(ladder)
        climb(ladder)
        stacks.block.n_ones = 0
        interrupted(&ladder.work.watch, 0, 4.0 * ladder.design.rows.count * ladder.design.q**2)
    record(&batch.results, end, ladder)


cdef void fit_part(
    Batch* batch, int thread, Py_ssize_t first, Py_ssize_t begin, Py_ssize_t end
) noexcept nogil:
    """The windows that end at rows begin … end − 1 of the segment that starts at `first`."""
    cdef const Windows* windows = <const Windows*>batch.context
    cdef Solver* solver = &batch.solvers[thread]
    cdef Arena arena = Arena(solver.scratch, 0)
    cdef Stacks stacks
    cdef Py_ssize_t[WINDOW_CHUNK] counts
    cdef Py_ssize_t c, i, n, count, row, stop = min(first + windows.window, batch.n_fits)
    cdef Py_ssize_t old_first = first - windows.window
    reserve(&stacks, &arena, &solver.ladder.design, windows.n_chunks)
    cdef Py_ssize_t size = stacks.size
    cdef double cost = 2.0 * size * (stacks.design.q + 20)
    stacks.design.rows.count, stacks.design.root_scale = WINDOW_CHUNK, windows.root_scale
    stacks.design.screen = stacks.design.drop or stacks.design.weights.n_columns
    stacks.block = block_for(&solver.ladder.work, &stacks.design, Kind.EXTENDED, 0)
    memset(stacks.design.epsilons, 0, stacks.design.inputs.n_columns * sizeof(double))
    centre_on(&stacks, first, stop)
    if not stacks.design.intercept:
        stacks.boundary = first
        find_runs(&stacks, stacks.old_runs, first - max(begin + 1 - windows.window, 0), True)
        find_runs(&stacks, stacks.new_runs, end - first, False)

    zero(offset(stacks.tails, windows.n_chunks * size), size)
    stacks.tail_counts[windows.n_chunks] = 0
    memset(stacks.carry, 0, size * sizeof(double))
    for c in range(windows.n_chunks - 1 if first else 0, (begin - first) // WINDOW_CHUNK, -1):
        stacks.tail_counts[c] = stacks.tail_counts[c + 1] + load(
            &stacks, old_first + c * WINDOW_CHUNK, first
        )
        copy(offset(stacks.tails, c * size), offset(stacks.tails, (c + 1) * size), size)
        add_block(&stacks, offset(stacks.tails, c * size), stacks.carry)

    zero(stacks.head, size)
    memset(stacks.head_carry, 0, size * sizeof(double))
    stacks.head_count = 0
    for c in range((end - first + WINDOW_CHUNK - 1) // WINDOW_CHUNK):
        row = first + c * WINDOW_CHUNK
        n = min(WINDOW_CHUNK, stop - row)
        if row >= begin:
            copy(stacks.part, stacks.head, size)
            memset(stacks.carry, 0, WINDOW_CHUNK * size * sizeof(double))
            count = stacks.head_count
            if first:
                kernels.accumulate(
                    stacks.part, stacks.carry, offset(stacks.tails, (c + 1) * size), size
                )
                memset(stacks.carry, 0, size * sizeof(double))
                count += stacks.tail_counts[c + 1] + load(&stacks, old_first + c * WINDOW_CHUNK, first)
                kernels.running_gram(&stacks.design, &stacks.block, stacks.part, stacks.old, True)
            for i in range(n):
                if first:
                    count -= stacks.block.root.hi[i] > 0
                else:
                    copy(offset(stacks.old, i * size), stacks.part, size)
                counts[i] = count
        stacks.head_count += load(&stacks, row, stop)
        add_block(&stacks, stacks.head, stacks.head_carry)
        if row >= begin:
            kernels.running_gram(&stacks.design, &stacks.block, stacks.part, stacks.new, False)
            kernels.accumulate(stacks.old, stacks.carry, stacks.new, n * size)
            count = 0
            for i in range(n):
                count += stacks.block.root.hi[i] > 0
                counts[i] += count
            for i in range(n):
                fit_window(batch, solver, &stacks, offset(stacks.old, i * size), counts[i], row + i)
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
    Rows rows not None, bint intercept, Py_ssize_t window, Py_ssize_t min_obs,
    Py_ssize_t first_end, double largest_root,
):
    """One fit ending at each row. The rows must hold no fault, and be at least a window."""
    cdef Design design
    cdef Batch batch
    cdef Windows windows
    cdef Stacks stacks
    cdef Arena arena = Arena(NULL, 0)
    rows.describe(&design)
    Basis(intercept).describe(&design)
    results = new_results(design.rows.count, design.p)
    batch.results, batch.n_fits, batch.context = results_in(results), design.rows.count, &windows
    windows.window, windows.min_obs, windows.root_scale = window, min_obs, unit_scale(largest_root)
    windows.first_end = first_end
    windows.n_chunks = (window - 1) // WINDOW_CHUNK + 1 if window < batch.n_fits else 0
    # Each part sums its segment again, so a segment has at most eight.
    windows.part_rows = round_up(max(WINDOW_TASK_ROWS, window // 8), WINDOW_CHUNK)
    windows.n_parts = (window - 1) // windows.part_rows + 1
    windows.per_task = WINDOW_TASK_ROWS // window + 1
    design.rows.count = max(window, WINDOW_CHUNK)
    reserve(&stacks, &arena, &design, windows.n_chunks)
    cdef Py_ssize_t n_parts = ((batch.n_fits - 1) // window + 1) * windows.n_parts
    run_batch(&batch, &design, fit_segments, (n_parts - 1) // windows.per_task + 1, arena.used)
    return results
