# Lets a long GIL-free loop notice Ctrl-C. Only the calling thread polls; any may read `raised`.
cdef struct Watch:
    bint enabled
    bint raised  # a Python exception is pending
    double since_look[15]  # operations, in the middle: a cache line that no other thread reads

ctypedef void (*Task)(void* job, Py_ssize_t index, int thread) noexcept nogil

cdef int thread_limit() except -1
cdef bint interrupted(Watch* watch, int thread, double cost) noexcept nogil
cdef void run_tasks(Task task, void* job, Py_ssize_t n_tasks, int n_threads) noexcept nogil
cdef void run_tasks_apart(Task task, void* job, Py_ssize_t n_tasks, int n_threads) noexcept nogil


cdef inline void begin_watch(Watch* watch, bint enabled) noexcept nogil:
    watch.enabled, watch.raised, watch.since_look[7] = enabled, False, 0


cdef inline int propagate(const Watch* watch) except -1:
    return -1 if watch.raised else 0
