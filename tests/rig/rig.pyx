# cython: auto_pickle=False, freethreading_compatible=True
"""Calls one kernel at a time, on memory that the tests can see. Two words are an axis of 2."""

import numpy as np

cimport numpy as cnp

from fastreg._native.base cimport PATCH_COLUMNS, Planes, padded
from fastreg._native.base.arrays cimport cells
from fastreg._native.kernels.dispatch cimport kernels
from fastreg._native.layout cimport (
    Block, Combination, Design, Factor, Fitted, Patch, Projection, Residual, Scoring, Tally,
    diagonal, gram_size,
)
from fastreg._native.rows.basis cimport Basis
from fastreg._native.rows.columns cimport Rows

cnp.import_array()

cdef enum:
    PITCH = 72  # room for 64 rows
    N_SPARE = 8


cdef Planes planes(cnp.ndarray words):
    return Planes(cells(words), cells(words) + words.size // 2)


cdef Combination combination(cnp.ndarray words, bint triangular):
    return Combination(planes(words), words.shape[2], words.shape[2], words.shape[1], triangular)


cdef class Rig:
    """One block of all these rows. `z` and `spare` are views of it, of shape (2, rows, columns)."""

    cdef Design design
    cdef Block block
    cdef readonly Tally tally
    cdef readonly object z, spare
    cdef object owners

    def __cinit__(self, Rows rows, Basis basis, cnp.ndarray scale, cnp.ndarray shift):
        rows.describe(&self.design)
        basis.describe(&self.design)
        cdef Py_ssize_t q = self.design.q, m = self.design.rows.count, first = not basis.intercept
        memory = np.zeros((2, 1 + q + self.design.n_mapped + N_SPARE, PITCH))
        norms = np.zeros(9 * q)
        self.owners = rows, basis, scale, shift, memory, norms
        self.design.scale, self.design.shift = cells(scale), cells(shift)
        self.block.root, self.block.norms = planes(memory), cells(norms)
        self.block.z = self.column(first)
        self.block.spare = self.column(memory.shape[1] - N_SPARE)
        self.block.pitch, self.block.rows = PITCH, self.design.rows
        self.block.n_rows = -(-m // kernels.lanes) * kernels.lanes
        self.z, self.spare = memory[:, first:first + q, :m].mT, memory[:, -N_SPARE:, :m].mT

    cdef Planes column(self, Py_ssize_t j):
        return Planes(self.block.root.hi + j * PITCH, self.block.root.lo + j * PITCH)

    cdef object unpacked(self, sums):
        """The terms' rows of the upper triangle, and the targets' squares."""
        p, q = self.design.p, self.design.q
        rows = np.triu(sums[..., :p * q].reshape(*sums.shape[:sums.ndim - 1], p, q))
        return rows, sums[..., [diagonal(p, q, j) for j in range(p, q)]]

    def fill(self, bint extended):
        kernels.fill(&self.design, &self.block, extended, &self.tally)

    def survey(self):
        peaks = np.full((self.design.q + 1, 2), -np.inf)
        kernels.survey(&self.design, &self.block, NULL, cells(peaks), &self.tally)
        return peaks

    def gram(self):
        sums = np.zeros(gram_size(self.design.p, self.design.q))
        kernels.gram(&self.design, &self.block, cells(sums))
        return self.unpacked(sums)

    def extended_gram(self):
        sums = np.zeros((2, gram_size(self.design.p, self.design.q)))
        kernels.extended_gram(&self.design, &self.block, planes(sums))
        return self.unpacked(sums)

    def patch_gram(self, Patch patch, bint extended):
        sums = np.zeros((2, PATCH_COLUMNS, PATCH_COLUMNS))
        kernels.patch_gram(&self.block, &patch, extended, planes(sums))
        return sums[:, :patch.height, :patch.width]

    def quick_gradient(self, Py_ssize_t column, cnp.ndarray coef, double constant):
        cdef Residual[2] residuals
        sums = np.zeros((2, padded(self.design.p + 1) + 8))
        residuals[0].column, residuals[0].coef, residuals[1].column = column, cells(coef), -1
        residuals[0].constant.hi, residuals[0].constant.lo = constant, constant * 2.0**-60
        kernels.quick_gradient(&self.design, &self.block, residuals, planes(sums))
        return sums[:, :self.design.p + 1]

    def guided_gram(self, cnp.ndarray coef, cnp.ndarray shift):
        cdef Residual guide
        sums = np.zeros(gram_size(self.design.p, self.design.q))
        guide.column, guide.coef = self.design.p, cells(coef)
        guide.constant.hi, guide.constant.lo = -coef[0], 0
        kernels.guided_gram(&self.design, &self.block, &guide, cells(shift), cells(sums))
        return self.unpacked(sums)

    def transpose_block(self):
        rows = np.ones((2, self.block.n_rows, padded(self.design.q)))
        kernels.transpose_block(&self.block, self.design.q, planes(rows), rows.shape[2])
        return rows[:, :self.design.rows.count]

    def read_raw(self):
        return kernels.read_raw(&self.design.inputs, &self.block, self.block.z.hi, True)

    def dots(self):
        sums = np.zeros(self.design.q + 4)
        kernels.dots(&self.block, self.block.spare.hi, self.block.z.hi, self.design.q, cells(sums))
        return sums[:self.design.q]

    def extended_gradient(self):
        sums = np.zeros((2, self.design.q - self.design.p, padded(self.design.p + 1)))
        kernels.extended_gradient(&self.design, &self.block, planes(sums))
        return sums[..., :self.design.p + 1]

    def combine(self, cnp.ndarray words, bint triangular):
        cdef Combination by = combination(words, triangular)
        kernels.combine(&self.design, &self.block, &by, self.block.spare.hi)

    def subtract(self, cnp.ndarray words):
        cdef Combination by = combination(words, False)
        kernels.subtract(&self.block, &by, self.block.spare)

    def square_rows(self):
        kernels.square_rows(&self.block, self.block.z.hi, self.design.q, self.block.spare.hi)

    def score_rows(self, int power, double highest):
        """In place, with fitted values in the first spare column, and leverages to the second."""
        cdef double* z = self.block.z.hi
        cdef double* spare = self.block.spare.hi
        cdef Py_ssize_t p = self.design.p
        cdef Scoring job = Scoring(z, p, z + p * PITCH, spare, power, highest, spare + PITCH, z)
        return kernels.score_rows(&self.block, &job)

    def fused_gradient(self, cnp.ndarray u):
        sums = np.zeros(self.design.q + 16)
        self.design.in_place = True
        kernels.fused_gradient(&self.design, &self.block, cells(u), cells(sums), &self.tally)
        return sums[:self.design.p + 1]


def accumulate(cnp.ndarray total, cnp.ndarray carry, cnp.ndarray part):
    kernels.accumulate(planes(total), cells(carry), planes(part), carry.size)


def project(cnp.ndarray y, cnp.ndarray shift, cnp.ndarray onto):
    """The shift and `onto` must be padded."""
    cdef Py_ssize_t m = y.shape[0], k = y.shape[1], p = onto.shape[0] - 1
    sums, peaks = np.zeros((2, p + 1, padded(k))), np.zeros(padded(k))
    cdef Projection job = Projection(
        cells(y), k, 0, m, k, cells(shift), cells(onto), onto.shape[1], p, planes(sums), padded(k),
        cells(peaks),
    )
    kernels.project(&job)
    return sums.sum(axis=0)[:, :k], peaks[:k]


def deduct(cnp.ndarray y, cnp.ndarray shift, cnp.ndarray terms, cnp.ndarray coef):
    """The shift and the coefficients must be padded to whole strips."""
    cdef Py_ssize_t m = y.shape[0], k = y.shape[1], p = coef.shape[1], pitch = coef.shape[2]
    bounded = np.dstack([terms, abs(terms).max(axis=2)])
    reaches, out = abs(coef[0]).sum(axis=0), np.zeros((m, pitch))
    cdef Projection job = Projection(
        cells(y), k, 0, m, k, cells(shift), NULL, 0, p, Planes(NULL, NULL), pitch, NULL
    )
    cdef Fitted fitted = Fitted(planes(bounded), planes(coef), cells(reaches), True, True)
    kernels.deduct(&job, &fitted, cells(out))
    return out[:, :k]


def add_multiple(cnp.ndarray total, double gain, cnp.ndarray part):
    kernels.add_multiple(planes(total), gain, cells(part), part.size)


cdef class Eliminated:
    """The factor of the first p rows of a Gram matrix, (2, q, q), with one floor for all."""

    cdef Factor factor
    cdef readonly object kept, started, left, right

    def __cinit__(self, cnp.ndarray gram, Py_ssize_t p, double floor, bint extended, panel=999):
        cdef Py_ssize_t j, q = gram.shape[1], inverse = padded(q), pitch = inverse + padded(p)
        rows, floors, self.kept = np.zeros((2, p, pitch)), np.full(pitch, floor), np.zeros(2 * p)
        self.factor = Factor(
            planes(rows), p, q, inverse, pitch, NULL, cells(self.kept), cells(self.kept) + p, 0,
            extended, False,
        )
        for j in range(p):
            row = np.ascontiguousarray(gram[:, j])
            kernels.start_row(&self.factor, planes(row), j)
        self.started = rows[..., :q].copy(), rows[..., inverse:inverse + p].copy()
        for j in range(p):
            if j and j % panel == 0:
                bottom = min(j + panel, p)
                kernels.reduce_panel(&self.factor, j, bottom, j, q - j)
                kernels.reduce_panel(&self.factor, j, bottom, inverse, j)
            self.kept[j] = kernels.eliminate(&self.factor, j, j - j % panel, cells(floors))
        self.kept, self.left = self.kept[:p], rows[..., :q]
        self.right = rows[..., inverse:inverse + p]

    def apply(self, values, bint transposed):
        given, out = np.zeros((2, 2, padded(self.factor.p)))
        given[0, :self.factor.p] = values
        if transposed:
            kernels.apply_transpose(&self.factor, planes(given), planes(out))
        else:
            kernels.apply_inverse(&self.factor, planes(given), planes(out))
        return out[:, :self.factor.p]


include "lanes.pxi"
include "scatter.pxi"
