"""The loop of gradient descent, plain or with Nesterov's momentum and adaptive restart
(O'Donoghue and Candès, 2015)."""

import numpy as np

cimport numpy as cnp
from libc.math cimport fabs, sqrt

from ..base.pool cimport interrupted, propagate
from ..solve.ladder cimport advance
from .objective cimport Objective

cnp.import_array()

cdef double ROUNDING = 1e-15  # of a residual, relative to the terms that make it up


# Coordinates x in which Z's coefficients are uⱼ = unitⱼ xⱼ, but for the intercept, which is
# u₀ = x₀ − Σ originⱼ uⱼ + the target's origin.
cdef struct Frame:
    const double* unit  # p
    const double* origin  # q; zero without an intercept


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


cdef inline double* cells(cnp.ndarray array) noexcept:
    return <double*>array.data


# One target's progress.
cdef struct Walker:
    double momentum_steps  # since the last restart
    double least_root_loss


cdef class Descent:
    """Steps x, shape (k, p), in `frame`. Convergence is judged in the `standard` frame."""

    cdef Objective objective
    cdef tuple arrays
    cdef Frame frame, standard
    cdef const double* sizes
    cdef readonly cnp.ndarray x
    cdef double* anchor  # the iterate before momentum
    cdef Walker* walkers
    cdef double* gradient
    cdef double tolerance
    cdef bint accelerated
    cdef readonly double rate
    cdef readonly bint converged, diverged

    def __cinit__(
        self, Objective objective not None, tuple frame, tuple standard, cnp.ndarray sizes,
        cnp.ndarray x, double rate, double tolerance,
    ):
        """A rate of 0 asks for one from the spectrum, and for momentum. `sizes` holds the root
        mean square of each column in `frame`, then the deviation of each target."""
        anchor, walkers = x.copy(), np.full((len(x), 2), (0, np.inf))
        self.objective, self.x, self.tolerance = objective, x, tolerance
        self.arrays = frame, standard, sizes, anchor, walkers
        self.frame = Frame(cells(frame[0]), cells(frame[1]))
        self.standard = Frame(cells(standard[0]), cells(standard[1]))
        self.sizes, self.anchor, self.walkers = cells(sizes), cells(anchor), <Walker*>cells(walkers)
        self.accelerated, self.rate = rate == 0, rate
        if self.accelerated:
            self.rate = 1 / self.largest_curvature()
        with nogil:
            self.look()
        propagate(&objective.work.watch)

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

    def position(self):
        """Z's coefficients at x, shape (k, p), and the RSS there."""
        cdef Py_ssize_t p = self.objective.design.p, k = self.objective.coef.n_outputs
        cdef Py_ssize_t size = k * self.objective.pitch
        coef = self.objective.solution.copy(self.objective.coef.values.hi, size).reshape(k, -1)
        return coef[:, :p], self.objective.solution.copy(self.gradient, size).reshape(k, -1)[:, p]
