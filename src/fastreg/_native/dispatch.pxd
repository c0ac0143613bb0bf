from .layout cimport Kernels

cdef Kernels kernels
