"""The compiled halves of the drop-ins, where Python's overhead would show on small inputs."""

cimport numpy as cnp
from libc.string cimport memcpy

from ..base cimport svd_solve
from ..base.arrays cimport blank, cells, is_finite
from ..base.norms cimport by_columns, check_cells, check_lapack, singular_values_by_squaring
from ..rows.basis cimport Basis
from ..rows.columns cimport Columns
from ..solve.estimate cimport Estimate, inverse_trace
from ..solve.ladder cimport Goal, Method, default_goal
from ..solve.report cimport Report
from ..solve.rule cimport Policy
from ..solve.solution cimport Solution
from ..solve.solver cimport Observations, solve_rows

cnp.import_array()

cdef Basis NO_INTERCEPT = Basis(False)
cdef double SQUARED_CONDITION = 1e7  # the κ² up to which squaring leaves over 8 digits


cdef cnp.ndarray spectrum_of(Solution solution):
    """A float64 factor errs by εκ² for columns of unit length. If theirs are about equal, squaring
    it again costs no more."""
    cdef const Estimate* estimate = &solution.estimate
    cdef double square = 0, inverse_square = 0
    cdef bint is_plain = not (solution.extended or solution.deficient)
    cdef Py_ssize_t j
    for j in range(solution.p):
        is_plain &= solution.design.scale[j] == 1
        square += estimate.norms[j] ** 2
        inverse_square += estimate.variances[j]
    cdef double limit = min(4 * solution.p * inverse_trace(estimate), SQUARED_CONDITION)
    if is_plain and square * inverse_square < limit:
        return singular_values_by_squaring(solution.triangle(False))
    return solution.spectrum(True)


def solve_tall(cnp.ndarray a not None, cnp.ndarray b not None, bint literal, bint cholesky):
    """The rows and their solution; x, with zeros for aliased columns; its RSS; the singular
    values; and the last of them within the rank, as a share of the first. If only `cholesky` is
    allowed, raises LinAlgError instead of forming the double-double factor."""
    cdef Observations rows = Observations.__new__(
        Observations, Columns.__new__(Columns, "a", (a,)), Columns.__new__(Columns, "b", (b,)),
        None, False,
    )
    cdef Goal goal = default_goal()
    cdef Py_ssize_t p = rows.inputs.table.n_columns, k = rows.targets.table.n_columns
    goal.policy = Policy.LITERAL if literal else Policy.STEADIEST
    goal.method = Method.CHOLESKY if cholesky else Method.AUTO
    cdef Solution solution = solve_rows(rows, NO_INTERCEPT, goal)
    cdef cnp.ndarray x, rss, values = spectrum_of(solution)
    if solution.reported:  # by many targets, which are not scaled
        x, rss = solution.reported[0], solution.rss
        cnp.PyArray_ENABLEFLAGS(x, cnp.NPY_ARRAY_WRITEABLE)
    else:
        x, rss = blank(p, -1 if rows.targets.flat else k), blank(k)
        solution.write_report(Report(cells(x), NULL, cells(rss), NULL, k, 1))
    cdef const double* s = <const double*>values.data
    return rows, solution, x, rss, values, s[max(solution.estimate.factor.rank, 1) - 1] / s[0]


def solve_by_svd(cnp.ndarray a not None, cnp.ndarray b not None, double rcond):
    """LAPACK's gelsd on non-empty arrays: (x, rss, rank, singular values), or None if a cell is
    not finite. The RSS is meaningful only at full column rank. b is real if a is."""
    cdef bint is_complex = cnp.PyArray_ISCOMPLEX(a)
    cdef int rank, number = cnp.NPY_CDOUBLE if is_complex else cnp.NPY_DOUBLE
    cdef Py_ssize_t i, t, m = a.shape[0], n = a.shape[1], width = 2 if is_complex else 1
    cdef cnp.npy_intp[2] shape = [max(m, n), b.shape[1] if b.ndim == 2 else 1]
    check_cells(shape[0] * shape[1])
    a = by_columns(a)
    b = cnp.PyArray_FROM_OTF(b, number, cnp.NPY_ARRAY_FARRAY | cnp.NPY_ARRAY_FORCECAST)
    if not (is_finite(a) and is_finite(b)):
        return None
    cdef cnp.ndarray x = cnp.PyArray_ZEROS(b.ndim, shape, number, 1)
    cdef cnp.ndarray values = blank(min(m, n)), rss = blank(shape[1])
    cdef double* out = cells(x)
    cdef double total
    with nogil:
        for t in range(shape[1]):
            memcpy(out + t * shape[0] * width, b.data + t * m * width * 8, m * width * 8)
        rank = svd_solve(
            <double*>a.data, out, m, n, shape[1], is_complex, rcond, <double*>values.data
        )
        for t in range(shape[1]):
            total = 0
            for i in range((t * shape[0] + n) * width, (t * shape[0] + m) * width):
                total += out[i] * out[i]
            (<double*>rss.data)[t] = total
    return cnp.PyArray_NewCopy(x[:n], cnp.NPY_CORDER), rss, check_lapack(rank), values
