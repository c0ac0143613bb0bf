"""Leave-one-out errors: a row's residual in the fit without it is r / (1 − h)."""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN

from ..base cimport Planes, clear, dd, dd_mul, dd_of, dd_sub, get, padded
from ..base.arrays cimport cells, doubles
from ..kernels.dispatch cimport kernels
from ..layout cimport TILE, Block, Combination, Design, Tally
from ..rows.columns cimport Rows
from ..rows.driver cimport Pass, PassKind, sums_of
from ..solve.solution cimport Solution, design_at

cnp.import_array()


cdef struct Path:
    Combination rotation  # from a row of Z to its q
    Combination leverages  # from q² to each alpha's h
    const double* fits  # (k, alphas, p): from q to the fitted values
    double least_slack


cdef struct Exact:
    Combination coef
    Combination inverse
    double* out


cdef void fold_path(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil:
    cdef const Path* path = <const Path*>scan.context
    cdef const Design* design = scan.design
    cdef Py_ssize_t i, j, t, p = design.p, n = path.leverages.n_outputs, pitch = block.pitch
    cdef Combination fit = path.leverages
    cdef double least = path.least_slack
    cdef double* q = block.spare.hi + pitch
    cdef double* gains = q + p * pitch
    cdef double* errors = gains + n * pitch
    cdef double* y = block.z.hi + p * pitch
    cdef double* column
    kernels.fill(design, block, False, tally)
    cdef Py_ssize_t n_rows = block.n_rows
    kernels.dots(block, block.root.hi, block.root.hi, 1, sums.hi + (design.q - p) * n)
    kernels.combine(design, block, &path.rotation, q)
    cdef Block part = block[0]
    part.upcoming.count, part.z.hi = 0, errors
    for i in range(p * pitch):
        errors[i] = q[i] * q[i]
    kernels.combine(design, &part, &path.leverages, gains)
    for i in range(n * pitch):
        gains[i] = 1 / (1 - gains[i])
    for i in range(n_rows):  # the first alpha is the least, and has the highest leverage
        if not 0 < gains[i] * least < 1:
            sums.hi[(design.q - p) * n] = NAN
    part.z.hi = q
    for t in range(design.q - p):
        fit.values.hi = <double*>path.fits + t * n * p
        kernels.combine(design, &part, &fit, errors)
        for j in range(n):
            column = errors + j * pitch
            for i in range(n_rows):
                column[i] = (y[t * pitch + i] - column[i]) * gains[j * pitch + i]
            kernels.dots(&part, column, column, 1, sums.hi + t * n + j)


cdef void fold_exact(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil:
    cdef const Exact* job = <const Exact*>scan.context
    cdef Py_ssize_t i, j, p = scan.design.p, k = scan.design.q - p, pitch = block.pitch
    cdef Planes y = Planes(block.z.hi + p * pitch, block.z.lo + p * pitch)
    cdef dd slack, entry
    cdef double* out
    kernels.fill(scan.design, block, True, tally)
    clear(block.spare, p * pitch)
    kernels.subtract(block, &job.inverse, block.spare)
    kernels.subtract(block, &job.coef, y)
    for i in range(block.rows.count):
        slack, out = dd_of(1), job.out + (block.rows.first + i) * (k + 2)
        for j in range(p):
            entry = get(block.spare, j * pitch + i)
            slack = dd_sub(slack, dd_mul(entry, entry))
        out[0], out[1] = block.root.hi[i], slack.hi
        for j in range(k):
            out[2 + j] = y.hi[j * pitch + i]


cdef cnp.ndarray run_over(Solution solution, Rows rows, Pass scan, Py_ssize_t n_spare):
    cdef Design design = design_at(solution, rows)
    design.screen, scan.design = design.drop or rows.weights is not None, &design
    return sums_of(&scan, n_spare)[0]


def path_errors(
    Solution solution not None, Rows rows not None, rotation, shares, effects, double least_slack
):
    """With q = rotation · z, fit a has h = Σ shares[a]·q² and the value Σ shares[a]·effects·q.
    Return Σ (r / (1 − h))² in Z's units, shape (alphas, k), and the sum of its weights. That is NaN
    if some 1 − h is under the least slack."""
    cdef cnp.ndarray turn = doubles(rotation), parts = doubles(shares)
    cdef cnp.ndarray fits = doubles(effects.T[:, None] * shares)
    cdef Py_ssize_t n = len(parts), p = solution.p, k = solution.n_targets
    cdef Path path = Path(
        Combination(Planes(cells(turn), NULL), p, p, p, False),
        Combination(Planes(cells(parts), NULL), p, p, n, False), cells(fits), least_slack,
    )
    cdef double cost = p * (p + n * (k + 1.0))
    cdef Pass scan = Pass(NULL, fold_path, &path, PassKind.PLAIN, padded(k * n + 1 + TILE), cost)
    sums = run_over(solution, rows, scan, 1 + p + n + max(p, n))
    return sums[:k * n].reshape(k, n).T, sums[k * n]


def exact_slacks(Solution solution not None, Rows rows not None):
    """For each row of Z, from an extended factor: √weight, 1 − h, and the residuals."""
    cdef Py_ssize_t p = solution.p
    cdef cnp.ndarray inverse = solution.exact_inverse
    cdef cnp.ndarray out = np.empty((rows.inputs.n_rows, solution.n_targets + 2))
    cdef Exact job = Exact(
        solution.estimate.coef,
        Combination(Planes(cells(inverse), cells(inverse) + p * p), p, p, p, False), cells(out),
    )
    cdef double cost = 20.0 * p * solution.design.q
    run_over(solution, rows, Pass(NULL, fold_exact, &job, PassKind.EXTENDED, padded(1), cost), p)
    return out[:, 0], out[:, 1], out[:, 2:]
