from ..base cimport Arena, Planes
from ..rows.basis cimport Expansion
from ..rows.driver cimport Sums
from .active_set cimport Ending, Search
from .estimate cimport Estimate
from .ladder cimport Ladder


# low ≤ [coef, rows · coef] ≤ high, in the user's units. Only raw terms may have bounds.
cdef struct Region:
    const double* low
    const double* high
    const double* rows
    Py_ssize_t n_rows
    # If not NULL, the rows' own. They then act on the derived columns' coefficients, and not on
    # their expansion's.
    const double* low_words


# Every target of a ladder, fitted within a region.
cdef struct Job:
    Ladder* ladder
    Region region
    Expansion expansion
    bint has_rows  # to refine on
    bint thorough
    # Where each target's results go. Only `coef` is required.
    double* coef
    double* errors
    double* intercept_low
    char* sides
    double* axes  # (p, p): the free directions, then zeros
    double* user_axes  # the same for the user's coefficients
    # What `reserve_job` lays out
    Estimate estimate  # the ladder's, with its own coefficients and RSS
    Py_ssize_t* n_free
    char* endings
    char* wanted  # the pass that each target needs next
    Search* searches
    int n_threads
    Planes map  # from w to the constant's and the derived terms' coefficients
    int* row_powers  # by which each row was divided
    Sums gradients
    bint is_anchored  # they hold a pass's sums
    double blur  # of that pass, if it was quick
    double gram_error
    double amplification  # that of the whole float64 factor, or 0


cdef void aim_at_sums(Ladder* ladder, Py_ssize_t n_rows, Job* job) noexcept nogil
cdef void take_sums(Job* job) noexcept nogil
cdef void reserve_job(Job* job, Arena* arena, int n_threads) noexcept nogil
cdef Ending settle(Job* job) noexcept nogil
