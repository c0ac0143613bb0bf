cimport numpy as cnp

from ..base cimport Planes
from ..layout cimport Design


# The constant and the derived terms, as the user knows them: the coefficient of term i is
# 2^exponents[i] · Σⱼ rows[i, j] · wⱼ. The constant has its place even if it is not a term.
cdef struct Expansion:
    Planes rows
    int* exponents
    double* reaches  # about the largest value of each term, for the scaled inputs
    Py_ssize_t n


cdef class Basis:
    cdef readonly bint intercept, needs_extended, plain_powers
    cdef readonly cnp.ndarray terms, input_scale, input_shift
    cdef bint is_chain
    cdef double term_error

    cdef int describe(self, Design* design, bint is_limited=*) except -1
    cdef object expand(self, Expansion* expansion)


cdef Expansion constant_alone() noexcept nogil
