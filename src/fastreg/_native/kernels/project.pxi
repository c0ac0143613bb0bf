# Qᵀy for many targets, with vectors running across the targets, so that y is read where it lies.
# A few rows are summed pairwise in float64, and join double-double totals.

from ..base cimport Planes, offset
from ..layout cimport GROUP_ROWS, Fitted, Projection


cdef inline void add_group(
    Planes sums, Py_ssize_t at, const double* factors, const vec* cells, int depth
) noexcept nogil:
    cdef vec[4] parts
    cdef Py_ssize_t i
    cdef vec before = v_load(sums.hi + at), part, after
    for i in range(4):
        parts[i] = v_mul(v_splat(factors[i]), cells[i])
    for i in range(4, depth):
        parts[i % 4] = v_fma(v_splat(factors[i]), cells[i], parts[i % 4])
    part = v_add(v_add(parts[0], parts[1]), v_add(parts[2], parts[3]))
    after = v_add(before, part)
    part = v_sub(part, v_sub(after, before))
    pair_store(sums, at, pair(after, v_add(v_load(sums.lo + at), part)))


cdef inline void project_vector(
    const Projection* job, Py_ssize_t first, Py_ssize_t t, Py_ssize_t width, bint is_whole,
    int depth,
) noexcept nogil:
    cdef vec[GROUP_ROWS] cells
    cdef vec shift = v_load(job.shift + t), high = v_load(job.peaks + t), low = v_zero()
    cdef const double* row = job.y + first * job.y_pitch + t
    cdef Planes sums = job.sums
    cdef const double* onto = job.onto + first
    cdef Py_ssize_t i, j, p = job.p, pitch = job.pitch, onto_pitch = job.onto_pitch
    for i in range(depth):
        v_prefetch(row + job.ahead)
        cells[i] = v_sub(load_cells(row, width), shift)
        high, low = v_max(high, cells[i]), v_min(low, cells[i])
        if is_whole or first + i + 1 < job.n_rows:  # the last row stands in for the padding
            row += job.y_pitch
    v_store(job.peaks + t, v_max(high, v_sub(v_zero(), low)))
    for j in range(p):
        add_group(sums, j * pitch + t, onto + j * onto_pitch, cells, depth)
    for i in range(depth):
        cells[i] = v_mul(cells[i], cells[i])
    add_group(sums, p * pitch + t, onto + p * onto_pitch, cells, depth)


cdef void project(const Projection* job) noexcept nogil:
    """sums[j] += Σᵢ onto[j, i] · zᵢ and sums[p] += Σᵢ weightᵢ · zᵢ², for z = y − shift."""
    cdef int depth = GROUP_ROWS if N_REGISTERS == 32 else GROUP_ROWS // 2
    cdef Py_ssize_t t, first = 0, whole = job.n_targets - job.n_targets % LANES
    while first < job.n_rows:
        for t from 0 <= t < whole by LANES:
            if first + depth <= job.n_rows:
                project_vector(job, first, t, LANES, True, depth)
            elif first + 4 < job.n_rows:
                project_vector(job, first, t, LANES, False, depth)
            else:
                project_vector(job, first, t, LANES, False, 4)
        if whole < job.n_targets:
            project_vector(job, first, whole, job.n_targets - whole, False, depth)
        first += depth


cdef inline void add_small_terms(
    pair* sums, const double* terms, const double* coef, const Projection* job
) noexcept nogil:
    """Products with a low word, which need no low word of their own."""
    cdef Py_ssize_t j, s
    for j in range(job.p):
        for s in range(STRIP):
            sums[s].lo = v_fma(
                v_splat(terms[j]), v_load(coef + j * job.pitch + s * LANES), sums[s].lo
            )


cdef inline void deduct_strip(
    const Projection* job, const Fitted* fit, Py_ssize_t i, Py_ssize_t t, bint is_whole, double* out
) noexcept nogil:
    cdef Planes terms = offset(fit.terms, i * (job.p + 1))
    cdef const double* y = job.y + i * job.y_pitch
    cdef vec[4] anchors
    cdef pair[4] sums
    cdef pair z
    cdef Py_ssize_t j, s, at, width
    for s in range(STRIP):
        anchors[s] = v_mul(v_splat(3 * terms.hi[job.p]), v_load(fit.reaches + t + s * LANES))
        sums[s] = pair(anchors[s], v_zero())
    for j in range(job.p):
        add_term(sums, v_splat(terms.hi[j]), fit.coef.hi + j * job.pitch + t)
    if fit.has_low_terms:
        add_small_terms(sums, terms.lo, fit.coef.hi + t, job)
    if fit.has_low_coef:
        add_small_terms(sums, terms.hi, fit.coef.lo + t, job)
    for s in range(STRIP):
        at = t + s * LANES
        width = LANES if is_whole else min(LANES, job.n_targets - at)
        if width > 0:
            v_prefetch(y + at + job.ahead)
            z = exact_sum(load_cells(y + at, width), v_sub(v_zero(), v_load(job.shift + at)))
            z = pair(v_sub(z.hi, v_sub(sums[s].hi, anchors[s])), v_sub(z.lo, sums[s].lo))
            v_store(out + i * job.pitch + at, v_add(z.hi, z.lo))


cdef void deduct(const Projection* job, const Fitted* fit, double* out) noexcept nogil:
    """out = y − shift − fitted, by the anchored sums of extended.pxi. `out` may be y itself."""
    cdef Projection rows = job[0]
    cdef Fitted values = fit[0]  # copies, which no store can change
    cdef Py_ssize_t i, t
    for t from 0 <= t < rows.n_targets by STRIP * LANES:
        for i in range(rows.n_rows):
            if t + STRIP * LANES <= rows.n_targets:
                deduct_strip(&rows, &values, i, t, True, out)
            else:
                deduct_strip(&rows, &values, i, t, False, out)
