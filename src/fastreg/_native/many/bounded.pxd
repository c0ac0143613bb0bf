from .batch cimport Batch
from .outputs cimport Outputs


cdef int keep_within(Batch* batch, Outputs outputs, bounds, Py_ssize_t most_rows) except -1
