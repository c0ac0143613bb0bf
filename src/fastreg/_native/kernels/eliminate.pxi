# Cholesky elimination on [ZᵀZ | I], a row at a time, in float64 or double-double.

from libc.math cimport sqrt

from ..base cimport Planes, dd, dd_add, dd_div, dd_of, dd_sqrt, get, offset, put
from ..layout cimport Factor, left_row, right_row


cdef inline void store_row(Planes row, Py_ssize_t c, pair value, bint extended) noexcept nogil:
    v_store(row.hi + c, value.hi)
    if extended:
        v_store(row.lo + c, value.lo)


cdef inline void reduce_strip(
    const Factor* factor, Planes out, Planes rows, Planes weights, Py_ssize_t stride,
    Py_ssize_t first, Py_ssize_t stop, int n_vectors, bint extended,
) noexcept nogil:
    cdef pair[4] sums
    cdef pair weight
    cdef Py_ssize_t i, s, pitch = factor.pitch
    for s in range(n_vectors):
        sums[s] = (
            pair_load(out, s * LANES) if extended else pair(v_load(out.hi + s * LANES), v_zero())
        )
    for i in range(first, stop):
        if not extended:
            weight.hi = v_splat(-weights.hi[i * stride])
            for s in range(n_vectors):
                sums[s].hi = v_fma(weight.hi, v_load(rows.hi + i * pitch + s * LANES), sums[s].hi)
        elif factor.kept[i]:
            weight = minus(get(weights, i * stride))
            for s in range(n_vectors):
                sums[s] = tidy(
                    pair_add(sums[s], pair_mul(weight, pair_load(rows, i * pitch + s * LANES)))
                )
    for s in range(n_vectors):
        store_row(out, s * LANES, sums[s], extended)


cdef inline void reduce_rows(
    const Factor* factor, Planes out, Py_ssize_t column, Py_ssize_t width, Planes weights,
    Py_ssize_t stride, Py_ssize_t stop, bint extended,
) noexcept nogil:
    """out[:width] −= Σ weights[i · stride] · rows[i, column:] over the kept rows i < stop."""
    cdef Py_ssize_t first, c = 0
    cdef Planes rows
    while c < width:
        first = c if column == factor.inverse else 0  # R⁻ᵀ is lower triangular
        rows = offset(factor.rows, column + c)
        if width - c > 3 * LANES:
            reduce_strip(factor, offset(out, c), rows, weights, stride, first, stop, 4, extended)
            c += 4 * LANES
        else:
            reduce_strip(factor, offset(out, c), rows, weights, stride, first, stop, 1, extended)
            c += LANES


cdef inline bint eliminate_in(
    Factor* factor, Planes gram_row, Py_ssize_t j, const double* floors, bint extended
) noexcept nogil:
    cdef Planes row = left_row(factor, j), above = offset(factor.rows, j)
    cdef Planes right = offset(row, factor.inverse)
    cdef Py_ssize_t c, n, start = 0 if extended and factor.whole_rows else j - j % LANES
    cdef vec floor = v_zero(), distance
    cdef pair value, gain
    for c from start <= c < factor.q by LANES:
        n = min(factor.q - c, LANES)
        value.hi = v_load_first(gram_row.hi + c, n)
        value.lo = v_load_first(gram_row.lo + c, n) if extended else v_zero()
        store_row(row, c, value, extended)
    for c from 0 <= c < factor.p by LANES:
        distance = v_sub(lane_numbers(), v_splat(j - c))
        value.hi = v_if_less(v_mul(distance, distance), v_splat(1), v_splat(1), v_zero())
        store_row(right, c, pair(value.hi, v_zero()), extended)
    reduce_rows(
        factor, offset(row, start), start, factor.q - start, above, factor.pitch, j, extended
    )
    reduce_rows(factor, right, factor.inverse, j, above, factor.pitch, j, extended)

    # The right half now holds the combination of columns that leaves ‖·‖² = row[j].
    if extended:
        factor.remainders[j] = sqrt(max(row.hi[j], 0))
    if floors:
        for c from 0 <= c < j + 1 by LANES:
            distance = v_mul(v_load(right.hi + c), v_load(floors + c))
            floor = v_fma(distance, distance, floor)
    if not (floors and row.hi[j] > v_sum(floor)):
        for c from start <= c < factor.q by LANES:
            store_row(row, c, pair(v_zero(), v_zero()), extended)
        return False
    if extended:
        gain = pair_splat(dd_div(dd_of(1), dd_sqrt(get(row, j))))
    else:
        gain = pair_splat(dd_of(1 / sqrt(row.hi[j])))
    for c from start <= c < factor.inverse + j + 1 by LANES:
        if extended:
            pair_store(row, c, tidy(pair_mul(pair_load(row, c), gain)))
        else:
            v_store(row.hi + c, v_mul(v_load(row.hi + c), gain.hi))
    return True


cdef bint eliminate(
    Factor* factor, Planes gram_row, Py_ssize_t j, const double* floors
) noexcept nogil:
    """Compute row j of the factor, if earlier columns leave more of column j than the floors of
    those combined. Otherwise, or with no floors, make it an aliased row and return False."""
    if factor.extended:
        return eliminate_in(factor, gram_row, j, floors, True)
    return eliminate_in(factor, gram_row, j, floors, False)


cdef void apply_inverse(const Factor* factor, Planes h, Planes out) noexcept nogil:
    """out = R⁻¹h."""
    cdef Py_ssize_t c
    for c from 0 <= c < factor.p by LANES:
        pair_store(out, c, pair(v_zero(), v_zero()))
    reduce_rows(factor, out, factor.inverse, factor.p, h, 1, factor.p, factor.extended)
    for c from 0 <= c < factor.p by LANES:
        pair_store(
            out, c, pair(v_sub(v_zero(), v_load(out.hi + c)), v_sub(v_zero(), v_load(out.lo + c)))
        )


cdef void apply_transpose(const Factor* factor, Planes g, Planes out) noexcept nogil:
    """out = R⁻ᵀg, for g finite up to a whole vector."""
    cdef Py_ssize_t i, c
    cdef Planes row
    cdef pair sums
    cdef dd total
    cdef double[8] highs, lows
    for i in range(factor.p):
        row = right_row(factor, i)
        sums, total = pair(v_zero(), v_zero()), dd_of(0)
        if factor.kept[i] and not factor.extended:
            for c from 0 <= c < i + 1 by LANES:
                sums.hi = v_fma(v_load(row.hi + c), v_load(g.hi + c), sums.hi)
            total.hi = v_sum(sums.hi)
        elif factor.kept[i]:
            for c from 0 <= c < i + 1 by LANES:
                sums = pair_add(sums, pair_mul(pair_load(row, c), pair_load(g, c)))
            pair_store(Planes(&highs[0], &lows[0]), 0, sums)
            for c in range(LANES):
                total = dd_add(total, dd(highs[c], lows[c]))
        put(out, i, total)
