from ..base cimport Planes, dd
from ..layout cimport (
    Bins, Block, Combination, Design, Entries, Factor, Fitted, Lanes, Model, Panels, Patch,
    Projection, Residual, Scoring, Slab, Span, Stretch, Sweep, Tally,
)


# One instruction set's kernels. Each is described where it is defined, in this folder.
cdef struct Kernels:
    Py_ssize_t lanes
    bint (*read_raw)(const Panels*, const Block*, double*, bint) noexcept nogil
    void (*fill)(const Design*, Block*, bint, Tally*) noexcept nogil
    void (*survey)(const Design*, Block*, const double*, double*, Tally*) noexcept nogil
    void (*gram)(const Design*, Block*, double*) noexcept nogil
    void (*dots)(const Block*, const double*, const double*, Py_ssize_t, double*) noexcept nogil
    void (*extended_gram)(const Design*, Block*, Planes) noexcept nogil
    void (*patch_gram)(Block*, const Patch*, bint, Planes) noexcept nogil
    void (*extended_gradient)(const Design*, Block*, Planes) noexcept nogil
    void (*quick_gradient)(const Design*, Block*, const Residual*, Planes) noexcept nogil
    void (*guided_gram)(
        const Design*, Block*, const Residual*, const double*, double*
    ) noexcept nogil
    void (*combine)(const Design*, Block*, const Combination*, double*) noexcept nogil
    void (*subtract)(Block*, const Combination*, Planes) noexcept nogil
    void (*square_rows)(const Block*, const double*, Py_ssize_t, double*) noexcept nogil
    bint (*score_rows)(const Block*, const Scoring*) noexcept nogil
    void (*fused_gradient)(const Design*, Block*, const double*, double*, Tally*) noexcept nogil
    void (*project)(const Projection*) noexcept nogil
    void (*deduct)(const Projection*, const Fitted*, double*) noexcept nogil
    void (*transpose_block)(const Block*, Py_ssize_t, Planes, Py_ssize_t) noexcept nogil
    void (*scatter_rows)(const Entries*, Planes, Py_ssize_t, const Bins*) noexcept nogil
    void (*gather_rows)(const Entries*, const Bins*, Planes, Py_ssize_t) noexcept nogil
    void (*accumulate)(Planes, double*, Planes, Py_ssize_t) noexcept nogil
    void (*add_multiple)(Planes, double, const double*, Py_ssize_t) noexcept nogil
    void (*add_exactly)(Planes, double*, dd, Planes, Py_ssize_t) noexcept nogil
    dd (*extended_dot)(Planes, Planes, Py_ssize_t) noexcept nogil
    void (*axpy)(double*, double, const double*, Py_ssize_t) noexcept nogil
    double (*plain_dot)(const double*, const double*, Py_ssize_t) noexcept nogil
    void (*start_row)(const Factor*, Planes, Py_ssize_t) noexcept nogil
    void (*reduce_panel)(
        const Factor*, Py_ssize_t, Py_ssize_t, Py_ssize_t, Py_ssize_t
    ) noexcept nogil
    bint (*eliminate)(Factor*, Py_ssize_t, Py_ssize_t, const double*) noexcept nogil
    void (*apply_inverse)(const Factor*, Planes, Planes) noexcept nogil
    void (*apply_transpose)(const Factor*, Planes, Planes) noexcept nogil
    void (*fade)(double*, dd, const double*, double*, Py_ssize_t) noexcept nogil
    void (*sum_slab)(const Slab*, Lanes*) noexcept nogil
    void (*sum_sweep)(const Sweep*, const Stretch*, Lanes*) noexcept nogil
    void (*sum_tails)(const Sweep*, const Stretch*, Lanes*) noexcept nogil
    bint (*solve_lanes)(const Lanes*, Span) noexcept nogil
    bint (*solve_stretch)(const Sweep*, const Stretch*, Lanes*) noexcept nogil
    bint (*evaluate)(const Slab*, Model, const double*, double*, Py_ssize_t) noexcept nogil
