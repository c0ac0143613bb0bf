cimport numpy as cnp

from ..base cimport Planes
from ..layout cimport Block, Combination, Design, Tally
from ..rows.columns cimport Rows
from ..rows.driver cimport Pass, PassKind


# What a pass works out for each row. Its output t is (sign · column t + offsets[t]) / scales[t].
cdef struct Job:
    Combination coef
    Combination factor
    const double* offsets
    const double* scales
    double sign
    double* out
    Py_ssize_t n_outputs
    const void* extra  # whatever else the fold needs


ctypedef void (*Fold)(const Pass* scan, Block* block, Planes sums, Tally* tally) noexcept nogil

cdef Job new_job(Py_ssize_t n_outputs) noexcept
cdef Combination combination(cnp.ndarray values, bint triangular) noexcept
cdef Planes residuals_of(const Pass* scan, Block* block, Tally* tally) noexcept nogil
cdef void emit(
    const Job* job, const Block* block, const double* columns, double* probe
) noexcept nogil
cdef refuse_infinity(Rows rows)
cdef cnp.ndarray tabulate(
    Rows rows, Design* design, Fold fold, PassKind kind, Job job, Py_ssize_t n_spare
)
