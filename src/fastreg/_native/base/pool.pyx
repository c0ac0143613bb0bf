"""A pool of native threads for GIL-free tasks.

The workers never touch Python, so the pool works at interpreter exit. It serves the one caller
that holds its `owner` lock; any other runs its tasks itself. Nothing here relies on the GIL.
"""

import os
import time
from contextlib import contextmanager
from contextvars import ContextVar

from cpython.pythread cimport (
    NOWAIT_LOCK, WAIT_LOCK, PyThread_acquire_lock, PyThread_release_lock, PyThread_type_lock,
)

from .tuning cimport SPINS, WORK_BETWEEN_LOOKS


cdef extern from "Python.h":
    int PyErr_CheckSignals()  # declared not to raise, so that the exception stays pending

cdef extern from "pythread.h" nogil:
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock lock)
    unsigned long PyThread_start_new_thread(void (*function)(void*) noexcept nogil, void* argument)
    unsigned long PyThread_get_thread_native_id()
    const unsigned long PYTHREAD_INVALID_THREAD_ID

cdef extern from *:
    """
    /* threadpoolctl tells this module by its symbol from other libraries that are called pool. */
    Py_EXPORTED_SYMBOL char fastreg_thread_pool = 0;
    """

cdef enum:
    MAX_THREADS = 256
    UNCAPPED = 0


cdef struct Worker:
    PyThread_type_lock start
    PyThread_type_lock finish
    int thread
    unsigned long native_id


cdef struct Pool:
    PyThread_type_lock owner
    PyThread_type_lock queue
    Worker workers[MAX_THREADS]
    int n_workers
    Task task  # NULL tells the workers to end
    void* job
    Py_ssize_t next_task
    Py_ssize_t n_tasks
    bint is_timed


cdef Pool pool
cdef list timed_rounds
cdef int default_threads = 1, process_cap = UNCAPPED

thread_cap = ContextVar("fastreg.threads", default=UNCAPPED)


def set_default_threads(n):
    global default_threads
    default_threads = min(n, MAX_THREADS)


def cap_process(n):
    """Set the cap that all callers share, or with None lift it."""
    global process_cap
    process_cap = UNCAPPED if n is None else min(max(n, 1), MAX_THREADS)


cdef int thread_limit() except -1:
    """The lower of the caller's cap and the process's. Either one replaces the default."""
    cdef int own = min(thread_cap.get(), MAX_THREADS), shared = process_cap
    return min(own, shared) if own and shared else own or shared or default_threads


def thread_count():
    return thread_limit()


cdef bint interrupted(Watch* watch, int thread, double cost) noexcept nogil:
    if thread == 0 and watch.enabled and not watch.raised:
        watch.since_look[7] += cost
        if watch.since_look[7] > WORK_BETWEEN_LOOKS:
            watch.since_look[7] = 0
            with gil:
                watch.raised = PyErr_CheckSignals() < 0
    return watch.raised


cdef void wait_for(PyThread_type_lock lock) noexcept nogil:
    for _ in range(SPINS):
        if PyThread_acquire_lock(lock, NOWAIT_LOCK):
            return
    PyThread_acquire_lock(lock, WAIT_LOCK)


cdef void drain(int thread) noexcept nogil:
    cdef Py_ssize_t index
    while True:
        wait_for(pool.queue)
        index = pool.next_task
        pool.next_task += 1
        PyThread_release_lock(pool.queue)
        if index >= pool.n_tasks:
            return
        pool.task(pool.job, index, thread)


cdef void serve(void* argument) noexcept nogil:
    cdef Worker* worker = <Worker*>argument
    wait_for(worker.start)
    while pool.task:
        drain(worker.thread)
        PyThread_release_lock(worker.finish)
        wait_for(worker.start)
    worker.native_id = PyThread_get_thread_native_id()
    PyThread_release_lock(worker.finish)


cdef void free_locks(Worker* worker) noexcept nogil:
    if worker.start:
        PyThread_free_lock(worker.start)
    if worker.finish:
        PyThread_free_lock(worker.finish)


cdef bint start_worker() noexcept nogil:
    cdef Worker* worker = &pool.workers[pool.n_workers]
    worker.start, worker.finish = PyThread_allocate_lock(), PyThread_allocate_lock()
    worker.thread = pool.n_workers + 1
    if worker.start and worker.finish:
        PyThread_acquire_lock(worker.start, WAIT_LOCK)
        PyThread_acquire_lock(worker.finish, WAIT_LOCK)
        if PyThread_start_new_thread(serve, worker) != PYTHREAD_INVALID_THREAD_ID:
            return True
    free_locks(worker)
    return False


def stop_idle_workers():
    """Python warns of a fork while other threads exist. A busy pool is left alone: its owner may
    be waiting for the GIL, or be the very thread whose signal handler is forking."""
    cdef int i
    if not PyThread_acquire_lock(pool.owner, NOWAIT_LOCK):
        return
    pool.task = NULL
    for i in range(pool.n_workers):
        PyThread_release_lock(pool.workers[i].start)
    for i in range(pool.n_workers):
        wait_for(pool.workers[i].finish)
        free_locks(&pool.workers[i])
    ended = [pool.workers[i].native_id for i in range(pool.n_workers)]
    pool.n_workers = 0
    PyThread_release_lock(pool.owner)
    # Python's C API cannot join a thread, and Linux counts one until it has quite gone.
    for native_id in ended:
        while os.path.exists(f"/proc/self/task/{native_id}"):
            time.sleep(0)


def reset():
    """A child of fork has no workers, and the old locks may be held by threads that it lacks."""
    pool.n_workers = 0
    pool.owner = PyThread_allocate_lock()
    pool.queue = PyThread_allocate_lock()
    if not (pool.owner and pool.queue):
        raise MemoryError


reset()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=stop_idle_workers, after_in_child=reset)


@contextmanager
def timed_tasks():
    """For benchmarks: run all tasks on the caller's thread, and list the times of each round's."""
    global timed_rounds
    timed_rounds, pool.is_timed = [], True
    try:
        yield timed_rounds
    finally:
        pool.is_timed = False


cdef void time_tasks(Task task, void* job, Py_ssize_t n_tasks) noexcept:
    cdef list seconds = []
    cdef double start = time.perf_counter(), now
    for i in range(n_tasks):
        task(job, i, 0)
        now = time.perf_counter()
        seconds.append(now - start)
        start = now
    timed_rounds.append(seconds)


cdef void run_tasks(Task task, void* job, Py_ssize_t n_tasks, int n_threads) noexcept nogil:
    """Call task(job, index, thread) for each index below n_tasks. The caller is thread 0."""
    cdef Py_ssize_t i, n_helpers = min(n_threads, n_tasks) - 1
    if pool.is_timed and n_helpers > 0:
        with gil:
            time_tasks(task, job, n_tasks)
        return
    if n_helpers < 1 or not PyThread_acquire_lock(pool.owner, NOWAIT_LOCK):
        for i in range(n_tasks):
            task(job, i, 0)
        return
    while pool.n_workers < n_helpers and start_worker():
        pool.n_workers += 1
    n_helpers = min(n_helpers, pool.n_workers)
    pool.task, pool.job, pool.next_task, pool.n_tasks = task, job, 0, n_tasks
    for i in range(n_helpers):
        PyThread_release_lock(pool.workers[i].start)
    drain(0)
    for i in range(n_helpers):
        # Take back a call that has not been answered, rather than wait for its thread to wake.
        if not PyThread_acquire_lock(pool.workers[i].start, NOWAIT_LOCK):
            wait_for(pool.workers[i].finish)
    PyThread_release_lock(pool.owner)


cdef struct Apart:
    Task task
    void* job
    Py_ssize_t n_tasks
    Py_ssize_t n_regions
    Py_ssize_t share


cdef void take_turn(void* context, Py_ssize_t turn, int thread) noexcept nogil:
    cdef const Apart* apart = <const Apart*>context
    cdef Py_ssize_t index = turn % apart.n_regions * apart.share + turn // apart.n_regions
    if index < apart.n_tasks:
        apart.task(apart.job, index, thread)


cdef void run_tasks_apart(Task task, void* job, Py_ssize_t n_tasks, int n_threads) noexcept nogil:
    """The same for tasks that fill a new array in turn. Those that run at once lie far apart, lest
    they wait for the same page to be cleared."""
    cdef Apart apart = Apart(task, job, n_tasks, n_threads, (n_tasks - 1) // n_threads + 1)
    run_tasks(take_turn, &apart, apart.share * n_threads, n_threads)
