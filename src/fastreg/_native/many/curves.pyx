"""Polynomials that the lanes cannot settle. Each is fitted as `polynomial` would fit it, since
its basis may have to follow its own x."""

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals

from ..base cimport Arena, dd, dd_add, dd_mul, dd_of, get
from ..base.arrays cimport allocate
from ..layout cimport UNSOLVED, Panel, curve_size, n_terms
from ..solve.solution cimport Solution
from ..solve.solver cimport Observations
from .decay cimport allow_for_decay
from .moving cimport Moving, reserve_moving, sum_window
from .outputs cimport leave_blank, record

from ..rows.domain import domain_of, survey

cnp.import_array()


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


cdef int solve_curve(Batch* batch, Outputs outputs, Part part, Py_ssize_t at) except -1:
    cdef Py_ssize_t n_obs = survey(part, allow_empty=True)[0]
    cdef Expansion expansion, powers
    cdef Moving moving
    cdef Arena arena = Arena(NULL, 0)
    if n_obs < (1 if batch.results.keeps_aliased else n_terms(batch.model)):
        leave_blank(&batch.results, batch.model, at, n_obs, 0)
        return 0
    cdef Solution solution = outputs.solve_curve(part)
    _tables = solution.basis.expand(&expansion), expand_in_t(solution.basis, &powers)
    store_curve(
        &solution.estimate, &solution.design, &powers, 0,
        batch.results.curves + at * curve_size(batch.model),
    )
    record(&batch.results, batch.model, at, &solution.estimate, &solution.design, &expansion, 0, 1)
    if batch.model.decays:
        reserve_moving(&moving, &arena, &solution.design)
        _memory = allocate(&arena)
        reserve_moving(&moving, &arena, &solution.design)
        sum_window(&moving, &solution.design)
        allow_for_decay(&batch.results, at, &solution.estimate, &expansion, &moving)
    return 0


cdef int solve_curves(Batch* batch, Outputs outputs, Rows rows) except -1:
    cdef Part part = Part(rows.inputs, rows.targets, rows.weights, rows.drop)
    cdef Py_ssize_t i, at, n_obs
    part.located = batch.design
    for i in range(batch.n_fits):
        at = batch.order[i] if batch.order else i
        if batch.results.rank[at] == UNSOLVED:
            PyErr_CheckSignals()
            batch.locate(batch, i, &part.located, part.panels)
            n_obs = batch.results.n_obs[at]
            try:
                solve_curve(batch, outputs, part, at)
            except ValueError as error:
                outputs.blame(i, error)
            if batch.model.decays:  # rows count even once their weights are 0
                batch.results.n_obs[at] = n_obs
    return 0
