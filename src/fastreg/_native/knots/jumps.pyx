"""Cut the points into segments that are fitted separately, by Bellman's dynamic programme.

With c(g, h) the RSS of the points between cuts g and h, the least RSS up to h with j earlier cuts
is best[j, h] = min over g of best[j − 1, g] + c(g, h).
"""

import numpy as np

from libc.math cimport INFINITY

from ..base cimport begin_watch, interrupted, propagate
from .lines cimport Line, merged, no_points
from .points cimport Points, SortedPoints, span


cdef struct Table:
    Points* points
    const Py_ssize_t* cuts
    Py_ssize_t n
    bint level  # segments are constants
    int depth
    double* best  # [j, h]
    Py_ssize_t* previous  # the g that gave it
    double* costs  # c(g, h) for one h
    Line* lines  # and the fits behind them


cdef inline double cost(Line line, bint level) noexcept nogil:
    return line.rss + line.spread * line.slope * line.slope if level else line.rss


cdef inline Line piece(const Table* table, Py_ssize_t h) noexcept nogil:
    return span(table.points, table.cuts[h - 1], table.cuts[h])


cdef inline double cost_between(
    const Table* table, Line line, Py_ssize_t g, Py_ssize_t h
) noexcept nogil:
    if table.cuts[h] - table.cuts[g] < table.points.min_size:
        return INFINITY
    return cost(line, table.level)


cdef inline void choose(Table* table, int j, Py_ssize_t h) noexcept nogil:
    cdef const double* before = table.best + (j - 1) * table.n
    cdef Py_ssize_t g, chosen = 0
    cdef double least = INFINITY
    for g in range(1, h):
        if before[g] + table.costs[g] < least:
            least, chosen = before[g] + table.costs[g], g
    table.best[j * table.n + h], table.previous[j * table.n + h] = least, chosen


cdef void fill(Table* table) noexcept nogil:
    """The last row is needed only at the end, so one cut takes linear time."""
    cdef Py_ssize_t g, h, end = table.n - 1
    cdef Line line = no_points()
    cdef int j
    for h in range(1, table.n):
        line = merged(line, piece(table, h))
        table.best[h] = cost_between(table, line, 0, h)
    for h in range(2, end if table.depth > 2 else 0):
        line, table.lines[h - 1] = piece(table, h), no_points()
        for g in range(1, h):
            table.lines[g] = merged(table.lines[g], line)
            table.costs[g] = cost_between(table, table.lines[g], g, h)
        for j in range(1, table.depth - 1):
            choose(table, j, h)
        if interrupted(&table.points.watch, 0, (100.0 + 10 * table.depth) * h):
            return
    line = no_points()
    for g in range(end - 1, 0, -1):
        line = merged(line, piece(table, g + 1))
        table.costs[g] = cost_between(table, line, g, end)
    for j in range(1, table.depth):
        choose(table, j, end)


def best_cuts(SortedPoints data not None, const Py_ssize_t[::1] cuts, int most, bint level):
    """For 0 … most inner cuts chosen from a rising list, those cuts and their RSS, which is
    infinite if there is no room. Cut i lies before point i, and the list's ends bound the fit."""
    cdef Py_ssize_t h, n = cuts.shape[0]
    cdef int count, j
    cdef double[:, ::1] best = np.full((most + 1, n), np.inf)
    cdef Py_ssize_t[:, ::1] previous = np.zeros((most + 1, n), np.intp)
    cdef double[::1] costs = np.empty(n)
    cdef double[::1] lines = np.empty((n if most > 1 else 1) * sizeof(Line) // sizeof(double))
    cdef Table table = Table(
        &data.points, &cuts[0], n, level, most + 1, &best[0, 0], &previous[0, 0], &costs[0],
        <Line*>&lines[0],
    )
    begin_watch(&data.points.watch, True)
    with nogil:
        fill(&table)
    propagate(&data.points.watch)
    found = []
    for count in range(most + 1):
        chosen, h = np.empty(count, np.intp), n - 1
        for j in range(count, 0, -1):
            h = previous[j, h]
            chosen[j - 1] = cuts[h]
        found.append((chosen, best[count, n - 1] + data.points.tie_rss))
    return found


def farthest_block(
    SortedPoints data not None, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t width, bint level
):
    """Where the block of `width` points begins whose mean departs most from its segment's fit."""
    cdef Line block, line = span(&data.points, start, stop)
    cdef Py_ssize_t farthest = start, i = (start + width - 1) // width * width
    cdef double gain, most = 0, slope = 0 if level else line.slope
    with nogil:
        while i + width <= stop:
            block = span(&data.points, i, i + width)
            gain = block.weight * (block.y - line.y - slope * (block.x - line.x)) ** 2
            if gain > most:
                farthest, most = i, gain
            i += width
    return farthest
