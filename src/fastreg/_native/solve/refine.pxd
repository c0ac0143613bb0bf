from ..base cimport Planes, dd
from ..layout cimport Combination, Design, Residual
from ..rows.driver cimport Sums
from .state cimport Ladder

cdef bint refine(
    Ladder* ladder, Py_ssize_t t, Planes gradient, double blur, double sum_error
) noexcept nogil
cdef double* dithered_roots(Ladder* ladder) noexcept nogil
cdef bint refine_on_sums(Ladder* ladder) noexcept nogil
cdef bint refine_on_exact_sums(Ladder* ladder) noexcept nogil
cdef void gradient_from_sums(
    Ladder* ladder, Py_ssize_t column, const double* w, double sign
) noexcept nogil
cdef bint can_be_quick(const Ladder* ladder) noexcept nogil
cdef dd unshifted_constant(const Design* design, const Residual* residual) noexcept nogil
cdef Design without_shift(Ladder* ladder) noexcept nogil
cdef void quick_gradient(Ladder* ladder, const Combination* w, Sums* sums) noexcept nogil
cdef void set_column(Ladder* ladder, Py_ssize_t column, const double* w, double sign) noexcept nogil
