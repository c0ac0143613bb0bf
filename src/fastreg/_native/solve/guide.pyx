"""What a large fit learns by first solving a sample of its rows. That only picks the first pass:
the error estimate rests on all the rows, so a sample that is unlike them costs time alone.

If the sample's fit w₀ is nearly perfect, yᵀy − ‖Qᵀy‖² will cancel. The first pass then takes the
exact residual y − Xw₀ as its target, which gives the Gram matrix and a gradient at once.
"""

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from ..base cimport REHEARSAL_SHARE, Planes, dd, dd_add, dd_of, dd_sub, padded, put, two_product
from ..kernels.dispatch cimport kernels
from ..layout cimport Block, Design, Tally, diagonal, symmetric
from ..rows.driver cimport Pass, PassKind, block_rows, is_tiled, run
from ..rows.passes cimport gram_error, gram_pass, mark_underflow
from ..rows.pilot cimport spread_out
from .errors cimport coef_of, meets_goal, reach, unshifted_blur
from .estimate cimport Estimate
from .merging cimport tolerates
from .refine cimport can_be_quick, refine, unshifted_constant, without_shift
from .report cimport explained
from .state cimport Method, Stage

cdef double NEARLY_PERFECT = 1e-7  # 1 − R², below which even dithered sums lack the RSS's digits
cdef double MOST_CANCELLED = 1e8  # ‖w₀‖²/‖y‖², which leaves ‖y‖ seven digits
cdef double SIGNAL_F = 3  # which noise reaches in a few samples of a hundred
cdef double HOPELESS_TRACE = 1e11  # so far past the float64 factor's reach that chance is no cause
cdef double ALIASED_TRACE = 1e14  # what float64 rounding makes of an exact alias
cdef double INDEPENDENT = 3  # a sample inflates such columns' variances about twice
cdef double SAMPLE_MARGIN = 8  # a sample and its trace each overstate the error a few times


cdef Span rehearsal_rows(const Ladder* ladder) noexcept nogil:
    """None, unless the problem is large enough for a sample to cost next to nothing."""
    cdef const Design* design = &ladder.design
    cdef Py_ssize_t m = design.rows.count, n = padded(2 * design.p + 8)
    if m < REHEARSAL_SHARE * n or design.n_mapped or (
        ladder.goal.method != Method.AUTO or not ladder.goal.coef
    ):
        return Span(0, 0, 1, NULL)
    return spread_out(&design.rows, n)


cdef bint needs_extended_gram(Ladder* ladder) noexcept nogil:
    """Sums to be merged cannot be refined, so they need it if even the dither would clearly fail.
    An exact alias is no sign of that: the sample may only lack a rare level."""
    cdef const Design* design = &ladder.design
    cdef double n_blocks = design.rows.count / <double>block_rows(design, PassKind.MIXED)
    cdef double error = gram_error(design) / (SAMPLE_MARGIN * sqrt(n_blocks))
    cdef double trace = ladder.inverse_trace
    if ladder.stage != Stage.SOLVED:
        return False
    if ladder.goal.sums_only and not ladder.goal.keeps_rows:
        return 0 < trace < ALIASED_TRACE and not tolerates(ladder, error, error * trace)
    return ladder.estimate.factor.extended and (ladder.estimate.doubted or trace > HOPELESS_TRACE)


cdef bint looks_easy(Ladder* ladder) noexcept nogil:
    """Whether undithered sums would do, with a margin. A sample makes columns look more alike
    than they are, but it also overfits."""
    cdef Py_ssize_t t, p = ladder.design.p, n_free = ladder.estimate.tally.n_obs - p
    # A wrong guess costs ten times what a right one saves.
    cdef double size, error = 4 * gram_error(&ladder.design)
    if ladder.stage != Stage.SOLVED:
        return False
    if ladder.goal.sums_only:
        return not ladder.demoted and ladder.inverse_trace < INDEPENDENT * p
    for t in range(ladder.design.q - p):
        size = reach(ladder, t)
        if not (
            n_free * explained(&ladder.estimate, t) > SIGNAL_F * p * ladder.estimate.rss[t]
            and meets_goal(ladder, t, error * size, error * size * size)
        ):
            return False
    return True


cdef void take_guide(Ladder* ladder) noexcept nogil:
    """Keep the sample's solution, if it is worth following."""
    cdef const Design* design = &ladder.design
    cdef Py_ssize_t p = design.p
    if ladder.stage != Stage.SOLVED or design.q != p + 1 or design.weights.n_columns:
        return
    if ladder.goal.sums_only or design.rescaled or is_tiled(design) or not can_be_quick(ladder):
        return
    if ladder.estimate.rss[0] < NEARLY_PERFECT * ladder.estimate.norms[p] ** 2:
        memcpy(ladder.guide_coef, coef_of(ladder, 0), p * sizeof(double))
        ladder.guide.column, ladder.guide.coef = p, ladder.guide_coef
        ladder.guide.constant = unshifted_constant(design, &ladder.guide)


cdef void fold_guided(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil:
    cdef const Ladder* ladder = <const Ladder*>scan.context
    kernels.fill(scan.design, block, False, tally)
    kernels.guided_gram(scan.design, block, &ladder.guide, ladder.design.shift, sums.hi)
    mark_underflow(scan.design, block, sums.hi)


cdef dd guide_intercept(const Ladder* ladder) noexcept nogil:
    """For the columns as they are now shifted."""
    cdef const Design* design = &ladder.design
    cdef Py_ssize_t j
    cdef dd total = dd_sub(dd_of(-design.shift[design.p]), ladder.guide.constant)
    for j in range(1, design.p):
        total = dd_add(total, two_product(ladder.guide_coef[j], design.shift[j]))
    return total


cdef bint guided_gram(Ladder* ladder) noexcept nogil:
    """Leave [Zᵀr, rᵀr] in the ladder's gradient, and in its sums the Gram matrix of y = Zw₀ + r.
    That last has the error of w₀'s size, so it can only start a refinement. False if it is too
    poor even for that, or if some cell was rounded."""
    cdef Design unshifted = without_shift(ladder)
    cdef Pass scan = gram_pass(&unshifted, False)
    cdef Py_ssize_t i, j, p = unshifted.p, q = unshifted.q
    cdef double* gram = ladder.sums.values.hi
    cdef double* w = ladder.guide_coef
    cdef double* gradient = ladder.gradient.hi
    cdef double size
    scan.fold, scan.context = fold_guided, ladder
    run(&ladder.work, &scan, &ladder.sums)
    if unshifted.intercept:
        w[0] = guide_intercept(ladder).hi
    memset(gradient, 0, padded(p + 1) * sizeof(double))
    gradient[p] = size = gram[diagonal(p, q, p)]
    for i in range(p):
        gradient[i] = gram[i * q + p]
        for j in range(p):
            gram[i * q + p] += gram[symmetric(q, i, j)] * w[j]
        gram[diagonal(p, q, p)] += w[i] * (gram[i * q + p] + gradient[i])
        size += w[i] * w[i] * gram[i * q + i]
    return size <= MOST_CANCELLED * gram[diagonal(p, q, p)] and not ladder.sums.tally.has_low_words


cdef bint refine_from_guide(Ladder* ladder) noexcept nogil:
    """Take the step from w₀, and say whether that finishes the fit."""
    cdef Estimate* estimate = &ladder.estimate
    cdef Py_ssize_t j, p = ladder.design.p
    for j in range(p):
        if ladder.guide_coef[j] and not estimate.factor.kept[j]:
            return False
    for j in range(p):
        put(estimate.coef.values, j, dd_of(ladder.guide_coef[j]))
    if ladder.design.intercept:
        put(estimate.coef.values, 0, guide_intercept(ladder))
    return refine(ladder, 0, ladder.gradient, unshifted_blur(ladder), ladder.gram_error)
