"""The ridge penalty alpha·‖slopes‖², in the units of Z: λⱼ = alpha · (scaleⱼ · root_scale)².

The ladder factors ZᵀZ + Λ and refines with the gradient Zᵀr − Λw. Its sums and its RSS are always
those of the rows alone.
"""

from libc.math cimport ilogb, ldexp

from ..base cimport dd_add, dd_mul, dd_of, dd_sub, get, put, two_sum

# The squares of a column lie within 1e±120, and the factor's inverse must not overflow.
cdef double LEAST_GAIN = 1e-240, MOST_GAIN = 1e120


cdef bint set_penalty(
    Penalty* penalty, const Design* design, double alpha, const double* shares
) noexcept nogil:
    """Term j has shares[j] of alpha, unless that is NULL. Say whether the scales suit it."""
    cdef Py_ssize_t j
    cdef double gain
    cdef bint is_in_range = True
    penalty.applies, penalty.gains[0] = True, 0
    for j in range(design.intercept, design.p):
        gain = ldexp(alpha, 2 * (ilogb(design.scale[j]) + ilogb(design.root_scale)))
        gain *= shares[j] if shares else 1
        penalty.gains[j] = gain if gain > LEAST_GAIN else 0
        is_in_range &= gain < MOST_GAIN
    return is_in_range


cdef double scale_under(double alpha, const Design* design, Py_ssize_t j) noexcept nogil:
    """Column j's scale, or if that is less, the one that makes its λ about 1."""
    if not (alpha and design.intercept <= j < design.p):
        return design.scale[j]
    return min(design.scale[j], ldexp(1, max(-ilogb(alpha) // 2 - ilogb(design.root_scale), -1022)))


cdef void add_to_gram(const Penalty* penalty, const Design* design, Planes gram) noexcept nogil:
    """The low words may be scratch, so they must not reach the high ones."""
    cdef Py_ssize_t j
    cdef dd own, total
    for j in range(design.p):
        own = get(gram, j * design.q + j)
        total = two_sum(own.hi, penalty.gains[j])
        put(penalty.diagonal, j, own)
        put(gram, j * design.q + j, dd(total.hi, total.lo + own.lo))


cdef void restore_gram(const Penalty* penalty, const Design* design, Planes gram) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(design.p):
        put(gram, j * design.q + j, get(penalty.diagonal, j))


cdef void add_to_gradient(
    const Penalty* penalty, Planes w, Planes gradient, Py_ssize_t p
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(p):
        put(gradient, j, dd_sub(get(gradient, j), dd_mul(get(w, j), dd_of(penalty.gains[j]))))


cdef dd penalty_at(const Penalty* penalty, Planes w, Py_ssize_t p) noexcept nogil:
    cdef Py_ssize_t j
    cdef dd total = dd_of(0)
    for j in range(p):
        total = dd_add(total, dd_mul(dd_mul(get(w, j), dd_of(penalty.gains[j])), get(w, j)))
    return total


cdef double penalty_rise(
    const Penalty* penalty, const double* w, const double* step, Py_ssize_t p
) noexcept nogil:
    """From w to w + step, without the cancellation of a difference."""
    cdef Py_ssize_t j
    cdef double total = 0
    for j in range(p):
        total += penalty.gains[j] * step[j] * (2 * w[j] + step[j])
    return total
