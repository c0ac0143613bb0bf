"""The solution of least norm, among the many that a rank-deficient problem has."""

import numpy as np

cimport numpy as cnp
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport fabs, hypot, sqrt
from libc.string cimport memset

from ..base cimport Dense, dd, substitute, two_sum
from ..base.arrays cimport blank, cells, copy_of, doubles, is_finite, zeros
from ..base.norms cimport dense
from ..layout cimport Factor, left_row, right_row
from ..solve.estimate cimport Estimate
from ..solve.rule cimport MODEST_SHARE
from ..solve.solution cimport Solution
from .householder cimport QR

cnp.import_array()

cdef double ROUNDING = 1e-15  # of a column: a share under this is no part of its relation
cdef int REFINEMENTS = 2
cdef Py_ssize_t MANY_RELATED = 48  # columns, up to which their own factor costs little


cdef cnp.ndarray zero_matrix(cnp.npy_intp n_rows, cnp.npy_intp n_columns):
    cdef cnp.npy_intp[2] shape = [n_rows, n_columns]
    return cnp.PyArray_ZEROS(2, shape, cnp.NPY_DOUBLE, 0)


cpdef cnp.ndarray shortest(matrix, rhs):
    """The shortest x, (n, k), with matrix @ x = rhs, for one or more independent rows, and columns
    of any scale. None if float64 cannot hold the problem or its answer.

    Householder QR of aᵀ is stable row by row once its rows are sorted by size and its columns are
    pivoted (Cox and Higham, 1998). It leaves the rounding of x's largest entry in all the others.
    Refinement makes each equation hold to the rounding of its own terms (Skeel, 1980).
    """
    cdef cnp.ndarray a = doubles(matrix), b = doubles(rhs), peaks = zeros(a.shape[1]), left, step
    cdef Py_ssize_t i, j, n = a.shape[1]
    if not is_finite(a):
        return None
    for i in range(a.shape[0]):
        for j in range(n):
            cells(peaks)[j] = min(cells(peaks)[j], -fabs(cells(a)[i * n + j]))
    cdef cnp.ndarray order = cnp.PyArray_ArgSort(peaks, 0, cnp.NPY_MERGESORT)
    cdef QR qr = QR.__new__(QR, a.take(order, 1).T, True)
    cdef cnp.ndarray x = shortest_by_qr(qr, order, b)
    for _ in range(0 if x is None else REFINEMENTS):
        left = unmet(a, b, x)
        step = None if left is None else shortest_by_qr(qr, order, left)
        if step is None:
            break
        x += step
    return x


cdef cnp.ndarray unmet(cnp.ndarray a, cnp.ndarray b, cnp.ndarray x):
    """b − ax, or None if that is only rounding. A plain sum's own error would undo a refinement."""
    cdef Py_ssize_t i, j, t, n = a.shape[1], k = b.shape[1]
    cdef cnp.ndarray left = cnp.PyArray_NewCopy(b, cnp.NPY_CORDER)
    cdef double term, size, lost
    cdef dd total
    cdef bint is_met = True
    for i in range(a.shape[0]):
        for t in range(k):
            total.hi, size, lost = cells(left)[i * k + t], 0, 0
            for j in range(n):
                term = cells(a)[i * n + j] * cells(x)[j * k + t]
                total = two_sum(total.hi, -term)
                size, lost = size + fabs(term), lost + total.lo
            cells(left)[i * k + t] = total.hi + lost
            is_met &= fabs(cells(left)[i * k + t]) <= 2 * DBL_EPSILON * size
    return None if is_met else left


cdef cnp.ndarray shortest_by_qr(QR qr, cnp.ndarray order, cnp.ndarray b):
    """With a[:, order]ᵀP = QR, x[order] = QR⁻ᵀPᵀb. None unless b and x are finite."""
    cdef Py_ssize_t i, t, n = order.shape[0], k = b.shape[1]
    cdef cnp.ndarray y = zero_matrix(k, n).T, x = zero_matrix(n, k)
    cdef Dense triangle = dense(qr.factored), rhs = dense(y)
    if not is_finite(b):
        return None
    for i in range(b.shape[0]):
        for t in range(k):
            cells(y)[t * n + i] = cells(b)[(<cnp.npy_intp*>qr.order.data)[i] * k + t]
    with nogil:
        substitute(triangle, rhs, True)
    qr.rotate(y, False)
    for i in range(n):
        for t in range(k):
            cells(x)[(<cnp.npy_intp*>order.data)[i] * k + t] = cells(y)[t * n + i]
    return x if is_finite(x) else None


cdef void drop_chance_shares(
    const Estimate* estimate, double* shares, double remainder, double* scratch
) noexcept:
    """A column that is explained but for a remainder has a small share of every other column by
    chance, which other units would make a large one. Zero those that are no larger than the
    remainder; then those that cancel to no more, as the shares of ones and timestamps do."""
    cdef const Factor* factor = &estimate.factor
    cdef Py_ssize_t i, j, p = factor.p
    cdef double square = 0
    memset(scratch, 0, p * sizeof(double))
    for j in range(p):
        if not factor.kept[j] or fabs(shares[j]) * estimate.norms[j] <= remainder:
            shares[j] = 0
        elif shares[j] ** 2 <= remainder**2 * estimate.variances[j]:
            for i in range(j + 1):
                scratch[i] += left_row(factor, i).hi[j] * shares[j]
    for i in range(p):
        square += scratch[i] ** 2
    for j in range(p if square <= remainder**2 else 0):
        if shares[j] ** 2 <= remainder**2 * estimate.variances[j]:
            shares[j] = 0


def least_norm(Solution solution not None, cnp.ndarray coef not None, Py_ssize_t first, tiny=()):
    """The shortest coef[first:] that fits as `coef` does, and leaves out these tiny columns."""
    if not solution.deficient:
        return coef[first:]
    cdef const Estimate* estimate = &solution.estimate
    cdef const Factor* factor = &estimate.factor
    cdef Py_ssize_t a, j, p = factor.p
    cdef cnp.ndarray shares = blank(p - factor.rank, factor.rank - first), scratch = zeros(2 * p)
    cdef double* relation = cells(scratch) + p
    cdef double* share = cells(shares)
    for a in range(p):
        if not factor.kept[a]:
            for j in range(p):
                relation[j] = -right_row(factor, a).hi[j]
            drop_chance_shares(
                estimate, relation, max(factor.remainders[a], ROUNDING * estimate.norms[a]),
                cells(scratch),
            )
            for j in tiny:
                relation[j] = 0
            for j in range(first, p):
                if factor.kept[j]:
                    share[0] = relation[j]
                    share += 1
    cdef Relations relations = Relations.__new__(
        Relations, copy_of(factor.kept + first, p - first), shares,
        copy_of(estimate.norms + first, p - first), copy_of(estimate.sizes + first, p - first),
        copy_of(factor.remainders + first, p - first),
        copy_of(solution.design.scale + first, p - first),
    )
    return relations.least_norm(coef[first:] if first else coef, allowed_harm(solution))


def shares_of_targets(Solution solution not None):
    """The targets as combinations of the kept terms, if those explain them: (k, p)."""
    cdef const Estimate* estimate = &solution.estimate
    cdef Py_ssize_t t, p = estimate.factor.p, k = estimate.coef.n_outputs
    cdef cnp.ndarray shares = solution.coef[0]
    cdef cnp.ndarray scratch = zeros(p)
    for t in range(k):
        drop_chance_shares(
            estimate, cells(shares) + t * p,
            max(sqrt(estimate.rss[t]), ROUNDING * estimate.norms[p + t]), cells(scratch),
        )
    return shares


cdef class Relations:
    """How n columns, multiplied by `scale`, depend on each other: aliased column a is
    Σᵢ shares[a, i] · kept column i. The other arrays have an entry for each column."""

    cdef cnp.ndarray shares, norms, scale, harms
    cdef list kept, aliased

    def __cinit__(self, kept, shares, norms, sizes, remainders, scale):
        cdef Py_ssize_t j, n = len(kept)
        cdef cnp.ndarray flags = doubles(kept), lengths = doubles(sizes), left = doubles(remainders)
        cdef double remainder
        self.kept, self.aliased = [], []
        self.shares, self.norms, self.scale = doubles(shares), doubles(norms), doubles(scale)
        self.harms = zeros(n)  # what a coefficient of 1 can add to the residuals, in float64
        for j in range(n):
            (self.kept if cells(flags)[j] else self.aliased).append(j)
            remainder = 0 if cells(flags)[j] else cells(left)[j]
            cells(self.harms)[j] = (
                2 * (remainder + DBL_EPSILON * cells(lengths)[j]) / cells(self.scale)[j]
            )

    cpdef least_norm(self, cnp.ndarray coef, cnp.ndarray allowed):
        """The shortest coefficients, (n, k), that fit as `coef` does, whose aliased ones are zero.

        A relation holds only to rounding. The shortest solution can lean on it so hard, as when
        timestamps shrink an intercept, that it no longer fits. If it adds more than is `allowed`
        to a target's residuals, minimise ‖x‖² + λ²‖harms ∘ x‖² instead, for λ = ‖coef‖/allowed.
        """
        coef, allowed = doubles(coef), doubles(allowed)
        cdef cnp.ndarray x = self.shortest_for(coef, 0)
        cdef Py_ssize_t t, j, k = coef.shape[1]
        cdef double harm, own_harm, size, damping = 0
        cdef list harmed = []
        for t in range(k):
            harm = own_harm = size = 0
            for j in range(coef.shape[0]):
                harm = hypot(harm, cells(self.harms)[j] * cells(x)[j * k + t])
                own_harm = hypot(own_harm, cells(self.harms)[j] * cells(coef)[j * k + t])
                size = hypot(size, cells(coef)[j * k + t])
            if harm > cells(allowed)[t] + 4 * own_harm:
                harmed.append(t)
                damping = max(damping, size / (cells(allowed)[t] + 2 * own_harm))
        if harmed:
            x[:, harmed] = self.shortest_for(doubles(coef[:, harmed]), damping)
        return x

    cdef bint project(self, cnp.ndarray x, list involved, list columns) except -1:
        """Take from x its part along the few relations, which needs no factor of the many columns
        in them. A large share would cancel digits, so then do nothing, and return False."""
        kept = columns[:len(involved)]
        shares = self.shares[:, involved] * self.scale[kept] / self.scale[self.aliased, None]
        if not abs(shares).max() < MODEST_SHARE:
            return False
        pulls = np.einsum("ai,it->at", shares, x[kept])
        part = shortest(np.hstack([shares, -np.eye(len(shares))]), pulls)
        if part is None:
            return False
        x[self.aliased] = -part[len(kept):]
        x[kept] -= np.einsum("ai,at->it", shares, x[self.aliased])
        return True

    cdef cnp.ndarray shortest_for(self, cnp.ndarray coef, double damping):
        """xᵢ/scaleᵢ + Σₐ shares[a, i] · xₐ/scaleₐ must not change. Kept columns that are in no
        relation keep their coefficients to the last bit."""
        cdef cnp.ndarray x = cnp.PyArray_NewCopy(coef, cnp.NPY_CORDER)
        cdef Py_ssize_t a, i, j, t, row, r = len(self.kept), d = len(self.aliased), k = x.shape[1]
        cdef const double* shares = cells(self.shares)
        cdef list involved = []
        for i in range(r):
            for a in range(d):
                if shares[a * r + i]:
                    involved.append(i)
                    break
        cdef list columns = [self.kept[i] for i in involved] + self.aliased
        cdef Py_ssize_t n_rows = len(involved), n = len(columns)
        if not n_rows:
            return x
        if not damping and n_rows > MANY_RELATED + d and self.project(x, involved, columns):
            return x
        cdef cnp.ndarray matrix = zero_matrix(n_rows, n), rhs = zero_matrix(n_rows, k)
        cdef cnp.ndarray costs = zeros(2 * n)
        cdef double* cost = cells(costs)  # of a coefficient of 1; the unknowns are cost ∘ x
        cdef double* gain = cost + n
        cdef double length
        for a, j in enumerate(columns):
            cost[a] = hypot(1, damping * cells(self.harms)[j])
            gain[a] = 1 / cells(self.scale)[j] / cost[a]
        for row, i in enumerate(involved):
            j = columns[row]
            length = cells(self.norms)[j]  # so that every row's rounding costs the fit alike
            cells(matrix)[row * n + row] = length * gain[row]
            for a in range(d):
                cells(matrix)[row * n + n_rows + a] = length * shares[a * r + i] * gain[n_rows + a]
            for t in range(k):
                cells(rhs)[row * k + t] = cells(x)[j * k + t] / cells(self.scale)[j] * length
        cdef cnp.ndarray found = shortest(matrix, rhs)
        for a, j in enumerate(() if found is None else columns):
            for t in range(k):
                cells(x)[j * k + t] = cells(found)[a * k + t] / cost[a]
        return x


cpdef cnp.ndarray allowed_harm(Solution solution):
    """What a choice among the solutions may add to each target's residuals: a tenth of them, y's
    twelfth digit, and what the relations' remainders come to with ordinary coefficients."""
    cdef const Estimate* estimate = &solution.estimate
    cdef Py_ssize_t t, j, p = estimate.factor.p
    cdef cnp.ndarray allowed = solution.rss
    cdef double looseness = 0
    for j in range(p):
        if not estimate.factor.kept[j] and estimate.sizes[j]:
            looseness = hypot(looseness, estimate.factor.remainders[j] / estimate.sizes[j])
    looseness = min(looseness, FLT_EPSILON)  # a tiny column is nothing but remainder
    for t in range(allowed.shape[0]):
        cells(allowed)[t] = (
            0.1 * sqrt(estimate.rss[t]) + (1e-12 + 8 * looseness) * estimate.sizes[p + t]
        ) / solution.design.scale[p + t]
    return allowed
