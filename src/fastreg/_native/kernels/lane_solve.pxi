# One fit in each lane, from double-double sums: factor in float64, take a step of refinement on the
# sums, and judge the result as the ladder would. If κ is too large, factor again in double-double.

from ..base cimport Planes, offset
from ..layout cimport (
    Factor, Lanes, Limits, Model, Span, count_at, left_row, n_terms, packed, right_row,
    squared_amplification,
)


# A vector for each entry. Errors and lengths are squared, and for unit columns unless stated.
cdef struct Workings:
    Factor factor
    Planes w
    Planes step
    Planes mixed
    double* gradient
    double* effects
    double* middle
    double* errors
    vec count
    pair rss
    vec step_length
    vec trace
    vec w_error
    vec is_perfect  # these are 1 or 0
    vec is_solved
    vec has_constant  # for a model without an intercept
    vec r2


cdef inline Workings workings_in(double* memory, Model model) noexcept nogil:
    cdef Workings work
    cdef Py_ssize_t p = n_terms(model), row = (p + 1) * LANES
    work.factor.p, work.factor.q, work.factor.inverse = p, row, row
    work.factor.pitch, work.factor.whole_rows = 2 * row, False
    work.w, work.step = Planes(memory, memory + row), Planes(memory + 2 * row, memory + 3 * row)
    work.mixed = Planes(memory + 4 * row, memory + 5 * row)
    work.gradient, work.effects, work.errors = memory + 6 * row, memory + 7 * row, memory + 8 * row
    work.factor.rows = Planes(memory + 9 * row, memory + (9 + 2 * p) * row)
    work.middle = memory + (9 + 4 * p) * row
    return work


cdef inline vec at(const double* vectors, Py_ssize_t j) noexcept nogil:
    return v_load(vectors + j * LANES)


cdef inline pair sum_at(const Lanes* lanes, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return pair_load(lanes.sums, packed(i, j) * LANES)


cdef inline vec alpha_of(const Lanes* lanes) noexcept nogil:
    return times(lanes.alpha, v_load(lanes.decay) if lanes.model.decays else v_splat(1))


cdef inline pair matrix_at(const Lanes* lanes, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """For a term i: the sum, with any ridge penalty on the slopes' diagonal."""
    if i == j and i and lanes.alpha:
        return tidy(pair_add(sum_at(lanes, i, j), single(alpha_of(lanes))))
    return sum_at(lanes, i, j)


cdef inline vec shift_at(const Lanes* lanes, Py_ssize_t j) noexcept nogil:
    return v_load(lanes.shifts + j * lanes.pitch)


cdef inline void factor_lanes(
    const Lanes* lanes, Model model, Workings* work, bint extended
) noexcept nogil:
    """The factor, and w = R⁻¹Qᵀy."""
    cdef Factor* factor = &work.factor
    cdef Py_ssize_t j, c, p = factor.p, first = 1 - model.intercept
    for j in range(p):
        store_row(left_row(factor, j), j * LANES, matrix_at(lanes, first + j, first + j), extended)
        for c in range(j + 1, p + 1):
            store_row(left_row(factor, j), c * LANES, sum_at(lanes, first + j, first + c), extended)
        for c in range(p):
            store_row(right_row(factor, j), c * LANES, single(v_splat(c == j)), extended)
        eliminate_in(factor, j, 0, NULL, extended, LANES)
    apply_inverse_in(factor, offset(factor.rows, p * LANES), factor.pitch, work.w, extended, LANES)


cdef inline void refine_lanes(const Lanes* lanes, Model model, Workings* work) noexcept nogil:
    """g = Zᵀy − ZᵀZw; w += R⁻¹R⁻ᵀg; and RSS = yᵀy − wᵀ(Zᵀy + g) − ‖R⁻ᵀg‖², for the first w."""
    cdef Py_ssize_t i, j, p = work.factor.p, first = 1 - model.intercept, y = model.n - 1
    cdef pair entry, product, fitted = single(v_zero())
    cdef vec effect, step
    for i in range(p):
        product = single(v_zero())
        for j in range(p):
            entry = pair_times(matrix_at(lanes, first + i, first + j), at(work.w.hi, j))
            product = pair_add(product, entry) if j else entry
        entry = sum_at(lanes, first + i, y)
        product = pair_add(entry, negated(product))
        v_store(work.gradient + i * LANES, v_add(product.hi, product.lo))
        entry = pair_times(pair_add(entry, product), at(work.w.hi, i))
        fitted = pair_add(fitted, entry) if i else entry
    for i in range(p):
        effect = v_zero()
        for j in range(i + 1):
            effect = v_fma(at(right_row(&work.factor, i).hi, j), at(work.gradient, j), effect)
        v_store(work.effects + i * LANES, effect)
        fitted.lo = v_fma(effect, effect, fitted.lo)
    work.rss = tidy(pair_add(sum_at(lanes, y, y), negated(fitted)))
    apply_inverse_in(&work.factor, Planes(work.effects, NULL), LANES, work.step, False, LANES)
    work.step_length = v_zero()
    for j in range(p):
        step = at(work.step.hi, j)
        pair_store(work.w, j * LANES, exact_sum(at(work.w.hi, j), step))
        work.step_length = v_fma(
            squared(step), matrix_at(lanes, first + j, first + j).hi, work.step_length
        )
    for j in range(model.intercept, p if lanes.alpha else 0):  # the RSS is without the penalty
        entry = pair_load(work.w, j * LANES)
        product = pair_mul(pair_times(entry, alpha_of(lanes)), entry)
        work.rss = tidy(pair_add(work.rss, negated(product)))


cdef inline vec size_at(const Lanes* lanes, Model model, Py_ssize_t j) noexcept nogil:
    """Column j's sum of squares before its shift. Higher powers count as they are."""
    cdef vec shift, square = sum_at(lanes, j, j).hi
    if not (j and model.intercept) or model.powers and 1 < j < model.n - 1:
        return square
    shift = shift_at(lanes, j)
    return v_fma(
        shift, v_fma(shift, sum_at(lanes, 0, 0).hi, times(2, sum_at(lanes, 0, j).hi)), square
    )


cdef inline pair spread_at(const Lanes* lanes, Py_ssize_t j) noexcept nogil:
    """Column j's sum of squares about its mean, times the sum of the weights."""
    cdef pair total = sum_at(lanes, 0, j)
    return tidy(pair_add(
        pair_mul(sum_at(lanes, 0, 0), sum_at(lanes, j, j)), negated(pair_mul(total, total))
    ))


cdef inline pair variation_of_y(const Lanes* lanes, Model model, Workings* work) noexcept nogil:
    """What R² compares with, times the sum of the weights: about the mean, given a constant."""
    cdef Py_ssize_t j, y = model.n - 1
    cdef pair centred = spread_at(lanes, y), total
    cdef vec spread, floor
    work.has_constant = v_zero()
    if model.intercept:
        return centred
    total = pair_mul(sum_at(lanes, 0, 0), sum_at(lanes, y, y))
    for j in range(1, 0 if lanes.alpha else y):
        spread = spread_at(lanes, j).hi
        floor = times(lanes.limits.sum_error, v_mul(sum_at(lanes, 0, 0).hi, sum_at(lanes, j, j).hi))
        total.hi = v_if_less(spread, floor, centred.hi, total.hi)
        total.lo = v_if_less(spread, floor, centred.lo, total.lo)
        work.has_constant = v_if_less(spread, floor, v_splat(1), work.has_constant)
    return total


cdef inline vec judge_columns(
    const Lanes* lanes, Model model, Workings* work, bint extended
) noexcept nogil:
    """Solved so far means in range, clearly of full rank, and with no tiny column. Return the
    amplification."""
    cdef const Limits* limits = &lanes.limits
    cdef Py_ssize_t i, j, p = work.factor.p, first = 1 - model.intercept, y = model.n - 1
    cdef vec variance, square, size, unshifted = v_zero(), noise = v_zero()
    cdef vec least = sum_at(lanes, 0, 0).hi, most = least, signal = sum_at(lanes, y, y).hi
    cdef vec smallest = v_splat(1 / limits.least_square), largest = v_zero()
    cdef double[2][8] traces
    cdef double[8] amplifications
    work.trace = v_zero()
    for j in range(p):
        variance = v_zero()
        for i in range(j, p):
            variance = v_add(variance, squared(at(right_row(&work.factor, i).hi, j)))
        square, size = matrix_at(lanes, first + j, first + j).hi, size_at(lanes, model, first + j)
        work.trace = v_fma(variance, square, work.trace)
        unshifted = v_fma(variance, square if model.powers else size, unshifted)
        noise = v_fma(variance, times(limits.roundings[first + j] ** 2, size), noise)
        least, most = v_min(least, square), v_max(most, square)
        signal = v_add(signal, v_abs(sum_at(lanes, first + j, y).hi))
        if first + j and not (model.powers or lanes.alpha):
            smallest, largest = v_min(smallest, size), v_max(largest, size)
    square = v_if_less(v_zero(), signal, sum_at(lanes, y, y).hi, least)  # y may be exactly 0
    cdef vec solved = only_if_less(v_splat(1), v_splat(limits.least_square), v_min(least, square))
    solved = only_if_less(solved, v_max(most, square), v_splat(1 / limits.least_square))
    solved = only_if_less(solved, v_fma(v_splat(limits.doubt**2), work.trace, noise), v_splat(0.25))
    solved = only_if_less(
        solved, times(limits.sum_error if extended else limits.factor_error, work.trace),
        v_splat(limits.statistic_tolerance),
    )
    size = sum_at(lanes, 0, 0).hi if model.intercept else v_mul(sum_at(lanes, 0, 0).hi, work.count)
    work.is_solved = only_if_less(
        solved, v_min(times(limits.tiny_share**2, largest), times(limits.most_noise**2, size)),
        smallest,
    )
    v_store(traces[0], work.trace)
    v_store(traces[1], unshifted)
    for i in range(LANES):
        amplifications[i] = squared_amplification(traces[0][i], traces[1][i], p)
    return v_load(amplifications)


cdef inline vec promised_norm(const Lanes* lanes, Model model, const Workings* work) noexcept nogil:
    """That of the user's own coefficients. For powers, whose basis is poor, that of the fit."""
    cdef Py_ssize_t j, first = 1 - model.intercept, y = model.n - 1
    cdef vec total = v_zero(), intercept = v_add(at(work.w.hi, 0), shift_at(lanes, y))
    if model.powers:
        return v_sub(size_at(lanes, model, y), work.rss.hi)
    for j in range(1, y):
        total = v_fma(squared(at(work.w.hi, j - first)), size_at(lanes, model, j), total)
        intercept = v_sub(intercept, v_mul(at(work.w.hi, j - first), shift_at(lanes, j)))
    return v_fma(squared(intercept), sum_at(lanes, 0, 0).hi, total) if model.intercept else total


cdef inline void judge_lanes(
    const Lanes* lanes, Model model, Workings* work, bint extended
) noexcept nogil:
    cdef const Limits* limits = &lanes.limits
    cdef Py_ssize_t j, p = work.factor.p, first = 1 - model.intercept, y = model.n - 1
    cdef vec amplification = judge_columns(lanes, model, work, extended), one = v_splat(1)
    cdef vec reach = sum_at(lanes, y, y).hi, nothing = v_splat(1e-300)  # lets 0 pass for 0
    for j in range(p):
        reach = v_fma(squared(at(work.w.hi, j)), matrix_at(lanes, first + j, first + j).hi, reach)
    cdef vec equation_error = v_add(
        times(4 * limits.sum_error**2, reach), times(2 * limits.factor_error**2, work.step_length)
    )
    work.w_error = v_mul(amplification, equation_error)
    cdef vec solved = only_if_less(
        work.is_solved, work.w_error,
        v_fma(v_splat(limits.tolerance**2), promised_norm(lanes, model, work), nothing),
    )

    cdef pair weight = sum_at(lanes, 0, 0), total = variation_of_y(lanes, model, work)
    cdef vec error = v_add(
        times(2 * limits.sum_error, reach), times(limits.factor_error, work.step_length)
    )
    if lanes.alpha:  # the RSS is not at its minimum, and so moves with w; and any rows will do
        equation_error = v_mul(equation_error, v_mul(work.trace, v_abs(work.rss.hi)))
        error, p = v_fma(v_splat(2), v_sqrt(equation_error), error), 0
    cdef vec share = v_mul(error, weight.hi), tolerance = v_splat(limits.statistic_tolerance)
    cdef vec is_known = only_if_less(one, error, v_fma(tolerance, work.rss.hi, nothing))
    work.is_perfect = only_if_less(one, work.rss.hi, v_fma(v_splat(0.025), error, nothing))
    if limits.is_final:
        is_known = v_if_less(share, times(200 * limits.sum_error, total.hi), one, is_known)
    is_known = v_if_less(work.count, v_splat(p + 1), one, is_known)
    work.is_perfect = v_if_less(work.count, v_splat(p + 1), one, work.is_perfect)
    solved = only_if_less(solved, share, v_fma(tolerance, total.hi, nothing))
    work.is_solved = only_if_less(v_mul(solved, is_known), v_splat(p - 1), work.count)
    work.rss = pair_times(work.rss, v_sub(one, work.is_perfect))
    cdef pair gain = pair_add(total, negated(pair_mul(work.rss, weight)))
    work.r2 = v_div(v_max(v_add(gain.hi, gain.lo), v_zero()), total.hi)


cdef inline bint solve_in(const Lanes* lanes, Model model, Span fits, bint extended) noexcept nogil:
    cdef Workings work = workings_in(lanes.scratch, model)
    work.count = at(lanes.sums.hi, count_at(model))
    factor_lanes(lanes, model, &work, extended)
    refine_lanes(lanes, model, &work)
    judge_lanes(lanes, model, &work, extended)
    return report_lanes(lanes, model, &work, fits, extended)


cdef bint solve_for_one(const Lanes* lanes, Span fits) noexcept nogil:
    return solve_in(lanes, Model(3, 1, False, lanes.model.decays), fits, False)


cdef bint solve_for_few(const Lanes* lanes, Span fits) noexcept nogil:
    if lanes.model.n == 4:
        return solve_in(lanes, Model(4, 1, False, lanes.model.decays), fits, False)
    if lanes.model.n == 5:
        return solve_in(lanes, Model(5, 1, False, lanes.model.decays), fits, False)
    return solve_in(lanes, Model(6, 1, False, lanes.model.decays), fits, False)


cdef bint solve_for_any(const Lanes* lanes, Span fits) noexcept nogil:
    return solve_in(lanes, lanes.model, fits, False)


cdef bint solve_lanes(const Lanes* lanes, Span fits) noexcept nogil:
    """Solve up to a vector of fits from tidy sums, and store them. Say whether all are settled.
    The commonest models, of an intercept and a few inputs, have their loops unrolled."""
    cdef Model model = lanes.model
    cdef bint is_settled
    if model.powers or not (model.intercept and 3 <= model.n <= (6 if LANES > 2 else 3)):
        is_settled = solve_for_any(lanes, fits)
    else:
        is_settled = solve_for_one(lanes, fits) if model.n == 3 else solve_for_few(lanes, fits)
    return is_settled or solve_in_double_double(lanes, fits)


cdef bint solve_in_double_double(const Lanes* lanes, Span fits) noexcept nogil:
    return solve_in(lanes, lanes.model, fits, True)
