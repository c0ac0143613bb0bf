from libc.math cimport fabs

from ..base cimport Planes, dd, dd_of, get, offset


# Row j is [R, Qᵀy | R⁻ᵀ] for Z = QR: what elimination leaves of [ZᵀZ | I]. An aliased row
# is zero on the left, and on the right holds the combination of columns that vanishes. That may
# involve later columns, and R then has entries under its diagonal, in the aliased column.
cdef struct Factor:
    Planes rows
    Py_ssize_t p
    Py_ssize_t q
    Py_ssize_t inverse  # where R⁻ᵀ starts in a row
    Py_ssize_t pitch
    double* noise  # the rounding level of each column
    double* kept  # 1, or 0 where aliased
    double* remainders  # if extended, the length that elimination left of each column
    Py_ssize_t rank
    bint extended
    bint whole_rows  # elimination starts at column 0, and not at the diagonal


cdef inline Planes left_row(const Factor* factor, Py_ssize_t i) noexcept nogil:
    """Row i of [R, Qᵀy]."""
    return offset(factor.rows, i * factor.pitch)


cdef inline Planes right_row(const Factor* factor, Py_ssize_t i) noexcept nogil:
    """Row i of R⁻ᵀ, or the relation of an aliased column."""
    return offset(factor.rows, i * factor.pitch + factor.inverse)


cdef inline dd entry_of(const Factor* factor, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """Of [R, Qᵀy], to the precision that the factor has."""
    cdef Planes row = left_row(factor, i)
    return get(row, j) if factor.extended and row.hi[j] else dd_of(row.hi[j])


cdef inline double squared_amplification(
    double trace, double unshifted_trace, double rank
) noexcept nogil:
    """An error e in each normal equation moves w by about e‖G⁻¹‖_F. The eigenvalues μ of G⁻¹
    have Σμ = trace and Σ1/μ = rank, which bounds Σμ² without forming G⁻¹. Undoing the shift
    stretches each coefficient by size/norm, and passes its error on to the intercept."""
    cdef double excess = fabs(trace - rank)
    return 2 * (excess * (excess + 4) + rank) * unshifted_trace / trace
