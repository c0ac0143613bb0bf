"""Which answer the drop-ins' contract prefers: the rank rule's, or the original's.

`is_preferred` is the definition. The other tests foresee its verdict from one answer alone.
"""

import numpy as np
from scipy.linalg.blas import dgemm, zgemm

cimport numpy as cnp
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, hypot, sqrt

from ..base.arrays cimport cells, doubles, is_finite
from ..base.norms cimport by_columns, norms
from ..solve.estimate cimport Estimate
from ..solve.evidence cimport is_plain
from ..solve.solution cimport Solution

from ..base.blas import locked
from ..base.norms import condition

cnp.import_array()

PROMISED_CONDITION = 1e10  # up to which coefficients have 13 digits
EXACT = 1e-13  # of a column: a factor that has dropped no more than this still stands for it
NO_WORSE = 1.1  # times the original's residuals
cdef double PLAINLY_BETTER = 0.5  # the same, for a gain that outweighs the original's rank
# Once doubtful columns are dropped, a large κ marks a smooth spectrum and not a true rank.
cdef double CLEAR_GAP = 1e6


cdef class Evaluation:
    """For each target, the norms of x, of its terms and of its residuals, in float64."""

    cdef cnp.ndarray lengths, terms, misfits

    def __cinit__(self, a, b, cnp.ndarray sizes, x):
        """NumPy's product would wake the threads of its own BLAS, to compete with SciPy's."""
        cdef cnp.ndarray terms = by_columns(x)
        cdef bint is_complex = cnp.PyArray_ISCOMPLEX(terms), by_rows = cnp.PyArray_ISCARRAY_RO(a)
        cdef Py_ssize_t i, width = 1 + is_complex
        gemm = zgemm if is_complex else dgemm
        self.misfits = norms(locked(gemm, 1, a.T if by_rows else a, terms, -1, b, by_rows))
        self.lengths = norms(terms)
        for i in range(width * cnp.PyArray_SIZE(terms)):
            cells(terms)[i] *= cells(sizes)[i // width % sizes.shape[0]]
        self.terms = norms(terms)

    cdef double misfit(self, Py_ssize_t t) noexcept:
        """Users add the terms in an order of their own, so an answer bears their rounding."""
        return hypot(cells(self.misfits)[t], DBL_EPSILON / 2 * cells(self.terms)[t])


def is_preferred(proposal, original, problem, double epsilon):
    """Whether the proposal replaces the original's answer, which is rounded to this epsilon."""
    cdef Py_ssize_t t, n_more = proposal.rank - original.rank
    if not n_more and proposal.rank == len(proposal.x):  # one answer, and ours has more digits
        return True
    sizes = np.hypot(norms(problem.a), problem.offsets)
    cdef Evaluation ours = Evaluation(problem.a, problem.b, sizes, proposal.x)
    cdef Evaluation theirs = Evaluation(problem.a, problem.b, sizes, original.x)
    cdef cnp.ndarray targets = norms(problem.b)
    cdef double slack, size, our_misfit, their_misfit, gain = 0, exact = EXACT, no_worse = NO_WORSE
    cdef bint is_better = False, is_short = True
    for t in range(targets.shape[0]):
        our_misfit, their_misfit, size = ours.misfit(t), theirs.misfit(t), cells(targets)[t]
        slack = 4 * DBL_EPSILON * cells(theirs.terms)[t]
        if n_more < 0:  # sharing a load between aliases shares their rounding
            slack += min(epsilon, FLT_EPSILON) * min(cells(ours.terms)[t], 8 * size)
        if not our_misfit <= no_worse * their_misfit + slack < INFINITY:
            return False
        is_better |= our_misfit + slack + exact * size < PLAINLY_BETTER * their_misfit
        is_short &= cells(ours.lengths)[t] <= 2 * cells(theirs.lengths)[t]  # unless it was damped
        if our_misfit != their_misfit:
            gain += ((their_misfit / our_misfit) ** 2 - 1) / targets.shape[0]
    if n_more < 0:
        return is_better or not proposal.doubted
    if not n_more:
        return is_better or (is_short and proposal.well_conditioned)
    # More columns always fit better, so the gain must be more than theirs by chance.
    cdef Py_ssize_t df = problem.n_free - proposal.rank
    return proposal.well_conditioned or (is_better and is_plain(gain / n_more, df, 1))


cdef (double, double) condition_bounds(Solution solution, bint centred) noexcept:
    """Under and over the κ of the kept columns at unit length, from the diagonal of (ZᵀZ)⁻¹.
    Without the constant's row and column, that is the inverse of the centred Gram matrix."""
    cdef const Estimate* estimate = &solution.estimate
    cdef const double* lengths = estimate.lengths if estimate.factor.extended else estimate.norms
    cdef double entry, largest = 0, trace = 0
    cdef Py_ssize_t j
    for j in range(solution.design.p):
        entry = estimate.variances[j] * (lengths[j] if centred else estimate.sizes[j]) ** 2
        largest, trace = max(largest, entry), trace + entry
    return sqrt(largest), sqrt(estimate.factor.rank * trace)


def is_well_conditioned(Solution solution not None):
    """Whether the kept columns are, once centred and scaled."""
    cdef double under, over, limit = CLEAR_GAP if solution.doubted else PROMISED_CONDITION
    under, over = condition_bounds(solution, True)
    if over <= limit or under > limit:
        return over <= limit
    kept, lengths = solution.kept, solution.lengths
    return condition((solution.inverse * lengths)[kept][:, kept & (lengths > 0)]) <= limit


def needs_no_comparison(
    Solution solution not None, cnp.ndarray coef not None, double cutoff, double epsilon
):
    """Whether the contract is sure to prefer this solution, in coefficients of this epsilon, to an
    SVD with this cutoff. Its aliases must be exact and under the cutoff, and what it adds to the
    SVD's answer must gain a thousand times the rounding that it brings."""
    cdef const Estimate* estimate = &solution.estimate
    cdef const double* remainders = estimate.factor.remainders
    cdef double largest = 0, dropped = 0
    cdef Py_ssize_t j
    if solution.deficient:
        for j in range(solution.design.first_raw, solution.design.p):
            largest = max(largest, estimate.norms[j] / solution.design.scale[j])
            if not estimate.factor.kept[j]:
                if remainders[j] > EXACT * estimate.norms[j]:
                    return False
                dropped = hypot(dropped, remainders[j] / solution.design.scale[j])
        if dropped > (cutoff - 4 * DBL_EPSILON) * largest:
            return False
    return (
        condition_bounds(solution, True)[1] <= PROMISED_CONDITION
        and condition_bounds(solution, False)[1] * epsilon < 1e-3
        and is_finite(doubles(coef)) and not solution.suspects
    )


cdef double imbalance(cnp.ndarray a) except -1:
    """How many times further apart than 16 the norms of the non-zero columns are; at least 1."""
    cdef cnp.ndarray sizes = norms(a)
    cdef double size, low = INFINITY, high = 0
    for size in cells(sizes)[:sizes.shape[0]]:
        low, high = min(low, size or INFINITY), max(high, size)
    return max(high / low / 16, 1)


def stands_alone(
    cnp.ndarray a not None, Py_ssize_t n_free, Py_ssize_t rank, cnp.ndarray singular not None,
    double epsilon,
):
    """Whether the rank rule could do no better than the original's answer, so that a problem which
    is not yet on the ladder need not go there. Scaling cannot help columns of one size, nor others
    whose dropped part is negligible beside the smallest."""
    if not rank or epsilon > DBL_EPSILON:
        return not rank
    cdef const double* s = cells(singular)
    cdef double last = s[rank - 1] / s[0]
    cdef double dropped = s[rank] / s[0] if rank < singular.shape[0] else 0
    cdef double promised = 0.01 / PROMISED_CONDITION  # scaling changes κ by less than this margin
    cdef bint is_wide = n_free < a.shape[1], is_mild = last > 0.01  # so that 13 digits are left
    if dropped > promised or not (is_wide or is_mild or last <= promised):
        return False
    cdef double gain = imbalance(a)
    if gain == 1:
        return True
    is_negligible = max(dropped, DBL_EPSILON) * gain <= promised
    return is_negligible and is_mild and (is_wide or cnp.PyArray_ISCOMPLEX(a))
