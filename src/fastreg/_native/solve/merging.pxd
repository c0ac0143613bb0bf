from .state cimport Ladder

cdef bint tolerates(Ladder* ladder, double error, double magnified) noexcept nogil
cdef bint sums_will_do(Ladder* ladder) noexcept nogil
