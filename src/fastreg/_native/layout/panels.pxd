# The user's memory, described where it lies.

from libc.float cimport DBL_EPSILON, FLT_EPSILON, LDBL_EPSILON
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t

from ..base cimport dd


cdef enum Cell:
    FLOAT64, FLOAT32, FLOAT16, INT8, INT16, INT32, UINT8, UINT16, UINT32, BOOL, BIT
    # These may need more than 53 bits, and are read as hi + lo.
    INT64, UINT64, LONG_DOUBLE, TIME


cdef inline double epsilon_of(Cell cell) noexcept nogil:
    if cell == FLOAT64:
        return DBL_EPSILON
    if cell == FLOAT32:
        return FLT_EPSILON
    if cell == FLOAT16:
        return 2.0**-10
    if cell == LONG_DOUBLE:
        return max(<double>LDBL_EPSILON, DBL_EPSILON**2)  # on Arm, it has more than two words hold
    return DBL_EPSILON**2 if cell == TIME else 0


# Rows start … stop of an Arrow column. Row r is cell r + origin of both buffers.
cdef struct Piece:
    Py_ssize_t start
    Py_ssize_t stop
    Py_ssize_t origin
    const char* data
    const uint8_t* valid  # NULL, or a bitmap that is clear where a cell is null


# All of them, in order. Entry r >> shift of the directory is row r's piece, or an earlier one.
cdef struct Pieces:
    Piece** directory
    int shift


cdef inline const Piece* piece_at(const Pieces* pieces, Py_ssize_t row) noexcept nogil:
    cdef const Piece* piece = pieces.directory[row >> pieces.shift]
    while piece.stop <= row:
        piece += 1
    return piece


cdef inline bint bit_at(const uint8_t* bitmap, Py_ssize_t i) noexcept nogil:
    return bitmap[i >> 3] >> (i & 7) & 1


cdef enum:
    NO_COLUMN = -1  # the place of a factor's baseline, or of a column that is not wanted
    NULL_LEVEL = -2


cdef enum Storage:
    DENSE
    FACTOR  # a 0/1 column for each level: the cells are the rows' codes
    COMPRESSED  # sparse rows: the cells are their non-zeros


# Where a panel's non-zeros are, unless it is dense.
cdef struct Pattern:
    Storage storage
    const int32_t* places  # the column of each code from −1, or if not NULL, of each index
    const char* starts  # of each compressed row
    const char* indices
    Py_ssize_t index_size
    Py_ssize_t n_indices  # the codes and indices are below this
    Py_ssize_t first  # the place that is column 0
    bint is_probe  # it has one column, which is finite where the whole row is


cdef inline Py_ssize_t integer_at(const char* cells, Py_ssize_t size, Py_ssize_t i) noexcept nogil:
    if size == 4:
        return (<const int32_t*>cells)[i]
    if size == 8:
        return (<const int64_t*>cells)[i]
    return (<const int16_t*>cells)[i] if size == 2 else (<const int8_t*>cells)[i]


# Adjacent columns of one type, where the user keeps them. Strides are in bytes.
cdef struct Panel:
    const char* data
    Py_ssize_t row_stride
    Py_ssize_t column_stride
    Py_ssize_t n_columns
    Cell cell
    bint swapped
    bint plain  # an array of behaved, unmasked float64 or float32
    dd tick  # seconds, for TIME
    const char* mask  # NULL, or true where a cell is missing
    Py_ssize_t mask_row_stride
    Py_ssize_t mask_column_stride
    Py_ssize_t size  # of a cell; 0 for bits
    bint behaved  # aligned and native
    Pieces pieces  # instead of `data`, for one Arrow column; otherwise its directory is NULL
    Pattern pattern


cdef inline const uint8_t* mask_of(const Panel* panel, Py_ssize_t j) noexcept nogil:
    return <const uint8_t*>panel.mask + j * panel.mask_column_stride


cdef inline Panel columns_of(const Panel* panel, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
    cdef Panel part = panel[0]
    part.data, part.n_columns = panel.data + start * panel.column_stride, n
    part.pattern.first += start
    part.mask = <const char*>mask_of(panel, start) if panel.mask else NULL
    return part


cdef inline Py_ssize_t place_of_level(const Panel* panel, Py_ssize_t row) noexcept nogil:
    return panel.pattern.places[integer_at(panel.data, panel.size, row)]


cdef inline double nonzero_at(const Panel* panel, Py_ssize_t k) noexcept nogil:
    return (<const double*>panel.data)[k] if panel.size == 8 else (<const float*>panel.data)[k]


# Fixed effects, which are subtracted from some columns as they are read. Each key gives each row a
# level, and each level has a row of the table: `width` high words, then as many low ones.
cdef struct Effects:
    const int32_t* levels  # n_keys × n_rows
    Py_ssize_t n_keys
    Py_ssize_t n_rows
    const double* table
    Py_ssize_t width
    const double* sizes  # each column's weighted norm before that
    const double* lengths  # and the same about its mean


# The columns of one argument.
cdef struct Panels:
    Panel* panels
    Py_ssize_t n_panels
    Py_ssize_t n_columns
    bint two_words  # some cell may need more than 53 bits
    const Effects* effects  # or NULL


# Rows first, first + step, …, looked up in `order` unless it is NULL.
cdef struct Span:
    Py_ssize_t first
    Py_ssize_t count
    Py_ssize_t step
    const Py_ssize_t* order


cdef inline Py_ssize_t row_at(const Span* rows, Py_ssize_t i) noexcept nogil:
    i = rows.first + i * rows.step
    return rows.order[i] if rows.order else i


cdef inline Span subspan(const Span* rows, Py_ssize_t start, Py_ssize_t most) noexcept nogil:
    cdef Py_ssize_t left = rows.count - start
    return Span(rows.first + start * rows.step, max(0, min(most, left)), rows.step, rows.order)


cdef inline bint is_consecutive(const Span* rows) noexcept nogil:
    return rows.step == 1 and not rows.order


# Some rows of one column that share a buffer.
cdef struct Run:
    Span rows
    Py_ssize_t origin  # as for a piece
    const char* data
    const uint8_t* valid


cdef inline Run run_at(
    const Panel* panel, Py_ssize_t j, const Span* rows, Py_ssize_t i
) noexcept nogil:
    """The longest run of column j that starts at the ith of these rows."""
    cdef Span rest = subspan(rows, i, rows.count)
    if not panel.pieces.directory:
        return Run(rest, 0, panel.data + j * panel.column_stride, NULL)
    cdef const Piece* piece = piece_at(&panel.pieces, row_at(rows, i))
    cdef Py_ssize_t n = piece.stop - rest.first if is_consecutive(rows) else 1
    while n < rest.count and piece.start <= row_at(&rest, n) < piece.stop:
        n += 1
    rest.count = min(n, rest.count)
    return Run(rest, piece.origin, piece.data, piece.valid)


cdef inline const char* first_cell(const Panel* panel, const Run* run) noexcept nogil:
    return run.data + (run.origin + run.rows.first) * panel.row_stride
