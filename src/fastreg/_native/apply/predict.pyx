"""Terms, predictions and residuals at any rows."""

import numpy as np

cimport numpy as cnp
from libc.math cimport fabs

from ..base cimport Planes
from ..base.arrays cimport blank, cells, doubles
from ..kernels.dispatch cimport kernels
from ..layout cimport Block, Design, Tally
from ..rows.basis cimport Basis
from ..rows.columns cimport Columns, Rows
from ..rows.driver cimport Pass, PassKind
from ..rows.passes cimport reads_in_place
from ..rows.queues cimport is_spline
from ..solve.estimate cimport Estimate
from ..solve.solution cimport Coefficients, design_at
from .by_spans cimport tabulate_by_spans
from .rowwise cimport Job, combination, emit, new_job, residuals_of, tabulate
from .sparse cimport sparse_residuals

cnp.import_array()

# Float64 prediction is good to 14 digits while the terms are at most this many times their sum.
cdef double MILD_CANCELLATION = 32


cdef void fold_terms(const Pass* scan, Block* block, Planes probe, Tally* tally) noexcept nogil:
    kernels.fill(scan.design, block, False, tally)
    emit(<const Job*>scan.context, block, block.z.hi, probe.hi)


cdef void fold_high(const Pass* scan, Block* block, Planes probe, Tally* tally) noexcept nogil:
    kernels.fill(scan.design, block, True, tally)
    emit(<const Job*>scan.context, block, block.z.hi, probe.hi)


cdef void fold_low(const Pass* scan, Block* block, Planes probe, Tally* tally) noexcept nogil:
    kernels.fill(scan.design, block, True, tally)
    emit(<const Job*>scan.context, block, block.z.lo, probe.hi)


cdef void fold_values(const Pass* scan, Block* block, Planes probe, Tally* tally) noexcept nogil:
    cdef const Job* job = <const Job*>scan.context
    if scan.design.in_place:
        kernels.fused_gradient(scan.design, block, job.coef.values.hi, NULL, tally)
    else:
        kernels.fill(scan.design, block, False, tally)
        kernels.combine(scan.design, block, &job.coef, block.spare.hi)
    emit(job, block, block.spare.hi, probe.hi)


cdef void fold_residuals(const Pass* scan, Block* block, Planes probe, Tally* tally) noexcept nogil:
    emit(<const Job*>scan.context, block, residuals_of(scan, block, tally).hi, probe.hi)


cdef cnp.ndarray values_at(Rows rows, Design* design, Job job):
    design.in_place = job.n_outputs == 1 and reads_in_place(design)
    return tabulate(rows, design, fold_values, PassKind.PLAIN, job, job.n_outputs)


cdef cnp.ndarray describe_terms(Design* design, Rows rows, Basis basis, scale, shift):
    """Return the memory of the design's frame."""
    rows.describe(design)
    basis.describe(design)
    cdef cnp.ndarray frame = blank(2, design.p)
    frame[0], frame[1] = scale, shift
    design.scale, design.shift, design.screen = cells(frame), cells(frame) + design.p, False
    return frame


def exact_terms_at(Columns inputs not None, Basis basis not None):
    """The terms' high and low words."""
    cdef Rows rows = Rows(inputs, None, None, True)
    cdef Design design
    _frame = describe_terms(&design, rows, basis, 1, 0)
    return (
        tabulate(rows, &design, fold_high, PassKind.EXTENDED, new_job(design.p), 1),
        tabulate(rows, &design, fold_low, PassKind.EXTENDED, new_job(design.p), 1),
    )


def terms_at(Columns inputs not None, Basis basis not None, scale=1, shift=0, combinations=None):
    """Z = scale · terms − shift, where both apply to raw terms only; or Z · combinationsᵀ."""
    cdef Rows rows = Rows(inputs, None, None, True)
    cdef Design design
    _frame = describe_terms(&design, rows, basis, scale, shift)
    if combinations is None:
        return tabulate(rows, &design, fold_terms, PassKind.PLAIN, new_job(design.p), 1)
    combinations = doubles(combinations)
    cdef Job job = new_job(len(combinations))
    cdef cnp.ndarray words = np.array([combinations, 0 * combinations])
    job.coef, job.sign = combination(words, False), -1
    values = sparse_residuals(rows, &design, job)
    if values is not None:
        return values
    job.sign = 1
    return values_at(rows, &design, job)


cdef cnp.ndarray local_residuals(Rows rows, const Design* design, Job job):
    """From each row's few non-zero terms; or None if the rows do not suit that."""
    if is_spline(design):
        return tabulate_by_spans(rows, design, fold_residuals, job, job.n_outputs)
    return sparse_residuals(rows, design, job)


cdef bint cancels(const Estimate* estimate) noexcept:
    cdef Py_ssize_t t, j, p = estimate.coef.n_terms
    cdef double size
    for t in range(estimate.coef.n_outputs):
        size = 0
        for j in range(p):
            size += fabs(estimate.coef.values.hi[t * estimate.coef.pitch + j]) * estimate.norms[j]
        if size > MILD_CANCELLATION * estimate.norms[p + t]:
            return True
    return False


def predict(Coefficients fitted not None, Columns inputs not None, bint extended=False):
    """Shape (m, k), with zero for each aliased coefficient."""
    cdef Rows rows = Rows(inputs, None, None, True)
    cdef Design design = design_at(fitted, rows)
    cdef Job job = new_job(fitted.n_targets)
    job.coef = fitted.estimate.coef
    job.offsets, job.scales = design.shift + design.p, design.scale + design.p
    job.sign = -1
    values = local_residuals(rows, &design, job)
    if values is not None:
        return values
    if extended or cancels(&fitted.estimate):
        return tabulate(rows, &design, fold_residuals, PassKind.EXTENDED, job, job.n_outputs)
    job.sign = 1
    return values_at(rows, &design, job)


def residuals(Coefficients fitted not None, Columns inputs not None, Columns targets not None):
    """Unweighted, shape (m, k), from double-double arithmetic."""
    cdef Job job = new_job(fitted.n_targets)
    if targets.n_columns != job.n_outputs:
        raise ValueError(
            f"y has {targets.n_columns} columns but the fit has {job.n_outputs} targets"
        )
    cdef Rows rows = Rows(inputs, targets, None, True)
    cdef Design design = design_at(fitted, rows)
    job.coef, job.scales = fitted.estimate.coef, design.scale + design.p
    values = local_residuals(rows, &design, job)
    if values is not None:
        return values
    return tabulate(rows, &design, fold_residuals, PassKind.EXTENDED, job, job.n_outputs)
