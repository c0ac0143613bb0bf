from ..rows.basis cimport Basis
from ..rows.columns cimport Rows
from .solution cimport Solution
from .state cimport Goal

cdef bint has_many_targets(Rows rows, Basis basis) except -1
cdef Solution solve_targets(Solution terms, Rows rows, Goal goal)
