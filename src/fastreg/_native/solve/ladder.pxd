from ..base cimport Arena
from .gram cimport Gram
from .state cimport Goal, Ladder, Method, Stage

cdef double ROUNDED_ERROR, LEAST_SQUARE

cdef bint in_range(double square) noexcept nogil
cdef Goal default_goal() noexcept nogil
cdef void penalise(Goal* goal, double alpha) noexcept nogil
cdef void reserve_scratch(Ladder* ladder, Arena* arena, int n_threads) noexcept nogil
cdef void reset(Ladder* ladder) noexcept nogil
cdef void start(Ladder* ladder) noexcept nogil
cdef Stage solve_gram(Ladder* ladder, const Gram* gram) noexcept nogil
cdef Stage climb(Ladder* ladder) noexcept nogil
