"""A few rows held at a time, so that tiny updates of a stream share the cost of a merge."""

import numpy as np

cimport numpy as cnp
from libc.math cimport isfinite
from libc.string cimport memcpy, memset

from ..base cimport FEW_ROWS, HELD_AT_ONCE, Arena, take
from ..base.arrays cimport allocate
from ..kernels.dispatch cimport kernels
from ..layout cimport Block, Design, Tally
from ..rows.columns cimport Columns, Rows
from ..rows.driver cimport PassKind, Workspace, block_for, reserve_workspace

from .stored_gram import summarise

cnp.import_array()


cdef class Pending:
    """Rows of [inputs, targets, weight] that float64 holds exactly."""

    cdef cnp.ndarray values, epsilons
    cdef Py_ssize_t n_inputs, n_targets, count
    cdef double low, high
    cdef object memory
    cdef Workspace work
    cdef double* ones
    cdef double* zeros
    cdef double* new_epsilons

    def __cinit__(self, Py_ssize_t n_inputs, Py_ssize_t n_targets, double low, double high):
        """Inputs outside low … high are not held, as their terms might overflow later."""
        self.n_inputs, self.n_targets, self.low, self.high = n_inputs, n_targets, low, high

    cdef int prepare(self, const Design* design) except -1:
        """Allocate for the first rows to be held; a stream of large chunks never has any."""
        cdef Arena arena = Arena(NULL, 0)
        cdef Py_ssize_t j
        self.values, self.epsilons = np.empty((FEW_ROWS, design.q + 1)), np.zeros(design.q)
        self.reserve(&arena, design)
        self.memory = allocate(&arena)
        self.reserve(&arena, design)
        for j in range(design.q):
            self.ones[j], self.zeros[j] = 1, 0
        return 0

    cdef void reserve(self, Arena* arena, const Design* design) noexcept:
        self.ones, self.zeros = take(arena, design.q), take(arena, design.q)
        self.new_epsilons = take(arena, design.q)
        reserve_workspace(&self.work, arena, design, 1, 0, 1)

    def hold(self, Rows rows not None):
        """Keep all these rows and return True, or none: if there is no room or anything unusual."""
        cdef Design design
        cdef Tally tally
        cdef Py_ssize_t m = rows.inputs.n_rows, n = self.n_inputs
        if not 0 < m <= HELD_AT_ONCE or rows.inputs.table.n_columns != n:
            return False
        if rows.targets.table.n_columns != self.n_targets:
            return False
        rows.describe(&design)
        if self.memory is None:
            self.prepare(&design)
        if self.count + m > self.values.shape[0]:
            return False
        design.scale, design.shift, design.weights_apart = self.ones, self.zeros, True
        design.epsilons = self.new_epsilons
        memcpy(self.new_epsilons, self.epsilons.data, design.q * sizeof(double))
        memset(&tally, 0, sizeof(Tally))
        cdef Block block = block_for(&self.work, &design, PassKind.EXTENDED, 0)
        block.rows = design.rows
        kernels.fill(&design, &block, True, &tally)
        if tally.fault or tally.n_dropped or not self.copy_out(&design, &block):
            return False
        rows.targets.raise_epsilons(self.new_epsilons + n)
        memcpy(self.epsilons.data, self.new_epsilons, design.q * sizeof(double))
        self.count += m
        return True

    cdef bint copy_out(self, const Design* design, const Block* block) noexcept:
        cdef double* out = <double*>self.values.data + self.count * (design.q + 1)
        cdef Py_ssize_t i, j
        for i in range(block.rows.count):
            for j in range(design.q):
                out[j] = block.z.hi[j * block.pitch + i]
                if block.z.lo[j * block.pitch + i] or not isfinite(out[j]):
                    return False
                if j < design.p and not self.low <= out[j] <= self.high:
                    return False
            out[design.q] = block.spare.hi[i] if design.weights.n_columns else 1
            out += design.q + 1
        return True

    def added_to(self, total):
        if not self.count:
            return total
        held, n = self.values[:self.count], self.n_inputs
        parts = [Columns("rows", (part,)) for part in (held[:, :n], held[:, n:n + self.n_targets])]
        weights = Columns("weights", (held[:, n + self.n_targets],))
        gram = summarise(Rows(*parts, weights, False), total.basis)
        gram.epsilons[:] = self.epsilons
        return total + gram
