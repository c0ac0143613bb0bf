from ..base cimport Task
from ..layout cimport Design, Tally
from ..rows.basis cimport Basis, Expansion
from ..solve.ladder cimport Ladder


# The arrays of a `Fits`, a row for each fit.
cdef struct Results:
    double* coef
    double* errors
    double* rss
    double* r2
    double* intercept_low
    Py_ssize_t* n_obs
    Py_ssize_t* rank
    char* suspects  # for each term, whether it is tiny and not needed in some fit
    Expansion expansion


# One thread's solver.
cdef struct Solver:
    Ladder ladder
    double* scratch
    Py_ssize_t failed  # the first fit with a bad cell, or −1
    Tally failure
    double gap[8]  # keeps threads off each other's cache lines


cdef struct Batch:
    Solver* solvers
    int n_solvers
    Results results
    Py_ssize_t n_fits
    bint halted  # by a bad cell or Ctrl-C: start no more tasks
    const void* context


cdef bint fit_one(Batch* batch, int thread, Py_ssize_t i) noexcept nogil
cdef void record(Results* results, Py_ssize_t i, const Ladder* ladder) noexcept nogil
cdef void leave_blank(
    Results* results, Py_ssize_t i, Py_ssize_t p, Py_ssize_t n_obs, Py_ssize_t rank
) noexcept nogil
cdef bint carry_on(Batch* batch, int thread, double cost) noexcept nogil
cdef object run_batch(
    Batch* batch, Basis basis, const Design* design, dict results, Task task, Py_ssize_t n_tasks,
    Py_ssize_t n_scratch,
)
