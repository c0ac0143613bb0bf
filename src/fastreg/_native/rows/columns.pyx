"""Descriptions of the user's arrays, which are read in place, and the errors that name a cell."""

import numpy as np

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.string cimport memset

from ..base cimport dd_div, dd_mul, dd_of
from ..base.arrays cimport cells, zeros
from ..layout cimport Cell, Fault, Panel, Span, epsilon_of
from .arrow cimport ArrowColumn
from .patterns cimport PatternedColumns

cnp.import_array()

# Seconds in each unit of numpy.datetime64, as a numerator and a denominator.
TICKS = {
    "W": (604800, 1), "D": (86400, 1), "h": (3600, 1), "m": (60, 1), "s": (1, 1), "ms": (1, 1e3),
    "us": (1, 1e6), "ns": (1, 1e9), "ps": (1, 1e12), "fs": (1, 1e15), "as": (1, 1e18),
    "generic": (1, 1),
}


cdef Cell cell_of(cnp.dtype dtype) noexcept:
    cdef int number = dtype.type_num, size = dtype.itemsize
    if cnp.PyTypeNum_ISFLOAT(number):
        return (
            Cell.FLOAT64 if size == 8 else Cell.FLOAT32 if size == 4
            else Cell.FLOAT16 if size == 2 else Cell.LONG_DOUBLE
        )
    if cnp.PyTypeNum_ISSIGNED(number):
        return (
            Cell.INT64 if size == 8 else Cell.INT32 if size == 4
            else Cell.INT16 if size == 2 else Cell.INT8
        )
    if cnp.PyTypeNum_ISUNSIGNED(number):
        return (
            Cell.UINT64 if size == 8 else Cell.UINT32 if size == 4
            else Cell.UINT16 if size == 2 else Cell.UINT8
        )
    return Cell.BOOL if number == cnp.NPY_BOOL else Cell.TIME


cdef void describe_array(Panel* panel, cnp.ndarray array) noexcept:
    panel.data, panel.row_stride = array.data, array.strides[0]
    panel.n_columns = array.shape[1] if array.ndim == 2 else 1
    panel.column_stride = array.strides[1] if array.ndim == 2 else 0
    panel.cell, panel.swapped = cell_of(array.descr), cnp.PyArray_ISBYTESWAPPED(array)
    panel.size, panel.behaved = cnp.PyArray_ITEMSIZE(array), cnp.PyArray_ISBEHAVED_RO(array)
    panel.plain = panel.cell <= Cell.FLOAT32 and panel.behaved


cdef void describe_arrow(Panel* panel, ArrowColumn column) noexcept:
    panel.pieces, panel.n_columns, panel.cell = column.pieces, 1, cell_of(column.dtype)
    panel.behaved = column.is_aligned
    if panel.cell == Cell.BOOL:
        panel.cell = Cell.BIT
    else:
        panel.size = panel.row_stride = column.dtype.itemsize


cdef bint absorb(Panel* panel, const Panel* column) noexcept:
    """Rejoin the columns of a frame that wraps a row-major matrix, so that rows are read whole."""
    if panel.mask or column.mask or panel.pieces.directory or column.pieces.directory or not (
        panel.behaved and column.behaved and panel.cell == column.cell != Cell.TIME
        and column.n_columns == 1 and panel.row_stride == column.row_stride
        and column.data == panel.data + panel.n_columns * panel.size
        and (panel.n_columns == 1 or panel.column_stride == panel.size)
    ):
        return False
    panel.column_stride, panel.n_columns = panel.size, panel.n_columns + 1
    return True


def check_aligned(*labelled):
    """Raise unless the pandas indexes in these (label, index or None) pairs are all equal."""
    indexed = [pair for pair in labelled if pair[1] is not None]
    for label, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise ValueError(
                f"{indexed[0][0]} and {label} have different indexes; align them with reindex, "
                "or pass .to_numpy() to match rows by position"
            )


cdef class Columns:
    """Real, boolean or time columns of equal length: vectors, matrices, Arrow columns, factors
    and sparse rows."""

    def __cinit__(self, str label, tuple arrays, tuple masks=None):
        cdef Py_ssize_t index
        self.label, self.arrays, self.masks = label, arrays, masks
        self.table.panels = <Panel*>PyMem_Calloc(max(len(arrays), 1), sizeof(Panel))
        if not self.table.panels:
            raise MemoryError
        for index in range(len(arrays)):
            self.append(arrays[index], masks[index] if masks else None)

    def __dealloc__(self):
        PyMem_Free(self.table.panels)

    cdef int append(self, array, cnp.ndarray gaps) except -1:
        cdef Panel* panel = &self.table.panels[self.table.n_panels]
        cdef bint is_array = cnp.PyArray_Check(array), is_arrow = isinstance(array, ArrowColumn)
        cdef Py_ssize_t n_rows = len(array)
        if is_arrow:
            describe_arrow(panel, <ArrowColumn>array)
        elif is_array:
            describe_array(panel, array)
        else:
            panel[0] = (<PatternedColumns?>array).panel
        if self.table.n_panels and n_rows != self.n_rows:
            raise ValueError(f"the columns of {self.label} differ in length")
        self.n_rows = n_rows
        self.flat = len(self.arrays) == 1 and (
            is_arrow or is_array and (<cnp.ndarray>array).ndim == 1
        )
        if panel.cell == Cell.TIME:
            unit, count = np.datetime_data(array.dtype)
            seconds, parts = TICKS[unit]
            panel.tick = dd_div(dd_mul(dd_of(seconds), dd_of(count)), dd_of(parts))
        if gaps is not None:
            panel.mask, panel.mask_row_stride, panel.plain = gaps.data, gaps.strides[0], False
            panel.mask_column_stride = gaps.strides[1] if gaps.ndim == 2 else 0
        self.table.n_columns += panel.n_columns
        self.table.two_words |= panel.cell >= Cell.INT64
        if self.table.n_panels and absorb(panel - 1, panel):
            memset(panel, 0, sizeof(Panel))
        else:
            self.table.n_panels += 1
        return 0

    def less(self, FixedEffects effects):
        """The same columns, less these effects, if any."""
        if effects is None:
            return self
        cdef Columns twin = Columns(self.label, self.arrays, self.masks)
        twin.flat, twin.names, twin.time_kinds = self.flat, self.names, self.time_kinds
        twin.index, twin.factors, twin.effects = self.index, self.factors, effects
        twin.table.effects, twin.table.two_words = &effects.effects, True
        return twin

    @property
    def n_columns(self):
        return self.table.n_columns

    @property
    def epsilons(self):
        """The relative rounding of each column's dtype: 0 for integers."""
        cdef cnp.ndarray values = zeros(self.table.n_columns)
        self.raise_epsilons(cells(values))
        return values

    cdef void raise_epsilons(self, double* epsilons) noexcept:
        cdef Py_ssize_t index
        for index in range(self.table.n_panels):
            for _ in range(self.table.panels[index].n_columns):
                epsilons[0] = max(epsilons[0], epsilon_of(self.table.panels[index].cell))
                epsilons += 1

    def name(self, Py_ssize_t column):
        """How a message refers to one column."""
        if self.names:
            return f"{self.label}, column {self.names[column]!r},"
        return self.label if self.flat else f"{self.label}, column {column},"


cpdef Columns view(values, str label):
    """The columns of a plain numeric vector or matrix, or None if it needs converting."""
    if not cnp.PyArray_CheckExact(values):
        return values if isinstance(values, Columns) else None
    cdef cnp.ndarray array = <cnp.ndarray>values
    if not 1 <= array.ndim <= 2 or cnp.PyArray_TYPE(array) > cnp.NPY_LONGDOUBLE:
        return None
    return Columns.__new__(Columns, label, (array,))


def kinds_in(values):
    """The types in nested lists and tuples; for NumPy's times, their dtypes instead."""
    cdef set kinds = set()
    gather_kinds(values, kinds, 0)
    return kinds


cdef int gather_kinds(values, set kinds, int depth) except -1:
    cdef type last = None
    for cell in values:
        if type(cell) is last:
            continue
        if isinstance(cell, (list, tuple)):
            if depth > 3:
                raise ValueError("it has too many dimensions")
            gather_kinds(cell, kinds, depth + 1)
        elif cnp.is_datetime64_object(cell) or cnp.is_timedelta64_object(cell):
            kinds.add(cell.dtype)
        else:
            last = type(cell)
            kinds.add(last)
    return 0


cdef int check_length(Columns inputs, Columns other) except -1:
    if other is not None and other.n_rows != inputs.n_rows:
        raise ValueError(
            f"{inputs.label} has {inputs.n_rows} rows but {other.label} has "
            f"{other.n_rows}; they need one row for each observation"
        )
    return 0


cdef class Rows:
    """The inputs, targets and weights of one problem."""

    def __cinit__(self, Columns inputs not None, Columns targets, Columns weights, bint drop):
        self.inputs, self.targets, self.weights, self.drop = inputs, targets, weights, drop
        check_length(inputs, targets)
        check_length(inputs, weights)
        if inputs.index is not None or weights is not None and weights.index is not None:
            check_aligned(
                *[(c.label, c.index) for c in (inputs, targets, weights) if c is not None]
            )
        if targets is not None and not targets.table.n_columns:
            raise ValueError(f"{targets.label} has no columns; a fit needs a target")
        if weights is not None and (weights.table.n_columns != 1 or weights.time_kinds):
            raise ValueError(f"{weights.label} must hold one number for each row")

    @property
    def epsilons(self):
        """Those of the inputs, then of the targets."""
        cdef cnp.ndarray values = zeros(self.inputs.table.n_columns + self.targets.table.n_columns)
        self.inputs.raise_epsilons(cells(values))
        self.targets.raise_epsilons(cells(values) + self.inputs.table.n_columns)
        return values

    def schema(self):
        """What a fit remembers of its data: the fields of `Schema`."""
        return (
            self.inputs.table.n_columns, self.inputs.names, self.inputs.time_kinds,
            self.targets.flat, self.targets.names, self.inputs.factors,
        )

    cdef void describe(self, Design* design) noexcept:
        """As raw terms without a constant, until a basis says otherwise."""
        memset(design, 0, sizeof(Design))
        design.inputs, design.rows = self.inputs.table, Span(0, self.inputs.n_rows, 1, NULL)
        if self.targets is not None:
            design.targets = self.targets.table
        if self.weights is not None:
            design.weights = self.weights.table
        design.p, design.root_scale = design.inputs.n_columns, 1
        design.q = design.p + design.targets.n_columns
        design.drop = design.screen = self.drop

    cdef int complain(self, const Tally* tally) except -1:
        """Raise for a fault, or for having no rows to fit."""
        if not tally.fault:
            if self.inputs.n_rows == 0:
                raise ValueError(f"{self.inputs.label} has no rows; a fit needs at least one")
            if tally.n_dropped:
                raise ValueError("no rows are left after dropping those with missing values")
            raise ValueError("every weight is zero; at least one must be positive")
        self.refuse(tally.fault, tally.row, tally.column)

    def refuse(self, int fault, Py_ssize_t row, Py_ssize_t column):
        """Raise for a fault at this column of [inputs, targets, weights]."""
        for columns in (self.inputs, self.targets, self.weights):
            if columns is not None:
                if column < columns.n_columns:
                    break
                column -= columns.n_columns
        where = columns.name(column)
        if fault == Fault.INFINITE:
            raise ValueError(
                f"{where} is infinite at row {row}; remove that row or replace the value"
            )
        if fault == Fault.NEGATIVE_WEIGHT:
            raise ValueError(f"{where} is negative at row {row}; weights must be zero or more")
        if fault == Fault.UNEVEN_GAPS:
            raise ValueError(
                f"{where} is missing at row {row} but another target is not; "
                "use stacked(X, y.T, missing='drop') to give each target its own rows"
            )
        raise ValueError(
            f"{where} is missing (NaN, null or masked) at row {row}; "
            "fill it in, or leave the row out, as the models do with missing='drop'"
        )
