"""The GIL-free entry points. cython_api.pxd documents them."""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN, isfinite
from libc.string cimport memset

from ._native.base cimport MAX_LANES, Arena, arena_at, dd, dd_div, dd_of, take
from ._native.base.arrays cimport all_finite
from ._native.kernels.dispatch cimport kernels
from ._native.layout cimport (
    COLUMN_LIMIT, Block, Cell, Design, Fault, Panel, Panels, Span, Tally, Term, TermKind,
    subspan,
)
from ._native.rows.basis cimport Expansion, constant_alone
from ._native.rows.columns cimport Columns
from ._native.rows.driver cimport PassKind, Workspace, block_for, reserve_workspace
from ._native.solve.estimate cimport reserve_estimate
from ._native.solve.ladder cimport Ladder, Stage, climb, default_goal, reserve_scratch, start
from ._native.solve.report cimport Report, report

from ._support.config import get_include  # no-cython-lint


cdef extern from "numpy/ndarraytypes.h":
    enum: NPY_NTYPES_LEGACY  # no-cython-lint

cnp.import_array()

globals().update(
    API_VERSION=API_VERSION, OK=OK, RANK_DEFICIENT=RANK_DEFICIENT, NOT_FINITE=NOT_FINITE,
    NEGATIVE_WEIGHT=NEGATIVE_WEIGHT, NO_ROWS=NO_ROWS, BAD_ARGUMENT=BAD_ARGUMENT,
    SMALL_WORKSPACE=SMALL_WORKSPACE,
)

# An empty panel of each real dtype, by NumPy's type number, to copy where there is no GIL.
cdef Panel[NPY_NTYPES_LEGACY] blank_panels
cdef Columns blank
for _code in "?" + np.typecodes["AllInteger"] + np.typecodes["Float"]:
    blank = Columns("", (np.empty(0, _code),))
    blank_panels[np.dtype(_code).num] = blank.table.panels[0]


cdef inline Panels table_of(
    Panel* panel, const void* cells, int type_number, Py_ssize_t n_columns, Py_ssize_t row_stride,
    Py_ssize_t column_stride,
) noexcept nogil:
    """The strides are in bytes."""
    panel[0] = blank_panels[type_number]
    panel.data, panel.n_columns = <const char*>cells, n_columns
    panel.row_stride, panel.column_stride = row_stride, column_stride
    if (<Py_ssize_t>cells | row_stride | column_stride) & (panel.size - 1):
        panel.plain = panel.behaved = False
    return Panels(panel, cells != NULL, n_columns if cells else 0, panel.cell >= Cell.INT64, NULL)


cdef inline void begin_design(
    Design* design, Py_ssize_t n_rows, Py_ssize_t p, Py_ssize_t k, int intercept
) noexcept nogil:
    memset(design, 0, sizeof(Design))
    design.rows, design.root_scale = Span(0, n_rows, 1, NULL), 1
    design.intercept, design.first_raw, design.p, design.q = intercept, intercept, p, p + k


cdef Py_ssize_t workspace_size(Py_ssize_t n_rows, Py_ssize_t n_columns) noexcept nogil:
    if n_rows < 0 or not 0 <= n_columns <= COLUMN_LIMIT:
        return -1
    # The block's height is not monotone in the width, so allow for the tallest: 1,024 rows.
    cdef Py_ssize_t q = n_columns + 2 + MAX_LANES, rows = min(max(n_rows, 1), 1024 - 31) + 31
    return 2 * q * (rows + MAX_LANES) + 10 * q * (q + 2 * MAX_LANES) + 256


cdef int solve(
    Py_ssize_t n_rows, Py_ssize_t n_columns,
    const double* x, Py_ssize_t row_stride, Py_ssize_t column_stride,
    const double* y, Py_ssize_t y_stride,
    const double* weights, Py_ssize_t weights_stride,
    int intercept,
    double* coef, double* rss, Py_ssize_t* rank, double* standard_errors,
    double* workspace, Py_ssize_t n_workspace,
) noexcept nogil:
    return _solve_any_dtype(
        n_rows, n_columns,
        x, cnp.NPY_DOUBLE, row_stride * sizeof(double), column_stride * sizeof(double),
        y, cnp.NPY_DOUBLE, y_stride * sizeof(double),
        weights, cnp.NPY_DOUBLE, weights_stride * sizeof(double),
        intercept, coef, rss, rank, standard_errors, workspace, n_workspace,
    )


cdef api int _solve_any_dtype(
    Py_ssize_t n_rows, Py_ssize_t n_columns,
    const void* x, int x_type, Py_ssize_t row_stride, Py_ssize_t column_stride,
    const void* y, int y_type, Py_ssize_t y_stride,
    const void* weights, int weights_type, Py_ssize_t weights_stride,
    int intercept,
    double* coef, double* rss, Py_ssize_t* rank, double* standard_errors,
    double* workspace, Py_ssize_t n_workspace,
) noexcept nogil:
    """`solve` with NumPy's type numbers and strides in bytes, for fastreg.numba. Users' caches keep
    their calls to it across an upgrade, so its arguments must never change."""
    cdef Ladder ladder
    cdef Panel[3] panels
    cdef Arena arena = arena_at(workspace)
    cdef Py_ssize_t j, p = n_columns + (intercept != 0)
    cdef Expansion expansion = constant_alone()
    cdef Report out = Report(coef, standard_errors, rss, NULL, 1, 0)
    cdef int status = OK
    if workspace_size(n_rows, n_columns) < 0 or not (coef and workspace):
        return BAD_ARGUMENT
    if n_rows and (not y or n_columns and not x):
        return BAD_ARGUMENT
    begin_design(&ladder.design, n_rows, p, 1, intercept != 0)
    ladder.goal = default_goal()
    ladder.design.inputs = table_of(&panels[0], x, x_type, n_columns, row_stride, column_stride)
    ladder.design.targets = table_of(&panels[1], y, y_type, 1, y_stride, 0)
    ladder.design.weights = table_of(&panels[2], weights, weights_type, 1, weights_stride, 0)
    ladder.stage = Stage.NO_ROWS
    if n_rows:
        reserve_estimate(&ladder.estimate, &arena, &ladder.design)
        reserve_scratch(&ladder, &arena, 1)
        if arena.used + MAX_LANES > n_workspace:
            return SMALL_WORKSPACE
        start(&ladder)
        climb(&ladder)

    if ladder.stage == Stage.SOLVED:
        report(&ladder.estimate, &ladder.design, &expansion, &out, NULL)
        status = OK if ladder.estimate.factor.rank == p else RANK_DEFICIENT
        status = status if all_finite(coef, p) else NOT_FINITE
    elif ladder.stage == Stage.NO_ROWS:
        status = NO_ROWS
    else:
        status = (
            NEGATIVE_WEIGHT if ladder.sums.tally.fault == Fault.NEGATIVE_WEIGHT else NOT_FINITE
        )
    if rank:
        rank[0] = ladder.estimate.factor.rank if status < NOT_FINITE else 0
    if status >= NOT_FINITE:
        for j in range(p):
            coef[j] = NAN
            if standard_errors:
                standard_errors[j] = NAN
        if rss:
            rss[0] = NAN
    return status


cdef int orthogonal_values(
    Py_ssize_t n_rows, const double* x, Py_ssize_t x_stride,
    Py_ssize_t degree, double scale, double shift, const double* alpha, const double* beta,
    double* values,
    double* workspace, Py_ssize_t n_workspace,
) noexcept nogil:
    if workspace_size(n_rows, degree) < 0 or not (x and values and workspace):
        return BAD_ARGUMENT
    if degree and not (alpha and beta):
        return BAD_ARGUMENT
    cdef Design design
    cdef Arena arena = arena_at(workspace)
    cdef Term* terms = <Term*>take(&arena, degree * sizeof(Term) // sizeof(double))
    cdef Panel panel
    cdef Workspace work
    cdef Tally tally
    cdef Py_ssize_t i, j, k, first = 0
    cdef int status = OK
    begin_design(&design, n_rows, degree + 1, 0, 1)
    design.inputs = table_of(&panel, x, cnp.NPY_DOUBLE, 1, x_stride * sizeof(double), 0)
    design.terms = terms
    design.first_raw, design.n_mapped = degree + 1, 1
    reserve_workspace(&work, &arena, &design, 1, 0, 1)
    if arena.used + MAX_LANES > n_workspace:
        return SMALL_WORKSPACE
    for k in range(degree):
        terms[k] = Term(
            dd(alpha[2 * k], alpha[2 * k + 1]),
            dd(beta[2 * k - 2], beta[2 * k - 1]) if k else dd_of(0),
            dd_div(dd_of(1), dd(beta[2 * k], beta[2 * k + 1])), 0, TermKind.RECUR, 0, k,
            max(k - 1, 0),
        )
    design.input_scale, design.input_shift = &scale, &shift
    design.scale = design.shift = workspace  # only targets would use these
    memset(&tally, 0, sizeof(Tally))
    cdef Block block = block_for(&work, &design, PassKind.EXTENDED, 0)
    while first < n_rows:
        block.rows = subspan(&design.rows, first, block.pitch - MAX_LANES)
        kernels.fill(&design, &block, True, &tally)
        for i in range(block.rows.count):
            for j in range(degree + 1):
                values[(first + i) * (degree + 1) + j] = block.z.hi[j * block.pitch + i]
            status = status if isfinite(x[(first + i) * x_stride]) else NOT_FINITE
        first += block.rows.count
    return status if all_finite(values, n_rows * (degree + 1)) else NOT_FINITE
