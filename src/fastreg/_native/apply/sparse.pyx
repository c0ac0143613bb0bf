"""Residuals at rows of few non-zeros, at a cost that does not grow with their length."""

import numpy as np

from ..base cimport Arena, Planes, dd, dd_add, dd_mul, dd_of, dd_sub, get, offset, put
from ..base.arrays cimport blank, cells
from ..layout cimport Block, Combination, Entries, Tally
from ..rows.driver cimport Pass, PassKind
from ..rows.split cimport Split, frame_dense, list_entries, reserve_entries, split_columns
from .rowwise cimport combination, emit, residuals_of, tabulate

cnp.import_array()


cdef struct Scattered:
    Split split
    Design design
    Combination coef  # of the scattered columns, and then what their shifts add


cdef void fold_sparse(const Pass* scan, Block* block, Planes probe, Tally* tally) noexcept nogil:
    cdef const Job* job = <const Job*>scan.context
    cdef const Scattered* own = <const Scattered*>job.extra
    cdef Arena arena = Arena(block.spare.hi + job.n_outputs * block.pitch, 0)
    cdef Py_ssize_t room = block.pitch * own.split.most_entries
    cdef Entries entries = reserve_entries(&arena, block.pitch, room)
    cdef Planes w, out = residuals_of(scan, block, tally)
    cdef Py_ssize_t t, i, k
    cdef dd total, term
    list_entries(&own.split, &own.design, block, &entries)
    for t in range(job.n_outputs):
        w = offset(own.coef.values, t * own.coef.pitch)
        for i in range(block.rows.count):
            total = dd_add(get(out, t * block.pitch + i), get(w, own.split.n_scattered))
            for k in range(entries.starts[i], entries.starts[i + 1]):
                term = get(w, entries.columns[k])
                if not entries.are_ones:
                    term = dd_mul(term, get(entries.values, k))
                total = dd_sub(total, term)
            out.hi[t * block.pitch + i] = total.hi
    emit(job, block, out.hi, probe.hi)


cdef cnp.ndarray sparse_residuals(Rows rows, const Design* design, Job job):
    """As `tabulate` would give from `residuals_of`; or None if the rows do not suit this."""
    cdef Scattered own
    own.design = design[0]
    own.design.drop, own.design.rescaled = False, False
    _memory = split_columns(&own.split, &own.design, True)
    if _memory is None:
        return None
    cdef Design dense = own.split.dense
    cdef Py_ssize_t t, j, column, n = own.split.n_scattered, k = job.n_outputs
    cdef cnp.ndarray frame = blank(2, dense.q)
    cdef cnp.ndarray in_block = np.empty((2, k, dense.p)), apart = np.empty((2, k, n + 1))
    cdef Combination given = job.coef
    cdef dd w, constant
    dense.scale, dense.shift = cells(frame), cells(frame) + dense.q
    frame_dense(&dense, &own.split, design)
    job.coef, own.coef, job.extra = combination(in_block, False), combination(apart, False), &own
    for t in range(k):
        constant = dd_of(0)
        for column in range(design.p):
            j, w = own.split.slots[column], get(given.values, t * given.pitch + column)
            own.design.rescaled |= design.scale[column] != 1
            if j >= 0:
                put(job.coef.values, t * dense.p + j, w)
            else:
                put(own.coef.values, t * (n + 1) + ~j, w)
                constant = dd_add(constant, dd_mul(w, dd_of(design.shift[column])))
        put(own.coef.values, t * (n + 1) + n, constant)
    return tabulate(
        rows, &dense, fold_sparse, PassKind.EXTENDED, job, k + 3 * own.split.most_entries + 2
    )
