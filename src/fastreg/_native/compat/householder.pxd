cimport numpy as cnp


cdef class QR:
    cdef cnp.ndarray factored, tau, order
    cdef Py_ssize_t n_done

    cpdef rotate(self, cnp.ndarray b, bint adjoint)
