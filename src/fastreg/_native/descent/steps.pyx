"""The loop of gradient descent, plain or with Nesterov's momentum and adaptive restart
(O'Donoghue and Candès, 2015)."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy

from ..base cimport Arena, interrupted, padded, propagate, take
from ..base.arrays cimport allocate, cells, copy_of
from ..layout cimport Design
from ..rows.basis cimport Basis
from ..rows.columns cimport Rows
from ..solve.estimate cimport INPUT_ROUNDINGS, Estimate
from ..solve.ladder cimport default_goal
from ..solve.solution cimport Coefficients, Solution
from ..solve.solver cimport solve_rows
from .objective cimport Objective

cnp.import_array()

cdef double ROUNDING = 1e-15  # of a residual, relative to the terms that make it up
cdef Py_ssize_t MOST_CONFIRMED = 2000  # terms; past them a factor can cost more than the descent


# Coordinates x in which Z's coefficients are uⱼ = unitⱼ xⱼ, but for the intercept, which is
# u₀ = x₀ − Σ originⱼ uⱼ + the target's origin.
cdef struct Frame:
    double* unit  # p
    double* origin  # q; zero without an intercept


cdef inline void to_z(
    Frame frame, const double* x, Py_ssize_t p, double offset, double* u
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(1, p):
        u[j] = frame.unit[j] * x[j]
        offset -= frame.origin[j] * u[j]
    u[0] = frame.unit[0] * x[0] + offset


cdef inline double partial(Frame frame, const double* gradient, Py_ssize_t j) noexcept nogil:
    return frame.unit[j] * (gradient[j] - frame.origin[j] * gradient[0])


# One target's progress.
cdef struct Walker:
    double momentum_steps  # since the last restart
    double least_root_loss


cdef class Descent:
    """Steps x, shape (k, p), in `frame`: the user's own coordinates at a given rate, and otherwise
    the `standard` ones, of centred columns with unit spread. Convergence is judged in those."""

    cdef Objective objective
    cdef object memory, least_rss
    cdef Frame frame, standard
    cdef double* sizes  # the rms of each column in `frame`, then the deviation of each target
    cdef cnp.ndarray x
    cdef double* anchor  # the iterate before momentum
    cdef Walker* walkers
    cdef double* gradient
    cdef double tolerance, asked
    cdef bint accelerated
    cdef readonly double rate
    cdef readonly bint converged, diverged

    def __cinit__(
        self, Rows rows not None, Basis basis not None, bint precomputed, start, double rate,
        double tolerance,
    ):
        """Start from the user's coefficients, shape (k, p). A rate of 0 asks for one from the
        spectrum, and for momentum."""
        cdef Objective objective = Objective(rows, basis, precomputed)
        self.objective, self.x = objective, np.array(start, float, order="C")
        self.accelerated, self.rate = rate == 0, rate
        self.tolerance = self.asked = tolerance
        self.choose_frames()
        self.enter_frame()
        if self.accelerated:
            self.rate = 1 / self.largest_curvature()
        with nogil:
            self.look()
        propagate(&objective.work.watch)

    cdef int choose_frames(self) except -1:
        cdef const Design* design = &self.objective.design
        cdef const Estimate* estimate = &self.objective.solution.estimate
        cdef Py_ssize_t j, p = design.p, q = design.q, k = q - p
        cdef Arena arena = Arena(NULL, 5 * padded(2 * q) + padded(k * p))
        self.memory = allocate(&arena)
        self.standard = Frame(take(&arena, p), cells(self.objective.means))
        self.frame = self.standard if self.accelerated else Frame(take(&arena, p), take(&arena, q))
        self.sizes, self.anchor = take(&arena, q + k), take(&arena, k * p)
        self.walkers = <Walker*>take(&arena, 2 * k)
        cdef cnp.ndarray epsilons = self.objective.rows.epsilons
        cdef double size, spread, root_weight = sqrt(self.objective.total_weight)
        for j in range(q):
            size, spread = estimate.sizes[j] / root_weight, cells(self.objective.deviations)[j]
            self.sizes[j] = estimate.norms[j] / root_weight if self.accelerated else size
            if j >= p:
                self.sizes[j + k], self.walkers[j - p] = spread, Walker(0, INFINITY)
            elif j < design.intercept or spread > (
                INPUT_ROUNDINGS * cells(epsilons)[j - design.intercept] * size
            ):
                self.standard.unit[j] = 1 / spread
            else:  # it varies only by rounding, so it is not stretched, and barely takes part
                self.standard.unit[j] = 1 / (size or 1)
            if not self.accelerated:
                self.frame.origin[j] = -design.shift[j]
                if j < p:
                    self.frame.unit[j] = 1 / design.scale[j]
        return 0

    cdef void enter_frame(self) noexcept:
        """Turn x from the user's coefficients into coordinates."""
        cdef const Design* design = &self.objective.design
        cdef Py_ssize_t t, j, p = design.p
        cdef double* x
        cdef double moved
        for t in range(design.q - p):
            x, moved = cells(self.x) + t * p, -(design.shift[p + t] + self.frame.origin[p + t])
            for j in range(p):
                x[j] *= design.scale[p + t]
                if self.accelerated:
                    x[j] /= design.scale[j]
                    moved += x[j] * (design.shift[j] + self.frame.origin[j])
                    x[j] /= self.frame.unit[j]
            x[0] += moved
        memcpy(self.anchor, self.x.data, (design.q - p) * p * sizeof(double))

    cdef double largest_curvature(self) except -1:
        """By the power method, with a margin. `look` corrects an estimate that is too low."""
        cdef Py_ssize_t j, p = self.objective.design.p
        cdef cnp.ndarray direction = 1.5 + np.sin(np.arange(p) ** 2.0)
        cdef double* v = cells(direction)
        cdef double* product
        cdef double length, last = 0
        with nogil:
            for _ in range(30):
                to_z(self.frame, v, p, 0, self.objective.coef.values.hi)
                product, length = self.objective.evaluate(0), 0
                for j in range(p):
                    v[j] = partial(self.frame, product, j) / self.objective.total_weight
                    length += v[j] * v[j]
                length = sqrt(length)
                if not fabs(length - last) > 0.01 * length or self.objective.work.watch.raised:
                    break
                for j in range(p):
                    v[j] /= length
                last = length
        propagate(&self.objective.work.watch)
        return min(1.1 * max(length, 1), p)

    cdef void look(self) noexcept nogil:
        """Evaluate the loss and gradient at x, and judge them."""
        cdef Py_ssize_t t, j, p = self.objective.design.p, pitch = self.objective.pitch
        cdef Py_ssize_t k = self.objective.coef.n_outputs
        cdef double* u = self.objective.coef.values.hi
        cdef double per_weight = 1 / self.objective.total_weight, slope, noise, root_loss
        cdef const double* gradient
        cdef Walker* walker
        for t in range(k):
            to_z(
                self.frame, <double*>self.x.data + t * p, p, self.frame.origin[p + t], u + t * pitch
            )
        self.gradient = self.objective.evaluate(1)
        self.converged = self.tolerance > 0
        for t in range(k):
            gradient, walker = self.gradient + t * pitch, &self.walkers[t]
            slope, noise = 0, self.sizes[p + t]
            for j in range(p):
                slope += partial(self.standard, gradient, j) ** 2
                noise += fabs(u[t * pitch + j]) * self.sizes[j]
            noise *= ROUNDING
            # The distance still to go is the slope over the curvature along it, and 1/n² is
            # about the least curvature that n steps of momentum leave unresolved.
            if self.converged:
                self.converged = sqrt(slope) * per_weight <= noise + (
                    self.tolerance * self.sizes[p + k + t] / (1 + walker.momentum_steps**2 / 10)
                )
            root_loss = sqrt(gradient[p] * per_weight)
            if not root_loss <= walker.least_root_loss * (1 + 1e-9) + 100 * noise:
                if not self.accelerated or not root_loss < 1e150:
                    self.diverged = True  # a stable rate lowers the loss at every step
                else:  # and with momentum, keeps it under that of the last restart
                    self.rate, walker.momentum_steps = self.rate / 2, 0
            if self.accelerated and walker.momentum_steps <= 1:
                walker.least_root_loss = root_loss
            elif not self.accelerated:
                walker.least_root_loss = min(walker.least_root_loss, root_loss)

    cdef void step(self) noexcept nogil:
        cdef Py_ssize_t t, j, p = self.objective.design.p
        cdef double rate = self.rate / self.objective.total_weight, uphill, momentum, moved
        cdef const double* gradient
        cdef double* x
        cdef double* anchor
        cdef Walker* walker
        for t in range(self.objective.coef.n_outputs):
            gradient, walker = self.gradient + t * self.objective.pitch, &self.walkers[t]
            x, anchor, uphill = <double*>self.x.data + t * p, self.anchor + t * p, 0
            for j in range(p):
                moved = rate * partial(self.frame, gradient, j)
                x[j] -= moved
                uphill += moved * (x[j] - anchor[j])
            if self.accelerated:
                if uphill > 0:
                    walker.momentum_steps = 0
                momentum = walker.momentum_steps / (walker.momentum_steps + 3)
                walker.momentum_steps += 1
                for j in range(p):
                    x[j], anchor[j] = x[j] + momentum * (x[j] - anchor[j]), x[j]

    def advance(self, Py_ssize_t most):
        """Take up to this many steps, and return the RSS after each, shape (steps, k)."""
        cdef Py_ssize_t t, n = 0, p = self.objective.design.p, k = self.objective.coef.n_outputs
        cdef cnp.ndarray history = np.empty((most, k))
        cdef double* rss = cells(history)
        cdef double cost = k * p * (
            2.0 * p if self.objective.precomputed else 4.0 * self.objective.design.rows.count
        )
        with nogil:
            while n < most and not (self.converged or self.diverged):
                self.step()
                self.look()
                for t in range(k):
                    rss[n * k + t] = self.gradient[t * self.objective.pitch + p]
                n += 1
                if cost > 1000 and interrupted(&self.objective.work.watch, 0, cost):
                    break
        propagate(&self.objective.work.watch)
        return history[:n]

    def tighten(self):
        """Go on with a smaller tolerance. False if the gradient is only rounding."""
        while self.converged and self.tolerance > 1e-3 * ROUNDING:
            self.tolerance /= 100
            with nogil:
                self.look()
            propagate(&self.objective.work.watch)
        return not self.converged

    def has_arrived(self, bint closely):
        """Along nearly collinear columns the gradient is tiny however far there is to go, so only
        the least RSS itself can confirm that a small gradient is the end. The tolerance refers to
        y's spread; but one wild cell can make that dwarf the RSS, so `closely` refers to both."""
        cdef Objective objective = self.objective
        cdef Py_ssize_t t, j, p = objective.design.p
        cdef double excess, least, total, slack
        if not objective.precomputed and p > MOST_CONFIRMED:
            return True
        for t in range(objective.coef.n_outputs):
            excess = sqrt(self.gradient[t * objective.pitch + p])
            for j in range(p):
                excess -= 10 * ROUNDING * objective.solution.estimate.sizes[j] * fabs(
                    objective.coef.values.hi[t * objective.pitch + j]
                )
            if excess <= 0:
                continue
            if self.least_rss is None:
                best = objective.solution if objective.precomputed else solve_rows(
                    objective.rows, objective.basis, default_goal()
                )
                self.least_rss = objective.in_own_units(best.rss, best)
            least, total = self.least_rss[t], objective.centred_total[t]
            slack = (1000 * self.asked) ** 2 * total
            if closely and least > 1e-28 * total:
                slack = min(slack, 1e8 * self.asked * least)
            if not excess <= sqrt(least * (1 + max(self.asked, 1e-7)) + slack):
                return False
        return True

    @property
    def rss(self):
        cdef Py_ssize_t pitch = self.objective.pitch, k = self.objective.coef.n_outputs
        return copy_of(self.gradient, k * pitch)[self.objective.design.p::pitch]

    def coefficients(self):
        """Where the descent stands."""
        cdef Objective objective = self.objective
        cdef Solution solution = objective.solution
        cdef Py_ssize_t k = objective.coef.n_outputs
        coef = copy_of(objective.coef.values.hi, k * objective.pitch).reshape(k, -1)
        coef = coef[:, :objective.design.p]
        fields = {name: getattr(solution, name) for name in ("scale", "shift", "norms", "sizes")}
        fields.update(solution.tally, total=objective.total, constant=objective.constant)
        fields.update(coef=(coef, 0 * coef), rss=self.rss)
        return Coefficients.of(objective.basis, fields)

    def coef(self):
        """The user's coefficients, (p, k). At a given rate they are exactly its iterates."""
        if self.accelerated:
            return self.coefficients().report()[0]
        return self.x.T / self.objective.solution.scale[self.objective.design.p:]

    def losses(self, rss):
        """S(w)/(2m) in the user's units, from RSS in Z's."""
        scale = self.objective.solution.scale[self.objective.design.p:]
        with np.errstate(over="ignore"):
            return rss / (2 * self.objective.total_weight) / scale / scale

    def largest_stable_rate(self):
        cdef Objective objective = self.objective
        largest = solve_rows(objective.rows, objective.basis, default_goal()).spectrum(False)[0]
        with np.errstate(all="ignore"):
            return 2 * objective.total_weight / (largest * objective.design.root_scale) ** 2
