"""The passes that the ladder can ask for."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from ..base cimport (
    MAX_LANES, PATCH_ROWS, Planes, dd, dd_mul, dd_of, get, offset, padded, put, two_product,
    two_sum,
)
from ..kernels.dispatch cimport kernels
from ..layout cimport Cell, Panel, Tally, diagonal, gram_size
from .driver cimport PassKind, block_rows, is_tiled, run

cdef int BLAS_CHAIN = 140  # what `gram_error` allows for dsyrk, which sums as it likes
cdef double UNDERFLOWED = 1e-300  # not 0, but out of the ladder's range, so it asks for a survey


cdef void mark_underflow(const Design* design, const Block* block, double* gram) noexcept nogil:
    """Leave a sum of squares at 0 only for a column of zeros, which then needs no other pass."""
    cdef Py_ssize_t i, j
    cdef uint64_t bits, cell
    for j in range(0 if design.rescaled else design.q):
        if not gram[diagonal(design.p, design.q, j)]:
            bits = 0
            for i in range(block.n_rows):
                memcpy(&cell, block.z.hi + j * block.pitch + i, sizeof(double))
                bits |= cell
            gram[diagonal(design.p, design.q, j)] = UNDERFLOWED if bits << 1 else 0


cdef void fold_gram(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil:
    cdef const Design* design = scan.design
    kernels.fill(design, block, scan.kind == PassKind.EXTENDED, tally)
    if scan.kind == PassKind.PLAIN:
        kernels.gram(design, block, sums.hi)
    else:
        kernels.extended_gram(design, block, sums)
    mark_underflow(design, block, sums.hi)


cdef Pass gram_pass(const Design* design, bint extended) noexcept nogil:
    """ZᵀZ."""
    cdef PassKind kind = PassKind.EXTENDED if extended else PassKind.PLAIN
    cdef double cost = (design.p + 8) * design.q * (3 if extended else 0.5)
    return Pass(design, fold_gram, NULL, kind, gram_size(design.p, design.q), cost)


cdef double gram_error(const Design* design) noexcept nogil:
    """The error to allow for in a float64 Gram entry, relative to its columns' norms. Rounding
    errors are taken to add up within a lane, as they do when rows repeat, and not to average out
    between blocks."""
    cdef Py_ssize_t chain = block_rows(design, PassKind.PLAIN) // kernels.lanes
    if is_tiled(design):
        chain = PATCH_ROWS // kernels.lanes if kernels.lanes > 2 else BLAS_CHAIN
    return 1.1e-16 * (4 + 0.2 * chain) + design.term_error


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


cdef void fold_quick(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil:
    kernels.fill(scan.design, block, False, tally)
    kernels.quick_gradient(scan.design, block, <const Residual*>scan.context, sums)


cdef Pass quick_pass(
    const Design* unshifted, const Residual* residuals, Py_ssize_t n
) noexcept nogil:
    """The same for n residuals, on a design with no shift and its weights apart."""
    cdef Py_ssize_t size = n * padded(unshifted.p + 1) + MAX_LANES
    cdef double cost = (n * unshifted.p + 8) * unshifted.q * 0.5
    return Pass(unshifted, fold_quick, residuals, PassKind.MIXED, size, cost)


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
    if design.inputs.effects:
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
