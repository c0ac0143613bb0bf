# Lets a long GIL-free loop notice Ctrl-C. Only the calling thread polls; any may read `raised`.
cdef struct Watch:
    bint enabled
    bint raised  # a Python exception is pending
    double work  # operations since the last look

ctypedef void (*Task)(void* job, Py_ssize_t index, int thread) noexcept nogil

cdef int thread_limit() except -1
cdef bint interrupted(Watch* watch, int thread, double work) noexcept nogil
cdef void run_tasks(Task task, void* job, Py_ssize_t n_tasks, int n_threads) noexcept nogil


cdef inline int propagate(const Watch* watch) except -1:
    return -1 if watch.raised else 0
