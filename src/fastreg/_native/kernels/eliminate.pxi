# Cholesky elimination on [ZᵀZ | I], a row at a time, in float64 or double-double. An entry has
# `span` cells: one, or a whole vector if there is a fit in each lane.

from libc.math cimport sqrt

from ..base cimport PANEL_ROWS, Planes, dd, dd_add, dd_of, offset, put
from ..layout cimport Factor, left_row, right_row


cdef inline void store_row(Planes row, Py_ssize_t c, pair value, bint extended) noexcept nogil:
    v_store(row.hi + c, value.hi)
    if extended:
        v_store(row.lo + c, value.lo)


cdef inline pair entry_at(Planes row, Py_ssize_t c, bint extended, int span) noexcept nogil:
    """In every lane that it applies to."""
    if span > 1:
        return pair_load(row, c) if extended else single(v_load(row.hi + c))
    return pair(v_splat(row.hi[c]), v_splat(row.lo[c] if extended else 0))


# out[r, :] −= Σ weights[i · stride + r] · rows[i, :] over the kept rows first ≤ i < stop.
cdef struct Reduction:
    Planes out
    Planes weights
    Py_ssize_t stride
    Py_ssize_t first
    Py_ssize_t stop


cdef inline void reduce_tile(
    const Factor* factor, Reduction by, Planes rows, int n_rows, int n_vectors, bint extended,
    int span,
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
        for r in range(n_rows if span > 1 or not extended or factor.kept[i] else 0):
            weight = negated(entry_at(by.weights, i * by.stride + r, extended, span))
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
    bint extended, int span,
) noexcept nogil:
    """Over `width` columns of the factor's rows, from this one."""
    cdef Py_ssize_t step, stop = column + width
    while column < stop:
        by.first = max(by.first, (column - factor.inverse) // span)  # R⁻ᵀ is lower triangular
        if stop - column > 3 * LANES:
            step = 4 * LANES
            reduce_tile(factor, by, offset(factor.rows, column), n_rows, 4, extended, span)
        else:
            step = LANES
            reduce_tile(factor, by, offset(factor.rows, column), n_rows, 1, extended, span)
        column, by.out = column + step, offset(by.out, step)


cdef inline Reduction of_row(
    const Factor* factor, Py_ssize_t j, Py_ssize_t column, Py_ssize_t first, Py_ssize_t stop,
    int span,
) noexcept nogil:
    return Reduction(
        offset(left_row(factor, j), column), offset(factor.rows, j * span), factor.pitch, first,
        stop,
    )


cdef void reduce_panel(
    const Factor* factor, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t column, Py_ssize_t width
) noexcept nogil:
    """Apply all the rows above `top` to these columns of the rows from there to `bottom`. Each
    cell meets the same operations as it would in `eliminate`, but they reuse the cache."""
    cdef Py_ssize_t j = top
    cdef int height = 4 if N_REGISTERS == 32 else 2
    cdef Reduction by
    while j < bottom:
        by = of_row(factor, j, column, 0, top, 1)
        if factor.extended:
            reduce_rows(factor, by, column, width, 1, True, 1)
        elif j + height > bottom:
            reduce_rows(factor, by, column, width, 1, False, 1)
        else:
            reduce_rows(factor, by, column, width, height, False, 1)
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


cdef inline bint clears_floors(
    const Factor* factor, Py_ssize_t j, const double* floors
) noexcept nogil:
    """The right half of row j holds the combination of columns that leaves ‖·‖² = row[j]."""
    cdef Py_ssize_t c
    cdef vec floor = v_zero(), distance
    for c from 0 <= c < j + 1 by LANES:
        distance = v_mul(v_load(right_row(factor, j).hi + c), v_load(floors + c))
        floor = v_fma(distance, distance, floor)
    return left_row(factor, j).hi[j] > v_sum(floor)


cdef inline bint eliminate_in(
    Factor* factor, Py_ssize_t j, Py_ssize_t first, const double* floors, bint extended, int span
) noexcept nogil:
    """Lanes have no floors: their rank is judged afterwards."""
    cdef Planes row = left_row(factor, j)
    cdef Py_ssize_t c, start = j * span if span > 1 else row_start(factor, j)
    cdef Py_ssize_t inverse = factor.inverse, width = factor.q - start
    reduce_rows(factor, of_row(factor, j, start, first, j, span), start, width, 1, extended, span)
    reduce_rows(
        factor, of_row(factor, j, inverse, first, j, span), inverse, j * span, 1, extended, span
    )
    if span == 1 and extended:
        factor.remainders[j] = sqrt(max(row.hi[j], 0))
    if span == 1 and not (floors and clears_floors(factor, j, floors)):
        for c from start <= c < factor.q by LANES:
            store_row(row, c, pair(v_zero(), v_zero()), extended)
        return False
    cdef pair gain = inverse_root(entry_at(row, j * span, extended, span), extended)
    for c from start <= c < inverse + (j + 1) * span by LANES:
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
        return eliminate_in(factor, j, first, floors, True, 1)
    return eliminate_in(factor, j, first, floors, False, 1)


cdef inline void apply_inverse_in(
    const Factor* factor, Planes h, Py_ssize_t stride, Planes out, bint extended, int span
) noexcept nogil:
    cdef Py_ssize_t c, n = factor.p * span
    for c from 0 <= c < n by LANES:
        pair_store(out, c, pair(v_zero(), v_zero()))
    reduce_rows(
        factor, Reduction(out, h, stride, 0, factor.p), factor.inverse, n, 1, extended, span
    )
    for c from 0 <= c < n by LANES:
        pair_store(out, c, negated(pair_load(out, c)))


cdef void apply_inverse(const Factor* factor, Planes h, Planes out) noexcept nogil:
    """out = R⁻¹h."""
    apply_inverse_in(factor, h, 1, out, factor.extended, 1)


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
