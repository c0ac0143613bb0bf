"""From a Gram matrix to a factor and coefficients.

In double-double, the Cholesky factor of ZᵀZ is the R of Z = QR to full working precision: the
mixed-precision Cholesky QR of Yamazaki, Tomov and Dongarra (2015).
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, hypot, isfinite, sqrt
from libc.string cimport memset

from ..base cimport (
    PANEL_ROWS, dd, dd_mul, dd_sub, get, interrupted, offset, padded, put, take, take_planes,
)
from ..kernels.dispatch cimport kernels
from ..layout cimport Panel, Panels, diagonal, epsilon_of, left_row, right_row
from .elimination cimport reduce_ahead, start_rows
from .penalty cimport penalty_at

# A column is aliased within this many epsilons of the input columns that explain it …
cdef double INPUT_ROUNDINGS = 3
# … or within what the double-double Gram matrix resolves: the root of its error, with a margin.
cdef double RESOLUTION = 10 * DBL_EPSILON
# Fixed effects explain a column if they leave this share of it, where the rank rule's doubt begins.
cdef double ABSORBED_SHARE = 1e-11
cdef double EFFECTS_ERROR = 1e-24  # of their column's size, with a margin


cdef void reserve_estimate(
    Estimate* estimate, Arena* arena, Design* design, bint with_factor=True
) noexcept nogil:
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
    estimate.penalty = Penalty(False, take(arena, p), take_planes(arena, p))
    estimate.factor.rows = take_planes(arena, p * pitch * with_factor)


cdef inline void restore_sizes(
    Estimate* estimate, const Design* design, const Panels* table, Py_ssize_t first
) noexcept nogil:
    """Columns less their fixed effects still have the rounding of their own size."""
    cdef Py_ssize_t j
    for j in range(first, first + table.n_columns if table.effects else first):
        estimate.sizes[j] = table.effects.sizes[j - first] * design.scale[j] * design.root_scale


cdef void measure_columns(
    Estimate* estimate, const Design* design, const double* gram, bint literal
) noexcept nogil:
    """Set each column's norm, its norm before the shift, and its noise, and find the constant.
    If the inputs are `literal`, their rounding is not noise."""
    cdef Py_ssize_t index, i, j, p = design.p, q = design.q
    cdef double* noise = estimate.factor.noise
    cdef const Panel* panel
    cdef double square, shift, length
    for j in range(q):
        square, shift = gram[diagonal(p, q, j)], design.shift[j]
        estimate.norms[j] = sqrt(square)
        estimate.sizes[j] = sqrt(fabs(square + shift * (2 * gram[j] + shift * gram[0])))
    restore_sizes(estimate, design, &design.inputs, 0)
    restore_sizes(estimate, design, &design.targets, p)
    memset(noise, 0, padded(p) * sizeof(double))
    for j in range(design.intercept, design.first_raw):
        index = design.terms[j - design.intercept].parent - 1 + design.intercept
        noise[j] = design.terms[j - design.intercept].noise * estimate.norms[max(index, 0)]
    j = design.first_raw - design.n_mapped  # input 0's column, were it raw
    for index in range(design.inputs.n_panels if not design.epsilons else 0):
        panel = &design.inputs.panels[index]
        for i in range(max(j, design.first_raw), min(j + panel.n_columns, p)):
            noise[i] = epsilon_of(panel.cell) * estimate.sizes[i]
        j += panel.n_columns
    for i in range(design.first_raw, p if design.epsilons else 0):
        noise[i] = design.epsilons[i - j] * estimate.sizes[i]
    for j in range(p):
        noise[j] = max(0 if literal else INPUT_ROUNDINGS * noise[j], RESOLUTION * estimate.norms[j])
    for j in range(p if design.inputs.effects else 0):
        length = design.inputs.effects.lengths[j] * design.scale[j] * design.root_scale
        noise[j] = max(noise[j], ABSORBED_SHARE * length, EFFECTS_ERROR * estimate.sizes[j])
    estimate.constant, estimate.level = design.intercept - 1, 1
    for j in range(p if design.levels else 0):
        if isfinite(design.levels[j]):
            estimate.constant, estimate.level = j, design.levels[j]
            break


cdef void measure_penalty(Estimate* estimate, const Design* design) noexcept nogil:
    """A penalised column is longer, and is no constant. Its size stays its own, as the promise
    measures it, but must not underflow."""
    cdef Py_ssize_t j
    for j in range(design.p):
        estimate.norms[j] = hypot(estimate.norms[j], sqrt(estimate.penalty.gains[j]))
        estimate.sizes[j] = max(estimate.sizes[j], 1e-20 * estimate.norms[j])
        estimate.factor.noise[j] = RESOLUTION * estimate.norms[j]
    estimate.constant, estimate.level = design.intercept - 1, 1


cdef bint factorise(
    Estimate* estimate, Planes gram, const double* suspicion, Workspace* work
) noexcept nogil:
    """Fill the factor in float64, which cannot settle the rank. Give up at the first column that
    looks aliased; or given floors of suspicion, skip those under them, while they are few."""
    cdef Factor* factor = &estimate.factor
    cdef Py_ssize_t j, first, p = factor.p, n_suspected = 0
    cdef const double* floors = suspicion if suspicion else factor.noise
    factor.extended, factor.whole_rows, factor.rank, estimate.doubted = False, False, p, False
    if most_rank(estimate) < p:
        return False
    start_rows(factor, gram, work.n_threads)
    for j in range(p):
        first = reduce_ahead(factor, j, PANEL_ROWS, work.n_threads)
        factor.kept[j] = kernels.eliminate(factor, j, first, floors)
        if not factor.kept[j]:
            factor.rank -= 1
            n_suspected += estimate.norms[j] > 0
            if not suspicion or n_suspected > most_suspected(p):
                return False
        if j > 32 and interrupted(&work.watch, 0, 2.0 * j * factor.q):
            return False
    return True


cdef void find_variances(Estimate* estimate) noexcept nogil:
    cdef const Factor* factor = &estimate.factor
    cdef Py_ssize_t i, j
    cdef const double* row
    for i in range(factor.p):
        estimate.variances[i] = 0
        if factor.kept[i]:
            row = right_row(factor, i).hi
            for j in range(i + 1):
                estimate.variances[j] += row[j] * row[j]


cdef void solve_factored(Estimate* estimate, Planes gram, Planes scratch) noexcept nogil:
    """The variances; and for each target, coef = R⁻¹Qᵀy and rss = yᵀy − ‖Qᵀy‖² − penalty."""
    cdef const Factor* factor = &estimate.factor
    cdef Py_ssize_t t, j, p = factor.p, q = factor.q
    cdef dd rest, effect
    cdef Planes w
    find_variances(estimate)
    for t in range(p, q):
        if factor.extended:
            rest = get(gram, diagonal(p, q, t))
            for j in range(p):
                effect = get(left_row(factor, j), t)
                put(scratch, j, effect)
                rest = dd_sub(rest, dd_mul(effect, effect))
        else:
            rest = dd(gram.hi[diagonal(p, q, t)], 0)
            for j in range(p):
                scratch.hi[j] = left_row(factor, j).hi[t]
                rest.hi -= scratch.hi[j] * scratch.hi[j]
        w = offset(estimate.coef.values, (t - p) * padded(p))
        kernels.apply_inverse(factor, scratch, w)
        if estimate.penalty.applies:
            rest = dd_sub(rest, penalty_at(&estimate.penalty, w, p))
        estimate.rss[t - p] = max(rest.hi, 0)
