# Subtracting fixed effects from columns, in double-double.

from libc.math cimport INFINITY

from ..base cimport Planes
from ..layout cimport Block, Effects, row_at


cdef inline pair effects_of(
    Effects effects, Py_ssize_t row, Py_ssize_t j, Py_ssize_t n
) noexcept nogil:
    """Summed over the keys, for n columns from j."""
    cdef Py_ssize_t key
    cdef const double* cells
    cdef pair total, part
    for key in range(effects.n_keys):
        cells = effects.table + effects.levels[key * effects.n_rows + row] * 2 * effects.width + j
        part = pair(v_load_first(cells, n), v_load_first(cells + effects.width, n))
        total = pair_add(total, part) if key else part
    return total


cdef void subtract_effects(
    const Effects* given, const Block* block, Py_ssize_t first, Py_ssize_t n_columns, Planes out
) noexcept nogil:
    cdef Effects effects = given[0]
    cdef Py_ssize_t i, j, c, n, row, last = block.rows.count - 1, pitch = block.pitch
    cdef vec[8] highs, lows
    cdef pair total
    for i in range(block.upcoming.count if not first else 0):  # the first key has the most levels
        row = effects.levels[row_at(&block.upcoming, i)] * 2 * effects.width
        v_prefetch_far(effects.table + row)
        v_prefetch_far(effects.table + row + effects.width)
    for j from 0 <= j < n_columns by LANES:
        n = min(n_columns - j, LANES)
        for i from 0 <= i < block.n_rows by LANES:
            for c in range(LANES):
                total = effects_of(effects, row_at(&block.rows, min(i + c, last)), first + j, n)
                highs[c], lows[c] = total.hi, total.lo
            v_transpose(highs)
            v_transpose(lows)
            for c in range(n):
                total = negated(pair(highs[c], lows[c]))
                total = pair_add(pair_load(out, (j + c) * pitch + i), total)
                # An infinite cell must stay one, for the error that names it.
                total.lo = v_if_less(v_abs(total.lo), v_splat(INFINITY), total.lo, v_zero())
                pair_store(out, (j + c) * pitch + i, tidy(total))
