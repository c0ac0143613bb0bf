"""A stable counting sort of the rows, in stripes that threads count and place by themselves.

Where there is room, the order takes the low bits of the codes' own array, while they move up.
"""

import numpy as np

cimport numpy as cnp

from ..base cimport THREADED_CELLS, run_tasks, thread_limit
from ..base.simd cimport v_prefetch

cnp.import_array()


cdef struct Sort:
    Py_ssize_t* codes
    int shift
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
        if job.order:
            code = (job.codes[min(i + 16, job.n_rows - 1)] >> job.shift) - 1
            v_prefetch(job.order + cursors[max(code, 0)])
            code = (job.codes[i] >> job.shift) - 1
        else:
            code = job.codes[i]
            job.codes[i] = (code + 1) << job.shift
        if code >= 0:
            if job.order:
                job.order[cursors[code]] |= i
            cursors[code] += 1


def rows_by_code(cnp.ndarray codes not None, Py_ssize_t n_codes):
    """The codes that occur, the rows in their order, and where each one's rows start and the last
    one's end. A code of −1 leaves its row out. The codes are overwritten."""
    cdef Py_ssize_t m = len(codes), stripe, code
    cdef Py_ssize_t* cursor
    cdef int n = min(thread_limit(), m // max(THREADED_CELLS // 2, 8 * n_codes) + 1)
    cdef cnp.ndarray cursors = np.zeros((n, n_codes), np.intp)
    cdef int shift = m.bit_length() if m.bit_length() + n_codes.bit_length() < 63 else 0
    cdef Sort job = Sort(
        <Py_ssize_t*>codes.data, shift, m, n_codes, m // n + 1, <Py_ssize_t*>cursors.data, NULL
    )
    with nogil:
        run_tasks(sweep_stripe, &job, n, n)
    counts = cursors.sum(axis=0)
    cdef cnp.ndarray places = counts.cumsum() - counts
    cdef cnp.ndarray order = (codes if shift else np.zeros_like(codes))[:counts.sum()]
    cdef Py_ssize_t* place = <Py_ssize_t*>places.data
    job.order = <Py_ssize_t*>order.data
    with nogil:
        for stripe in range(n):
            for code in range(n_codes):
                cursor = job.cursors + stripe * n_codes + code
                cursor[0], place[code] = place[code], place[code] + cursor[0]
        run_tasks(sweep_stripe, &job, n, n)
    if shift:
        order &= (<Py_ssize_t>1 << shift) - 1
    return counts.nonzero()[0], order, np.append(0, counts[counts > 0].cumsum())
