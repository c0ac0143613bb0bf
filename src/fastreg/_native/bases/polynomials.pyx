"""Tables of polynomial terms, built from three-term recurrences on a mapped interval."""

cimport numpy as cnp
from cpython.ref cimport Py_INCREF
from libc.math cimport INFINITY, fabs, sqrt

from ..base.doubledouble cimport dd, dd_add, dd_div, dd_mul, dd_of, dd_sub, get
from ..layout.factor cimport Factor
from ..layout.terms cimport Operation, Term
from ..rows.basis cimport Basis
from ..rows.columns cimport Columns, Rows
from ..rows.passes cimport unit_scale
from ..solve.estimate cimport Estimate
from ..solve.solver cimport Solution

from ..apply.rowwise import survey
from ..rows.basis import TERM

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    object PyArray_Empty(int n_dimensions, cnp.npy_intp* shape, cnp.dtype dtype, int fortran)


cdef inline double* cells(cnp.ndarray array) noexcept:
    return <double*>array.data


cdef inline cnp.ndarray zeros(cnp.npy_intp n):
    return cnp.PyArray_ZEROS(1, &n, cnp.NPY_DOUBLE, 0)


cdef class Domain:
    """Maps each input onto t = scale · x − shift, which spans centre ± radius inside (−1, 1)."""

    cdef readonly cnp.ndarray low, high, scale, shift, centre, radius, noise
    cdef readonly Py_ssize_t n_obs
    cdef double origin, below, above

    def __cinit__(self, cnp.npy_intp n):
        self.low, self.high, self.scale, self.shift = zeros(n), zeros(n), zeros(n), zeros(n)
        self.centre, self.radius, self.noise = zeros(n), zeros(n), zeros(n)

    def ends_from(self, double origin):
        """The ends of the last input, less this origin, to full precision."""
        return (self.origin - origin) + self.below, (self.origin - origin) + self.above

    cdef void cover(
        self, Py_ssize_t v, double origin, double low, double high, double epsilon
    ) noexcept:
        """Input v runs from origin + low to origin + high."""
        cdef double middle = origin + (low / 2 + high / 2), radius = high / 2 - low / 2
        cdef double noise = epsilon * (fabs(middle) + radius)
        cdef bint constant = radius <= 3 * noise
        if constant:
            radius = fabs(middle) or 1
        cdef double scale = unit_scale(radius)
        self.origin, self.below, self.above = origin, low, high
        cells(self.low)[v], cells(self.high)[v] = origin + low, origin + high
        cells(self.scale)[v], cells(self.shift)[v] = scale, middle * scale
        cells(self.centre)[v] = ((origin - middle) + (low / 2 + high / 2)) * scale
        cells(self.radius)[v] = radius * scale
        # Rounding cannot change the rank of the powers of one input, unless it is all there is.
        cells(self.noise)[v] = noise * scale if constant or self.low.shape[0] > 1 else 0


def interval(low, high, epsilons=None):
    """The domain of inputs with known ends."""
    cdef Domain domain = Domain(len(low))
    for v in range(len(low)):
        domain.cover(v, 0, low[v], high[v], 0 if epsilons is None else epsilons[v])
    return domain


def domain_of(Rows rows not None):
    """The domain of the rows that count. Raises for a bad cell."""
    cdef Columns inputs = rows.inputs
    cdef Py_ssize_t v, n = inputs.table.n_columns
    cdef Domain domain = Domain.__new__(Domain, n)
    cdef cnp.ndarray epsilons = domain.noise  # until each is turned into its input's noise
    cdef cnp.ndarray low, high, origin = None
    domain.n_obs, low, high = survey(rows, None, False, epsilons)
    if inputs.table.wide and (high[:n] - low[:n] < 1e-9 * abs(high[:n])).any():
        origin = high.copy()  # float64 barely resolves this range, so look again from nearby
        origin[n:] = 0
        _, low, high = survey(rows, origin)
    for v in range(n):
        domain.cover(
            v, 0 if origin is None else cells(origin)[v], cells(low)[v], cells(high)[v],
            cells(epsilons)[v],
        )
    return domain


cdef inline double legendre_beta(Py_ssize_t k) noexcept:
    return k / sqrt(4.0 * k * k - 1) if k else 0


def legendre(Domain domain not None, Py_ssize_t degree, bint intercept, bint plain_powers=True):
    """Products of Legendre polynomials of unit mean square, in the order of the monomials that
    they add. Without an intercept each is a multiple of its first input, and so 0 at the origin."""
    cdef Py_ssize_t level, parent, v, k, ancestor, n = domain.scale.shape[0], first = 0, stop = 1
    cdef cnp.npy_intp j = 0, n_terms = 1
    for level in range(1, degree + 1):
        n_terms = n_terms * (n + level) // level
    n_terms -= 1
    cdef cnp.ndarray terms = empty_terms(n_terms)
    cdef Term* table = <Term*>terms.data
    cdef double centre, radius, gain
    for _ in range(degree):
        for parent in range(first, stop):
            for v in range(table[parent - 1].input if parent else 0, n):
                centre, radius = cells(domain.centre)[v], cells(domain.radius)[v]
                k, ancestor = 0, parent  # the parent's degree in this recurrence
                while ancestor and table[ancestor - 1].input == v:
                    ancestor = table[ancestor - 1].parent
                    k += intercept or ancestor != 0
                gain = 1 / (legendre_beta(k + 1) * radius)
                if not (intercept or parent):
                    centre = -cells(domain.shift)[v]
                    gain = 1 / (fabs(centre) + radius)
                table[j] = Term(
                    dd_of(centre), dd_of(legendre_beta(k) * radius), dd_of(gain),
                    cells(domain.noise)[v] * gain, Operation.RECUR, v, parent,
                    table[parent - 1].parent if k else 0,
                )
                j += 1
        first, stop = stop, j + 1
    return Basis.__new__(Basis, intercept, terms, domain.scale, domain.shift, False, plain_powers)


cdef cnp.ndarray empty_terms(cnp.npy_intp n):
    cdef cnp.dtype dtype = TERM
    Py_INCREF(dtype)  # the call steals a reference
    return PyArray_Empty(1, &n, dtype, 0)


def orthogonalised(Basis basis not None, Solution solution not None):
    """The recurrence of the polynomials that are orthonormal over the solved rows, as far as the
    factor reaches. Later terms stay as they are.

    If tQ = QH and Q = PR, then P's Jacobi matrix is RHR⁻¹ (Golub and Welsch, 1969).
    """
    cdef cnp.ndarray terms = basis.terms.copy()
    cdef Term* table = <Term*>terms.data
    cdef const Factor* factor = &solution.estimate.factor
    cdef Py_ssize_t k
    cdef dd pivot, lean, beta, last_lean = dd_of(0), last_beta = dd_of(0)
    for k in range(terms.shape[0]):
        if not factor.kept[k + 1]:
            break
        pivot = dd_mul(entry(factor, k, k), table[k].gain)
        lean = dd_div(entry(factor, k, k + 1), pivot)
        beta = dd_div(entry(factor, k + 1, k + 1), pivot)
        table[k].centre = dd_add(table[k].centre, dd_sub(lean, last_lean))
        table[k].drag, table[k].gain = last_beta, dd_div(dd_of(1), beta)
        last_lean, last_beta = lean, beta
    return terms


cdef inline dd entry(const Factor* factor, Py_ssize_t i, Py_ssize_t j) noexcept:
    i = i * factor.pitch + j
    return get(factor.rows, i) if factor.extended else dd_of(factor.rows.hi[i])


def rounding_of_powers(
    Basis basis not None, Solution solution not None, cnp.ndarray low not None,
    cnp.ndarray high not None, cnp.ndarray coef not None,
):
    """How far rounding these plain-power coefficients can move the fit, over the inputs' range:
    as a multiple of the residuals, and of y's spread. Each is the worst over the targets."""
    cdef const Term* table = <const Term*>basis.terms.data
    cdef const Estimate* estimate = &solution.estimate
    cdef Py_ssize_t t, j, v, p = solution.design.p, k = solution.design.q - p
    cdef cnp.npy_intp n = basis.terms.shape[0] + 1
    cdef cnp.ndarray totals = cnp.PyArray_EMPTY(1, &n, cnp.NPY_DOUBLE, 0)
    cdef double* total = cells(totals)  # Horner's rule on magnitudes, from each term to its parent
    cdef double move, size, over_residuals = 0, over_spread = 0
    cdef double root_weight = estimate.norms[0]
    if not basis.intercept:
        root_weight = sqrt(estimate.tally.n_obs) * (estimate.tally.largest_root or 1)
    for t in range(k):
        total[0] = 0
        for j in range(p):
            total[n - p + j] = fabs(cells(coef)[j * k + t])
        for j in range(n - 1, 0, -1):
            v = table[j - 1].input
            total[table[j - 1].parent] += total[j] * max(-cells(low)[v], cells(high)[v])
        move, size = 1e-16 * total[0] * solution.design.scale[p + t] * root_weight, (
            estimate.sizes[p + t]
        )
        if not move < INFINITY:
            return INFINITY, INFINITY
        if move:
            over_residuals = max(over_residuals, move / (sqrt(estimate.rss[t]) + 1e-12 * size))
            over_spread = max(over_spread, move / (estimate.norms[p + t] + 1e-9 * size))
    return over_residuals, over_spread


def worst_inflation(Solution solution not None):
    """Within √p of κ, for the columns of Z scaled to unit length; infinite if any is aliased."""
    cdef Py_ssize_t j
    cdef double largest = 0
    for j in range(solution.design.p):
        if not solution.estimate.factor.kept[j]:
            return INFINITY
        largest = max(largest, sqrt(solution.estimate.variances[j]) * solution.estimate.norms[j])
    return largest


def orthogonal_degree(Solution solution not None, double tolerance):
    """The highest degree up to which ZᵀZ / ΣW is within the tolerance of I, and how near it is."""
    cdef const Factor* factor = &solution.estimate.factor
    cdef const double* rows = factor.rows.hi
    cdef Py_ssize_t i, j, k
    cdef double product, worst, defect = 0
    for j in range(factor.p):
        worst = defect
        for i in range(j + 1):
            product = 0
            for k in range(i + 1):
                product += rows[k * factor.pitch + i] * rows[k * factor.pitch + j]
            worst = max(worst, fabs(product / (rows[0] * rows[0]) - (i == j)))
        if not worst <= tolerance:
            return j - 1, defect
        defect = worst
    return factor.p - 1, defect


def vandermonde_factor(Basis basis not None, Solution solution not None):
    """The R of the Vandermonde matrix with unit columns, and the lengths that they had."""
    cdef const Term* table = <const Term*>basis.terms.data
    cdef const Factor* factor = &solution.estimate.factor
    cdef cnp.npy_intp i, j, k, p = factor.p
    cdef cnp.npy_intp[2] shape = [p, p]
    cdef cnp.ndarray triangle = cnp.PyArray_ZEROS(2, shape, cnp.NPY_DOUBLE, 0)
    cdef cnp.ndarray lengths = zeros(p)
    cdef cnp.ndarray series = cnp.PyArray_ZEROS(1, &p, cnp.NPY_DOUBLE, 0)
    cdef double* power = cells(series)  # xʲ = size · Σ power[k] · Qₖ
    cdef double below, above, length, size = 1
    power[0] = 1
    for j in range(p):
        below = 0
        for k in range(j):  # x · scale · Qₖ = Qₖ₊₁ / gain + (centre + shift) · Qₖ + drag · Qₖ₋₁
            above = table[k + 1].drag.hi * power[k + 1] if k + 1 < j else 0
            power[k], below = (
                below + (table[k].centre.hi + cells(basis.input_shift)[0]) * power[k] + above,
                power[k] / table[k].gain.hi,
            )
        if j:
            power[j], size = below, size / cells(basis.input_scale)[0]
        length = 0
        for i in range(j + 1):
            for k in range(i, j + 1):
                cells(triangle)[i * p + j] += factor.rows.hi[i * factor.pitch + k] * power[k]
            length += cells(triangle)[i * p + j] ** 2
        length = sqrt(length) or 1
        size *= length
        cells(lengths)[j] = size
        for i in range(j + 1):
            cells(triangle)[i * p + j] /= length
            power[i] /= length
    return triangle, lengths
