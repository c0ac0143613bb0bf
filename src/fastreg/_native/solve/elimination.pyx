"""Share a large elimination among threads. Rows are finished one by one, but first a whole panel of
them takes the effect of all the rows above it, in strips of columns."""

from ..base cimport PANEL_ROWS, STRIP_COLUMNS, THREADED_CELLS, run_tasks
from ..kernels.dispatch cimport kernels


cdef struct Job:
    const Factor* factor
    Planes gram
    Py_ssize_t top
    Py_ssize_t bottom
    Py_ssize_t start  # the first column of R that the panel has
    Py_ssize_t n_left  # strips of R, which come before those of R⁻ᵀ


cdef void start_panel(void* context, Py_ssize_t panel, int thread) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef Py_ssize_t top = panel * PANEL_ROWS
    start_range(job.factor, job.gram, top, min(top + PANEL_ROWS, job.factor.p))


cdef void start_panels(const Factor* factor, Planes gram, int n_threads) noexcept nogil:
    cdef Job job
    job.factor, job.gram = factor, gram
    run_tasks(start_panel, &job, (factor.p - 1) // PANEL_ROWS + 1, n_threads)


cdef void reduce_strip(void* context, Py_ssize_t strip, int thread) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef Py_ssize_t column = job.start + strip * STRIP_COLUMNS, stop = job.factor.q
    if strip >= job.n_left:
        column = job.factor.inverse + (strip - job.n_left) * STRIP_COLUMNS
        stop = job.factor.inverse + job.top
    kernels.reduce_panel(job.factor, job.top, job.bottom, column, min(STRIP_COLUMNS, stop - column))


cdef Py_ssize_t reduce_panel(
    const Factor* factor, Py_ssize_t j, Py_ssize_t height, int n_threads
) noexcept nogil:
    cdef Job job
    if j and j % height == 0:
        job.factor, job.top, job.bottom = factor, j, min(j + height, factor.p)
        job.start = 0 if factor.whole_rows else j - j % PANEL_ROWS
        job.n_left = (factor.q - job.start - 1) // STRIP_COLUMNS + 1
        if height * j * factor.q * (16 if factor.extended else 1) < 4 * THREADED_CELLS:
            n_threads = 1
        run_tasks(reduce_strip, &job, job.n_left + (j - 1) // STRIP_COLUMNS + 1, n_threads)
    return j - j % height
