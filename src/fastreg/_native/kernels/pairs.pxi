# Arithmetic on vectors, in float64 and double-double.

from ..base cimport Planes, dd, two_sum


cdef struct pair:
    vec hi
    vec lo


cdef inline vec v_zero() noexcept nogil:
    return v_splat(0)


cdef inline vec v_abs(vec a) noexcept nogil:
    return v_max(a, v_sub(v_zero(), a))


cdef inline vec squared(vec a) noexcept nogil:
    return v_mul(a, a)


cdef inline vec times(double a, vec b) noexcept nogil:
    return v_mul(v_splat(a), b)


cdef inline vec only_if_less(vec value, vec a, vec b) noexcept nogil:
    """The value, or 0 unless a < b; so 0 for NaN."""
    return v_if_less(a, b, value, v_zero())


cdef inline vec lane_numbers() noexcept nogil:
    cdef double[8] numbers = [0, 1, 2, 3, 4, 5, 6, 7]
    return v_load(numbers)


cdef inline pair pair_splat(dd value) noexcept nogil:
    return pair(v_splat(value.hi), v_splat(value.lo))


cdef inline pair pair_load(Planes array, Py_ssize_t i) noexcept nogil:
    return pair(v_load(array.hi + i), v_load(array.lo + i))


cdef inline void pair_store(Planes array, Py_ssize_t i, pair value) noexcept nogil:
    v_store(array.hi + i, value.hi)
    v_store(array.lo + i, value.lo)


cdef inline pair exact_sum(vec a, vec b) noexcept nogil:
    cdef vec total = v_add(a, b), part = v_sub(total, a)
    return pair(total, v_add(v_sub(a, v_sub(total, part)), v_sub(b, part)))


cdef inline pair tidy(pair a) noexcept nogil:
    """Make lo a rounding error of hi again. The sums and products below leave it loose."""
    return exact_sum(a.hi, a.lo)


cdef inline pair pair_add(pair a, pair b) noexcept nogil:
    cdef pair total = exact_sum(a.hi, b.hi)
    return pair(total.hi, v_add(a.lo, v_add(total.lo, b.lo)))


cdef inline vec product_rest(pair a, pair b, vec most) noexcept nogil:
    """a·b − most, where most ≈ a·b."""
    return v_fma(a.hi, b.lo, v_fma(a.lo, b.hi, v_product_minus(a.hi, b.hi, most)))


cdef inline pair pair_mul(pair a, pair b) noexcept nogil:
    cdef vec product = v_mul(a.hi, b.hi)
    return pair(product, product_rest(a, b, product))


cdef inline pair pair_times(pair a, vec b) noexcept nogil:
    cdef vec product = v_mul(a.hi, b)
    return pair(product, v_fma(a.lo, b, v_product_minus(a.hi, b, product)))


cdef inline pair single(vec a) noexcept nogil:
    return pair(a, v_zero())


cdef inline pair negated(pair a) noexcept nogil:
    return pair(v_sub(v_zero(), a.hi), v_sub(v_zero(), a.lo))


cdef inline pair inverse_root(pair a, bint extended) noexcept nogil:
    """r · (1 − e)^−½, for a float64 guess r and e = 1 − a·r²."""
    cdef vec guess = v_div(v_splat(1), v_sqrt(a.hi)), miss
    if not extended:
        return single(guess)
    cdef pair unit = pair_times(pair_times(a, guess), guess)
    miss = v_sub(v_sub(v_splat(1), unit.hi), unit.lo)
    return exact_sum(guess, v_mul(v_mul(guess, miss), v_fma(miss, v_splat(0.375), v_splat(0.5))))


cdef inline pair anchored_add(
    pair total, pair x, pair y, bint x_is_exact, bint y_is_exact
) noexcept nogil:
    """total + x·y, for a total that this changes by under a factor of two, as extended.pxi
    explains. The low word of an exact factor is not used."""
    cdef vec moved = v_fma(x.hi, y.hi, total.hi)
    cdef vec rest = v_product_minus(x.hi, y.hi, v_sub(moved, total.hi))
    if not x_is_exact:
        rest = v_fma(x.lo, y.hi, rest)
    if not y_is_exact:
        rest = v_fma(x.hi, y.lo, rest)
    return pair(moved, v_add(total.lo, rest))


cdef inline pair minus(dd value) noexcept nogil:
    return pair(v_splat(-value.hi), v_splat(-value.lo))


cdef inline void add_with_carry(
    Planes total, double* carry, Py_ssize_t i, pair part
) noexcept nogil:
    """The third word keeps the rounding errors, so that the total's accuracy does not fall with the
    number of parts."""
    cdef pair high = exact_sum(v_load(total.hi + i), part.hi)
    cdef pair low = exact_sum(v_load(total.lo + i), part.lo), rest = exact_sum(low.hi, high.lo)
    low = exact_sum(rest.hi, v_add(v_load(carry + i), v_add(low.lo, rest.lo)))
    v_store(carry + i, low.lo)
    pair_store(total, i, exact_sum(high.hi, low.hi))


cdef void accumulate(Planes total, double* carry, Planes part, Py_ssize_t n) noexcept nogil:
    """total += part, whose lo may be NULL; the carry is then not used."""
    cdef Py_ssize_t i
    cdef pair high
    for i from 0 <= i < n by LANES:
        if part.lo:
            add_with_carry(total, carry, i, pair_load(part, i))
        else:
            high = exact_sum(v_load(total.hi + i), v_load(part.hi + i))
            pair_store(total, i, exact_sum(high.hi, v_add(v_load(total.lo + i), high.lo)))


cdef void add_multiple(Planes total, double gain, const double* part, Py_ssize_t n) noexcept nogil:
    """total += gain · part. This is exact once the total is the larger, and before that it may
    round the product."""
    cdef Py_ssize_t i
    cdef vec before, after, cells, factor = v_splat(gain)
    for i from 0 <= i < n by LANES:
        before, cells = v_load(total.hi + i), v_load(part + i)
        after = v_fma(factor, cells, before)
        pair_store(total, i, pair(
            after, v_add(v_load(total.lo + i), v_product_minus(factor, cells, v_sub(after, before)))
        ))


cdef dd extended_dot(Planes u, Planes v, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, count
    cdef pair sums = single(v_zero())
    cdef double[8] highs
    for i from 0 <= i < n by LANES:
        count = min(n - i, LANES)
        sums = pair_add(sums, pair_mul(
            pair(v_load_first(u.hi + i, count), v_load_first(u.lo + i, count)),
            pair(v_load_first(v.hi + i, count), v_load_first(v.lo + i, count)),
        ))
    v_store(highs, sums.hi)
    cdef dd total = dd(highs[0], 0)
    cdef double rest = v_sum(sums.lo)
    for i in range(1, LANES):
        total = two_sum(total.hi, highs[i])
        rest += total.lo
    return two_sum(total.hi, rest)


cdef void add_exactly(
    Planes total, double* carry, dd gain, Planes part, Py_ssize_t n
) noexcept nogil:
    """total += gain · part, in three words: to about 1e-47 of the larger."""
    cdef Py_ssize_t i
    cdef vec third, high = v_splat(gain.hi), low = v_splat(gain.lo)
    cdef pair cells, first, second, across, down
    for i from 0 <= i < n by LANES:
        cells = pair_load(part, i)
        second = pair_times(single(cells.hi), high)
        across, down = pair_times(single(cells.lo), high), pair_times(single(cells.hi), low)
        third = v_fma(cells.lo, low, v_load(carry + i))
        first = exact_sum(v_load(total.hi + i), second.hi)
        second = pair_add(exact_sum(first.lo, second.lo), pair(v_load(total.lo + i), third))
        second = pair_add(second, pair_add(across, down))
        for _ in range(2):
            second = tidy(second)
            first = exact_sum(first.hi, second.hi)
            second.hi = first.lo
        pair_store(total, i, first)
        v_store(carry + i, second.lo)
