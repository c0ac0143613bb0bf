# Cholesky elimination on [ZᵀZ | I], a row at a time, in float64 or double-double.

from libc.math cimport sqrt

from .doubledouble cimport Planes, dd, dd_add, dd_div, dd_of, dd_sqrt, get, offset, put
from .layout cimport Factor


cdef inline pair reduce_rows(
    const Factor* factor, pair start, Planes weights, Py_ssize_t stride, Py_ssize_t first,
    Py_ssize_t stop, Py_ssize_t column, bint extended,
) noexcept nogil:
    """start − Σ weights[i · stride] · rows[i, column : column + LANES] over the kept rows i."""
    cdef Py_ssize_t i, pitch = factor.pitch
    cdef const double* cells = factor.rows.hi + column
    cdef vec other = v_zero()
    if extended:
        for i in range(first, stop):
            if factor.kept[i]:
                start = tidy(pair_add(start, pair_mul(
                    minus(get(weights, i * stride)), pair_load(factor.rows, i * pitch + column)
                )))
        return start
    for i in range(first, stop - 1, 2):  # two chains hide the latency
        start.hi = v_fma(v_splat(-weights.hi[i * stride]), v_load(cells + i * pitch), start.hi)
        other = v_fma(v_splat(weights.hi[(i + 1) * stride]), v_load(cells + (i + 1) * pitch), other)
    if (stop - first) & 1:
        i = stop - 1
        other = v_fma(v_splat(weights.hi[i * stride]), v_load(cells + i * pitch), other)
    return pair(v_sub(start.hi, other), start.lo)


cdef inline void store_row(Planes row, Py_ssize_t c, pair value, bint extended) noexcept nogil:
    v_store(row.hi + c, value.hi)
    if extended:
        v_store(row.lo + c, value.lo)


cdef inline bint eliminate_in(
    Factor* factor, Planes gram_row, Py_ssize_t j, bint independent, bint extended
) noexcept nogil:
    cdef Planes row = offset(factor.rows, j * factor.pitch), above = offset(factor.rows, j)
    cdef Py_ssize_t c, n, start = j - j % LANES
    cdef double[8] lanes = [0, 1, 2, 3, 4, 5, 6, 7]
    cdef vec noise = v_zero(), distance
    cdef pair value, gain
    for c from start <= c < factor.q by LANES:
        n = min(factor.q - c, LANES)
        value.hi = v_load_first(gram_row.hi + c, n)
        value.lo = v_load_first(gram_row.lo + c, n) if extended else v_zero()
        value = reduce_rows(factor, value, above, factor.pitch, 0, j, c, extended)
        store_row(row, c, value, extended)
    for c from 0 <= c < j + 1 by LANES:
        distance = v_sub(v_load(lanes), v_splat(j - c))
        value = pair(v_if_less(v_mul(distance, distance), v_splat(1), v_splat(1), v_zero()), v_zero())
        value = reduce_rows(factor, value, above, factor.pitch, c, j, factor.inverse + c, extended)
        store_row(row, factor.inverse + c, value, extended)
        distance = v_mul(value.hi, v_load(factor.noise + c))
        noise = v_fma(distance, distance, noise)

    # The right half now holds the combination of columns that leaves ‖·‖² = row[j].
    if not (independent and row.hi[j] > v_sum(noise)):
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


cdef bint eliminate(Factor* factor, Planes gram_row, Py_ssize_t j, bint independent) noexcept nogil:
    """Compute row j of the factor. Return False if column j is aliased: if it is known not to be
    `independent`, or earlier columns explain it to within the noise of those combined."""
    if factor.extended:
        return eliminate_in(factor, gram_row, j, independent, True)
    return eliminate_in(factor, gram_row, j, independent, False)


cdef void apply_inverse(const Factor* factor, Planes h, Planes out) noexcept nogil:
    """out = R⁻¹h."""
    cdef Py_ssize_t c
    cdef pair value, zero = pair(v_zero(), v_zero())
    for c from 0 <= c < factor.p by LANES:
        value = reduce_rows(factor, zero, h, 1, c, factor.p, factor.inverse + c, factor.extended)
        pair_store(out, c, pair(v_sub(zero.hi, value.hi), v_sub(zero.hi, value.lo)))


cdef void apply_transpose(const Factor* factor, Planes g, Planes out) noexcept nogil:
    """out = R⁻ᵀg, for g finite up to a whole vector."""
    cdef Py_ssize_t i, c
    cdef Planes row
    cdef pair sums
    cdef dd total
    cdef double[8] highs, lows
    for i in range(factor.p):
        row = offset(factor.rows, i * factor.pitch + factor.inverse)
        sums, total = pair(v_zero(), v_zero()), dd_of(0)
        if not factor.extended:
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
