from ..base cimport Planes, dd
from ..layout cimport Design


# Σ λⱼwⱼ², for the coefficients w of Z.
cdef struct Penalty:
    bint applies
    double* gains  # p: λ
    Planes diagonal  # the Gram matrix's own, while it holds λ too


cdef bint set_penalty(
    Penalty* penalty, const Design* design, double alpha, const double* shares
) noexcept nogil
cdef double scale_under(double alpha, const Design* design, Py_ssize_t j) noexcept nogil
cdef void add_to_gram(const Penalty* penalty, const Design* design, Planes gram) noexcept nogil
cdef void restore_gram(const Penalty* penalty, const Design* design, Planes gram) noexcept nogil
cdef void add_to_gradient(
    const Penalty* penalty, Planes w, Planes gradient, Py_ssize_t p
) noexcept nogil
cdef dd penalty_at(const Penalty* penalty, Planes w, Py_ssize_t p) noexcept nogil
cdef double penalty_rise(
    const Penalty* penalty, const double* w, const double* step, Py_ssize_t p
) noexcept nogil
