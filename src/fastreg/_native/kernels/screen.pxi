# Deciding which rows count: weights, missing cells and faults.

from libc.math cimport INFINITY, isinf, isnan, log
from libc.string cimport memcpy

from ..base cimport Planes, offset
from ..layout cimport Block, Design, Fault, Panels, Run, Tally, first_cell, row_at, run_at, subspan

include "decay.pxi"
include "sieve.pxi"


cdef inline Planes raw_column(
    const Design* design, const Block* block, Py_ssize_t j
) noexcept nogil:
    """Where column j of [inputs, targets, weights] is read to. Raw terms and targets go to their
    place in Z, and mapped inputs wait after them."""
    cdef Py_ssize_t n = design.inputs.n_columns + design.targets.n_columns
    if j == n:
        return block.root
    return offset(block.z, (design.q + (j if j < design.n_mapped else j - n)) * block.pitch)


cdef inline bint read_cells(
    const Design* design, const Block* block, Affine mapped, Affine others, bint with_lo
) noexcept nogil:
    """Read the mapped inputs through one map, and the other inputs and the targets through the
    other. With `with_lo`, both must be the identity. Returns whether any cell has a low word."""
    cdef Py_ssize_t first = design.n_mapped, n = design.inputs.n_columns
    cdef bint two_words = first and read_table(
        &design.inputs, 0, first, block, mapped, raw_column(design, block, 0).hi, with_lo
    )
    two_words |= read_table(
        &design.inputs, first, n, block, others, raw_column(design, block, first).hi, with_lo
    )
    two_words |= read_table(
        &design.targets, 0, design.targets.n_columns, block, from_column(others, n - first),
        raw_column(design, block, n).hi, with_lo,
    )
    return two_words


cdef void read_weights(const Design* design, Block* block, bint needs_ones) noexcept nogil:
    """Put the weights, or else ones, in the root column."""
    cdef Py_ssize_t i, n = block.rows.count
    cdef vec lane, count = v_splat(n)
    block.n_rows = (n + LANES - 1) // LANES * LANES
    if design.weights.n_panels:
        read_table(&design.weights, 0, 1, block, Affine(NULL, NULL, NULL), block.root.hi, False)
    elif design.clock or needs_ones and block.n_ones != n:
        lane = lane_numbers()
        for i from 0 <= i < block.n_rows by LANES:
            pair_store(block.root, i, pair(v_if_less(lane, count, v_splat(1), v_zero()), v_zero()))
            lane = v_add(lane, v_splat(LANES))
        block.n_ones = n
    if design.clock:
        fade_root(design, block)


cdef inline void note_fault(Tally* tally, Fault fault, Py_ssize_t row, Py_ssize_t j) noexcept nogil:
    if not tally.fault:
        tally.fault, tally.row, tally.column = fault, row, j


cdef void note_faults(
    const Design* design, const Block* block, Py_ssize_t i, Tally* tally
) noexcept nogil:
    """Report what is wrong with row i, if anything. Its cells must be as the user gave them."""
    cdef Py_ssize_t n_inputs = design.inputs.n_columns, k = design.targets.n_columns
    cdef Py_ssize_t j, first_gap = -1, n_gaps = 0, row = row_at(&block.rows, i)
    cdef double cell, weight = block.root.hi[i] if design.weights.n_columns else 1
    for j in range(n_inputs + k + 1):
        cell = raw_column(design, block, j).hi[i]
        if isinf(cell):
            note_fault(tally, Fault.INFINITE, row, j)
        elif isnan(cell):
            first_gap = first_gap if n_gaps else j
            n_gaps += 1
    if weight < 0:
        note_fault(tally, Fault.NEGATIVE_WEIGHT, row, n_inputs + k)
    elif n_gaps and weight != 0:
        if not design.drop:
            note_fault(tally, Fault.MISSING, row, first_gap)
        elif first_gap >= n_inputs and n_gaps < k and weight > 0:
            note_fault(tally, Fault.UNEVEN_GAPS, row, first_gap)


cdef inline Prefetcher prefetcher_past_readers(
    const Design* design, const Block* block
) noexcept nogil:
    """Where the readers do the prefetching, the memory would idle while rows are screened. So
    each of the two sweeps fetches a third of the block that the readers will ask for next."""
    cdef Py_ssize_t start = block.rows.first - design.rows.first + 2 * block.lead
    return prefetcher_of(
        design, subspan(&design.rows, start, block.lead), 3 * block.n_rows // (STRIP * LANES)
    )


cdef Py_ssize_t screen(
    const Design* design, Block* block, bint is_mapped, bint with_lo, Tally* tally
) noexcept nogil:
    """Leave out the rows that do not count, and return how many remain. Without weights, this
    writes the whole of the root's high plane.

    A map keeps gaps as they are, but it can overflow, or spoil every row by its shift. So cells
    that are mapped cannot prove a fault. If they suggest one, the result is −1: read them again.
    """
    cdef Py_ssize_t i, n_rows = block.rows.count, k = design.targets.n_columns
    cdef Planes cells = offset(block.z, design.first_raw * block.pitch)
    cdef Prefetcher ahead = prefetcher_past_readers(design, block)
    cdef Sieve sieve = Sieve(
        cells.hi, design.inputs.n_columns + k, block.pitch, n_rows, NULL, block.root.hi
    )
    if design.weights.n_columns:
        sieve.weights, sieve.kept = block.root.hi, block.spare.hi
    cdef Py_ssize_t n_kept = judge_rows(sieve, &ahead)
    block.n_ones = 0
    if n_kept == block.n_rows:
        return n_kept

    cdef Py_ssize_t n_wanted = count_with_weight(sieve.weights, n_rows) if sieve.weights else n_rows
    if not is_mapped:
        for i in range(n_rows):
            if not sieve.kept[i]:
                note_faults(design, block, i, tally)
    elif not n_kept or n_wanted < 0:
        return -1
    elif n_kept < n_wanted and (
        not design.drop or k > 1 and has_uneven_gaps(sieve, design.p - design.first_raw, k)
    ):
        return -1
    if clear_rows(sieve, &ahead) and is_mapped:
        return -1
    if with_lo:
        sieve.cells = cells.lo
        clear_rows(sieve, &ahead)
    if sieve.weights:
        memcpy(block.root.hi, sieve.kept, block.n_rows * sizeof(double))
    tally.n_dropped += max(n_wanted - n_kept, 0)
    return n_kept


cdef inline const char* upcoming_cells(const Panels* table, const Block* block) noexcept nogil:
    if not (block.lead and table.n_panels):
        return <const char*>block.root.hi
    cdef Run run = run_at(table.panels, 0, &block.rows, 0)
    return first_cell(table.panels, &run) + block.lead * table.panels.row_stride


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
    cdef Affine identity = Affine(NULL, NULL, NULL)
    cdef bint with_lo = design.inputs.two_words or design.targets.two_words
    cdef Py_ssize_t i, j, n = design.inputs.n_columns + design.targets.n_columns
    cdef Planes column
    cdef vec x, weight, low, high
    cdef double[8] lows, highs
    read_weights(design, block, False)
    cdef bint two_words = read_cells(design, block, identity, identity, with_lo)
    tally.has_low_words |= two_words
    tally.n_obs += screen(design, block, False, two_words, tally)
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
