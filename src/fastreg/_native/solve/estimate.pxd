from ..base cimport Arena, Planes
from ..layout cimport Combination, Design, Factor, Tally
from ..rows.driver cimport Workspace
from .penalty cimport Penalty


# A solved problem, in the shifted and scaled columns of Z.
cdef struct Estimate:
    Factor factor
    Combination coef
    Penalty penalty
    double* rss  # k
    double* norms  # q: ‖zⱼ‖
    double* sizes  # q: the same before the shift
    double* lengths  # p, if the factor is extended: the same about their means, given a constant
    double* variances  # p: the diagonal of (ZᵀZ)⁻¹
    Py_ssize_t constant  # the intercept, or else the first constant term, or −1
    double level  # its value
    bint doubted  # a column was aliased although it is more than rounding
    int n_passes  # over the rows
    Tally tally


cdef double INPUT_ROUNDINGS, RESOLUTION


cdef inline Py_ssize_t most_suspected(Py_ssize_t p) noexcept nogil:
    """Checking more relations would cost as much as the double-double Gram matrix, or need
    as much memory in each thread."""
    return min(p // 2, 128)


cdef inline Py_ssize_t most_rank(const Estimate* estimate) noexcept nogil:
    """A penalty is as good as one more row for each term."""
    return estimate.tally.n_obs + estimate.penalty.applies * estimate.factor.p


cdef inline double inverse_trace(const Estimate* estimate) noexcept nogil:
    """The trace of (ZᵀZ)⁻¹, for columns of unit length."""
    cdef Py_ssize_t j
    cdef double trace = 0
    for j in range(estimate.factor.p):
        trace += estimate.variances[j] * estimate.norms[j] ** 2
    return trace


cdef void reserve_estimate(
    Estimate* estimate, Arena* arena, Design* design, bint with_factor=*
) noexcept nogil
cdef void measure_columns(
    Estimate* estimate, const Design* design, const double* gram, bint literal
) noexcept nogil
cdef void measure_penalty(Estimate* estimate, const Design* design) noexcept nogil
cdef bint factorise(
    Estimate* estimate, Planes gram, const double* suspicion, Workspace* work
) noexcept nogil
cdef void solve_factored(Estimate* estimate, Planes gram, Planes scratch) noexcept nogil
cdef void find_variances(Estimate* estimate) noexcept nogil
