"""The solver: a step function from the last pass's sums to the next pass needed.

1. Factor the float64 Gram matrix, and stop if an error estimate meets the goal.
2. Otherwise refine, and check any suspected aliases in the same pass.
3. If κ is too large for that factor, or an alias is in doubt, take R from a double-double Gram
   matrix, settle the rank on it, and refine as before; with a third word in the gradient, if two
   are not enough.
"""

from libc.math cimport INFINITY, isfinite

from ..base cimport (
    DITHERED_CELLS, MAX_LANES, REHEARSAL_CELLS, Planes, offset, padded, take, take_planes,
)
from ..layout cimport TILE, Design, Residual, Span, gram_size
from ..rows.dither cimport can_dither, dithered_pass
from ..rows.driver cimport Pass, Sums, Workspace, is_tiled, reserve_workspace, run
from ..rows.passes cimport gradient_pass, gram_error, gram_pass, survey_pass, triple_gradient
from ..rows.pilot cimport pilot, rescale
from ..rows.queues cimport is_spline
from ..rows.scattered cimport scattered_gram
from ..rows.spans cimport gram_by_spans
from ..rows.tiled cimport tiled_gram, tiled_scratch
from .aliases cimport confirm_aliases, confirm_from_sums, propose_aliases, suspicion_floors
from .errors cimport coef_of, gradient_is_too_coarse, judge_factor, solution_will_do, unshifted_blur
from .estimate cimport (
    Estimate, factorise, measure_columns, measure_penalty, most_suspected, solve_factored,
)
from .gram cimport move_shifts, square_of
from .guide cimport (
    guided_gram, looks_easy, needs_extended_gram, refine_from_guide, rehearsal_rows, take_guide,
)
from .merging cimport sums_will_do
from .penalty cimport add_to_gram, restore_gram, scale_under, set_penalty
from .rank cimport rule_size, settle_rank
from .refine cimport (
    can_be_quick, quick_gradient, refine, refine_on_exact_sums, refine_on_sums, set_column,
)
from .rule cimport Policy
from .state cimport (
    AUTO, BAD_CELL, CHOLESKY, EXTENDED_GRAM, GRADIENT, GRAM, INTERRUPTED, NEEDS_QR, NO_ROWS,
    OVERFLOWED, QR, QUICK_GRADIENT, SOLVED, SURVEY, TRIPLE_GRADIENT, watch_rounding,
)

cdef double ROUNDED_ERROR = 4e-16  # of a double-double sum, once rounded to float64 and eliminated
cdef double LEAST_SQUARE = 1e-120  # the product of two keeps its low word clear of underflow
cdef int MAX_RECENTRINGS = 3  # each gains 16 digits of the mean
cdef int MAX_REFINEMENTS = 20  # each gains three digits or more


cdef bint in_range(double square) noexcept nogil:
    """Whether a squared norm leaves room for double-double products and their inverses."""
    return LEAST_SQUARE < square < 1 / LEAST_SQUARE


cdef Goal default_goal() noexcept nogil:
    return Goal(
        method=AUTO, policy=Policy.EARLIEST, all_terms=True, coef=True, thorough=False,
        covariance=True, trusts_sums=False, sums_only=False, keeps_rows=False, alpha=0,
        shares=NULL,
    )


cdef void penalise(Goal* goal, double alpha) noexcept nogil:
    """A penalty determines every coefficient, whatever the inputs' rounding."""
    if alpha:
        goal.alpha, goal.policy = alpha, Policy.LITERAL


cdef void reserve_scratch(Ladder* ladder, Arena* arena, int n_threads) noexcept nogil:
    cdef Py_ssize_t p = ladder.design.p, q = ladder.design.q
    cdef Py_ssize_t n_residuals = q - p + most_suspected(p)
    cdef Py_ssize_t n_gram = gram_size(p, q) + padded(2 * q)
    cdef Py_ssize_t n_others = max(
        n_residuals * padded(p + 1) + MAX_LANES, survey_pass(&ladder.design, NULL).size
    )
    cdef Py_ssize_t n_sums = max(n_gram, n_others)
    ladder.gradient, ladder.guide_coef = take_planes(arena, p + 1), take(arena, p)
    ladder.residuals = <Residual*>take(arena, (n_residuals + 1) * sizeof(Residual) // 8)
    ladder.effects, ladder.step = take_planes(arena, q + TILE), take_planes(arena, p)
    ladder.last_step, ladder.levels = take(arena, q - p), take(arena, p)
    ladder.epsilons = take(arena, ladder.design.inputs.n_columns)
    ladder.rule_memory = take(arena, rule_size(&ladder.design))
    ladder.sums.values, ladder.sums.carry = take_planes(arena, n_sums), take(arena, n_sums)
    if is_tiled(&ladder.design):
        n_sums = max(n_others, tiled_scratch(&ladder.design))
    reserve_workspace(&ladder.work, arena, &ladder.design, n_threads, n_sums, 1)


cdef void reset(Ladder* ladder) noexcept nogil:
    ladder.demoted, ladder.n_recentred, ladder.n_refined = False, 0, 0
    ladder.dithered = ladder.looks_easy = False
    ladder.n_unchecked, ladder.guide.column = 0, -1
    ladder.single_read = False
    ladder.stage = EXTENDED_GRAM if ladder.goal.method == QR or ladder.design.slots else GRAM


cdef void set_frame(Ladder* ladder) noexcept nogil:
    cdef Py_ssize_t j
    reset(ladder)
    ladder.design.root_scale, ladder.design.screen = 1, ladder.design.drop
    for j in range(ladder.design.q):
        ladder.design.scale[j] = 1
    ladder.design.epsilons, ladder.design.rescaled, ladder.estimate.n_passes = NULL, False, 0
    ladder.design.levels = NULL if ladder.design.intercept else ladder.levels
    pilot(&ladder.work, &ladder.design, ladder.effects)


cdef void start(Ladder* ladder) noexcept nogil:
    cdef Span sample
    sample.count = 0
    if ladder.design.rows.count * ladder.design.q >= REHEARSAL_CELLS and not ladder.design.slots:
        sample = rehearsal_rows(ladder)
    if sample.count:
        rehearse(ladder, sample)
    else:
        set_frame(ladder)


cdef void rehearse(Ladder* ladder, Span sample) noexcept nogil:
    cdef Span rows = ladder.design.rows
    cdef double alpha = ladder.goal.alpha
    ladder.design.rows, ladder.inverse_trace = sample, 0
    ladder.goal.alpha *= sample.count / <double>rows.count
    set_frame(ladder)
    climb(ladder)
    ladder.goal.alpha = alpha
    take_guide(ladder)
    cdef Residual guide = ladder.guide
    ladder.design.rows = rows
    cdef bint is_hard = needs_extended_gram(ladder)
    cdef bint is_easy = looks_easy(ladder)
    set_frame(ladder)
    if is_hard:
        ladder.stage = demote(ladder)
    else:
        ladder.guide, ladder.looks_easy = guide, is_easy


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


cdef void run_gram(Ladder* ladder, bint extended) noexcept nogil:
    cdef const Design* design = &ladder.design
    cdef Pass scan
    if extended and not design.epsilons:
        watch_rounding(ladder)  # the rank may hang on which inputs are whole
    if design.slots and is_spline(design):
        gram_by_spans(ladder.scatter, &ladder.work, design, &ladder.sums)
        return
    if design.slots:
        scattered_gram(ladder.scatter, &ladder.work, design, &ladder.sums)
        return
    if ladder.guide.column >= 0 and guided_gram(ladder):
        return
    ladder.guide.column = -1
    if is_tiled(design):
        tiled_gram(&ladder.work, design, extended, &ladder.sums)
        return
    ladder.dithered = (
        not (extended or ladder.looks_easy or ladder.goal.keeps_rows) and ladder.goal.coef
        and design.rows.count * design.q >= DITHERED_CELLS and can_dither(design)
    )
    scan = gram_pass(design, extended)
    if ladder.dithered:
        scan = dithered_pass(design, ladder.rule_memory)
    run(&ladder.work, &scan, &ladder.sums)


cdef Stage climb(Ladder* ladder) noexcept nogil:
    """Run the passes that the ladder asks for, until it ends."""
    cdef Pass scan
    while ladder.stage < SOLVED:
        if ladder.stage == GRAM or ladder.stage == EXTENDED_GRAM:
            run_gram(ladder, ladder.stage == EXTENDED_GRAM)
        elif ladder.stage == QUICK_GRADIENT:
            quick_gradient(ladder, &ladder.estimate.coef, &ladder.sums)
        elif ladder.stage == TRIPLE_GRADIENT:
            triple_gradient(&ladder.work, &ladder.design, &ladder.estimate.coef, &ladder.sums)
        else:
            if ladder.stage == SURVEY:
                scan = survey_pass(&ladder.design, NULL)
            else:
                scan = gradient_pass(&ladder.design, &ladder.estimate.coef)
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
    if ladder.stage == GRAM or ladder.stage == EXTENDED_GRAM:
        return after_gram(ladder, &ladder.sums)
    return after_gradient(ladder)


cdef Stage after_survey(Ladder* ladder) noexcept nogil:
    """No cell is at fault, so the trouble was range, or garbage in rows without weight."""
    cdef Py_ssize_t j
    if ladder.sums.tally.n_obs == 0:
        ladder.estimate.tally = ladder.sums.tally
        return NO_ROWS
    rescale(&ladder.design, ladder.sums.values.hi)
    for j in range(ladder.design.p):
        ladder.design.scale[j] = scale_under(ladder.goal.alpha, &ladder.design, j)
    ladder.design.epsilons = NULL
    ladder.design.screen = ladder.design.drop or ladder.design.weights.n_columns
    pilot(&ladder.work, &ladder.design, ladder.effects)
    reset(ladder)
    return ladder.stage


cdef Stage after_gram(Ladder* ladder, const Sums* sums) noexcept nogil:
    cdef Design* design = &ladder.design
    cdef const double* gram = sums.values.hi
    cdef bint extended = ladder.stage == EXTENDED_GRAM
    cdef Py_ssize_t j
    cdef double square
    # Light weights could make a cell underflow, and no rows at all make every column zero.
    cdef bint trusts_zeros = sums.tally.n_obs and sums.tally.largest_inverse_root < 1e15
    for j in range(design.q):
        square = square_of(gram, design, j)
        if trusts_zeros and not square:
            square = design.shift[j] ** 2 if design.shift[j] else 1
        if not (in_range(square) or design.rescaled or ladder.single_read):
            return SURVEY
        if not isfinite(square):
            return OVERFLOWED
    if ladder.goal.alpha and not set_penalty(
        &ladder.estimate.penalty, design, ladder.goal.alpha, ladder.goal.shares
    ):
        return OVERFLOWED if design.rescaled or ladder.single_read else SURVEY
    if ladder.n_recentred < MAX_RECENTRINGS and not ladder.single_read:
        if move_shifts(design, gram):
            ladder.n_recentred += 1
            return ladder.stage

    ladder.gram_error = ROUNDED_ERROR if extended else gram_error(design)
    ladder.estimate.tally = sums.tally
    measure_columns(&ladder.estimate, design, gram, ladder.goal.policy == Policy.LITERAL)
    if ladder.goal.alpha:
        measure_penalty(&ladder.estimate, design)
    if ladder.goal.sums_only:
        if extended or solve(ladder, sums.values, False) and sums_will_do(ladder):
            return SOLVED
    elif ladder.goal.trusts_sums and ladder.goal.method == AUTO:
        if solve(ladder, sums.values, False) and confirm_from_sums(ladder):
            if refine_on_exact_sums(ladder) or ladder.single_read:
                return refined(ladder)
    elif ladder.goal.method != QR and not ladder.demoted:
        if solve(ladder, sums.values, False):
            if solution_will_do(ladder) and not ladder.n_unchecked and ladder.guide.column < 0:
                return SOLVED
            if not ladder.n_unchecked and (
                ladder.dithered and refine_on_sums(ladder)
                or ladder.guide.column >= 0 and refine_from_guide(ladder)
            ):
                return refined(ladder)
            if not extended:
                return QUICK_GRADIENT if can_be_quick(ladder) else GRADIENT
        elif ladder.goal.method == CHOLESKY:
            return NEEDS_QR
    if not extended:
        return demote(ladder)
    ladder.n_unchecked = 0
    if not solve(ladder, sums.values, True):
        return INTERRUPTED
    return SOLVED if solution_will_do(ladder) or ladder.single_read else GRADIENT


cdef inline Stage demote(Ladder* ladder) noexcept nogil:
    ladder.demoted, ladder.n_unchecked, ladder.guide.column = True, 0, -1
    return EXTENDED_GRAM


cdef bint solve(Ladder* ladder, Planes gram, bint extended) noexcept nogil:
    """Factor the sums and solve, unless the factor is too poor to use."""
    cdef Estimate* estimate = &ladder.estimate
    cdef const Design* design = &ladder.design
    cdef Workspace* work = &ladder.work
    if ladder.goal.alpha:
        add_to_gram(&estimate.penalty, design, gram)
    cdef bint is_factored = (
        settle_rank(estimate, design, gram, ladder.goal.policy, ladder.rule_memory, work)
        if extended else factorise(estimate, gram, suspicion_floors(ladder), work)
    )
    if ladder.goal.alpha:
        restore_gram(&estimate.penalty, design, gram)
    if not is_factored:
        return False
    solve_factored(estimate, gram, ladder.effects)
    if not judge_factor(ladder):
        return False
    return extended or estimate.factor.rank == design.p or propose_aliases(ladder)


cdef Stage after_gradient(Ladder* ladder) noexcept nogil:
    cdef Py_ssize_t t, p = ladder.design.p, k = ladder.design.q - p
    cdef bint finished = True, is_quick = ladder.stage == QUICK_GRADIENT
    cdef double blur = unshifted_blur(ladder) if is_quick else 0
    if is_quick and not confirm_aliases(ladder):
        return demote(ladder)
    ladder.n_refined += 1
    for t in range(k):
        finished &= refine(ladder, t, offset(ladder.sums.values, t * padded(p + 1)), blur, 0)
    if not finished and ladder.n_refined < MAX_REFINEMENTS:
        return GRADIENT if is_quick else ladder.stage
    if ladder.stage != TRIPLE_GRADIENT and gradient_is_too_coarse(ladder):
        for t in range(k):
            ladder.last_step[t] = INFINITY
        return TRIPLE_GRADIENT
    return refined(ladder)


cdef Stage refined(Ladder* ladder) noexcept nogil:
    cdef Py_ssize_t t, p = ladder.design.p
    for t in range(0 if ladder.estimate.factor.extended else ladder.design.q - p):
        set_column(ladder, p + t, coef_of(ladder, t), 1)
    return SOLVED
