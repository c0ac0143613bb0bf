from ..layout cimport Design, TermKind
from .driver cimport Sums, Workspace
from .scattered cimport Scatter


cdef inline bint is_spline(const Design* design) noexcept nogil:
    """Whether B-splines are its only terms."""
    return (
        design.n_mapped and design.p == design.first_raw > design.intercept
        and design.terms.kind == TermKind.BSPLINE
    )


cdef object plan_spans(Scatter* scatter, Design* design)
cdef void gram_by_spans(
    const Scatter* scatter, Workspace* work, const Design* design, Sums* sums
) noexcept nogil
