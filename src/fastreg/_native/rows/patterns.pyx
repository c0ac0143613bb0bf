"""Columns that are not stored cell by cell: factors, sparse rows, and columns less fixed effects.
Like an Arrow column, each has as much of an array's interface as `Columns.arrays`' users need."""

import numpy as np

from libc.stdint cimport int32_t

from ..base.arrays cimport cells
from ..layout cimport NO_COLUMN, NULL_LEVEL, Cell, Storage, integer_at

cnp.import_array()

BASELINE, GAP = NO_COLUMN, NULL_LEVEL


cdef class PatternedColumns:
    ndim = 2

    def __len__(self):
        return self.n_rows

    @property
    def shape(self):
        return self.n_rows, self.panel.n_columns


cdef cnp.ndarray as_codes(codes):
    """Contiguous and signed."""
    return np.require(codes, f"i{codes.itemsize if codes.dtype.kind == 'i' else 4}", ["C", "A"])


def occurring(codes, Py_ssize_t n_codes, counts=None):
    """Which of the codes below n_codes occur, in any rows that count. −1 stands for a null."""
    cdef cnp.ndarray own = as_codes(codes), seen = np.zeros(n_codes + 2, bool)
    cdef cnp.ndarray mask = None if counts is None else np.require(counts, bool, ["C"])
    cdef const char* kept = NULL if mask is None else mask.data
    cdef const char* data = own.data
    cdef char* marks = seen.data
    cdef Py_ssize_t i, m = len(own), size = own.itemsize
    cdef size_t code
    with nogil:
        for i in range(m):
            code = integer_at(data, size, i) + 1
            if code > <size_t>n_codes or not kept or kept[i]:
                marks[min(code, <size_t>n_codes + 1)] = True
    if marks[n_codes + 1]:
        raise ValueError(f"a categorical column has a code beyond its {n_codes} categories")
    return seen[1:n_codes + 1]


cdef class FactorColumn(PatternedColumns):
    """A 0/1 column for each of some levels. places[code] is a code's column, BASELINE or GAP, and
    the code −1 is a gap. The codes must have passed `occurring`."""

    cdef readonly cnp.ndarray codes, places
    cdef cnp.ndarray table

    def __cinit__(self, codes, places, Py_ssize_t n_columns):
        self.codes, self.table = as_codes(codes), np.append([GAP], places).astype(np.int32)
        self.places, self.n_rows, self.dtype = self.table[1:], len(codes), np.dtype(bool)
        self.panel.data, self.panel.n_columns = self.codes.data, n_columns
        self.panel.size = self.panel.row_stride = self.codes.itemsize
        self.panel.cell, self.panel.pattern.storage = Cell.BOOL, Storage.FACTOR
        self.panel.pattern.places = <int32_t*>self.table.data + 1

    def __getitem__(self, rows):
        return FactorColumn(self.codes[rows], self.places, self.panel.n_columns)


cdef class SparseRows(PatternedColumns):
    """A SciPy CSR matrix of float64 or float32. Its indices may repeat, and be in any order."""

    cdef readonly object matrix
    cdef tuple owners

    def __cinit__(self, matrix):
        cdef cnp.ndarray values = np.require(matrix.data, None, ["C", "A"])
        cdef cnp.ndarray indices = as_codes(matrix.indices)
        cdef cnp.ndarray starts = np.require(matrix.indptr, indices.dtype, ["C", "A"])
        if values.dtype not in (np.float64, np.float32):
            raise TypeError(f"sparse rows must hold float64 or float32, not {values.dtype}")
        self.matrix, self.owners, self.dtype = matrix, (values, indices, starts), values.dtype
        self.n_rows, self.panel.n_columns = matrix.shape
        self.panel.data, self.panel.size = values.data, values.itemsize
        self.panel.cell = Cell.FLOAT64 if values.itemsize == 8 else Cell.FLOAT32
        self.panel.pattern.storage, self.panel.pattern.starts = Storage.COMPRESSED, starts.data
        self.panel.pattern.indices, self.panel.pattern.index_size = indices.data, indices.itemsize
        self.panel.pattern.n_indices = self.panel.n_columns

    def __getitem__(self, rows):
        return SparseRows(self.matrix[rows])


cdef class FixedEffects:
    """Those of the table's columns from `first`. `levels` is int32, (keys, rows); the table is
    (levels, 2, width); and `norms` has the columns' sizes and lengths, (2, width)."""

    def __cinit__(
        self, cnp.ndarray levels not None, cnp.ndarray table not None, cnp.ndarray norms not None,
        Py_ssize_t first,
    ):
        cdef Py_ssize_t width = table.shape[2]
        self.levels = np.require(levels, np.int32, ["C"])
        self.table, self.norms, self.first = table, norms, first
        self.effects = Effects(
            <int32_t*>self.levels.data, levels.shape[0], levels.shape[1], cells(table) + first,
            width, cells(norms) + first, cells(norms) + width + first,
        )

    def __getitem__(self, rows):
        return FixedEffects(self.levels[:, rows], self.table, self.norms, self.first)
