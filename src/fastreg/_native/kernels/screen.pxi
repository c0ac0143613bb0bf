# Deciding which rows count: weights, missing cells and faults.

from libc.math cimport INFINITY, isinf, isnan, log

from ..base cimport Planes, offset
from ..layout cimport Block, Design, Fault, Panels, Tally, row_at


cdef inline Planes raw_column(
    const Design* design, const Block* block, Py_ssize_t j
) noexcept nogil:
    """Where column j of [inputs, targets, weights] is read to. Raw terms and targets go to their
    place in Z, and mapped inputs wait after them."""
    cdef Py_ssize_t n = design.inputs.n_columns + design.targets.n_columns
    if j == n:
        return block.root
    return offset(block.z, (design.q + (j if j < design.n_mapped else j - n)) * block.pitch)


cdef inline void read_cells(
    const Design* design, const Block* block, Affine mapped, Affine others, bint with_lo
) noexcept nogil:
    """Read the mapped inputs through one map, and the other inputs and the targets through the
    other. With `with_lo`, both must be the identity."""
    cdef Py_ssize_t first = design.n_mapped, n = design.inputs.n_columns
    if first:
        read_table(&design.inputs, 0, first, block, mapped, raw_column(design, block, 0), with_lo)
    read_table(&design.inputs, first, n, block, others, raw_column(design, block, first), with_lo)
    read_table(
        &design.targets, 0, design.targets.n_columns, block, from_column(others, n - first),
        raw_column(design, block, n), with_lo,
    )


cdef void read_weights(const Design* design, Block* block) noexcept nogil:
    """Put the weights, or ones, in the root column."""
    cdef Py_ssize_t i, n = block.rows.count
    cdef vec lane, count = v_splat(n)
    block.n_rows = (n + LANES - 1) // LANES * LANES
    if design.weights.n_columns:
        read_table(&design.weights, 0, 1, block, Affine(NULL, NULL, NULL), block.root, False)
    elif block.n_ones != n:
        lane = lane_numbers()
        for i from 0 <= i < block.n_rows by LANES:
            pair_store(block.root, i, pair(v_if_less(lane, count, v_splat(1), v_zero()), v_zero()))
            lane = v_add(lane, v_splat(LANES))
        block.n_ones = n


cdef inline void note_fault(Tally* tally, Fault fault, Py_ssize_t row, Py_ssize_t j) noexcept nogil:
    if not tally.fault:
        tally.fault, tally.row, tally.column = fault, row, j


cdef void leave_out(const Design* design, Block* block, Py_ssize_t i, Tally* tally) noexcept nogil:
    """Zero row i, which has no weight or a bad cell, and account for it."""
    cdef Py_ssize_t n_inputs = design.inputs.n_columns, k = design.targets.n_columns
    cdef Py_ssize_t j, first_gap = -1, n_gaps = 0, row = row_at(&block.rows, i)
    cdef double weight = block.root.hi[i]
    cdef Planes column
    for j in range(n_inputs + k + 1):
        column = raw_column(design, block, j)
        if isinf(column.hi[i]):
            note_fault(tally, Fault.INFINITE, row, j)
        elif isnan(column.hi[i]):
            first_gap = first_gap if n_gaps else j
            n_gaps += 1
        column.hi[i] = column.lo[i] = 0
    block.n_ones = 0
    if weight < 0:
        note_fault(tally, Fault.NEGATIVE_WEIGHT, row, n_inputs + k)
    elif n_gaps and weight != 0:
        tally.n_dropped += 1
        if not design.drop:
            note_fault(tally, Fault.MISSING, row, first_gap)
        elif first_gap >= n_inputs and n_gaps < k and weight > 0:
            note_fault(tally, Fault.UNEVEN_GAPS, row, first_gap)


cdef Py_ssize_t screen(const Design* design, Block* block, Tally* tally) noexcept nogil:
    """Leave out the rows that do not count, and return how many remain."""
    cdef Py_ssize_t i, j, lane, n_left = block.rows.count, pitch = block.pitch
    cdef Py_ssize_t n = design.inputs.n_columns + design.targets.n_columns
    cdef double* cells = block.z.hi + design.first_raw * pitch
    cdef double* verdict = block.spare.hi
    cdef vec probe, weight, n_good = v_zero()
    for i from 0 <= i < block.n_rows by LANES:
        weight = v_load(block.root.hi + i)
        probe = v_mul(weight, v_zero())  # 0 · x is NaN unless x is finite
        for j in range(n):
            probe = v_fma(v_load(cells + j * pitch + i), v_zero(), probe)
        probe = v_if_less(probe, weight, v_splat(1), v_zero())
        v_store(verdict + i, probe)
        n_good = v_add(n_good, probe)
    if v_sum(n_good) < n_left:
        for i in range(block.rows.count):
            if not verdict[i]:
                leave_out(design, block, i, tally)
                n_left -= 1
    for lane in range(block.rows.count, block.n_rows):  # padding may repeat a bad row
        for j in range(n):
            cells[j * pitch + lane] = 0
    return n_left


cdef inline const char* upcoming_cells(const Panels* table, const Block* block) noexcept nogil:
    if not (block.lead and table.n_panels):
        return <const char*>block.root.hi
    return table.panels.data + (block.rows.first + block.lead) * table.panels.row_stride


cdef Py_ssize_t take_roots(
    const Design* design, Block* block, bint precise, Tally* tally
) noexcept nogil:
    """Replace the weights by their scaled square roots, and return how many are positive.
    Σ log weight comes from one product of mantissas and one sum of exponents."""
    cdef vec one = v_splat(1), scale = v_splat(design.root_scale), weight, root, rest
    cdef vec count = v_zero(), mantissas = one, exponents = v_zero()
    cdef vec largest = v_zero(), least = v_splat(INFINITY)
    cdef double[8] lanes, highs, lows
    cdef double product = 1, lowest = INFINITY
    cdef Py_ssize_t i
    # On a narrow design the roots take as long as the reads, which must not wait for them.
    cdef const char* inputs = upcoming_cells(&design.inputs, block)
    cdef const char* targets = upcoming_cells(&design.targets, block)
    for i from 0 <= i < block.n_rows by LANES:
        v_prefetch(inputs + 8 * i)
        v_prefetch(targets + 8 * i)
        weight = v_mul(v_mul(v_load(block.root.hi + i), scale), scale)
        if design.weights_apart:
            v_store(block.spare.hi + i, weight)
            weight = v_if_less(v_zero(), weight, one, v_zero())
        root = v_sqrt(weight)
        v_store(block.root.hi + i, root)
        count = v_add(count, v_if_less(v_zero(), root, one, v_zero()))
        largest, least = v_max(root, largest), v_min(v_if_less(v_zero(), root, root, least), least)
        rest = v_product_minus(root, root, weight) if precise else one
        root = v_if_less(v_zero(), root, root, one)
        if precise:
            v_store(block.root.lo + i, v_div(rest, v_mul(root, v_splat(-2))))
        mantissas = v_mul(mantissas, v_mantissa(root))
        exponents = v_add(exponents, v_exponent(root))
    v_store(lanes, v_mantissa(mantissas))
    v_store(highs, largest)
    v_store(lows, least)
    for i in range(LANES):
        product *= lanes[i]
        tally.largest_root, lowest = max(tally.largest_root, highs[i]), min(lowest, lows[i])
    tally.largest_inverse_root = max(tally.largest_inverse_root, 1 / lowest)
    exponents = v_add(exponents, v_exponent(mantissas))
    tally.log_weights += 2 * (log(product) + log(2) * v_sum(exponents))
    return <Py_ssize_t>v_sum(count)


cdef void survey(
    const Design* design, Block* block, const double* origin, double* peaks, Tally* tally
) noexcept nogil:
    """Screen the rows. For column j of [inputs, targets, weights], raise peaks[2j] to the
    largest origin[j] − x, and peaks[2j + 1] to the largest x − origin[j], over those that count."""
    cdef bint two_words = design.inputs.two_words or design.targets.two_words
    cdef Py_ssize_t i, j, n = design.inputs.n_columns + design.targets.n_columns
    cdef Planes column
    cdef vec x, weight, low, high
    cdef double[8] lows, highs
    read_weights(design, block)
    read_cells(design, block, Affine(NULL, NULL, NULL), Affine(NULL, NULL, NULL), two_words)
    tally.n_obs += screen(design, block, tally)
    if design.epsilons:
        note_rounding(design, block)
    for j in range(n + design.weights.n_columns):
        column = raw_column(design, block, j)
        low, high = v_splat(INFINITY), v_splat(-INFINITY)
        for i from 0 <= i < block.n_rows by LANES:
            x = v_load(column.hi + i)
            if origin:
                x = v_sub(x, v_splat(origin[j]))
            if two_words and j < n:
                x = v_add(x, v_load(column.lo + i))
            weight = v_load(block.root.hi + i)
            low = v_min(low, v_if_less(v_zero(), weight, x, v_splat(INFINITY)))
            high = v_max(high, v_if_less(v_zero(), weight, x, v_splat(-INFINITY)))
        v_store(lows, low)
        v_store(highs, high)
        for i in range(LANES):
            peaks[2 * j] = max(peaks[2 * j], -lows[i])
            peaks[2 * j + 1] = max(peaks[2 * j + 1], highs[i])
