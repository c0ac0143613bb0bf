"""The solver: a step function from the last pass's sums to the next pass needed.

1. Factor the float64 Gram matrix, and stop if an error estimate meets the goal.
2. Otherwise refine: w += (RᵀR)⁻¹ Zᵀ(y − Zw), with the gradient and w in double-double
   (Björck, "Iterative refinement of linear least squares solutions", 1967).
3. If κ is too large for that factor, take R from a double-double Gram matrix, settle the rank
   on it, and refine as before; with a third word in the gradient, if two are not enough.
"""

from libc.math cimport INFINITY, isfinite, sqrt
from libc.string cimport memset

from ..base cimport Watch, dd_add, get, offset, padded, put, take, take_planes
from ..kernels.dispatch cimport kernels
from ..layout cimport TILE, Factor, gram_size, left_row
from ..rows.driver cimport Pass, reserve_workspace, run
from ..rows.passes cimport (
    first_shifted, gradient_pass, gram_error, gram_pass, pilot, rescale, survey_pass,
    triple_gradient,
)
from .estimate cimport factorise, measure_columns, solve_factored
from .gram cimport REREAD_SHARE, is_off_centre, square_of
from .rank cimport rule_size, settle_rank

cdef double TOLERANCE = 1e-13  # of the coefficients
cdef double THOROUGH_TOLERANCE = 1e-27  # 13 digits in a coefficient 1e-14 of the largest
cdef double STATISTIC_TOLERANCE = 5e-9  # of the RSS and the variances
cdef double SLOWEST_CONTRACTION = 1e-3  # a float64 factor that refines slower is not worth it
cdef double EXTENDED_ERROR = 1e-30  # of a double-double Gram entry or residual
cdef double ROUNDED_ERROR = 4e-16  # of such an entry in float64, with the elimination
cdef int MAX_RECENTRINGS = 3  # each gains 16 digits of the mean
cdef int MAX_REFINEMENTS = 20  # each gains three digits or more


cdef bint in_range(double square) noexcept nogil:
    """Whether a squared norm leaves room for double-double products and their inverses."""
    return 1e-120 < square < 1e120


cdef Goal default_goal() noexcept nogil:
    return Goal(
        method=AUTO, policy=Policy.EARLIEST, all_terms=True, coef=True, thorough=False,
        covariance=True, sums_only=False,
    )


cdef void reserve_scratch(Ladder* ladder, Arena* arena, int n_threads) noexcept nogil:
    cdef Py_ssize_t p = ladder.design.p, q = ladder.design.q
    cdef Py_ssize_t n_sums = max(
        gram_size(p, q), (q - p) * padded(p + 1), survey_pass(&ladder.design, NULL).size
    )
    ladder.effects, ladder.step = take_planes(arena, q + TILE), take_planes(arena, p)
    ladder.last_step, ladder.levels = take(arena, q - p), take(arena, p)
    ladder.epsilons = take(arena, ladder.design.inputs.n_columns)
    ladder.rule_memory = take(arena, rule_size(&ladder.design))
    ladder.sums.values, ladder.sums.carry = take_planes(arena, n_sums), take(arena, n_sums)
    reserve_workspace(&ladder.work, arena, &ladder.design, n_threads, n_sums, 1)


cdef inline void reset(Ladder* ladder) noexcept nogil:
    ladder.surveyed, ladder.demoted, ladder.n_recentred, ladder.n_refined = False, False, 0, 0
    ladder.single_read, ladder.stage = False, EXTENDED_GRAM if ladder.goal.method == QR else GRAM


cdef void start(Ladder* ladder) noexcept nogil:
    cdef Py_ssize_t j
    reset(ladder)
    ladder.design.root_scale, ladder.design.screen = 1, ladder.design.drop
    for j in range(ladder.design.q):
        ladder.design.scale[j] = 1
    ladder.design.epsilons, ladder.estimate.n_passes = NULL, 0
    ladder.design.levels = NULL if ladder.design.intercept else ladder.levels
    pilot(&ladder.work, &ladder.design, ladder.effects.hi)


cdef Stage solve_gram(Ladder* ladder, const Gram* gram) noexcept nogil:
    """Solve without the rows."""
    cdef Design* design = &ladder.design
    cdef Py_ssize_t j
    reset(ladder)
    for j in range(design.q):
        design.scale[j], design.shift[j] = gram.design.scale[j], gram.design.shift[j]
    design.root_scale = gram.design.root_scale
    design.epsilons, design.levels = gram.design.epsilons, gram.design.levels
    ladder.single_read, ladder.stage, ladder.estimate.n_passes = True, EXTENDED_GRAM, 0
    ladder.stage = after_gram(ladder, &gram.sums)
    return ladder.stage


cdef Stage climb(Ladder* ladder) noexcept nogil:
    """Run the passes that the ladder asks for, until it ends."""
    cdef Pass scan
    while ladder.stage < SOLVED:
        if ladder.stage == EXTENDED_GRAM and not ladder.design.epsilons:
            ladder.design.epsilons = ladder.epsilons  # the rank may hang on which inputs are whole
            memset(ladder.epsilons, 0, ladder.design.inputs.n_columns * sizeof(double))
        if ladder.stage == TRIPLE_GRADIENT:
            triple_gradient(&ladder.work, &ladder.design, &ladder.estimate.coef, &ladder.sums)
        else:
            if ladder.stage == SURVEY:
                scan = survey_pass(&ladder.design, NULL)
            elif ladder.stage == GRADIENT:
                scan = gradient_pass(&ladder.design, &ladder.estimate.coef)
            else:
                scan = gram_pass(&ladder.design, ladder.stage == EXTENDED_GRAM)
            run(&ladder.work, &scan, &ladder.sums)
        ladder.estimate.n_passes += 1
        ladder.stage = advance(ladder)
    return ladder.stage


cdef Stage advance(Ladder* ladder) noexcept nogil:
    """The next stage, given the sums of the pass that this one names."""
    if ladder.work.watch.raised:
        return INTERRUPTED
    if ladder.sums.tally.fault:
        return BAD_CELL
    if ladder.stage == SURVEY:
        return after_survey(ladder)
    if ladder.stage == GRADIENT or ladder.stage == TRIPLE_GRADIENT:
        return after_gradient(ladder)
    return after_gram(ladder, &ladder.sums)


cdef Stage after_survey(Ladder* ladder) noexcept nogil:
    """No cell is at fault, so the trouble was range, or garbage in rows without weight."""
    if ladder.sums.tally.n_obs == 0:
        ladder.estimate.tally = ladder.sums.tally
        return NO_ROWS
    rescale(&ladder.design, ladder.sums.values.hi)
    ladder.design.epsilons = NULL
    ladder.design.screen = ladder.design.drop or ladder.design.weights.n_columns
    pilot(&ladder.work, &ladder.design, ladder.effects.hi)
    reset(ladder)
    ladder.surveyed = True
    return ladder.stage


cdef bint move_shifts(Design* design, const double* gram) noexcept nogil:
    """Move the shift of any column that is off centre, and say if one moved."""
    cdef Py_ssize_t j
    cdef double mean
    cdef bint moved = False
    for j in range(first_shifted(design), design.q):
        if is_off_centre(gram[j], gram[0], square_of(gram, design, j), REREAD_SHARE):
            mean = design.shift[j] + gram[j] / gram[0]
            moved |= mean != design.shift[j]
            design.shift[j] = mean
    return moved


cdef Stage after_gram(Ladder* ladder, const Sums* sums) noexcept nogil:
    cdef Design* design = &ladder.design
    cdef const double* gram = sums.values.hi
    cdef bint extended = ladder.stage == EXTENDED_GRAM
    cdef Py_ssize_t j
    cdef double square
    for j in range(design.q):
        square = square_of(gram, design, j)
        if not (in_range(square) or ladder.surveyed or ladder.single_read):
            return SURVEY
        if not isfinite(square):
            return OVERFLOWED
    if ladder.n_recentred < MAX_RECENTRINGS and not ladder.single_read:
        if move_shifts(design, gram):
            ladder.n_recentred += 1
            return ladder.stage

    ladder.gram_error = ROUNDED_ERROR if extended else gram_error(design)
    ladder.estimate.tally = sums.tally
    measure_columns(&ladder.estimate, design, gram, ladder.goal.policy == Policy.LITERAL)
    if ladder.goal.method != QR and not ladder.demoted:
        if solve(ladder, sums.values, False):
            if solution_will_do(ladder):
                return SOLVED
            if not (extended or ladder.goal.sums_only):
                return GRADIENT
        elif ladder.goal.method == CHOLESKY:
            return NEEDS_QR
    if not extended:
        ladder.demoted = True
        return EXTENDED_GRAM
    if ladder.goal.sums_only:
        return SOLVED
    if not solve(ladder, sums.values, True):
        return INTERRUPTED
    return SOLVED if solution_will_do(ladder) or ladder.single_read else GRADIENT


cdef inline double entry_error(const Ladder* ladder) noexcept nogil:
    return EXTENDED_ERROR if ladder.estimate.factor.extended else ladder.gram_error


cdef bint solve(Ladder* ladder, Planes gram, bint extended) noexcept nogil:
    """Factor the sums and solve, unless the factor is too poor to use."""
    cdef Estimate* estimate = &ladder.estimate
    cdef Py_ssize_t j, rank
    cdef double trace = 0, unshifted_trace = 0, excess, frobenius
    cdef Watch* watch = &ladder.work.watch
    if not (
        settle_rank(estimate, &ladder.design, gram, ladder.goal.policy, ladder.rule_memory, watch)
        if extended else factorise(estimate, &ladder.design, gram, watch)
    ):
        return False
    solve_factored(estimate, gram, ladder.effects)
    for j in range(ladder.design.p):
        trace += estimate.variances[j] * estimate.norms[j] ** 2
        unshifted_trace += estimate.variances[j] * estimate.sizes[j] ** 2
    if not extended and not trace * ladder.gram_error < (
        2 * STATISTIC_TOLERANCE if ladder.goal.covariance else SLOWEST_CONTRACTION
    ):
        return False
    # An error e in each normal equation moves w by about e‖G⁻¹‖_F. The eigenvalues μ of G⁻¹
    # have Σμ = trace and Σ1/μ = rank, which bounds Σμ² without forming G⁻¹. Undoing the shift
    # stretches each coefficient by size/norm, and passes its error on to the intercept.
    rank = estimate.factor.rank
    excess = max(trace - rank, 0)
    frobenius = excess * (excess + 4) + rank
    ladder.inverse_trace = trace
    ladder.amplification = sqrt(2 * frobenius * unshifted_trace / trace) if rank else 0
    return True


cdef inline double scaled_norm(const double* w, const double* norms, Py_ssize_t p) noexcept nogil:
    cdef Py_ssize_t j
    cdef double total = 0
    for j in range(p):
        total += (w[j] * norms[j]) ** 2
    return sqrt(total)


cdef double reported_norm(const Ladder* ladder, Py_ssize_t t) noexcept nogil:
    """‖w‖ for the user's own columns scaled to unit length, as the promise measures it."""
    cdef const double* w = ladder.estimate.coef.values.hi + t * ladder.estimate.coef.pitch
    cdef const double* shift = ladder.design.shift
    cdef Py_ssize_t j, p = ladder.design.p
    if p == 0:
        return 0
    cdef double first = w[0] + shift[p + t]
    for j in range(1, p):
        first -= shift[j] * w[j]
    return sqrt(
        (first * ladder.estimate.sizes[0]) ** 2
        + scaled_norm(w + 1, ladder.estimate.sizes + 1, p - 1) ** 2
    )


cdef inline double reach(const Ladder* ladder, Py_ssize_t t) noexcept nogil:
    """‖y‖ + ‖w‖, the size of what the normal equations add up."""
    cdef const Estimate* estimate = &ladder.estimate
    cdef const double* w = estimate.coef.values.hi + t * estimate.coef.pitch
    return estimate.norms[ladder.design.p + t] + scaled_norm(w, estimate.norms, ladder.design.p)


cdef bint meets_goal(Ladder* ladder, Py_ssize_t t, double size) noexcept nogil:
    """Judge target t after solving normal equations of this size."""
    cdef double* rss = &ladder.estimate.rss[t]
    cdef double error = entry_error(ladder) * size, rss_error = error * size
    cdef double tolerance = THOROUGH_TOLERANCE if ladder.goal.thorough else TOLERANCE
    cdef double perfect = (10 * EXTENDED_ERROR * reach(ladder, t)) ** 2
    cdef bint interpolates = ladder.estimate.factor.rank == ladder.estimate.tally.n_obs
    cdef bint final = ladder.single_read and ladder.estimate.factor.extended
    if interpolates or rss[0] + rss_error <= perfect or final and rss[0] <= rss_error:
        rss[0] = 0
    elif rss_error > STATISTIC_TOLERANCE * rss[0] and not final:
        return False
    if ladder.goal.sums_only and ladder.inverse_trace < 4 * ladder.design.p:
        return True  # so near orthogonal that QR would do no better
    return error * ladder.amplification <= tolerance * reported_norm(ladder, t)


cdef bint solution_will_do(Ladder* ladder) noexcept nogil:
    cdef Py_ssize_t t
    cdef bint good = True
    for t in range(ladder.design.q - ladder.design.p):
        ladder.last_step[t] = INFINITY
        good &= meets_goal(ladder, t, reach(ladder, t))
    ladder.accurate = good
    return good or not ladder.goal.coef


cdef bint refine(Ladder* ladder, Py_ssize_t t) noexcept nogil:
    """Take one step for target t, and say whether it is finished."""
    cdef Estimate* estimate = &ladder.estimate
    cdef Py_ssize_t j, p = ladder.design.p
    cdef Planes gradient = offset(ladder.sums.values, t * padded(p + 1))
    cdef Planes w = offset(estimate.coef.values, t * estimate.coef.pitch)
    cdef double size, rss = gradient.hi[p]
    kernels.apply_transpose(&estimate.factor, gradient, ladder.effects)
    kernels.apply_inverse(&estimate.factor, ladder.effects, ladder.step)
    size = scaled_norm(ladder.step.hi, estimate.norms, p)
    if size < ladder.last_step[t]:
        for j in range(p):
            put(w, j, dd_add(get(w, j), get(ladder.step, j)))
            rss -= ladder.effects.hi[j] ** 2
    estimate.rss[t] = max(rss, 0)
    # Steps that stop halving are rounding noise: nothing more can be gained.
    cdef bint stalled = not size < ladder.last_step[t] / 2
    ladder.last_step[t] = size
    # The subtraction from rᵀr is in float64, whatever the factor.
    if not stalled and 1e-15 * gradient.hi[p] > STATISTIC_TOLERANCE * rss:
        if 1e-15 * gradient.hi[p] > (10 * EXTENDED_ERROR * reach(ladder, t)) ** 2:
            return False
    return meets_goal(ladder, t, size) or stalled


cdef bint gradient_is_too_coarse(const Ladder* ladder) noexcept nogil:
    """Refinement stops at an error of about 2⁻¹⁰⁶κ²‖r‖. Random residuals make w far larger than
    that; only those that are orthogonal to the columns by construction do not."""
    cdef Py_ssize_t t, p = ladder.design.p
    cdef double floor, tolerance = 1e-20 if ladder.goal.thorough else TOLERANCE
    for t in range(ladder.design.q - p):
        floor = EXTENDED_ERROR / 4 * sqrt(ladder.estimate.rss[t]) * ladder.amplification
        if floor > tolerance * (reported_norm(ladder, t) + 1e-15 * ladder.estimate.norms[p + t]):
            return True
    return False


cdef Stage after_gradient(Ladder* ladder) noexcept nogil:
    cdef const Factor* factor = &ladder.estimate.factor
    cdef Py_ssize_t t, i, j
    cdef bint finished = True
    cdef double* row
    cdef const double* w
    ladder.n_refined += 1
    for t in range(factor.q - factor.p):
        finished &= refine(ladder, t)
    if not finished and ladder.n_refined < MAX_REFINEMENTS:
        return ladder.stage
    if ladder.stage == GRADIENT and gradient_is_too_coarse(ladder):
        for t in range(factor.q - factor.p):
            ladder.last_step[t] = INFINITY
        return TRIPLE_GRADIENT
    if not factor.extended:  # Qᵀy = Rw inherits the refinement
        for t in range(factor.q - factor.p):
            w = ladder.estimate.coef.values.hi + t * ladder.estimate.coef.pitch
            for i in range(factor.p):
                row = left_row(factor, i).hi
                row[factor.p + t] = 0
                for j in range(i, factor.p):
                    row[factor.p + t] += row[j] * w[j]
    return SOLVED
