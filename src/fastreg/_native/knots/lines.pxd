# Straight-line fits that merge without cancellation: the algebra of the knot search.

from libc.math cimport NAN


# What some points cost any line ℓ: rss + weight · (ℓ(x) − y)² + spread · (ℓ′ − slope)².
cdef struct Line:
    double weight
    double x
    double y
    double spread
    double slope
    double rss


cdef inline Line no_points() noexcept nogil:
    return Line(0, 0, 0, 0, 0, 0)


cdef inline Line merged(Line a, Line b) noexcept nogil:
    """The two slopes and the chord between the centres are three estimates of the joint slope.
    The RSS grows by their disagreement, a sum of squares, so it is accurate however small."""
    if not a.weight:
        b.rss += a.rss
        return b
    cdef double weight = a.weight + b.weight, share = b.weight / weight, pull = a.weight * share
    cdef double run = b.x - a.x, rise = b.y - a.y
    cdef double spread = a.spread + b.spread + pull * run * run, slope = 0
    if spread:
        slope = (a.spread * a.slope + b.spread * b.slope + pull * run * rise) / spread
    cdef double a_gap = a.slope - slope, b_gap = b.slope - slope, miss = rise - slope * run
    cdef double gain = a.spread * a_gap * a_gap + b.spread * b_gap * b_gap + pull * miss * miss
    return Line(weight, a.x + share * run, a.y + share * rise, spread, slope, a.rss + b.rss + gain)


cdef inline Line bent(Line a, double t) noexcept nogil:
    """What a's points cost whatever meets their line at a knot t: that of one point at t."""
    cdef double run = t - a.x, stiffness = a.spread + a.weight * run * run
    cdef double weight = a.weight * a.spread / stiffness if stiffness else a.weight
    return Line(weight, t, a.y + a.slope * run, 0, 0, a.rss)


cdef inline Line joined(Line a, double t, Line b) noexcept nogil:
    """b's line, when it must meet a's at t."""
    return merged(bent(a, t), b)


cdef inline double crossing(Line a, Line b) noexcept nogil:
    if not (a.spread and b.spread and a.slope != b.slope):
        return NAN
    return a.x + (b.y + b.slope * (a.x - b.x) - a.y) / (a.slope - b.slope)
