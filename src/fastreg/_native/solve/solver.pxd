from ..rows.basis cimport Basis
from ..rows.columns cimport Rows
from .ladder cimport Goal, Ladder
from .solution cimport Solution


cdef class Observations(Rows):
    pass


cdef object prepare(Solution solution, Basis basis, Ladder* ladder, int n_threads)
cdef object run_ladder(Solution solution, Basis basis, Ladder* ladder, Rows rows)
cdef int conclude(Solution solution, const Ladder* ladder) except -1
cdef Goal goal_named(method, str policy, double alpha=*) except *
cdef Solution solve_many(Rows rows, Basis basis, Goal goal)
cdef Solution solve_rows(Rows rows, Basis basis, Goal goal)
