"""From a Gram matrix to a factor, coefficients and standard errors.

In double-double, the Cholesky factor of ZᵀZ is the R of Z = QR to full working precision: the
mixed-precision Cholesky QR of Yamazaki, Tomov and Dongarra (2015).
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport NAN, fabs, ilogb, isfinite, ldexp, sqrt
from libc.string cimport memcpy, memset

from ..base.arena cimport padded, take, take_planes
from ..base.blas cimport factor_and_invert
from ..base.doubledouble cimport (
    dd, dd_add, dd_div, dd_mul, dd_of, dd_sub, get, offset, put, two_product, two_sum,
)
from ..base.pool cimport interrupted
from ..base.tuning cimport LAPACK_TERMS
from ..kernels.dispatch cimport kernels
from ..layout.panels cimport Panel, epsilon_of
from ..layout.triangle cimport diagonal
from ..rows.driver cimport is_wide

# A column is aliased within this many epsilons of the input columns that explain it …
cdef double INPUT_ROUNDINGS = 3
# … or within what the double-double Gram matrix resolves: the root of its error, with a margin.
cdef double RESOLUTION = 10 * DBL_EPSILON


cdef void reserve_estimate(Estimate* estimate, Arena* arena, Design* design) noexcept nogil:
    """Lay out everything that outlives the solve, the design's shift and scale included."""
    cdef Py_ssize_t p = design.p, q = design.q, pitch = padded(q) + padded(p)
    design.scale, design.shift = take(arena, q), take(arena, q)
    estimate.rss, estimate.variances = take(arena, q - p), take(arena, p)
    estimate.norms, estimate.sizes = take(arena, q), take(arena, q)
    estimate.coef = Combination(take_planes(arena, (q - p) * padded(p)), padded(p), p, q - p, False)
    estimate.factor.p, estimate.factor.q = p, q
    estimate.factor.inverse, estimate.factor.pitch = padded(q), pitch
    estimate.factor.noise, estimate.factor.kept = take(arena, p), take(arena, p)
    estimate.factor.remainders, estimate.lengths = take(arena, p), take(arena, p)
    estimate.factor.rows = take_planes(arena, p * pitch)


cdef void measure_columns(
    Estimate* estimate, const Design* design, const double* gram, bint literal
) noexcept nogil:
    """Set each column's norm, its norm before the shift, and its noise, and find the constant.
    If the inputs are `literal`, their rounding is not noise."""
    cdef Py_ssize_t index, j, p = design.p, q = design.q
    cdef double* noise = estimate.factor.noise
    cdef const Panel* panel
    cdef double square, shift
    for j in range(q):
        square, shift = gram[diagonal(p, q, j)], design.shift[j]
        estimate.norms[j] = sqrt(square)
        estimate.sizes[j] = sqrt(fabs(square + shift * (2 * gram[j] + shift * gram[0])))
    memset(noise, 0, padded(p) * sizeof(double))
    j = design.intercept
    if design.terms:
        for j in range(design.intercept, p):
            index = design.terms[j - design.intercept].parent - 1 + design.intercept
            noise[j] = design.terms[j - design.intercept].noise * estimate.norms[max(index, 0)]
    elif design.epsilons:
        for j in range(design.intercept, p):
            noise[j] = design.epsilons[j - design.intercept] * estimate.sizes[j]
    else:
        for index in range(design.inputs.n_panels):
            panel = &design.inputs.panels[index]
            for _ in range(min(panel.n_columns, p - j)):
                noise[j] = epsilon_of(panel.cell) * estimate.sizes[j]
                j += 1
    for j in range(p):
        noise[j] = max(0 if literal else INPUT_ROUNDINGS * noise[j], RESOLUTION * estimate.norms[j])
    estimate.constant, estimate.level = design.intercept - 1, 1
    for j in range(p if design.levels else 0):
        if isfinite(design.levels[j]):
            estimate.constant, estimate.level = j, design.levels[j]
            break


cdef bint factorise_wide(Factor* factor, const double* gram) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double spread
    cdef const double* row
    for j in range(factor.p):
        memcpy(factor.rows.hi + j * factor.pitch, gram + j * factor.q, factor.q * sizeof(double))
    if not factor_and_invert(factor.rows.hi, factor.pitch, factor.p, factor.q, factor.inverse):
        return False
    for j in range(factor.p):
        row, spread = factor.rows.hi + j * factor.pitch + factor.inverse, 0
        for i in range(j + 1):
            spread += (row[i] * factor.noise[i]) ** 2
        if not spread < 1:  # the test in `eliminate`, divided by the pivot
            return False
        factor.kept[j] = 1
    return True


cdef bint factorise(
    Estimate* estimate, const Design* design, Planes gram, Watch* watch
) noexcept nogil:
    """Fill the factor in float64. Only the extended factor may settle the rank, so give up at the
    first column that looks aliased."""
    cdef Factor* factor = &estimate.factor
    cdef Py_ssize_t j, p = factor.p
    factor.extended, factor.rank, estimate.doubted = False, p, False
    if estimate.tally.n_obs < p:
        return False
    if is_wide(design) or p > LAPACK_TERMS:
        return factorise_wide(factor, gram.hi)
    for j in range(p):
        if not kernels.eliminate(factor, offset(gram, j * factor.q), j, factor.noise):
            return False
        if j > 32 and interrupted(watch, 0, 12.0 * j * factor.q):
            return False
        factor.kept[j] = 1
    return True


cdef void solve_factored(Estimate* estimate, Planes gram, Planes scratch) noexcept nogil:
    """The variances; and for each target, coef = R⁻¹Qᵀy and rss = yᵀy − ‖Qᵀy‖²."""
    cdef const Factor* factor = &estimate.factor
    cdef Py_ssize_t t, i, j, p = factor.p, q = factor.q
    cdef const double* row
    cdef dd rest, effect
    for i in range(p):
        estimate.variances[i] = 0
        if factor.kept[i]:
            row = factor.rows.hi + i * factor.pitch + factor.inverse
            for j in range(i + 1):
                estimate.variances[j] += row[j] * row[j]
    for t in range(p, q):
        if factor.extended:
            rest = get(gram, diagonal(p, q, t))
            for j in range(p):
                effect = get(factor.rows, j * factor.pitch + t)
                put(scratch, j, effect)
                rest = dd_sub(rest, dd_mul(effect, effect))
        else:
            rest.hi = gram.hi[diagonal(p, q, t)]
            for j in range(p):
                scratch.hi[j] = factor.rows.hi[j * factor.pitch + t]
                rest.hi -= scratch.hi[j] * scratch.hi[j]
        estimate.rss[t - p] = max(rest.hi, 0)
        kernels.apply_inverse(factor, scratch, offset(estimate.coef.values, (t - p) * padded(p)))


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
        return get(factor.rows, i * factor.pitch + factor.p + t)
    for j in range(i, factor.p):
        total += factor.rows.hi[i * factor.pitch + j] * w[j] if j != estimate.constant else 0
    return dd_of(total)


cdef inline dd constant_entry(const Estimate* estimate, Py_ssize_t i) noexcept nogil:
    cdef const Factor* factor = &estimate.factor
    cdef Py_ssize_t at = i * factor.pitch + estimate.constant
    if not factor.rows.hi[at] or not factor.extended:
        return dd_of(factor.rows.hi[at])
    return get(factor.rows, at)


cdef double explained(const Estimate* estimate, Py_ssize_t t) noexcept nogil:
    """‖Qᵀy‖² for target t, less its part along the constant's column of R."""
    cdef const Factor* factor = &estimate.factor
    cdef Py_ssize_t i, c = estimate.constant, p = factor.p
    cdef Py_ssize_t n_mixed = c + 1 if c < 0 or factor.kept[c] else p  # rows with a part in it
    cdef dd entry, share = dd_of(0), square = dd_of(0)
    cdef double total = 0
    for i in range(n_mixed, p):
        total += factor.rows.hi[i * factor.pitch + p + t] ** 2
    if n_mixed > 1:
        for i in range(n_mixed):
            entry = constant_entry(estimate, i)
            share = dd_add(share, dd_mul(entry, effect_beside_constant(estimate, i, t)))
            square = dd_add(square, dd_mul(entry, entry))
        share = dd_div(share, square)
        for i in range(n_mixed):
            entry = dd_mul(share, constant_entry(estimate, i))
            total += dd_sub(effect_beside_constant(estimate, i, t), entry).hi ** 2
    # A perfect fit to a constant y explains only rounding. One that interpolates is not refined.
    cdef bint is_rough = factor.rank == estimate.tally.n_obs and not factor.extended
    cdef double rounding = 1e-13 * estimate.norms[p + t] if is_rough else 0
    return total if estimate.rss[t] or sqrt(total) > negligible(estimate, t) + rounding else 0


cdef double residual_deviation(const Estimate* estimate, Py_ssize_t t) noexcept nogil:
    cdef Py_ssize_t df = estimate.tally.n_obs - estimate.factor.rank
    return sqrt(estimate.rss[t] / df) if df > 0 else NAN


cdef double intercept_variance(const Factor* factor, const double* shift) noexcept nogil:
    """‖R⁻ᵀ(1, −shift)‖²."""
    cdef Py_ssize_t i, j
    cdef double entry, total = 0
    cdef const double* row
    for i in range(factor.p):
        if factor.kept[i]:
            row = factor.rows.hi + i * factor.pitch + factor.inverse
            entry = row[0]
            for j in range(1, i + 1):
                entry -= row[j] * shift[j]
            total += entry * entry
    return total


cdef inline dd unshifted_intercept(
    Planes w, const double* shift, Py_ssize_t p, double target_shift
) noexcept nogil:
    cdef Py_ssize_t j
    cdef dd term, total = two_sum(w.hi[0], target_shift)
    cdef double rest = total.lo + w.lo[0]
    for j in range(1, p):
        term = two_product(w.hi[j], shift[j])
        total = two_sum(total.hi, -term.hi)
        rest += total.lo - (term.lo + w.lo[j] * shift[j])
    return two_sum(total.hi, rest)


cdef void report_linear(const Estimate* estimate, const Design* design, Report out) noexcept nogil:
    cdef Py_ssize_t t, j, at, p = design.p
    cdef double value, variance, sigma, floor, scale, unit, first_variance = 0
    cdef dd intercept = dd_of(0)
    cdef Planes w
    if design.intercept and out.errors:
        first_variance = intercept_variance(&estimate.factor, design.shift)
    for t in range(design.q - p):
        w, scale = offset(estimate.coef.values, t * estimate.coef.pitch), design.scale[p + t]
        sigma, floor = residual_deviation(estimate, t), negligible(estimate, t)
        if design.intercept:
            intercept = unshifted_intercept(w, design.shift, p, design.shift[p + t])
        for j in range(p):
            value, variance = w.hi[j], estimate.variances[j]
            if j < design.intercept:
                value, variance = intercept.hi, first_variance
            else:
                intercept.lo += w.lo[j] * design.shift[j]
            if fabs(value) * estimate.sizes[j] <= floor:
                value = 0
            at = j * out.term_stride + t * out.target_stride
            out.coef[at] = in_units(value, design.scale[j], scale)
            if out.errors:
                value = sigma * sqrt(variance) if estimate.factor.kept[j] else NAN
                out.errors[at] = in_units(value, design.scale[j], scale)
        if out.rest:
            out.rest[t] = in_units(intercept.lo, 1, scale)
        if out.rss:
            unit = in_units(1, 1, scale) / design.root_scale
            out.rss[t] = estimate.rss[t] * unit * unit
