# The Gram matrix is stored as rows of length q, upper triangle only. Products of two different
# targets are never needed, so the targets past the last tile of terms share one row.

from ..base cimport padded

cdef enum:
    TILE = 4  # the side of a register tile


cdef inline Py_ssize_t gram_rows(Py_ssize_t p, Py_ssize_t q) noexcept nogil:
    return min(q, p + TILE)


cdef inline Py_ssize_t gram_size(Py_ssize_t p, Py_ssize_t q) noexcept nogil:
    return padded(gram_rows(p, q) * q + TILE)


cdef inline Py_ssize_t symmetric(Py_ssize_t q, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """Where entry (i, j) or (j, i) is stored, if one of them is a term."""
    return min(i, j) * q + max(i, j)


cdef inline Py_ssize_t diagonal(Py_ssize_t p, Py_ssize_t q, Py_ssize_t j) noexcept nogil:
    return min(j, p + TILE - 1) * q + j


cdef inline Py_ssize_t upper(Py_ssize_t p, Py_ssize_t q, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """Where entry (i, j) is stored: for a term i and any j ≥ i, or for a target and itself."""
    return i * q + j if i < p else diagonal(p, q, i)


# A rectangle of the triangle, up to PATCH_COLUMNS on a side.
cdef struct Patch:
    Py_ssize_t top
    Py_ssize_t height
    Py_ssize_t left
    Py_ssize_t width
