"""The float64 Gram pass, with rounding errors that cancel whatever the data.

When rows repeat, so do their rounding errors, and an honest bound must let them add up. Here each
block is multiplied by its own pseudo-random s in [1, 2), and its sums are divided by s² as they
join double-double totals. The blocks' errors are then independent, so n like blocks have 1/√n of
the relative error of one. The fill multiplies by a scale in any case, so this costs little.

Two errors have no random sign. A product may be too faint to change its running sum, so a row of
each block is sampled to find how much of a column lies among such cells. And if s · (x − shift) has
few bits, as it would for whole numbers, products round by the last bits of s², which are not evenly
spread. So s has 53 bits if nothing is shifted, and otherwise each shift must bring bits of its own.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, frexp, isfinite, isnan, ldexp, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from ..base cimport (
    DITHERED_BLOCKS, DITHERED_COLUMNS, LONG_ROW_CELLS, MAX_LANES, Planes, offset, padded,
)
from ..kernels.dispatch cimport kernels
from ..layout cimport Block, Tally, diagonal, gram_rows, gram_size
from .driver cimport PassKind, block_rows
from .passes cimport gram_pass, mark_underflow

cdef enum:
    GAIN_BITS = 21  # in s, which leaves 32 for a shift if their product is to be exact

# In deviations: a jitter too small to matter to κ, whose bits look random; and the range of a
# shift's bits that makes x − shift long.
cdef double JITTER = 6.180339887e-5, COARSEST_BIT = 2.0**-12, FAINTEST_SHIFT = 2.0**-30
cdef double FAINT = 1e-13  # a cell's square, as a share of its block's sum
cdef double FAINT_COST = 2  # times a block's usual error, if every faint product is lost whole
cdef double LEAST_SHARE = 0.004  # of one block's error: rounding is unbiased only to about this


cdef double shortened(double shift) noexcept nogil:
    """Rounded to 53 − GAIN_BITS bits, by Veltkamp's splitting."""
    cdef double spread = shift * ((1 << GAIN_BITS) + 1)
    return spread - (spread - shift) if isfinite(spread) else shift


cdef double jittered(double mean, double deviation) noexcept nogil:
    return shortened(mean + JITTER * deviation)


cdef bint suits_the_dither(double shift, double variance) noexcept nogil:
    cdef double deviation = sqrt(variance)
    cdef int exponent
    cdef int64_t bits = <int64_t>ldexp(frexp(shift, &exponent), 53)
    return (
        shift == shortened(shift) and fabs(shift) > FAINTEST_SHIFT * deviation
        and ldexp(bits & -bits, exponent - 53) < COARSEST_BIT * deviation
    )


cdef bint can_dither(const Design* design) noexcept nogil:
    """s · x − s · shift must be rounded once, which takes a fused multiply-add; and derived terms
    bring rounding of their own."""
    return (
        kernels.lanes > 2 and not design.n_mapped
        and 0 < design.p < design.q <= DITHERED_COLUMNS
        and design.rows.count >= DITHERED_BLOCKS * block_rows(design, PassKind.MIXED)
    )


cdef inline uint64_t scrambled(uint64_t n) noexcept nogil:
    """SplitMix64 (Steele, Lea and Flood, 2014)."""
    n = (n + 1) * 0x9E3779B97F4A7C15ULL
    n = (n ^ (n >> 30)) * 0xBF58476D1CE4E5B9ULL
    n = (n ^ (n >> 27)) * 0x94D049BB133111EBULL
    return n ^ (n >> 31)


cdef inline void multiply(double* cells, Py_ssize_t n, double gain) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        cells[i] *= gain


cdef void fold_dithered(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil:
    """After the Gram matrix come two sums over the blocks, of d² and of d where the sampled cell
    is faint, for each column's sum of squares d."""
    cdef Design design = scan.design[0]
    cdef const double* is_early = <const double*>scan.context
    cdef Py_ssize_t j, first, p = design.p, q = design.q, size = gram_size(p, q)
    cdef uint64_t draw = scrambled(block.rows.first - design.rows.first)
    cdef uint64_t fraction = draw >> 12 & (~0ULL << (53 - GAIN_BITS if design.intercept else 0))
    cdef double gain = 1 + <int64_t>fraction * DBL_EPSILON
    cdef double square, cell, undo = 1 / (gain * gain)
    cdef const double* sampled = block.z.hi + ((draw & 0xFFF) * block.rows.count >> 12)
    cdef double* own = block.z.lo + block.pitch  # the low plane is free once the block is filled
    cdef bint has_ones = design.intercept and not design.weights.n_columns
    design.scale, design.shift = block.norms, block.norms + q
    for j in range(q):
        cell = gain if is_early[j] else 1
        design.scale[j], design.shift[j] = cell * scan.design.scale[j], cell * scan.design.shift[j]
    kernels.fill(&design, block, False, tally)
    for j in range(has_ones, q):
        if not is_early[j]:
            multiply(block.z.hi + j * block.pitch, block.n_rows, gain)
    memset(own, 0, size * sizeof(double))
    kernels.gram(&design, block, own)
    mark_underflow(&design, block, own)
    if has_ones:  # they stay for the next block
        multiply(own, q, gain)
        own[0] *= gain
    if q < LONG_ROW_CELLS:
        kernels.add_multiple(sums, undo, own, size)
    else:  # skip the lower triangle
        for j in range(gram_rows(p, q)):
            first = max(j * q + j & -MAX_LANES, padded(j * q))
            kernels.add_multiple(
                offset(sums, first), undo, own + first, padded((j + 1) * q) - first
            )
    for j in range(q):
        square, cell = undo * own[diagonal(p, q, j)], sampled[j * block.pitch]
        sums.hi[size + j] += square * square
        sums.hi[size + q + j] += square if 0 < cell * cell < FAINT * square else 0


cdef Pass dithered_pass(const Design* design, double* is_early) noexcept nogil:
    """`is_early` gets which columns the fill may multiply. The others are multiplied after it:
    those with a long shift, and those that it must see as they are, in case they are constant."""
    cdef Pass scan = gram_pass(design, False)
    cdef Py_ssize_t j
    for j in range(design.q):
        is_early[j] = j >= design.intercept and design.shift[j] == shortened(design.shift[j])
        if design.levels and j < design.p and not isnan(design.levels[j]):
            is_early[j] = False
    scan.fold, scan.context, scan.kind = fold_dithered, is_early, PassKind.MIXED
    scan.size += padded(2 * design.q)
    return scan


cdef void dithered_errors(
    const Design* design, const double* sums, double least, double* roots
) noexcept nogil:
    """The error to allow for in entry (i, j) of that pass's double-double sums, relative to their
    columns' norms, is roots[i] · roots[j]. `least` is added to each."""
    cdef Py_ssize_t j, p = design.p, q = design.q, size = gram_size(p, q)
    cdef double square, faint = 0
    # At worst a lane opens with a large product, and each of the rest is rounded alike against it.
    cdef double error = 1.1e-16 * (2 + 0.45 * (block_rows(design, PassKind.MIXED) // kernels.lanes))
    for j in range(q):
        square, roots[j] = sums[diagonal(p, q, j)], 0
        if square:
            roots[j], faint = sqrt(sums[size + j]) / square, max(faint, sums[size + q + j] / square)
            if j and design.intercept and not suits_the_dither(design.shift[j], square / sums[0]):
                roots[j] = 1
    for j in range(q):
        roots[j] = sqrt(error * (max(roots[j], LEAST_SHARE) + FAINT_COST * faint) + least)
