"""A wide problem's dual: (XXᵀ + alpha/weights) · a + b = y and Σa = 0, for the slopes Xᵀa and the
intercept b. Its matrix is the ladder's penalised Gram matrix of Xᵀ, so that is what refines it."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY

from ..base cimport (
    Planes, clear, dd, dd_add, dd_div, dd_mul, dd_of, dd_sub, get, offset, padded, propagate, put,
)
from ..base.arrays cimport cells, doubles, zeros
from ..kernels.dispatch cimport kernels
from ..rows.basis cimport Basis
from ..rows.columns cimport Rows
from ..rows.driver cimport Pass, run
from ..rows.passes cimport gradient_pass
from ..solve.errors cimport scaled_norm
from ..solve.ladder cimport Ladder
from ..solve.penalty cimport add_to_gradient
from ..solve.solution cimport Solution
from ..solve.solver cimport conclude, goal_named, run_ladder

from ..rows.basis import LINEAR

cnp.import_array()

cdef int MAX_STEPS = 10  # each gains three digits or more
cdef double NEGLIGIBLE_ERROR = 1e-28  # of a, which may be 1e15 times the slopes that it gives


cdef void divide(Ladder* ladder, Planes values, Planes out) noexcept nogil:
    kernels.apply_transpose(&ladder.estimate.factor, values, ladder.effects)
    kernels.apply_inverse(&ladder.estimate.factor, ladder.effects, out)


cdef dd total_of(const Ladder* ladder, const double* gains, Planes w) noexcept nogil:
    """Σa, in some unit."""
    cdef Py_ssize_t i
    cdef dd total = dd_of(0)
    for i in range(ladder.design.p):
        total = dd_add(total, dd_mul(get(w, i), dd_of(gains[i])))
    return total


cdef double take_dual_step(
    Ladder* ladder, Py_ssize_t t, const double* gains, const double* y, dd* level, Planes of_ones
) noexcept nogil:
    """Given −ZᵀZw in the sums, move w and b. Return the step's length relative to w's."""
    cdef Py_ssize_t i, m = ladder.design.p
    cdef Planes w = offset(ladder.estimate.coef.values, t * ladder.estimate.coef.pitch)
    cdef Planes gradient = offset(ladder.sums.values, t * padded(m + 1))
    cdef dd miss, rise
    if ladder.estimate.penalty.applies:
        add_to_gradient(&ladder.estimate.penalty, w, gradient, m)
    for i in range(m):
        miss = dd_mul(dd_sub(dd_of(y[i]), level[0]), dd_of(gains[i]))
        put(gradient, i, dd_add(get(gradient, i), miss))
    divide(ladder, gradient, ladder.step)
    if of_ones.hi:
        rise = dd_add(total_of(ladder, gains, w), total_of(ladder, gains, ladder.step))
        rise = dd_div(rise, total_of(ladder, gains, of_ones))
        level[0] = dd_add(level[0], rise)
        for i in range(m):
            put(ladder.step, i, dd_sub(get(ladder.step, i), dd_mul(rise, get(of_ones, i))))
    for i in range(m):
        put(w, i, dd_add(get(w, i), get(ladder.step, i)))
    cdef const double* norms = ladder.estimate.norms
    return scaled_norm(ladder.step.hi, norms, m) / (scaled_norm(w.hi, norms, m) or 1)


def solve_dual(
    Rows transposed not None, double alpha, shares, bint intercept, targets_for, method
):
    """The rows are those of Xᵀ, with a column of zeros for each target; `shares` are 1/weights.
    `targets_for(solution)` gives y, which must suit any relations among the rows of X.
    Return the solution, whose coefficients are a / scale, and b."""
    cdef Solution solution = Solution.__new__(Solution)
    cdef Ladder ladder
    cdef cnp.ndarray parts = doubles(shares)
    ladder.goal = goal_named(method, "steadiest", alpha)
    ladder.goal.coef, ladder.goal.shares = False, cells(parts)
    _scratch = run_ladder(solution, <Basis>LINEAR[0], &ladder, transposed)
    conclude(solution, &ladder)
    cdef Py_ssize_t t, m = solution.p, k = solution.n_targets, pitch = padded(m + 1)
    cdef cnp.ndarray y = doubles(targets_for(solution).T), levels = np.zeros((k, 2))
    cdef cnp.ndarray memory = zeros(4 * pitch)
    cdef Planes gains = Planes(cells(memory), cells(memory) + 2 * pitch)
    cdef Planes of_ones = offset(gains, pitch) if intercept else Planes(NULL, NULL)
    cdef Pass scan = gradient_pass(&ladder.design, &ladder.estimate.coef)
    cdef double step, size, last = INFINITY
    cdef const double* targets = cells(y)
    cdef dd* intercepts = <dd*>cells(levels)
    # Until the end, w is in units of the largest scale, whose square could be out of range.
    cdef double unit = solution.scale[:m].max()
    memory[:m] = solution.scale[:m] / unit
    with nogil:
        if intercept:
            divide(&ladder, gains, of_ones)
        clear(ladder.sums.values, k * pitch)  # the gradient at a = 0
        for _ in range(MAX_STEPS):
            size = 0
            for t in range(k):
                step = take_dual_step(
                    &ladder, t, gains.hi, targets + t * m, intercepts + t, of_ones
                )
                size = max(size, step)
            # The next step would be shorter by as much again.
            if not NEGLIGIBLE_ERROR < size * size / min(last, 1) or size > last / 2:
                break
            last = size
            run(&ladder.work, &scan, &ladder.sums)
            if ladder.work.watch.raised:
                break
    propagate(&ladder.work.watch)
    for t in range(k * ladder.estimate.coef.pitch):
        ladder.estimate.coef.values.hi[t] *= unit
        ladder.estimate.coef.values.lo[t] *= unit
    return solution, levels[:, 0]
