"""Share a large elimination among threads. Rows are finished one by one, but first a whole panel of
them takes the effect of all the rows above it, in strips of columns."""

from ..base cimport (
    PANELLED_TERMS, PANEL_ROWS, STRIP_COLUMNS, THREADED_CELLS, get, offset, put, run_tasks,
)
from ..kernels.dispatch cimport kernels
from ..layout cimport left_row


cdef struct Job:
    const Factor* factor
    Planes gram
    Py_ssize_t top
    Py_ssize_t bottom
    Py_ssize_t start  # the first column of R that the panel has
    Py_ssize_t n_left  # strips of R, which come before those of R⁻ᵀ


cdef inline void start_range(
    const Factor* factor, Planes gram, Py_ssize_t top, Py_ssize_t bottom
) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(top, bottom):
        kernels.start_row(factor, offset(gram, j * factor.q), j)
        for i in range(j if factor.whole_rows else 0):
            put(left_row(factor, j), i, get(gram, i * factor.q + j))


cdef void start_panel(void* context, Py_ssize_t panel, int thread) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef Py_ssize_t top = panel * PANEL_ROWS
    start_range(job.factor, job.gram, top, min(top + PANEL_ROWS, job.factor.p))


cdef void start_rows(const Factor* factor, Planes gram, int n_threads) noexcept nogil:
    """Make the rows [ZᵀZ | I]."""
    cdef Job job
    if factor.p * factor.pitch < THREADED_CELLS:
        start_range(factor, gram, 0, factor.p)
        return
    job.factor, job.gram = factor, gram
    run_tasks(start_panel, &job, (factor.p - 1) // PANEL_ROWS + 1, n_threads)


cdef void reduce_strip(void* context, Py_ssize_t strip, int thread) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef Py_ssize_t column = job.start + strip * STRIP_COLUMNS, stop = job.factor.q
    if strip >= job.n_left:
        column = job.factor.inverse + (strip - job.n_left) * STRIP_COLUMNS
        stop = job.factor.inverse + job.top
    kernels.reduce_panel(job.factor, job.top, job.bottom, column, min(STRIP_COLUMNS, stop - column))


cdef Py_ssize_t reduce_ahead(
    const Factor* factor, Py_ssize_t j, Py_ssize_t height, int n_threads
) noexcept nogil:
    """Call for each row in turn, with a height of PANEL_ROWS, or of 1 if later rows are not known
    yet. Return how many rows have been applied to row j."""
    cdef Job job
    if factor.p < PANELLED_TERMS:
        return 0
    if j and j % height == 0:
        job.factor, job.top, job.bottom = factor, j, min(j + height, factor.p)
        job.start = 0 if factor.whole_rows else j - j % PANEL_ROWS
        job.n_left = (factor.q - job.start - 1) // STRIP_COLUMNS + 1
        if height * j * factor.q * (16 if factor.extended else 1) < 4 * THREADED_CELLS:
            n_threads = 1
        run_tasks(reduce_strip, &job, job.n_left + (j - 1) // STRIP_COLUMNS + 1, n_threads)
    return j - j % height
