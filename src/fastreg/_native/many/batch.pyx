"""Many small fits: one ladder for each thread, and no Python work for each fit."""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN, isinf

from ..base.arena cimport Arena, take
from ..base.doubledouble cimport dd, dd_add, dd_mul, dd_of, two_sum
from ..base.pool cimport interrupted, propagate, run_tasks, thread_limit
from ..base.simd cimport v_prefetch
from ..base.tuning cimport BATCH_TASK_CELLS, LAYER_BYTES
from ..layout.factor cimport Factor
from ..layout.panels cimport Panel, Panels, Span
from ..rows.basis cimport Basis
from ..rows.columns cimport Rows
from ..rows.driver cimport allocate
from ..solve.estimate cimport Report, explained, report_linear, reserve_estimate
from ..solve.ladder cimport Stage, climb, default_goal, reserve_scratch, start
from ..solve.rank cimport has_tiny_column, is_suspect

cnp.import_array()


def new_results(Py_ssize_t n_fits, Py_ssize_t p):
    shapes = {
        "coef": (n_fits, p), "stderr": (n_fits, p), "rss": n_fits, "r2": n_fits, "rest": n_fits
    }
    counts = {name: np.empty(n_fits, np.intp) for name in ("n_obs", "rank")}
    arrays = {name: np.empty(shape) for name, shape in shapes.items()}
    return arrays | counts | {"suspects": np.zeros(p, bool)}


cdef inline void* data(dict arrays, str name) noexcept:
    return (<cnp.ndarray>arrays[name]).data


cdef Results results_in(dict arrays) noexcept:
    return Results(
        <double*>data(arrays, "coef"), <double*>data(arrays, "stderr"),
        <double*>data(arrays, "rss"),
        <double*>data(arrays, "r2"), <double*>data(arrays, "rest"),
        <Py_ssize_t*>data(arrays, "n_obs"), <Py_ssize_t*>data(arrays, "rank"),
        <char*>data(arrays, "suspects"),
    )


cdef void leave_blank(
    Results* results, Py_ssize_t i, Py_ssize_t p, Py_ssize_t n_obs, Py_ssize_t rank
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(i * p, (i + 1) * p):
        results.coef[j] = results.errors[j] = NAN
    results.rss[i] = results.r2[i] = results.rest[i] = NAN
    results.n_obs[i], results.rank[i] = n_obs, rank


cdef void record(Results* results, Py_ssize_t i, const Ladder* ladder) noexcept nogil:
    """Store the ladder's targets as fits i, i + 1, …."""
    cdef Py_ssize_t t, j, p = ladder.design.p, k = ladder.design.q - p
    cdef const Factor* factor = &ladder.estimate.factor
    cdef bint solved = ladder.stage == Stage.SOLVED
    cdef Py_ssize_t n_obs = ladder.estimate.tally.n_obs if solved else 0
    cdef Py_ssize_t rank = factor.rank if solved else 0
    cdef double gain
    if rank < p:
        for t in range(k):
            leave_blank(results, i + t, p, n_obs, rank)
        return
    report_linear(&ladder.estimate, &ladder.design, Report(
        results.coef + i * p, results.errors + i * p, results.rss + i, results.rest + i, 1, p
    ))
    for j in range(p if has_tiny_column(&ladder.estimate, &ladder.design) else 0):
        if is_suspect(&ladder.estimate, &ladder.design, j):
            results.suspects[j] = True
    for t in range(k):
        gain = explained(&ladder.estimate, t)
        results.r2[i + t] = gain / (gain + ladder.estimate.rss[t])
        results.n_obs[i + t], results.rank[i + t] = n_obs, rank
        for j in range(p):
            if isinf(results.coef[(i + t) * p + j]):
                leave_blank(results, i + t, p, n_obs, 0)


cdef bint carry_on(Batch* batch, int thread, double cost) noexcept nogil:
    """Look for Ctrl-C, and pass it on to the other threads, whose own fits may be long."""
    if not interrupted(&batch.solvers[thread].ladder.work.watch, thread, cost):
        return True
    for thread in range(batch.n_solvers):
        batch.solvers[thread].ladder.work.watch.raised = True
    batch.halted = True
    return False


cdef void reserve_solvers(
    Batch* batch, Arena* arena, const Design* design, int n_threads, Py_ssize_t n_scratch
) noexcept:
    cdef Solver solver
    cdef int thread
    batch.solvers = <Solver*>take(arena, n_threads * sizeof(Solver) // sizeof(double))
    solver.ladder.design, solver.ladder.goal, solver.failed = design[0], default_goal(), -1
    for thread in range(n_threads):
        reserve_estimate(&solver.ladder.estimate, arena, &solver.ladder.design)
        reserve_scratch(&solver.ladder, arena, 1)
        solver.ladder.work.watch.enabled = thread == 0
        solver.scratch = take(arena, n_scratch + 64)  # with a gap, lest threads share cache lines
        if batch.solvers:
            batch.solvers[thread] = solver


cdef object run_batch(
    Batch* batch, const Design* design, Task task, Py_ssize_t n_tasks, Py_ssize_t n_scratch
):
    """Run the tasks on fits of up to design.rows.count rows. Return (fit, fault, row, column)
    for the first bad cell, if there is one."""
    cdef Arena arena = Arena(NULL, 0)
    cdef int thread, n_threads = max(min(thread_limit(), n_tasks), 1)
    cdef const Solver* solver
    reserve_solvers(batch, &arena, design, n_threads, n_scratch)
    _memory = allocate(&arena)
    reserve_solvers(batch, &arena, design, n_threads, n_scratch)
    batch.halted, batch.n_solvers = False, n_threads
    with nogil:
        run_tasks(task, batch, n_tasks, n_threads)
    propagate(&batch.solvers[0].ladder.work.watch)
    failures = []
    for thread in range(n_threads):
        solver = &batch.solvers[thread]
        if solver.failed >= 0:
            failures.append(
                (solver.failed, solver.failure.fault, solver.failure.row, solver.failure.column)
            )
    return min(failures, default=None)


cdef inline bint fit_one(Batch* batch, int thread, Py_ssize_t i) noexcept nogil:
    """Solve the solver's design as fit i, and say whether to go on."""
    cdef Solver* solver = &batch.solvers[thread]
    start(&solver.ladder)
    if climb(&solver.ladder) == Stage.BAD_CELL:
        solver.failed, solver.failure, batch.halted = i, solver.ladder.sums.tally, True
        return False
    record(&batch.results, i, &solver.ladder)
    return carry_on(
        batch, thread, (solver.ladder.design.rows.count + 100.0) * solver.ladder.design.q**2
    )


cdef struct Stack:
    Design first
    Py_ssize_t strides[3]  # between fits, of the inputs, targets and weights; 0 if shared
    Py_ssize_t mask_strides[3]
    Py_ssize_t per_task


cdef inline void move(
    Panels* table, const Panels* first, Panel* panel, Py_ssize_t distance, Py_ssize_t mask_distance
) noexcept nogil:
    """Point a table at another layer of a stacked array, which is one panel."""
    table.panels = first.panels
    if distance or mask_distance:
        panel[0], table.panels = first.panels[0], panel
        panel.data += distance
        if panel.mask:
            panel.mask += mask_distance


cdef inline void fetch(const Panel* panel, Py_ssize_t stride) noexcept nogil:
    """Prefetch the next layer of a stack of small ones."""
    cdef Py_ssize_t line
    for line in range(0, stride if stride <= LAYER_BYTES else 0, 64):
        v_prefetch(panel.data + stride + line)


cdef void fit_stack(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef Batch* batch = <Batch*>job
    cdef const Stack* stack = <const Stack*>batch.context
    cdef Design* design = &batch.solvers[thread].ladder.design
    cdef Panel[3] panels
    cdef Py_ssize_t i, j, k = design.q - design.p
    if batch.halted:
        return
    for j in range(task * stack.per_task, min((task + 1) * stack.per_task, batch.n_fits // k)):
        i = j * k
        move(
            &design.inputs, &stack.first.inputs, &panels[0], i * stack.strides[0],
            i * stack.mask_strides[0]
        )
        move(
            &design.targets, &stack.first.targets, &panels[1], i * stack.strides[1],
            i * stack.mask_strides[1]
        )
        move(
            &design.weights, &stack.first.weights, &panels[2], i * stack.strides[2],
            i * stack.mask_strides[2]
        )
        if i + k < batch.n_fits:
            fetch(design.inputs.panels, stack.strides[0])
            fetch(design.targets.panels, stack.strides[1])
        if not fit_one(batch, thread, i):
            return


def solve_stack(Rows first not None, bint intercept, strides, mask_strides, dict results not None):
    """Fit the problems whose arrays lie at multiples of these strides from the first one's.
    If that has k targets, they are k fits, and the count must be a multiple of k."""
    cdef Design design
    cdef Stack stack
    cdef Batch batch
    first.describe(&design)
    Basis(intercept).describe(&design)
    for a in range(3):
        stack.strides[a] = strides[a] if a < len(strides) else 0
        stack.mask_strides[a] = mask_strides[a] if a < len(strides) else 0
    stack.first = design
    stack.per_task = BATCH_TASK_CELLS // ((design.rows.count + 32) * design.q) + 1
    batch.results, batch.n_fits, batch.context = results_in(results), len(results["rss"]), &stack
    cdef Py_ssize_t n_solves = batch.n_fits // (design.q - design.p)
    return run_batch(
        &batch, &design, fit_stack, (n_solves + stack.per_task - 1) // stack.per_task, 0
    )


cdef struct Groups:
    const Py_ssize_t* order
    const Py_ssize_t* starts
    Py_ssize_t per_task


cdef void fit_groups(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef Batch* batch = <Batch*>job
    cdef const Groups* groups = <const Groups*>batch.context
    cdef Py_ssize_t i
    for i in range(task * groups.per_task, min((task + 1) * groups.per_task, batch.n_fits)):
        batch.solvers[thread].ladder.design.rows = Span(
            groups.starts[i], groups.starts[i + 1] - groups.starts[i], 1, groups.order
        )
        if batch.halted or not fit_one(batch, thread, i):
            return


def solve_groups(
    Rows rows not None, bint intercept, cnp.ndarray codes not None, Py_ssize_t n_codes
):
    """Fit the rows of each code that occurs, in rising order; a negative one leaves its row out.
    Return the results, those codes, and the first row of each."""
    cdef Design design
    cdef Batch batch
    rows.describe(&design)
    Basis(intercept).describe(&design)
    cdef const Py_ssize_t* code = <const Py_ssize_t*>codes.data
    cdef cnp.ndarray counts = np.zeros(n_codes, np.intp)
    cdef Py_ssize_t* cursor
    cdef Py_ssize_t i
    with nogil:
        for i in range(design.rows.count):
            if code[i] >= 0:
                (<Py_ssize_t*>counts.data)[code[i]] += 1
    cdef cnp.ndarray cursors = counts.cumsum() - counts, order = np.empty(counts.sum(), np.intp)
    cdef cnp.ndarray starts = np.append(cursors[counts > 0], len(order))
    with nogil:
        for i in range(design.rows.count):  # a counting sort, which is stable
            if code[i] >= 0:
                cursor = <Py_ssize_t*>cursors.data + code[i]
                (<Py_ssize_t*>order.data)[cursor[0]] = i
                cursor[0] += 1
    results = new_results(len(starts) - 1, design.p)
    batch.results, batch.n_fits = results_in(results), len(starts) - 1
    cdef Groups groups = Groups(
        <Py_ssize_t*>order.data, <Py_ssize_t*>starts.data,
        BATCH_TASK_CELLS // ((design.rows.count // batch.n_fits + 32) * design.q) + 1,
    )
    batch.context, design.rows.count = &groups, counts.max()
    failure = run_batch(&batch, &design, fit_groups, (batch.n_fits - 1) // groups.per_task + 1, 0)
    if failure:
        rows.refuse(*failure[1:])
    return results, counts.nonzero()[0], order[starts[:batch.n_fits]]


def predict_fits(
    const double[:, ::1] coef, const double[::1] rest, const double[:, ::1] x,
    const double[::1] origin, const Py_ssize_t[:, :] fits, const Py_ssize_t[:, :] rows,
):
    """Fit fits[a, b] at origin + x[rows[a, b]], in double-double, where offsets cannot cancel."""
    values = np.empty((fits.shape[0], fits.shape[1]))
    cdef double[:, ::1] out = values
    cdef Py_ssize_t a, b, i, j, first = coef.shape[1] - x.shape[1]
    cdef dd total
    with nogil:
        for a in range(fits.shape[0]):
            for b in range(fits.shape[1]):
                i = fits[a, b]
                total = dd(coef[i, 0] if first else 0, rest[i])
                for j in range(x.shape[1]):
                    total = dd_add(
                        total, product_of(coef[i, first + j], two_sum(origin[j], x[rows[a, b], j]))
                    )
                out[a, b] = total.hi
    return values


cdef inline dd product_of(double a, dd b) noexcept nogil:
    """Beyond 1e300 the halves of Dekker's product overflow, so there it is rounded."""
    cdef dd product = dd_mul(dd_of(a), b)
    return product if product.hi == product.hi else dd_of(a * b.hi)
