"""A basis: the inputs themselves, or a table of terms, and the way back to the user's terms."""

import numpy as np

from libc.float cimport DBL_EPSILON
from libc.math cimport NAN, fabs, ilogb, ldexp, sqrt
from libc.string cimport memset

from ..base.arena cimport Arena, padded, take, take_planes
from ..base.doubledouble cimport dd, dd_add, dd_mul, dd_of, dd_sub, get, offset, put
from ..base.pool cimport Watch, begin_watch, interrupted, propagate
from ..layout.design cimport COLUMN_LIMIT
from ..layout.terms cimport Operation, Term
from ..solve.estimate cimport Report, negligible, report_linear, residual_deviation
from .driver cimport allocate

cnp.import_array()

MAX_COLUMNS = COLUMN_LIMIT

TERM = np.dtype([
    ("centre", "f8", 2), ("drag", "f8", 2), ("gain", "f8", 2), ("noise", "f8"),
    ("operation", "i4"), ("input", "i4"), ("parent", "i4"), ("grandparent", "i4"),
])
RECUR, HINGE, STEP = Operation.RECUR, Operation.HINGE, Operation.STEP


cdef class Basis:
    """With `plain_powers`, a table's coefficients are reported for monomials and hinges of the
    user's own inputs; otherwise for the terms as they stand."""

    def __cinit__(
        self, bint intercept, cnp.ndarray terms=None, cnp.ndarray input_scale=None,
        cnp.ndarray input_shift=None, bint delicate=False, bint plain_powers=True,
    ):
        cdef const Term* table
        cdef Py_ssize_t column, degree = 0
        self.intercept, self.terms, self.delicate = intercept, terms, delicate
        self.input_scale = input_scale
        self.input_shift = input_shift
        self.plain_powers = plain_powers
        if terms is None:
            return
        table, column = <const Term*>terms.data, terms.shape[0]
        self.nested = column and table[column - 1].parent == column - 1 and len(input_scale) == 1
        if not delicate:
            while column:
                column, degree = table[column - 1].parent, degree + 1
            # One rounding of t, times the root-mean-square slope of a Legendre polynomial.
            self.term_error = 3e-17 * degree * sqrt(degree)

    cdef int describe(self, Design* design) except -1:
        """Complete a design whose rows are set, but for its shift and scale."""
        design.intercept, design.delicate, design.term_error = (
            self.intercept, self.delicate, self.term_error
        )
        design.terms, design.p = NULL, self.intercept + design.inputs.n_columns
        design.nested = self.nested
        if self.terms is not None:
            design.terms = <const Term*>self.terms.data
            design.p = self.intercept + self.terms.shape[0]
            design.input_scale = <const double*>self.input_scale.data
            design.input_shift = <const double*>self.input_shift.data
        elif design.inputs.n_columns > MAX_COLUMNS:
            raise ValueError(
                f"X has {design.inputs.n_columns:,} columns, over the limit of {MAX_COLUMNS:,}; "
                "if its rows and columns are swapped, transpose it"
            )
        design.q = design.p + design.targets.n_columns
        return 0

    cdef int expand(self, Planes matrix, int* exponents) except -1:
        """Write each column of the table, the constant first, as a row of coefficients of the
        user's terms. Those of term i are to be multiplied by 2^exponents[i]."""
        cdef const Term* table = <const Term*>self.terms.data
        cdef const double* scale = <const double*>self.input_scale.data
        cdef const double* shift = <const double*>self.input_shift.data
        cdef Py_ssize_t i, j, n = self.terms.shape[0] + 1, n_inputs = self.input_scale.shape[0]
        cdef const Term* term
        cdef Planes row, parent, grandparent
        cdef dd centre
        memset(matrix.hi, 0, n * n * sizeof(double))
        memset(matrix.lo, 0, n * n * sizeof(double))
        # product[i, v] is the monomial i times input v, if the table goes that far.
        cdef cnp.npy_intp size = n * n_inputs
        cdef cnp.ndarray products = cnp.PyArray_ZEROS(1, &size, cnp.NPY_INT, 0)
        cdef int* product = <int*>products.data
        if self.plain_powers:
            link_monomials(table, n, n_inputs, product)
        matrix.hi[0], exponents[0] = 1, 0
        for j in range(1, n):
            term, row = &table[j - 1], offset(matrix, j * n)
            exponents[j] = 0
            if self.plain_powers and term.operation != Operation.STEP:
                exponents[j] = exponents[term.parent] + ilogb(scale[term.input])
            if not self.plain_powers or term.operation != Operation.RECUR:
                row.hi[j] = 1
                continue
            parent, grandparent = offset(matrix, term.parent * n), offset(
                matrix, term.grandparent * n
            )
            centre = dd_add(term.centre, dd_of(shift[term.input]))
            for i in range(term.parent + 1):
                if parent.hi[i]:
                    put(row, product[i * n_inputs + term.input], get(parent, i))
            for i in range(j + 1):
                if row.hi[i] or parent.hi[i] or grandparent.hi[i]:
                    put(row, i, dd_mul(term.gain, dd_sub(
                        dd_sub(get(row, i), dd_mul(centre, get(parent, i))),
                        dd_mul(term.drag, get(grandparent, i)),
                    )))
        return 0

    def expansion(self, bint with_constant=False):
        """T and e such that the user's coefficients are 2^e · (T @ those of the table).
        `with_constant` gives the constant a row even if it is not a term."""
        cdef Py_ssize_t n = self.terms.shape[0] + 1, first = not self.intercept
        cdef cnp.ndarray planes = np.empty((2, n, n)), exponents = np.empty(n, np.intc)
        cdef double* hi = <double*>planes.data
        self.expand(Planes(hi, hi + n * n), <int*>exponents.data)
        return planes[0, first:, first * (not with_constant):].T, exponents[first:]

    cdef int report(
        self, const Estimate* estimate, const Design* design, double* coef, double* stderr
    ) except -1:
        """Write (p, k) coefficients and standard errors of the user's terms."""
        if self.terms is None:
            report_linear(
                estimate, design, Report(coef, stderr, NULL, NULL, design.q - design.p, 1)
            )
            return 0
        cdef Py_ssize_t i, j, n = self.terms.shape[0] + 1, first = not self.intercept
        cdef Py_ssize_t k = design.q - design.p
        cdef Arena arena = Arena(NULL, 2 * padded(n * n) + 4 * padded(n))
        _memory = allocate(&arena)
        cdef Planes matrix = take_planes(&arena, n * n), row = take_planes(&arena, n)
        cdef int* exponents = <int*>take(&arena, n)
        cdef double* reaches = take(&arena, n)
        cdef Watch watch
        begin_watch(&watch, True)
        bound_terms(design, n, self.plain_powers, reaches)
        self.expand(matrix, exponents)
        for i in range(design.p):
            for j in range(design.p):
                put(row, j, get(matrix, (j + first) * n + i + first))
            report_term(
                estimate, design, i, row, exponents[i + first], reaches[i + first],
                coef + i * k, stderr + i * k,
            )
            if interrupted(&watch, 0, 4.0 * n * n):
                break
        return propagate(&watch)


cdef void link_monomials(
    const Term* table, Py_ssize_t n, Py_ssize_t n_inputs, int* product
) noexcept nogil:
    """Each term is its parent times its last input; other products follow by commuting."""
    cdef Py_ssize_t i, v, other
    cdef const Term* term
    for i in range(1, n):
        if table[i - 1].operation == Operation.RECUR:
            product[table[i - 1].parent * n_inputs + table[i - 1].input] = i
    for i in range(1, n):
        term = &table[i - 1]
        for v in range(term.input):
            other = product[term.parent * n_inputs + v]
            product[i * n_inputs + v] = product[other * n_inputs + term.input] if other else 0


cdef void bound_terms(
    const Design* design, Py_ssize_t n, bint plain_powers, double* reaches
) noexcept nogil:
    """About the largest value of each of the user's terms, for the scaled inputs."""
    cdef Py_ssize_t j
    cdef const Term* term
    reaches[0] = 1
    for j in range(1, n):
        term, reaches[j] = &design.terms[j - 1], 1
        if plain_powers and term.operation == Operation.RECUR:
            reaches[j] = reaches[term.parent] * (1 + fabs(design.input_shift[term.input]))


cdef void report_term(
    const Estimate* estimate, const Design* design, Py_ssize_t i, Planes row, int exponent,
    double reach, double* coef, double* stderr,
) noexcept nogil:
    """The user's term i is row · w, with variance σ²‖R⁻ᵀ row‖². The row starts at entry i.
    A coefficient is 0 if it is within the arithmetic's noise, and the fit does not need it."""
    cdef Py_ssize_t t, r, j, p = design.p
    cdef const double* inverse
    cdef double entry, largest = 0, variance = 0, noise, rounding
    cdef int power
    cdef dd value, w
    for j in range(i, p):
        largest = max(largest, fabs(row.hi[j]))
    for r in range(i, p):
        if estimate.factor.kept[r]:
            inverse = estimate.factor.rows.hi + r * estimate.factor.pitch + estimate.factor.inverse
            entry = 0
            for j in range(i, r + 1):
                entry += inverse[j] * row.hi[j]
            variance += (entry / largest) ** 2
    for t in range(design.q - p):
        value = dd_of(design.shift[p + t] if i == 0 else 0)
        noise, rounding = negligible(estimate, t), 0
        for j in range(i, p):
            w = get(estimate.coef.values, t * estimate.coef.pitch + j)
            if fabs(w.hi) * estimate.norms[j] > noise:  # far-off x would magnify the others' noise
                value = dd_add(value, dd_mul(get(row, j), w))
                rounding += noise * fabs(row.hi[j]) / estimate.norms[j]
        rounding = min(rounding, DBL_EPSILON * estimate.sizes[p + t] / (reach * estimate.norms[0]))
        power = exponent - ilogb(design.scale[p + t])
        coef[t] = 0 if fabs(value.hi) <= rounding else ldexp(value.hi, power)
        stderr[t] = NAN
        if estimate.factor.kept[i]:
            stderr[t] = ldexp(residual_deviation(estimate, t) * sqrt(variance) * largest, power)


LINEAR = (Basis(False), Basis(True))  # indexed by `intercept`
