from ..layout cimport Span
from .state cimport Ladder

cdef Span rehearsal_rows(const Ladder* ladder) noexcept nogil
cdef bint needs_extended_gram(Ladder* ladder) noexcept nogil
cdef bint looks_easy(Ladder* ladder) noexcept nogil
cdef void take_guide(Ladder* ladder) noexcept nogil
cdef bint guided_gram(Ladder* ladder) noexcept nogil
cdef bint refine_from_guide(Ladder* ladder) noexcept nogil
