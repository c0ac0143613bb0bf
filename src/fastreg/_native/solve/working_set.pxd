from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..base cimport Arena, Planes, dd, dd_mul, dd_neg, dd_of, get, offset, put
from ..kernels.dispatch cimport kernels
from ..layout cimport Bins, Entries


# What keeps a constraint's value where it is.
cdef enum Hold:
    FREE
    FRESH  # a coefficient that has not left its start
    PARKED  # the same, because it was aliased when it was tried
    AT_LOW
    AT_HIGH
    AT_BOTH  # an equality


# low ≤ normal · w ≤ high for n constraints. The first p are bounds, whose normals are unit vectors.
# Vectors have `pitch` cells, and are zero past p.
cdef struct WorkingSet:
    Py_ssize_t p
    Py_ssize_t n
    Py_ssize_t pitch
    double* lengths  # of the columns, but positive: they measure vectors
    Planes normals  # of the other constraints, the rows
    double* spans  # n: the most that a vector of unit length moves each constraint
    double* given  # the size of each row's entries, for the coefficients that it was given on
    Planes map  # from w to the first n_combined of those; the others are w's own
    Py_ssize_t n_combined
    # The rest belongs to one target.
    double level  # its shift, which the intercept gains
    Planes low
    Planes high
    Planes w
    double extent  # the greatest length that w has had
    char* holds
    bint extended  # the directions are in double-double
    Py_ssize_t n_free
    Planes directions  # D: n_free vectors that move nothing held, with DᵀGD = I
    Planes edges  # if there are rows: a vector for each hold, which moves it by 1 and no other
    Py_ssize_t* edge_of
    Py_ssize_t* holder_of  # the constraint that has each edge, or −1
    Py_ssize_t* unused  # a stack of the edges that no hold has
    Py_ssize_t n_unused
    Planes step
    Planes shares  # scratch
    double* terms


cdef inline void assign(Planes v, Planes source, Py_ssize_t n) noexcept nogil:
    memcpy(v.hi, source.hi, n * sizeof(double))
    memcpy(v.lo, source.lo, n * sizeof(double))


cdef inline void add_times(Planes v, dd gain, Planes u, Py_ssize_t n, bint extended) noexcept nogil:
    """v += gain · u."""
    cdef Py_ssize_t[2] starts = [0, 1]
    cdef int32_t row = 0
    cdef dd less = dd_neg(gain)
    cdef Entries entry = Entries(1, &starts[0], &row, Planes(&less.hi, &less.lo), False)
    cdef Bins table = Bins(u, NULL, 0, n)
    if gain.hi and extended:
        kernels.gather_rows(&entry, &table, v, 0)
    elif gain.hi:
        kernels.axpy(v.hi, gain.hi, u.hi, n)


cdef inline void rescale(Planes v, dd gain, Py_ssize_t n, bint extended) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        put(v, j, dd_mul(gain, get(v, j)) if extended else dd_of(gain.hi * v.hi[j]))


cdef inline dd dot(Planes u, Planes v, Py_ssize_t n, bint extended) noexcept nogil:
    return kernels.extended_dot(u, v, n) if extended else dd_of(kernels.plain_dot(u.hi, v.hi, n))


cdef inline Planes direction(const WorkingSet* ws, Py_ssize_t i) noexcept nogil:
    return offset(ws.directions, i * ws.pitch)


cdef inline Planes edge(const WorkingSet* ws, Py_ssize_t c) noexcept nogil:
    return offset(ws.edges, ws.edge_of[c] * ws.pitch)


cdef inline dd along(const WorkingSet* ws, Py_ssize_t c, Planes v) noexcept nogil:
    """Constraint c's normal · v."""
    if c < ws.p:
        return get(v, c)
    return dot(offset(ws.normals, (c - ws.p) * ws.pitch), v, ws.p, True)


cdef double DRIFT

cdef void reserve_moves(WorkingSet* ws, Arena* arena) noexcept nogil
cdef void hold_everything(WorkingSet* ws, bint extended) noexcept nogil
cdef double noise_in(WorkingSet* ws, Py_ssize_t c, Planes v, bint is_point) noexcept nogil
cdef Py_ssize_t advance(WorkingSet* ws, Py_ssize_t stop, Hold* side) noexcept nogil
cdef void let_go(WorkingSet* ws, Py_ssize_t c) noexcept nogil
cdef void hold_by_step(WorkingSet* ws, Py_ssize_t c, Hold side) noexcept nogil
cdef dd step_towards(WorkingSet* ws, Py_ssize_t c) noexcept nogil
cdef void hold(WorkingSet* ws, Py_ssize_t c, Hold side) noexcept nogil
