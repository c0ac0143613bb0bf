"""A feasible point, the constraints that are held there, and the directions that they leave.

The directions are kept conjugate, as in Goldfarb and Idnani, "A numerically stable dual method for
solving strictly convex quadratic programs" (1983): they are R⁻¹ for the problem that is left.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, isinf
from libc.string cimport memset

from ..base cimport clear, dd_add, dd_div, dd_sqrt, dd_sub, take, take_planes
from .errors cimport scaled_norm

cdef double DRIFT = 1e-24  # what double-double updates may leave of a zero, relative to its vector
cdef double ROW_ROUNDING = 8 * DBL_EPSILON  # of a row's entries, which its user worked out


cdef void reserve_moves(WorkingSet* ws, Arena* arena) noexcept nogil:
    """The memory of one target at a time."""
    cdef Py_ssize_t p = ws.p, n = ws.n
    ws.low, ws.high, ws.w = take_planes(arena, n), take_planes(arena, n), take_planes(arena, p)
    ws.step, ws.shares, ws.terms = take_planes(arena, p), take_planes(arena, p), take(arena, p)
    ws.directions = take_planes(arena, p * ws.pitch)
    ws.edges = take_planes(arena, p * ws.pitch * (n > p))
    ws.edge_of, ws.unused = <Py_ssize_t*>take(arena, n), <Py_ssize_t*>take(arena, p)
    ws.holder_of, ws.holds = <Py_ssize_t*>take(arena, p), <char*>take(arena, n // 8 + 1)


cdef void hold_everything(WorkingSet* ws, bint extended) noexcept nogil:
    """Start from the point within the bounds that is nearest to 0."""
    cdef Py_ssize_t j
    ws.extended, ws.n_free, ws.n_unused = extended, 0, 0
    clear(ws.w, ws.pitch)
    memset(ws.holds, FREE, ws.n)
    for j in range(ws.p):
        ws.w.hi[j] = min(max(0, ws.low.hi[j]), ws.high.hi[j])
        ws.holds[j] = (
            AT_BOTH if ws.low.hi[j] == ws.high.hi[j] else AT_LOW if ws.low.hi[j] >= 0
            else AT_HIGH if ws.high.hi[j] <= 0 else FRESH
        )
        if ws.n > ws.p:
            ws.edge_of[j] = ws.holder_of[j] = j
            clear(edge(ws, j), ws.pitch)
            edge(ws, j).hi[j] = 1
    ws.extent = scaled_norm(ws.w.hi, ws.lengths, ws.p)


cdef double noise_in(WorkingSet* ws, Py_ssize_t c, Planes v, bint is_point) noexcept nogil:
    """How much of normal · v may be rounding: its own row's, or that of the held rows on which it
    depends. So a row that repeats others to within its rounding is redundant, and no new limit."""
    cdef Py_ssize_t h, i, j, p = ws.p
    cdef double share, total = 0
    if ws.n == p:
        return 0
    for j in range(p):
        share = dot(offset(ws.map, j * ws.pitch), v, p, True).hi if j < ws.n_combined else v.hi[j]
        ws.terms[j] = fabs(share + (ws.level if is_point and not j else 0))
    for i in range(p + 1):  # the holds, and then c, which is free
        h = ws.holder_of[i] if i < p else c
        if h >= p:
            share = 1 if h == c else fabs(along(ws, c, edge(ws, h)).hi)
            for j in range(p):
                total += share * ws.given[(h - p) * ws.pitch + j] * ws.terms[j]
    share = ws.extent if is_point else scaled_norm(v.hi, ws.lengths, p)
    return ROW_ROUNDING * total + DRIFT * ws.spans[c] * share


cdef Py_ssize_t advance(WorkingSet* ws, Py_ssize_t stop, Hold* side) noexcept nogil:
    """Take as much of the step as the constraints before `stop` allow. Return the first that cuts
    it short, and set its side; or −1."""
    cdef Py_ssize_t c, blocker = -1
    cdef dd rate, gap, share, least = dd_of(1)
    for c in range(stop):
        if ws.holds[c]:
            continue
        rate = along(ws, c, ws.step)
        gap = get(ws.high if rate.hi > 0 else ws.low, c)
        if not rate.hi or isinf(gap.hi):
            continue
        gap = dd_sub(gap, along(ws, c, ws.w))
        if gap.hi / rate.hi > 2 * least.hi:
            continue
        share = dd_div(gap, rate)
        if share.hi < 0 or ws.n > ws.p and fabs(gap.hi) <= DRIFT * ws.spans[c] * ws.extent:
            share = dd_of(0)
        if dd_sub(share, least).hi < 0 and fabs(rate.hi) > noise_in(ws, c, ws.step, False):
            blocker, least, side[0] = c, share, AT_HIGH if rate.hi > 0 else AT_LOW
    add_times(ws.w, least, ws.step, ws.p, True)
    ws.extent = max(ws.extent, scaled_norm(ws.w.hi, ws.lengths, ws.p))
    return blocker


cdef void let_go(WorkingSet* ws, Py_ssize_t c) noexcept nogil:
    ws.holds[c] = FREE
    if ws.n > ws.p:
        ws.unused[ws.n_unused], ws.holder_of[ws.edge_of[c]] = ws.edge_of[c], -1
        ws.n_unused += 1


cdef void hold_by_step(WorkingSet* ws, Py_ssize_t c, Hold side) noexcept nogil:
    """Hold c exactly at its limit. The step moves it and nothing else that is held, and so becomes
    its edge."""
    cdef Py_ssize_t h, p = ws.p
    cdef dd limit = get(ws.low if side == AT_LOW else ws.high, c)
    cdef Planes own
    if ws.n > p:
        ws.n_unused -= 1
        ws.edge_of[c] = ws.unused[ws.n_unused]
        ws.holder_of[ws.edge_of[c]], own = c, edge(ws, c)
        assign(own, ws.step, ws.pitch)
        rescale(own, dd_div(dd_of(1), along(ws, c, own)), p, True)
        if c < p:
            put(own, c, dd_of(1))
        for h in range(ws.n):
            if ws.holds[h]:
                add_times(edge(ws, h), dd_neg(along(ws, c, edge(ws, h))), own, p, True)
        add_times(ws.w, dd_sub(limit, along(ws, c, ws.w)), own, p, True)
    if c < p:
        put(ws.w, c, limit)
    cdef bint is_equality = ws.low.hi[c] == ws.high.hi[c] and ws.low.lo[c] == ws.high.lo[c]
    ws.holds[c] = AT_BOTH if is_equality else side


cdef dd step_towards(WorkingSet* ws, Py_ssize_t c) noexcept nogil:
    """Set the shares to u = Dᵀ · normal and the step to Du. Return uᵀu."""
    cdef Py_ssize_t i
    clear(ws.step, ws.pitch)
    for i in range(ws.n_free):
        put(ws.shares, i, along(ws, c, direction(ws, i)))
        add_times(ws.step, get(ws.shares, i), direction(ws, i), ws.p, ws.extended)
    return dot(ws.shares, ws.shares, ws.n_free, True)


cdef void hold(WorkingSet* ws, Py_ssize_t c, Hold side) noexcept nogil:
    """A Householder reflection leaves only the last direction moving c, and that one is dropped."""
    cdef Py_ssize_t i, last = ws.n_free - 1
    cdef dd norm = dd_sqrt(step_towards(ws, c))
    cdef Planes axis = direction(ws, last)
    norm = dd_neg(norm) if ws.shares.hi[last] < 0 else norm
    rescale(axis, norm, ws.p, ws.extended)
    add_times(axis, dd_of(1), ws.step, ws.p, ws.extended)
    cdef dd gain = dd_div(dd_of(-1), dd_mul(norm, dd_add(norm, get(ws.shares, last))))
    for i in range(last):
        add_times(direction(ws, i), dd_mul(gain, get(ws.shares, i)), axis, ws.p, ws.extended)
        if c < ws.p:
            put(direction(ws, i), c, dd_of(0))
    ws.n_free = last
    hold_by_step(ws, c, side)
