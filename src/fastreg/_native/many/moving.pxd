from ..base cimport Arena, Planes, dd
from ..layout cimport Design
from ..rows.driver cimport Sums, Workspace
from ..solve.ladder cimport Ladder


cdef struct Column:
    double peak  # its largest sum of squares so far
    int known_flaws  # which summing afresh would not mend
    double value  # in the last row that counts
    Py_ssize_t last  # that row's place
    Py_ssize_t last_other  # and that of the last with another value


# The sums of one window, in three words. Its design has the rows, and the frame that the ladder
# chose for them.
cdef struct Moving:
    Design design
    bint is_summed
    Sums sums  # whole rows of ZᵀZ
    Sums twice_decayed
    dd decays  # Σd
    dd squared_decays
    Column* columns
    Workspace work
    Planes row
    Planes scratch  # q rows, each padded


cdef void reserve_moving(Moving* moving, Arena* arena, const Design* design) noexcept nogil
cdef void take_frame(Moving* moving, const Design* design) noexcept nogil
cdef void sum_window(Moving* moving, const Design* design) noexcept nogil
cdef bint move(Moving* moving, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
cdef bint solve_moving(Ladder* ladder, Moving* moving, bint keeps_aliased) noexcept nogil
