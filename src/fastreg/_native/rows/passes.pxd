from ..layout cimport Block, Combination, Design, Residual
from .driver cimport Pass, Sums, Workspace

cdef Pass gram_pass(const Design* design, bint extended) noexcept nogil
cdef Pass gradient_pass(const Design* design, const Combination* coef) noexcept nogil
cdef Pass quick_pass(
    const Design* unshifted, const Residual* residuals, Py_ssize_t n
) noexcept nogil
cdef void triple_gradient(
    Workspace* work, const Design* design, const Combination* coef, Sums* sums
) noexcept nogil
cdef Pass survey_pass(const Design* design, const double* origin) noexcept nogil
cdef bint reads_in_place(const Design* design) noexcept nogil
cdef double gram_error(const Design* design) noexcept nogil
cdef void mark_underflow(const Design* design, const Block* block, double* gram) noexcept nogil
