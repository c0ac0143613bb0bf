from .state cimport Ladder

cdef bint tolerates(Ladder* ladder, double error, double magnified) noexcept nogil
cdef bint can_be_merged(Ladder* ladder) noexcept nogil
