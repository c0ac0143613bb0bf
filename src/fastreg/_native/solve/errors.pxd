from libc.math cimport sqrt

from .state cimport Ladder

cdef double TOLERANCE, STATISTIC_TOLERANCE, EXTENDED_ERROR


cdef inline double scaled_norm(const double* w, const double* norms, Py_ssize_t p) noexcept nogil:
    cdef Py_ssize_t j
    cdef double total = 0
    for j in range(p):
        total += (w[j] * norms[j]) ** 2
    return sqrt(total)


cdef inline double* coef_of(const Ladder* ladder, Py_ssize_t t) noexcept nogil:
    return ladder.estimate.coef.values.hi + t * ladder.estimate.coef.pitch


cdef inline double reach(const Ladder* ladder, Py_ssize_t t) noexcept nogil:
    """‖y‖ + ‖w‖, the size of what the normal equations add up."""
    cdef const double* norms = ladder.estimate.norms
    return norms[ladder.design.p + t] + scaled_norm(coef_of(ladder, t), norms, ladder.design.p)


cdef inline double entry_error(const Ladder* ladder) noexcept nogil:
    return EXTENDED_ERROR if ladder.estimate.factor.extended else ladder.gram_error


cdef bint judge_factor(Ladder* ladder) noexcept nogil
cdef bint suits_float64(const Ladder* ladder) noexcept nogil
cdef double unshifted_norm(const Ladder* ladder, const double* w, double level) noexcept nogil
cdef double exact_amplification(Ladder* ladder, const double* sizes) noexcept nogil
cdef bint meets_goal(Ladder* ladder, Py_ssize_t t, double error, double rss_error) noexcept nogil
cdef bint solution_will_do(Ladder* ladder) noexcept nogil
cdef bint gradient_is_too_coarse(const Ladder* ladder) noexcept nogil
cdef double unshifted_blur(const Ladder* ladder) noexcept nogil
