"""Many fits, with no Python work for each. A first round solves one in each lane of a vector, and
a second gives each thread a ladder for those that miss the goal there."""

cimport numpy as cnp
from libc.string cimport memset

from ..base cimport (
    BATCH_TASK_CELLS, LANE_COLUMNS, LANE_ROWS, LANE_WORK, MAX_LANES, THREADED_CELLS, Arena,
    begin_watch, clear, interrupted, propagate, run_tasks, run_tasks_apart, take, take_planes,
    thread_limit,
)
from ..base.arrays cimport allocate
from ..kernels.dispatch cimport kernels
from ..layout cimport UNSOLVED, Limits, epsilon_of, lane_scratch, n_sums, n_terms, sums_size
from ..rows.basis cimport Basis, Expansion, constant_alone
from ..solve.errors cimport STATISTIC_TOLERANCE, TOLERANCE
from ..solve.estimate cimport INPUT_ROUNDINGS, reserve_estimate
from ..solve.evidence cimport MOST_NOISE, TINY_SHARE
from ..solve.ladder cimport (
    LEAST_SQUARE, ROUNDED_ERROR, Stage, climb, default_goal, penalise, reserve_scratch, start,
)
from ..solve.rule cimport DOUBT
from .outputs cimport leave_blank, record

from ..rows.basis import LINEAR

cnp.import_array()

# Of a lane's sums, if the roundings of a whole chain of rows lean one way.
cdef double LANE_ERROR = 1e-28


cdef int begin_batch(Batch* batch, Outputs outputs, Rows rows) except -1:
    memset(batch, 0, sizeof(Batch))
    batch.model, batch.results, batch.n_fits = outputs.model, outputs.results, outputs.n_fits
    batch.alpha = outputs.alpha
    rows.describe(&batch.design)
    (<Basis>LINEAR[batch.model.intercept]).describe(&batch.design)
    return 0


cdef bint suits_lanes(Model model, Py_ssize_t n_rows) noexcept nogil:
    if model.powers:
        return n_rows <= LANE_ROWS
    return model.n <= LANE_COLUMNS and n_rows <= min(LANE_ROWS, LANE_WORK // model.n**2)


cdef bint carry_on(Batch* batch, int thread, double cost) noexcept nogil:
    """Look for Ctrl-C, and pass it on to the other threads, whose own fits may be long."""
    if interrupted(&batch.workers[thread].ladder.work.watch, thread, cost):
        for thread in range(batch.n_workers):
            batch.workers[thread].ladder.work.watch.raised = True
        batch.halted = True
    return not batch.halted


cdef void reserve_lanes(Lanes* lanes, Arena* arena, const Batch* batch) noexcept:
    cdef const Design* design = &batch.design
    cdef Model model = batch.model
    cdef double* roundings = take(arena, model.n + 1)
    cdef double* least = take(arena, MAX_LANES)
    cdef Py_ssize_t index, j = 1
    lanes.model, lanes.results, lanes.least, lanes.pitch = model, batch.results, least, MAX_LANES
    lanes.alpha = batch.alpha
    lanes.sums = take_planes(arena, sums_size(model) * MAX_LANES)
    lanes.shifts, lanes.scratch = take(arena, model.n * MAX_LANES), take(arena, lane_scratch(model))
    lanes.limits = Limits(
        TOLERANCE, STATISTIC_TOLERANCE, ROUNDED_ERROR, LANE_ERROR, LEAST_SQUARE, DOUBT, TINY_SHARE,
        MOST_NOISE, roundings, False,
    )
    if not roundings:
        return
    memset(roundings, 0, model.n * sizeof(double))
    for index in range(0 if batch.alpha else design.inputs.n_panels):
        for _ in range(design.inputs.panels[index].n_columns):
            roundings[j] = INPUT_ROUNDINGS * epsilon_of(design.inputs.panels[index].cell)
            j += 1
    for j in range(MAX_LANES):  # a call through Python is too slow to find the rank of so few
        least[j] = n_terms(model) if model.powers else 1
        least[j] = 1 if batch.results.keeps_aliased else least[j]


cdef void clear_lanes(Lanes* lanes) noexcept nogil:
    clear(lanes.sums, n_sums(lanes.model) * kernels.lanes)
    memset(lanes.shifts, 0, lanes.model.n * MAX_LANES * sizeof(double))


cdef void reserve_workers(Batch* batch, Arena* arena, Py_ssize_t n_scratch, int n_inner) noexcept:
    """With a ladder of n_inner threads for each, or if that is 0, with lanes."""
    cdef Worker worker
    cdef int thread
    batch.workers = <Worker*>take(arena, batch.n_workers * sizeof(Worker) // sizeof(double) + 1)
    worker.ladder.design, worker.ladder.goal, worker.failed = batch.design, default_goal(), -1
    penalise(&worker.ladder.goal, batch.alpha)
    worker.ladder.design.rows.count = batch.most_rows
    for thread in range(batch.n_workers):
        if n_inner:
            reserve_estimate(&worker.ladder.estimate, arena, &worker.ladder.design)
            reserve_scratch(&worker.ladder, arena, n_inner)
        else:
            reserve_lanes(&worker.lanes, arena, batch)
        begin_watch(&worker.ladder.work.watch, thread == 0)
        worker.scratch = take(arena, n_scratch + 64)  # with a gap, lest threads share cache lines
        if batch.workers:
            batch.workers[thread] = worker


cdef object run_round(
    Batch* batch, Task task, Py_ssize_t n_tasks, Py_ssize_t n_scratch, int n_inner
):
    cdef Arena arena = Arena(NULL, 0)
    cdef const Worker* worker
    batch.n_workers = max(min(thread_limit(), n_tasks), 1)
    reserve_workers(batch, &arena, n_scratch, n_inner)
    _memory = allocate(&arena)
    reserve_workers(batch, &arena, n_scratch, n_inner)
    with nogil:
        if n_inner:  # in order, so that the first bad cell is found
            run_tasks(task, batch, n_tasks, batch.n_workers)
        else:
            run_tasks_apart(task, batch, n_tasks, batch.n_workers)
    propagate(&batch.workers[0].ladder.work.watch)
    failures = []
    for thread in range(batch.n_workers):
        worker = &batch.workers[thread]
        if worker.failed >= 0:
            failures.append(
                (worker.failed, worker.failure.fault, worker.failure.row, worker.failure.column)
            )
    return min(failures, default=None)


cdef int run_lanes(Batch* batch, Task task, Py_ssize_t n_tasks, Py_ssize_t n_scratch) except -1:
    run_round(batch, task, n_tasks, n_scratch, 0)
    return 0


cdef object run_ladders(
    Batch* batch, Task task, Py_ssize_t n_tasks, Py_ssize_t n_scratch, int n_threads=1
):
    """On fits of up to batch.most_rows rows. Return (fit, fault, row, column) for the first bad
    cell, if there is one."""
    return run_round(batch, task, n_tasks, n_scratch, n_threads)


cdef void record_ladder(const Batch* batch, Py_ssize_t i, const Ladder* ladder) noexcept nogil:
    cdef Expansion expansion = constant_alone()
    if ladder.stage == Stage.SOLVED:
        record(&batch.results, batch.model, i, &ladder.estimate, &ladder.design, &expansion, 0, 1)
    else:
        leave_blank(&batch.results, batch.model, i, 0, 0)


cdef void climb_each(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef Batch* batch = <Batch*>job
    cdef Worker* worker = &batch.workers[thread]
    cdef Ladder* ladder = &worker.ladder
    cdef Panel[3] panels
    cdef Py_ssize_t i, first = task * batch.per_task
    for i in range(first, first if batch.halted else min(first + batch.per_task, batch.n_fits)):
        if batch.results.rank[i] != UNSOLVED:
            continue
        batch.locate(batch, i, &ladder.design, panels)
        if ladder.design.rows.count > batch.most_rows:
            continue
        start(ladder)
        if climb(ladder) == Stage.BAD_CELL:
            worker.failed, worker.failure, batch.halted = i, ladder.sums.tally, True
            return
        record_ladder(batch, i, ladder)
        carry_on(batch, thread, (ladder.design.rows.count + 100.0) * ladder.design.q**2)
        if ladder.work.watch.raised:
            return


cdef int solve_the_rest(
    Batch* batch, Outputs outputs, Rows rows, Py_ssize_t most_rows, Py_ssize_t total_rows
) except -1:
    """A fit that would keep one thread busy long after the others comes last, and has them all."""
    cdef Py_ssize_t n = batch.n_fits, q = batch.design.q
    batch.per_task = BATCH_TASK_CELLS // ((total_rows // n + 64) * q) + 1
    batch.most_rows = min(
        most_rows, max(4 * THREADED_CELLS // q, total_rows // (4 * thread_limit()))
    )
    failure = run_ladders(batch, climb_each, (n - 1) // batch.per_task + 1, 0)
    if most_rows > batch.most_rows and not failure:
        batch.most_rows, batch.per_task = most_rows, n
        failure = run_ladders(batch, climb_each, 1, 0, thread_limit())
    if failure:
        try:
            rows.refuse(*failure[1:])
        except ValueError as error:
            outputs.blame(failure[0], error)
    return 0
