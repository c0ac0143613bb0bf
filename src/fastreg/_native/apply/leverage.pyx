"""Rows in the orthonormal basis Z · R⁻¹: their leverage, and the middle of a sandwich."""

import numpy as np

cimport numpy as cnp

from ..base cimport L2_CELLS, Planes, clear, dd, dd_mul, dd_of, dd_sub, get, offset
from ..base.arrays cimport doubles, is_finite
from ..kernels.dispatch cimport kernels
from ..layout cimport Block, Design, Scoring, Tally, gram_size
from ..rows.columns cimport Columns, Rows
from ..rows.driver cimport Pass, PassKind, sums_of
from ..rows.queues cimport is_spline
from ..solve.solution cimport Solution, design_at
from .by_spans cimport tabulate_by_spans
from .rowwise cimport Job, combination, emit, new_job, residuals_of, tabulate

from ..base.blas import locked

cnp.import_array()

HIGH_LEVERAGE = 0.99  # from which 1 − h, in float64, has lost two digits
cdef Py_ssize_t SPAN_FACTOR_ROWS = 2000  # that repay a QR for each of a spline's spans


cdef struct Meat:
    int power
    double highest
    char* high  # whether each row's leverage is over that, then whether any is


cdef void fold_lengths(const Pass* scan, Block* block, Planes probe, Tally* tally) noexcept nogil:
    cdef const Job* job = <const Job*>scan.context
    cdef double* lengths = block.spare.hi + job.factor.n_outputs * block.pitch
    kernels.fill(scan.design, block, scan.kind == PassKind.EXTENDED, tally)
    kernels.combine(scan.design, block, &job.factor, block.spare.hi)
    kernels.square_rows(block, block.spare.hi, job.factor.n_outputs, lengths)
    emit(job, block, lengths, probe.hi)


cdef void fold_slacks(const Pass* scan, Block* block, Planes probe, Tally* tally) noexcept nogil:
    cdef const Job* job = <const Job*>scan.context
    cdef Py_ssize_t i, j, p = scan.design.p
    cdef Planes moves = offset(block.spare, p * block.pitch)
    cdef dd slack, entry, move, first
    cdef double* out
    kernels.fill(scan.design, block, True, tally)
    clear(block.spare, 2 * p * block.pitch)
    kernels.subtract(block, &job.factor, block.spare)
    cdef Block minus_q = block[0]
    minus_q.z = block.spare
    kernels.subtract(&minus_q, &job.coef, moves)
    for i in range(block.rows.count if p else 0):
        slack, first, out = dd_of(1), get(moves, i), job.out + (block.rows.first + i) * (2 * p + 1)
        for j in range(p):
            entry, move = get(block.spare, j * block.pitch + i), get(moves, j * block.pitch + i)
            slack = dd_sub(slack, dd_mul(entry, entry))
            first = dd_sub(first, dd_mul(move, dd_of(scan.design.shift[j])))
            out[1 + j], out[1 + p + j] = -entry.hi, move.hi
        out[0], out[1 + p] = slack.hi, first.hi


cdef void fold_meat(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil:
    """For each target, Σ qqᵀ r² / (1 − h)^power, with q a row of Z · factor and h = ‖q‖². Rows
    of high leverage are marked and left out."""
    cdef const Job* job = <const Job*>scan.context
    cdef const Meat* own = <const Meat*>job.extra
    cdef Design square = scan.design[0]
    cdef Py_ssize_t i, t, p = square.p, k = square.q - p
    cdef double* fitted = block.spare.hi + block.pitch
    cdef Scoring scoring = Scoring(
        block.z.hi, p, block.z.hi + p * block.pitch, NULL, own.power, own.highest, block.spare.hi,
        NULL,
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
    block.n_ones, square.q, part.upcoming = 0, p, block.upcoming
    for t in range(k):  # the last target may overwrite Q
        part.z.hi = scoring.out = fitted + k * block.pitch if t < k - 1 else block.z.hi
        if scan.kind != PassKind.EXTENDED:
            scoring.fitted = fitted + t * block.pitch
        if kernels.score_rows(block, &scoring):
            own.high[square.rows.count] = True
            for i in range(block.rows.count):
                own.high[block.rows.first + i] = scoring.leverages[i] > own.highest
        kernels.gram(&square, &part, sums.hi + t * gram_size(p, p))
        scoring.y, part.upcoming.count = scoring.y + block.pitch, 0


cdef cnp.ndarray span_factors(factor, Py_ssize_t width):
    """For each run of so many columns, a triangle that gives every vector the same length."""
    runs = np.lib.stride_tricks.sliding_window_view(factor, width, axis=1).swapaxes(0, 1)
    batches = np.array_split(runs, runs.size // L2_CELLS + 1)  # QR copies its argument
    return doubles(np.concatenate([locked(np.linalg.qr, batch, "r") for batch in batches]))


def leverage(Solution solution not None, Columns inputs not None, factor=None):
    """‖R⁻ᵀz‖² for each row z whose scaled weight is 1; or ‖factor · z‖²."""
    cdef Rows rows = Rows(inputs, None, None, True)
    cdef Design design = design_at(solution, rows)
    cdef cnp.ndarray values = doubles(solution.inverse if factor is None else factor)
    cdef Job job = new_job(1)
    if is_spline(&design) and design.rows.count > SPAN_FACTOR_ROWS and is_finite(values):
        values = span_factors(values, design.terms.grandparent + 1)
        job.factor = combination(values[0], False)
        return tabulate_by_spans(rows, &design, fold_lengths, job, values.shape[1] + 1)[:, 0]
    job.factor = combination(values, factor is None)
    return tabulate(rows, &design, fold_lengths, PassKind.PLAIN, job, len(values) + 1)[:, 0]


def slacks(Solution solution not None, Rows rows not None):
    """For each weighted row z, from an extended factor: 1 − ‖q‖²; q = R⁻ᵀz; and R⁻¹q, how far its
    target moves the coefficients of the unshifted columns."""
    cdef Design design = design_at(solution, rows)
    cdef cnp.ndarray inverse = solution.exact_inverse
    cdef cnp.ndarray transposed = doubles(inverse.mT)
    cdef Py_ssize_t p = design.p
    cdef Job job = new_job(2 * p + 1)
    job.factor, job.coef = combination(inverse, False), combination(transposed, False)
    table = tabulate(rows, &design, fold_slacks, PassKind.EXTENDED, job, 2 * p)
    return table[:, 0], table[:, 1:p + 1], table[:, p + 1:]


def meat(Solution solution not None, Rows rows not None, int power, bint extended, double highest):
    """The middle of each target's sandwich; and the rows with a leverage over the highest, which it
    leaves out. `extended` is the precision of the residuals."""
    cdef Design design = design_at(solution, rows)
    cdef Job job = new_job(solution.n_targets)
    cdef Py_ssize_t p = design.p, k = job.n_outputs, size = gram_size(p, p), m = design.rows.count
    cdef cnp.ndarray high = np.zeros(m + 1, bool)
    design.screen = design.drop or rows.weights is not None
    job.coef, job.factor = solution.estimate.coef, combination(solution.inverse, True)
    cdef Meat own = Meat(power, highest, high.data)
    job.extra = &own
    cdef PassKind kind = PassKind.EXTENDED if extended else PassKind.PLAIN
    cdef Pass scan = Pass(&design, fold_meat, &job, kind, k * size, k * p * (p + 4.0))
    sums = sums_of(&scan, 1 + k + (p if k > 1 else 0))[0].reshape(k, size)
    upper = np.triu(sums[:, :p * p].reshape(k, p, p))
    return upper + np.triu(upper, 1).transpose(0, 2, 1), high[:m if high[m] else 0].nonzero()[0]
