# Qᵀy for many targets, with vectors running across the targets, so that y is read where it lies.
# A few rows are summed pairwise in float64, and join double-double totals.

from ..base cimport Planes
from ..layout cimport GROUP_ROWS, Projection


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
