# Linear combinations of a block's columns.

from ..base cimport Planes, get, offset
from ..layout cimport Block, Combination, Design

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
    """out = Z · by, in float64."""
    cdef Py_ssize_t strip, i, t, n_strips = (block.n_rows - 1) // (STRIP * LANES) + 1
    cdef int group = N_REGISTERS // 8  # outputs at once. The odd ones go first, as they are short
    cdef Py_ssize_t n_odd = by.n_outputs % group
    cdef Prefetcher ahead = prefetcher(design, block, n_strips * (by.n_outputs // group + n_odd))
    for strip in range(n_strips):
        i = strip * STRIP * LANES
        for t in range(n_odd):
            prefetch_step(&ahead)
            combine_strip(block.z.hi + i, block.pitch, by, t, 1, out + i)
        for t from n_odd <= t < by.n_outputs by group:
            prefetch_step(&ahead)
            combine_strip(block.z.hi + i, block.pitch, by, t, group, out + i)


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


cdef void scale_rows(
    const Block* block, const double* columns, Py_ssize_t n, const double* factors, double* out
) noexcept nogil:
    """out[:, j] = factors · columns[:, j]."""
    cdef Py_ssize_t j
    for j in range(n):
        read_down(
            columns + j * block.pitch, block.n_rows, Affine(NULL, NULL, factors),
            out + j * block.pitch, 0
        )
