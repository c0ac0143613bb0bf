# Sums over rows of few non-zeros: each non-zero adds a multiple of its row to its own column's bin.

from ..base cimport Planes, get
from ..layout cimport Bins, Block, Entries


cdef void transpose_block(
    const Block* block, Py_ssize_t n_columns, Planes out, Py_ssize_t pitch
) noexcept nogil:
    """Write Z by rows, `pitch` apart, with zeros up to a whole vector."""
    cdef Py_ssize_t i, j, c, word
    cdef const double* columns
    cdef double* rows
    cdef vec[8] square
    for word in range(2):
        columns, rows = block.z.lo if word else block.z.hi, out.lo if word else out.hi
        for j from 0 <= j < n_columns by LANES:
            for i from 0 <= i < block.n_rows by LANES:
                for c in range(LANES):
                    square[c] = v_zero()
                    if j + c < n_columns:
                        square[c] = v_load(columns + (j + c) * block.pitch + i)
                v_transpose(square)
                for c in range(LANES):
                    v_store(rows + (i + c) * pitch + j, square[c])


cdef inline void scatter_in(
    Entries entries, Planes rows, Py_ssize_t pitch, Bins bins, bint are_ones, bint has_carry
) noexcept nogil:
    cdef Py_ssize_t i, k, j, at
    cdef pair row, part
    for j from 0 <= j < bins.width by LANES:
        for i in range(entries.n_rows):
            if not has_carry and i + 16 < entries.n_rows:
                at = entries.columns[entries.starts[i + 16]] * bins.pitch + j
                v_prefetch(bins.sums.hi + at)  # a row's first column may be one of very many
                v_prefetch(bins.sums.lo + at)
            row = pair_load(rows, i * pitch + j)
            for k in range(entries.starts[i], entries.starts[i + 1]):
                part = row if are_ones else pair_mul(row, pair_splat(get(entries.values, k)))
                at = entries.columns[k] * bins.pitch + j
                if has_carry:
                    add_with_carry(bins.sums, bins.carry, at, part)
                else:
                    pair_store(bins.sums, at, pair_add(pair_load(bins.sums, at), part))


cdef void scatter_rows(
    const Entries* entries, Planes rows, Py_ssize_t pitch, const Bins* bins
) noexcept nogil:
    """bins[c, :] += value · rows[i, :] for each non-zero (c, value) of each row i. Without a carry,
    the sums are left loose."""
    if bins.carry and entries.are_ones:
        scatter_in(entries[0], rows, pitch, bins[0], True, True)
    elif bins.carry:
        scatter_in(entries[0], rows, pitch, bins[0], False, True)
    elif entries.are_ones:
        scatter_in(entries[0], rows, pitch, bins[0], True, False)
    else:
        scatter_in(entries[0], rows, pitch, bins[0], False, False)


cdef void gather_rows(
    const Entries* given, const Bins* table, Planes rows, Py_ssize_t pitch
) noexcept nogil:
    """The transpose: rows[i, :] −= value · table[c, :]."""
    cdef Entries entries = given[0]
    cdef Bins bins = table[0]
    cdef Py_ssize_t i, k, j
    cdef pair total, part
    for j from 0 <= j < bins.width by LANES:
        for i in range(entries.n_rows):
            total = negated(pair_load(rows, i * pitch + j))
            for k in range(entries.starts[i], entries.starts[i + 1]):
                part = pair_load(bins.sums, entries.columns[k] * bins.pitch + j)
                if not entries.are_ones:
                    part = pair_mul(part, pair_splat(get(entries.values, k)))
                total = pair_add(total, part)
            pair_store(rows, i * pitch + j, tidy(negated(total)))
