from ..layout cimport Design
from .driver cimport Sums, Workspace
from .scattered cimport Scatter

cdef object plan_spans(Scatter* scatter, Design* design)
cdef void gram_by_spans(
    const Scatter* scatter, Workspace* work, const Design* design, Sums* sums
) noexcept nogil
