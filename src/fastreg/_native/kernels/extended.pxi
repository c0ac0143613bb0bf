# Inner products in double-double, at six operations a term.
#
# A running sum starts from an anchor of 3‖a‖‖b‖, so by Cauchy–Schwarz it never moves by more
# than a factor of two. Each step's increment is then exact (Sterbenz's lemma), and one fused
# operation recovers what it dropped. This is the extraction of Rump, Ogita and Oishi, "Accurate
# floating-point summation" (2008). The error is a small multiple of 2⁻¹⁰⁶ ‖a‖‖b‖.

from libc.math cimport sqrt

from ..base cimport Planes, dd, dd_add, get, offset, padded
from ..layout cimport TILE, Block, Design, diagonal

cdef enum:
    NORM_PITCH = 9  # a column's norm in each of up to 8 lanes, then over them all


cdef void measure(Block* block, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef vec squares, z
    for j in range(first, stop):
        squares = v_zero()
        for i from 0 <= i < block.n_rows by LANES:
            z = v_load(block.z.hi + j * block.pitch + i)
            squares = v_fma(z, z, squares)
        v_store(block.norms + j * NORM_PITCH, v_sqrt(squares))
        block.norms[j * NORM_PITCH + 8] = sqrt(v_sum(squares))


cdef inline void anchored_dots(
    const Block* block, Py_ssize_t a, Py_ssize_t first, int width, bint is_exact, Planes out
) noexcept nogil:
    """out[b] += Z[:, a] · Z[:, first + b] for b < width. If those columns are exact, their low
    words are not read."""
    cdef Planes left = offset(block.z, a * block.pitch)
    cdef Planes right = offset(block.z, first * block.pitch)
    cdef const double* left_norm = block.norms + a * NORM_PITCH
    cdef const double* right_norms = block.norms + first * NORM_PITCH
    cdef vec[4] anchors
    cdef pair[4] sums
    cdef vec moved, anchor, coarse, reach = v_mul(v_splat(3), v_load(left_norm))
    cdef double[4] highs = [0, 0, 0, 0], lows = [0, 0, 0, 0]
    cdef dd[4] totals
    cdef pair x
    cdef Py_ssize_t i, b
    for b in range(TILE):
        anchors[b] = v_mul(reach, v_load(right_norms + b * NORM_PITCH)) if b < width else v_zero()
        sums[b] = single(anchors[b])
    for i from 0 <= i < block.n_rows by LANES:
        x = pair_load(left, i)
        for b in range(width):
            sums[b] = anchored_add(
                sums[b], x, pair_load(right, b * block.pitch + i), False, is_exact
            )
    # A common anchor rounds the lanes to one grid, on which they add exactly.
    for b in range(width):
        moved = v_sub(sums[b].hi, anchors[b])
        anchor = v_splat(3 * left_norm[8] * right_norms[b * NORM_PITCH + 8])
        coarse = v_sub(v_add(moved, anchor), anchor)
        sums[b] = pair(coarse, v_add(sums[b].lo, v_sub(moved, coarse)))
    v_add_sums(highs, sums[0].hi, sums[1].hi, sums[2].hi, sums[3].hi)
    v_add_sums(lows, sums[0].lo, sums[1].lo, sums[2].lo, sums[3].lo)
    for b in range(width):
        totals[b] = dd_add(get(out, b), dd(highs[b], lows[b]))
    for b in range(width):  # apart from the sums, which the compiler can then vectorise
        out.hi[b] = totals[b].hi
    for b in range(width):
        out.lo[b] = totals[b].lo


cdef inline void tile_of_dots(
    const Block* block, Py_ssize_t a, Py_ssize_t first, Py_ssize_t width, bint is_exact, Planes out
) noexcept nogil:
    if width >= TILE:
        anchored_dots(block, a, first, TILE, is_exact, out)
    elif width == 3:
        anchored_dots(block, a, first, 3, is_exact, out)
    elif width == 2:
        anchored_dots(block, a, first, 2, is_exact, out)
    else:
        anchored_dots(block, a, first, 1, is_exact, out)


cdef void extended_dots(
    const Block* block, Py_ssize_t a, Py_ssize_t first, Py_ssize_t width, Planes out
) noexcept nogil:
    tile_of_dots(block, a, first, width, False, out)


cdef void extended_gram(const Design* design, Block* block, Planes out) noexcept nogil:
    """out += ZᵀZ. Four columns stay in the first-level cache while the others stream past."""
    cdef Py_ssize_t i, j, first, p = design.p, q = design.q
    cdef Prefetcher ahead = prefetcher(design, block, p * (2 * q - p) // (2 * TILE))
    measure(block, 0, q)
    for j from 0 <= j < q by TILE:
        for i in range(min(p, j + TILE)):
            prefetch_step(&ahead)
            first = max(i, j)
            extended_dots(block, i, first, min(j + TILE, q) - first, offset(out, i * q + first))
    for j in range(p, q):
        extended_dots(block, j, j, 1, offset(out, diagonal(p, q, j)))


cdef void extended_gradient(const Design* design, Block* block, Planes out) noexcept nogil:
    """With residuals r in place of the targets, row t of `out` += [Zᵀr, rᵀr]."""
    cdef Py_ssize_t t, j, p = design.p, q = design.q
    cdef Prefetcher ahead = prefetcher(design, block, (q - p) * ((p + TILE - 1) // TILE))
    measure(block, 0, q)
    for t in range(p, q):
        for j from 0 <= j < p by TILE:
            prefetch_step(&ahead)
            extended_dots(block, t, j, p - j, offset(out, j))
        extended_dots(block, t, t, 1, offset(out, p))
        out = offset(out, padded(p + 1))
