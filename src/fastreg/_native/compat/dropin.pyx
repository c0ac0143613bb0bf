"""The compiled halves of the drop-ins, where Python's overhead would show on small inputs."""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, fabs, hypot, sqrt
from libc.string cimport memcpy, memset

from ..base cimport SMALL_SPECTRUM, svd_solve, tridiagonal_eigenvalues
from ..base.arrays cimport blank, cells, doubles, is_finite, zeros
from ..base.norms cimport check_lapack
from ..layout cimport Factor, left_row
from ..rows.basis cimport Basis
from ..rows.columns cimport Columns
from ..solve.estimate cimport Estimate
from ..solve.ladder cimport Goal, Method, default_goal
from ..solve.rule cimport Policy
from ..solve.report cimport Report
from ..solve.solution cimport Solution
from ..solve.solver cimport Observations, solve_rows

cnp.import_array()

cdef Basis NO_INTERCEPT = Basis(False)

PROMISED_CONDITION = 1e10  # up to which coefficients have 13 digits
EXACT = 1e-13  # of a column: a factor that has dropped no more than this still stands for it


cdef bint small_spectrum(Solution solution, double* values) noexcept:
    """The singular values as roots of the eigenvalues of RᵀR, in half the time of LAPACK's SVD.
    Squaring costs a factor κ in accuracy, so this gives up unless κ < 16."""
    cdef const Factor* factor = &solution.estimate.factor
    cdef Py_ssize_t i, j, c, n = factor.p
    cdef double[SMALL_SPECTRUM][SMALL_SPECTRUM] a
    cdef double[SMALL_SPECTRUM] diagonal, beside, v, w
    cdef double length, tau, correction
    cdef const double* row
    if n > SMALL_SPECTRUM or factor.extended:
        return False
    memset(a, 0, n * sizeof(a[0]))
    for c in range(n):
        if solution.design.scale[c] != 1:
            return False
        row = left_row(factor, c).hi
        for i in range(c, n):
            for j in range(c, n):
                a[i][j] += row[i] * row[j]
    for c in range(n - 1, 0, -1):  # a ← HaH with H = I − τvvᵀ clears row c left of a[c][c − 1]
        length = 0
        for j in range(c):
            v[j], w[j] = a[c][j], 0
            length += v[j] * v[j]
        length = copysign(sqrt(length), v[c - 1])
        diagonal[c], beside[c - 1] = a[c][c], length
        if c == 1 or fabs(length) < 1e-20 * a[c][c]:
            continue
        v[c - 1] += length
        tau, correction = 1 / (length * v[c - 1]), 0
        for i in range(c):
            for j in range(c):
                w[j] += tau * v[i] * a[i][j]
        for j in range(c):
            correction += w[j] * v[j]
        for j in range(c):
            w[j] -= correction * (tau / 2) * v[j]
        for i in range(c):
            for j in range(c):
                a[i][j] -= v[i] * w[j] + w[i] * v[j]
    diagonal[0] = a[0][0]
    if not tridiagonal_eigenvalues(diagonal, beside, n) or 256 * diagonal[0] < diagonal[n - 1]:
        return False
    for j in range(n):
        values[j] = sqrt(diagonal[n - 1 - j])
    return True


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
    cdef cnp.ndarray x = blank(p, -1 if rows.targets.flat else k), rss = blank(k), values = blank(p)
    solution.write_report(Report(cells(x), NULL, cells(rss), NULL, k, 1))
    if not small_spectrum(solution, cells(values)):
        values = solution.spectrum(True)
    cdef const double* s = <const double*>values.data
    return rows, solution, x, rss, values, s[max(solution.estimate.factor.rank, 1) - 1] / s[0]


cpdef double condition_bound(Solution solution, bint centred) noexcept:
    """An upper bound on the κ of the kept columns at unit length, within a factor of the rank."""
    cdef const Estimate* estimate = &solution.estimate
    cdef const double* lengths = estimate.lengths if estimate.factor.extended else estimate.norms
    cdef double trace = 0
    cdef Py_ssize_t j
    for j in range(solution.design.p):
        trace += estimate.variances[j] * (lengths[j] if centred else estimate.sizes[j]) ** 2
    return sqrt(estimate.factor.rank * trace)


def needs_no_comparison(
    Solution solution not None, cnp.ndarray coef not None, double cutoff, double epsilon
):
    """Whether the contract is sure to prefer this solution, in coefficients of this epsilon, to an
    SVD with this cutoff. Its aliases must be exact and under the cutoff, and what it adds to the
    SVD's answer must gain a thousand times the rounding that it brings."""
    cdef const Estimate* estimate = &solution.estimate
    cdef const double* remainders = estimate.factor.remainders
    cdef double largest = 0, dropped = 0
    cdef Py_ssize_t j
    if solution.deficient:
        for j in range(solution.design.first_raw, solution.design.p):
            largest = max(largest, estimate.norms[j] / solution.design.scale[j])
            if not estimate.factor.kept[j]:
                if remainders[j] > EXACT * estimate.norms[j]:
                    return False
                dropped = hypot(dropped, remainders[j] / solution.design.scale[j])
        if dropped > (cutoff - 4 * DBL_EPSILON) * largest:
            return False
    return (
        condition_bound(solution, True) <= PROMISED_CONDITION
        and condition_bound(solution, False) * epsilon < 1e-3
        and is_finite(doubles(coef)) and not solution.suspects
    )


cpdef double imbalance(cnp.ndarray a) except -1:
    """How many times further apart than 16 the peaks of the non-zero columns are; at least 1."""
    cdef cnp.ndarray values = doubles(abs(a) if cnp.PyArray_ISCOMPLEX(a) else a)
    cdef Py_ssize_t i, j, n = values.shape[1]
    cdef cnp.ndarray peaks = zeros(n)
    cdef double peak, low = INFINITY, high = 0
    for i in range(values.shape[0]):
        for j in range(n):
            cells(peaks)[j] = max(cells(peaks)[j], fabs(cells(values)[i * n + j]))
    for peak in cells(peaks)[:n]:
        if peak:
            low, high = min(low, peak), max(high, peak)
    return max(high / low / 16, 1)


def stands_alone(
    cnp.ndarray a not None, Py_ssize_t n_free, Py_ssize_t rank, cnp.ndarray singular not None,
    double epsilon,
):
    """Whether the rank rule could do no better than the original's answer, so that a problem which
    is not yet on the ladder need not go there. Scaling cannot help columns of one size, nor others
    whose dropped part is negligible beside the smallest."""
    if not rank or epsilon > DBL_EPSILON:
        return not rank
    cdef const double* s = cells(singular)
    cdef double last = s[rank - 1] / s[0]
    cdef double dropped = s[rank] / s[0] if rank < singular.shape[0] else 0
    cdef double promised = 0.01 / PROMISED_CONDITION  # scaling changes κ by less than this margin
    cdef bint is_wide = n_free < a.shape[1], is_mild = last > 0.01  # so that 13 digits are left
    if dropped > promised or not (is_wide or is_mild or last <= promised):
        return False
    cdef double gain = imbalance(a)
    if gain == 1:
        return True
    is_negligible = max(dropped, DBL_EPSILON) * gain <= promised
    return is_negligible and is_mild and (is_wide or cnp.PyArray_ISCOMPLEX(a))


def solve_by_svd(cnp.ndarray a not None, cnp.ndarray b not None, double rcond):
    """LAPACK's gelsd on non-empty arrays: (x, rss, rank, singular values), or None if a cell is
    not finite. The RSS is meaningful only at full column rank."""
    cdef bint is_complex = cnp.PyArray_ISCOMPLEX(a) or cnp.PyArray_ISCOMPLEX(b)
    cdef int rank, number = cnp.NPY_CDOUBLE if is_complex else cnp.NPY_DOUBLE
    cdef int flags = cnp.NPY_ARRAY_FARRAY | cnp.NPY_ARRAY_FORCECAST
    cdef Py_ssize_t i, t, m = a.shape[0], n = a.shape[1], width = 2 if is_complex else 1
    cdef cnp.npy_intp[2] shape = [max(m, n), b.shape[1] if b.ndim == 2 else 1]
    if max(m * n, shape[0] * shape[1]) >= 2**31 - 1:
        raise ValueError("a wide or complex problem is limited to 2³¹ cells by LAPACK")
    a = cnp.PyArray_FROM_OTF(a, number, flags | cnp.NPY_ARRAY_ENSURECOPY)
    b = cnp.PyArray_FROM_OTF(b, number, flags)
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
