from libc.stdint cimport uint8_t

from ..layout cimport Sweep
from .batch cimport Batch
from .timeline cimport Timeline
from .tree cimport Tree


cdef struct Rolling:
    Timeline line
    Tree tree
    Py_ssize_t capacity  # windows in a stretch
    Py_ssize_t first_node  # of the level that is being built
    char* has_unsolved  # for each task of the first round
    uint8_t* skipped  # a bit for each place whose row does not count, if the second round asks


cdef Py_ssize_t stretch_scratch(const Batch* batch) noexcept nogil
cdef void note_skipped(const Rolling* rolling, const Sweep* sweep) noexcept nogil
cdef void build_nodes(void* job, Py_ssize_t task, int thread) noexcept nogil
cdef void solve_stretches(void* job, Py_ssize_t task, int thread) noexcept nogil
