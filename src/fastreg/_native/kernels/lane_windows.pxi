# Running sums in double-double. A row's products are formed with the rows across the lanes, and
# added up with the entries across them, so that any row may restart the sums, or start a window.

from ..base cimport LANE_COLUMNS, Planes, dd_add, get, offset, put
from ..layout cimport (
    Lanes, Model, Results, Span, Stretch, Sweep, count_at, n_inputs, n_sums, n_terms, packed,
    row_at, subspan, sums_size, twice_decayed_at,
)


cdef enum Direction:
    TOTAL  # keep only the last sums
    TAILS  # go backward, and keep them all
    WINDOWS  # add a tail to each, and solve


cdef inline pair shifted_cell(
    const Sweep* sweep, Model model, Py_ssize_t j, Py_ssize_t i
) noexcept nogil:
    cdef Py_ssize_t pitch = sweep.block.pitch
    cdef Py_ssize_t place = (j if j < model.n - 1 else n_inputs(model) + 1) * pitch + i
    cdef vec shift = v_mul(v_load(sweep.shifts + j * pitch + i), v_load(sweep.block.root.hi + i))
    cdef pair cell = exact_sum(v_load(sweep.block.z.hi + place), v_sub(v_zero(), shift))
    if sweep.two_words:
        return exact_sum(cell.hi, v_add(cell.lo, v_load(sweep.block.z.lo + place)))
    return cell


cdef inline void write_products(
    const Sweep* sweep, Model model, Py_ssize_t i, Planes out
) noexcept nogil:
    """What rows i … i + LANES add to each of the sums, as a vector for each."""
    cdef pair[LANE_COLUMNS] z
    cdef pair left, product
    cdef vec counts = v_load(sweep.block.root.hi + i), decay = counts
    cdef Py_ssize_t j, k, n = model.n
    pair_store(out, count_at(model) * LANES, single(counts))
    if model.decays:
        decay = v_mul(v_load(sweep.decays + i), counts)
        pair_store(out, (count_at(model) + 1) * LANES, single(decay))
        pair_store(out, (count_at(model) + 2) * LANES, single(squared(decay)))
    for j in range(n):
        if not j:
            z[j] = single(counts)
        elif model.powers and 1 < j < n - 1:
            z[j] = tidy(pair_mul(z[j - 1], z[1]))
        else:
            z[j] = shifted_cell(sweep, model, j, i)
        left = pair_times(z[j], v_load(sweep.block.spare.hi + i)) if sweep.is_weighted else z[j]
        for k in range(j + 1):
            product = pair_mul(left, z[k]) if k else left
            pair_store(out, packed(k, j) * LANES, product)
            if model.decays and j < n - 1:
                product = pair_times(product, decay)
                pair_store(out, (twice_decayed_at(model) + packed(k, j)) * LANES, product)


cdef inline void run_sums(
    const Sweep* sweep, const Stretch* stretch, Model model, Direction direction, Py_ssize_t i,
    Py_ssize_t e, Planes sums,
) noexcept nogil:
    """Add those products to entries e … e + LANES. For windows, leave their sums in their place."""
    cdef vec[8] highs, lows
    cdef Py_ssize_t c, row, size = sums_size(model), n = n_sums(model) - e
    cdef pair window, total = pair_load(stretch.total, e)
    cdef Planes tails = offset(stretch.tails, e)
    cdef const char* restarts = sweep.restarts + i
    for c in range(LANES):
        window = pair_load(sums, (e + min(c, n - 1)) * LANES)
        highs[c], lows[c] = window.hi, window.lo
    v_transpose(highs)
    v_transpose(lows)
    for c in range(LANES):
        row = LANES - 1 - c if direction == TAILS else c
        if direction == WINDOWS and restarts[row]:
            total = single(v_zero())
        total = pair_add(total, pair(highs[row], lows[row]))
        if direction == TAILS:
            if restarts[row]:
                total = single(v_zero())
            pair_store(tails, (i + row) * size, total)
        else:
            window = pair_add(total, pair_load(tails, stretch.tail_rows[i + row] * size))
            highs[row], lows[row] = window.hi, window.lo
    pair_store(stretch.total, e, tidy(total))
    if direction == WINDOWS:
        v_transpose(highs)
        v_transpose(lows)
        for c in range(LANES):
            if c < n:
                pair_store(sums, (e + c) * LANES, exact_sum(highs[c], lows[c]))


cdef inline void fetch_results(const Lanes* lanes, Span fits) noexcept nogil:
    """Those of interleaved groups lie far apart."""
    cdef const Results* results = &lanes.results
    cdef Py_ssize_t lane, row, p = n_terms(lanes.model)
    for lane in range(fits.count):
        row = row_at(&fits, lane)
        v_prefetch(results.coef + row * p)
        v_prefetch(results.errors + row * p)
        v_prefetch(results.rss + row)
        v_prefetch(results.r2 + row)
        v_prefetch(results.intercept_low + row)
        v_prefetch(results.n_obs + row)
        v_prefetch(results.rank + row)


cdef inline void add_up(
    const Sweep* sweep, const Stretch* stretch, Model model, Planes products
) noexcept nogil:
    """Each lane sums its own rows, in the tails' memory."""
    cdef Planes sums = stretch.tails
    cdef Py_ssize_t i, e, lane, size = n_sums(model) * LANES
    cdef pair total
    for e from 0 <= e < size by LANES:
        pair_store(sums, e, single(v_zero()))
    for i from 0 <= i < sweep.block.n_rows by LANES:
        write_products(sweep, model, i, products)
        for e from 0 <= e < size by LANES:
            total = pair_add(pair_load(sums, e), pair_load(products, e))
            pair_store(sums, e, total if i % (8 * LANES) else tidy(total))
    for e in range(n_sums(model)):
        for lane in range(LANES):
            put(stretch.total, e, dd_add(get(stretch.total, e), get(sums, e * LANES + lane)))


cdef inline bint sweep_in(
    const Sweep* sweep, const Stretch* stretch, Lanes* lanes, Model model, Direction direction
) noexcept nogil:
    cdef Py_ssize_t step, i, e, n_rows = sweep.block.n_rows
    cdef Planes sums = lanes.sums
    cdef bint are_settled = True
    if direction == TOTAL:
        add_up(sweep, stretch, model, sums)
        return True
    for step from 0 <= step < n_rows by LANES:
        i = n_rows - LANES - step if direction == TAILS else step
        if direction == WINDOWS and stretch.fits.order:
            fetch_results(lanes, subspan(&stretch.fits, i + LANES, LANES))
        write_products(sweep, model, i, sums)
        for e from 0 <= e < n_sums(model) by LANES:
            run_sums(sweep, stretch, model, direction, i, e, sums)
        if direction == WINDOWS:
            lanes.shifts, lanes.pitch = sweep.shifts + i, sweep.block.pitch
            lanes.least, lanes.decay = stretch.least + i, sweep.decays + i
            are_settled &= solve_lanes(lanes, subspan(&stretch.fits, i, LANES))
    return are_settled


cdef inline bint sweep_rows(
    const Sweep* given, const Stretch* plan, Lanes* lanes, Direction direction
) noexcept nogil:
    cdef Sweep sweep = given[0]
    cdef Stretch stretch = plan[0]
    if lanes.model.n != 3 or lanes.model.powers:
        return sweep_in(&sweep, &stretch, lanes, lanes.model, direction)
    if lanes.model.decays:  # straight lines, with their loops unrolled
        return sweep_in(&sweep, &stretch, lanes, Model(3, 1, False, True), direction)
    return sweep_in(&sweep, &stretch, lanes, Model(3, 1, False, False), direction)


cdef void sum_sweep(const Sweep* sweep, const Stretch* stretch, Lanes* lanes) noexcept nogil:
    """Add the rows to the running sums. The lanes lend their own as scratch."""
    sweep_rows(sweep, stretch, lanes, TOTAL)


cdef void sum_tails(const Sweep* sweep, const Stretch* stretch, Lanes* lanes) noexcept nogil:
    sweep_rows(sweep, stretch, lanes, TAILS)


cdef bint solve_stretch(const Sweep* sweep, const Stretch* stretch, Lanes* lanes) noexcept nogil:
    """Say whether every window is settled."""
    return sweep_rows(sweep, stretch, lanes, WINDOWS)
