"""Fits within bounds and constraints, from the ladder's sums.

The ladder makes the Gram matrix, and active_set.pyx finds each target's optimum on it. If the error
estimate then misses the goal, the ladder's gradient pass makes the RSS and its gradient exact at
that point, and the search is repeated about it. So refinement may still change the active set.
"""

from libc.limits cimport INT_MIN
from libc.math cimport INFINITY, NAN, fabs, hypot, ilogb, isfinite, ldexp, sqrt
from libc.string cimport memcpy, memset

from ..base cimport (
    ALWAYS_REFINED, BATCH_TASK_CELLS, MAX_LANES, clear, dd, dd_of, dd_sub, get, interrupted, offset,
    padded, put, run_tasks, take, take_planes, two_product,
)
from ..layout cimport Combination, Design, diagonal, gram_size, symmetric
from ..rows.driver cimport Pass, run
from ..rows.passes cimport gradient_pass, triple_gradient
from .active_set cimport minimise, reserve_search
from .errors cimport (
    EXTENDED_ERROR, STATISTIC_TOLERANCE, TOLERANCE, scaled_norm, unshifted_blur, unshifted_norm,
)
from .ladder cimport Method, Stage
from .refine cimport can_be_quick, quick_gradient
from .report cimport Report, report_targets
from .state cimport has_extended_sums
from .working_set cimport DRIFT, Hold, WorkingSet, add_times, direction, dot

cdef double THOROUGH_TOLERANCE = 1e-24  # so that a small fit's lesser coefficients are right too
cdef int MAX_REFINEMENTS = 6  # each gains three digits or more
# Of a float64 direction: one leaves the variances 8 digits, and the other each Newton step 3.
cdef double CURVATURE_FOR_VARIANCES = 1e-6, CURVATURE_FOR_STEPS = 1e-12


cdef void aim_at_sums(Ladder* ladder, Py_ssize_t n_rows, Job* job) noexcept nogil:
    """Small and squat problems go straight to double-double, which they would likely need. With no
    covariance to find, a float64 factor serves a far larger κ."""
    cdef Py_ssize_t n = ladder.design.inputs.n_columns
    job.ladder, job.has_rows = ladder, True
    ladder.goal.sums_only = ladder.goal.keeps_rows = True
    if n_rows * n <= ALWAYS_REFINED or n_rows <= (2 * n if ladder.goal.covariance else n):
        ladder.goal.method = Method.QR


cdef void take_sums(Job* job) noexcept nogil:
    """Note how good the sums of the ladder's climb are."""
    cdef Ladder* ladder = job.ladder
    job.gram_error, job.amplification = EXTENDED_ERROR, 0
    if has_extended_sums(ladder):
        return
    job.gram_error, job.amplification = ladder.gram_error, ladder.amplification
    memset(ladder.sums.values.lo, 0, gram_size(ladder.design.p, ladder.design.q) * 8)


cdef inline Py_ssize_t targets_per_task(const Design* design) noexcept nogil:
    return BATCH_TASK_CELLS // (16 * design.p * design.p + 64) + 1


cdef void reserve_job(Job* job, Arena* arena, int n_threads) noexcept nogil:
    cdef const Design* design = &job.ladder.design
    cdef Py_ssize_t p = design.p, k = design.q - p, pitch = padded(p), n_rows = job.region.n_rows
    cdef Py_ssize_t n_sums = k * padded(p + 1) + MAX_LANES
    cdef Search search
    cdef WorkingSet* ws = &search.ws
    cdef int thread
    job.n_threads = min(n_threads, (k - 1) // targets_per_task(design) + 1)
    job.estimate.coef = Combination(take_planes(arena, k * pitch), pitch, p, k, False)
    job.estimate.rss, job.n_free = take(arena, k), <Py_ssize_t*>take(arena, k)
    job.endings, job.wanted = <char*>take(arena, k // 8 + 1), <char*>take(arena, k // 8 + 1)
    job.gradients.values, job.gradients.carry = take_planes(arena, n_sums), take(arena, n_sums)
    job.map = take_planes(arena, design.first_raw * pitch)
    job.row_powers = <int*>take(arena, n_rows)
    job.searches = <Search*>take(arena, job.n_threads * sizeof(Search) // 8 + 1)
    ws.p, ws.n, ws.pitch, ws.n_combined = p, p + n_rows, pitch, design.first_raw
    search.gram, ws.normals = take_planes(arena, p * pitch), take_planes(arena, n_rows * pitch)
    ws.lengths, ws.spans, ws.given = take(arena, p), take(arena, ws.n), take(arena, n_rows * pitch)
    ws.map = take_planes(arena, design.first_raw * pitch) if job.region.low_words else job.map
    for thread in range(job.n_threads):
        search.thread = thread
        take(arena, 64)  # lest threads share cache lines
        reserve_search(&search, arena)
        if job.searches:
            job.searches[thread] = search


# From the user's units to Z's


cdef void write_exact_map(const Design* design, const Expansion* table, Planes out) noexcept nogil:
    """As report.pyx's `write_map`, in double-double. No table leaves derived terms unmapped."""
    cdef Py_ssize_t i, j, pitch = padded(design.p), skipped = not design.intercept
    clear(out, design.first_raw * pitch)
    for i in range(design.first_raw):
        out.hi[i * pitch + i] = 1
        for j in range(i, design.first_raw if table else i):
            put(out, i * pitch + j, get(table.rows, (i + skipped) * table.n + skipped + j))
    for j in range(design.first_raw, design.p if design.intercept else 0):
        out.hi[j] = -design.shift[j]


cdef inline int power_of(const Design* design, const Expansion* table, Py_ssize_t j) noexcept nogil:
    """The power of two that goes with term j's row of the map."""
    if j >= design.first_raw:
        return 0 if design.scale[j] == 1 else ilogb(design.scale[j])
    return table.exponents[j + 1 - design.intercept] if table else 0


cdef inline double shifted_by(double value, int power) noexcept nogil:
    return ldexp(value, power) if power else value


cdef void describe_columns(Job* job) noexcept nogil:
    """The Gram matrix, and a length for each column: for one of zeros, the least of the others."""
    cdef const Ladder* ladder = job.ladder
    cdef const double* norms = ladder.estimate.norms
    cdef Search* search = job.searches
    cdef Py_ssize_t i, j, p = ladder.design.p, q = ladder.design.q, pitch = search.ws.pitch
    cdef double least = INFINITY
    clear(search.gram, p * pitch)
    for i in range(p):
        least = min(least, norms[i] or INFINITY)
        for j in range(p):
            put(search.gram, i * pitch + j, get(ladder.sums.values, symmetric(q, i, j)))
    for j in range(p):
        search.ws.lengths[j] = norms[j] or (least if isfinite(least) else 1)
        search.ws.spans[j] = 1 / search.ws.lengths[j]


cdef void describe_rows(Job* job) noexcept nogil:
    """Each normal is row · map, brought to about unit size."""
    cdef const Design* design = &job.ladder.design
    cdef const double* rests = job.region.low_words
    cdef const Expansion* table = NULL if rests else &job.expansion
    cdef WorkingSet* ws = &job.searches.ws
    cdef Py_ssize_t r, j, p = design.p
    cdef const double* row
    cdef Planes normal
    cdef dd entry
    cdef int top, power
    write_exact_map(design, table, ws.map)
    for r in range(job.region.n_rows):
        row, normal, top = job.region.rows + r * p, offset(ws.normals, r * ws.pitch), INT_MIN
        for j in range(p):
            top = max(top, ilogb(row[j]) + power_of(design, table, j)) if row[j] else top
        job.row_powers[r], ws.spans[p + r] = 0 if top == INT_MIN else top, 0
        clear(normal, ws.pitch)
        for j in range(p - 1, -1, -1):
            power = power_of(design, table, j) - job.row_powers[r]
            entry = dd(ldexp(row[j], power), 0 if table else ldexp(rests[r * p + j], power))
            ws.given[r * ws.pitch + j] = fabs(entry.hi)
            if j < design.first_raw:
                add_times(normal, entry, offset(ws.map, j * ws.pitch), p, True)
            else:
                put(normal, j, entry)
        for j in range(p):
            ws.spans[p + r] += fabs(normal.hi[j]) * ws.spans[j]


cdef inline dd limit_of(double value, int power, dd level) noexcept nogil:
    value = shifted_by(value, power)
    return dd_sub(dd_of(value), level) if level.hi and isfinite(value) else dd_of(value)


cdef void describe_target(const Job* job, Search* search, Py_ssize_t t) noexcept nogil:
    """Its limits; and its anchor, which is 0 until a gradient pass gives a better one."""
    cdef const Ladder* ladder = job.ladder
    cdef const Design* design = &ladder.design
    cdef WorkingSet* ws = &search.ws
    cdef Py_ssize_t c, j, p = design.p, q = design.q
    cdef Planes sums = ladder.sums.values, known = offset(job.gradients.values, t * padded(p + 1))
    cdef int power, unit = power_of(design, NULL, p + t)
    cdef dd level
    ws.level, search.target_norm = design.shift[p + t], ladder.estimate.norms[p + t]
    for c in range(ws.n):
        power, level = power_of(design, NULL, c) if c < p else job.row_powers[c - p], dd_of(0)
        if c >= p and design.intercept:
            level = two_product(ldexp(job.region.rows[(c - p) * p], -power), ws.level)
        put(ws.low, c, limit_of(job.region.low[c], unit - power, level))
        put(ws.high, c, limit_of(job.region.high[c], unit - power, level))
    clear(search.anchor, ws.pitch)
    clear(search.anchor_gradient, ws.pitch)
    search.anchor_rss = get(known, p) if job.is_anchored else get(sums, diagonal(p, q, p + t))
    for j in range(p):
        if job.is_anchored:
            put(search.anchor, j, get(job.estimate.coef.values, t * ws.pitch + j))
            put(search.anchor_gradient, j, get(known, j))
        else:
            put(search.anchor_gradient, j, get(sums, j * q + p + t))


# And back


cdef Stage judge(Job* job, const Search* search, Py_ssize_t t) noexcept nogil:
    """Record target t's RSS, and say which pass it needs. An error e in each normal equation moves
    w by DDᵀe."""
    cdef const WorkingSet* ws = &search.ws
    cdef Py_ssize_t i, p = ws.p
    cdef double gain = job.amplification, trace = 0, unshifted_trace = 0, rss = max(search.rss, 0)
    cdef double reach = search.target_norm + scaled_norm(ws.w.hi, search.norms, p)
    cdef double size = scaled_norm(search.moved.hi, search.norms, p) if job.is_anchored else reach
    cdef double blurred = EXTENDED_ERROR * reach * job.blur
    cdef double rss_error = job.gram_error * size * size + blurred * (2 * sqrt(rss) + blurred)
    cdef double allowed = (THOROUGH_TOLERANCE if job.thorough else TOLERANCE) * (
        unshifted_norm(job.ladder, ws.w.hi, ws.level) + 1e-15 * search.target_norm
    )
    for i in range(0 if gain else ws.n_free):
        trace += scaled_norm(direction(ws, i).hi, search.norms, p) ** 2
        unshifted_trace += unshifted_norm(job.ladder, direction(ws, i).hi, 0) ** 2
    gain = gain or sqrt(trace * unshifted_trace)
    if (
        ws.n_free == search.n_obs or rss + rss_error <= (10 * EXTENDED_ERROR * reach) ** 2
        or not job.has_rows and rss <= rss_error
    ):
        rss = rss_error = 0
    job.estimate.rss[t] = rss
    if (job.gram_error * size + blurred) * gain <= allowed and (
        rss_error <= STATISTIC_TOLERANCE * rss
    ):
        return Stage.SOLVED
    if EXTENDED_ERROR / 4 * sqrt(rss) * gain > allowed * (1e4 if job.thorough else 1):
        return Stage.TRIPLE_GRADIENT
    return Stage.GRADIENT


cdef void write_axes(const Job* job, const Search* search, Py_ssize_t t) noexcept nogil:
    """The free directions, and the standard errors that they give. A term that the held rows fix
    has only drift in them, which stands for 0."""
    cdef const Design* design = &job.ladder.design
    cdef const WorkingSet* ws = &search.ws
    cdef Py_ssize_t i, j, p = ws.p, df = search.n_obs - ws.n_free
    cdef Planes row
    cdef double value, span, total, sigma = sqrt(job.estimate.rss[t] / df) if df > 0 else NAN
    cdef int power
    for i in range(ws.n_free):
        ws.terms[i] = DRIFT * scaled_norm(direction(ws, i).hi, ws.lengths, p) if ws.n > p else 0
    for j in range(p):
        power = power_of(design, &job.expansion, j) - power_of(design, NULL, p + t)
        row, total = offset(job.map, j * ws.pitch), 0
        span = scaled_norm(row.hi, ws.spans, p) if j < design.first_raw else ws.spans[j]
        for i in range(ws.n_free):
            value = direction(ws, i).hi[j]
            if job.axes:
                job.axes[(t * p + j) * p + i] = value
            if j < design.first_raw:
                value = dot(row, direction(ws, i), p, True).hi
            value = 0 if fabs(value) <= ws.terms[i] * span else value
            if job.axes:
                job.user_axes[(t * p + j) * p + i] = shifted_by(value, power)
            else:
                total = hypot(total, value)
        for i in range(ws.n_free, p if job.axes else 0):
            job.axes[(t * p + j) * p + i] = job.user_axes[(t * p + j) * p + i] = 0
        if job.errors:
            value = NAN if ws.holds[j] == Hold.PARKED else sigma * total if total else 0
            job.errors[t * p + j] = shifted_by(value, power)


cdef void write_target(Job* job, const Search* search, Py_ssize_t t) noexcept nogil:
    cdef const Design* design = &job.ladder.design
    cdef const WorkingSet* ws = &search.ws
    cdef Py_ssize_t j, p = ws.p
    cdef Report out = Report(job.coef, NULL, NULL, job.intercept_low, 1, p)
    cdef double* coef = job.coef + t * p
    cdef double low, high
    cdef int unit = power_of(design, NULL, p + t)
    job.n_free[t] = ws.n_free
    report_targets(&job.estimate, design, &job.expansion, &out, t, t + 1, NULL)
    for j in range(design.first_raw, p if ws.n > p else 0):  # a row may need what the fit does not
        if fabs(ws.w.hi[j]) * ws.lengths[j] > DRIFT * ws.extent:
            coef[j] = shifted_by(ws.w.hi[j], power_of(design, NULL, j) - unit)
    for j in range(p):
        low, high = job.region.low[j], job.region.high[j]
        coef[j] = (
            low if search.sides[j] == Hold.AT_LOW or coef[j] < low
            else high if search.sides[j] >= Hold.AT_HIGH or coef[j] > high else coef[j]
        )
    if job.axes or job.errors:
        write_axes(job, search, t)


cdef void search_targets(void* context, Py_ssize_t task, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef const Design* design = &job.ladder.design
    cdef const Estimate* estimate = &job.ladder.estimate
    cdef Search search = job.searches[thread]
    cdef Py_ssize_t t, j, p = design.p, n = search.ws.n, count = targets_per_task(design)
    search.norms, search.noise = estimate.norms, estimate.factor.noise
    search.n_obs, search.watch = estimate.tally.n_obs, &job.ladder.work.watch
    search.least_curvature = (
        CURVATURE_FOR_VARIANCES if job.axes or job.errors or job.thorough else CURVATURE_FOR_STEPS
    )
    for t in range(task * count, min((task + 1) * count, design.q - p)):
        if job.wanted[t] == Stage.SOLVED or search.watch.raised:
            continue
        describe_target(job, &search, t)
        job.endings[t] = minimise(&search, job.is_anchored and design.q == p + 1 and n == p)
        if job.sides:
            memcpy(job.sides + t * n, search.sides, n)
        if job.endings[t] != Ending.OPTIMAL:
            return
        for j in range(search.ws.pitch):
            put(job.estimate.coef.values, t * search.ws.pitch + j, get(search.ws.w, j))
        job.wanted[t] = judge(job, &search, t)
        write_target(job, &search, t)
    job.searches[thread] = search
    if task:
        interrupted(search.watch, thread, 64.0 * BATCH_TASK_CELLS)


cdef Ending settle(Job* job) noexcept nogil:
    """Search and refine, until every target meets the goal."""
    cdef Ladder* ladder = job.ladder
    cdef const Design* design = &ladder.design
    cdef Estimate own = job.estimate
    cdef Py_ssize_t t, k = design.q - design.p
    cdef bint needs_pass, needs_triple
    cdef Pass scan
    cdef int count
    job.estimate, job.is_anchored, job.blur = ladder.estimate, False, 0
    job.estimate.coef, job.estimate.rss, job.estimate.constant = own.coef, own.rss, -1
    job.estimate.norms = job.searches.ws.lengths
    memset(job.wanted, Stage.GRAM, k)
    memset(job.endings, Ending.OPTIMAL, k)
    write_exact_map(design, &job.expansion, job.map)
    describe_columns(job)
    describe_rows(job)
    for count in range(MAX_REFINEMENTS + 1):
        if k > targets_per_task(design):
            run_tasks(search_targets, job, (k - 1) // targets_per_task(design) + 1, job.n_threads)
        else:
            search_targets(job, 0, 0)
        if ladder.work.watch.raised:
            return Ending.STOPPED
        needs_pass = needs_triple = False
        for t in range(k):
            if job.endings[t] != Ending.OPTIMAL:
                return <Ending>job.endings[t]
            needs_pass |= job.wanted[t] != Stage.SOLVED
            needs_triple |= job.wanted[t] == Stage.TRIPLE_GRADIENT
        if not (needs_pass and job.has_rows and count < MAX_REFINEMENTS):
            break
        job.blur = 0
        if needs_triple:
            triple_gradient(&ladder.work, design, &job.estimate.coef, &job.gradients)
        elif job.amplification and not (count or job.thorough) and can_be_quick(ladder):
            quick_gradient(ladder, &job.estimate.coef, &job.gradients)
            job.blur = unshifted_blur(ladder)
        else:
            scan = gradient_pass(design, &job.estimate.coef)
            run(&ladder.work, &scan, &job.gradients)
        job.is_anchored = True
    return Ending.OPTIMAL
