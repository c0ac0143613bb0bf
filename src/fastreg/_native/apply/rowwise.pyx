"""The frame of a pass that gives a result for each row. A missing input gives NaN."""

from libc.math cimport isfinite
from libc.string cimport memset

from ..base cimport MAX_LANES, clear, offset
from ..base.arrays cimport blank, cells
from ..kernels.dispatch cimport kernels
from ..layout cimport row_at
from ..rows.driver cimport Sums, run_once

from ..rows.domain import survey

cnp.import_array()


cdef Job new_job(Py_ssize_t n_outputs) noexcept:
    cdef Job job
    memset(&job, 0, sizeof(Job))
    job.n_outputs, job.sign = n_outputs, 1
    return job


cdef Combination combination(cnp.ndarray values, bint triangular) noexcept:
    """From (outputs, terms), or from high and low parts (2, outputs, terms)."""
    cdef Py_ssize_t n = values.shape[values.ndim - 2], p = values.shape[values.ndim - 1]
    cdef double* lo = cells(values) + n * p if values.ndim == 3 else NULL
    return Combination(Planes(cells(values), lo), p, p, n, triangular)


cdef Planes residuals_of(const Pass* scan, Block* block, Tally* tally) noexcept nogil:
    """y − Z · coef in double-double, with y = 0 if the design has no targets."""
    cdef const Job* job = <const Job*>scan.context
    cdef Planes out = offset(block.z, scan.design.p * block.pitch)
    kernels.fill(scan.design, block, True, tally)
    if scan.design.q == scan.design.p:
        out = block.spare
        clear(out, job.n_outputs * block.pitch)
    kernels.subtract(block, &job.coef, out)
    return out


cdef void emit(
    const Job* job, const Block* block, const double* columns, double* probe
) noexcept nogil:
    """Write the block's outputs. The probe stays finite if the columns are."""
    cdef Py_ssize_t i, t, n = job.n_outputs
    cdef double* out = job.out + block.rows.first * n
    cdef double shift, gain
    for t in range(n):
        shift = job.sign * job.offsets[t] if job.offsets else 0
        gain = job.sign / job.scales[t] if job.scales else job.sign
        if block.rows.order:
            for i in range(block.rows.count):
                job.out[row_at(&block.rows, i) * n + t] = (columns[i] + shift) * gain
        elif n == 1:
            for i in range(block.rows.count):
                out[i] = (columns[i] + shift) * gain
        else:
            for i in range(block.rows.count):
                out[i * n + t] = (columns[i] + shift) * gain
        kernels.dots(block, columns, columns, 1, probe)
        columns += block.pitch


cdef refuse_infinity(Rows rows):
    """Gaps may pass."""
    for columns in (rows.inputs, rows.targets):
        if columns is not None:
            survey(Rows(columns, None, None, True), allow_empty=True)


cdef cnp.ndarray tabulate(
    Rows rows, Design* design, Fold fold, PassKind kind, Job job, Py_ssize_t n_spare
):
    cdef Sums total
    cdef double[3][MAX_LANES] probe
    cdef cnp.ndarray out = blank(design.rows.count, job.n_outputs)
    cdef double cost = design.q * (n_spare + (20.0 if kind == PassKind.EXTENDED else 4.0))
    cdef Pass scan = Pass(design, fold, &job, kind, MAX_LANES, cost)
    job.out = cells(out)
    total.values, total.carry = Planes(&probe[0][0], &probe[1][0]), &probe[2][0]
    run_once(&scan, &total, n_spare)
    if not isfinite(probe[0][0]):
        refuse_infinity(rows)
    return out
