from ..base cimport Planes
from .state cimport Ladder

cdef bint refine(Ladder* ladder, Py_ssize_t t, Planes gradient, double blur) noexcept nogil
cdef bint refine_on_sums(Ladder* ladder) noexcept nogil
cdef bint can_be_quick(const Ladder* ladder) noexcept nogil
cdef void quick_gradient(Ladder* ladder) noexcept nogil
cdef void set_column(Ladder* ladder, Py_ssize_t column, const double* w, double sign) noexcept nogil
