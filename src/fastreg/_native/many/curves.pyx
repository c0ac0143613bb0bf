"""Polynomials that the lanes cannot settle. Each is fitted as `polynomial` would fit it, since
its basis may have to follow its own x."""

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals

from ..base cimport Arena, dd, dd_add, dd_mul, dd_of, get
from ..base.arrays cimport allocate
from ..layout cimport UNSOLVED, Panel, Span, curve_size, n_terms
from ..solve.estimate cimport inverse_trace
from ..solve.ladder cimport Ladder, default_goal
from ..solve.solution cimport Solution
from ..solve.solver cimport Observations, prepare
from .decay cimport allow_for_decay
from .moving cimport Moving, move, reserve_moving, solve_moving, sum_window, take_frame
from .outputs cimport leave_blank, record

from ..rows.domain import domain_of, survey

cnp.import_array()

cdef double MOST_GROWTH = 100  # of κ², after which a window needs a basis of its own


cdef class Part(Observations):
    """The rows of one fit in a batch."""

    cdef Design located
    cdef Panel[3] panels

    cdef void describe(self, Design* design) noexcept:
        Rows.describe(self, design)
        design.inputs, design.targets = self.located.inputs, self.located.targets
        design.weights, design.rows = self.located.weights, self.located.rows
        design.clock, design.now = self.located.clock, self.located.now

    def domain(self):
        return domain_of(self, with_targets=True)


cdef object expand_in_t(Basis basis, Expansion* powers):
    """As `Basis.expand`, for the powers of the basis's own t."""
    shift = np.zeros_like(basis.input_shift)
    return Basis(basis.intercept, basis.terms, basis.input_scale, shift).expand(powers)


cdef void store_curve(
    const Estimate* estimate, const Design* design, const Expansion* powers, Py_ssize_t t,
    double* curve,
) noexcept nogil:
    cdef Py_ssize_t i, j, p = design.p, n = powers.n
    cdef dd total
    curve[0], curve[1] = design.input_scale[0], design.input_shift[0]
    for i in range(n):
        total = dd_of(0 if i else design.shift[p + t])
        for j in range(max(i + p - n, 0), p):
            total = dd_add(total, dd_mul(
                get(powers.rows, i * n + j + n - p),
                get(estimate.coef.values, t * estimate.coef.pitch + j),
            ))
        curve[2 + i] = total.hi / design.scale[p + t]
        curve[2 + n + i] = total.lo / design.scale[p + t]


cdef class Curve:
    """A polynomial that was fitted afresh. Later windows keep its basis while that suits them."""

    cdef Solution solution
    cdef Expansion expansion, powers
    cdef Moving moving
    cdef Ladder ladder
    cdef double first_trace
    cdef list owners

    def __cinit__(self, Solution solution not None):
        self.solution = solution
        self.owners = [
            solution.basis.expand(&self.expansion), expand_in_t(solution.basis, &self.powers)
        ]

    cdef int prepare_to_move(self) except -1:
        cdef Arena arena = Arena(NULL, 0)
        cdef Solution later = Solution.__new__(Solution)
        reserve_moving(&self.moving, &arena, &self.solution.design)
        self.owners += later, allocate(&arena)
        reserve_moving(&self.moving, &arena, &self.solution.design)
        take_frame(&self.moving, &self.solution.design)
        self.ladder.design, self.ladder.goal = self.solution.design, default_goal()
        self.ladder.design.rows.count = 1
        self.owners.append(prepare(later, self.solution.basis, &self.ladder, 1))
        self.first_trace = inverse_trace(&self.solution.estimate)
        return 0

    cdef bint moves_to(self, Span rows) noexcept:
        return (
            move(&self.moving, rows.first, rows.first + rows.count)
            and solve_moving(&self.ladder, &self.moving, True)
            and self.ladder.estimate.factor.rank == self.solution.rank
            and self.ladder.inverse_trace < MOST_GROWTH * self.first_trace
        )

    cdef void store(
        self, Batch* batch, Py_ssize_t i, const Estimate* estimate, const Design* design
    ) noexcept:
        cdef Py_ssize_t at = batch.order[i] if batch.order else i, n_obs = batch.results.n_obs[at]
        cdef double* curve = batch.results.curves + at * curve_size(batch.model)
        store_curve(estimate, design, &self.powers, 0, curve)
        record(&batch.results, batch.model, at, estimate, design, &self.expansion, 0, 1)
        if batch.model.decays:
            if not self.moving.is_summed:
                sum_window(&self.moving, design)
            allow_for_decay(&batch.results, at, estimate, &self.expansion, &self.moving, i)
            batch.results.n_obs[at] = n_obs  # rows count even once their weights are 0


cdef int solve_curves(Batch* batch, Outputs outputs, Rows rows, bint are_windows) except -1:
    cdef Part part = Part(rows.inputs, rows.targets, rows.weights, rows.drop)
    cdef Curve curve = None
    cdef Py_ssize_t i, at, n_obs, least = 1 if batch.results.keeps_aliased else n_terms(batch.model)
    part.located = batch.design
    for i in range(batch.n_fits):
        at = batch.order[i] if batch.order else i
        if batch.results.rank[at] != UNSOLVED:
            continue
        PyErr_CheckSignals()
        batch.locate(batch, i, &part.located, part.panels)
        if are_windows and curve is not None and curve.moves_to(part.located.rows):
            curve.store(batch, i, &curve.ladder.estimate, &curve.ladder.design)
            continue
        try:
            n_obs = survey(part, allow_empty=True)[0]
            curve = Curve(outputs.solve_curve(part)) if n_obs >= least else None
        except ValueError as error:
            outputs.blame(i, error)
        if curve is None:
            n_obs = batch.results.n_obs[at] if are_windows else n_obs
            leave_blank(&batch.results, batch.model, at, n_obs, 0)
            continue
        if are_windows:
            curve.prepare_to_move()
        curve.store(batch, i, &curve.solution.estimate, &curve.solution.design)
    return 0
