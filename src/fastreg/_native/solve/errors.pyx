"""The error estimate: what the sums' rounding can do to a solution, and whether that will do."""

from libc.math cimport INFINITY

from ..kernels.dispatch cimport kernels
from ..layout cimport Factor, right_row, squared_amplification
from .estimate cimport Estimate, inverse_trace, most_rank

cdef double TOLERANCE = 1e-13  # of the coefficients
cdef double THOROUGH_TOLERANCE = 1e-27  # 13 digits in a coefficient 1e-14 of the largest
cdef double STATISTIC_TOLERANCE = 5e-9  # of the RSS and the variances
cdef double SLOWEST_CONTRACTION = 1e-3  # a float64 factor that refines slower is not worth it
cdef double EXTENDED_ERROR = 1e-30  # of a double-double Gram entry or residual

ERROR_BOUNDS = TOLERANCE, STATISTIC_TOLERANCE, EXTENDED_ERROR


cdef bint judge_factor(Ladder* ladder) noexcept nogil:
    """Find how much a new factor amplifies errors, and say whether it is fit to use."""
    cdef const Estimate* estimate = &ladder.estimate
    cdef Py_ssize_t j, rank = estimate.factor.rank
    cdef double trace = inverse_trace(estimate), unshifted_trace = 0
    for j in range(ladder.design.p):
        unshifted_trace += estimate.variances[j] * estimate.sizes[j] ** 2
    ladder.inverse_trace = trace
    ladder.amplification = sqrt(squared_amplification(trace, unshifted_trace, rank)) if rank else 0
    return estimate.factor.extended or suits_float64(ladder)


cdef bint suits_float64(const Ladder* ladder) noexcept nogil:
    return ladder.inverse_trace * ladder.gram_error < (
        2 * STATISTIC_TOLERANCE if ladder.goal.covariance else SLOWEST_CONTRACTION
    )


cdef double unshifted_norm(const Ladder* ladder, const double* w, double level) noexcept nogil:
    """‖w‖ for the user's own columns scaled to unit length, as the promise measures it. The
    intercept gains this level."""
    cdef const double* sizes = ladder.estimate.sizes
    cdef Py_ssize_t j, p = ladder.design.p
    if p == 0:
        return 0
    cdef double first = w[0] + level
    for j in range(1, p):
        first -= ladder.design.shift[j] * w[j]
    return sqrt((first * sizes[0]) ** 2 + scaled_norm(w + 1, sizes + 1, p - 1) ** 2)


cdef inline double reported_norm(const Ladder* ladder, Py_ssize_t t) noexcept nogil:
    return unshifted_norm(ladder, coef_of(ladder, t), ladder.design.shift[ladder.design.p + t])


cdef double exact_amplification(Ladder* ladder, const double* sizes) noexcept nogil:
    """The root mean square of what independent errors of these sizes in the normal equations do,
    from each column of G⁻¹. The bound is several times this where many directions are weak."""
    cdef const Factor* factor = &ladder.estimate.factor
    cdef Py_ssize_t i, j
    cdef double total = 0
    for j in range(factor.p):
        for i in range(factor.p):
            ladder.effects.hi[i] = right_row(factor, i).hi[j] if i >= j and factor.kept[i] else 0
        kernels.apply_inverse(factor, ladder.effects, ladder.step)
        total += (unshifted_norm(ladder, ladder.step.hi, 0) * sizes[j]) ** 2
    return sqrt(2 * total)  # each error in G enters two equations


cdef double unshifted_blur(const Ladder* ladder) noexcept nogil:
    """How much larger sums of unshifted and unweighted cells can be than those of Z."""
    cdef const Estimate* estimate = &ladder.estimate
    cdef double heavy = estimate.tally.largest_root or 1, blur = 1
    cdef double light = estimate.tally.largest_inverse_root or 1
    cdef Py_ssize_t j
    for j in range(ladder.design.q):
        if estimate.norms[j]:
            blur = max(blur, estimate.sizes[j] / estimate.norms[j])
    return blur * heavy * light if max(heavy, light) < 1e30 else INFINITY  # lest squares overflow


cdef bint meets_goal(Ladder* ladder, Py_ssize_t t, double error, double rss_error) noexcept nogil:
    """Judge target t, given the errors of each normal equation and of the RSS."""
    cdef double* rss = &ladder.estimate.rss[t]
    cdef double tolerance = THOROUGH_TOLERANCE if ladder.goal.thorough else TOLERANCE
    cdef double perfect = (10 * EXTENDED_ERROR * reach(ladder, t)) ** 2
    cdef bint interpolates = ladder.estimate.factor.rank == most_rank(&ladder.estimate)
    cdef bint final = ladder.single_read and ladder.estimate.factor.extended
    if ladder.estimate.penalty.applies:  # the RSS is not at its minimum, and so moves with w
        rss_error += 2 * error * sqrt(ladder.inverse_trace * rss[0])
    if interpolates or rss[0] + rss_error <= perfect or final and rss[0] <= rss_error:
        rss[0] = 0
    elif rss_error > STATISTIC_TOLERANCE * rss[0] and not final:
        return False
    return error * ladder.amplification <= tolerance * reported_norm(ladder, t)


cdef bint solution_will_do(Ladder* ladder) noexcept nogil:
    cdef Py_ssize_t t
    cdef bint good = True
    cdef double size, error = entry_error(ladder)
    for t in range(ladder.design.q - ladder.design.p):
        ladder.last_step[t], size = INFINITY, reach(ladder, t)
        good &= meets_goal(ladder, t, error * size, error * size * size)
    return good or not ladder.goal.coef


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
