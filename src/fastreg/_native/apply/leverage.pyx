"""Rows in the orthonormal basis Z · R⁻¹: their leverage, and the middle of a sandwich."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.string cimport memset

from ..base cimport Planes, dd, dd_mul, dd_of, dd_sub, get
from ..base.arrays cimport cells, doubles
from ..kernels.dispatch cimport kernels
from ..layout cimport Block, Combination, Design, Tally, gram_size
from ..rows.columns cimport Columns, Rows
from ..rows.driver cimport Pass, PassKind, Sums, run_once
from ..solve.solution cimport Solution
from .rowwise cimport Job, combination, design_at, emit, new_job, residuals_of, tabulate

cnp.import_array()

cdef double HIGH = 0.99  # a leverage from which 1 − h, in float64, has lost two digits
HIGH_LEVERAGE = HIGH


cdef double* lengths_of(const Pass* scan, Block* block) noexcept nogil:
    """Put Z · factor in the spare columns, and after them each row's squared length."""
    cdef const Combination* factor = &(<const Job*>scan.context).factor
    cdef double* lengths = block.spare.hi + factor.n_outputs * block.pitch
    kernels.combine(scan.design, block, factor, block.spare.hi)
    kernels.square_rows(block, block.spare.hi, factor.n_outputs, lengths)
    return lengths


cdef void fold_lengths(const Pass* scan, Block* block, Planes probe, Tally* tally) noexcept nogil:
    kernels.fill(scan.design, block, False, tally)
    emit(<const Job*>scan.context, block, lengths_of(scan, block), probe.hi)


cdef void fold_slacks(const Pass* scan, Block* block, Planes probe, Tally* tally) noexcept nogil:
    cdef const Job* job = <const Job*>scan.context
    cdef Py_ssize_t i, j, size = job.factor.n_outputs * block.pitch * sizeof(double)
    cdef dd slack, entry
    cdef double* out
    kernels.fill(scan.design, block, True, tally)
    memset(block.spare.hi, 0, size)
    memset(block.spare.lo, 0, size)
    kernels.subtract(block, &job.factor, block.spare)
    for i in range(block.rows.count):
        slack, out = dd_of(1), job.out + (block.rows.first + i) * job.n_outputs
        for j in range(job.factor.n_outputs):
            entry = get(block.spare, j * block.pitch + i)
            slack = dd_sub(slack, dd_mul(entry, entry))
            out[j + 1] = -entry.hi
        out[0] = slack.hi


cdef void fold_meat(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil:
    """For each target, Σ qqᵀ r² / (1 − h)^power, with q a row of Z · factor and h = ‖q‖². Rows
    of high leverage are marked and left out."""
    cdef const Job* job = <const Job*>scan.context
    cdef Design square = scan.design[0]
    cdef Py_ssize_t i, t, p = square.p, k = square.q - p
    cdef double* residuals = block.spare.hi + (2 * p + 1) * block.pitch
    cdef Block quiet = block[0]
    if scan.kind == PassKind.EXTENDED:
        residuals = residuals_of(scan, block, tally).hi
    else:
        kernels.fill(scan.design, block, False, tally)
        quiet.n_rows, quiet.upcoming.count = block.n_rows, 0
        kernels.combine(scan.design, &quiet, &job.coef, residuals)
        for t in range(k):
            for i in range(t * block.pitch, t * block.pitch + block.n_rows):
                residuals[i] = block.z.hi[p * block.pitch + i] - residuals[i]
    cdef double* slack = lengths_of(scan, block)
    cdef Block scaled = block[0]
    square.q, scaled.z.hi, scaled.upcoming.count = p, slack + block.pitch, 0
    for i in range(block.n_rows):
        if slack[i] > HIGH:
            job.high[block.rows.first + i], slack[i] = True, -INFINITY
        elif not job.power:
            slack[i] = 0
    for i in range(block.n_rows):
        slack[i] = 1 / (1 - slack[i])
    for i in range(block.n_rows if job.power == 1 else 0):
        slack[i] = sqrt(slack[i])
    for t in range(k):
        for i in range(block.n_rows):
            residuals[i] *= slack[i]
        kernels.scale_rows(block, block.spare.hi, p, residuals, scaled.z.hi)
        kernels.gram(&square, &scaled, sums.hi + t * gram_size(p, p))
        residuals += block.pitch


def leverage(Solution solution not None, Columns inputs not None, factor=None):
    """‖R⁻ᵀz‖² for each row z whose scaled weight is 1; or ‖factor · z‖²."""
    cdef Rows rows = Rows(inputs, None, None, True)
    cdef Design design = design_at(solution, rows)
    cdef cnp.ndarray values = doubles(solution.inverse if factor is None else factor)
    cdef Job job = new_job(1)
    job.factor = combination(values, factor is None)
    return tabulate(rows, &design, fold_lengths, PassKind.PLAIN, job, len(values) + 1)[:, 0]


def slacks(Solution solution not None, Rows rows not None):
    """1 − ‖q‖² and q = R⁻ᵀz for each weighted row z, from an extended factor."""
    cdef Design design = design_at(solution, rows)
    cdef cnp.ndarray inverse = solution.exact_inverse
    cdef Job job = new_job(design.p + 1)
    job.factor = combination(inverse, False)
    table = tabulate(rows, &design, fold_slacks, PassKind.EXTENDED, job, design.p)
    return table[:, 0], table[:, 1:]


def meat(Solution solution not None, Rows rows not None, int power, bint extended):
    """The middle of each target's sandwich; and the rows of high leverage, which it leaves out.
    `extended` is the precision of the residuals."""
    cdef Design design = design_at(solution, rows)
    cdef Sums total
    cdef Job job = new_job(solution.n_targets)
    cdef Py_ssize_t p = design.p, k = job.n_outputs, size = gram_size(p, p)
    cdef cnp.ndarray sums = np.empty((3, k, size)), high = np.zeros(design.rows.count, bool)
    design.screen = design.drop or rows.weights is not None
    job.coef, job.factor = solution.estimate.coef, combination(solution.inverse, True)
    job.high, job.power = high.data, power
    cdef PassKind kind = PassKind.EXTENDED if extended else PassKind.PLAIN
    cdef Pass scan = Pass(
        &design, fold_meat, &job, kind, k * size, (k + 1.0) * p * (p + 20)
    )
    total.values = Planes(cells(sums), cells(sums) + k * size)
    total.carry = cells(sums) + 2 * k * size
    run_once(&scan, &total, 2 * p + 1 + k)
    upper = np.triu(sums[0, :, :p * p].reshape(k, p, p))
    return upper + np.triu(upper, 1).transpose(0, 2, 1), high.nonzero()[0]
