"""Rows in the orthonormal basis Z · R⁻¹: their leverage, and the middle of a sandwich."""

import numpy as np

cimport numpy as cnp
from libc.string cimport memset

from ..base cimport Planes, dd, dd_mul, dd_of, dd_sub, get
from ..base.arrays cimport cells, doubles
from ..kernels.dispatch cimport kernels
from ..layout cimport Block, Design, Scoring, Tally, gram_size
from ..rows.columns cimport Columns, Rows
from ..rows.driver cimport Pass, PassKind, Sums, run_once
from ..solve.solution cimport Solution
from .rowwise cimport Job, combination, design_at, emit, new_job, residuals_of, tabulate

cnp.import_array()

cdef double HIGH = 0.99  # a leverage from which 1 − h, in float64, has lost two digits
HIGH_LEVERAGE = HIGH


cdef void fold_lengths(const Pass* scan, Block* block, Planes probe, Tally* tally) noexcept nogil:
    cdef const Job* job = <const Job*>scan.context
    cdef double* lengths = block.spare.hi + job.factor.n_outputs * block.pitch
    kernels.fill(scan.design, block, False, tally)
    kernels.combine(scan.design, block, &job.factor, block.spare.hi)
    kernels.square_rows(block, block.spare.hi, job.factor.n_outputs, lengths)
    emit(job, block, lengths, probe.hi)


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
    cdef double* fitted = block.spare.hi + block.pitch
    cdef Scoring scoring = Scoring(
        block.z.hi, p, block.z.hi + p * block.pitch, NULL, job.power, HIGH, block.spare.hi, NULL
    )
    if scan.kind == PassKind.EXTENDED:
        residuals_of(scan, block, tally)
    else:
        kernels.fill(scan.design, block, False, tally)
    cdef Block part = block[0]
    part.upcoming.count = 0
    if scan.kind != PassKind.EXTENDED:
        kernels.combine(scan.design, &part, &job.coef, fitted)
    kernels.combine(scan.design, block, &job.factor, block.z.hi)
    block.n_ones, square.q = 0, p
    for t in range(k):  # the last target may overwrite Q
        part.z.hi = scoring.out = fitted + k * block.pitch if t < k - 1 else block.z.hi
        if scan.kind != PassKind.EXTENDED:
            scoring.fitted = fitted + t * block.pitch
        if kernels.score_rows(block, &scoring):
            for i in range(block.rows.count):
                job.high[block.rows.first + i] = scoring.leverages[i] > HIGH
        kernels.gram(&square, &part, sums.hi + t * gram_size(p, p))
        scoring.y += block.pitch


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
        &design, fold_meat, &job, kind, k * size, k * p * (p + 4.0)
    )
    total.values = Planes(cells(sums), cells(sums) + k * size)
    total.carry = cells(sums) + 2 * k * size
    run_once(&scan, &total, 1 + k + (p if k > 1 else 0))
    upper = np.triu(sums[0, :, :p * p].reshape(k, p, p))
    return upper + np.triu(upper, 1).transpose(0, 2, 1), high.nonzero()[0]
