cimport numpy as cnp

from ..layout cimport Piece, Pieces


# The Arrow C data and stream interfaces, whose layout is frozen.
cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    cnp.int64_t flags
    cnp.int64_t n_children
    ArrowSchema** children
    ArrowSchema* dictionary
    void (*release)(ArrowSchema*) noexcept nogil
    void* private_data


cdef struct ArrowArray:
    cnp.int64_t length
    cnp.int64_t null_count
    cnp.int64_t offset
    cnp.int64_t n_buffers
    cnp.int64_t n_children
    const void** buffers
    ArrowArray** children
    ArrowArray* dictionary
    void (*release)(ArrowArray*) noexcept nogil
    void* private_data


cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept nogil
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept nogil
    const char* (*get_last_error)(ArrowArrayStream*) noexcept nogil
    void (*release)(ArrowArrayStream*) noexcept nogil
    void* private_data


cdef class ArrowColumn:
    cdef readonly cnp.dtype dtype
    cdef readonly bint is_zoned
    cdef bint is_aligned
    cdef object owner  # None, or what keeps the buffers alive instead of the chunks
    cdef ArrowArray* chunks
    cdef Py_ssize_t n_chunks
    cdef Py_ssize_t n_rows
    cdef Py_ssize_t n_pieces
    cdef Piece* first_piece
    cdef Pieces pieces

    cdef int take_chunks(self, ArrowArrayStream* stream) except -1
    cdef int index_pieces(self) except -1
