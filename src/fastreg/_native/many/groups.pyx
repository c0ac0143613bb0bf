"""One fit for each group of rows, which may be interleaved."""

import numpy as np

cimport numpy as cnp

from ..base cimport BATCH_TASK_CELLS
from ..layout cimport Design, Span
from ..rows.basis cimport Basis
from ..rows.columns cimport Rows
from .batch cimport Batch, fit_one, run_batch

from .batch import new_results

cnp.import_array()


cdef struct Groups:
    const Py_ssize_t* order
    const Py_ssize_t* starts
    Py_ssize_t per_task


cdef void fit_groups(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef Batch* batch = <Batch*>job
    cdef const Groups* groups = <const Groups*>batch.context
    cdef Py_ssize_t i
    for i in range(task * groups.per_task, min((task + 1) * groups.per_task, batch.n_fits)):
        batch.solvers[thread].ladder.design.rows = Span(
            groups.starts[i], groups.starts[i + 1] - groups.starts[i], 1, groups.order
        )
        if batch.halted or not fit_one(batch, thread, i):
            return


def solve_groups(
    Rows rows not None, Basis basis not None, cnp.ndarray codes not None, Py_ssize_t n_codes
):
    """Fit the rows of each code that occurs, in rising order; a negative one leaves its row out.
    Return the results, those codes, and the first row of each."""
    cdef Design design
    cdef Batch batch
    rows.describe(&design)
    basis.describe(&design)
    cdef const Py_ssize_t* code = <const Py_ssize_t*>codes.data
    cdef cnp.ndarray counts = np.zeros(n_codes, np.intp)
    cdef Py_ssize_t* cursor
    cdef Py_ssize_t i
    with nogil:
        for i in range(design.rows.count):
            if code[i] >= 0:
                (<Py_ssize_t*>counts.data)[code[i]] += 1
    cdef cnp.ndarray cursors = counts.cumsum() - counts, order = np.empty(counts.sum(), np.intp)
    cdef cnp.ndarray starts = np.append(cursors[counts > 0], len(order))
    with nogil:
        for i in range(design.rows.count):  # a counting sort, which is stable
            if code[i] >= 0:
                cursor = <Py_ssize_t*>cursors.data + code[i]
                (<Py_ssize_t*>order.data)[cursor[0]] = i
                cursor[0] += 1
    cdef Py_ssize_t n = len(starts) - 1
    results = new_results(n, design.p)
    cdef Groups groups = Groups(
        <Py_ssize_t*>order.data, <Py_ssize_t*>starts.data,
        BATCH_TASK_CELLS // ((design.rows.count // n + 32) * design.q) + 1,
    )
    batch.context, design.rows.count = &groups, counts.max()
    failure = run_batch(
        &batch, basis, &design, results, fit_groups, (n - 1) // groups.per_task + 1, 0
    )
    if failure:
        rows.refuse(*failure[1:])
    return results, counts.nonzero()[0], order[starts[:n]]
