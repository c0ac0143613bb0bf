from ..base cimport dd
from ..layout cimport Design, Tally, diagonal
from ..rows.driver cimport Sums


# ZᵀZ in double-double, beside the design whose shift and scale made Z.
cdef struct Gram:
    Sums sums
    Design* design


# A column is off centre when its mean holds more than such a share of its sum of squares.
cdef double REREAD_SHARE, MOVE_SHARE, SPOILT_SHARE


cdef inline bint is_off_centre(
    double total, double weight, double square, double share
) noexcept nogil:
    return total * total > share * weight * square


cdef inline double square_of(const double* sums, const Design* design, Py_ssize_t j) noexcept nogil:
    return sums[diagonal(design.p, design.q, j)]


cdef Tally reweighted(Tally tally, int power) noexcept nogil
cdef bint move_shifts(Design* design, const double* gram) noexcept nogil
cdef void rescale_gram(Gram* gram, const double* scale, double root_scale) noexcept nogil
cdef void recentre_gram(Gram* gram, const double* shift, dd* steps) noexcept nogil
cdef void recentre_powers(Gram* gram, double shift) noexcept nogil
cdef void merge_grams(Gram* total, Gram* other, double* scratch) noexcept nogil
