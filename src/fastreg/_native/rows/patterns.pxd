cimport numpy as cnp

from ..layout cimport Effects, Panel


cdef class PatternedColumns:
    cdef Panel panel
    cdef readonly cnp.dtype dtype
    cdef Py_ssize_t n_rows


cdef class FixedEffects:
    cdef Effects effects
    cdef readonly cnp.ndarray levels, table, norms
    cdef readonly Py_ssize_t first
