from ..base cimport Planes, padded
from ..layout cimport Design, Factor
from ..rows.driver cimport Workspace
from .estimate cimport Estimate
from .rule cimport Policy


cdef inline Py_ssize_t rule_size(const Design* design) noexcept nogil:
    return 6 * padded(design.p) + 2 * padded(design.q)


cdef bint settle_rank(
    Estimate* estimate, const Design* design, Planes gram, Policy policy, double* memory,
    Workspace* work,
) noexcept nogil
cdef bint is_plain_alias(const Estimate* estimate, Py_ssize_t j, Policy policy) noexcept nogil
cdef void clear_under_the_diagonal(Factor* factor) noexcept nogil
