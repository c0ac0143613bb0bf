"""Whether a chunk's float64 sums stay accurate once they are merged with others.

An error E in the sums moves w by G⁻¹E[w, −1]. Later rows only shrink G⁻¹, but they can make w
anything. So it is G⁻¹E that must be small, and the chunk's own solution is no guide.
"""

from libc.string cimport memset

from .errors cimport TOLERANCE, exact_amplification, meets_goal, reach
from .refine cimport dithered_roots

cdef double MARGIN = 4  # for ‖y‖ + ‖w‖ over ‖w‖, and for chance
cdef double NEARLY_ORTHOGONAL = 4  # a mean variance inflation up to which QR would do no better


cdef bint tolerates(Ladder* ladder, double error, double magnified) noexcept nogil:
    """Given the relative error of each entry, and ‖G⁻¹E‖."""
    cdef Py_ssize_t t, p = ladder.design.p
    for t in range(ladder.design.q - p):
        if not meets_goal(ladder, t, 0, error * reach(ladder, t) ** 2):
            return False
    return MARGIN * magnified < TOLERANCE or ladder.inverse_trace < NEARLY_ORTHOGONAL * p


cdef bint sums_will_do(Ladder* ladder) noexcept nogil:
    """Of the sums that were just factored."""
    if ladder.goal.keeps_rows and not ladder.n_unchecked:
        return True
    if tolerates(ladder, ladder.gram_error, ladder.gram_error * ladder.inverse_trace):
        return True
    if not ladder.dithered:
        return False
    cdef double* roots = dithered_roots(ladder)
    cdef double worst = 0
    cdef Py_ssize_t j
    for j in range(ladder.design.q):
        worst = max(worst, roots[j])
        roots[j] *= ladder.estimate.norms[j]
    cdef Ladder centred = ladder[0]  # as later rows may move the means anywhere too
    centred.estimate.sizes, centred.design.shift = ladder.estimate.norms, ladder.gradient.lo
    memset(centred.design.shift, 0, ladder.design.p * sizeof(double))
    return tolerates(ladder, worst * worst, worst * exact_amplification(&centred, roots))
