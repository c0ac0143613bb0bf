"""The passes that the ladder can ask for, and the choice of shift and scale."""

from libc.math cimport INFINITY, frexp, ldexp, sqrt
from libc.string cimport memset

from ..base cimport (
    MAX_LANES, Planes, add_gram, dd, dd_mul, dd_of, get, interrupted, offset, padded, put,
    two_product, two_sum,
)
from ..kernels.dispatch cimport kernels
from ..layout cimport TILE, Block, Cell, Panel, Tally, diagonal, gram_size, subspan
from .driver cimport PassKind, block_for, block_rows, is_wide, run


cdef void fold_gram(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil:
    cdef const Design* design = scan.design
    cdef Py_ssize_t j
    cdef const double* target
    kernels.fill(design, block, scan.kind == PassKind.EXTENDED, tally)
    if scan.kind == PassKind.PLAIN:
        kernels.gram(design, block, sums.hi)
    elif scan.kind == PassKind.EXTENDED:
        kernels.extended_gram(design, block, sums)
    else:
        add_gram(block.z.hi, block.n_rows, block.pitch, design.p, design.q, sums.hi)
        for j in range(design.p, design.q):
            target = block.z.hi + j * block.pitch
            kernels.dots(block, target, target, 1, sums.hi + diagonal(design.p, design.q, j))


cdef inline PassKind plain_kind(const Design* design) noexcept nogil:
    return PassKind.WIDE if is_wide(design) else PassKind.PLAIN


cdef Pass gram_pass(const Design* design, bint extended) noexcept nogil:
    """ZᵀZ."""
    cdef PassKind kind = PassKind.EXTENDED if extended else plain_kind(design)
    cdef double cost = (design.p + 8) * design.q * (3 if extended else 0.5)
    return Pass(design, fold_gram, NULL, kind, gram_size(design.p, design.q), cost)


cdef double gram_error(const Design* design) noexcept nogil:
    """The error to allow for in a float64 Gram entry, relative to its columns' norms. Rounding
    errors are taken to add up within a lane, as they do when rows repeat, and not to average out
    between blocks."""
    cdef Py_ssize_t chain = block_rows(design, PassKind.PLAIN) // kernels.lanes
    return 1.1e-16 * (32 if is_wide(design) else 4 + 0.2 * chain) + design.term_error


cdef void fold_gradient(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil:
    kernels.fill(scan.design, block, True, tally)
    kernels.subtract(
        block, <const Combination*>scan.context, offset(block.z, scan.design.p * block.pitch)
    )
    kernels.extended_gradient(scan.design, block, sums)


cdef Pass gradient_pass(const Design* design, const Combination* coef) noexcept nogil:
    """For each target, a padded row [Zᵀr, rᵀr] with r = y − Z·coef, in double-double."""
    cdef Py_ssize_t size = (design.q - design.p) * padded(design.p + 1)
    return Pass(design, fold_gradient, coef, PassKind.EXTENDED, size, 20.0 * size)


cdef struct Triple:
    const Combination* coef
    double* third  # the sums' last word


cdef inline void add_product(double* words, double a, double b) noexcept nogil:
    cdef dd product = two_product(a, b), first, second
    cdef int i
    for i in range(2):
        first = two_sum(words[0], product.lo if i else product.hi)
        second = two_sum(words[1], first.lo)
        words[0], words[1], words[2] = first.hi, second.hi, words[2] + second.lo


cdef void fold_triple(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil:
    cdef const Triple* triple = <const Triple*>scan.context
    cdef Py_ssize_t t, i, j, at, p = scan.design.p
    cdef Planes residuals = offset(block.z, p * block.pitch)
    cdef double[3] words
    cdef dd z, r
    kernels.fill(scan.design, block, True, tally)
    kernels.subtract(block, triple.coef, residuals)
    for t in range(scan.design.q - p):
        for j in range(p + 1):
            at = t * padded(p + 1) + j
            words[0], words[1], words[2] = sums.hi[at], sums.lo[at], triple.third[at]
            for i in range(block.rows.count):
                r = get(residuals, t * block.pitch + i)
                z = get(block.z, j * block.pitch + i) if j < p else r
                if scan.design.weights.n_columns:
                    r = dd_mul(r, dd_of(block.spare.hi[i]))
                add_product(words, z.hi, r.hi)
                add_product(words, z.hi, r.lo)
                add_product(words, z.lo, r.hi)
                words[2] += z.lo * r.lo
            sums.hi[at], sums.lo[at], triple.third[at] = words[0], words[1], words[2]


cdef void triple_gradient(
    Workspace* work, const Design* design, const Combination* coef, Sums* sums
) noexcept nogil:
    """The gradient pass with sums of three words. Rounding Z would cost κ² and rounding r costs
    only κ, so here the weights multiply r."""
    cdef Design unweighted = design[0]
    cdef Triple triple = Triple(coef, sums.carry)
    cdef Pass scan = gradient_pass(&unweighted, coef)
    cdef Py_ssize_t i
    cdef dd total
    unweighted.weights_apart = True
    scan.fold, scan.context, scan.kind = fold_triple, &triple, PassKind.SERIAL
    scan.cost *= 5
    memset(sums.values.lo, 0, scan.size * sizeof(double))
    memset(sums.carry, 0, scan.size * sizeof(double))
    run(work, &scan, sums)
    for i in range(scan.size):
        total = two_sum(sums.values.hi[i], sums.values.lo[i])
        put(sums.values, i, two_sum(total.hi, total.lo + sums.carry[i]))


cdef bint reads_in_place(const Design* design) noexcept nogil:
    """Whether the fused kernel applies, and beats packing, which it does not on a few columns."""
    cdef const Panel* panel = design.inputs.panels
    cdef Py_ssize_t j, size = 8 if panel.cell == Cell.FLOAT64 else 4
    if design.inputs.n_panels != 1 or design.n_mapped or design.screen or not panel.plain:
        return False
    for j in range(design.p):
        if design.scale[j] != 1:
            return False
    return panel.n_columns > 4 and size in (panel.row_stride, panel.column_stride)


cdef void fold_survey(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil:
    kernels.survey(scan.design, block, <const double*>scan.context, sums.hi, tally)


cdef Pass survey_pass(const Design* design, const double* origin) noexcept nogil:
    """The first fault, and −min and max of each input, target and weight, less any origin."""
    cdef Py_ssize_t n = design.inputs.n_columns + design.targets.n_columns + 1
    return Pass(design, fold_survey, origin, PassKind.PEAKS, 2 * n, 8.0 * n)


cdef Py_ssize_t first_shifted(const Design* design) noexcept nogil:
    """Only an intercept can absorb a shift, and derived terms are centred already."""
    return design.first_raw if design.intercept else design.q


cdef void first_levels(Workspace* work, Design* design) noexcept nogil:
    """Forget the levels. If threads will share them, take them from the first row that counts."""
    cdef Py_ssize_t j, first = 0
    cdef Tally ignored
    for j in range(design.p):
        design.levels[j] = INFINITY
    if work.n_threads == 1 or not design.p:
        return
    cdef Block block = block_for(work, design, PassKind.PLAIN, 0)
    memset(&ignored, 0, sizeof(Tally))
    while not ignored.n_obs and first < design.rows.count:
        block.rows = subspan(&design.rows, first, 4 * MAX_LANES)
        kernels.fill(design, &block, False, &ignored)
        first += block.rows.count
        if interrupted(&work.watch, 0, 100.0 * design.q):
            return


cdef void pilot(Workspace* work, Design* design, double* scratch) noexcept nogil:
    """Shift the columns by their means over evenly spaced rows. With 2p rows, the errors of all
    the means together barely couple the columns to the constant."""
    cdef Py_ssize_t j, m = design.rows.count, q = design.q
    cdef Tally ignored
    memset(design.shift, 0, q * sizeof(double))
    if design.levels:
        first_levels(work, design)
    if not design.intercept or m == 0:
        return
    cdef Block block = block_for(work, design, plain_kind(design), 0)
    block.rows = design.rows
    if m > 128:
        block.rows.count = min(m, padded(max(16, 2 * design.p)), block.pitch - MAX_LANES)
        block.rows.step *= m // block.rows.count
    else:  # so few rows are quickest read in order, and the first are never far from the mean
        block.rows.count = min(m, padded(design.p + 3), block.pitch - MAX_LANES)
    memset(&ignored, 0, sizeof(Tally))
    memset(scratch, 0, (q + TILE) * sizeof(double))
    kernels.fill(design, &block, False, &ignored)
    kernels.dots(&block, block.root.hi, block.z.hi, q, scratch)
    if scratch[0] > 0:
        for j in range(first_shifted(design), q):
            design.shift[j] = scratch[j] / scratch[0]


cdef double unit_scale(double size) noexcept nogil:
    """The power of two that brings `size` into [½, 1), or as near as float64 allows."""
    cdef int exponent = 0
    if size > 0:
        frexp(size, &exponent)
    return ldexp(1, min(max(-exponent, -1022), 1022))


cdef void rescale(Design* design, const double* peaks) noexcept nogil:
    """Scale the columns and the weights to about 1, from a survey."""
    cdef Py_ssize_t j, n = design.inputs.n_columns + design.targets.n_columns
    for j in range(design.n_mapped, n):
        design.scale[design.q - n + j] = unit_scale(max(peaks[2 * j], peaks[2 * j + 1]))
    if design.weights.n_columns and peaks[2 * n + 1] > 0:
        design.root_scale = unit_scale(sqrt(peaks[2 * n + 1]))
