from libc.string cimport memset

from ..base cimport Arena, Planes, Watch, clear
from ..layout cimport Block, Design, Tally


cdef enum PassKind:
    PLAIN  # float64 blocks and sums
    EXTENDED  # double-double blocks and sums
    MIXED  # float64 blocks, double-double sums
    TALL  # no pass's, but the one block that tiled.pyx shares among all threads
    SERIAL  # double-double blocks in order on one thread, for a pass that keeps its own sums
    PEAKS  # merged by maximum


# One read of the rows: `fold` adds each block to `size` sums.
cdef struct Pass:
    const Design* design
    void (*fold)(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil
    const void* context
    PassKind kind
    Py_ssize_t size
    double cost  # operations a row, roughly


cdef struct Sums:
    Planes values  # lo and carry are scratch unless the sums are double-double
    double* carry
    Tally tally


cdef inline void clear_sums(Sums* sums, Py_ssize_t size) noexcept nogil:
    clear(sums.values, size)
    memset(sums.carry, 0, size * sizeof(double))
    memset(&sums.tally, 0, sizeof(Tally))


# The threads and memory that run passes over one design.
cdef struct Workspace:
    int n_threads
    Watch watch
    Py_ssize_t n_spare
    double* blocks
    Py_ssize_t block_size
    double* slots
    Py_ssize_t slots_size


cdef Py_ssize_t block_rows(const Design* design, PassKind kind) noexcept nogil
cdef bint is_tiled(const Design* design) noexcept nogil
cdef int threads_for(const Design* design) except -1
cdef void reserve_workspace(
    Workspace* work, Arena* arena, const Design* design, int n_threads, Py_ssize_t n_sums,
    Py_ssize_t n_spare,
) noexcept nogil
cdef Block block_for(
    const Workspace* work, const Design* design, PassKind kind, int thread
) noexcept nogil
cdef void merge_tally(Tally* ours, const Tally* later) noexcept nogil
cdef void merge(Sums* total, Planes part, const Tally* tally, Py_ssize_t size) noexcept nogil
cdef void run(Workspace* work, const Pass* scan, Sums* total) noexcept nogil
cdef int run_once(const Pass* scan, Sums* total, Py_ssize_t n_spare) except -1
cdef object sums_of(const Pass* scan, Py_ssize_t n_spare)
