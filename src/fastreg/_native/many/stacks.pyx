"""One fit for each layer of stacked arrays."""

from ..base cimport BATCH_TASK_CELLS, LANE_CHAIN, LANE_COLUMNS, MAX_LANES, Arena, Planes, take
from ..kernels.dispatch cimport kernels
from ..layout cimport UNSOLVED, Design, Lanes, Panel, Slab, Span, slab_scratch, sums_size
from ..rows.columns cimport Rows
from .batch cimport (
    Batch, begin_batch, carry_on, clear_lanes, run_lanes, solve_the_rest, suits_lanes,
)
from .bounded cimport keep_within
from .curves cimport solve_curves
from .layers cimport (
    INPUTS, TARGETS, WEIGHTS, Band, Stack, choose_band, describe_stack, last_stride, layer,
    offset_of, read_band, reserve_band, slab_at,
)
from .outputs cimport Outputs


cdef void locate_layer(
    const Batch* batch, Py_ssize_t i, Design* design, Panel* panels
) noexcept nogil:
    cdef const Stack* stack = <const Stack*>batch.context
    design.inputs = layer(stack, INPUTS, i, &panels[0])
    design.targets = layer(stack, TARGETS, i, &panels[1])
    design.weights, design.rows = layer(stack, WEIGHTS, i, &panels[2]), batch.design.rows


cdef inline Py_ssize_t state_size(const Batch* batch) noexcept nogil:
    """A vector of fits' sums and shifts."""
    return (2 * sums_size(batch.model) + batch.model.n) * MAX_LANES


cdef double* reserve(Band* band, Arena* arena, const Batch* batch) noexcept nogil:
    """Return the states of a band's vectors."""
    cdef const Stack* stack = <const Stack*>batch.context
    reserve_band(band, arena, stack)
    band.slab.scratch = take(arena, slab_scratch(batch.model, LANE_CHAIN))
    band.slab.drop = batch.design.drop
    return take(arena, stack.width // kernels.lanes * state_size(batch))


cdef void plan_prefetches(
    Slab* slab, const Stack* stack, const Band* band, Py_ssize_t fit
) noexcept nogil:
    """While one vector of whole layers is summed, fetch its place in the next band."""
    cdef Py_ssize_t stride
    cdef const Panel* panel
    cdef int a
    for a in range(2):
        panel, stride = stack.first[a].panels, last_stride(stack, a)
        slab.upcoming[a], slab.upcoming_bytes[a] = <const char*>slab.scratch, 0
        if stack.height == stack.n_rows and 8 < stride <= 8 * stack.n_rows * panel.n_columns:
            slab.upcoming[a] = panel.data + offset_of(stack, a, band.first)
            slab.upcoming[a] += (stack.width + fit) * stride
            slab.upcoming_bytes[a] = kernels.lanes * panel.size * panel.n_columns


cdef void solve_bands(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef Batch* batch = <Batch*>job
    cdef const Stack* stack = <const Stack*>batch.context
    cdef Lanes* lanes = &batch.workers[thread].lanes
    cdef Arena arena = Arena(batch.workers[thread].scratch, 0)
    cdef Band band
    cdef Slab slab
    cdef double* states = reserve(&band, &arena, batch)
    cdef double* state
    cdef Py_ssize_t index, row, fit, plane = sums_size(batch.model) * MAX_LANES
    if batch.halted:
        return
    for index in range(task * batch.per_task, min((task + 1) * batch.per_task, stack.n_bands)):
        choose_band(&band, stack, index)
        for row from 0 <= row < stack.n_rows by stack.height:
            read_band(&band, stack, row)
            state = states
            for fit from 0 <= fit < band.count by kernels.lanes:
                lanes.sums, lanes.shifts = Planes(state, state + plane), state + 2 * plane
                if not row:
                    clear_lanes(lanes)
                slab = slab_at(&band, stack, fit)
                plan_prefetches(&slab, stack, &band, fit)
                kernels.sum_slab(&slab, lanes)
                if stack.height < stack.n_rows:
                    state += state_size(batch)
                if row + stack.height >= stack.n_rows and not kernels.solve_lanes(
                    lanes, Span(band.first + fit, min(kernels.lanes, band.count - fit), 1, NULL)
                ):
                    batch.has_unsolved = True
            if not carry_on(batch, thread, 3.0 * band.count * stack.height * batch.model.n**2):
                return


def solve_stack(Outputs outputs not None, Rows first not None, shape, strides, bounds=None):
    """Fit the problems that a `Stack` describes."""
    cdef Batch batch
    cdef Stack stack
    cdef Band band
    cdef Arena arena = Arena(NULL, 0)
    begin_batch(&batch, outputs, first)
    describe_stack(&stack, &batch.design, shape, strides)
    batch.context, batch.locate = &stack, locate_layer
    cdef Py_ssize_t m = stack.n_rows, n = batch.model.n, length = stack.shape[stack.n_axes - 1]
    # Where the fits are adjacent, the ladder would use one cell of each line that it reads.
    cdef bint are_adjacent = abs(last_stride(&stack, TARGETS)) < min(
        abs(batch.design.targets.panels.row_stride), 64
    )
    if suits_lanes(batch.model, m) or n <= LANE_COLUMNS and length >= MAX_LANES and (
        batch.model.powers or are_adjacent and stack.is_shared[INPUTS] and n < 16
    ):
        reserve(&band, &arena, &batch)
        batch.per_task = BATCH_TASK_CELLS // ((m + 8) * n * min(stack.width, length)) + 1
        run_lanes(&batch, solve_bands, (stack.n_bands - 1) // batch.per_task + 1, arena.used)
    else:
        outputs.leave_all(UNSOLVED)
        batch.has_unsolved = True
    if batch.has_unsolved and batch.model.powers:
        solve_curves(&batch, outputs, first, False)
    elif batch.has_unsolved:
        solve_the_rest(&batch, outputs, first, m, m * batch.n_fits)
    if bounds is not None:
        keep_within(&batch, outputs, bounds, m)
