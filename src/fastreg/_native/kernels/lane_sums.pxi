# The double-double sums of a vector of fits, whose rows run down the lanes.
#
# A column is shifted only if it lies far from 0, and then the subtraction is exact (Sterbenz's
# lemma). So most products are of single words, at four operations each.

from libc.math cimport INFINITY

from ..base cimport LANE_CHAIN, LANE_COLUMNS, Planes, offset
from ..layout cimport Lanes, Model, Sheet, Slab, count_at, n_inputs, packed

cdef enum:
    CHAIN_PITCH = (LANE_CHAIN + 1) * 8


# Up to a chain of a slab's rows, as columns of z.
cdef struct Chain:
    Py_ssize_t first
    Py_ssize_t n_rows
    double* weights  # 0 for a row that does not count; NULL if all have a weight of 1
    Planes z
    Planes weighted  # weights · z


cdef inline Sheet column_of(
    const Slab* slab, Model model, Py_ssize_t j, Py_ssize_t first
) noexcept nogil:
    """Column j of [inputs, y], from this row."""
    cdef Sheet sheet = slab.inputs if j < n_inputs(model) else slab.targets
    sheet.cells += first * sheet.row_step + (j * sheet.column_step if j < n_inputs(model) else 0)
    return sheet


cdef inline vec weigh_rows(const Slab* slab, Model model, const Chain* chain) noexcept nogil:
    """Return how many count; or NaN if a cell may be at fault, which the ladder will name."""
    cdef Py_ssize_t i, j, n = n_inputs(model)
    cdef Sheet inputs = column_of(slab, model, 0, chain.first), weights = slab.weights
    cdef Sheet targets = column_of(slab, model, n, chain.first)
    cdef vec x, probe, weight, count = v_zero(), peak = v_zero(), one = v_splat(1)
    cdef vec lengths = v_load(slab.lengths) if slab.lengths else v_splat(INFINITY)
    for i in range(chain.n_rows):
        x, weight = v_load(targets.cells + i * targets.row_step), one
        probe, peak = v_mul(x, v_zero()), v_max_number(squared(x), peak)
        for j in range(n):
            x = v_load(inputs.cells + i * inputs.row_step + j * inputs.column_step)
            probe, peak = v_fma(x, v_zero(), probe), v_max_number(squared(x), peak)
        if weights.cells:
            weight = v_load(weights.cells + (chain.first + i) * weights.row_step)
            peak = v_if_less(weight, v_zero(), v_splat(INFINITY), v_max_number(weight, peak))
        weight = only_if_less(weight, v_splat(chain.first + i), lengths)
        if slab.drop:
            weight = only_if_less(weight, probe, weight)
        count = v_add(count, v_if_less(v_zero(), weight, one, weight))
        v_store(chain.weights + i * LANES, weight)
    return v_fma(peak, v_zero(), count)


cdef inline bint choose_shift(
    Sheet column, const Chain* chain, vec count, bint is_forced, double* shift
) noexcept nogil:
    """Set it in the lanes that have no count so far. Say whether subtracting it is exact."""
    cdef vec x, weight, low = v_splat(INFINITY), high = v_splat(-INFINITY)
    cdef vec other_low = low, other_high = high  # taking turns halves the wait for each step
    cdef Py_ssize_t i
    for i in range(chain.n_rows):
        x = v_load(column.cells + i * column.row_step)
        if chain.weights:
            weight = v_load(chain.weights + i * LANES)
            low = v_min(low, v_if_less(v_zero(), weight, x, v_splat(INFINITY)))
            high = v_max(high, v_if_less(v_zero(), weight, x, v_splat(-INFINITY)))
        else:
            low, high = v_min(low, x), v_max(high, x)
        low, other_low, high, other_high = other_low, low, other_high, high
    low, high = v_min(low, other_low), v_max(high, other_high)
    cdef vec radius = times(0.5, v_sub(high, low)), middle = v_add(low, radius)
    middle = only_if_less(
        middle, v_abs(radius), v_splat(INFINITY) if is_forced else times(0.25, v_abs(middle))
    )
    middle = v_if_less(v_zero(), count, v_load(shift), middle)
    v_store(shift, middle)
    radius = v_max(v_sub(high, middle), v_sub(middle, low))
    return v_sum(only_if_less(v_abs(middle), times(0.5, v_abs(middle)), radius)) == 0


cdef inline vec fill_column(
    const Slab* slab, const Lanes* lanes, const Chain* chain, Py_ssize_t j, bint is_exact,
    bint is_screened,
) noexcept nogil:
    """Write column j of z, and return its weighted norm."""
    cdef Model model = lanes.model
    cdef bint is_power = not is_exact and model.powers and 1 < j < model.n - 1
    cdef Sheet column = column_of(
        slab, model, n_inputs(model) if j == model.n - 1 else 0 if is_power or not j else j - 1,
        chain.first,
    )
    cdef Planes base = chain.z, z = offset(base, j * CHAIN_PITCH)
    cdef Planes weighted = offset(chain.weighted, j * CHAIN_PITCH)
    cdef const double* weights = chain.weights
    cdef bint is_weighted = not is_exact and slab.weights.cells
    cdef vec shift = v_sub(v_zero(), shift_at(lanes, j)), weight
    cdef vec[4] squares = [v_zero(), v_zero(), v_zero(), v_zero()]  # which take turns
    cdef Py_ssize_t i, to_low = slab.to_low, stop = chain.n_rows * LANES
    cdef pair cell, left
    for i from 0 <= i < stop by LANES:
        if not j:
            cell = single(v_splat(1))
        elif is_exact:
            cell = single(v_add(v_load(column.cells), shift))
        elif is_power:
            cell = tidy(
                pair_mul(pair_load(z, i - CHAIN_PITCH), pair_load(base, CHAIN_PITCH + i))
            )
        else:
            cell = exact_sum(v_load(column.cells), shift)
            if to_low:
                cell = exact_sum(cell.hi, v_add(cell.lo, v_load(column.cells + to_low)))
        column.cells += column.row_step
        weight = v_load(weights + i) if is_screened else v_splat(1)
        if is_screened:
            cell = pair(
                only_if_less(cell.hi, v_zero(), weight), only_if_less(cell.lo, v_zero(), weight)
            )
        store_row(z, i, cell, not is_exact)
        left = cell
        if is_weighted:
            left = pair_times(cell, weight)
            pair_store(weighted, i, left)
        weight = v_fma(left.hi, cell.hi, squares[0])
        squares[0], squares[1], squares[2], squares[3] = squares[1], squares[2], squares[3], weight
    return v_sqrt(v_add(v_add(squares[0], squares[1]), v_add(squares[2], squares[3])))


cdef inline void add_products(
    const Slab* slab, Lanes* lanes, const Chain* chain, const vec* norms, bint is_exact
) noexcept nogil:
    """Several entries at a time, as each has a chain of dependent operations."""
    cdef int width = 6 if N_REGISTERS == 32 else 4
    cdef Py_ssize_t e, b, i, row = 0, column = 0, n = count_at(lanes.model)
    cdef Py_ssize_t to_low = chain.z.lo - chain.z.hi, n_turns = (n + width - 1) // width
    cdef const double* lefts[6]
    cdef const double* rights[6]
    cdef const double* weighted = chain.weighted.hi if slab.weights.cells else chain.z.hi
    cdef const char* first = slab.upcoming[0] + chain.first * slab.upcoming_bytes[0]
    cdef const char* second = slab.upcoming[1] + chain.first * slab.upcoming_bytes[1]
    cdef Py_ssize_t first_step = <int>slab.upcoming_bytes[0] // <int>n_turns
    cdef Py_ssize_t second_step = <int>slab.upcoming_bytes[1] // <int>n_turns
    cdef Py_ssize_t stop = chain.n_rows * LANES
    cdef vec[6] anchors
    cdef pair[6] sums
    for e from 0 <= e < n by width:
        for b in range(width):  # the last entry stands in for the padding
            lefts[b], rights[b] = weighted + row * CHAIN_PITCH, chain.z.hi + column * CHAIN_PITCH
            anchors[b] = v_mul(times(3, norms[row]), norms[column])
            sums[b] = single(anchors[b])
            if e + b + 1 < n:
                column += row == column
                row = e + b + 1 - packed(0, column)
        for i from 0 <= i < stop by LANES:
            v_prefetch_far(first)
            v_prefetch_far(second)
            first, second = first + first_step, second + second_step
            for b in range(width):
                sums[b] = anchored_add(
                    sums[b], pair(v_load(lefts[b] + i), v_load(lefts[b] + to_low + i)),
                    pair(v_load(rights[b] + i), v_load(rights[b] + to_low + i)), is_exact, is_exact,
                )
        for b in range(width):
            if e + b < n:
                sums[b].hi = v_sub(sums[b].hi, anchors[b])
                pair_store(lanes.sums, (e + b) * LANES, tidy(
                    pair_add(pair_load(lanes.sums, (e + b) * LANES), sums[b])
                ))


cdef inline void sum_chain(const Slab* slab, Lanes* lanes, Chain* chain) noexcept nogil:
    cdef Model model = lanes.model
    cdef double* counts = lanes.sums.hi + count_at(model) * LANES
    cdef vec count = weigh_rows(slab, model, chain) if chain.weights else v_splat(chain.n_rows)
    cdef vec[LANE_COLUMNS] norms
    cdef Py_ssize_t j, y = n_inputs(model)
    cdef bint is_exact = not (model.powers or slab.to_low or slab.weights.cells)
    for j in range(y + 1 if model.intercept else 0):
        is_exact &= choose_shift(
            column_of(slab, model, j, chain.first), chain, v_load(counts), model.powers and j < y,
            lanes.shifts + (model.n - 1 if j == y else j + 1) * lanes.pitch,
        )
    for j in range(model.n):
        if not (is_exact or chain.weights):
            norms[j] = fill_column(slab, lanes, chain, j, False, False)
        elif not is_exact:
            norms[j] = fill_column(slab, lanes, chain, j, False, True)
        elif chain.weights:
            norms[j] = fill_column(slab, lanes, chain, j, True, True)
        else:
            norms[j] = fill_column(slab, lanes, chain, j, True, False)
        count = v_fma(norms[j], v_zero(), count)
    v_store(counts, v_add(v_load(counts), count))
    if is_exact:
        add_products(slab, lanes, chain, norms, True)
    else:
        add_products(slab, lanes, chain, norms, False)


cdef void sum_slab(const Slab* slab, Lanes* lanes) noexcept nogil:
    """Add these rows to the lanes' sums. The sums and the shifts must start from 0."""
    cdef Py_ssize_t plane = lanes.model.n * CHAIN_PITCH
    cdef Py_ssize_t n_chains = (slab.n_rows - 1) // LANE_CHAIN + 1
    cdef Py_ssize_t length = <int>(slab.n_rows - 1) // <int>n_chains + 1
    cdef Chain chain
    chain.first, chain.z = 0, Planes(slab.scratch, slab.scratch + plane)
    chain.weighted, chain.weights = offset(chain.z, 2 * plane), NULL
    if slab.drop or slab.lengths or slab.weights.cells:
        chain.weights = slab.scratch + 4 * plane
    while chain.first < slab.n_rows:
        chain.n_rows = min(length, slab.n_rows - chain.first)
        sum_chain(slab, lanes, &chain)
        chain.first += length
