"""The least-squares loss and its gradient, in the shifted and scaled columns of Z."""

import numpy as np

from libc.string cimport memset

from ..base cimport MAX_LANES, Planes, padded, take, take_planes
from ..base.arrays cimport allocate
from ..kernels.dispatch cimport kernels
from ..layout cimport Block, Factor, Tally, left_row
from ..rows.driver cimport Pass, PassKind, reserve_workspace, run, run_once, threads_for
from ..rows.passes cimport reads_in_place
from ..solve.ladder cimport Goal, default_goal
from ..solve.solver cimport solve_rows

cnp.import_array()


cdef void fold_gradient(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil:
    """One read of the block gives r = Zu − y, then Zᵀr and rᵀr while it is still in cache."""
    cdef const Combination* coef = <const Combination*>scan.context
    cdef Py_ssize_t t, p = scan.design.p
    cdef const double* residual
    kernels.fill(scan.design, block, False, tally)
    kernels.combine(scan.design, block, coef, block.spare.hi)
    for t in range(coef.n_outputs):
        residual = block.spare.hi + t * block.pitch
        kernels.dots(block, residual, block.z.hi, p, sums.hi + t * coef.pitch)
        kernels.dots(block, residual, residual, 1, sums.hi + t * coef.pitch + p)


cdef void fold_in_place(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil:
    kernels.fused_gradient(
        scan.design, block, (<const Combination*>scan.context).values.hi, sums.hi, tally
    )


cdef void fold_weight(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil:
    kernels.fill(scan.design, block, False, tally)
    kernels.dots(block, block.root.hi, block.root.hi, 1, sums.hi)


cdef Solution measured(Rows rows, Basis basis, bint all_terms):
    cdef Goal goal = default_goal()
    goal.coef = goal.all_terms = all_terms
    return solve_rows(rows, basis, goal)


cdef double weight_of(Solution solution, Rows rows) except -1:
    """Of all the rows. If they are weighted, the solution must have an intercept."""
    return solution.n_obs if rows.weights is None else solution.estimate.norms[0] ** 2


cdef tuple moments(Solution solution, double weight):
    cdef Py_ssize_t first = solution.basis.intercept
    rows = solution.augmented()
    squares, means = np.einsum("ij,ij->j", rows[first:], rows[first:]), np.zeros(rows.shape[1])
    if first:
        means[1:], squares[0] = rows[0, 1:] / rows[0, 0], weight
    return means, np.sqrt(squares / weight)


cdef class Objective:
    """Evaluated by a pass over the rows, or if `precomputed`, from the factor: the RSS at u is
    ‖Ru − Qᵀy‖² plus the least RSS, a sum of squares that cannot cancel."""

    def __cinit__(self, Rows rows not None, Basis basis not None, bint precomputed):
        cdef Arena arena = Arena(NULL, 0)
        cdef Pass scan
        self.rows, self.basis, self.precomputed = rows, basis, precomputed
        self.solution = measured(rows, basis, precomputed)
        cdef Design solved = self.solution.design
        self.design = solved
        basis.describe(&self.design)
        self.design.in_place = rows.targets.n_columns == 1 and reads_in_place(&self.design)
        self.pitch = padded(self.design.q + MAX_LANES)
        cdef int n_threads = threads_for(&self.design)
        self.reserve(&arena, n_threads)
        self.memory = allocate(&arena)
        self.reserve(&arena, n_threads)
        memset(self.coef.values.hi, 0, self.coef.n_outputs * self.pitch * sizeof(double))
        self.work.watch.enabled = True
        if precomputed:
            transpose(&self.solution.estimate.factor, self.columns)
        if rows.weights is None or basis.intercept:
            self.total_weight = weight_of(self.solution, rows)
        else:
            scan = Pass(&solved, fold_weight, NULL, PassKind.PLAIN, MAX_LANES, solved.q)
            run_once(&scan, &self.sums, 1)
            self.total_weight = self.sums.values.hi[0]
        self.means, self.deviations = moments(self.solution, self.total_weight)
        self.total = self.centred_total = self.deviations[self.design.p:] ** 2 * self.total_weight
        if not basis.intercept:
            self.look_for_a_constant()

    cdef int look_for_a_constant(self) except -1:
        """A constant column counts as an intercept, about which y's variation is measured."""
        cdef Solution centred = measured(self.rows, Basis(True), False)
        cdef Py_ssize_t n = self.design.p
        weight = weight_of(centred, self.rows)
        deviations = moments(centred, weight)[1][1:]
        self.centred_total = self.in_own_units(deviations[n:] ** 2 * weight, centred)
        constants = np.flatnonzero(deviations[:n] < 1e-16 * abs(centred.shift[1:n + 1]))
        self.constant = constants[0] if len(constants) else -1
        self.total = self.centred_total if len(constants) else self.total
        return 0

    cdef cnp.ndarray in_own_units(self, squares, Solution other):
        """The targets' sums of squares, from the units of another solution of the same rows."""
        scale = self.solution.scale[self.design.p:] / other.scale[other.design.q - len(squares):]
        return squares * (scale * self.design.root_scale / other.root_scale) ** 2

    cdef void reserve(self, Arena* arena, int n_threads) noexcept:
        cdef Py_ssize_t p = self.design.p, q = self.design.q, size = (q - p) * self.pitch
        self.coef = Combination(take_planes(arena, size), self.pitch, q, q - p, False)
        self.sums.values = take_planes(arena, size)
        self.columns, self.residual = take(arena, p * p if self.precomputed else 0), take(arena, p)
        reserve_workspace(&self.work, arena, &self.design, n_threads, size, q - p)

    cdef double* evaluate(self, double target_weight) noexcept nogil:
        """With r = Z · coef − target_weight · y, return a row [Zᵀr, rᵀr] for each target."""
        cdef Py_ssize_t t, i, j, p = self.design.p, k = self.coef.n_outputs
        cdef const Factor* factor = &self.solution.estimate.factor
        cdef Pass scan
        cdef double* out
        cdef double* residual = self.residual
        cdef const double* row
        cdef const double* u
        cdef double rss
        cdef bint triangular = factor.rank == p
        if not self.precomputed:
            for t in range(k):
                self.coef.values.hi[t * self.pitch + p + t] = -target_weight
            scan = Pass(
                &self.design, fold_gradient, &self.coef, PassKind.PLAIN, k * self.pitch,
                2.0 * k * (p + k)
            )
            if self.design.in_place:
                scan.fold = fold_in_place
            run(&self.work, &scan, &self.sums)
            return self.sums.values.hi
        for t in range(k):
            out = self.sums.values.hi + t * self.pitch
            rss = target_weight * self.solution.estimate.rss[t]
            u = self.coef.values.hi + t * self.pitch
            for i in range(p):
                row = left_row(factor, i).hi
                j = i if triangular else 0
                residual[i] = dot(row + j, u + j, p - j) - target_weight * row[p + t]
                rss += residual[i] * residual[i]
            for j in range(p):
                out[j] = dot(self.columns + j * p, residual, j + 1 if triangular else p)
            out[p] = rss
        return self.sums.values.hi


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef double odd = 0, even = a[0] * b[0]
    cdef Py_ssize_t i = 1
    while i + 1 < n:
        odd, even, i = odd + a[i] * b[i], even + a[i + 1] * b[i + 1], i + 2
    return even + (odd + a[i] * b[i] if i < n else odd)


cdef void transpose(const Factor* factor, double* columns) noexcept:
    cdef Py_ssize_t i, j
    for j in range(factor.p):
        for i in range(j + 1 if factor.rank == factor.p else factor.p):
            columns[j * factor.p + i] = left_row(factor, i).hi[j]
