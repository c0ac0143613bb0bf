from .knot_gaps cimport Gap
from .points cimport Knots, Points

cdef Knots no_knots(const Points* points) noexcept nogil
cdef void appraise(const Points* points, Knots* knots) noexcept nogil
cdef Gap gap_at(Points* points, const Knots* knots, int before, int after) noexcept nogil
cdef void splice(Knots* knots, int before, int after, const Gap* gap, int n_new) noexcept nogil
cdef bint newton_step(const Points* points, Knots* knots, bint hold) noexcept nogil
cdef void slide(const Points* points, Knots* knots) noexcept nogil
cdef void polish(Points* points, Knots* knots) noexcept nogil
