"""One fit for each group of rows, which may be interleaved."""

import numpy as np

cimport numpy as cnp

from ..base cimport BATCH_TASK_CELLS
from ..layout cimport Design, Span
from ..rows.basis cimport Basis
from ..rows.columns cimport Rows
from .batch cimport Batch, fit_one, run_batch

from .batch import new_results
from .sort import rows_by_code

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
    cdef cnp.ndarray counts, order, starts
    counts, order = rows_by_code(codes, n_codes)
    starts = np.append(0, counts[counts > 0].cumsum())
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
