from .state cimport Ladder

cdef const double* suspicion_floors(Ladder* ladder) noexcept nogil
cdef bint propose_aliases(Ladder* ladder) noexcept nogil
cdef bint confirm_aliases(Ladder* ladder) noexcept nogil
cdef bint confirm_from_sums(Ladder* ladder) noexcept nogil
