"""Many targets on one factor: form Q once, then share out the targets in bands."""

cimport numpy as cnp
from libc.math cimport fabs, ldexp, sqrt
from libc.string cimport memcpy, memset

from ..base cimport (
    ALWAYS_REFINED, LEAST_BANDS, MANY_TARGETS, MAX_LANES, STRIP_ROWS, TARGETS_PER_TERM, TASK_CELLS,
    WIDEST_BAND, Arena, Planes, clear, dd, dd_neg, dd_of, get, interrupted, offset, padded,
    propagate, put, round_up, run_tasks, take, take_planes,
)
from ..base.arrays cimport allocate, blank, cells, is_finite
from ..kernels.dispatch cimport kernels
from ..layout cimport (
    GROUP_ROWS, Block, Cell, Combination, Design, Factor, Tally, entry_of, left_row, right_row,
)
from ..rows.columns cimport Columns
from ..rows.driver cimport Pass, PassKind, Sums, run_once, threads_for
from ..rows.passes cimport gram_error
from .band cimport Band, Plan, solve_band
from .errors cimport EXTENDED_ERROR, judge_factor, suits_float64, unshifted_norm
from .estimate cimport Estimate, reserve_estimate
from .ladder cimport reserve_scratch, reset
from .rank cimport is_plain_alias
from .report cimport Report, report, write_map
from .state cimport Ladder, Method

cnp.import_array()

# Of Qᵀy, as a share of ‖y‖: the roundings of Q, of y, of its pairwise sums and of R⁻¹, if they all
# lean one way, as they can when rows repeat.
cdef double PROJECTION_ERROR = 3.3e-16


cdef struct Job:
    Plan plan
    Band* bands  # one for each thread
    Py_ssize_t task_bands
    Planes inverse_rows  # R⁻ᵀ over the kept columns


cdef bint has_many_targets(Rows rows, Basis basis) except -1:
    """Whether they are one matrix of numbers, and enough to pay for Q."""
    cdef Columns y = rows.targets
    cdef Py_ssize_t k = 0 if y is None else y.table.n_columns, m = rows.inputs.n_rows
    if k < MANY_TARGETS:
        return False
    cdef Design design
    rows.describe(&design)
    basis.describe(&design)
    cdef Py_ssize_t p = design.p
    return (
        (k >= TARGETS_PER_TERM * p or m * p <= ALWAYS_REFINED and k >= 4 * p)
        and 0 < p <= m and y.effects is None
        and len(y.arrays) == 1 and cnp.PyArray_CheckExact(y.arrays[0])
        and not (y.masks and y.masks[0] is not None) and y.table.panels.cell < Cell.LONG_DOUBLE
    )


cdef bint is_settled(const Estimate* estimate, Goal goal) noexcept:
    """Whether no target could change the rank."""
    cdef Py_ssize_t j
    for j in range(estimate.factor.p):
        if not estimate.factor.kept[j]:
            if estimate.factor.whole_rows or not is_plain_alias(estimate, j, goal.policy):
                return False
    return not estimate.doubted


cdef void copy_terms(Estimate* ours, Design* design, Solution terms) noexcept:
    """All but the factor's rows."""
    cdef const Estimate* theirs = &terms.estimate
    cdef Py_ssize_t size = design.p * sizeof(double)
    memcpy(design.scale, terms.design.scale, size)
    memcpy(design.shift, terms.design.shift, size)
    memcpy(ours.norms, theirs.norms, size)
    memcpy(ours.sizes, theirs.sizes, size)
    memcpy(ours.lengths, theirs.lengths, size)
    memcpy(ours.variances, theirs.variances, size)
    ours.constant, ours.level, ours.tally = theirs.constant, theirs.level, theirs.tally
    ours.doubted, ours.n_passes, design.root_scale = False, 1, terms.design.root_scale


cdef void copy_factor(Factor* ours, const Factor* theirs) noexcept:
    cdef Py_ssize_t i, size = ours.p * sizeof(double), whole = padded(ours.p) * sizeof(double)
    for i in range(ours.p):
        memcpy(left_row(ours, i).hi, left_row(theirs, i).hi, size)
        memcpy(right_row(ours, i).hi, right_row(theirs, i).hi, whole)
        memcpy(left_row(ours, i).lo, left_row(theirs, i).lo, size * ours.extended)
        memcpy(right_row(ours, i).lo, right_row(theirs, i).lo, whole * ours.extended)
    memcpy(ours.kept, theirs.kept, size)
    memcpy(ours.noise, theirs.noise, size)
    memcpy(ours.remainders, theirs.remainders, size)
    ours.rank, ours.whole_rows = theirs.rank, False


cdef inline Combination take_map(Arena* arena, Py_ssize_t n_outputs, Py_ssize_t n_terms) noexcept:
    return Combination(take_planes(arena, n_outputs * n_terms), n_terms, n_terms, n_outputs, False)


cdef void reserve_plan(Job* job, Arena* arena) noexcept:
    cdef Plan* plan = &job.plan
    cdef Py_ssize_t m = plan.design.rows.count, p = plan.design.p
    plan.onto_pitch = round_up(m, GROUP_ROWS)
    plan.onto, plan.terms = take(arena, (p + 1) * plan.onto_pitch), take_planes(arena, m * (p + 1))
    plan.inverse, plan.factor = take_map(arena, p, p), take_map(arena, p, p)
    plan.to_unit, plan.to_user = take_map(arena, p, p + 1), take_map(arena, p, p + 1)
    plan.deviations, job.inverse_rows = take(arena, p), take_planes(arena, p * p)
    plan.across.scale, plan.across.shift = take(arena, plan.depth), take(arena, plan.depth)


cdef void reserve_bands(Job* job, Arena* arena, Solution terms, Goal goal, int n_threads) noexcept:
    cdef Band band
    cdef Ladder* ladder = &band.ladder
    cdef Py_ssize_t thread, p = terms.p, pitch = job.plan.width + MAX_LANES
    memset(&band, 0, sizeof(Band))
    job.bands = <Band*>take(arena, n_threads * sizeof(Band) // sizeof(double))
    ladder.design, ladder.goal, band.block.pitch = job.plan.design[0], goal, pitch
    ladder.design.q, ladder.design.targets.n_columns, ladder.design.screen = p + 1, 1, False
    for thread in range(n_threads):
        band.block.root = take_planes(arena, (job.plan.depth + 1) * pitch)
        band.block.z = offset(band.block.root, pitch)
        band.w, band.sums = take_planes(arena, (p + 1) * pitch), take_planes(arena, (p + 1) * pitch)
        band.mapped, band.peaks = take(arena, p * pitch), take(arena, pitch)
        band.squares, band.missed = take(arena, pitch), take(arena, pitch)
        band.zeros = take(arena, pitch)
        reserve_estimate(&ladder.estimate, arena, &ladder.design, False)
        reserve_scratch(ladder, arena, 1)
        if job.bands:
            memset(band.zeros, 0, pitch * sizeof(double))
            copy_terms(&ladder.estimate, &ladder.design, terms)
            reset(ladder)
            ladder.estimate.factor, ladder.design.scale[p] = terms.estimate.factor, 1
            ladder.work.watch.enabled, ladder.gram_error = thread == 0, gram_error(&ladder.design)
            judge_factor(ladder)
            job.bands[thread] = band


cdef void fold_terms(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil:
    cdef const Job* job = <const Job*>scan.context
    cdef const Plan* plan = &job.plan
    cdef Py_ssize_t i, j, row, p = scan.design.p, pitch = block.pitch
    cdef Planes q = offset(block.spare, pitch)
    cdef Combination inverse = Combination(job.inverse_rows, p, p, p, False)
    cdef double* onto = <double*>plan.onto
    cdef double weight, peak
    kernels.fill(scan.design, block, True, tally)
    clear(q, p * pitch)
    kernels.subtract(block, &inverse, q)
    for i in range(block.rows.count):
        row, peak = block.rows.first + i, 0
        weight = block.spare.hi[i] if scan.design.weights.n_columns else 1
        for j in range(p):
            put(plan.terms, row * (p + 1) + j, get(block.z, j * pitch + i))
            if plan.estimate.factor.kept[j]:
                peak = max(peak, fabs(block.z.hi[j * pitch + i]) / plan.estimate.norms[j])
            onto[j * plan.onto_pitch + row] = -weight * q.hi[j * pitch + i]
        put(plan.terms, row * (p + 1) + p, dd_of(peak))
        onto[p * plan.onto_pitch + row] = weight


cdef int form_q(Job* job, const Factor* factor) except -1:
    cdef Plan* plan = &job.plan
    cdef Design design = plan.design[0]
    cdef Py_ssize_t i, j, p = design.p, m = design.rows.count
    cdef dd entry
    cdef Sums nothing
    for i in range(p):
        for j in range(p):
            entry = get(right_row(factor, i), j) if j <= i and factor.kept[i] else dd_of(0)
            put(job.inverse_rows, i * p + j, entry)
            plan.inverse.values.hi[j * p + i] = entry.hi
            entry = entry_of(factor, i, j) if j >= i else dd_of(0)
            put(plan.factor.values, i * p + j, dd_neg(entry))
    for j in range(p + 1):
        memset(<double*>plan.onto + j * plan.onto_pitch + m, 0, (plan.onto_pitch - m) * 8)
    design.targets.n_panels = design.targets.n_columns = design.targets.two_words = 0
    design.q, design.weights_apart, design.screen = p, True, False
    cdef Pass scan = Pass(&design, fold_terms, job, PassKind.EXTENDED, 0, 12.0 * p * p)
    return run_once(&scan, &nothing, p + 1)


cdef void inspect_terms(Plan* plan) noexcept:
    """Find whether they have low words, and whether their constant is exactly 1."""
    cdef Py_ssize_t i, m = plan.design.rows.count, pitch = plan.design.p + 1
    cdef Py_ssize_t constant = plan.estimate.constant
    cdef bint is_ones = constant >= 0 and plan.estimate.factor.kept[constant]
    for i in range(m if is_ones else 0):
        is_ones &= plan.terms.hi[i * pitch + constant] == 1
    plan.ones, plan.has_low_terms = constant if is_ones else -1, False
    for i in range(m * pitch):
        plan.has_low_terms |= plan.terms.lo[i] != 0


cdef void form_maps(Plan* plan, Ladder* ladder) noexcept:
    """The ladder lends its scratch, and its one target stands for any."""
    cdef const Design* design = plan.design
    cdef const double* sizes = plan.estimate.sizes
    cdef Py_ssize_t i, j, p = design.p
    cdef double* to_unit = plan.to_unit.values.hi
    cdef double* to_user = plan.to_user.values.hi
    cdef double* rows = plan.to_user.values.lo
    cdef int* exponents = <int*>ladder.step.hi
    cdef double amplification = 0, error = PROJECTION_ERROR + EXTENDED_ERROR * ladder.inverse_trace
    cdef double entry
    cdef bint is_in_range = True
    memset(to_unit, 0, p * (p + 1) * sizeof(double))
    memset(rows, 0, p * p * sizeof(double))
    write_map(design, &plan.expansion, rows, exponents)
    for i in range(p):
        for j in range(p):
            entry = ldexp(rows[i * p + j] if i < design.first_raw else i == j, exponents[i])
            to_user[i * (p + 1) + j] = entry
            is_in_range &= abs(entry) < 1e100 and abs(exponents[i]) < 300
        to_user[i * (p + 1) + p] = i < design.intercept
        to_unit[i], to_unit[i * (p + 2)] = -design.shift[i] * sizes[0], sizes[i]
        if plan.estimate.factor.kept[i]:
            entry = unshifted_norm(ladder, right_row(&ladder.estimate.factor, i).hi, 0)
            amplification += entry * entry
    if plan.ones >= 0:
        to_unit[plan.ones * (p + 1) + p] = sizes[plan.ones]
    plan.coef_error, plan.rss_error = error * sqrt(amplification), error * (1 + 2 * sqrt(p))
    if not is_in_range:
        plan.to_user.values.hi = NULL
    cdef Report unit = Report(ladder.step.hi, <double*>plan.deviations, NULL, NULL, 1, 0)
    clear(ladder.estimate.coef.values, p)
    ladder.estimate.rss[0] = design.rows.count - plan.estimate.factor.rank
    ladder.design.shift[p] = ladder.estimate.sizes[p] = 0
    report(&ladder.estimate, &ladder.design, &plan.expansion, &unit, NULL)


cdef void solve_bands(void* context, Py_ssize_t task, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Plan* plan = &job.plan
    cdef Band* band = job.bands + thread
    cdef Py_ssize_t index, k = plan.design.q - plan.design.p
    cdef double cost = plan.width * plan.design.rows.count * (plan.design.p + 16.0)
    for index in range(task * job.task_bands, (task + 1) * job.task_bands):
        band.first, band.count = index * plan.width, min(plan.width, k - index * plan.width)
        if band.count <= 0 or plan.abandoned:
            return
        solve_band(plan, band)
        if interrupted(&band.ladder.work.watch, thread, cost):
            plan.abandoned = True


cdef Solution solve_targets(Solution terms, Rows rows, Goal goal):
    """Given the extended factor of the terms alone. None if the ladder must see all the targets:
    to settle the rank, to leave rows out, to scale a target, or to name a bad cell."""
    cdef Solution solution = Solution.__new__(Solution)
    cdef Job job
    cdef Plan* plan = &job.plan
    cdef Arena arena = Arena(NULL, 0)
    cdef Py_ssize_t j, p = terms.p, k = rows.targets.table.n_columns, m = rows.targets.n_rows
    if terms.n_obs < m or not is_settled(&terms.estimate, goal):
        return None
    plan.design, plan.effects = &solution.design, &solution.estimate.factor
    rows.describe(plan.design)
    terms.basis.describe(plan.design)
    solution.reserve(terms.basis, plan.design, &solution.estimate)
    copy_terms(&solution.estimate, plan.design, terms)
    plan.estimate = solution.estimate
    plan.estimate.factor = terms.estimate.factor

    cdef Rows transposed = Rows.__new__(
        Rows, Columns.__new__(Columns, "y", (rows.targets.arrays[0].T,)), None, None, False
    )
    transposed.describe(&plan.across)
    plan.targets, plan.abandoned = plan.design.targets.panels, False
    plan.in_place = (
        plan.targets.plain and plan.targets.cell == Cell.FLOAT64 and plan.targets.column_stride == 8
    )
    plan.width, plan.depth = STRIP_ROWS, 8 * GROUP_ROWS
    if abs(plan.targets.column_stride) < abs(plan.targets.row_stride):
        plan.width = round_up(k // round_up(k // WIDEST_BAND + 1, LEAST_BANDS) + 1, STRIP_ROWS)
        plan.depth = GROUP_ROWS
    job.task_bands = TASK_CELLS // (plan.width * m) + 1
    cdef int n_threads = threads_for(plan.design)
    for _ in range(2):
        _memory = allocate(&arena) if arena.used else None
        reserve_plan(&job, &arena)
        reserve_bands(&job, &arena, terms, goal, n_threads)
    for j in range(plan.depth):
        plan.across.scale[j], plan.across.shift[j] = 1, 0

    cdef Ladder* ladder = &job.bands.ladder
    if goal.method == Method.CHOLESKY and (terms.deficient or not suits_float64(ladder)):
        return None
    solution.estimate.factor.extended = goal.method == Method.QR or not suits_float64(ladder)
    _table = terms.basis.expand(&plan.expansion)
    form_q(&job, &terms.estimate.factor)
    inspect_terms(plan)
    form_maps(plan, ladder)
    cdef cnp.ndarray coef = blank(p, k), errors = blank(p, k)
    plan.out = Report(cells(coef), cells(errors), NULL, NULL, k, 1)
    with nogil:
        run_tasks(solve_bands, &job, (k - 1) // (plan.width * job.task_bands) + 1, n_threads)
    propagate(&ladder.work.watch)
    if plan.abandoned:
        return None
    copy_factor(&solution.estimate.factor, &terms.estimate.factor)
    cnp.PyArray_CLEARFLAGS(coef, cnp.NPY_ARRAY_WRITEABLE)
    cnp.PyArray_CLEARFLAGS(errors, cnp.NPY_ARRAY_WRITEABLE)
    solution.reported = coef, errors, plan.to_user.values.hi != NULL or is_finite(coef)
    solution.publish()
    return solution
