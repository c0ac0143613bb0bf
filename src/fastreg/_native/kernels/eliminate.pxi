# Cholesky elimination on [ZᵀZ | I], a row at a time, in float64 or double-double.

from libc.math cimport sqrt

from ..base cimport PANEL_ROWS, Planes, dd, dd_add, dd_div, dd_of, dd_sqrt, get, offset, put
from ..layout cimport Factor, left_row, right_row


cdef inline void store_row(Planes row, Py_ssize_t c, pair value, bint extended) noexcept nogil:
    v_store(row.hi + c, value.hi)
    if extended:
        v_store(row.lo + c, value.lo)


# out[r, :] −= Σ weights[i · stride + r] · rows[i, :] over the kept rows first ≤ i < stop.
cdef struct Reduction:
    Planes out
    Planes weights
    Py_ssize_t stride
    Py_ssize_t first
    Py_ssize_t stop


cdef inline void reduce_tile(
    const Factor* factor, Reduction by, Planes rows, int n_rows, int n_vectors, bint extended
) noexcept nogil:
    cdef pair[4][4] sums
    cdef pair weight
    cdef Py_ssize_t i, r, s, at, pitch = factor.pitch
    for r in range(n_rows):
        for s in range(n_vectors):
            at = r * pitch + s * LANES
            sums[r][s].hi = v_load(by.out.hi + at)
            sums[r][s].lo = v_load(by.out.lo + at) if extended else v_zero()
    for i in range(by.first, by.stop):
        for r in range(n_rows if not extended or factor.kept[i] else 0):
            if extended:
                weight = minus(get(by.weights, i * by.stride + r))
            else:
                weight.hi = v_splat(-by.weights.hi[i * by.stride + r])
            for s in range(n_vectors):
                at = i * pitch + s * LANES
                if extended:
                    sums[r][s] = tidy(pair_add(sums[r][s], pair_mul(weight, pair_load(rows, at))))
                else:
                    sums[r][s].hi = v_fma(weight.hi, v_load(rows.hi + at), sums[r][s].hi)
    for r in range(n_rows):
        for s in range(n_vectors):
            store_row(by.out, r * pitch + s * LANES, sums[r][s], extended)


cdef inline void reduce_rows(
    const Factor* factor, Reduction by, Py_ssize_t column, Py_ssize_t width, int n_rows,
    bint extended,
) noexcept nogil:
    """Over `width` columns of the factor's rows, from this one."""
    cdef Py_ssize_t step, stop = column + width
    while column < stop:
        by.first = max(by.first, column - factor.inverse)  # R⁻ᵀ is lower triangular
        if stop - column > 3 * LANES:
            step = 4 * LANES
            reduce_tile(factor, by, offset(factor.rows, column), n_rows, 4, extended)
        else:
            step = LANES
            reduce_tile(factor, by, offset(factor.rows, column), n_rows, 1, extended)
        column, by.out = column + step, offset(by.out, step)


cdef inline Reduction of_row(
    const Factor* factor, Py_ssize_t j, Py_ssize_t column, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    return Reduction(
        offset(left_row(factor, j), column), offset(factor.rows, j), factor.pitch, first, stop
    )


cdef void reduce_panel(
    const Factor* factor, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t column, Py_ssize_t width
) noexcept nogil:
    """Apply all the rows above `top` to these columns of the rows from there to `bottom`. Each
    cell meets the same operations as it would in `eliminate`, but they reuse the cache."""
    cdef Py_ssize_t j = top
    cdef int height = 4 if N_REGISTERS == 32 else 2
    while j < bottom:
        if factor.extended:
            reduce_rows(factor, of_row(factor, j, column, 0, top), column, width, 1, True)
        elif j + height > bottom:
            reduce_rows(factor, of_row(factor, j, column, 0, top), column, width, 1, False)
        else:
            reduce_rows(factor, of_row(factor, j, column, 0, top), column, width, height, False)
            j += height - 1
        j += 1


cdef inline Py_ssize_t row_start(const Factor* factor, Py_ssize_t j) noexcept nogil:
    return 0 if factor.whole_rows else j - j % LANES


cdef void start_row(const Factor* factor, Planes gram_row, Py_ssize_t j) noexcept nogil:
    """Make row j that of [ZᵀZ | I], from the start of its panel."""
    cdef Py_ssize_t c, n
    cdef vec distance
    cdef pair value
    for c from (0 if factor.whole_rows else j - j % PANEL_ROWS) <= c < factor.q by LANES:
        n = min(factor.q - c, LANES)
        value.hi = v_load_first(gram_row.hi + c, n)
        value.lo = v_load_first(gram_row.lo + c, n) if factor.extended else v_zero()
        store_row(left_row(factor, j), c, value, factor.extended)
    for c from 0 <= c < factor.p by LANES:
        distance = v_sub(lane_numbers(), v_splat(j - c))
        value.hi = v_if_less(v_mul(distance, distance), v_splat(1), v_splat(1), v_zero())
        store_row(right_row(factor, j), c, pair(value.hi, v_zero()), factor.extended)


cdef inline bint eliminate_in(
    Factor* factor, Py_ssize_t j, Py_ssize_t first, const double* floors, bint extended
) noexcept nogil:
    cdef Planes row = left_row(factor, j), right = right_row(factor, j)
    cdef Py_ssize_t c, start = row_start(factor, j), inverse = factor.inverse
    cdef vec floor = v_zero(), distance
    cdef pair gain
    reduce_rows(factor, of_row(factor, j, start, first, j), start, factor.q - start, 1, extended)
    reduce_rows(factor, of_row(factor, j, inverse, first, j), inverse, j, 1, extended)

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
    Factor* factor, Py_ssize_t j, Py_ssize_t first, const double* floors
) noexcept nogil:
    """Finish row j, to which the rows before `first` have been applied, if earlier columns leave
    more of column j than the floors of those combined. Otherwise, or with no floors, make it an
    aliased row and return False."""
    if factor.extended:
        return eliminate_in(factor, j, first, floors, True)
    return eliminate_in(factor, j, first, floors, False)


cdef void apply_inverse(const Factor* factor, Planes h, Planes out) noexcept nogil:
    """out = R⁻¹h."""
    cdef Py_ssize_t c, p = factor.p
    for c from 0 <= c < p by LANES:
        pair_store(out, c, pair(v_zero(), v_zero()))
    reduce_rows(factor, Reduction(out, h, 1, 0, p), factor.inverse, p, 1, factor.extended)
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
