# The kernels, compiled once for each instruction set. `cdef inline` forces inlining here, so
# that constant arguments unroll loops and keep arrays of vectors in registers. Loops are written
# `for … from … by` because range() compiles to C only with a literal step.

from cpython.pycapsule cimport PyCapsule_New

from ..base.simd cimport (  # no-cython-lint
    LANES, N_REGISTERS, v_add, v_add_sums, v_div, v_exponent, v_fma, v_if_less, v_load,
    v_load_first, v_load_first_floats, v_load_floats, v_mantissa, v_max, v_min, v_mul, v_prefetch,
    v_prefetch_far, v_product_minus, v_splat, v_sqrt, v_store, v_sub, v_sum, v_transpose, vec,
)
from .table cimport Kernels

include "pairs.pxi"
include "vectors.pxi"
include "read.pxi"
include "screen.pxi"
include "traits.pxi"
include "terms.pxi"
include "fill.pxi"
include "prefetch.pxi"
include "gram.pxi"
include "extended.pxi"
include "patch.pxi"
include "combine.pxi"
include "quick.pxi"
include "fused.pxi"
include "project.pxi"
include "scatter.pxi"
include "eliminate.pxi"
include "lane_solve.pxi"
include "lane_report.pxi"
include "lane_sums.pxi"
include "lane_windows.pxi"
include "lane_predict.pxi"

cdef Kernels table = Kernels(
    lanes=LANES,
    read_raw=read_raw,
    fill=fill,
    survey=survey,
    gram=gram,
    dots=dots,
    extended_gram=extended_gram,
    patch_gram=patch_gram,
    extended_gradient=extended_gradient,
    quick_gradient=quick_gradient,
    guided_gram=guided_gram,
    combine=combine,
    subtract=subtract,
    square_rows=square_rows,
    score_rows=score_rows,
    fused_gradient=fused_gradient,
    project=project,
    deduct=deduct,
    transpose_block=transpose_block,
    scatter_rows=scatter_rows,
    gather_rows=gather_rows,
    accumulate=accumulate,
    add_multiple=add_multiple,
    add_exactly=add_exactly,
    extended_dot=extended_dot,
    axpy=axpy,
    plain_dot=plain_dot,
    start_row=start_row,
    reduce_panel=reduce_panel,
    eliminate=eliminate,
    apply_inverse=apply_inverse,
    apply_transpose=apply_transpose,
    fade=fade,
    sum_slab=sum_slab,
    sum_sweep=sum_sweep,
    sum_tails=sum_tails,
    solve_lanes=solve_lanes,
    solve_stretch=solve_stretch,
    evaluate=evaluate,
)
capsule = PyCapsule_New(&table, NULL, NULL)
