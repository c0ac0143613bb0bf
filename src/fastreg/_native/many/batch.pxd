from ..base cimport Task
from ..layout cimport Design, Lanes, Model, Panel, Results, Tally
from ..rows.columns cimport Rows
from ..solve.ladder cimport Ladder
from .outputs cimport Outputs


# One thread's memory.
cdef struct Worker:
    Ladder ladder
    Lanes lanes
    double* scratch
    Py_ssize_t failed  # the first fit with a bad cell, or −1
    Tally failure
    double gap[8]  # keeps threads off each other's cache lines


cdef struct Batch:
    Design design  # of all the rows, or of a stack's first layer
    Model model
    Results results
    double alpha
    Py_ssize_t n_fits
    const Py_ssize_t* order  # where each fit goes in the results, unless it is NULL
    # Make the design that of fit i. It may use the three panels.
    void (*locate)(const Batch*, Py_ssize_t i, Design*, Panel*) noexcept nogil
    const void* context
    bint has_unsolved
    bint halted  # by a bad cell or Ctrl-C: start no more tasks
    # The round that is running
    Py_ssize_t per_task
    Py_ssize_t most_rows
    Worker* workers
    int n_workers


cdef int begin_batch(Batch* batch, Outputs outputs, Rows rows) except -1
cdef int run_lanes(Batch* batch, Task task, Py_ssize_t n_tasks, Py_ssize_t n_scratch) except -1
cdef object run_ladders(
    Batch* batch, Task task, Py_ssize_t n_tasks, Py_ssize_t n_scratch, int n_threads=*
)
cdef int solve_the_rest(
    Batch* batch, Outputs outputs, Rows rows, Py_ssize_t most_rows, Py_ssize_t total_rows
) except -1
cdef bint suits_lanes(Model model, Py_ssize_t n_rows) noexcept nogil
cdef void clear_lanes(Lanes* lanes) noexcept nogil
cdef void record_ladder(const Batch* batch, Py_ssize_t i, const Ladder* ladder) noexcept nogil
cdef bint carry_on(Batch* batch, int thread, double cost) noexcept nogil
