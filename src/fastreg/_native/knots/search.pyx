"""Find the knots of least RSS. Nothing here is random.

One knot is found exactly, and so are two among up to EXACT_PAIRS points. Otherwise a dynamic
programme on a grid gives the starts, and local moves improve them until none helps.
"""

import numpy as np

from libc.math cimport INFINITY

from ..base cimport (
    CUTS_PER_KNOT, EXACT_PAIRS, JUMP_PLACES, LARGEST_GRID, N_STARTS, PAIR_PLACES, SEARCH_ROUNDS,
    WHOLE_GRID, begin_watch, interrupted, propagate,
)
from .gaps cimport Gap, place_one, place_two
from .grid cimport best_on_grid
from .lines cimport Line
from .moves cimport appraise, gap_at, newton_step, no_knots, polish, slide, splice
from .points cimport MOST_KNOTS, Knot, Placement, Points, SortedPoints, span, to_beat

cdef enum:
    MOST_CUTS = 2 * LARGEST_GRID + 32 * (MOST_KNOTS + 1)  # more than `recombine` can list


cdef struct Search:
    Points* points
    Placement best
    int n_knots
    int n_starts
    Py_ssize_t grid_size
    Py_ssize_t cuts[MOST_CUTS]
    Py_ssize_t n_cuts
    bint out_of_memory


cdef inline void add_cuts(
    Search* search, Py_ssize_t cut, Py_ssize_t stride, int each_side
) noexcept nogil:
    cdef int i
    for i in range(-each_side, each_side + 1):
        search.cuts[search.n_cuts] = cut + i * stride
        search.n_cuts += 1


cdef void add_grid(Search* search, double phase) noexcept nogil:
    """Cuts evenly spaced in a blend of rank and x, so that sparse stretches get their share."""
    cdef const Points* points = search.points
    cdef Py_ssize_t g, middle, high, low = 0, n = points.n
    cdef double wanted, extent = points.x[n - 1] - points.x[0]
    for g in range(min(n, search.grid_size)):
        wanted, high = (g + phase) / search.grid_size, n - 1
        while low < high and n > search.grid_size:
            middle = (low + high) // 2
            if 0.7 * middle / n + 0.3 * (points.x[middle] - points.x[0]) / extent < wanted:
                low = middle + 1
            else:
                high = middle
        add_cuts(search, low, 0, 0)
        low += 1


cdef int solve_grid(Search* search, double ceiling, Placement* found, int most) noexcept nogil:
    cdef int n_found = best_on_grid(
        search.points, search.cuts, search.n_cuts, search.n_knots, ceiling, found, most
    )
    search.n_cuts = 0
    search.out_of_memory |= n_found < 0
    return max(n_found, 0)


cdef bint offer(Search* search, const Placement* knots) noexcept nogil:
    if not knots.rss < to_beat(search.points, search.best.rss):
        return False
    search.best = knots[0]
    return True


cdef bint improve_on_grid(Search* search, Placement* knots) noexcept nogil:
    """Polish the best choices among the listed cuts. Grid knots lie a little off their best
    places, so those that are slightly worse than `knots` get their chance too."""
    cdef Placement[N_STARTS] found
    cdef int i
    cdef bint improved = False
    for i in range(
        solve_grid(search, knots.rss * (1 + 1.0 / search.points.n), found, search.n_starts)
    ):
        polish(search.points, &found[i])
        if found[i].rss < to_beat(search.points, knots.rss):
            knots[0], improved = found[i], True
    return improved


cdef void zoom(Search* search, Placement* knots) noexcept nogil:
    """Move all knots together, on ever finer grids around them."""
    cdef Py_ssize_t stride = search.points.n // search.grid_size + 1
    cdef int i
    polish(search.points, knots)
    while True:
        stride = (stride + 2) // 3
        for i in range(1, knots.count + 1):
            add_cuts(search, knots.at[i].cut, stride, 3)
        if not improve_on_grid(search, knots) and stride == 1:
            return


cdef Gap insertion(Search* search, const Placement* knots, int i, int n_new) noexcept nogil:
    """The best new knot, or the best jump of two close knots, in segment i."""
    cdef Gap gap = gap_at(search.points, knots, i, i + 1)
    cdef Py_ssize_t n = search.points.n, stride = (n - 1) // JUMP_PLACES + 1
    if n_new == 1:
        place_one(&gap, 8 + (gap.after.cut - gap.before.cut) // stride)
    else:
        place_two(&gap, stride, search.points.min_size - 1)
    return gap


cdef bint reinsert(Search* search) noexcept nogil:
    """Move each knot in turn to the best place in each segment."""
    cdef Placement fewer, trial
    cdef Gap gap
    cdef int i, j
    cdef bint improved = False
    for i in range(1, search.n_knots + 1):
        fewer = search.best
        splice(&fewer, i - 1, i + 1, NULL, 0)
        appraise(search.points, &fewer)
        slide(search.points, &fewer)
        for j in range(search.n_knots):
            gap = insertion(search, &fewer, j, 1)
            if gap.best[0].cut:
                trial = fewer
                splice(&trial, j, j + 1, &gap, 1)
                appraise(search.points, &trial)
                slide(search.points, &trial)
                improved |= offer(search, &trial)
            if interrupted(&search.points.watch, 0, 1e4 * search.n_knots):
                return False
    return improved


cdef bint nudge(Search* search) noexcept nogil:
    """Push each knot over the nearest points and let the others follow. Each data point is a
    kink in the RSS, and a move with the others held can fail to cross it."""
    cdef const double* x = search.points.x
    cdef Placement trial
    cdef Py_ssize_t cut, centre
    cdef int i, inside
    cdef bint improved = False
    for i in range(1, search.n_knots + 1):
        centre = search.best.at[i].cut
        for cut in range(max(centre - 2, 2), min(centre + 3, search.points.n)):
            for inside in range(2):
                trial = search.best
                trial.at[i] = Knot(cut, x[cut - 1] + inside * (x[cut] - x[cut - 1]) / 2)
                appraise(search.points, &trial)
                if trial.rss < INFINITY:
                    newton_step(search.points, &trial, True)
                    improved |= offer(search, &trial)
    return improved


cdef bint move_pairs(Search* search) noexcept nogil:
    """Give each two adjacent knots their best places: exactly, if they have few points to span."""
    cdef Placement trial
    cdef Gap gap
    cdef int i
    cdef Py_ssize_t width
    cdef bint improved = False
    for i in range(search.n_knots - 1):
        trial = search.best
        gap, width = gap_at(search.points, &trial, i, i + 3), trial.at[i + 3].cut - trial.at[i].cut
        gap.rss = to_beat(search.points, trial.rss)
        place_two(&gap, 1 if search.points.n <= WHOLE_GRID else width // PAIR_PLACES + 1, width)
        if gap.best[0].cut:
            splice(&trial, i, i + 3, &gap, 2)
            appraise(search.points, &trial)
            improved |= offer(search, &trial)
    return improved


cdef Py_ssize_t outlier(const Points* points, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """The point of a segment that a spike of three knots would gain most from."""
    cdef Line line = span(points, start, stop)
    cdef Py_ssize_t i, worst = start
    cdef double gain, most = 0
    for i in range(start, stop):
        gain = points.weight[i] * (points.y[i] - line.y - line.slope * (points.x[i] - line.x)) ** 2
        if gain > most:
            worst, most = i, gain
    return worst


cdef bint recombine(Search* search, double phase) noexcept nogil:
    """Choose afresh among the knots, the best additions to them, and a new grid."""
    cdef Gap gap
    cdef int i, n_new
    for i in range(search.n_knots + 1):
        add_cuts(search, search.best.at[i].cut, 1, 1)
        add_cuts(
            search, outlier(search.points, search.best.at[i].cut, search.best.at[i + 1].cut) + 1, 1,
            2
        )
        for n_new in range(1, 3):
            gap = insertion(search, &search.best, i, n_new)
            if gap.best[0].cut:
                add_cuts(search, gap.best[n_new - 1].cut, 0, 0)
                add_cuts(search, gap.best[0].cut, 1, n_new - 1)
    add_grid(search, phase)
    return improve_on_grid(search, &search.best)


cdef void search_many(Search* search) noexcept nogil:
    cdef Points* points = search.points
    cdef Placement[N_STARTS] starts
    cdef Py_ssize_t cut
    cdef int i, turn
    # Knots on evenly spaced points are always allowed, however tight min_size is.
    search.best.count, search.best.at[search.n_knots + 1] = search.n_knots, search.best.at[1]
    for i in range(1, search.n_knots + 1):
        cut = 1 + i * (points.n - 1) // (search.n_knots + 1)
        search.best.at[i] = Knot(cut, points.x[cut - 1])
    appraise(points, &search.best)
    slide(points, &search.best)
    add_grid(search, 0.5)
    for i in range(solve_grid(search, search.best.rss * 1.5, starts, search.n_starts)):
        polish(points, &starts[i])
        offer(search, &starts[i])
    for turn in range(SEARCH_ROUNDS):
        zoom(search, &search.best)
        if points.watch.raised or search.best.rss <= points.noise:
            return
        if not (
            nudge(search) | reinsert(search) or move_pairs(search) or recombine(
                search, turn * 0.618034 % 1
            )
        ):
            return


def best_knots(SortedPoints data not None, int n_knots):
    """The knots and their RSS. The points must have room for that many."""
    cdef Search search
    cdef Points* points = &data.points
    cdef Gap gap
    begin_watch(&points.watch, True)
    search.points, search.n_knots, search.n_cuts, search.out_of_memory = points, n_knots, 0, False
    search.grid_size = min(CUTS_PER_KNOT * n_knots, LARGEST_GRID)
    search.n_starts = N_STARTS if points.n <= EXACT_PAIRS else 3  # then they differ little
    if points.n <= WHOLE_GRID:
        search.grid_size = points.n
    with nogil:
        search.best = no_knots(points)
        gap = gap_at(points, &search.best, 0, 1)
        if n_knots > 2 or n_knots == 2 and points.n > EXACT_PAIRS:
            search_many(&search)
        elif n_knots:
            if n_knots == 1:
                place_one(&gap, points.n)
            else:
                place_two(&gap, points.n // 16 + 1, points.n)  # a good bound to start from
                place_two(&gap, 1, points.n)
            if gap.best[0].cut:
                splice(&search.best, 0, 1, &gap, n_knots)
                appraise(points, &search.best)
    propagate(&points.watch)
    if search.out_of_memory:
        raise MemoryError("could not allocate the knot search's workspace")
    if search.best.count != n_knots or not search.best.rss < INFINITY:
        raise ValueError("x or the weights span too many orders of magnitude for a knot search")
    knots = np.array([search.best.at[i + 1].t for i in range(n_knots)])
    return knots, search.best.rss + points.tie_rss
