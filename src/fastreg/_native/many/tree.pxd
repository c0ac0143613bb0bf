from ..base cimport Arena, dd
from ..layout cimport Model
from .sweeps cimport Sweeper


# The sums of some rows, about their mean. Their shifts and Gram matrices follow in memory.
cdef struct Node:
    double tallies[3]  # the count, Σd and Σd²
    Py_ssize_t now  # the place whose decay is 1


# Node 1 is the root, node i has the children 2i and 2i + 1, and the leaves start at n_leaves.
cdef struct Tree:
    double* nodes  # NULL if no window is long enough to need them
    Py_ssize_t leaf_rows
    Py_ssize_t n_leaves


# One thread's scratch for merging nodes.
cdef struct Merger:
    Sweeper* sweeper
    Node* total
    Node* part
    double* shifts
    double* carry
    dd* steps


cdef Py_ssize_t plan_tree(Tree* tree, Model model, Py_ssize_t n_rows) noexcept nogil
cdef void reserve_merger(Merger* merger, Arena* arena, Sweeper* sweeper) noexcept nogil
cdef void build_node(Merger* merger, const Tree* tree, Py_ssize_t index) noexcept nogil
cdef const double* sum_range(
    Merger* merger, const Tree* tree, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t now
) noexcept nogil
