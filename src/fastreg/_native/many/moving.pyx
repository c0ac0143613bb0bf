"""Windows that the lanes cannot settle, in a time that does not grow with their length.

The ladder reads one window's rows, and so chooses their shift and scale. The windows after it add
and subtract rows in sums of three words. That resolves any κ that the ladder could, and leaves
room to spare, until a spike leaves or a column drifts. The rows are then read again.
"""

from libc.math cimport NAN, exp2, fabs
from libc.string cimport memmove, memset

from ..base cimport (
    MAX_LANES, STRIP_ROWS, clear, dd_add, dd_mul, dd_neg, dd_of, dd_sub, get, offset, padded, put,
    take, take_planes,
)
from ..kernels.dispatch cimport kernels
from ..layout cimport Block, Span, Tally, gram_size, is_same_level, subspan, time_since
from ..rows.driver cimport PassKind, block_for, clear_sums, merge_tally, reserve_workspace
from ..rows.pilot cimport first_shifted
from ..solve.errors cimport solution_will_do
from ..solve.gram cimport SPOILT_SHARE, Gram, is_off_centre
from ..solve.ladder cimport Stage, in_range, solve_gram
from ..solve.refine cimport refine

cdef double MOST_CANCELLATION = 1e5  # of a sum of squares, which leaves it 40 digits
cdef double LEAST_RSS = 1e-41  # as a share of y's sum of squares
cdef double LARGEST_DECAY = 1e60  # its square must not overflow the sums
cdef int MAX_STEPS = 6  # of refinement; each gains ten digits within the promised κ


cdef inline Py_ssize_t square_size(const Design* design) noexcept nogil:
    return gram_size(design.p, design.q) + MAX_LANES


cdef void reserve_moving(Moving* moving, Arena* arena, const Design* design) noexcept nogil:
    cdef Py_ssize_t q = design.q, size = square_size(design), extra = size if design.clock else 0
    moving.design = design[0]
    moving.design.scale, moving.design.shift = take(arena, q), take(arena, q)
    moving.design.epsilons, moving.design.levels = take(arena, q), take(arena, q)
    moving.design.rows.count = STRIP_ROWS
    reserve_workspace(&moving.work, arena, &moving.design, 1, 0, 1)
    moving.design.rows.count = 0
    moving.sums.values, moving.sums.carry = take_planes(arena, size), take(arena, size)
    moving.twice_decayed.values = take_planes(arena, extra)
    moving.twice_decayed.carry = take(arena, extra)
    moving.columns = <Column*>take(arena, q * sizeof(Column) // sizeof(double))
    moving.row = take_planes(arena, q)
    moving.scratch = take_planes(arena, (2 * q + 2 if design.clock else 2) * padded(q))


cdef void take_frame(Moving* moving, const Design* design) noexcept nogil:
    memmove(moving.design.scale, design.scale, design.q * sizeof(double))
    memmove(moving.design.shift, design.shift, design.q * sizeof(double))
    moving.design.root_scale, moving.design.now = design.root_scale, design.now
    moving.design.rows, moving.is_summed = design.rows, False


cdef void add_outer(Sums* sums, Planes row, Py_ssize_t q, double gain) noexcept nogil:
    cdef Py_ssize_t i
    cdef dd entry
    for i in range(q):
        entry = dd(gain * row.hi[i], gain * row.lo[i])
        if fabs(gain) != 1:
            entry = dd_mul(get(row, i), dd_of(gain))
        kernels.add_exactly(offset(sums.values, i * q), sums.carry + i * q, entry, row, q)


cdef void note_row(Moving* moving, Py_ssize_t place, double root) noexcept nogil:
    cdef Py_ssize_t j, q = moving.design.q
    cdef Column* column
    cdef double value
    for j in range(q):
        column, value = &moving.columns[j], moving.row.hi[j] / root
        column.peak = max(column.peak, moving.sums.values.hi[j * (q + 1)], 1e-300 if value else 0)
        if not is_same_level(value, column.value):
            column.value, column.last_other = value, column.last
        column.last = place


cdef bint add_rows(Moving* moving, Py_ssize_t first, Py_ssize_t stop, int sign) noexcept nogil:
    """False if a weight has overflowed."""
    cdef Design design = moving.design
    cdef Span rows = Span(first, stop - first, 1, design.rows.order)
    cdef Py_ssize_t start, i, j, q = design.q
    cdef Tally tally
    cdef double decay
    design.rows.count, design.levels = STRIP_ROWS, NULL
    design.screen = design.drop or design.weights.n_columns
    cdef Block block = block_for(&moving.work, &design, PassKind.EXTENDED, 0)
    memset(&tally, 0, sizeof(Tally))
    for start from 0 <= start < rows.count by STRIP_ROWS:
        block.rows = subspan(&rows, start, STRIP_ROWS)
        kernels.fill(&design, &block, True, &tally)
        for i in range(block.rows.count):
            if not block.root.hi[i]:
                continue
            for j in range(q):
                put(moving.row, j, get(block.z, j * block.pitch + i))
            add_outer(&moving.sums, moving.row, q, sign)
            if sign > 0:
                note_row(moving, first + start + i, block.root.hi[i])
            if design.clock:
                decay = exp2(
                    -time_since(design.clock, first + start + i, design.now) * design.clock.rate.hi
                )
                add_outer(&moving.twice_decayed, moving.row, q, sign * decay)
                moving.decays = dd_add(moving.decays, dd_of(sign * decay))
                moving.squared_decays = dd_add(moving.squared_decays, dd_of(sign * decay * decay))
    tally.n_obs *= sign
    merge_tally(&moving.sums.tally, &tally)
    return not tally.fault and moving.decays.hi < LARGEST_DECAY


cdef int flaws_of(const Moving* moving, Py_ssize_t j) noexcept nogil:
    cdef const double* sums = moving.sums.values.hi
    cdef double square = sums[j * (moving.design.q + 1)]
    cdef bint has_cancelled = not square * MOST_CANCELLATION >= moving.columns[j].peak
    cdef bint is_far_off = j >= first_shifted(&moving.design) and is_off_centre(
        sums[j], sums[0], square, SPOILT_SHARE
    )
    return has_cancelled | (square != 0 and not in_range(square)) << 1 | is_far_off << 2


cdef void sum_window(Moving* moving, const Design* design) noexcept nogil:
    """That of a design which the ladder has solved."""
    cdef Py_ssize_t j, q = design.q
    take_frame(moving, design)
    clear_sums(&moving.sums, square_size(design))
    clear_sums(&moving.twice_decayed, square_size(design) if design.clock else 0)
    memset(moving.design.epsilons, 0, q * sizeof(double))
    clear(moving.row, padded(q))
    moving.decays = moving.squared_decays = dd_of(0)
    for j in range(q):
        moving.columns[j] = Column(0, 0, NAN, -1, -1)
    add_rows(moving, design.rows.first, design.rows.first + design.rows.count, 1)
    for j in range(q):
        moving.columns[j].known_flaws = flaws_of(moving, j)
    moving.is_summed = True


cdef bint move(Moving* moving, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Go on to a later window, unless it is far away or its sums would be spoilt."""
    cdef Span* rows = &moving.design.rows
    cdef Py_ssize_t j, end = rows.first + rows.count
    first = max(first, rows.first)  # earlier rows have decayed to nothing
    if not rows.count or first >= end or first - rows.first + stop - end > rows.count // 2 + 2:
        return False
    if not moving.is_summed:
        sum_window(moving, &moving.design)
    if not (add_rows(moving, end, stop, 1) and add_rows(moving, rows.first, first, -1)):
        return False
    rows.first, rows.count = first, stop - first
    for j in range(moving.design.q):
        if flaws_of(moving, j) & ~moving.columns[j].known_flaws:
            return False
    return moving.sums.tally.n_obs > 0


cdef void find_gradient(Ladder* ladder, Moving* moving) noexcept nogil:
    """[Zᵀr, yᵀr] = ZᵀZ · [−w, 1], and then rᵀr = yᵀr − wᵀZᵀr."""
    cdef Py_ssize_t i, j, p = moving.design.p, q = p + 1
    cdef Planes w = ladder.estimate.coef.values, gradient = ladder.gradient
    cdef double* carry = moving.scratch.hi
    cdef dd gain, square
    clear(gradient, padded(q))
    memset(carry, 0, padded(q) * sizeof(double))
    for j in range(q):
        gain = dd_neg(get(w, j)) if j < p else dd_of(1)
        for i in range(q):
            carry[i] += gain.hi * moving.sums.carry[j * q + i]
        kernels.add_exactly(gradient, carry, gain, offset(moving.sums.values, j * q), q)
    square = get(gradient, p)
    for j in range(p):
        square = dd_sub(square, dd_mul(get(w, j), get(gradient, j)))
    put(gradient, p, square if square.hi > LEAST_RSS * moving.columns[p].peak else dd_of(0))


cdef bint solve_moving(Ladder* ladder, Moving* moving, bint keeps_aliased) noexcept nogil:
    cdef Design design = moving.design
    cdef Gram gram = Gram(moving.sums, &design)
    cdef const Column* column
    cdef Py_ssize_t j
    for j in range(design.p):
        column = &moving.columns[j]
        design.levels[j] = (column.value or NAN) if column.last_other < design.rows.first else NAN
    if design.intercept:
        design.levels = NULL
    if solve_gram(ladder, &gram) != Stage.SOLVED:
        return False
    if ladder.estimate.factor.rank < design.p and not keeps_aliased:
        return True
    ladder.single_read = False
    for _ in range(0 if solution_will_do(ladder) else MAX_STEPS):
        find_gradient(ladder, moving)
        if refine(ladder, 0, ladder.gradient, 0, 0):
            break
    if ladder.estimate.rss[0] <= LEAST_RSS * moving.columns[design.p].peak:
        ladder.estimate.rss[0] = 0
    return True
