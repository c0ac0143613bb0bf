cimport numpy as cnp

from ..base.doubledouble cimport Planes
from ..layout.design cimport Design
from ..solve.estimate cimport Estimate


cdef class Basis:
    cdef readonly bint intercept
    cdef readonly cnp.ndarray terms
    cdef readonly cnp.ndarray input_scale
    cdef readonly cnp.ndarray input_shift
    cdef readonly bint delicate
    cdef readonly bint plain_powers
    cdef bint nested
    cdef double term_error

    cdef int describe(self, Design* design) except -1
    cdef int expand(self, Planes matrix, int* exponents) except -1
    cdef int report(
        self, const Estimate* estimate, const Design* design, double* coef, double* stderr
    ) except -1
