cimport numpy as cnp


cdef class Domain:
    cdef readonly cnp.ndarray low, high, scale, shift, centre, radius, noise
    cdef readonly Py_ssize_t n_obs
    cdef double origin, below, above

    cdef void cover(
        self, Py_ssize_t v, double origin, double low, double high, double epsilon
    ) noexcept
