# The gradient on the user's own cells. Unshifted and unweighted, they are exact in one word, so
# the anchored sums of extended.pxi need a third of the work that Z's two words do.

from libc.math cimport sqrt

from ..base cimport Planes, offset, padded
from ..layout cimport TILE, Block, Design, Residual


cdef inline void set_norm(Block* block, Py_ssize_t j, double square) noexcept nogil:
    block.norms[j * NORM_PITCH + 8] = sqrt(square)
    v_store(block.norms + j * NORM_PITCH, v_splat(block.norms[j * NORM_PITCH + 8]))


cdef void measure_roughly(const Design* design, Block* block) noexcept nogil:
    """As `measure`, but the whole column's norm stands for each lane's."""
    cdef Py_ssize_t i, j, b, last = design.q - 1
    cdef const double* columns[4]
    cdef vec[4] sums
    cdef double[4] squares
    for j from 0 <= j < design.q by TILE:
        for b in range(TILE):
            columns[b] = block.z.hi + min(j + b, last) * block.pitch
            sums[b], squares[b] = v_zero(), 0
        for i from 0 <= i < block.n_rows by LANES:
            for b in range(TILE):
                sums[b] = v_fma(v_load(columns[b] + i), v_load(columns[b] + i), sums[b])
        v_add_sums(squares, sums[0], sums[1], sums[2], sums[3])
        for b in range(TILE):
            set_norm(block, min(j + b, last), squares[b])


cdef inline void add_term(pair* sums, vec factor, const double* column) noexcept nogil:
    cdef Py_ssize_t s
    cdef vec cells, moved
    for s in range(STRIP):
        cells = v_load(column + s * LANES)
        moved = v_fma(factor, cells, sums[s].hi)
        sums[s].lo = v_add(sums[s].lo, v_product_minus(factor, cells, v_sub(moved, sums[s].hi)))
        sums[s].hi = moved


cdef inline double put_residual(
    const Design* design, Block* block, const Residual* of, Prefetcher* ahead
) noexcept nogil:
    """Replace a column by weight · r, for its residual r, and return Σ weight · r²."""
    cdef Py_ssize_t i, j, s, row, n_rows = block.n_rows, pitch = block.pitch
    cdef const double* root = block.root.hi
    cdef const double* cells = block.z.hi
    cdef const double* weights = block.spare.hi if design.weights.n_columns else NULL
    cdef const double* coef = of.coef
    cdef Py_ssize_t first = design.intercept, n_terms = min(of.column, design.p)
    cdef double sign = 1 if of.column < design.p else -1
    cdef Planes out = offset(block.z, of.column * pitch)
    cdef pair constant = pair_splat(of.constant), r, weighted
    cdef pair[4] sums
    cdef vec squares = v_zero(), own = v_zero()
    cdef vec anchor = v_add(v_abs(constant.hi), v_load(block.norms + of.column * NORM_PITCH))
    for j in range(design.intercept, n_terms):
        anchor = v_fma(v_splat(abs(of.coef[j])), v_load(block.norms + j * NORM_PITCH), anchor)
    anchor = v_mul(anchor, v_splat(3))
    for i from 0 <= i < n_rows by STRIP * LANES:
        prefetch_step(ahead)
        for s in range(STRIP):
            sums[s] = pair(anchor, v_mul(constant.lo, v_load(root + i + s * LANES)))
        add_term(sums, constant.hi, root + i)
        add_term(sums, v_splat(1), out.hi + i)
        for j in range(first, n_terms):
            if coef[j]:
                add_term(sums, v_splat(sign * coef[j]), cells + j * pitch + i)
        for s in range(STRIP):
            row = i + s * LANES
            if row < n_rows:
                weighted = r = exact_sum(v_sub(sums[s].hi, anchor), sums[s].lo)
                if weights:
                    weighted = pair_mul(r, pair(v_load(weights + row), v_zero()))
                squares = v_fma(r.hi, weighted.hi, squares)
                own = v_fma(weighted.hi, weighted.hi, own)
                pair_store(out, row, weighted)
    set_norm(block, of.column, v_sum(own))
    return v_sum(squares)


cdef void quick_gradient(
    const Design* design, Block* block, const Residual* residuals, Planes out
) noexcept nogil:
    """For each residual r, up to one of column −1, a padded row of `out` += [XᵀWr, rᵀWr]. X is the
    block's high plane, and any weights W are in its spare column. A term's r is only rounding, so
    float64 serves for its products."""
    cdef Py_ssize_t j, p = design.p, k = design.q - p
    cdef Prefetcher ahead = prefetcher(
        design, block, k * (block.n_rows // (STRIP * LANES) + (p + TILE - 1) // TILE)
    )
    measure_roughly(design, block)
    while residuals.column >= 0:
        out.hi[p] += put_residual(design, block, residuals, &ahead)
        if residuals.column < p:
            dots(
                block, block.z.hi + residuals.column * block.pitch, block.z.hi, residuals.column,
                out.hi,
            )
        else:
            for j from 0 <= j < p by TILE:
                prefetch_step(&ahead)
                tile_of_dots(block, residuals.column, j, p - j, True, offset(out, j))
        residuals, out = residuals + 1, offset(out, padded(p + 1))


cdef void guided_gram(
    const Design* design, Block* block, const Residual* guide, const double* shift, double* out
) noexcept nogil:
    """From unshifted and unweighted cells, out += ZᵀZ with this residual in the target's place."""
    cdef Prefetcher idle = prefetcher(design, block, 1)
    cdef Py_ssize_t j
    cdef double* column
    idle.lines_per_step = 0
    measure_roughly(design, block)
    put_residual(design, block, guide, &idle)
    for j in range(1, design.p if design.intercept else 0):
        column = block.z.hi + j * block.pitch
        read_down(
            <const double*>column, block.n_rows, Affine(design.scale + j, shift + j, block.root.hi),
            column, 0,
        )
    gram(design, block, out)
