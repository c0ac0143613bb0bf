"""One fit for the window that ends at each row."""

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_MAX
from libc.math cimport exp2
from libc.stdint cimport UINT64_MAX, uint8_t, uint64_t

from ..base cimport (
    LANE_COLUMNS, LONGEST_STRETCH, STRIP_ROWS, TAIL_CELLS, TASK_STRETCHES, Arena, dd, dd_mul, dd_of,
    interrupted,
)
from ..base.arrays cimport allocate, blank, cells
from ..layout cimport UNSOLVED, Design, Model, Panel, Span, bit_at, row_of, sums_size, time_since
from ..rows.basis cimport Expansion, constant_alone
from ..rows.columns cimport Rows
from ..solve.ladder cimport Ladder, Stage, climb, start
from .batch cimport Batch, begin_batch, carry_on, record_ladder, run_ladders, run_lanes
from .curves cimport solve_curves
from .decay cimport allow_for_decay
from .moving cimport Moving, move, reserve_moving, solve_moving, sum_window, take_frame
from .outputs cimport Outputs, leave_blank
from .stretches cimport Rolling, build_nodes, note_skipped, solve_stretches, stretch_scratch
from .sweeps cimport Sweeper, load, reserve_sweeper
from .timeline cimport Timeline, Windows, first_remembered, group_at, start_of
from .tree cimport plan_tree

from ..rows.domain import survey

cnp.import_array()


cdef Py_ssize_t last_counted(const Batch* batch, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
    """The last row that counts in the window from `first` to `end`, which has one."""
    cdef const Rolling* rolling = <const Rolling*>batch.context
    cdef const uint64_t* words = <const uint64_t*>rolling.skipped
    while end > first and bit_at(rolling.skipped, end):
        end -= 1 + (end & 63) * (words[end >> 6] == UINT64_MAX)
    return max(end, first)


cdef void locate_window(
    const Batch* batch, Py_ssize_t end, Design* design, Panel* panels
) noexcept nogil:
    """Weights decay to 1 at the last row that counts, so that no gap can make them all 0."""
    cdef const Timeline* line = &(<const Rolling*>batch.context).line
    cdef Py_ssize_t first = start_of(line, end)
    if design.clock:
        design.now = last_counted(batch, first, end)
        first, end = first_remembered(line, first, design.now), design.now
    design.rows = Span(first, end + 1 - first, 1, batch.order)


cdef double alpha_for(const Batch* batch, const Design* design, Py_ssize_t end) noexcept nogil:
    """The design's weights decay to 1 at its `now`, before the window's end, so the penalty grows
    in the same ratio."""
    if not (batch.alpha and design.clock and design.rows.count):
        return batch.alpha
    cdef dd age = dd_mul(design.clock.rate, dd_of(time_since(design.clock, design.now, end)))
    return min(batch.alpha * exp2(age.hi) * exp2(age.lo), DBL_MAX)


cdef void climb_window(Batch* batch, Ladder* ladder, Moving* moving, Py_ssize_t end) noexcept nogil:
    cdef const Timeline* line = &(<const Rolling*>batch.context).line
    cdef Py_ssize_t at = row_of(&line.clock, end), n_obs = batch.results.n_obs[at]
    cdef Expansion expansion = constant_alone()
    cdef Py_ssize_t first = start_of(line, end)
    ladder.goal.alpha = alpha_for(batch, &moving.design, end)
    if not (
        move(moving, first, 1 + (last_counted(batch, first, end) if batch.model.decays else end))
        and solve_moving(ladder, moving, batch.results.keeps_aliased)
    ):
        locate_window(batch, end, &ladder.design, NULL)
        ladder.goal.alpha = alpha_for(batch, &ladder.design, end)
        start(ladder)
        climb(ladder)
        interrupted(&ladder.work.watch, 0, 32.0 * ladder.design.rows.count * ladder.design.q**2)
        take_frame(moving, &ladder.design)
        if ladder.stage != Stage.SOLVED:
            moving.design.rows.count = 0
        elif batch.model.decays:
            sum_window(moving, &ladder.design)
    record_ladder(batch, at, ladder)
    batch.results.n_obs[at] = n_obs  # rows count even once their weights are 0
    if batch.model.decays:
        allow_for_decay(&batch.results, at, &ladder.estimate, &expansion, moving, end)


cdef void climb_windows(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef Batch* batch = <Batch*>job
    cdef const Rolling* rolling = <const Rolling*>batch.context
    cdef Ladder* ladder = &batch.workers[thread].ladder
    cdef Arena arena = Arena(batch.workers[thread].scratch, 0)
    cdef Py_ssize_t part, end, length = TASK_STRETCHES * rolling.capacity
    cdef Moving moving
    reserve_moving(&moving, &arena, &batch.design)
    for part in range(task * batch.per_task, (task + 1) * batch.per_task):
        if part * length >= batch.n_fits or not rolling.has_unsolved[part]:
            continue
        for end in range(part * length, min((part + 1) * length, batch.n_fits)):
            if batch.results.rank[row_of(&rolling.line.clock, end)] == UNSOLVED:
                if not carry_on(batch, thread, 8.0 * (batch.design.q + 8) ** 3):
                    return
                climb_window(batch, ladder, &moving, end)


cdef int count_rows(Batch* batch, Rolling* rolling) except -1:
    """For a model too wide for the lanes: leave each window that has enough rows unsolved."""
    cdef const Timeline* line = &rolling.line
    cdef Arena arena = Arena(NULL, 0)
    cdef Sweeper sweeper
    cdef Py_ssize_t end, first = 0, n_obs = 0
    cdef bint is_due
    reserve_sweeper(&sweeper, &arena, &batch.design, Model(2, 1, False, False), rolling.capacity)
    _memory = allocate(&arena)
    reserve_sweeper(&sweeper, &arena, &batch.design, Model(2, 1, False, False), rolling.capacity)
    sweeper.line = line
    for end in range(batch.n_fits):
        if end % rolling.capacity == 0:
            PyErr_CheckSignals()
            load(&sweeper, &sweeper.head, end, min(end + rolling.capacity, batch.n_fits))
            note_skipped(rolling, &sweeper.head)
        n_obs += not bit_at(rolling.skipped, end)
        for first in range(first, start_of(line, end)):
            n_obs -= not bit_at(rolling.skipped, first)
        first = start_of(line, end)
        is_due = n_obs >= line.min_obs and end >= line.bounds[group_at(line, end)] + line.first_end
        leave_blank(&batch.results, batch.model, row_of(&line.clock, end), n_obs, UNSOLVED * is_due)
    batch.has_unsolved, batch.halted = True, sweeper.has_fault
    return 0


cdef Py_ssize_t longest_window(const Timeline* line, Py_ssize_t n, Py_ssize_t step) noexcept:
    """Or up to `step` rows more."""
    cdef Py_ssize_t end, longest = 0
    for end from 0 <= end < n by step:
        longest = max(longest, end - start_of(line, end))
    return min(longest + step, n)


cdef object grow_tree(Batch* batch, Rolling* rolling, Py_ssize_t n_cells):
    """Return the owner of its memory."""
    cdef cnp.ndarray nodes = blank(n_cells)
    cdef Py_ssize_t n_leaves = rolling.tree.n_leaves
    rolling.tree.nodes, rolling.first_node = cells(nodes), n_leaves
    batch.per_task = min(n_leaves, 8)
    while rolling.first_node > 1:
        run_lanes(batch, build_nodes, rolling.first_node // batch.per_task, stretch_scratch(batch))
        rolling.first_node //= 2 * batch.per_task
        batch.per_task = min(rolling.first_node, 64)
    return nodes


def solve_windows(Outputs outputs not None, Rows rows not None, Windows windows not None):
    """Rows that are in no group have blank fits."""
    cdef Batch batch
    cdef Rolling rolling
    cdef Moving moving
    cdef Arena arena = Arena(NULL, 0)
    begin_batch(&batch, outputs, rows)
    rolling.line = windows.line
    cdef Py_ssize_t n = rolling.line.bounds[rolling.line.n_groups]
    batch.n_fits, batch.order = n, rolling.line.clock.order
    batch.context, batch.locate = &rolling, locate_window
    if n < outputs.n_fits:
        outputs.leave_all(0)

    rolling.capacity = LONGEST_STRETCH
    while rolling.capacity > STRIP_ROWS and (
        rolling.capacity >= 2 * n or 2 * rolling.capacity * sums_size(batch.model) > TAIL_CELLS
    ):
        rolling.capacity //= 2
    cdef Py_ssize_t length = TASK_STRETCHES * rolling.capacity, n_parts = (n - 1) // length + 1
    cdef Py_ssize_t n_cells = plan_tree(&rolling.tree, batch.model, n)
    batch.most_rows = longest_window(&rolling.line, n, rolling.capacity)
    cdef cnp.ndarray flags = np.full(n_parts, batch.model.n > LANE_COLUMNS)
    cdef cnp.ndarray skipped = np.zeros(n // 64 + 1, np.uint64)
    rolling.has_unsolved, rolling.skipped = flags.data, <uint8_t*>skipped.data
    if batch.model.n > LANE_COLUMNS:
        count_rows(&batch, &rolling)
    else:
        if batch.most_rows > rolling.capacity + 2 * rolling.tree.leaf_rows:
            _nodes = grow_tree(&batch, &rolling, n_cells)
        batch.per_task = length
        run_lanes(&batch, solve_stretches, n_parts, stretch_scratch(&batch))
    if batch.halted:
        survey(rows)

    if batch.model.decays:
        batch.design.clock, batch.design.weights.n_columns = &rolling.line.clock, 1
    if batch.has_unsolved and batch.model.powers:
        solve_curves(&batch, outputs, rows, True)
    elif batch.has_unsolved:
        batch.per_task = batch.most_rows // (8 * length) + 1  # each task sums a window afresh
        reserve_moving(&moving, &arena, &batch.design)
        run_ladders(&batch, climb_windows, (n_parts - 1) // batch.per_task + 1, arena.used)
