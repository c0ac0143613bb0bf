from ..rows.columns cimport Rows
from .batch cimport Batch
from .outputs cimport Outputs


cdef int solve_curves(Batch* batch, Outputs outputs, Rows rows) except -1
