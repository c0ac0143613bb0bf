"""Passes that look at rows one by one: ranges, predictions, residuals and leverage."""

import numpy as np

cimport numpy as cnp
from libc.math cimport isfinite, sqrt
from libc.string cimport memset

from ..base.arena cimport MAX_LANES
from ..base.doubledouble cimport Planes, dd, dd_mul, dd_of, dd_sub, get, offset
from ..kernels.dispatch cimport kernels
from ..layout.block cimport Block, Combination
from ..layout.design cimport Design
from ..layout.tally cimport Tally
from ..layout.triangle cimport gram_size
from ..rows.basis cimport Basis
from ..rows.columns cimport Rows
from ..rows.driver cimport Kind, Pass, Sums, run_once
from ..rows.passes cimport reads_in_place, survey_pass

cnp.import_array()

cdef double HIGH = 0.99  # a leverage from which 1 − h, in float64, has lost two digits
HIGH_LEVERAGE = HIGH


cdef struct Job:
    Combination coef
    Combination factor
    const double* offsets
    const double* gains
    double* out
    Py_ssize_t n_outputs
    int power
    char* high  # for each row, whether its leverage is high


cdef inline double* cells(cnp.ndarray array) noexcept:
    return <double*>array.data


cdef cnp.ndarray doubles(values):
    return cnp.PyArray_FROMANY(values, cnp.NPY_DOUBLE, 0, 0, cnp.NPY_ARRAY_IN_ARRAY)


def survey(Rows rows not None, origin=None, bint allow_empty=False, cnp.ndarray epsilons=None):
    """Raise for a bad cell. Otherwise return the number of rows that count, and over them the
    lowest and highest value of each column of [inputs, targets, weights], less its origin.
    Any `epsilons` are raised to the rounding that each input shows."""
    cdef Design design
    cdef Sums total
    rows.describe(&design)
    design.intercept, design.terms, design.p = 0, NULL, design.inputs.n_columns
    design.q = design.p + design.targets.n_columns
    design.epsilons = NULL if epsilons is None else cells(epsilons)
    cdef cnp.ndarray origins = None if origin is None else doubles(origin)
    cdef Pass scan = survey_pass(&design, NULL if origin is None else cells(origins))
    cdef cnp.npy_intp i, n = design.q + 1, size = 2 * n
    cdef cnp.ndarray peaks = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, 0)
    cdef cnp.ndarray low = cnp.PyArray_EMPTY(1, &n, cnp.NPY_DOUBLE, 0)
    cdef cnp.ndarray high = cnp.PyArray_EMPTY(1, &n, cnp.NPY_DOUBLE, 0)
    total.values.hi = cells(peaks)
    run_once(&scan, &total, 1)
    if total.tally.fault or not (total.tally.n_obs or allow_empty):
        rows.complain(&total.tally)
    for i in range(n):
        cells(low)[i], cells(high)[i] = -cells(peaks)[2 * i], cells(peaks)[2 * i + 1]
    return total.tally.n_obs, low, high


cdef void emit(
    const Job* job, const Block* block, const double* columns, double* probe
) noexcept nogil:
    """out = (columns + offsets) · gains. The probe stays finite if the columns are."""
    cdef Py_ssize_t i, t, n = job.n_outputs
    cdef double* out = job.out + block.rows.first * n
    cdef double shift, gain
    for t in range(n):
        shift = job.offsets[t] if job.offsets else 0
        gain = job.gains[t] if job.gains else 1
        if n == 1:
            for i in range(block.rows.count):
                out[i] = (columns[i] + shift) * gain
        else:
            for i in range(block.rows.count):
                out[i * n + t] = (columns[i] + shift) * gain
        kernels.dots(block, columns, columns, 1, probe)
        columns += block.pitch


cdef void fold_terms(const Pass* scan, Block* block, Planes probe, Tally* tally) noexcept nogil:
    kernels.fill(scan.design, block, False, tally)
    emit(<const Job*>scan.context, block, block.z.hi, probe.hi)


cdef void fold_values(const Pass* scan, Block* block, Planes probe, Tally* tally) noexcept nogil:
    cdef const Job* job = <const Job*>scan.context
    if scan.design.in_place:
        kernels.fused_gradient(scan.design, block, job.coef.values.hi, NULL, tally)
    else:
        kernels.fill(scan.design, block, False, tally)
        kernels.combine(scan.design, block, &job.coef, block.spare.hi)
    emit(job, block, block.spare.hi, probe.hi)


cdef Planes residuals_of(const Pass* scan, Block* block, Tally* tally) noexcept nogil:
    """y − Z · coef in double-double, with y = 0 if the design has no targets."""
    cdef const Job* job = <const Job*>scan.context
    cdef Planes out = offset(block.z, scan.design.p * block.pitch)
    kernels.fill(scan.design, block, True, tally)
    if scan.design.q == scan.design.p:
        out = block.spare
        memset(out.hi, 0, job.n_outputs * block.pitch * sizeof(double))
        memset(out.lo, 0, job.n_outputs * block.pitch * sizeof(double))
    kernels.subtract(block, &job.coef, out)
    return out


cdef void fold_residuals(const Pass* scan, Block* block, Planes probe, Tally* tally) noexcept nogil:
    emit(<const Job*>scan.context, block, residuals_of(scan, block, tally).hi, probe.hi)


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
    cdef double* residuals = residuals_of(scan, block, tally).hi
    cdef double* slack = lengths_of(scan, block)
    cdef Block scaled = block[0]
    square.q, scaled.z.hi, scaled.upcoming.count = p, slack + block.pitch, 0
    for i in range(block.n_rows):
        if slack[i] > HIGH:
            job.high[block.rows.first + i] = True
        slack[i] = 0 if slack[i] > HIGH else 1 / (1 - slack[i]) if job.power else 1
    for t in range(k):
        for i in range(block.n_rows):
            residuals[i] *= sqrt(slack[i]) if job.power == 1 else slack[i]
        kernels.scale_rows(block, block.spare.hi, p, residuals, scaled.z.hi)
        kernels.gram(&square, &scaled, sums.hi + t * gram_size(p, p))
        residuals += block.pitch


cdef Combination combination(cnp.ndarray values, bint triangular) noexcept:
    """From (outputs, terms), or from high and low parts (2, outputs, terms)."""
    cdef Py_ssize_t n = values.shape[values.ndim - 2], p = values.shape[values.ndim - 1]
    cdef double* lo = cells(values) + n * p if values.ndim == 3 else NULL
    return Combination(Planes(cells(values), lo), p, p, n, triangular)


cdef class Evaluator:
    """The columns Z of a fitted design, at any rows. A missing input gives NaN."""

    cdef Basis basis
    cdef cnp.ndarray scale, shift
    cdef double root_scale

    def __cinit__(self, Basis basis not None, scale, shift, double root_scale=1):
        self.basis, self.scale, self.shift = basis, doubles(scale), doubles(shift)
        self.root_scale = root_scale

    cdef int describe(self, Rows rows, Design* design) except -1:
        rows.describe(design)
        self.basis.describe(design)
        design.scale, design.shift, design.screen = cells(self.scale), cells(self.shift), False
        if rows.weights is not None:
            design.root_scale = self.root_scale
        return 0

    cdef cnp.ndarray tabulate(self, Rows rows, Pass scan, Job job, Py_ssize_t n_spare):
        cdef Design design
        cdef Sums total
        cdef double[3][MAX_LANES] probe
        self.describe(rows, &design)
        cdef cnp.npy_intp[2] shape = [design.rows.count, job.n_outputs]
        cdef cnp.ndarray out = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
        job.out = cells(out)
        design.in_place = (
            scan.fold == fold_values and job.n_outputs == 1 and reads_in_place(&design)
        )
        scan.design, scan.context, scan.size = &design, &job, MAX_LANES
        scan.cost = design.q * (n_spare + (20.0 if scan.kind == Kind.EXTENDED else 4.0))
        total.values, total.carry = Planes(&probe[0][0], &probe[1][0]), &probe[2][0]
        run_once(&scan, &total, n_spare)
        if not isfinite(probe[0][0]):  # gaps may pass, but not infinity
            for columns in (rows.inputs, rows.targets):
                if columns is not None:
                    survey(Rows(columns, None, None, True), allow_empty=True)
        return out

    def terms(self, Rows rows not None, Py_ssize_t n_terms):
        """Z itself."""
        cdef Job job = new_job(n_terms)
        return self.tabulate(rows, new_pass(fold_terms, Kind.PLAIN), job, 1)

    def values(self, Rows rows not None, cnp.ndarray coef, cnp.ndarray offsets, cnp.ndarray gains):
        """(Z · coefᵀ + offsets) · gains in float64, from the high parts of coef."""
        cdef Job job = new_job(coef.shape[1])
        job.coef, job.offsets, job.gains = combination(coef, False), cells(offsets), cells(gains)
        return self.tabulate(rows, new_pass(fold_values, Kind.PLAIN), job, job.n_outputs)

    def residuals(
        self, Rows rows not None, cnp.ndarray coef, cnp.ndarray offsets, cnp.ndarray gains
    ):
        """(y − Z · coefᵀ + offsets) · gains in double-double. Without targets, y is 0."""
        cdef Job job = new_job(coef.shape[1])
        job.coef, job.offsets, job.gains = combination(coef, False), cells(offsets), cells(gains)
        return self.tabulate(rows, new_pass(fold_residuals, Kind.EXTENDED), job, job.n_outputs)

    def lengths(self, Rows rows not None, factor, bint triangular):
        """‖factor · z‖² for each row z."""
        cdef cnp.ndarray values = doubles(factor)
        cdef Job job = new_job(1)
        job.factor = combination(values, triangular)
        return self.tabulate(rows, new_pass(fold_lengths, Kind.PLAIN), job, len(values) + 1)[:, 0]

    def slacks(self, Rows rows not None, cnp.ndarray factor not None):
        """1 − ‖q‖² and q = factor · z for each weighted row z, from the factor's two parts."""
        cdef Job job = new_job(factor.shape[1] + 1)
        job.factor = combination(factor, False)
        table = self.tabulate(rows, new_pass(fold_slacks, Kind.EXTENDED), job, factor.shape[1])
        return table[:, 0], table[:, 1:]

    def meat(self, Rows rows not None, cnp.ndarray coef, inverse, int power):
        """The middle of each target's sandwich covariance, in the orthonormal basis Z · R⁻¹;
        and the rows of high leverage, which it leaves out."""
        cdef Design design
        cdef Sums total
        cdef cnp.ndarray values = doubles(inverse)
        cdef Job job = new_job(coef.shape[1])
        self.describe(rows, &design)
        design.screen = design.drop or rows.weights is not None
        job.coef, job.factor, job.power = combination(coef, False), combination(values, True), power
        cdef Py_ssize_t p = design.p, k = job.n_outputs, size = gram_size(p, p)
        cdef cnp.ndarray sums = np.empty((2, k, size)), high = np.zeros(design.rows.count, bool)
        job.high = high.data
        cdef Pass scan = Pass(
            &design, fold_meat, &job, Kind.PLAIN, k * size, (k + 1.0) * p * (p + 20)
        )
        total.values = Planes(cells(sums), cells(sums) + k * size)
        run_once(&scan, &total, 2 * p + 1)
        upper = np.triu(sums[0, :, :p * p].reshape(k, p, p))
        return upper + np.triu(upper, 1).transpose(0, 2, 1), high.nonzero()[0]


cdef inline Job new_job(Py_ssize_t n_outputs) noexcept:
    cdef Job job
    memset(&job, 0, sizeof(Job))
    job.n_outputs = n_outputs
    return job


cdef inline Pass new_pass(
    void (*fold)(const Pass*, Block*, Planes, Tally*) noexcept nogil, Kind kind
) noexcept:
    return Pass(NULL, fold, NULL, kind, 0, 0)
