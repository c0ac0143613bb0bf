# B-splines, by the recurrence of Cox and de Boor: with knots u, and u[s] ≤ t < u[s + 1],
#
#     B[i, k] = (t − u[i]) · share[i] + (u[i + k + 1] − t) · share[i + 1],
#     share[i] = B[i, k − 1] / (u[i + k] − u[i]).
#
# Only B[s − degree … s] are not 0. Nothing cancels, so each has its own relative accuracy. Beyond
# the ends, the outer spans' polynomials go on.

from libc.string cimport memset

from ..base cimport Planes, dd, get, offset
from ..layout cimport SPLINE_DEGREE_LIMIT, Block, Design, TermKind, knot_at, span_of

cdef enum:
    MOST_VALUES = SPLINE_DEGREE_LIMIT + 1
    MOST_KNOTS = 2 * SPLINE_DEGREE_LIMIT
    MOST_WIDTHS = SPLINE_DEGREE_LIMIT * MOST_VALUES >> 1


# In each lane: the 2 · degree knots around a span, and the recurrence's divisors, inverted.
cdef struct Around:
    pair knots[MOST_KNOTS]
    pair inverses[MOST_WIDTHS]


cdef inline pair gap_between(pair low, pair high) noexcept nogil:
    return tidy(pair_add(high, negated(low)))


cdef inline void invert_widths(Around* around, int degree) noexcept nogil:
    cdef int k, r, at = 0
    cdef pair width, unit
    cdef vec guess
    for k in range(1, degree + 1):
        for r in range(k):
            width = gap_between(around.knots[degree - k + r], around.knots[degree + r])
            guess = v_div(v_splat(1), width.hi)
            unit = pair_times(width, guess)
            around.inverses[at] = pair(
                guess, v_mul(guess, v_sub(v_sub(v_splat(1), unit.hi), unit.lo))
            )
            at += 1


cdef inline void de_boor(
    const Around* around, int degree, pair t, pair root, pair* values
) noexcept nogil:
    """root · the degree + 1 B-splines of the span."""
    cdef pair[MOST_KNOTS] gaps
    cdef pair share, rising, falling
    cdef int k, r, at = 0
    for r in range(degree):
        gaps[r] = gap_between(around.knots[r], t)
        gaps[degree + r] = gap_between(t, around.knots[degree + r])
    values[0] = rising = pair(v_fma(t.hi, v_zero(), root.hi), root.lo)  # a gap must give NaN
    for k in range(1, degree + 1):
        for r in range(k):
            share = pair_mul(values[r], around.inverses[at])
            falling = pair_mul(share, gaps[degree + r])
            values[r] = pair_add(rising, falling) if r else falling
            rising = pair_mul(share, gaps[degree - k + r])
            at += 1
        values[k] = rising
    for r in range(degree + 1):
        values[r] = tidy(values[r])


cdef inline pair words_at(Planes column, Py_ssize_t i, bint precise) noexcept nogil:
    return pair_load(column, i) if precise else single(v_load(column.hi + i))


cdef inline void fill_one_span(const Design* design, const Block* block, int degree) noexcept nogil:
    cdef Planes t = raw_column(design, block, 0), root = block.root, z = block.z
    cdef Py_ssize_t i, n_rows = block.n_rows, pitch = block.pitch
    cdef pair[MOST_VALUES] values
    cdef Around around
    cdef int r
    for r in range(2 * degree):
        around.knots[r] = pair_splat(knot_at(design.terms, degree + 1, r + 1))
    invert_widths(&around, degree)
    for i from 0 <= i < n_rows by LANES:
        de_boor(&around, degree, pair_load(t, i), pair_load(root, i), values)
        for r in range(degree + 1):
            pair_store(z, r * pitch + i, values[r])


cdef void fill_any_spans(
    const Design* design, const Block* block, int degree, bint precise
) noexcept nogil:
    cdef Planes t = raw_column(design, block, 0), z = block.z
    cdef Py_ssize_t i, lane, at, p = design.first_raw
    cdef Py_ssize_t[8] spans
    cdef double[MOST_KNOTS][8] highs, lows
    cdef pair[MOST_VALUES] values
    cdef Around around
    cdef dd knot
    cdef int r
    memset(z.hi, 0, p * block.pitch * sizeof(double))
    if precise:
        memset(z.lo, 0, p * block.pitch * sizeof(double))
    for i from 0 <= i < block.n_rows by LANES:
        for lane in range(LANES):
            spans[lane] = span_of(
                design.terms, degree, p - 1, get(t, i + lane) if precise else dd(t.hi[i + lane], 0)
            )
            for r in range(2 * degree):
                knot = knot_at(design.terms, p, spans[lane] - degree + 1 + r)
                highs[r][lane], lows[r][lane] = knot.hi, knot.lo
        for r in range(2 * degree):
            around.knots[r] = pair(v_load(highs[r]), v_load(lows[r]))
        invert_widths(&around, degree)
        de_boor(&around, degree, words_at(t, i, precise), words_at(block.root, i, precise), values)
        for r in range(degree + 1):
            pair_store(Planes(&highs[0][0], &lows[0][0]), 0, values[r])
            for lane in range(LANES):
                at = (spans[lane] - degree + r) * block.pitch + i + lane
                z.hi[at] = highs[0][lane]
                if precise:
                    z.lo[at] = lows[0][lane]


cdef void fill_bsplines(
    const Design* design, const Block* block, Py_ssize_t j, bint precise
) noexcept nogil:
    """The first term fills the columns of all."""
    cdef int degree = design.terms.grandparent
    if j > 1:
        return
    if design.first_raw > degree + 1 or not precise:
        fill_any_spans(design, block, degree, precise)
    elif degree == 3:  # as a constant, which unrolls the recurrence
        fill_one_span(design, block, 3)
    else:
        fill_one_span(design, block, degree)


term_kernels[<int>TermKind.BSPLINE] = fill_bsplines
