from libc.stdint cimport int32_t

from ..base cimport CELLS_PER_SPAN, Arena, Watch
from ..layout cimport Block, Design, Span, TermKind
from .driver cimport Workspace


# Equal cells over the knots. A point in cell c is in one of the spans firsts[c] … firsts[c + 1].
cdef struct Grid:
    double low
    double gain
    Py_ssize_t n_cells
    int32_t* firsts


# Takes some rows of one span, as an unfilled block. A span goes by the number of its first term.
ctypedef void (*Visit)(
    void* context, Py_ssize_t span, const Design* local, Block* block
) noexcept nogil


cdef struct Queues:
    const Design* design
    Design local  # one span's terms, and the targets
    Design locator  # t alone
    Workspace local_work
    Workspace locator_work
    Block block  # of the local design
    Py_ssize_t height  # of a block, and of a queue
    Py_ssize_t* rows
    Py_ssize_t* lengths
    Visit visit
    void* context


cdef inline bint is_spline(const Design* design) noexcept nogil:
    """Whether B-splines are its only terms."""
    return (
        design.n_mapped and design.p == design.first_raw > design.intercept
        and design.terms.kind == TermKind.BSPLINE
    )


cdef inline Py_ssize_t count_spans(const Design* design) noexcept nogil:
    return design.p - design.terms.grandparent


cdef inline Py_ssize_t grid_size(const Design* design) noexcept nogil:
    """In doubles, each of which has room for two of its entries."""
    return CELLS_PER_SPAN * count_spans(design) // 2 + 1


cdef Grid lay_grid(const Design* design, double* memory) noexcept nogil
cdef void reserve_queues(
    Queues* queues, Arena* arena, const Design* design, Py_ssize_t n_spare
) noexcept nogil
cdef void visit_spans(
    Queues* queues, const Grid* grid, Span rows, Visit visit, void* context, Watch* watch,
    int thread,
) noexcept nogil
