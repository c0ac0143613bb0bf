"""One fit for each group of rows, which may be interleaved."""

import numpy as np

cimport numpy as cnp
from libc.string cimport memset

from ..base cimport (
    BATCH_TASK_CELLS, LANE_CHAIN, MAX_LANES, Arena, Planes, padded, take, take_planes,
)
from ..kernels.dispatch cimport kernels
from ..layout cimport UNSOLVED, Design, Lanes, Panel, Slab, Span, slab_scratch
from ..rows.columns cimport Rows
from .batch cimport (
    Batch, begin_batch, carry_on, clear_lanes, run_lanes, solve_the_rest, suits_lanes,
)
from .bounded cimport keep_within
from .curves cimport solve_curves
from .layers cimport read_rows
from .outputs cimport Outputs, leave_blank

cnp.import_array()

cdef enum:
    PITCH = (LANE_CHAIN + 1) * MAX_LANES


cdef struct Groups:
    const Py_ssize_t* order
    const Py_ssize_t* starts


# A vector of groups, and room for a chain of their rows.
cdef struct Hand:
    Py_ssize_t groups[MAX_LANES]
    Py_ssize_t count
    Py_ssize_t* rows
    Planes cells
    Slab slab


cdef inline Span rows_of(const Batch* batch, Py_ssize_t i) noexcept nogil:
    cdef const Groups* groups = <const Groups*>batch.context
    return Span(groups.starts[i], groups.starts[i + 1] - groups.starts[i], 1, groups.order)


cdef void locate_group(
    const Batch* batch, Py_ssize_t i, Design* design, Panel* panels
) noexcept nogil:
    design.rows = rows_of(batch, i)


cdef void reserve(Hand* hand, Arena* arena, const Batch* batch) noexcept nogil:
    memset(hand, 0, sizeof(Hand))
    hand.rows = <Py_ssize_t*>take(arena, PITCH)
    hand.cells = take_planes(arena, (batch.design.inputs.n_columns + 2) * PITCH)
    hand.slab.scratch = take(arena, slab_scratch(batch.model, LANE_CHAIN))
    hand.slab.drop = batch.design.drop


cdef void solve_hand(Batch* batch, Lanes* lanes, Hand* hand) noexcept nogil:
    """A short group is padded with its last row, which does not count again."""
    cdef Py_ssize_t i, lane, n, first, longest = 0, width = kernels.lanes
    cdef Span[MAX_LANES] spans
    cdef double[MAX_LANES] lengths
    for lane in range(width):
        spans[lane] = rows_of(batch, hand.groups[min(lane, hand.count - 1)])
        longest = max(longest, spans[lane].count)
    clear_lanes(lanes)
    hand.slab.lengths = lengths
    for first from 0 <= first < longest by LANE_CHAIN:
        n = min(LANE_CHAIN, longest - first)
        for lane in range(width):
            lengths[lane] = spans[lane].count - first
            for i in range(n):
                hand.rows[i * width + lane] = spans[lane].order[
                    spans[lane].first + min(first + i, spans[lane].count - 1)
                ]
        read_rows(&batch.design, Span(0, n * width, 1, hand.rows), hand.cells, PITCH, &hand.slab)
        kernels.sum_slab(&hand.slab, lanes)
    if not kernels.solve_lanes(lanes, Span(0, hand.count, 1, &hand.groups[0])):
        batch.has_unsolved = True
    hand.count = 0


cdef void deal_groups(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef Batch* batch = <Batch*>job
    cdef Arena arena = Arena(batch.workers[thread].scratch, 0)
    cdef Hand hand
    cdef Py_ssize_t i, stop = min((task + 1) * batch.per_task, batch.n_fits)
    if not carry_on(batch, thread, 32.0 * BATCH_TASK_CELLS * batch.model.n):
        return
    reserve(&hand, &arena, batch)
    for i in range(task * batch.per_task, stop):
        if suits_lanes(batch.model, rows_of(batch, i).count):
            hand.groups[hand.count] = i
            hand.count += 1
        else:
            leave_blank(&batch.results, batch.model, i, 0, UNSOLVED)
            batch.has_unsolved = True
        if hand.count == kernels.lanes or hand.count and i == stop - 1:
            solve_hand(batch, &batch.workers[thread].lanes, &hand)


def solve_groups(
    Outputs outputs not None, Rows rows not None, cnp.ndarray order not None,
    cnp.ndarray starts not None, bounds=None,
):
    """Fit i has the rows order[starts[i]:starts[i + 1]]."""
    cdef Batch batch
    cdef Hand hand
    cdef Arena arena = Arena(NULL, 0)
    cdef Groups groups = Groups(<Py_ssize_t*>order.data, <Py_ssize_t*>starts.data)
    begin_batch(&batch, outputs, rows)
    batch.context, batch.locate = &groups, locate_group
    cdef Py_ssize_t n = batch.n_fits, m = len(order)
    if suits_lanes(batch.model, 1):
        reserve(&hand, &arena, &batch)
        batch.per_task = padded(BATCH_TASK_CELLS // ((m // n + 16) * batch.model.n) + 1)
        run_lanes(&batch, deal_groups, (n - 1) // batch.per_task + 1, arena.used)
    else:
        outputs.leave_all(UNSOLVED)
        batch.has_unsolved = True
    if batch.has_unsolved and batch.model.powers:
        solve_curves(&batch, outputs, rows, False)
    elif batch.has_unsolved:
        solve_the_rest(&batch, outputs, rows, np.diff(starts).max(), m)
    if bounds is not None:
        keep_within(&batch, outputs, bounds, np.diff(starts).max())
