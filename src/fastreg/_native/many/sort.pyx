"""A stable counting sort of the rows, in stripes that threads count and place by themselves."""

import numpy as np

cimport numpy as cnp

from ..base cimport THREADED_CELLS, run_tasks, thread_limit

cnp.import_array()


cdef struct Sort:
    const Py_ssize_t* codes
    Py_ssize_t n_rows
    Py_ssize_t n_codes
    Py_ssize_t stripe_rows
    Py_ssize_t* cursors  # for each stripe and code: a count, then the next place
    Py_ssize_t* order  # NULL while counting


cdef void sweep_stripe(void* context, Py_ssize_t stripe, int thread) noexcept nogil:
    cdef Sort job = (<const Sort*>context)[0]
    cdef Py_ssize_t* cursors = job.cursors + stripe * job.n_codes
    cdef Py_ssize_t i, code
    for i in range(stripe * job.stripe_rows, min((stripe + 1) * job.stripe_rows, job.n_rows)):
        code = job.codes[i]
        if code >= 0:
            if job.order:
                job.order[cursors[code]] = i
            cursors[code] += 1


def rows_by_code(cnp.ndarray codes not None, Py_ssize_t n_codes):
    """Each code's count, and the rows in the codes' order. A negative code leaves its row out."""
    cdef Py_ssize_t m = len(codes), stripe, code
    cdef Py_ssize_t* cursor
    cdef int n = min(thread_limit(), m // max(THREADED_CELLS // 2, 8 * n_codes) + 1)
    cdef cnp.ndarray cursors = np.zeros((n, n_codes), np.intp)
    cdef Sort job = Sort(
        <Py_ssize_t*>codes.data, m, n_codes, m // n + 1, <Py_ssize_t*>cursors.data, NULL
    )
    with nogil:
        run_tasks(sweep_stripe, &job, n, n)
    counts = cursors.sum(axis=0)
    cdef cnp.ndarray places = counts.cumsum() - counts, order = np.empty(counts.sum(), np.intp)
    cdef Py_ssize_t* place = <Py_ssize_t*>places.data
    job.order = <Py_ssize_t*>order.data
    with nogil:
        for stripe in range(n):
            for code in range(n_codes):
                cursor = job.cursors + stripe * n_codes + code
                cursor[0], place[code] = place[code], place[code] + cursor[0]
        run_tasks(sweep_stripe, &job, n, n)
    return counts, order
