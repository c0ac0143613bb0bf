from libc.stdint cimport int32_t

from ..base cimport Arena
from ..layout cimport Block, Design, Entries


# A design's columns in two parts: those that a block holds, and those that are scattered.
cdef struct Split:
    Design dense  # without its frame
    int32_t* slots  # column j is the block's slots[j], or else the scattered one ~slots[j]
    int32_t* columns  # the block's, and then the scattered ones
    Py_ssize_t n_scattered
    Py_ssize_t most_entries  # in a row


cdef object split_columns(Split* split, const Design* design, bint keeps_dense)
cdef void frame_dense(Design* dense, const Split* split, const Design* design) noexcept nogil
cdef Entries reserve_entries(Arena* arena, Py_ssize_t n_rows, Py_ssize_t n_entries) noexcept nogil
cdef bint list_entries(
    const Split* split, const Design* design, const Block* block, Entries* entries
) noexcept nogil
