"""The fitted values or residuals of many fits. A missing cell or a blank fit gives NaN."""

cimport numpy as cnp
from libc.math cimport NAN
from libc.string cimport memcpy, memset

from ..base cimport (
    LANE_CHAIN, MAX_LANES, TASK_CELLS, Arena, Planes, Task, Watch, begin_watch, interrupted,
    propagate, run_tasks_apart, take, take_planes, thread_limit,
)
from ..base.arrays cimport allocate
from ..kernels.dispatch cimport kernels
from ..layout cimport Design, Model, Results, Slab, Span, curve_size, n_terms
from ..rows.columns cimport Rows
from .layers cimport (
    OUTPUT, Band, Stack, choose_band, describe_stack, last_stride, offset_of, read_band, read_rows,
    reserve_band, slab_at,
)
from .outputs cimport model_of, results_in

cnp.import_array()

cdef enum:
    N_ROWS = LANE_CHAIN * MAX_LANES  # of one table, that are read at once


cdef struct Job:
    Design design
    Model model
    Results results
    Stack stack
    const Py_ssize_t* fits  # of each row of one table, or −1; NULL if they are the rows themselves
    char* out
    Py_ssize_t out_stride  # between a stack's rows
    Py_ssize_t per_task
    double* scratch
    Py_ssize_t scratch_size
    bint saw_infinity
    Watch watch


cdef void place(const Job* job, Py_ssize_t fit, double* lane) noexcept nogil:
    """Write a fit's coefficients to one lane, as the kernel takes them."""
    cdef Py_ssize_t j, p = n_terms(job.model), size = curve_size(job.model), step = kernels.lanes
    cdef int first = job.model.intercept
    if fit < 0:
        for j in range(size):
            lane[j * step] = NAN
    elif job.model.powers:
        for j in range(size):
            lane[j * step] = job.results.curves[fit * size + j]
    else:
        lane[0] = job.results.coef[fit * p] if first else 0
        lane[step] = job.results.intercept_low[fit]
        for j in range(first, p):
            lane[(2 + j - first) * step] = job.results.coef[fit * p + j]


cdef struct Room:
    Band band
    Planes cells
    double* coef
    double* values


cdef Room reserve(const Job* job, Arena* arena) noexcept nogil:
    cdef Room room
    cdef const Stack* stack = &job.stack
    cdef Py_ssize_t width = stack.width if stack.n_axes else MAX_LANES
    if stack.n_axes:
        reserve_band(&room.band, arena, stack)
    else:
        room.cells = take_planes(arena, (job.design.q + 1) * (N_ROWS + MAX_LANES))
    room.coef = take(arena, width * curve_size(job.model))
    room.values = take(arena, width * (stack.height + 1))
    return room


cdef void copy_out(const Job* job, const Room* room, Py_ssize_t first_row) noexcept nogil:
    """Along whichever axis of the output is the closer packed."""
    cdef const Stack* stack = &job.stack
    cdef Py_ssize_t i, fit, n = room.band.count, m = room.band.slab.n_rows, width = stack.width
    cdef Py_ssize_t across = last_stride(stack, OUTPUT) // 8, down = job.out_stride // 8
    cdef double* out = <double*>(job.out + offset_of(stack, OUTPUT, room.band.first))
    cdef const double* values = room.values
    out += first_row * down
    if across == 1:
        for i in range(m):
            memcpy(out + i * down, values + i * width, n * sizeof(double))
        return
    for fit in range(n):
        for i in range(m):
            out[fit * across + i * down] = values[i * width + fit]


cdef inline bint must_stop(Job* job, int thread, Py_ssize_t n_values) noexcept nogil:
    return interrupted(&job.watch, thread, 8.0 * n_values * job.model.n)


cdef void evaluate_bands(void* context, Py_ssize_t task, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef const Stack* stack = &job.stack
    cdef Arena arena = Arena(job.scratch + thread * job.scratch_size, 0)
    cdef Room room = reserve(job, &arena)
    cdef Py_ssize_t index, row, fit, lane, size = curve_size(job.model), step = kernels.lanes
    cdef Slab slab
    if job.watch.raised:
        return
    for index in range(task * job.per_task, min((task + 1) * job.per_task, stack.n_bands)):
        choose_band(&room.band, stack, index)
        for fit from 0 <= fit < room.band.count by step:
            for lane in range(step):
                place(
                    job, room.band.first + min(fit + lane, room.band.count - 1),
                    room.coef + fit * size + lane,
                )
        for row from 0 <= row < stack.n_rows by stack.height:
            read_band(&room.band, stack, row)
            for fit from 0 <= fit < room.band.count by step:
                slab = slab_at(&room.band, stack, fit)
                if kernels.evaluate(
                    &slab, job.model, room.coef + fit * size, room.values + fit, stack.width
                ):
                    job.saw_infinity = True
            copy_out(job, &room, row)
            if must_stop(job, thread, room.band.count * room.band.slab.n_rows):
                return


cdef void evaluate_rows(void* context, Py_ssize_t task, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Arena arena = Arena(job.scratch + thread * job.scratch_size, 0)
    cdef Room room = reserve(job, &arena)
    cdef Py_ssize_t first, n, i, lane, row, step = kernels.lanes
    cdef Py_ssize_t stop = min((task + 1) * job.per_task, job.design.rows.count)
    cdef Slab slab
    if job.watch.raised:
        return
    for first from task * job.per_task <= first < stop by N_ROWS:
        n = min(N_ROWS, stop - first)
        read_rows(&job.design, Span(first, n, 1, NULL), room.cells, N_ROWS + MAX_LANES, &slab)
        slab.n_rows = 1
        for i from 0 <= i < n by step:
            for lane in range(step):
                row = first + min(i + lane, n - 1)
                place(job, job.fits[row] if job.fits else row, room.coef + lane)
            if kernels.evaluate(&slab, job.model, room.coef, room.values, 0):
                job.saw_infinity = True
            for lane in range(min(step, n - i)):
                (<double*>job.out)[first + i + lane] = room.values[lane]
            slab.inputs.cells += step
            if slab.targets.cells:
                slab.targets.cells += step
        if must_stop(job, thread, 4 * n):  # each row also has its coefficients placed
            return


def evaluate_fits(
    dict arrays not None, bint intercept, degree, Rows rows not None, cnp.ndarray out not None,
    cnp.ndarray fits=None, stack=None,
):
    """Write residuals if the rows have a target, and else fitted values. Say if a cell is infinite.

    Either row i goes with fit fits[i], or i, and to out[i]; or `stack` has the shape and strides of
    a `Stack`, and the rows and `out` are its first layer's.
    """
    cdef Job job
    cdef Arena arena = Arena(NULL, 0)
    memset(&job, 0, sizeof(Job))
    rows.describe(&job.design)
    job.model = model_of(job.design.inputs.n_columns, intercept, degree, False)
    job.results, job.out, job.out_stride = results_in(arrays), out.data, out.strides[0]
    job.fits = NULL if fits is None else <Py_ssize_t*>fits.data
    cdef Py_ssize_t n = job.design.rows.count
    if not n:
        return False
    job.per_task = 16 * N_ROWS
    if stack:
        describe_stack(&job.stack, &job.design, stack[0], stack[1])
        job.per_task, n = TASK_CELLS // (n * job.stack.width * job.model.n) + 1, job.stack.n_bands
    cdef Py_ssize_t n_tasks = (n - 1) // job.per_task + 1
    cdef int n_threads = min(thread_limit(), n_tasks)
    reserve(&job, &arena)
    job.scratch_size, arena.used = arena.used, arena.used * n_threads
    _memory = allocate(&arena)
    job.scratch = arena.memory
    cdef Task task = evaluate_bands if job.stack.n_axes else evaluate_rows
    begin_watch(&job.watch, True)
    with nogil:
        run_tasks_apart(task, &job, n_tasks, n_threads)
    propagate(&job.watch)
    return job.saw_infinity
