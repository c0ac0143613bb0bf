"""A band of many targets, solved side by side as w = R⁻¹Qᵀy.

Q comes from the double-double factor, so rounding costs κ and not κ². If many targets miss the
goal, all are solved again for their double-double residuals. Any that are left go to the ladder.
"""

from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.string cimport memcpy, memset

from ..base cimport clear, dd_add, dd_of, get, offset, put
from ..kernels.dispatch cimport kernels
from ..layout cimport Fitted, Projection, Span, Tally, columns_of, left_row
from .errors cimport EXTENDED_ERROR, STATISTIC_TOLERANCE, TOLERANCE
from .ladder cimport climb, in_range
from .report cimport report_targets
from .state cimport Stage

cdef int MAX_ROUNDS = 3  # enough for an exact fit: w, its low words, and the proof
cdef int ROUND_COST = 8  # a round costs about what the ladder does on this share of the band
cdef double DEDUCTION_ERROR = 1e-31  # of y − Zw for each term, as a share of Σⱼ |wⱼ| · normⱼ


cdef inline Block columns_at(const Band* band, Planes columns) noexcept nogil:
    cdef Block view = band.block
    view.z = columns
    return view


cdef inline void apply(
    const Plan* plan, const Band* band, const Combination* by, Planes columns, double* out
) noexcept nogil:
    cdef Block view = columns_at(band, columns)
    kernels.combine(&plan.across, &view, by, out)


cdef void pack(const Plan* plan, Band* band, Py_ssize_t first, Py_ssize_t n) noexcept nogil:
    """Put n rows of y in the block's columns."""
    cdef Design design = plan.across
    cdef Panel panel = columns_of(design.inputs.panels, first, n)
    cdef Tally ignored
    memset(&ignored, 0, sizeof(Tally))
    design.inputs.panels, design.inputs.n_columns, design.p, design.q = &panel, n, n, n
    kernels.fill(&design, &band.block, False, &ignored)


cdef void choose_shifts(const Plan* plan, Band* band, const Projection* job) noexcept nogil:
    """The mean of four rows, which is exact for a constant target."""
    cdef double* shift = band.w.hi + job.p * job.pitch
    cdef const double* y = job.y
    cdef Py_ssize_t t, step = job.y_pitch * (job.n_rows // 4)
    if plan.ones < 0:
        memset(shift, 0, job.pitch * sizeof(double))
        return
    for t in range(band.count):
        shift[t] = ((y[t] + y[t + step]) + (y[t + 2 * step] + y[t + 3 * step])) / 4


cdef void find_reaches(const Plan* plan, Band* band) noexcept nogil:
    """Leave Σⱼ |wⱼ| · normⱼ in the squares."""
    cdef Py_ssize_t t, j
    cdef double norm
    memset(band.squares, 0, band.block.pitch * sizeof(double))
    for j in range(plan.design.p):
        norm = plan.estimate.norms[j]
        for t in range(band.count):
            band.squares[t] += fabs(band.w.hi[j * band.block.pitch + t]) * norm


cdef void project(const Plan* plan, Band* band, int n_rounds) noexcept nogil:
    """Leave Qᵀz and zᵀz in the sums, for z = y − shift, less Zw after the first round."""
    cdef Py_ssize_t i, first = 0, m = plan.design.rows.count, p = plan.design.p
    cdef Py_ssize_t pitch = band.block.pitch, stride = plan.targets.row_stride // 8
    cdef Fitted fitted = Fitted(plan.terms, band.w, band.squares, plan.has_low_terms, n_rounds > 1)
    cdef Projection job
    clear(band.sums, (p + 1) * pitch)
    memset(band.peaks, 0, pitch * sizeof(double))
    if n_rounds:
        find_reaches(plan, band)
    while first < m:
        job = Projection(
            band.block.z.hi, pitch, 0, min(plan.depth, m - first), band.count,
            band.w.hi + p * pitch, plan.onto + first, plan.onto_pitch, p, band.sums, pitch,
            band.peaks,
        )
        if plan.in_place:
            job.y = <const double*>plan.targets.data + first * stride + band.first
            job.y_pitch, job.ahead = stride, plan.depth * stride
            if first + plan.depth >= m:  # the next band comes next
                job.ahead = plan.width - first * stride
        else:
            pack(plan, band, first, job.n_rows)
        if n_rounds:
            fitted.terms = offset(plan.terms, first * (p + 1))
            kernels.deduct(&job, &fitted, band.block.z.hi)
            job.y, job.y_pitch, job.ahead, job.shift = band.block.z.hi, pitch, 0, band.zeros
        elif not first:
            choose_shifts(plan, band, &job)
        kernels.project(&job)
        first += plan.depth
    for i in range((p + 1) * pitch):
        band.sums.hi[i] += band.sums.lo[i]
    memset(band.sums.lo, 0, p * pitch * sizeof(double))


cdef bint measure_targets(const Plan* plan, Band* band) noexcept nogil:
    """Record each target's frame, as `measure_columns` would. False if one needs a survey."""
    cdef Py_ssize_t t, p = plan.design.p, at = p + band.first, pitch = band.block.pitch
    cdef const double* shift = band.w.hi + p * pitch
    cdef const double* square = band.sums.hi + p * pitch
    cdef double* norms = plan.estimate.norms + at
    cdef double* sizes = plan.estimate.sizes + at
    cdef double* totals = band.squares  # Σ weight · z, which is R's column of ones times Qᵀz
    cdef double weight = plan.estimate.norms[max(plan.ones, 0)] ** 2, size, least = 1, most = 1
    cdef double limit = 2.0**106 if plan.across.inputs.two_words else INFINITY  # held in one word
    cdef Combination ones = Combination(Planes(band.mapped, NULL), 0, plan.ones + 1, 1, False)
    for t in range(ones.n_terms):
        ones.values.hi[t] = left_row(&plan.estimate.factor, t).hi[plan.ones]
    apply(plan, band, &ones, band.sums, totals)
    for t in range(band.count):
        sizes[t] = sqrt(fabs(square[t] + shift[t] * (2 * totals[t] + shift[t] * weight)))
    for t in range(band.count):
        norms[t] = sqrt(square[t]) if plan.design.intercept else sizes[t]
        plan.design.scale[at + t], plan.design.shift[at + t] = 1, shift[t] * plan.design.intercept
    for t in range(band.count):
        size = square[t] if band.peaks[t] else shift[t] ** 2 if shift[t] else 1
        least, most = min(least, size), max(most, size)
        if not (fabs(shift[t]) + band.peaks[t]) ** 2 + 0 * square[t] < limit:
            return False
    return in_range(least) and in_range(most)


cdef void take_steps(const Plan* plan, Band* band, bint is_first) noexcept nogil:
    cdef Py_ssize_t i, n = plan.design.p * band.block.pitch
    apply(plan, band, &plan.inverse, band.sums, band.w.hi if is_first else band.mapped)
    if is_first:
        memset(band.w.lo, 0, (n + band.block.pitch) * sizeof(double))
    for i in range(0 if is_first else n):
        put(band.w, i, dd_add(get(band.w, i), dd_of(band.mapped[i])))


cdef Py_ssize_t judge(const Plan* plan, Band* band) noexcept nogil:
    """Set each RSS, mark the targets that miss the goal, and count those that a round helps."""
    cdef Py_ssize_t t, n_helped = 0, p = plan.design.p
    cdef const double* square = band.sums.hi + p * band.block.pitch
    cdef const double* norms = plan.estimate.norms + p + band.first
    cdef double* rss = plan.estimate.rss + band.first
    cdef double error, least_norm = (plan.coef_error / TOLERANCE) ** 2
    cdef bint interpolates = plan.estimate.factor.rank == plan.design.rows.count
    kernels.square_rows(&band.block, band.sums.hi, p, band.squares)
    for t in range(band.count):
        rss[t] = max(square[t] - band.squares[t], 0)
    apply(plan, band, &plan.to_unit, band.w, band.mapped)
    kernels.square_rows(&band.block, band.mapped, p, band.squares)
    for t in range(band.count):
        error = plan.rss_error * square[t]
        if interpolates or rss[t] + error <= (10 * EXTENDED_ERROR * norms[t]) ** 2:
            rss[t] = error = 0
        band.missed[t] = (
            error > STATISTIC_TOLERANCE * rss[t] or band.squares[t] < least_norm * square[t]
        )
        if band.missed[t] and square[t] > 4 * rss[t]:
            n_helped += 1
    return n_helped


cdef void mark_faint_residuals(const Plan* plan, Band* band) noexcept nogil:
    """Those so near the rounding of y − Zw that the RSS lacks its digits."""
    cdef const double* rss = plan.estimate.rss + band.first
    cdef double least = 2 * plan.design.p * DEDUCTION_ERROR / STATISTIC_TOLERANCE
    cdef Py_ssize_t t
    find_reaches(plan, band)
    for t in range(band.count):
        if 0 < rss[t] < (least * band.squares[t]) ** 2:
            band.missed[t] = True


cdef void absorb_shifts(const Plan* plan, Band* band) noexcept nogil:
    """Without an intercept, a solution has no shift. Add it to the ones' coefficient, and as many
    times their column of R to Qᵀy."""
    cdef Py_ssize_t t, p = plan.design.p, pitch = band.block.pitch
    cdef Planes w = offset(band.w, plan.ones * pitch)
    cdef Block shift = columns_at(band, offset(band.w, p * pitch))
    cdef Combination column = Combination(
        offset(plan.factor.values, plan.ones), p, 1, plan.ones + 1, False
    )
    for t in range(band.count):
        put(w, t, dd_add(get(w, t), dd_of(shift.z.hi[t])))
    kernels.subtract(&shift, &column, band.sums)


cdef void refine_alone(const Plan* plan, Band* band, Py_ssize_t t) noexcept nogil:
    cdef Ladder* ladder = &band.ladder
    cdef Py_ssize_t j, p = plan.design.p, at = p + band.first + t
    band.target = columns_of(plan.targets, band.first + t, 1)
    ladder.design.targets.panels, ladder.design.shift[p] = &band.target, plan.design.shift[at]
    ladder.estimate.norms[p] = plan.estimate.norms[at]
    ladder.estimate.sizes[p] = plan.estimate.sizes[at]
    for j in range(p):
        put(ladder.estimate.coef.values, j, get(band.w, j * band.block.pitch + t))
    ladder.stage, ladder.n_refined, ladder.last_step[0] = Stage.GRADIENT, 0, INFINITY
    climb(ladder)
    for j in range(p):
        put(band.w, j * band.block.pitch + t, get(ladder.estimate.coef.values, j))
    plan.estimate.rss[band.first + t] = ladder.estimate.rss[0]


cdef void store(const Plan* plan, Band* band, bint is_refined) noexcept nogil:
    """Write w and Qᵀy to the solution."""
    cdef const Combination* coef = &plan.estimate.coef
    cdef Py_ssize_t t, j, p = plan.design.p, pitch = band.block.pitch, size = band.count * 8
    cdef Planes out = offset(coef.values, band.first * coef.pitch)
    cdef Block view = columns_at(band, band.w)
    clear(out, coef.pitch * band.count)
    for j in range(p):
        for t in range(band.count):
            out.hi[t * coef.pitch + j] = band.w.hi[j * pitch + t]
        for t in range(band.count if is_refined else 0):
            out.lo[t * coef.pitch + j] = band.w.lo[j * pitch + t]
    if is_refined:
        clear(band.sums, p * pitch)
        kernels.subtract(&view, &plan.factor, band.sums)
    for j in range(p):
        out = offset(left_row(plan.effects, j), p + band.first)
        memcpy(out.hi, band.sums.hi + j * pitch, size)
        memcpy(out.lo, band.sums.lo + j * pitch, size if plan.effects.extended else 0)


cdef void report_plainly(const Plan* plan, Band* band) noexcept nogil:
    """In float64, which keeps the promise."""
    cdef Py_ssize_t t, j, at, df = plan.design.rows.count - plan.estimate.factor.rank
    cdef double deviation, share = 1.0 / df if df else NAN
    apply(plan, band, &plan.to_user, band.w, band.mapped)
    for t in range(band.count):
        band.squares[t] = sqrt(plan.estimate.rss[band.first + t] * share)
    for j in range(plan.design.p):
        at, deviation = j * plan.out.term_stride + band.first, plan.deviations[j]
        memcpy(plan.out.coef + at, band.mapped + j * band.block.pitch, band.count * sizeof(double))
        for t in range(band.count):
            plan.out.errors[at + t] = band.squares[t] * deviation


cdef void solve_band(Plan* plan, Band* band) noexcept nogil:
    cdef Py_ssize_t t, n_rounds = 0, n_helped = band.count
    band.block.rows, band.block.lead = Span(band.first, band.count, 1, NULL), plan.width
    band.block.n_rows = (band.count + kernels.lanes - 1) // kernels.lanes * kernels.lanes
    while n_rounds < MAX_ROUNDS and ROUND_COST * n_helped >= band.count:
        project(plan, band, n_rounds)
        if not (n_rounds or measure_targets(plan, band)):
            plan.abandoned = True
            return
        take_steps(plan, band, not n_rounds)
        n_helped, n_rounds = judge(plan, band), n_rounds + 1
    cdef bint is_refined = n_rounds > 1
    if is_refined:
        mark_faint_residuals(plan, band)
    if plan.ones >= 0 and not plan.design.intercept:
        absorb_shifts(plan, band)
    for t in range(band.count):
        if band.missed[t] and not band.ladder.work.watch.raised:
            refine_alone(plan, band, t)
            is_refined = True
    store(plan, band, is_refined)
    if not plan.to_user.values.hi:
        report_targets(
            &plan.estimate, plan.design, &plan.expansion, &plan.out, band.first,
            band.first + band.count, NULL,
        )
        return
    report_plainly(plan, band)
    for t in range(band.first, band.first + band.count if is_refined else 0):
        if band.missed[t - band.first] or not plan.estimate.rss[t]:  # a perfect fit has exact zeros
            report_targets(&plan.estimate, plan.design, &plan.expansion, &plan.out, t, t + 1, NULL)
