"""Rolling fits in the lanes, which never subtract a row.

Consecutive windows that all hold the first one's last row make a segment. Each is then a head of
the segment's own rows and a tail of earlier ones, and both are running sums: the two stacks of a
queue. That common row is their shift. A stretch is as many short segments as fit the cache; or part
of a long one, whose windows also share a core of rows, which the tree sums.
"""

from libc.math cimport INFINITY

from ..base cimport LANE_COLUMNS, MAX_LANES, Arena, clear, offset, padded, take, take_planes
from ..kernels.dispatch cimport kernels
from ..layout cimport Stretch, sums_size, time_since
from .batch cimport carry_on
from .sweeps cimport (
    Sweeper, clear_total, fade, load, reserve_sweeper, set_ages, set_shifts, take_row,
)
from .timeline cimport group_at, has_left, start_of
from .tree cimport Merger, build_node, reserve_merger, sum_range

# Half-lives that a segment may last, as its later rows' weights grow: 2⁴⁰⁰ when squared. Powers
# have fewer, since their shift falls behind.
cdef double LONGEST_SEGMENT = 200


cdef struct Plan:
    Sweeper sweeper
    Merger merger
    Py_ssize_t* starts  # of each window
    Py_ssize_t* tail_rows
    double* least
    Py_ssize_t* heads  # the place at which each segment starts, and the last one ends
    Py_ssize_t n_segments


cdef void reserve(Plan* plan, Arena* arena, const Batch* batch) noexcept nogil:
    cdef const Rolling* rolling = <const Rolling*>batch.context
    cdef Py_ssize_t room = rolling.capacity + 2 * MAX_LANES
    reserve_sweeper(&plan.sweeper, arena, &batch.design, batch.model, rolling.capacity)
    reserve_merger(&plan.merger, arena, &plan.sweeper)
    plan.starts, plan.heads = <Py_ssize_t*>take(arena, room), <Py_ssize_t*>take(arena, room)
    plan.tail_rows, plan.least = <Py_ssize_t*>take(arena, room), take(arena, room)
    plan.sweeper.line = &rolling.line
    cdef Stretch* stretch = &plan.sweeper.stretch
    stretch.tails = take_planes(arena, (room + 1) * sums_size(batch.model))
    stretch.tail_rows, stretch.least = plan.tail_rows, plan.least


cdef Py_ssize_t stretch_scratch(const Batch* batch) noexcept nogil:
    cdef Arena arena = Arena(NULL, 0)
    cdef Plan plan
    reserve(&plan, &arena, batch)
    return arena.used


cdef void begin(Plan* plan, Batch* batch, int thread) noexcept nogil:
    cdef Arena arena = Arena(batch.workers[thread].scratch, 0)
    reserve(plan, &arena, batch)
    plan.sweeper.lanes = &batch.workers[thread].lanes


cdef void build_nodes(void* job, Py_ssize_t task, int thread) noexcept nogil:
    """Each task builds a subtree on a level of nodes, whose children are built."""
    cdef Batch* batch = <Batch*>job
    cdef const Rolling* rolling = <const Rolling*>batch.context
    cdef Py_ssize_t index, width = batch.per_task, first = rolling.first_node + task * width
    cdef Plan plan
    begin(&plan, batch, thread)
    while width:
        for index in range(first, first + width):
            build_node(&plan.merger, &rolling.tree, index)
            if not carry_on(batch, thread, 8.0 * rolling.tree.leaf_rows * sums_size(batch.model)):
                return
        first, width = first // 2, width // 2


cdef inline void find_starts(
    Plan* plan, const Timeline* given, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Each window's start, and how many rows it needs."""
    cdef Timeline line = given[0]
    cdef Py_ssize_t* starts = plan.starts - first
    cdef double* least = plan.least - first
    cdef Py_ssize_t i, end, place = first, group = group_at(&line, first)
    cdef Py_ssize_t start = start_of(&line, first), length = min(line.ticks, <size_t>stop)
    while place < stop:
        start, end = max(start, line.bounds[group]), min(line.bounds[group + 1], stop)
        if line.clock.ticks or line.clock.reals:
            for i in range(place, end):
                while has_left(&line, start, i):
                    start += 1
                starts[i] = start
        else:
            for i in range(place, end):
                starts[i] = max(i + 1 - length, start)
        for i in range(place, end):
            least[i] = line.min_obs
        for i in range(place, min(line.bounds[group] + line.first_end, end)):
            least[i] = INFINITY
        place, group = end, group + 1


cdef Py_ssize_t first_after(
    const Py_ssize_t* starts, Py_ssize_t low, Py_ssize_t stop, Py_ssize_t place
) noexcept nogil:
    """The first window from `low` that starts after this place; by doubling, then halving."""
    cdef Py_ssize_t step = 1
    while low + step <= stop and starts[low + step - 1] <= place:
        low, step = low + step, 2 * step
    while step > 1:
        step //= 2
        low += step * (low + step <= stop and starts[low + step - 1] <= place)
    return low


cdef Py_ssize_t first_too_late(
    const Sweeper* sweeper, Py_ssize_t head, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t middle, low = head + 1
    cdef Py_ssize_t degree = max(sweeper.model.powers * (sweeper.model.n - 2), 1)
    cdef double span = max(LONGEST_SEGMENT / degree**3, 4) / sweeper.line.clock.rate.hi
    if time_since(&sweeper.line.clock, head, stop - 1) <= span:
        return stop
    while low < stop:
        middle = (low + stop) // 2
        if time_since(&sweeper.line.clock, head, middle) <= span:
            low = middle + 1
        else:
            stop = middle
    return low


cdef void find_segments(Plan* plan, Py_ssize_t first, Py_ssize_t last_stop) noexcept nogil:
    """Those of a stretch. Its tails must fit in a sweep, and only a lone segment may be cut."""
    cdef const Sweeper* sweeper = &plan.sweeper
    cdef Py_ssize_t end, head = first, stop = min(first + sweeper.capacity, last_stop)
    cdef const Py_ssize_t* starts = plan.starts - first
    if sweeper.model.decays and start_of(sweeper.line, stop - 1) <= first:
        stop = first_too_late(sweeper, first, stop)
    find_starts(plan, sweeper.line, first, stop)
    cdef bint is_whole
    cdef Py_ssize_t reach = starts[first] + sweeper.capacity
    plan.heads[0], plan.n_segments = first, 0
    while head < stop and (head == first or head <= reach):
        end = first_after(starts, head + 1, stop, min(head, reach))
        if sweeper.model.decays:
            end = first_too_late(sweeper, head, end)
        is_whole = end == last_stop or end < stop and starts[end] > head
        if is_whole or head == first:
            plan.n_segments += 1
            plan.heads[plan.n_segments] = end
        head = end if is_whole else stop


cdef void frame_segment(
    Plan* plan, Py_ssize_t k, Py_ssize_t tail_stop, const double* core_shift
) noexcept nogil:
    """Give segment k's head and tail their shifts and ages, and its windows their tails."""
    cdef Sweeper* sweeper = &plan.sweeper
    cdef Py_ssize_t first = plan.heads[0], head = plan.heads[k], end = plan.heads[k + 1]
    cdef Py_ssize_t i = head, oldest = plan.starts[0], stop = min(head, tail_stop)
    cdef Py_ssize_t begin = plan.heads[k - 1] if k else oldest
    cdef Py_ssize_t no_tail = sweeper.capacity + 2 * MAX_LANES
    cdef double[LANE_COLUMNS] shift
    cdef Py_ssize_t* tail_rows = plan.tail_rows
    cdef const Py_ssize_t* starts = plan.starts
    if not core_shift:
        while i < end - 1 and not sweeper.head.block.root.hi[i - first]:
            i += 1
        if not sweeper.head.block.root.hi[i - first] and starts[end - 1 - first] < stop:
            take_row(sweeper, &sweeper.tail, last_counted(&sweeper.tail, stop - oldest), shift)
        else:
            take_row(sweeper, &sweeper.head, i - first, shift)
        core_shift = shift
    set_shifts(sweeper, &sweeper.head, head, end, core_shift)
    set_ages(sweeper, &sweeper.head, head, end, head)
    if begin < stop:
        set_shifts(sweeper, &sweeper.tail, begin, stop, core_shift)
        set_ages(sweeper, &sweeper.tail, begin, stop, head)
        sweeper.tail.restarts[begin - oldest] = k > 0
    sweeper.head.restarts[head - first] = k > 0
    for i in range(head - first, end - first):
        tail_rows[i] = starts[i] - oldest if starts[i] < stop else no_tail


cdef inline Py_ssize_t last_counted(const Sweep* sweep, Py_ssize_t stop) noexcept nogil:
    while stop > 1 and not sweep.block.root.hi[stop - 1]:
        stop -= 1
    return stop - 1


cdef bint solve_stretch(Plan* plan, const Tree* tree) noexcept nogil:
    """Say whether every window is settled."""
    cdef Sweeper* sweeper = &plan.sweeper
    cdef Stretch* stretch = &sweeper.stretch
    cdef Py_ssize_t k, n = plan.n_segments, first = plan.heads[0], stop = plan.heads[n]
    cdef Py_ssize_t oldest = plan.starts[0], size = sums_size(sweeper.model)
    cdef Py_ssize_t tail_stop = plan.starts[stop - 1 - first] if n == 1 else first
    cdef const double* core_shift = NULL
    for k in range(1, n):
        if plan.starts[plan.heads[k] - first] < plan.heads[k]:
            tail_stop = plan.heads[k]
    clear_total(sweeper)
    if tail_stop < first:
        core_shift = sum_range(&plan.merger, tree, tail_stop, first, first)
    load(sweeper, &sweeper.head, first, stop)
    if oldest < tail_stop:
        load(sweeper, &sweeper.tail, oldest, tail_stop)
    for k in range(n):
        frame_segment(plan, k, tail_stop, core_shift)
    for k in range(stop - first, padded(stop - first)):
        plan.tail_rows[k], plan.least[k] = sweeper.capacity + 2 * MAX_LANES, INFINITY

    cdef Stretch backward = stretch[0]
    backward.total = offset(stretch.tails, (sweeper.capacity + 2 * MAX_LANES) * size)
    if oldest < tail_stop:
        clear(backward.total, size)
        fade(sweeper, &sweeper.tail)
        kernels.sum_tails(&sweeper.tail, &backward, sweeper.lanes)
    clear(backward.total, size)
    fade(sweeper, &sweeper.head)
    stretch.fits = sweeper.head.block.rows
    return kernels.solve_stretch(&sweeper.head, stretch, sweeper.lanes)


cdef void note_skipped(const Rolling* rolling, const Sweep* sweep) noexcept nogil:
    """Tasks start at multiples of 8, so no two share a byte."""
    cdef Py_ssize_t i, first = sweep.block.rows.first
    for i in range(sweep.block.rows.count):
        if not sweep.block.root.hi[i]:
            rolling.skipped[(first + i) >> 3] |= 1 << ((first + i) & 7)


cdef void solve_stretches(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef Batch* batch = <Batch*>job
    cdef const Rolling* rolling = <const Rolling*>batch.context
    cdef Py_ssize_t first = task * batch.per_task, stop = min(first + batch.per_task, batch.n_fits)
    cdef Plan plan
    begin(&plan, batch, thread)
    plan.sweeper.lanes.limits.is_final = True
    while first < stop and carry_on(batch, thread, 4.0 * rolling.capacity * batch.model.n**3):
        find_segments(&plan, first, stop)
        if not solve_stretch(&plan, &rolling.tree):
            rolling.has_unsolved[task] = batch.has_unsolved = True
        if batch.model.decays and (batch.design.drop or batch.design.weights.n_columns):
            note_skipped(rolling, &plan.sweeper.head)
        first = plan.heads[plan.n_segments]
    if plan.sweeper.has_fault:
        batch.halted = True
