"""Arrow columns, borrowed through the C stream interface, which needs no Arrow library."""

import numpy as np

from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from ..layout cimport bit_at, piece_at

cnp.import_array()

# The dtype for each of Arrow's format strings, less any time zone.
cdef dict DTYPES = {
    code.encode(): np.dtype(name)
    for codes, names in [
        ("b e f g", "? f2 f4 f8"),
        ("c s i l C S I L", "i1 i2 i4 i8 u1 u2 u4 u8"),
        ("tss tsm tsu tsn", "M8[s] M8[ms] M8[us] M8[ns]"),
        ("tDs tDm tDu tDn", "m8[s] m8[ms] m8[us] m8[ns]"),
    ]
    for code, name in zip(codes.split(), names.split())
}


cdef void* resized(void* memory, size_t n_bytes) except NULL:
    memory = PyMem_Realloc(memory, n_bytes)
    if not memory:
        raise MemoryError
    return memory


cdef int check(ArrowArrayStream* stream, int code) except -1:
    if not code:
        return 0
    cdef const char* reason = stream.get_last_error(stream)
    raise OSError(code, reason.decode(errors="replace") if reason else "an Arrow stream failed")


cdef class ArrowColumn:
    """A column in any number of chunks, which it keeps alive. It has as much of a vector's
    interface as the users of `Columns.arrays` need."""

    ndim = 1

    def __dealloc__(self):
        cdef Py_ssize_t index
        for index in range(self.n_chunks):
            self.chunks[index].release(&self.chunks[index])
        PyMem_Free(self.chunks)
        PyMem_Free(self.first_piece)
        PyMem_Free(self.pieces.directory)

    cdef int take_chunks(self, ArrowArrayStream* stream) except -1:
        cdef Py_ssize_t start, room = 0
        cdef ArrowArray* chunk
        self.is_aligned = True
        while True:
            if self.n_pieces == room:
                room = 2 * room + 2
                self.first_piece = <Piece*>resized(self.first_piece, room * sizeof(Piece))
                self.chunks = <ArrowArray*>resized(
                    self.chunks, (room if self.owner is None else 1) * sizeof(ArrowArray)
                )
            chunk, start = &self.chunks[self.n_chunks], self.n_rows
            check(stream, stream.get_next(stream, chunk))
            if not chunk.release:
                return 0
            self.n_rows += chunk.length
            self.first_piece[self.n_pieces] = Piece(
                start, self.n_rows, chunk.offset - start, <const char*>chunk.buffers[1],
                <const uint8_t*>(chunk.buffers[0] if chunk.null_count else NULL),
            )
            self.n_pieces += 1
            self.is_aligned &= <size_t>chunk.buffers[1] % min(self.dtype.itemsize, 8) == 0
            if self.owner is None:
                self.n_chunks += 1
            else:
                chunk.release(chunk)

    cdef int index_pieces(self) except -1:
        """With an entry in the directory for each piece, a row is found in O(1) on average."""
        cdef Piece* piece = self.first_piece
        cdef Py_ssize_t index
        while self.n_rows >> self.pieces.shift > 2 * self.n_pieces:
            self.pieces.shift += 1
        cdef Py_ssize_t n_entries = ((self.n_rows - 1) >> self.pieces.shift) + 1
        self.pieces.directory = <Piece**>resized(NULL, n_entries * sizeof(Piece*))
        for index in range(n_entries):
            while piece.stop <= index << self.pieces.shift:
                piece += 1
            self.pieces.directory[index] = piece
        return 0

    def __len__(self):
        return self.n_rows

    def __getitem__(self, const Py_ssize_t[:] rows not None):
        """A copy of these rows. What it holds for a null is arbitrary."""
        cdef cnp.ndarray out = np.empty(len(rows), self.dtype)
        cdef Py_ssize_t i, cell, size = self.dtype.itemsize
        cdef const Piece* piece
        for i in range(len(rows)):
            if not 0 <= rows[i] < self.n_rows:
                raise IndexError(f"row {rows[i]} is not among the {self.n_rows} rows")
            piece = piece_at(&self.pieces, rows[i])
            cell = piece.origin + rows[i]
            if self.dtype.type_num == cnp.NPY_BOOL:
                out.data[i] = bit_at(<const uint8_t*>piece.data, cell)
            else:
                memcpy(out.data + i * size, piece.data + cell * size, size)
        return out

    def ravel(self):
        return self[np.arange(self.n_rows)]


def arrow_column(source, bint owns_buffers, dict dtypes=DTYPES):
    """The column that `source` exports, or None unless its format has one of these dtypes.

    If the source is immutable and exports its own buffers, holding it is enough. Each chunk is
    then returned at once, which spares the memory that its library sets aside for the loan.
    """
    capsule = source.__arrow_c_stream__()  # which releases the stream; the chunks outlive it
    cdef ArrowArrayStream* stream = <ArrowArrayStream*>PyCapsule_GetPointer(
        capsule, "arrow_array_stream"
    )
    cdef ArrowColumn column = ArrowColumn.__new__(ArrowColumn)
    cdef ArrowSchema schema
    check(stream, stream.get_schema(stream, &schema))
    try:
        code, _, zone = (<bytes>schema.format).partition(b":")
        # Categories and extension types have the format of the numbers that encode them.
        if schema.dictionary or schema.metadata or code not in dtypes:
            return None
    finally:
        schema.release(&schema)
    column.dtype, column.is_zoned = dtypes[code], len(zone) > 0
    column.owner = source if owns_buffers else None
    column.take_chunks(stream)
    column.index_pieces()
    return column
