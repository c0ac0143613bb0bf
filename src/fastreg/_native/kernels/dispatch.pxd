from .table cimport Kernels

cdef Kernels kernels
