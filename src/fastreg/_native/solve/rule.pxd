from libc.math cimport fabs

from ..base cimport Planes, Watch, dd, get, interrupted
from ..layout cimport Factor, symmetric
from .estimate cimport Estimate


cdef enum Policy:
    EARLIEST  # name later columns as aliased wherever that is sound, as a model's user expects
    STEADIEST  # pivot sooner, for a solution of least norm, which names no column
    LITERAL  # as STEADIEST, but alias only what double-double cannot resolve, rounding or not


# The rule's problem and scratch. Arrays are indexed by column unless stated.
cdef struct Rule:
    Estimate* estimate
    Factor* factor
    Planes gram
    Policy policy
    Watch* watch
    int n_threads
    double* floors  # a column passes if the others leave more than this of it
    double* priorities
    Planes unexplained  # squared
    Py_ssize_t* order  # the column at each place of the pivoted factor
    double* placed_floors  # by place
    Planes row  # of the Gram matrix, by place


cdef double DOUBT, HARMLESS_GROWTH, MODEST_SHARE, NAMING_GROWTH


cdef inline dd gram_entry(const Rule* rule, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return get(rule.gram, symmetric(rule.factor.q, i, j))


cdef inline bint is_modest(const Estimate* estimate, Py_ssize_t i, double share) noexcept nogil:
    """Whether column i's share in a relation costs the solution of least norm no digits, though
    the column is long: a share of about 1, as among dummies; or the constant's, which is arbitrary
    once columns are shifted."""
    return 1 / MODEST_SHARE < fabs(share) < MODEST_SHARE or i == estimate.constant


cdef inline bint stopped(const Rule* rule, Py_ssize_t j) noexcept nogil:
    return j > 32 and interrupted(rule.watch, 0, 12.0 * j * rule.factor.q)


cdef double clear_floor(const Estimate* estimate, Py_ssize_t j, Policy policy) noexcept nogil
cdef double least_floor(const Estimate* estimate, Py_ssize_t j) noexcept nogil
cdef bint eliminate(Rule* rule, Py_ssize_t j, const double* floors) noexcept nogil
cdef bint target_depends_on(const Rule* rule, Py_ssize_t last, Py_ssize_t n_tried) noexcept nogil
