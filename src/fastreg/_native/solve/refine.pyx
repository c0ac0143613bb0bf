"""Refinement: w += (RᵀR)⁻¹ Zᵀ(y − Zw), with the gradient and w in double-double (Björck,
"Iterative refinement of linear least squares solutions", 1967)."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, sqrt
from libc.string cimport memset

from ..base cimport dd, dd_add, dd_mul, dd_neg, dd_of, dd_sub, get, offset, padded, put, two_product
from ..kernels.dispatch cimport kernels
from ..layout cimport Factor, diagonal, left_row, right_row
from ..rows.dither cimport dithered_errors
from ..rows.driver cimport Pass, run
from ..rows.passes cimport quick_pass
from .errors cimport (
    EXTENDED_ERROR, STATISTIC_TOLERANCE, coef_of, entry_error, exact_amplification, meets_goal,
    reach, scaled_norm, unshifted_blur,
)
from .estimate cimport Estimate
from .penalty cimport add_to_gradient, penalty_rise

cdef double MOST_BLUR = 1e10  # beyond it, the quick gradient has too few digits to finish a fit


cdef double take_step(Ladder* ladder, Py_ssize_t t, Planes gradient) noexcept nogil:
    """Given [Zᵀr, rᵀr], move w unless the step is no shorter than the last. Return its length."""
    cdef Estimate* estimate = &ladder.estimate
    cdef Py_ssize_t j, p = ladder.design.p
    cdef Planes w = offset(estimate.coef.values, t * estimate.coef.pitch)
    cdef double size, rss = gradient.hi[p]
    if estimate.penalty.applies:
        add_to_gradient(&estimate.penalty, w, gradient, p)
    kernels.apply_transpose(&estimate.factor, gradient, ladder.effects)
    kernels.apply_inverse(&estimate.factor, ladder.effects, ladder.step)
    size = scaled_norm(ladder.step.hi, estimate.norms, p)
    if size < ladder.last_step[t]:
        if estimate.penalty.applies:
            rss -= penalty_rise(&estimate.penalty, w.hi, ladder.step.hi, p)
        for j in range(p):
            put(w, j, dd_add(get(w, j), get(ladder.step, j)))
            rss -= ladder.effects.hi[j] ** 2
    estimate.rss[t] = max(rss, 0)
    return size


cdef bint refine(
    Ladder* ladder, Py_ssize_t t, Planes gradient, double blur, double sum_error
) noexcept nogil:
    """Take one step for target t, and say whether it is finished. The residuals' error is `blur`
    times that of double-double, or 0 if no pass could do better; their products' is `sum_error`."""
    cdef double size = take_step(ladder, t, gradient), length = sqrt(gradient.hi[ladder.design.p])
    cdef double error = entry_error(ladder) * size + sum_error * length
    cdef double rss = ladder.estimate.rss[t], least = EXTENDED_ERROR * reach(ladder, t)
    # Steps that stop halving are rounding noise: nothing more can be gained.
    cdef bint stalled = not size < ladder.last_step[t] / 2
    ladder.last_step[t] = INFINITY if blur else size
    # The subtraction from rᵀr is in float64, whatever the factor.
    cdef double cancelled = 1e-15 * gradient.hi[ladder.design.p]
    if not stalled and cancelled > max(STATISTIC_TOLERANCE * rss, (10 * least) ** 2):
        return False
    least *= blur
    cdef double rss_error = error * (size + length if sum_error else size) + 2 * least * sqrt(rss)
    return meets_goal(ladder, t, error + least, rss_error) or stalled


cdef void set_column(
    Ladder* ladder, Py_ssize_t column, const double* w, double sign
) noexcept nogil:
    """Make this column of [R, Qᵀy] ±Rw, so that it inherits w's refinement."""
    cdef const Factor* factor = &ladder.estimate.factor
    cdef Py_ssize_t i, j, n = min(column, factor.p)
    cdef double* row
    cdef double total
    for i in range(n):
        row, total = left_row(factor, i).hi, 0
        for j in range(i, n):
            total += row[j] * w[j]
        row[column] = sign * total


# From dithered or double-double sums, which have more digits than their float64 factor


cdef void gradient_from_sums(
    Ladder* ladder, Py_ssize_t column, const double* w, double sign
) noexcept nogil:
    """For r = z ± Zw, with the terms before this column: g = Zᵀz ± ZᵀZw, and then
    rᵀr = zᵀz ± wᵀ(Zᵀz + g)."""
    cdef Py_ssize_t i, j, p = ladder.design.p, q = ladder.design.q, n = min(column, p)
    cdef Planes sums = ladder.sums.values, gradient = ladder.gradient
    cdef dd entry, square = get(sums, diagonal(p, q, column))
    memset(gradient.hi, 0, padded(p + 1) * sizeof(double))
    for i in range(n):
        put(gradient, i, get(sums, i * q + column))
    for i in range(n):
        for j in range(i, n):
            if sums.hi[i * q + j] and (w[i] or w[j]):
                entry = get(sums, i * q + j)
                put(gradient, i, dd_add(get(gradient, i), dd_mul(entry, dd_of(sign * w[j]))))
                if j > i:
                    put(gradient, j, dd_add(get(gradient, j), dd_mul(entry, dd_of(sign * w[i]))))
        entry = dd_add(get(sums, i * q + column), get(gradient, i))
        square = dd_add(square, dd_mul(entry, dd_of(sign * w[i])))
    put(gradient, p, square)


cdef bint refine_on_exact_sums(Ladder* ladder) noexcept nogil:
    """Take a step for every target, and say whether that finishes them."""
    cdef Py_ssize_t t, p = ladder.design.p
    cdef double step, size
    cdef bint finished = True
    for t in range(ladder.design.q - p):
        ladder.last_step[t] = INFINITY
        gradient_from_sums(ladder, p + t, coef_of(ladder, t), -1)
        step, size = take_step(ladder, t, ladder.gradient), reach(ladder, t)
        finished &= meets_goal(
            ladder, t, ladder.gram_error * step + EXTENDED_ERROR * size,
            ladder.gram_error * step * step + EXTENDED_ERROR * size * size,
        )
    return finished


cdef double* dithered_roots(Ladder* ladder) noexcept nogil:
    """Entry (i, j) of the sums has a relative error of roots[i] · roots[j]."""
    cdef double least = ladder.gram_error**2 * ladder.inverse_trace  # what one step leaves
    if ladder.design.weights.n_columns:  # √weight is rounded before the dither, which costs κ
        least += DBL_EPSILON / 4 / sqrt(max(ladder.inverse_trace - ladder.estimate.factor.rank, 1))
    dithered_errors(&ladder.design, ladder.sums.values.hi, least, ladder.rule_memory)
    return ladder.rule_memory


cdef bint refine_on_sums(Ladder* ladder) noexcept nogil:
    """Finish every target, if the sums are good enough for that."""
    cdef const Estimate* estimate = &ladder.estimate
    cdef Py_ssize_t t, j, p = ladder.design.p, k = ladder.design.q - p
    cdef double* roots = dithered_roots(ladder)
    cdef double size
    for j in range(p + k):
        roots[j] *= estimate.norms[j]
    cdef double gain = exact_amplification(ladder, roots) / ladder.amplification
    for t in range(k):
        size = roots[p + t] + scaled_norm(coef_of(ladder, t), roots, p)
        if not meets_goal(ladder, t, gain * size, size * size):
            return False
    for t in range(k):
        gradient_from_sums(ladder, p + t, coef_of(ladder, t), -1)
        take_step(ladder, t, ladder.gradient)
    return True


# From the user's own cells, in a pass that costs less than the first


cdef bint can_be_quick(const Ladder* ladder) noexcept nogil:
    cdef const Design* design = &ladder.design
    return not (
        ladder.goal.thorough or design.n_mapped or ladder.estimate.tally.has_low_words
        or unshifted_blur(ladder) > MOST_BLUR
    )


cdef dd unshifted_constant(const Design* design, const Residual* residual) noexcept nogil:
    """Its constant, given that its coefficients are for shifted columns."""
    cdef Py_ssize_t j
    cdef dd total = dd_of(residual.coef[0] if design.intercept else 0)
    for j in range(design.intercept, min(residual.column, design.p)):
        total = dd_sub(total, two_product(residual.coef[j], design.shift[j]))
    if residual.column >= design.p:
        total = dd_neg(total)
    return dd_sub(total, dd_of(design.shift[residual.column]))


cdef Design without_shift(Ladder* ladder) noexcept nogil:
    """The design whose blocks hold the user's own cells. It borrows the ladder's scratch."""
    cdef Design design = ladder.design
    design.shift, design.weights_apart, design.epsilons = ladder.effects.hi, True, NULL
    memset(design.shift, 0, design.q * sizeof(double))
    return design


cdef void quick_gradient(Ladder* ladder, const Combination* w, Sums* sums) noexcept nogil:
    """Round w to float64. Leave a row [Zᵀr, rᵀr] in the sums for each target, then for each alias
    to be checked."""
    cdef const Estimate* estimate = &ladder.estimate
    cdef Design unshifted = without_shift(ladder)
    cdef Py_ssize_t i, j, p = unshifted.p, k = unshifted.q - p, n = k
    cdef Residual* residuals = ladder.residuals
    cdef Planes row
    for i in range(k):
        residuals[i].column, residuals[i].coef = p + i, w.values.hi + i * w.pitch
    memset(w.values.lo, 0, k * w.pitch * sizeof(double))
    for j in range(p):
        if estimate.norms[j] and not estimate.factor.kept[j]:
            residuals[n].column, residuals[n].coef = j, right_row(&estimate.factor, j).hi
            n += 1
    for i in range(n):
        residuals[i].constant = unshifted_constant(&ladder.design, residuals + i)
    residuals[n].column = -1
    unshifted.levels = NULL
    cdef Pass scan = quick_pass(&unshifted, residuals, n)
    run(&ladder.work, &scan, sums)
    for i in range(n if unshifted.intercept else 0):
        row = offset(sums.values, i * padded(p + 1))
        for j in range(1, min(residuals[i].column, p)):
            put(row, j, dd_sub(get(row, j), dd_mul(get(row, 0), dd_of(ladder.design.shift[j]))))
