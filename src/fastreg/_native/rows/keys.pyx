"""Number the distinct keys of a column, by hashing their bytes. Keys that are equal in other bytes,
such as the two zeros, stay apart: the caller judges one row of each number."""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uint8_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy, memset

from ..base cimport THREADED_CELLS, Watch, interrupted, propagate, run_tasks, thread_limit
from ..layout cimport Piece, Pieces, bit_at, piece_at
from .arrow cimport ArrowArray, ArrowColumn

from .arrow import arrow_column

cnp.import_array()

cdef enum:
    MOST_TABLES = 8  # they are merged by one thread
    RUN = 1024  # rows, which report their work together
    ROW_COST = 200  # of a look-up that misses the cache, in operations
    NULL_LENGTH = -1
    INLINE_VIEW = 12  # bytes that an Arrow view holds itself

# The cells of an Arrow column of text: offsets, or views.
cdef dict TEXT_CELLS = {
    code: np.dtype(name)
    for codes, name in [((b"u", b"z"), "i4"), ((b"U", b"Z"), "i8"), ((b"vu", b"vz"), "V16")]
    for code in codes
}


# Up to 16 bytes are all in the two words.
cdef struct Key:
    uint64_t head
    uint64_t tail
    Py_ssize_t length
    const char* bytes
    Py_ssize_t row


# Open addressing, at most a quarter full. A slot holds a key's number plus one.
cdef struct Table:
    Py_ssize_t* slots
    Key* keys
    Py_ssize_t n_keys
    Py_ssize_t n_slots
    int shift
    bint has_failed
    double gap[8]  # keeps threads off each other's cache lines


cdef struct Job:
    const char* cells  # of a fixed size, or NULL for Arrow's text
    Py_ssize_t stride
    Py_ssize_t size
    Pieces pieces
    const Piece* first_piece
    const ArrowArray* chunks
    Py_ssize_t n_rows
    Py_ssize_t stripe_rows
    Py_ssize_t* codes
    Table tables[MOST_TABLES]
    Watch watch


cdef inline Key key_of(const char* bytes, Py_ssize_t length, Py_ssize_t row) noexcept nogil:
    cdef Key key = Key(0, 0, length, bytes, row)
    cdef uint32_t[2] halves
    if length >= 8:
        memcpy(&key.head, bytes, 8)
        memcpy(&key.tail, bytes + length - 8, 8)
    elif length >= 4:
        memcpy(&halves[0], bytes, 4)
        memcpy(&halves[1], bytes + length - 4, 4)
        key.head, key.tail = halves[0], halves[1]
    elif length > 0:
        key.head = <uint8_t>bytes[0] | <uint8_t>bytes[length >> 1] << 8
        key.tail = <uint8_t>bytes[length - 1]
    return key


cdef inline uint64_t mix(uint64_t state, uint64_t word) noexcept nogil:
    """Fibonacci hashing, with the high bits folded back for the next word."""
    return (state ^ state >> 29 ^ word) * 0x9E3779B97F4A7C15ULL


cdef inline uint64_t hash_of(const Key* key) noexcept nogil:
    cdef uint64_t word, state = mix(mix(key.length, key.head), key.tail)
    cdef Py_ssize_t i
    for i from 8 <= i < key.length - 8 by 8:
        memcpy(&word, key.bytes + i, 8)
        state = mix(state, word)
    return mix(state, 0)


cdef inline Py_ssize_t* slot_for(const Table* table, const Key* key) noexcept nogil:
    cdef Py_ssize_t slot = hash_of(key) >> table.shift
    cdef const Key* other
    while table.slots[slot]:
        other = &table.keys[table.slots[slot] - 1]
        if other.head == key.head and other.tail == key.tail and other.length == key.length:
            if key.length <= 16 or not memcmp(other.bytes + 8, key.bytes + 8, key.length - 16):
                break
        slot = (slot + 1) & (table.n_slots - 1)
    return table.slots + slot


cdef bint grow(Table* table) noexcept nogil:
    cdef Py_ssize_t i, n_slots = max(2 * table.n_slots, 1024)
    cdef Key* keys = <Key*>realloc(table.keys, n_slots // 4 * sizeof(Key))
    free(table.slots)
    table.slots = <Py_ssize_t*>calloc(n_slots, sizeof(Py_ssize_t))
    table.keys, table.has_failed = keys if keys else table.keys, not (keys and table.slots)
    table.n_slots, table.shift = n_slots, table.shift - 1 if table.n_slots else 54
    for i in range(0 if table.has_failed else table.n_keys):
        slot_for(table, &table.keys[i])[0] = i + 1
    return not table.has_failed


cdef inline Py_ssize_t number_of(Table* table, Key key) noexcept nogil:
    if table.has_failed or 4 * table.n_keys == table.n_slots and not grow(table):
        return 0
    cdef Py_ssize_t* slot = slot_for(table, &key)
    if not slot[0]:
        table.keys[table.n_keys] = key
        table.n_keys += 1
        slot[0] = table.n_keys
    return slot[0] - 1


cdef inline Key text_at(const Job* job, const Piece* piece, Py_ssize_t row) noexcept nogil:
    cdef const void** buffers = job.chunks[piece - job.first_piece].buffers
    cdef Py_ssize_t cell = piece.origin + row
    cdef const int32_t* narrow = <const int32_t*>(piece.data + cell * job.size)
    cdef const int64_t* wide = <const int64_t*>narrow
    if piece.valid and not bit_at(piece.valid, cell):
        return Key(0, 0, NULL_LENGTH, NULL, row)
    if job.size == 4:
        return key_of(<const char*>buffers[2] + narrow[0], narrow[1] - narrow[0], row)
    if job.size == 8:
        return key_of(<const char*>buffers[2] + wide[0], wide[1] - wide[0], row)
    if narrow[0] <= INLINE_VIEW:  # padded with zeros
        return Key(wide[0], wide[1], narrow[0], NULL, row)
    return key_of(<const char*>buffers[2 + narrow[2]] + narrow[3], narrow[0], row)


cdef void number_stripe(void* context, Py_ssize_t stripe, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Table* table = &job.tables[stripe]
    cdef Py_ssize_t row, end, first = stripe * job.stripe_rows
    cdef Py_ssize_t stop = min(first + job.stripe_rows, job.n_rows)
    cdef const Piece* piece = NULL
    cdef const char* cell
    cdef double cost = RUN * (ROW_COST + job.size)
    while first < stop and not interrupted(&job.watch, thread, cost):
        if not (job.cells or piece and first < piece.stop):
            piece = piece_at(&job.pieces, first)
        end = min(first + RUN, stop, piece.stop if piece else stop)
        if piece:
            for row in range(first, end):
                job.codes[row] = number_of(table, text_at(job, piece, row))
        else:
            for row in range(first, end):
                cell = job.cells + row * job.stride
                job.codes[row] = number_of(table, key_of(cell, job.size, row))
        first = end


cdef void renumber_stripe(void* context, Py_ssize_t stripe, int thread) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef const Py_ssize_t* numbers = job.tables[stripe].slots
    cdef Py_ssize_t row, first = stripe * job.stripe_rows
    for row in range(first, min(first + job.stripe_rows, job.n_rows)):
        job.codes[row] = numbers[job.codes[row]]


cdef object number_rows(Job* job, int n_stripes, cnp.ndarray codes, rank):
    cdef Table* total = job.tables
    cdef Py_ssize_t i, stripe
    with nogil:
        run_tasks(number_stripe, job, n_stripes, n_stripes)
        for stripe in range(1, n_stripes):  # its slots now hold its keys' numbers in the total
            for i in range(0 if job.tables[stripe].has_failed else job.tables[stripe].n_keys):
                if interrupted(&job.watch, 0, ROW_COST):
                    break
                job.tables[stripe].slots[i] = number_of(total, job.tables[stripe].keys[i])
            total.has_failed |= job.tables[stripe].has_failed
    propagate(&job.watch)
    if total.has_failed:
        raise MemoryError
    cdef cnp.ndarray rows = np.empty(total.n_keys, np.intp)
    for i in range(total.n_keys):
        (<Py_ssize_t*>rows.data)[i] = total.keys[i].row
    found, ranks = rank(rows)
    cdef const Py_ssize_t[::1] final = ranks
    for stripe in range(n_stripes):
        for i in range(job.tables[stripe].n_keys):
            job.tables[stripe].slots[i] = final[job.tables[stripe].slots[i] if stripe else i]
    with nogil:
        run_tasks(renumber_stripe, job, n_stripes, n_stripes)
    return found, codes


def number_keys(column, rank):
    """For a vector with cells of a fixed size, or an Arrow column of text; None for anything else.

    `rank(rows)` is given the first row of each distinct key, and returns anything and a code for
    each. This returns the same, with a code for every row.
    """
    cdef Job job
    cdef ArrowColumn text
    memset(&job, 0, sizeof(Job))
    job.watch.enabled = True
    if isinstance(column, np.ndarray):
        if column.dtype.hasobject or column.dtype.kind == "T":
            return None
        job.cells, job.stride = (<cnp.ndarray>column).data, (<cnp.ndarray>column).strides[0]
    else:
        column = text = arrow_column(column, False, TEXT_CELLS)
        if text is None or not text.is_aligned:
            return None
        job.pieces, job.first_piece, job.chunks = text.pieces, text.first_piece, text.chunks
    job.n_rows, job.size = len(column), column.dtype.itemsize
    cdef cnp.ndarray codes = np.empty(job.n_rows, np.intp)
    cdef int n_stripes = min(thread_limit(), MOST_TABLES, job.n_rows // THREADED_CELLS + 1)
    job.codes, job.stripe_rows = <Py_ssize_t*>codes.data, job.n_rows // n_stripes + 1
    try:
        return number_rows(&job, n_stripes, codes, rank)
    finally:
        for stripe in range(n_stripes):
            free(job.tables[stripe].slots)
            free(job.tables[stripe].keys)
