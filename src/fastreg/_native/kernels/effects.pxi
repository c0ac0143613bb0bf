# Subtracting fixed effects from columns, in double-double.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..base cimport Planes, offset, padded
from ..layout cimport Block, Effects, Span, is_consecutive, row_at

cdef enum:
    GATHERED_ROWS = 64  # whose effects wait on the stack: 1 KB
    AHEAD = 48  # rows, whose effects are on their way from the memory


cdef inline pair effects_of(
    Effects effects, Py_ssize_t n_keys, Py_ssize_t row, Py_ssize_t j, Py_ssize_t n
) noexcept nogil:
    """Summed over the keys, for n columns from j."""
    cdef Py_ssize_t key
    cdef const double* cells
    cdef pair total, part
    for key in range(n_keys):
        cells = effects.table + effects.levels[key * effects.n_rows + row] * 2 * effects.width + j
        part = pair(v_load_first(cells, n), v_load_first(cells + effects.width, n))
        total = pair_add(total, part) if key else part
    return total


cdef inline void deduct_effects(Planes out, Py_ssize_t i, pair effects) noexcept nogil:
    cdef pair total = pair_add(pair_load(out, i), negated(effects))
    # An infinite cell must stay one, for the error that names it.
    total.lo = v_if_less(v_abs(total.lo), v_splat(INFINITY), total.lo, v_zero())
    pair_store(out, i, tidy(total))


cdef inline void subtract_across(
    Effects effects, Py_ssize_t n_keys, const Block* block, Py_ssize_t j, Py_ssize_t n, Planes out
) noexcept nogil:
    """From up to a vector of columns, whose effects are read by rows."""
    cdef Span rows = block.rows
    cdef Py_ssize_t i, c, row, pitch = block.pitch, regular = rows.count * is_consecutive(&rows)
    cdef Py_ssize_t last = effects.n_rows - 1
    cdef const double* upcoming
    cdef vec[8] highs, lows
    cdef pair total
    for i from 0 <= i < block.n_rows by LANES:
        for c in range(LANES):
            row = rows.first + i + c
            if i + LANES > regular:
                row = row_at(&rows, min(i + c, rows.count - 1))
            upcoming = effects.table + 2 * effects.width * effects.levels[min(row + AHEAD, last)]
            v_prefetch_far(upcoming + j)  # for the first key, which has the most levels
            v_prefetch_far(upcoming + j + effects.width)
            total = effects_of(effects, n_keys, row, j, n)
            highs[c], lows[c] = total.hi, total.lo
        v_transpose(highs)
        v_transpose(lows)
        for c in range(LANES):
            if c < n:
                deduct_effects(out, c * pitch + i, pair(highs[c], lows[c]))


cdef inline void subtract_down(
    Effects effects, const Block* block, Py_ssize_t j, Planes out
) noexcept nogil:
    """From one column, a key at a time."""
    cdef double[2][GATHERED_ROWS] words
    cdef Span rows = block.rows
    cdef const double* cell
    cdef const int32_t* levels
    cdef Py_ssize_t key, first, i, n
    for key in range(effects.n_keys):
        levels = effects.levels + key * effects.n_rows
        for first from 0 <= first < rows.count by GATHERED_ROWS:
            n = min(GATHERED_ROWS, rows.count - first)
            for i in range(n):
                cell = effects.table + levels[row_at(&rows, first + i)] * 2 * effects.width + j
                words[0][i], words[1][i] = cell[0], cell[effects.width]
            for i in range(n, padded(n)):
                words[0][i] = words[1][i] = 0
            for i from 0 <= i < n by LANES:
                deduct_effects(out, first + i, pair(v_load(&words[0][i]), v_load(&words[1][i])))


cdef void subtract_effects(
    const Effects* given, const Block* block, Py_ssize_t first, Py_ssize_t n_columns, Planes out
) noexcept nogil:
    cdef Effects effects = given[0]
    cdef Py_ssize_t j, n
    for j from 0 <= j < n_columns by LANES:
        n = min(n_columns - j, LANES)
        if n == 1:
            subtract_down(effects, block, first + j, out)
        elif effects.n_keys == 1:
            subtract_across(effects, 1, block, first + j, n, out)
        elif effects.n_keys == 2:
            subtract_across(effects, 2, block, first + j, n, out)
        else:
            subtract_across(effects, effects.n_keys, block, first + j, n, out)
        out = offset(out, LANES * block.pitch)
