# From the lanes' solutions to the user's coefficients and their standard errors.
#
# A decay d is not an inverse variance. With G = Σ w·d·zzᵀ and H = Σ w·d²·zzᵀ, the covariance is
# σ²G⁻¹HG⁻¹ = σ²R⁻¹MR⁻ᵀ for M = R⁻ᵀHR⁻¹, and the RSS has a mean of σ²(Σd − trace M).

from libc.math cimport NAN

from ..base cimport Planes, offset
from ..layout cimport (
    UNSOLVED, Lanes, Model, Results, Span, count_at, curve_size, packed, right_row, row_at,
    twice_decayed_at,
)


cdef inline void add_times(
    Planes v, Py_ssize_t j, vec gain, Py_ssize_t other, bint precise
) noexcept nogil:
    """v[j] += gain · v[other]."""
    if precise:
        pair_store(v, j * LANES, tidy(
            pair_add(pair_load(v, j * LANES), pair_times(pair_load(v, other * LANES), gain))
        ))
    else:
        v_store(v.hi + j * LANES, v_fma(gain, at(v.hi, other), at(v.hi, j)))


cdef inline void unshift(
    const Lanes* lanes, Model model, Planes v, Py_ssize_t n, bint precise
) noexcept nogil:
    """Turn the first n coefficients into those of unshifted terms: for powers, by Horner's rule."""
    cdef Py_ssize_t j, k
    for k in range(1, n if model.intercept else 0):
        if not model.powers:
            add_times(v, 0, v_sub(v_zero(), shift_at(lanes, k)), k, precise)
        for j in range(n - 1, k - 1 if model.powers else n, -1):
            add_times(v, j - 1, v_sub(v_zero(), shift_at(lanes, 1)), j, precise)


cdef inline pair add_product(pair total, pair a, pair b, bint extended) noexcept nogil:
    return pair_add(total, pair_mul(a, b)) if extended else single(v_fma(a.hi, b.hi, total.hi))


cdef inline vec find_middle(
    const Lanes* lanes, Model model, const Workings* work, bint extended
) noexcept nogil:
    """Write M, and return its trace."""
    cdef Planes squares = offset(lanes.sums, twice_decayed_at(model) * LANES), row
    cdef Py_ssize_t i, j, k, first = 1 - model.intercept
    cdef pair total
    cdef vec trace = v_zero()
    for i in range(work.factor.p):
        row = right_row(&work.factor, i)
        for j in range(i + 1):
            total = single(v_zero())
            for k in range(i + 1):
                total = add_product(
                    total, pair_load(row, k * LANES),
                    pair_load(squares, packed(first + j, first + k) * LANES), extended,
                )
            store_row(work.mixed, j * LANES, tidy(total) if extended else total, extended)
        for j in range(i + 1):
            total, row = single(v_zero()), right_row(&work.factor, j)
            for k in range(j + 1):
                total = add_product(
                    total, pair_load(row, k * LANES), pair_load(work.mixed, k * LANES), extended
                )
            v_store(work.middle + packed(i, j) * LANES, v_add(total.hi, total.lo))
        trace = v_add(trace, at(work.middle, packed(i, i)))
    return trace


cdef inline vec variance_of(Model model, const Workings* work, Py_ssize_t j) noexcept nogil:
    """Of coefficient j when σ = 1, once the rows of R⁻ᵀ are unshifted."""
    cdef Py_ssize_t i, k
    cdef vec entry, mixed, total = v_zero()
    for i in range(j, work.factor.p):
        entry = mixed = at(right_row(&work.factor, i).hi, j)
        if model.decays:
            mixed = v_zero()
            for k in range(j, i):
                mixed = v_fma(
                    at(work.middle, packed(k, i)), at(right_row(&work.factor, k).hi, j), mixed
                )
            mixed = v_fma(at(work.middle, packed(i, i)), entry, v_add(mixed, mixed))
        total = v_fma(entry, mixed, total)
    return total


cdef inline void scatter(
    double* out, Py_ssize_t stride, const double* vectors, Py_ssize_t n, Span fits
) noexcept nogil:
    """Write each lane of n vectors to its fit's row."""
    cdef Py_ssize_t lane, j
    for lane in range(fits.count):
        for j in range(n):
            out[row_at(&fits, lane) * stride + j] = vectors[j * LANES + lane]


cdef inline void scatter_one(double* out, Py_ssize_t stride, vec values, Span fits) noexcept nogil:
    cdef double[8] cells
    cdef Py_ssize_t lane
    if stride == 1 and fits.count == LANES and not fits.order:
        v_store(out + fits.first, values)
        return
    v_store(cells, values)
    for lane in range(min(fits.count, LANES)):
        out[row_at(&fits, lane) * stride] = cells[lane]


cdef inline void scatter_counts(Py_ssize_t* out, vec values, Span fits) noexcept nogil:
    cdef double[8] cells
    cdef Py_ssize_t lane
    v_store(cells, values)
    for lane in range(min(fits.count, LANES)):
        out[row_at(&fits, lane)] = <Py_ssize_t>cells[lane]


cdef void store_curves(const Lanes* lanes, Planes w, vec blank, Span fits) noexcept nogil:
    cdef Py_ssize_t size = curve_size(lanes.model), n = lanes.model.n - 1
    cdef Py_ssize_t first = 1 - lanes.model.intercept
    cdef double* out = lanes.results.curves
    scatter_one(out, size, v_add(v_splat(1), blank), fits)
    scatter_one(out + 1, size, shift_at(lanes, 1) if n > 1 else blank, fits)
    scatter_one(out + 2, size, blank, fits)
    scatter_one(out + 2 + n, size, blank, fits)
    scatter(out + 2 + first, size, w.hi, n - first, fits)
    scatter(out + 2 + n + first, size, w.lo, n - first, fits)


cdef inline void clear_noise(Planes w, Py_ssize_t j, vec square, vec noise) noexcept nogil:
    """In a perfect fit, a coefficient within the arithmetic's error stands for 0."""
    cdef vec size = v_mul(squared(at(w.hi, j)), square)
    v_store(w.hi + j * LANES, v_if_less(size, noise, v_zero(), at(w.hi, j)))
    v_store(w.lo + j * LANES, v_if_less(size, noise, v_zero(), at(w.lo, j)))


cdef inline vec find_coefficients(
    const Lanes* lanes, Model model, Workings* work, vec blank, Span fits
) noexcept nogil:
    """Leave the user's in w, and return what the intercept lacks to go with the rounded slopes.
    That goes into every prediction, and so makes up for the rounding near the fitted rows."""
    cdef Py_ssize_t j, p = work.factor.p, first = 1 - model.intercept
    cdef vec low = blank, noise = v_mul(work.w_error, work.is_perfect), mean
    if model.intercept:
        pair_store(work.w, 0, tidy(
            pair_add(pair_load(work.w, 0), single(shift_at(lanes, model.n - 1)))
        ))
    for j in range(model.intercept, p):
        clear_noise(work.w, j, sum_at(lanes, first + j, first + j).hi, noise)
    if model.powers:
        store_curves(lanes, work.w, blank, fits)
    unshift(lanes, model, work.w, p, True)
    for j in range(0 if model.powers else p):
        mean = shift_at(lanes, j) if j else v_splat(1)
        if not model.intercept:
            mean = v_div(sum_at(lanes, 0, j + 1).hi, sum_at(lanes, 0, 0).hi)
        low = v_fma(at(work.w.lo, j), mean, low)
    if model.intercept:
        clear_noise(work.w, 0, sum_at(lanes, 0, 0).hi, noise)
    else:  # without a constant, the fit is 0 at the origin
        low = v_fma(low, work.has_constant, blank)
    for j in range(p):
        v_store(work.w.hi + j * LANES, v_add(at(work.w.hi, j), blank))
    return low


cdef inline void store_fits(
    const Results* results, const Workings* work, Span fits, vec rss, vec r2, vec low, vec rank
) noexcept nogil:
    scatter(results.coef, work.factor.p, work.w.hi, work.factor.p, fits)
    scatter(results.errors, work.factor.p, work.errors, work.factor.p, fits)
    scatter_one(results.rss, 1, rss, fits)
    scatter_one(results.r2, 1, r2, fits)
    scatter_one(results.intercept_low, 1, low, fits)
    scatter_counts(results.n_obs, v_max_number(work.count, v_zero()), fits)
    scatter_counts(results.rank, rank, fits)


cdef inline bint report_lanes(
    const Lanes* lanes, Model model, Workings* work, Span fits, bint extended
) noexcept nogil:
    cdef Py_ssize_t j, p = work.factor.p
    cdef vec total, df = v_sub(work.count, v_splat(p)), rss = work.rss.hi, one = v_splat(1)
    cdef vec has_df = v_if_less(v_zero(), df, v_zero(), v_splat(NAN)), least = v_load(lanes.least)
    if model.decays:
        total = at(lanes.sums.hi, count_at(model) + 1)
        df = v_sub(total, find_middle(lanes, model, work, extended))
        work.is_solved = only_if_less(
            work.is_solved,
            times(lanes.limits.factor_error, v_mul(total, one if extended else work.trace)),
            v_if_less(has_df, one, times(lanes.limits.statistic_tolerance, df), total),
        )
        rss = v_div(rss, v_load(lanes.decay))
    cdef vec rank = v_if_less(v_zero(), work.is_solved, v_splat(p), v_splat(UNSOLVED))
    rank = v_if_less(work.count, least, v_zero(), rank)
    cdef vec blank = v_if_less(v_zero(), rank, v_zero(), v_splat(NAN))
    cdef vec variance = v_add(v_div(work.rss.hi, df), v_add(blank, has_df))
    if model.decays:
        df = v_div(v_mul(df, total), at(lanes.sums.hi, count_at(model) + 2))
        scatter_one(lanes.results.df, 1, v_if_less(has_df, one, v_add(df, blank), blank), fits)
    for j in range(p):
        unshift(lanes, model, right_row(&work.factor, j), j + 1, False)
    for j in range(p):
        v_store(work.errors + j * LANES, v_sqrt(v_mul(variance, variance_of(model, work, j))))
    cdef vec low = find_coefficients(lanes, model, work, blank, fits), r2 = v_add(work.r2, blank)
    rss = v_add(rss, blank)
    if fits.count == LANES and not fits.order:
        store_fits(&lanes.results, work, Span(fits.first, LANES, 1, NULL), rss, r2, low, rank)
    else:
        store_fits(&lanes.results, work, fits, rss, r2, low, rank)
    return v_sum(only_if_less(v_min(rank, v_zero()), lane_numbers(), v_splat(fits.count))) == 0
