"""ZᵀZ in double-double, for rows of few non-zeros, at a cost that does not grow with their length.

The block's columns are summed as usual. Each non-zero adds a multiple of the block's row to its own
column's sums, and each pair of them adds to one entry. Threads share the rows in stripes.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..base cimport (
    MAX_LANES, MOST_STRIPES, Arena, Planes, Watch, arena_at, clear, dd, dd_mul, dd_of, get,
    interrupted, padded, run_tasks, take, take_planes,
)
from ..kernels.dispatch cimport kernels
from ..layout cimport (
    Bins, Block, Entries, Fault, Span, Tally, add_words, gram_size, packed, subspan, symmetric,
    upper,
)
from .driver cimport PassKind, block_for, block_rows, clear_sums, merge_tally, reserve_workspace
from .passes cimport mark_underflow
from .split cimport frame_dense, list_entries, reserve_entries, split_columns
from .stripes cimport add_to, count_stripes, stripe_of

cnp.import_array()


# The sum of two columns' products: a count of those that are 1, and three words for the rest.
cdef struct Pair:
    Py_ssize_t count
    double hi
    double lo
    double carry


cdef struct Stripe:
    Workspace work
    Entries entries
    Planes rows  # the block's, transposed
    Planes part
    Sums dense
    Bins across  # scattered × dense
    Pair* pairs  # scattered × scattered: a triangle, which is 0 between passes


cdef struct Job:
    const Scatter* scatter
    const Design* design
    Design dense
    Watch* watch
    Tally tallies[MOST_STRIPES]
    bint needs_survey


cdef Stripe reserve(Arena* arena, const Split* split) noexcept nogil:
    cdef const Design* dense = &split.dense
    cdef Py_ssize_t size = gram_size(dense.p, dense.q), width = padded(dense.q)
    cdef Py_ssize_t n = split.n_scattered, n_rows = block_rows(dense, PassKind.EXTENDED)
    cdef Stripe stripe
    stripe.pairs = <Pair*>take(arena, 4 * packed(0, n))
    stripe.across = Bins(take_planes(arena, n * width), NULL, width, width)
    stripe.across.carry, stripe.dense.carry = take(arena, n * width), take(arena, size)
    stripe.dense.values, stripe.part = take_planes(arena, size), take_planes(arena, size)
    stripe.rows = take_planes(arena, n_rows * width)
    stripe.entries = reserve_entries(arena, n_rows, n_rows * split.most_entries + 1)
    reserve_workspace(&stripe.work, arena, dense, 1, 0, 1)
    return stripe


cdef inline Stripe stripe_at(const Scatter* scatter, Py_ssize_t index) noexcept nogil:
    cdef Arena arena = Arena(scatter.memory + index * scatter.stripe_size, 0)
    return reserve(&arena, &scatter.split)


cdef object plan_scatter(Scatter* scatter, Design* design):
    """If the design suits it, give that slots, and return the owner of the memory."""
    owner = split_columns(&scatter.split, design, True)
    if owner is None:
        return None
    cdef Arena arena = Arena(NULL, 0)
    reserve(&arena, &scatter.split)
    scatter.n_stripes = count_stripes(design.rows.count, 4 * arena.used)
    scatter.stripe_size, design.slots = arena.used, scatter.split.slots
    cdef Py_ssize_t n = padded(scatter.split.dense.inputs.n_columns + design.q - design.p + 1)
    cdef cnp.ndarray memory = np.zeros(scatter.n_stripes * arena.used + 4 * n + MAX_LANES)
    arena = arena_at(memory.data)
    scatter.split.dense.scale, scatter.split.dense.shift = take(&arena, n), take(&arena, n)
    scatter.split.dense.epsilons, scatter.split.dense.levels = take(&arena, n), take(&arena, n)
    scatter.memory = take(&arena, 0)
    return owner, memory


cdef void add_pairs(const Entries* given, Pair* pairs) noexcept nogil:
    """A column that a row repeats meets itself both ways."""
    cdef Entries entries = given[0]
    cdef Py_ssize_t i, a, b, n_ways, column
    cdef Pair* pair
    cdef dd product
    for i in range(entries.n_rows):
        for a in range(entries.starts[i], entries.starts[i + 1]):
            column = entries.columns[a]
            for b in range(entries.starts[i], a + 1):
                pair = pairs + packed(column, entries.columns[b])
                n_ways = 1 + (column == entries.columns[b] and a != b)
                if entries.are_ones:
                    pair.count += n_ways
                else:
                    product = dd_mul(get(entries.values, a), get(entries.values, b))
                    product = dd(n_ways * product.hi, n_ways * product.lo)
                    add_words(&pair.hi, &pair.lo, &pair.carry, product)


cdef void sum_stripe(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef const Split* split = &job.scatter.split
    cdef const Design* dense = &job.dense
    cdef Stripe stripe = stripe_at(job.scatter, index)
    cdef Block block = block_for(&stripe.work, dense, PassKind.EXTENDED, 0)
    cdef Py_ssize_t first, size = gram_size(dense.p, dense.q), height = block.pitch - MAX_LANES
    cdef Span rows = stripe_of(&dense.rows, index, job.scatter.n_stripes)
    cdef Tally tally
    memset(&tally, 0, sizeof(Tally))
    clear(stripe.across.sums, split.n_scattered * stripe.across.pitch)
    memset(stripe.across.carry, 0, split.n_scattered * stripe.across.pitch * sizeof(double))
    clear_sums(&stripe.dense, size)
    for first from 0 <= first < rows.count by height:
        block.rows = subspan(&rows, first, height)
        block.upcoming = subspan(&rows, first + height, height)
        kernels.fill(dense, &block, True, &tally)
        clear(stripe.part, size)
        kernels.extended_gram(dense, &block, stripe.part)
        mark_underflow(dense, &block, stripe.part.hi)
        kernels.accumulate(stripe.dense.values, stripe.dense.carry, stripe.part, size)
        if not list_entries(split, job.design, &block, &stripe.entries):
            job.needs_survey = True
        kernels.transpose_block(&block, dense.q, stripe.rows, stripe.across.pitch)
        kernels.scatter_rows(&stripe.entries, stripe.rows, stripe.across.pitch, &stripe.across)
        add_pairs(&stripe.entries, stripe.pairs)
        if interrupted(job.watch, thread, 4.0 * height * (dense.q + 4 * split.most_entries) ** 2):
            break
    job.tallies[index] = tally


cdef void add_stripe(
    const Split* split, const Design* design, Stripe stripe, Sums* total
) noexcept nogil:
    cdef const int32_t* dense = split.columns
    cdef const int32_t* scattered = dense + split.dense.q
    cdef Py_ssize_t i, j, at, q = design.q, n = split.dense.q
    cdef Pair* pair = stripe.pairs
    for i in range(n):
        for j in range(i, n if i < split.dense.p else i + 1):
            at = upper(split.dense.p, n, i, j)
            add_to(
                total, upper(design.p, q, dense[i], dense[j]), get(stripe.dense.values, at),
                stripe.dense.carry[at],
            )
    for i in range(split.n_scattered):
        for j in range(n):
            at = i * stripe.across.pitch + j
            add_to(
                total, symmetric(q, scattered[i], dense[j]), get(stripe.across.sums, at),
                stripe.across.carry[at],
            )
        for j in range(i + 1):
            if pair.count or pair.hi or pair.lo or pair.carry:
                at = scattered[j] * q + scattered[i]
                add_to(total, at, dd(pair.hi, pair.lo), pair.carry)
                add_to(total, at, dd_of(pair.count), 0)
                pair[0] = Pair(0, 0, 0, 0)
            pair += 1


cdef void scattered_gram(
    const Scatter* scatter, Workspace* work, const Design* design, Sums* sums
) noexcept nogil:
    """A fault only spoils the sums, for a survey of all the columns to name."""
    cdef const Split* split = &scatter.split
    cdef Py_ssize_t j, column, n_probes = split.dense.n_mapped, first = design.intercept
    cdef Job job
    job.scatter, job.design, job.dense = scatter, design, split.dense
    job.watch, job.needs_survey = &work.watch, False
    frame_dense(&job.dense, split, design)
    memset(job.dense.epsilons, 0, job.dense.inputs.n_columns * sizeof(double))
    job.dense.levels = job.dense.levels if design.levels else NULL
    for j in range(job.dense.p if design.levels else 0):
        job.dense.levels[j] = design.levels[split.columns[j]]
    run_tasks(sum_stripe, &job, scatter.n_stripes, work.n_threads)

    clear_sums(sums, gram_size(design.p, design.q))
    for j in range(scatter.n_stripes):
        add_stripe(split, design, stripe_at(scatter, j), sums)
        merge_tally(&sums.tally, &job.tallies[j])
    for column in range(first, design.p):
        j = split.slots[column]
        if j >= 0:
            design.epsilons[column - first] = job.dense.epsilons[n_probes + j - first]
        if design.levels:
            design.levels[column] = job.dense.levels[j] if j >= 0 else NAN
    if job.needs_survey or sums.tally.fault:
        sums.values.hi[0], sums.tally.fault = NAN, Fault.NO_FAULT
