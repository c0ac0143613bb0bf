"""The least-squares loss and its gradient, in the shifted and scaled columns of Z."""

import numpy as np

from libc.string cimport memset

from ..base.arena cimport MAX_LANES, Arena, padded, take, take_planes
from ..base.doubledouble cimport Planes
from ..kernels.dispatch cimport kernels
from ..layout.block cimport Block
from ..layout.factor cimport Factor
from ..layout.tally cimport Tally
from ..rows.basis cimport Basis
from ..rows.driver cimport Kind, Pass, allocate, reserve_workspace, run, run_once, threads_for
from ..rows.passes cimport reads_in_place
from ..solve.ladder cimport Goal, default_goal
from ..solve.solver cimport solve_rows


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


cdef class Objective:
    """Evaluated by a pass over the rows, or if `precomputed`, from the factor: the RSS at u is
    ‖Ru − Qᵀy‖² plus the least RSS, a sum of squares that cannot cancel."""

    def __cinit__(self, Rows rows not None, bint intercept, bint precomputed):
        cdef Goal goal = default_goal()
        cdef Arena arena = Arena(NULL, 0)
        cdef Pass scan
        goal.coef = goal.all_terms = precomputed
        self.rows, self.precomputed = rows, precomputed
        self.solution = solve_rows(rows, Basis(intercept), goal)
        cdef Design solved = self.solution.design
        self.design = solved
        self.design.p = intercept + rows.inputs.table.n_columns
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
        if rows.weights is None:
            self.total_weight = self.solution.n_obs
        elif intercept:
            self.total_weight = self.solution.estimate.norms[0] ** 2
        else:
            scan = Pass(&solved, fold_weight, NULL, Kind.PLAIN, MAX_LANES, solved.q)
            run_once(&scan, &self.sums, 1)
            self.total_weight = self.sums.values.hi[0]

    cdef void reserve(self, void* memory, int n_threads) noexcept:
        cdef Arena* arena = <Arena*>memory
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
                &self.design, fold_gradient, &self.coef, Kind.PLAIN, k * self.pitch,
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
                row = factor.rows.hi + i * factor.pitch
                j = i if triangular else 0
                residual[i] = dot(row + j, u + j, p - j) - target_weight * row[p + t]
                rss += residual[i] * residual[i]
            for j in range(p):
                out[j] = dot(self.columns + j * p, residual, j + 1 if triangular else p)
            out[p] = rss
        return self.sums.values.hi

    def columns_summary(self):
        """The weighted mean and deviation of each column of Z; without an intercept, 0 and the
        root mean square."""
        cdef Py_ssize_t first = self.design.intercept
        solution = self.solution
        triangle = np.hstack([solution.factor, solution.effects])
        squares = np.einsum("ij,ij->j", triangle[first:], triangle[first:])
        squares[solution.design.p:] += solution.rss
        means = np.zeros(self.design.q)
        if first:
            means[1:], squares[0] = triangle[0, 1:] / triangle[0, 0], self.total_weight
        return means, np.sqrt(squares / self.total_weight)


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
            columns[j * factor.p + i] = factor.rows.hi[i * factor.pitch + j]
