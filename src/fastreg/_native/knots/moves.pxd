from .gaps cimport Gap
from .points cimport Placement, Points

cdef Placement no_knots(const Points* points) noexcept nogil
cdef void appraise(const Points* points, Placement* knots) noexcept nogil
cdef Gap gap_at(Points* points, const Placement* knots, int before, int after) noexcept nogil
cdef void splice(Placement* knots, int before, int after, const Gap* gap, int n_new) noexcept nogil
cdef bint newton_step(const Points* points, Placement* knots, bint hold) noexcept nogil
cdef void slide(const Points* points, Placement* knots) noexcept nogil
cdef void polish(Points* points, Placement* knots) noexcept nogil
