# Writing out factors and sparse rows, for the passes that take every column alike.

from libc.math cimport NAN, fabs

from ..layout cimport (
    NULL_LEVEL, Block, Panel, Storage, integer_at, nonzero_at, place_of_level, row_at,
)


cdef inline void expand_levels(const Panel* panel, const Block* block, double* out) noexcept nogil:
    cdef Py_ssize_t i, j, place
    for i in range(block.rows.count):
        place = place_of_level(panel, row_at(&block.rows, i))
        for j in range(panel.n_columns if place == NULL_LEVEL else 0):
            out[j * block.pitch + i] = NAN
        place -= panel.pattern.first
        if 0 <= place < panel.n_columns:
            out[place * block.pitch + i] = 1


cdef inline void expand_rows(Panel panel, const Block* block, double* out) noexcept nogil:
    cdef Py_ssize_t i, k, row, place, size = panel.pattern.index_size, pitch = block.pitch
    for i in range(block.rows.count):
        row = row_at(&block.rows, i)
        for k in range(
            integer_at(panel.pattern.starts, size, row),
            integer_at(panel.pattern.starts, size, row + 1),
        ):
            place = integer_at(panel.pattern.indices, size, k)
            if panel.pattern.is_probe:
                out[i] += fabs(nonzero_at(&panel, k)) * 2.0**-64
            elif 0 <= place < panel.pattern.n_indices:
                place = panel.pattern.places[place] if panel.pattern.places else place
                if 0 <= place - panel.pattern.first < panel.n_columns:
                    out[(place - panel.pattern.first) * pitch + i] += nonzero_at(&panel, k)


cdef void expand(const Panel* panel, const Block* block, Affine affine, double* out) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(panel.n_columns):
        for i from 0 <= i < block.n_rows by LANES:
            v_store(out + j * block.pitch + i, v_zero())
    if panel.pattern.storage == Storage.FACTOR:
        expand_levels(panel, block, out)
    else:
        expand_rows(panel[0], block, out)
    for j in range(panel.n_columns if affine.scale else 0):
        read_down(
            out + j * block.pitch, block.n_rows, from_column(affine, j), out + j * block.pitch, 0
        )
