# Scratch memory, in pieces that are padded so that kernels can load whole vectors.

from .doubledouble cimport Planes

cdef enum:
    MAX_LANES = 8  # the widest vector


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t multiple) noexcept nogil:
    return (n + multiple - 1) // multiple * multiple


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + MAX_LANES - 1) & -MAX_LANES


# Hands out pieces of one allocation. With no memory it only measures them.
cdef struct Arena:
    double* memory
    Py_ssize_t used


cdef inline double* take(Arena* arena, Py_ssize_t n) noexcept nogil:
    cdef double* piece = arena.memory + arena.used if arena.memory else NULL
    arena.used += padded(n)
    return piece


cdef inline Planes take_planes(Arena* arena, Py_ssize_t n) noexcept nogil:
    cdef double* hi = take(arena, n)
    return Planes(hi, take(arena, n))


cdef inline Arena arena_at(void* memory) noexcept nogil:
    """Start on a cache line, which costs up to MAX_LANES doubles."""
    return Arena(<double*>((<size_t>memory + 63) & ~(<size_t>63)), 0)
