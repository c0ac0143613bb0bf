"""Least squares within linear constraints, by a primal active-set method on the Gram matrix.

Simplex steps find a feasible point. From there, as in Lawson and Hanson, "Solving Least Squares
Problems" (1974), the search lets go of the hold that pulls hardest, and moves to the minimum over
what is free, holding whatever blocks it. An aliased direction is never freed, so the columns may
have any rank. A long search turns to the rule of Bland (1977), which cannot cycle.

With only bounds and a small κ the directions are float64. In any case the search ends on
double-double gradients, which decide the set and refine the point.
"""

from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.string cimport memset

from ..base cimport (
    clear, dd_add, dd_div, dd_neg, dd_of, dd_sqrt, dd_sub, get, interrupted, offset, put, take,
    take_planes,
)
from .errors cimport EXTENDED_ERROR, scaled_norm
from .evidence cimport is_plain
from .rule cimport DOUBT
from .working_set cimport (
    AT_BOTH, AT_HIGH, AT_LOW, DRIFT, FREE, FRESH, PARKED, Hold, add_times, advance, along, assign,
    direction, dot, edge, hold, hold_by_step, hold_everything, let_go, noise_in, rescale,
    reserve_moves, step_towards,
)

cdef double SMALL_STEP = 1e-13  # of w: a refinement this short leaves nothing that float64 shows
# Steps for each constraint, until Bland's rule and until giving up. Searches take one or two.
cdef Py_ssize_t PATIENCE = 20, MOST_STEPS = 2000


cdef enum Release:
    RELEASED
    # Refusals, which last …
    WEAK  # until the free directions change
    ALIASED  # until they lose one
    TOO_ROUGH  # while they are float64


cdef void reserve_search(Search* search, Arena* arena) noexcept nogil:
    cdef Py_ssize_t p = search.ws.p, n_words = search.ws.n // 8 + 1
    reserve_moves(&search.ws, arena)
    search.anchor, search.anchor_gradient = take_planes(arena, p), take_planes(arena, p)
    search.moved, search.gradient = take_planes(arena, p), take_planes(arena, p)
    search.image = take_planes(arena, p)
    search.sides, search.barred = <char*>take(arena, n_words), <char*>take(arena, n_words)


cdef inline bint stopped(Search* search) noexcept nogil:
    """Look for Ctrl-C, unless a step is so brief that looking would slow it."""
    cdef const WorkingSet* ws = &search.ws
    cdef double cost = (40.0 if ws.extended else 4.0) * ws.p * ws.n
    return interrupted(search.watch, search.thread, cost) if cost > 4096 else False


cdef inline double allowed(Hold held, double pull) noexcept nogil:
    """The size of a pull along a hold's edge; negative if that way leaves the region."""
    return pull if held == AT_LOW else -pull if held == AT_HIGH else fabs(pull)


cdef inline double excess(const WorkingSet* ws, Py_ssize_t c, Hold* side) noexcept nogil:
    """How far w is beyond c's nearer limit, which is negative within."""
    cdef dd value = along(ws, c, ws.w)
    cdef double under = dd_sub(get(ws.low, c), value).hi if isfinite(ws.low.hi[c]) else ws.low.hi[c]
    cdef double over = (
        dd_sub(value, get(ws.high, c)).hi if isfinite(ws.high.hi[c]) else -ws.high.hi[c]
    )
    side[0] = AT_LOW if under >= over else AT_HIGH
    return max(under, over)


# A feasible point


cdef Py_ssize_t best_edge(WorkingSet* ws, Py_ssize_t c, Hold side, bint first) noexcept nogil:
    """The hold whose edge takes row c towards this limit most steeply, or the first that does."""
    cdef Py_ssize_t h, best = -1
    cdef double slope, length, steepest = 0
    for h in range(c):
        if ws.holds[h] and ws.holds[h] != AT_BOTH:
            slope = allowed(<Hold>ws.holds[h], allowed(side, along(ws, c, edge(ws, h)).hi))
            length = scaled_norm(edge(ws, h).hi, ws.lengths, ws.p)
            if slope > steepest * length and slope > noise_in(ws, c, edge(ws, h), False):
                best, steepest = h, INFINITY if first else slope / length
    return best


cdef Ending satisfy(Search* search, Py_ssize_t c) noexcept nogil:
    """Meet row c, and keep to the constraints before it."""
    cdef WorkingSet* ws = &search.ws
    cdef Py_ssize_t count, h
    cdef Hold side, blocked_side
    cdef dd gap
    for count in range(MOST_STEPS * ws.n):
        if excess(ws, c, &side) <= DRIFT * ws.spans[c] * ws.extent:
            return OPTIMAL
        if stopped(search):
            return STOPPED
        gap = dd_sub(get(ws.low if side == AT_LOW else ws.high, c), along(ws, c, ws.w))
        if not isfinite(gap.hi):
            break
        h = best_edge(ws, c, side, count > PATIENCE * ws.n)
        if h < 0:
            if fabs(gap.hi) <= noise_in(ws, c, ws.w, True):
                return OPTIMAL
            mark_conflict(search, c, side)
            return INFEASIBLE
        assign(ws.step, edge(ws, h), ws.pitch)
        rescale(ws.step, dd_div(gap, along(ws, c, ws.step)), ws.p, True)
        let_go(ws, h)
        h = advance(ws, c, &blocked_side)
        if h < 0:
            hold_by_step(ws, c, side)
            return OPTIMAL
        hold_by_step(ws, h, blocked_side)
    return UNRESOLVED


cdef void mark_conflict(Search* search, Py_ssize_t c, Hold side) noexcept nogil:
    """Row c, and the holds that keep it from its limit."""
    cdef WorkingSet* ws = &search.ws
    cdef Py_ssize_t h
    memset(search.sides, FREE, ws.n)
    search.sides[c] = side
    for h in range(c):
        if ws.holds[h] and fabs(along(ws, c, edge(ws, h)).hi) > noise_in(ws, c, edge(ws, h), False):
            search.sides[h] = ws.holds[h]


# The descent


cdef inline void subtract_image(Search* search, Planes out, Planes v, bint extended) noexcept nogil:
    """out −= Gv."""
    cdef Py_ssize_t j, p = search.ws.p
    for j in range(p):
        add_times(out, dd_neg(get(v, j)), offset(search.gram, j * search.ws.pitch), p, extended)


cdef void find_gradient(Search* search, bint extended) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(search.ws.p):
        put(search.moved, j, dd_sub(get(search.ws.w, j), get(search.anchor, j)))
    assign(search.gradient, search.anchor_gradient, search.ws.pitch)
    subtract_image(search, search.gradient, search.moved, extended)


cdef double rss_after(const Search* search, double gain) noexcept nogil:
    """Where the last gradient was found, less gain²."""
    cdef dd fall = dd_add(
        dot(search.moved, search.anchor_gradient, search.ws.p, True),
        dot(search.moved, search.gradient, search.ws.p, True),
    )
    return dd_sub(search.anchor_rss, fall).hi - gain * gain


cdef double newton_step(Search* search) noexcept nogil:
    """Set the step to DDᵀg, and return how far that moves the fitted values."""
    cdef WorkingSet* ws = &search.ws
    cdef Py_ssize_t i
    cdef dd share
    cdef double total = 0
    clear(ws.step, ws.pitch)
    for i in range(ws.n_free):
        share = dot(direction(ws, i), search.gradient, ws.p, ws.extended)
        add_times(ws.step, share, direction(ws, i), ws.p, ws.extended)
        total += share.hi * share.hi
    return sqrt(total)


cdef inline double pull_on(const Search* search, Py_ssize_t c) noexcept nogil:
    """A hold's Lagrange multiplier, for an edge of unit length: positive if it should go."""
    cdef const WorkingSet* ws = &search.ws
    if ws.n == ws.p:
        return allowed(<Hold>ws.holds[c], search.gradient.hi[c]) * ws.spans[c]
    cdef double pull = dot(edge(ws, c), search.gradient, ws.p, True).hi
    return allowed(<Hold>ws.holds[c], pull) / scaled_norm(edge(ws, c).hi, ws.lengths, ws.p)


cdef Py_ssize_t best_hold(
    const Search* search, double least, bint first, bint is_final
) noexcept nogil:
    """The one to let go. Coefficients at no limit go in order, so that later ones are aliased."""
    cdef const WorkingSet* ws = &search.ws
    cdef Py_ssize_t c, best = -1
    cdef double pull
    for c in range(ws.n):
        if not ws.holds[c] or ws.holds[c] == AT_BOTH or search.barred[c]:
            continue
        if ws.holds[c] == FRESH or ws.holds[c] == PARKED and is_final:
            return c
        pull = pull_on(search, c)
        if pull > least:
            best, least = c, INFINITY if first else pull
    return best


cdef Release release(Search* search, Py_ssize_t c, double least) noexcept nogil:
    """Make c's edge conjugate to the directions. If the rank rule keeps it and it leads downhill,
    add it to them, and set the step to the minimum along it."""
    cdef WorkingSet* ws = &search.ws
    cdef Py_ssize_t i, p = ws.p
    cdef Planes d = direction(ws, ws.n_free)
    if ws.n_free == search.n_obs:
        return ALIASED
    if ws.n > p:
        assign(d, edge(ws, c), ws.pitch)
    else:
        clear(d, ws.pitch)
        d.hi[c] = 1
    for _ in range(1 + ws.extended):  # twice is enough
        clear(search.image, ws.pitch)
        subtract_image(search, search.image, d, ws.extended)
        for i in range(ws.n_free):
            add_times(
                d, dot(direction(ws, i), search.image, p, ws.extended), direction(ws, i), p,
                ws.extended,
            )
    cdef dd curvature = dd_neg(dot(d, search.image, p, ws.extended))
    cdef dd pull = dot(d, search.gradient, p, ws.extended)
    cdef double size = scaled_norm(d.hi, search.norms, p), gain = pull.hi**2 / curvature.hi
    if not ws.extended and curvature.hi < search.least_curvature * size * size:
        return TOO_ROUGH
    cdef double drift = DRIFT * scaled_norm(d.hi, ws.lengths, p) if ws.n > p else 0
    if not curvature.hi > max(scaled_norm(d.hi, search.noise, p), drift) ** 2:
        return ALIASED
    cdef Py_ssize_t df = max(search.n_obs - ws.n_free - 1, 1)
    if curvature.hi <= (DOUBT * size) ** 2 and not (
        fabs(pull.hi) > least * size
        and is_plain(gain / max(rss_after(search, 0) - gain, EXTENDED_ERROR * gain), df, 1)
    ):
        return ALIASED
    if ws.holds[c] >= AT_LOW and not allowed(<Hold>ws.holds[c], pull.hi) > least * size:
        return WEAK
    cdef dd unit = dd_of(1 / sqrt(curvature.hi))
    if ws.extended:
        unit = dd_div(dd_of(1), dd_sqrt(curvature))
    assign(ws.step, d, ws.pitch)
    rescale(ws.step, dd_div(pull, curvature), p, ws.extended)
    rescale(d, unit, p, ws.extended)
    let_go(ws, c)
    ws.n_free += 1
    return RELEASED


cdef bint take_step(Search* search) noexcept nogil:
    """Say whether it went all the way. If not, hold what blocked it."""
    cdef Hold side
    cdef Py_ssize_t blocker = advance(&search.ws, search.ws.n, &side)
    if blocker >= 0:
        hold(&search.ws, blocker, side)
        memset(search.barred, 0, search.ws.n)
    return blocker < 0


cdef bint is_clearly_optimal(const Search* search, double gain) noexcept nogil:
    """After a step within bounds, which changed no pull by more than its gain."""
    cdef const WorkingSet* ws = &search.ws
    if ws.n > ws.p or best_hold(search, -2 * gain, True, True) >= 0:
        return False
    cdef double size = scaled_norm(ws.w.hi, ws.lengths, ws.p)
    return scaled_norm(ws.step.hi, ws.lengths, ws.p) <= SMALL_STEP * size


cdef Ending descend(Search* search, bint at_minimum) noexcept nogil:
    cdef WorkingSet* ws = &search.ws
    cdef Py_ssize_t count, c
    cdef bint is_final = False
    cdef double gain, least, last_gain = INFINITY
    cdef Release outcome
    memset(search.barred, 0, ws.n)
    for count in range(MOST_STEPS * ws.n + 8):
        if stopped(search):
            return STOPPED
        find_gradient(search, ws.extended or is_final)
        if not at_minimum:
            gain = newton_step(search)
            if not take_step(search):
                last_gain = INFINITY
            elif is_final and is_clearly_optimal(search, gain):
                search.rss = rss_after(search, gain)
                return OPTIMAL
            else:  # steps that stop shrinking are rounding noise
                at_minimum, last_gain = not (is_final and 0 < gain < last_gain / 4), gain
            continue
        # A pull under this may be the gradient's rounding.
        least = (search.target_norm + scaled_norm(ws.w.hi, search.norms, ws.p)) * (
            EXTENDED_ERROR * (1 if ws.n == ws.p else 100) if is_final
            else DRIFT if ws.extended else SMALL_STEP
        )
        while True:
            c = best_hold(search, least, count > PATIENCE * ws.n, is_final)
            outcome = RELEASED if c < 0 else release(search, c, least)
            if outcome == RELEASED:
                break
            if outcome == TOO_ROUGH:
                return UNRESOLVED
            if stopped(search):
                return STOPPED
            search.barred[c] = outcome
            ws.holds[c] = PARKED if ws.holds[c] == FRESH else ws.holds[c]
        if c < 0 and is_final:
            search.rss = rss_after(search, 0)
            return OPTIMAL
        is_final, last_gain = is_final or c < 0, INFINITY
        at_minimum = c >= 0 and take_step(search) and not is_final
        for c in range(ws.n):
            search.barred[c] = ALIASED if search.barred[c] == ALIASED and not is_final else 0
    return UNRESOLVED


cdef Ending mark_binding(Search* search) noexcept nogil:
    """Hold also what is at its limit with no pull, and check that every constraint is met."""
    cdef WorkingSet* ws = &search.ws
    cdef Py_ssize_t c
    cdef Hold side
    cdef double beyond, noise, unit
    for c in range(ws.n):
        search.sides[c] = ws.holds[c]
        if ws.holds[c]:
            continue
        if ws.n > ws.p and interrupted(search.watch, search.thread, 10.0 * ws.p * ws.p):
            return STOPPED
        beyond, unit = excess(ws, c, &side), ws.spans[c] * ws.extent
        noise = max(noise_in(ws, c, ws.w, True), 1e3 * EXTENDED_ERROR * unit)
        if not beyond <= noise + SMALL_STEP * unit:
            return UNRESOLVED
        if beyond >= -noise:
            search.sides[c] = side
        if beyond >= -min(noise, DRIFT * unit):
            if step_towards(ws, c).hi > noise_in(ws, c, ws.step, False):
                hold(ws, c, side)
    return OPTIMAL if isfinite(search.rss) else UNRESOLVED


cdef Ending minimise(Search* search, bint resumes) noexcept nogil:
    """A search that `resumes` has a new anchor, and the working set of the same target."""
    cdef WorkingSet* ws = &search.ws
    cdef Ending ending = UNRESOLVED
    cdef Py_ssize_t c
    if resumes:
        ending = descend(search, False)
    elif ws.n == ws.p:
        hold_everything(ws, False)
        ending = descend(search, True)
    if ending == UNRESOLVED:
        hold_everything(ws, True)
        for c in range(ws.p, ws.n):
            ending = satisfy(search, c)
            if ending != OPTIMAL:
                return ending
        ending = descend(search, True)
    return mark_binding(search) if ending == OPTIMAL else ending
