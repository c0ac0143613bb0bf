"""Local improvement of a set of knots."""

from libc.math cimport INFINITY, isnan
from libc.string cimport memmove

from ..base cimport MOVE_PLACES, MOVE_ROUNDS, interrupted
from .gaps cimport place_one
from .lines cimport Line, bent, crossing, joined, merged, no_points
from .points cimport MOST_KNOTS, Knot, next_cut, span, to_beat


cdef Placement no_knots(const Points* points) noexcept nogil:
    cdef Placement knots
    knots.count, knots.at[0], knots.at[1] = 0, Knot(0, -INFINITY), Knot(points.n, INFINITY)
    appraise(points, &knots)
    return knots


cdef inline Line segment(const Points* points, const Placement* knots, int i) noexcept nogil:
    """The points between knots i and i + 1."""
    return span(points, knots.at[i].cut, knots.at[i + 1].cut)


cdef void appraise(const Points* points, Placement* knots) noexcept nogil:
    """Set the RSS, which is infinite if a segment is too small."""
    cdef Line line = no_points()
    cdef int i
    knots.rss = INFINITY
    for i in range(knots.count + 1):
        if next_cut(points, knots.at[i]) > knots.at[i + 1].cut:
            return
        line = joined(
            line, knots.at[i].t, segment(points, knots, i)
        ) if i else segment(points, knots, 0)
    knots.rss = line.rss


cdef Gap gap_at(Points* points, const Placement* knots, int before, int after) noexcept nogil:
    """The gap that is left by removing any knots between these two."""
    cdef Gap gap
    cdef int i
    gap.points, gap.before, gap.after = points, knots.at[before], knots.at[after]
    gap.left = gap.right = no_points()
    for i in range(before):
        gap.left = bent(merged(gap.left, segment(points, knots, i)), knots.at[i + 1].t)
    for i in range(knots.count, after - 1, -1):
        gap.right = bent(merged(gap.right, segment(points, knots, i)), knots.at[i].t)
    gap.rss, gap.best[0].cut = INFINITY, 0
    return gap


cdef void splice(Placement* knots, int before, int after, const Gap* gap, int n_new) noexcept nogil:
    """Replace the knots between these two by the gap's best. The RSS is then out of date."""
    cdef int i
    memmove(
        &knots.at[before + 1 + n_new], &knots.at[after], (knots.count + 2 - after) * sizeof(Knot)
    )
    for i in range(n_new):
        knots.at[before + 1 + i] = gap.best[i]
    knots.count += n_new - (after - before - 1)


cdef Knot knot_at(const Points* points, double t) noexcept nogil:
    cdef Py_ssize_t middle, low = 1, high = points.n - 1
    t = min(max(t, points.x[1]), points.x[points.n - 2])
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if points.x[middle] <= t else (low, middle)
    return Knot(low, t)


cdef bint newton_step(const Points* points, Placement* knots, bint hold) noexcept nogil:
    """Move all knots towards where separately fitted lines cross (Muggeo, 2003). With `hold`,
    those on a data point stay. If none changes its cut, the step is exact."""
    cdef Line[MOST_KNOTS + 1] lines, owns
    cdef double[MOST_KNOTS + 2] targets
    cdef bint[MOST_KNOTS + 2] held
    cdef Line beyond = no_points(), line, following = no_points()
    cdef Placement trial = knots[0]
    cdef int i
    cdef double step = 1
    for i in range(knots.count + 1):
        held[i] = hold and i > 0 and knots.at[i].t == points.x[knots.at[i].cut - 1]
        owns[i] = segment(points, knots, i)
        lines[i] = joined(lines[i - 1], knots.at[i].t, owns[i]) if held[i] else owns[i]
    for i in range(knots.count, -1, -1):
        line = merged(beyond, lines[i])
        if i < knots.count:
            targets[i + 1] = crossing(line, following)
        beyond = bent(merged(beyond, owns[i]), knots.at[i].t) if held[i] else no_points()
        following = line
    while step > 0.1:
        for i in range(1, knots.count + 1):
            if not (held[i] or isnan(targets[i])):
                trial.at[i] = knot_at(
                    points, targets[i] + (1 - step) * (knots.at[i].t - targets[i])
                )
        appraise(points, &trial)
        if trial.rss < to_beat(points, knots.rss):
            knots[0] = trial
            return True
        step /= 2
    return False


cdef void slide(const Points* points, Placement* knots) noexcept nogil:
    """Take joint steps while they help."""
    for _ in range(MOVE_ROUNDS):
        if not (newton_step(points, knots, True) or newton_step(points, knots, False)):
            return


cdef void polish(Points* points, Placement* knots) noexcept nogil:
    """Alternate joint steps with the best move of each single knot, until neither helps."""
    cdef Gap gap
    cdef int i
    cdef bint moved
    for _ in range(MOVE_ROUNDS):
        slide(points, knots)
        moved = False
        for i in range(1, knots.count + 1):
            gap = gap_at(points, knots, i - 1, i + 1)
            gap.rss = to_beat(points, knots.rss)
            place_one(&gap, MOVE_PLACES)
            if gap.best[0].cut:
                knots.at[i], moved = gap.best[0], True
                appraise(points, knots)
        if not moved or interrupted(&points.watch, 0, 1e5 * knots.count):
            return
