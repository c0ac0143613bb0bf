"""From the coefficients w of Z to the user's own, and the statistics that go with them.

A raw term's coefficient is w's, rescaled. The constant and each derived term have a combination of
w: their row of the basis's expansion, and for the constant, −shift for each raw term.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, ilogb, ldexp, sqrt

from ..base cimport (
    Planes, dd, dd_add, dd_div, dd_mul, dd_of, dd_sub, get, interrupted, offset, two_product,
    two_sum,
)
from ..layout cimport Factor, entry_of, left_row, right_row
from .penalty cimport penalty_at


cdef inline double in_units(double value, double column_scale, double target_scale) noexcept nogil:
    """value · column_scale / target_scale, without overflow on the way."""
    if column_scale == target_scale:
        return value
    return ldexp(value, ilogb(column_scale) - ilogb(target_scale))


cdef double negligible(const Estimate* estimate, Py_ssize_t t) noexcept nogil:
    """In a perfect fit, a term smaller than this is the arithmetic's noise, and stands for 0."""
    return 0 if estimate.rss[t] else 1e-27 * estimate.sizes[estimate.factor.p + t]


cdef inline dd effect_beside_constant(
    const Estimate* estimate, Py_ssize_t i, Py_ssize_t t
) noexcept nogil:
    """Entry i of Qᵀy, less any multiple of the constant's column of R. In float64 the constant's
    own part is left out, as it can be far larger than the rest."""
    cdef const Factor* factor = &estimate.factor
    cdef const double* w = estimate.coef.values.hi + t * estimate.coef.pitch
    cdef Py_ssize_t j
    cdef double total = 0
    if factor.extended:
        return get(left_row(factor, i), factor.p + t)
    for j in range(i, factor.p):
        total += left_row(factor, i).hi[j] * w[j] if j != estimate.constant else 0
    return dd_of(total)


cdef double explained(const Estimate* estimate, Py_ssize_t t) noexcept nogil:
    """‖Qᵀy‖² for target t, less its part along the constant's column of R; and any penalty."""
    cdef const Factor* factor = &estimate.factor
    cdef Py_ssize_t i, c = estimate.constant, p = factor.p
    cdef Py_ssize_t n_mixed = c + 1 if c < 0 or factor.kept[c] else p  # rows with a part in it
    cdef dd entry, share = dd_of(0), square = dd_of(0)
    cdef double total = 0
    cdef Planes w = offset(estimate.coef.values, t * estimate.coef.pitch)
    if estimate.penalty.applies:
        total = penalty_at(&estimate.penalty, w, p).hi
    for i in range(n_mixed, p):
        total += left_row(factor, i).hi[p + t] ** 2
    if n_mixed > 1:
        for i in range(n_mixed):
            entry = entry_of(factor, i, c)
            share = dd_add(share, dd_mul(entry, effect_beside_constant(estimate, i, t)))
            square = dd_add(square, dd_mul(entry, entry))
        share = dd_div(share, square)
        for i in range(n_mixed):
            entry = dd_mul(share, entry_of(factor, i, c))
            total += dd_sub(effect_beside_constant(estimate, i, t), entry).hi ** 2
    # A perfect fit to a constant y explains only rounding, which is far under one cell's last bit.
    # One that interpolates is not refined.
    cdef bint is_rough = factor.rank == estimate.tally.n_obs and not factor.extended
    cdef double rounding = 1e-22 * estimate.sizes[p + t] + 1e-13 * estimate.norms[p + t] * is_rough
    return total if estimate.rss[t] or sqrt(total) > rounding else 0


cdef double residual_deviation(const Estimate* estimate, Py_ssize_t t) noexcept nogil:
    cdef Py_ssize_t df = estimate.tally.n_obs - estimate.factor.rank
    return sqrt(estimate.rss[t] / df) if df > 0 else NAN


cdef inline Planes table_row(
    const Design* design, const Expansion* expansion, Py_ssize_t i
) noexcept nogil:
    """Term i's share of each column before the raw ones, from column i on."""
    cdef Py_ssize_t skipped = not design.intercept
    return offset(expansion.rows, (i + skipped) * expansion.n + skipped)


cdef inline Py_ssize_t last_shifted(const Design* design, Py_ssize_t i) noexcept nogil:
    """The end of the raw columns of which term i has a share of −shift."""
    return design.p if i < design.intercept else 0


cdef void write_map(
    const Design* design, const Expansion* expansion, double* rows, int* exponents
) noexcept nogil:
    """The combinations as a zeroed matrix of p columns, and for every term a power of two."""
    cdef Py_ssize_t i, j, p = design.p
    for i in range(p):
        exponents[i] = ilogb(design.scale[i])
    for i in range(design.first_raw):
        exponents[i] = expansion.exponents[i + 1 - design.intercept]
        for j in range(i, design.first_raw):
            rows[i * p + j] = table_row(design, expansion, i).hi[j]
        for j in range(design.first_raw, last_shifted(design, i)):
            rows[i * p + j] = -design.shift[j]


cdef double less_shifts(
    double entry, Planes inverse, const Design* design, Py_ssize_t stop
) noexcept nogil:
    """entry − inverse · shift, which cancels by κ where the shifts obey a near alias too."""
    cdef Py_ssize_t j
    cdef dd total = dd_of(entry)
    for j in range(design.first_raw, stop):
        if inverse.hi[j]:
            total = dd_sub(total, dd_mul(get(inverse, j), dd_of(design.shift[j])))
    return total.hi


cdef double combined_deviation(
    const Factor* factor, const Design* design, const double* row, Py_ssize_t i
) noexcept nogil:
    """‖R⁻ᵀ · term i's combination‖."""
    cdef Py_ssize_t r, j, stop = i
    cdef const double* inverse
    cdef double entry, largest = 0, total = 0, exact = 0
    for j in range(i, design.first_raw):
        if row[j]:
            largest, stop = max(largest, fabs(row[j])), j + 1
    cdef double unit = 1 / largest
    for r in range(i, design.p):
        if factor.kept[r]:
            inverse, entry = right_row(factor, r).hi, 0
            for j in range(i, min(r + 1, stop)):
                entry += inverse[j] * row[j]
            if factor.extended and i < design.intercept:
                exact += (less_shifts(entry, right_row(factor, r), design, r + 1) * unit) ** 2
            for j in range(design.first_raw, min(r + 1, last_shifted(design, i))):
                entry -= inverse[j] * design.shift[j]
            total += (entry * unit) ** 2
    # Low words are not stored, so they are used only where the result needs them.
    if exact and fabs(total - exact) > 1e-11 * exact:
        total = exact
    return sqrt(total) * largest


cdef void report_combined(
    const Estimate* estimate, const Design* design, const Expansion* expansion, Py_ssize_t i,
    const Report* out, Py_ssize_t first, Py_ssize_t stop,
) noexcept nogil:
    """A coefficient is 0 if it is within the arithmetic's noise, and the fit does not need it."""
    cdef Py_ssize_t t, j, at, p = design.p, place = i + 1 - design.intercept
    cdef Planes w, row = table_row(design, expansion, i)
    cdef double noise, rounding, scale, low, lost, deviation = NAN
    cdef dd value, term
    cdef int power
    cdef bint is_one
    if out.errors and estimate.factor.kept[i]:
        deviation = combined_deviation(&estimate.factor, design, row.hi, i)
    for t in range(first, stop):
        w, scale = offset(estimate.coef.values, t * estimate.coef.pitch), design.scale[p + t]
        value = dd_of(design.shift[p + t] if i < design.intercept else 0)
        noise, rounding, lost = negligible(estimate, t), 0, 0
        for j in range(i, design.first_raw):
            if not fabs(w.hi[j]) * estimate.norms[j] <= noise:  # far-off x would magnify noise
                is_one = row.hi[j] == 1 and not row.lo[j]
                value = dd_add(value, get(w, j) if is_one else dd_mul(get(row, j), get(w, j)))
            elif j > i:
                continue
            rounding += noise and noise * fabs(row.hi[j]) / estimate.norms[j]
        low = value.lo
        for j in range(design.first_raw, last_shifted(design, i)):
            term = two_product(w.hi[j], design.shift[j])
            value = two_sum(value.hi, -term.hi)
            low += value.lo - (term.lo + w.lo[j] * design.shift[j])
            lost += w.lo[j] * design.shift[j]
        value = two_sum(value.hi, low)
        if out.intercept_low and i < design.intercept:
            out.intercept_low[t] = in_units(value.lo + lost, 1, scale)
        if fabs(value.hi) <= rounding:
            if fabs(value.hi) * expansion.reaches[place] * estimate.norms[0] <= (
                DBL_EPSILON * estimate.sizes[p + t]
            ):
                value.hi = 0
        at = i * out.term_stride + t * out.target_stride
        power = expansion.exponents[place] - (0 if scale == 1 else ilogb(scale))
        out.coef[at] = ldexp(value.hi, power) if power else value.hi
        if out.errors:
            value.hi = residual_deviation(estimate, t) * deviation
            out.errors[at] = ldexp(value.hi, power) if power else value.hi


cdef double lost_by_rounding(
    const Estimate* estimate, const Design* design, Py_ssize_t t
) noexcept nogil:
    """Beside a constant column and no intercept: the mean of what the low words add to the fit."""
    cdef const Factor* factor = &estimate.factor
    cdef const double* low = estimate.coef.values.lo + t * estimate.coef.pitch
    cdef Py_ssize_t i, j, c = estimate.constant
    cdef double entry, total = 0
    if design.intercept or c < 0 or design.n_mapped:
        return 0
    for i in range(factor.p):
        entry = left_row(factor, i).hi[c] if i <= c or not factor.kept[c] else 0
        for j in range(i, factor.p if entry else i):
            total += entry * left_row(factor, i).hi[j] * low[j]
    return total * estimate.level / estimate.norms[c] ** 2


cdef void report(
    const Estimate* estimate, const Design* design, const Expansion* expansion, const Report* out,
    Watch* watch,
) noexcept nogil:
    report_targets(estimate, design, expansion, out, 0, design.q - design.p, watch)


cdef void report_targets(
    const Estimate* estimate, const Design* design, const Expansion* expansion, const Report* out,
    Py_ssize_t first, Py_ssize_t stop, Watch* watch,
) noexcept nogil:
    cdef Py_ssize_t t, j, at, p = design.p
    cdef double value, sigma, floor, scale, unit
    for t in range(first, stop):
        sigma = residual_deviation(estimate, t) if out.errors else 0
        floor, scale = negligible(estimate, t), design.scale[p + t]
        for j in range(design.first_raw, p):
            value = estimate.coef.values.hi[t * estimate.coef.pitch + j]
            value = 0 if fabs(value) * estimate.sizes[j] <= floor else value
            at = j * out.term_stride + t * out.target_stride
            out.coef[at] = in_units(value, design.scale[j], scale)
            if out.errors:
                value = sigma * sqrt(estimate.variances[j]) if estimate.factor.kept[j] else NAN
                out.errors[at] = in_units(value, design.scale[j], scale)
        if out.intercept_low:
            out.intercept_low[t] = in_units(lost_by_rounding(estimate, design, t), 1, scale)
        if out.rss:
            unit = in_units(1, 1, scale) / design.root_scale
            out.rss[t] = estimate.rss[t] * unit * unit
    for j in range(design.first_raw):
        report_combined(estimate, design, expansion, j, out, first, stop)
        if watch != NULL and j and interrupted(watch, 0, 4.0 * p * p):
            return
