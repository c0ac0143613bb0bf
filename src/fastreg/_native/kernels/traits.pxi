# What a pass notices about whole columns: which hold rounded numbers, and which are constant.
#
# Threads share these findings without a lock. Each changes once, to the same value whoever
# writes it, and a column that has shown its kind is not looked at again.

from libc.float cimport DBL_EPSILON
from libc.math cimport NAN, fabs, isinf, isnan

from ..layout cimport Block, Cell, Design, Panel, epsilon_of


cdef bint is_whole(const double* cells, Py_ssize_t n_rows, double limit) noexcept nogil:
    """Whether all the cells are whole numbers under `limit`, which is at most 2⁵²."""
    cdef vec size, nearest, fractions = v_zero(), large = v_splat(2.0**52)
    cdef Py_ssize_t i
    for i from 0 <= i < n_rows by LANES:
        size = v_abs(v_load(cells + i))
        nearest = v_sub(v_add(size, large), large)
        fractions = v_add(
            fractions, v_if_less(size, v_splat(limit), v_abs(v_sub(size, nearest)), large)
        )
    return v_sum(fractions) == 0


cdef void note_rounding(const Design* design, const Block* block) noexcept nogil:
    """Give each input its dtype's epsilon, once it holds anything but whole numbers with a
    bit to spare. Those cannot have been rounded, or some would have a fraction."""
    cdef const Panel* panel
    cdef Py_ssize_t index, j = 0
    cdef double epsilon
    for index in range(design.inputs.n_panels):
        panel = &design.inputs.panels[index]
        epsilon = epsilon_of(panel.cell)
        for _ in range(panel.n_columns):
            if design.epsilons[j] < epsilon and (
                panel.cell >= Cell.INT64
                or not is_whole(raw_column(design, block, j).hi, block.n_rows, 1 / epsilon)
            ):
                design.epsilons[j] = epsilon
            j += 1


cdef bint is_level(const Block* block, const double* column, double level) noexcept nogil:
    """Whether the column is level · root, but for the rounding of that product."""
    cdef const double* root = block.root.hi
    cdef double tolerance = 2 * DBL_EPSILON * fabs(level)
    cdef Py_ssize_t i = block.rows.count - 1
    cdef vec gap, excess = v_zero()
    if not fabs(column[i] - level * root[i]) <= tolerance * root[i]:  # most columns fail at once
        return False
    for i from 0 <= i < block.n_rows by LANES:
        gap = v_abs(v_fma(v_splat(-level), v_load(root + i), v_load(column + i)))
        excess = v_max(excess, v_fma(v_splat(-tolerance), v_load(root + i), gap))
    return v_sum(excess) == 0


cdef void note_levels(const Design* design, const Block* block) noexcept nogil:
    """A term's level is infinite until a row counts, then its value there, and NaN once another
    row differs. Zero is no level, as it cannot stand for an intercept."""
    cdef Py_ssize_t j, first = 0
    cdef const double* column
    cdef double* level
    while not block.root.hi[first] > 0:
        first += 1
        if first >= block.rows.count:
            return
    for j in range(design.p):
        column, level = block.z.hi + j * block.pitch, design.levels + j
        if isinf(level[0]):
            level[0] = column[first] / block.root.hi[first] or NAN
        if not (isnan(level[0]) or is_level(block, column, level[0])):
            level[0] = NAN
