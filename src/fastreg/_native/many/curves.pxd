from ..layout cimport Design
from ..rows.basis cimport Basis, Expansion
from ..rows.columns cimport Rows
from ..solve.estimate cimport Estimate
from .batch cimport Batch
from .outputs cimport Outputs


cdef object expand_in_t(Basis basis, Expansion* powers)
cdef void store_curve(
    const Estimate* estimate, const Design* design, const Expansion* powers, Py_ssize_t t,
    double* curve,
) noexcept nogil
cdef int solve_curves(Batch* batch, Outputs outputs, Rows rows, bint are_windows) except -1
