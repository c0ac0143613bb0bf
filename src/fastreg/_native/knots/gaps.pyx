"""The best place for one or two knots between fixed neighbours, by branch and bound.

Between two adjacent x values, the best knot is where the separately fitted lines cross, or else at
an end (Hudson, 1966). A range of places is ruled out when separate lines through the points
outside it already cost too much.
"""

from libc.math cimport fabs, sqrt

from ..base cimport interrupted
from .lines cimport crossing, joined, merged, no_points
from .points cimport next_cut, span, to_beat


# Cuts start … stop − 1. Bounds leave out the points with those indices.
cdef struct Cuts:
    Py_ssize_t start
    Py_ssize_t stop


cdef inline Py_ssize_t width(Cuts cuts) noexcept nogil:
    return cuts.stop - cuts.start


cdef inline Py_ssize_t middle(Cuts cuts) noexcept nogil:
    """The roundest binary number inside, so that halves are nodes of the tree."""
    cdef Py_ssize_t cut = cuts.stop - 1
    while cut & (cut - 1) > cuts.start:
        cut &= cut - 1
    return cut


cdef inline bint inside(const Points* points, Py_ssize_t cut, double t) noexcept nogil:
    return points.x[cut - 1] < t < points.x[cut]


cdef inline Cuts allowed(const Gap* gap) noexcept nogil:
    return Cuts(next_cut(gap.points, gap.before), gap.after.cut - gap.points.min_size + 2)


cdef inline bint try_cut(
    Gap* gap, Line left, Py_ssize_t cut, Line right, Py_ssize_t limit
) noexcept nogil:
    """Record the best knot at this cut if it is the best so far. The next knot's cut is `limit`."""
    cdef Knot knot = Knot(cut, crossing(left, right))
    cdef double rss = left.rss + right.rss
    if not (inside(gap.points, cut, knot.t) and cut + gap.points.min_size <= limit):
        knot.t = gap.points.x[cut - 1]
        rss = joined(left, knot.t, right).rss
    if not rss < gap.rss:
        return False
    gap.rss, gap.best[0] = to_beat(gap.points, rss), knot
    return True


cdef void search_one(Gap* gap, Cuts cuts, Line left, Line right, Py_ssize_t stride) noexcept nogil:
    cdef const Points* points = gap.points
    if not left.rss + right.rss < gap.rss:
        return
    if width(cuts) <= stride:
        try_cut(
            gap, left, cuts.start, merged(span(points, cuts.start, cuts.stop), right), gap.after.cut
        )
        return
    if width(cuts) > 4096 and interrupted(&gap.points.watch, 0, 1e6):
        return
    cdef Py_ssize_t cut = middle(cuts)
    cdef Line more_left = merged(left, span(points, cuts.start, cut))
    cdef Line more_right = merged(span(points, cut, cuts.stop), right)
    cdef bint upper_first = more_left.rss + right.rss < left.rss + more_right.rss
    if upper_first:
        search_one(gap, Cuts(cut, cuts.stop), more_left, right, stride)
    search_one(gap, Cuts(cuts.start, cut), left, more_right, stride)
    if not upper_first:
        search_one(gap, Cuts(cut, cuts.stop), more_left, right, stride)


cdef inline Line left_of(const Gap* gap, Cuts cuts) noexcept nogil:
    return merged(gap.left, span(gap.points, gap.before.cut, cuts.start))


cdef inline Line right_of(const Gap* gap, Cuts cuts) noexcept nogil:
    return merged(gap.right, span(gap.points, cuts.stop, gap.after.cut))


cdef void place_one(Gap* gap, Py_ssize_t resolution) noexcept nogil:
    """Exact if the gap has at most `resolution` points; otherwise zoom in from that many places."""
    cdef Cuts cuts = allowed(gap)
    cdef Py_ssize_t stride = 0
    while width(cuts) > 0 and stride != 1:
        stride = (width(cuts) - 1) // resolution + 1
        resolution = min(resolution, 64)
        search_one(gap, cuts, left_of(gap, cuts), right_of(gap, cuts), stride)
        if not gap.best[0].cut:
            return
        cuts = Cuts(
            max(cuts.start, gap.best[0].cut - 2 * stride),
            min(cuts.stop, gap.best[0].cut + 2 * stride)
        )


cdef inline void try_second(
    Gap* gap, Line left, Py_ssize_t cut, Line between, Knot second, Line right
) noexcept nogil:
    if next_cut(gap.points, second) <= gap.after.cut:
        if try_cut(gap, left, cut, joined(right, second.t, between), second.cut):
            gap.best[1] = second


cdef void try_cuts(
    Gap* gap, Line left, Py_ssize_t first, Line between, Py_ssize_t second, Line right
) noexcept nogil:
    """The second knot is on its point, or where lines cross with the first one free or pinned."""
    cdef const Points* points = gap.points
    cdef double t
    if second < first + points.min_size - 1 or not left.rss + between.rss + right.rss < gap.rss:
        return
    try_second(gap, left, first, between, Knot(second, points.x[second - 1]), right)
    t = crossing(between, right)
    if inside(points, second, t):
        try_second(gap, left, first, between, Knot(second, t), right)
    t = crossing(joined(left, points.x[first - 1], between), right)
    if inside(points, second, t):
        try_second(gap, left, first, between, Knot(second, t), right)


cdef struct Box:
    Cuts first
    Cuts second
    Line left
    Line between
    Line right


cdef inline double bound(const Box* box) noexcept nogil:
    return box.left.rss + box.between.rss + box.right.rss


cdef inline double height(Line line, double x) noexcept nogil:
    return line.y + line.slope * (x - line.x)


cdef inline double leverage(Line line, double a, double b) noexcept nogil:
    """The covariance of the line's heights at a and b, for unit noise."""
    return 1 / line.weight + (a - line.x) * (b - line.x) / line.spread


cdef inline double sharpest_bend(Line a, Line b, double slack) noexcept nogil:
    """The most that two lines' slopes can differ, if they cost at most `slack` over a's and b's."""
    return fabs(a.slope - b.slope) + sqrt(slack * (1 / a.spread + 1 / b.spread))


cdef inline double moment(Line line, double x) noexcept nogil:
    """Σ weight · (xᵢ − x)²."""
    return line.spread + line.weight * (line.x - x) * (line.x - x)


cdef bint is_hopeless(const Gap* gap, const Box* box) noexcept nogil:
    """A closer bound, which counts the points inside the box's ranges, and continuity.

    Suppose a fit f beats the best, with bends δ₁ and δ₂. Those points then cost it at most the
    slack S of the plain bound. Let g be f with its middle line extended over them. Then
    ‖f − g‖ ≤ E, where E² = Σ δⱼ² · momentⱼ, and so RSS(g) ≤ best + E · (2√S + E). But g's lines
    nearly meet: at a range's centre, they are at most δⱼ times half its width apart. That costs
    more than separate lines do, by the quadratic form of those lines' jumps.
    """
    if not (box.left.spread and box.between.spread and box.right.spread):
        return False
    cdef const double* x = gap.points.x
    cdef double low1 = x[box.first.start - 1], high1 = x[box.first.stop - 1]
    cdef double low2 = x[box.second.start - 1], high2 = x[box.second.stop - 1]
    cdef double centre1 = (low1 + high1) / 2, centre2 = (low2 + high2) / 2
    cdef Line first = span(gap.points, box.first.start, box.first.stop)
    cdef Line second = span(gap.points, box.second.start, box.second.stop)
    cdef Line left = box.left, right = box.right, inner = merged(merged(first, box.between), second)
    cdef double v11 = leverage(left, centre1, centre1) + leverage(inner, centre1, centre1)
    cdef double v22 = leverage(right, centre2, centre2) + leverage(inner, centre2, centre2)
    cdef double v12 = leverage(inner, centre1, centre2), determinant = v11 * v22 - v12 * v12
    if not determinant > 1e-3 * v11 * v22:  # it has lost digits
        return False
    cdef double a = height(inner, centre1) - height(left, centre1)
    cdef double b = height(inner, centre2) - height(right, centre2)
    cdef double apart = sqrt((v22 * a * a - 2 * v12 * a * b + v11 * b * b) / determinant)
    cdef double slack = gap.rss - bound(box), reach = 2 * sqrt(slack), error, spare, leeway
    cdef double bend1 = sharpest_bend(left, box.between, slack)
    cdef double bend2 = sharpest_bend(right, box.between, slack)
    for _ in range(3):  # g's limit bounds the bends more closely, and they in turn the limit
        error = sqrt(bend1 * bend1 * moment(first, high1) + bend2 * bend2 * moment(second, low2))
        spare = gap.rss - (left.rss + inner.rss + right.rss) + error * (reach + error)
        a, b = bend1 * (high1 - low1) / 2, bend2 * (high2 - low2) / 2
        leeway = sqrt((v22 * a * a + 2 * fabs(v12) * a * b + v11 * b * b) / determinant)
        if spare < 0 or apart > leeway + sqrt(spare):
            return True
        if spare > slack:
            break
        bend1, bend2 = sharpest_bend(left, inner, spare), sharpest_bend(right, inner, spare)
    return False


cdef void search_two(Gap* gap, const Box* box, Py_ssize_t stride, Py_ssize_t reach) noexcept nogil:
    cdef const Points* points = gap.points
    cdef Cuts first = box.first, second = box.second
    if not bound(box) < gap.rss or second.start - first.stop > reach:
        return
    if max(width(first), width(second)) <= stride:
        if first.start < second.start:
            try_cuts(
                gap, box.left, first.start,
                merged(span(points, first.start, first.stop), box.between),
                second.start, merged(span(points, second.start, second.stop), box.right),
            )
        return
    if is_hopeless(gap, box) or width(first) > 64 and interrupted(&gap.points.watch, 0, 1e5):
        return
    cdef bint same = first.start == second.start, split_first = width(first) >= width(second)
    cdef Cuts cuts = first if split_first else second
    cdef Cuts low = Cuts(cuts.start, middle(cuts)), high = Cuts(low.stop, cuts.stop)
    cdef Line lower = span(points, low.start, low.stop), upper = span(points, high.start, high.stop)
    cdef Box a, b
    if same:
        a = Box(low, high, box.left, box.between, box.right)
        search_two(gap, &a, stride, reach)
        a = Box(low, low, box.left, box.between, merged(upper, box.right))
        b = Box(high, high, merged(box.left, lower), box.between, box.right)
    elif split_first:
        a = Box(low, second, box.left, merged(upper, box.between), box.right)
        b = Box(high, second, merged(box.left, lower), box.between, box.right)
    else:
        a = Box(first, low, box.left, box.between, merged(upper, box.right))
        b = Box(first, high, box.left, merged(box.between, lower), box.right)
    search_two(gap, &a if bound(&a) <= bound(&b) else &b, stride, reach)
    search_two(gap, &b if bound(&a) <= bound(&b) else &a, stride, reach)


cdef void place_two(Gap* gap, Py_ssize_t stride, Py_ssize_t reach) noexcept nogil:
    """Try cuts about `stride` apart, with at most `reach` points between the two knots."""
    cdef Cuts cuts = allowed(gap)
    cdef Box box
    if width(cuts) > 1:
        box = Box(cuts, cuts, left_of(gap, cuts), no_points(), right_of(gap, cuts))
        search_two(gap, &box, stride, reach)
