# Scalar double-double arithmetic: a number is hi + lo, good to about 106 bits.
# Dekker, "A floating-point technique for extending the available precision" (1971).

from libc.math cimport sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memset


cdef struct dd:
    double hi
    double lo


cdef inline dd dd_of(double value) noexcept nogil:
    return dd(value, 0)


cdef inline dd two_sum(double a, double b) noexcept nogil:
    cdef double total = a + b, part = total - a
    return dd(total, (a - (total - part)) + (b - part))


cdef inline dd renormalise(double large, double small) noexcept nogil:
    cdef double total = large + small
    return dd(total, small - (total - large))


cdef union DoubleWord:
    double value
    uint64_t word


cdef inline double upper_half(double a) noexcept nogil:
    """Round to 26 bits. Dekker's product with 2²⁷ + 1 would overflow past 1e300."""
    cdef DoubleWord bits
    bits.value = a
    bits.word = (bits.word + (1 << 26)) >> 27 << 27
    return bits.value


cdef inline dd two_product(double a, double b) noexcept nogil:
    cdef double a1 = upper_half(a), a2 = a - a1, b1 = upper_half(b), b2 = b - b1
    return dd(a * b, ((a1 * b1 - a * b) + a1 * b2 + a2 * b1) + a2 * b2)


cdef inline dd dd_add(dd a, dd b) noexcept nogil:
    cdef dd total = two_sum(a.hi, b.hi)
    return two_sum(total.hi, total.lo + (a.lo + b.lo))


cdef inline dd dd_neg(dd a) noexcept nogil:
    return dd(-a.hi, -a.lo)


cdef inline dd dd_sub(dd a, dd b) noexcept nogil:
    return dd_add(a, dd_neg(b))


cdef inline dd dd_mul(dd a, dd b) noexcept nogil:
    cdef dd product = two_product(a.hi, b.hi)
    return renormalise(product.hi, product.lo + (a.hi * b.lo + a.lo * b.hi))


cdef inline dd dd_div(dd a, dd b) noexcept nogil:
    cdef double guess = a.hi / b.hi
    return renormalise(guess, dd_sub(a, dd_mul(b, dd_of(guess))).hi / b.hi)


cdef inline dd dd_sqrt(dd a) noexcept nogil:
    cdef double guess = sqrt(a.hi)
    return renormalise(guess, dd_sub(a, two_product(guess, guess)).hi / (2 * guess))


# An array of double-doubles, as two planes so that vectors can load either.
cdef struct Planes:
    double* hi
    double* lo


cdef inline dd get(Planes array, Py_ssize_t i) noexcept nogil:
    return dd(array.hi[i], array.lo[i])


cdef inline void put(Planes array, Py_ssize_t i, dd value) noexcept nogil:
    array.hi[i] = value.hi
    array.lo[i] = value.lo


cdef inline Planes offset(Planes array, Py_ssize_t i) noexcept nogil:
    return Planes(array.hi + i, array.lo + i)


cdef inline void clear(Planes array, Py_ssize_t n) noexcept nogil:
    memset(array.hi, 0, n * sizeof(double))
    memset(array.lo, 0, n * sizeof(double))
