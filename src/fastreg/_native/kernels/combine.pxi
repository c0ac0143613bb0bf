# Linear combinations of a block's columns.

from ..base cimport Planes, get, offset
from ..layout cimport Block, Combination, Design, Scoring

cdef enum:
    STRIP = 4  # vectors of rows in flight; a block's capacity is a whole number of strips


cdef inline void combine_strip(
    const double* z, Py_ssize_t pitch, const Combination* by, Py_ssize_t t, int n_outputs,
    double* out,
) noexcept nogil:
    cdef vec[4][4] sums
    cdef vec factor
    cdef Py_ssize_t j, a, s
    for a in range(n_outputs):
        for s in range(STRIP):
            sums[a][s] = v_zero()
    for j in range(t + n_outputs if by.triangular else by.n_terms):
        for a in range(n_outputs):
            factor = v_splat(by.values.hi[(t + a) * by.pitch + j])
            for s in range(STRIP):
                sums[a][s] = v_fma(factor, v_load(z + j * pitch + s * LANES), sums[a][s])
    for a in range(n_outputs):
        for s in range(STRIP):
            v_store(out + (t + a) * pitch + s * LANES, sums[a][s])


cdef void combine(
    const Design* design, Block* block, const Combination* by, double* out
) noexcept nogil:
    """out = Z · by, in float64. The last outputs come first, so a triangle may overwrite Z."""
    cdef Py_ssize_t strip, i, t, n_strips = (block.n_rows - 1) // (STRIP * LANES) + 1
    cdef int group = N_REGISTERS // 8  # outputs at once. The odd ones are the first, and so short
    cdef Py_ssize_t n_odd = by.n_outputs % group
    cdef Prefetcher ahead = prefetcher(design, block, n_strips * (by.n_outputs // group + n_odd))
    for strip in range(n_strips):
        i = strip * STRIP * LANES
        for t from by.n_outputs - group >= t >= n_odd by group:
            prefetch_step(&ahead)
            combine_strip(block.z.hi + i, block.pitch, by, t, group, out + i)
        for t in reversed(range(n_odd)):
            prefetch_step(&ahead)
            combine_strip(block.z.hi + i, block.pitch, by, t, 1, out + i)


cdef void subtract(Block* block, const Combination* by, Planes out) noexcept nogil:
    """out −= Z · by, in double-double."""
    cdef Py_ssize_t t, i, j, s, pitch = block.pitch
    cdef pair[4] sums
    cdef pair factor
    for t in range(by.n_outputs):
        for i from 0 <= i < block.n_rows by STRIP * LANES:
            for s in range(STRIP):
                sums[s] = pair_load(out, i + s * LANES)
            for j in range(by.n_terms):
                factor = minus(get(by.values, t * by.pitch + j))
                for s in range(STRIP):
                    sums[s] = pair_add(
                        sums[s], pair_mul(factor, pair_load(block.z, j * pitch + i + s * LANES))
                    )
            for s in range(STRIP):
                pair_store(out, i + s * LANES, tidy(sums[s]))
        out = offset(out, pitch)


cdef void square_rows(
    const Block* block, const double* columns, Py_ssize_t n, double* out
) noexcept nogil:
    """out = Σⱼ columns[:, j]²."""
    cdef Py_ssize_t i, j
    cdef vec total, cell
    for i from 0 <= i < block.n_rows by LANES:
        total = v_zero()
        for j in range(n):
            cell = v_load(columns + j * block.pitch + i)
            total = v_fma(cell, cell, total)
        v_store(out + i, total)


cdef bint score_rows(const Block* block, const Scoring* job) noexcept nogil:
    """out = q · (y − fitted) / (1 − h)^(power/2) for each row q, with h = ‖q‖²; or 0 where h is
    too high. Say whether it is anywhere. `out` may be q itself."""
    cdef Scoring own = job[0]
    cdef Py_ssize_t i, j, s, at, pitch = block.pitch
    cdef vec[4] gains
    cdef vec cell, slack, one = v_splat(1), limit = v_splat(own.highest), n_high = v_zero()
    for i from 0 <= i < block.n_rows by STRIP * LANES:
        for s in range(STRIP):
            gains[s] = v_zero()
        for j in range(own.p):
            for s in range(STRIP):
                cell = v_load(own.q + j * pitch + i + s * LANES)
                gains[s] = v_fma(cell, cell, gains[s])
        for s in range(STRIP):
            at, slack = i + s * LANES, v_sub(one, gains[s])
            cell = v_load(own.y + at)
            if own.fitted:
                cell = v_sub(cell, v_load(own.fitted + at))
            if own.power:
                cell = v_div(cell, v_sqrt(slack) if own.power == 1 else slack)
            if at < block.n_rows:
                v_store(own.leverages + at, gains[s])
                n_high = v_add(n_high, v_if_less(limit, gains[s], one, v_zero()))
            gains[s] = v_if_less(limit, gains[s], v_zero(), cell)
        for j in range(own.p):
            for s in range(STRIP):
                at = j * pitch + i + s * LANES
                v_store(own.out + at, v_mul(v_load(own.q + at), gains[s]))
    return v_sum(n_high) > 0
