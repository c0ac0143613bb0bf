"""Choose knots from a list of cuts, by a dynamic programme.

A state is the line that arrives at a cut, with all earlier points folded into it. Continuity makes
the future depend on that line, so each cut keeps a beam of the cheapest few. The best discontinuous
fit to the remaining points bounds the future from below, and prunes most states.
"""

from libc.math cimport INFINITY
from libc.stdlib cimport calloc, free, malloc, qsort

from ..base cimport BEAM, interrupted
from .lines cimport Line, crossing, joined, merged, no_points
from .moves cimport no_knots
from .points cimport Knot, span


cdef struct State:
    Line line
    Knot knot  # where the line starts
    State* previous


cdef struct Beam:
    State states[BEAM]  # by rising RSS
    int count
    double future  # a lower bound on the RSS from here on


cdef int ascending(const void* a, const void* b) noexcept nogil:
    cdef Py_ssize_t left = (<const Py_ssize_t*>a)[0], right = (<const Py_ssize_t*>b)[0]
    return (left > right) - (left < right)


cdef Py_ssize_t tidy_cuts(const Points* points, Py_ssize_t* cuts, Py_ssize_t n) noexcept nogil:
    """Sort, drop repeats and cuts too near the ends, and append the end of the data."""
    cdef Py_ssize_t i, n_kept = 0
    qsort(cuts, n, sizeof(Py_ssize_t), ascending)
    for i in range(n):
        if (
            cuts[n_kept - 1] + 1 if n_kept else points.min_size
        ) <= cuts[i] <= points.n + 1 - points.min_size:
            cuts[n_kept] = cuts[i]
            n_kept += 1
    cuts[n_kept] = points.n
    return n_kept + 1


cdef inline void extend(
    const Points* points, Beam* source, Py_ssize_t cut, Line segment, bint pinned, Beam* target,
    double ceiling,
) noexcept nogil:
    """Offer `target` the cheapest way to run through the segment from a knot at `cut`."""
    cdef State best
    cdef State* state
    cdef Line line
    cdef double t
    cdef int i
    best.previous = NULL
    if target.count == BEAM:
        ceiling = min(ceiling, target.states[BEAM - 1].line.rss)
    for i in range(source.count):
        state = &source.states[i]
        if not state.line.rss + segment.rss < ceiling:
            break
        t = crossing(state.line, segment)
        if pinned or not points.x[cut - 1] < t < points.x[cut]:
            t = points.x[cut - 1]
        line = joined(state.line, t, segment)
        if line.rss < ceiling:
            best, ceiling = State(line, Knot(cut, t), state), line.rss
    if best.previous:
        i = min(target.count, BEAM - 1)
        target.count = i + 1
        while i and target.states[i - 1].line.rss > ceiling:
            target.states[i] = target.states[i - 1]
            i -= 1
        target.states[i] = best


cdef void bound_futures(Beam* beams, const Line* pieces, Py_ssize_t n, int depth) noexcept nogil:
    cdef Py_ssize_t g, h
    cdef int i
    cdef Line segment
    cdef Beam* here
    for g in range(n * depth - 1):
        beams[g].future = INFINITY
    for g in range(n - 2, -1, -1):
        segment, here = no_points(), beams + g * depth
        for h in range(g + 1, n):
            segment = merged(pieces[h], segment)
            for i in range(depth - 1):
                here[i].future = min(here[i].future, segment.rss + beams[h * depth + i + 1].future)


cdef int best_on_grid(
    Points* points, Py_ssize_t* cuts, Py_ssize_t n_cuts, int n_knots, double ceiling,
    Placement* found, int most,
) noexcept nogil:
    """Find up to `most` sets of knots with an RSS below the ceiling, best first. Return how many,
    or −1 if out of memory. `cuts` is overwritten, and needs room for one more."""
    cdef Py_ssize_t g, h, n = tidy_cuts(points, cuts, n_cuts)
    cdef int i, j, n_found = -1, depth = n_knots + 1
    cdef Beam* beams = <Beam*>calloc(n * depth, sizeof(Beam))  # [cut, knots before it]
    cdef Line* pieces = <Line*>malloc(n * sizeof(Line))
    cdef Line segment
    cdef Beam* target
    cdef const State* state
    if beams and pieces:
        for h in range(n):
            pieces[h] = span(points, cuts[h - 1] if h else 0, cuts[h])
        bound_futures(beams, pieces, n, depth)
        for h in range(n):
            segment, target = pieces[h], beams + h * depth
            for g in range(h - 1, -1, -1):
                if cuts[h] - cuts[g] >= points.min_size - 1:
                    for i in range(1, depth):
                        extend(
                            points, beams + g * depth + i - 1, cuts[g], segment,
                            cuts[h] - cuts[g] < points.min_size, target + i,
                            ceiling - target[i].future,
                        )
                segment = merged(pieces[g], segment)
            target.states[0].line, target.count = segment, 1
            if interrupted(&points.watch, 0, 200.0 * h * depth):
                break
        target = beams + n * depth - 1
        n_found = min(target.count, most)
        for j in range(n_found):
            state, found[j] = &target.states[j], no_knots(points)
            found[j].count = n_knots
            found[j].rss = state.line.rss
            found[j].at[depth] = found[j].at[1]
            for i in range(n_knots, 0, -1):
                found[j].at[i], state = state.knot, state.previous
    free(beams)
    free(pieces)
    return n_found
