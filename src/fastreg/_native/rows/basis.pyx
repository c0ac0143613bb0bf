"""A basis: any constant, a table of terms derived from the first inputs, then the other inputs."""

import numpy as np

from libc.math cimport fabs, ilogb, sqrt

from ..base cimport dd, dd_add, dd_mul, dd_of, dd_sub, get, offset, put
from ..base.arrays cimport cells, copy_of, zeros
from ..layout cimport COLUMN_LIMIT, Term, TermKind

cnp.import_array()

MAX_COLUMNS = COLUMN_LIMIT

TERM = np.dtype([
    ("centre", "f8", 2), ("beta", "f8", 2), ("gain", "f8", 2), ("noise", "f8"),
    ("kind", "i4"), ("input", "i4"), ("parent", "i4"), ("grandparent", "i4"),
])

cdef double ONE = 1, ZERO = 0
cdef int NO_EXPONENT = 0


cdef Expansion constant_alone() noexcept nogil:
    return Expansion(Planes(&ONE, &ZERO), &NO_EXPONENT, &ONE, 1)


cdef class Basis:
    """The first len(input_scale) inputs are mapped, and feed the table. With `plain_powers`, its
    coefficients are reported for monomials of the user's own inputs, and otherwise as they stand.
    `needs_extended` says that its terms lose digits in float64."""

    def __cinit__(
        self, bint intercept, cnp.ndarray terms not None=np.empty(0, TERM),
        cnp.ndarray input_scale not None=np.empty(0), cnp.ndarray input_shift not None=np.empty(0),
        bint needs_extended=False, bint plain_powers=True,
    ):
        cdef const Term* table = <const Term*>terms.data
        cdef Py_ssize_t column = terms.shape[0], degree = 0
        self.intercept, self.terms, self.needs_extended = intercept, terms, needs_extended
        self.input_scale, self.input_shift = input_scale, input_shift
        self.plain_powers = plain_powers
        self.is_chain = (
            column and table[column - 1].kind == TermKind.RECUR
            and table[column - 1].parent == column - 1
        )
        while column and not needs_extended:
            column, degree = table[column - 1].parent, degree + 1
        # One rounding of t, times the root-mean-square slope of a Legendre polynomial.
        self.term_error = 3e-17 * degree * sqrt(degree)

    @property
    def sums_to_one(self):
        """Whether the constant is the sum of the terms, and no term itself."""
        return self.terms.shape[0] > 0 and (<const Term*>self.terms.data).kind == TermKind.BSPLINE

    def with_terms(self, terms, needs_extended):
        return Basis(
            self.intercept, terms, self.input_scale, self.input_shift, needs_extended,
            self.plain_powers,
        )

    def fields(self):
        """Arrays and flags, from which `of` builds it again. An empty table is left out."""
        table = {name: getattr(self, name) for name in TABLE_FIELDS}
        table["terms"] = {name: self.terms[name] for name in TERM.names}
        return {"intercept": self.intercept} | (table if len(self.input_scale) else {})

    @staticmethod
    def of(fields):
        terms = np.empty(len(fields["terms"]["parent"]) if "terms" in fields else 0, TERM)
        for name, values in fields.get("terms", {}).items():
            terms[name] = values
        return Basis(**fields | {"terms": terms})

    cdef int describe(self, Design* design, bint is_limited=True) except -1:
        """Complete a design whose rows are set, but for its shift and scale. Only one that
        will be factored need be limited in width."""
        design.intercept, design.needs_extended = self.intercept, self.needs_extended
        design.terms, design.term_error = <const Term*>self.terms.data, self.term_error
        design.input_scale, design.input_shift = cells(self.input_scale), cells(self.input_shift)
        design.n_mapped = self.input_scale.shape[0]
        design.first_raw = self.intercept + self.terms.shape[0]
        design.nested = self.is_chain and design.inputs.n_columns == 1
        design.p = design.first_raw + design.inputs.n_columns - design.n_mapped
        design.q = design.p + design.targets.n_columns
        if design.p < design.first_raw:
            raise ValueError(f"the basis needs {design.n_mapped} variables, and X has fewer")
        if design.p - design.first_raw > COLUMN_LIMIT and design.targets.n_columns and is_limited:
            raise ValueError(
                f"X has {design.inputs.n_columns:,} columns, over the limit of {MAX_COLUMNS:,}; "
                "if its rows and columns are swapped, transpose it"
            )
        return 0

    cdef object expand(self, Expansion* expansion):
        """Fill in the expansion, and return the owner of its memory."""
        cdef Py_ssize_t j, n = self.terms.shape[0] + 1, n_inputs = self.input_scale.shape[0]
        expansion[0] = constant_alone()
        if n == 1:
            return None
        cdef cnp.ndarray memory = zeros(2 * n * n + (2 + n_inputs) * n)
        cdef double* exponents = cells(memory) + 2 * n * n
        expansion[0] = Expansion(
            Planes(cells(memory), cells(memory) + n * n), <int*>exponents, exponents + n, n
        )
        cdef int* product = <int*>(exponents + 2 * n)  # [i, v] is monomial i times input v
        cdef const Term* term
        cdef double shift
        if self.plain_powers:
            link_monomials(<const Term*>self.terms.data, n, n_inputs, product)
        expansion.rows.hi[0] = expansion.reaches[0] = 1
        for j in range(1, n):
            term, expansion.reaches[j] = <const Term*>self.terms.data + j - 1, 1
            if self.plain_powers and term.kind < TermKind.STEP:
                expansion.exponents[j] = (
                    expansion.exponents[term.parent] + ilogb(cells(self.input_scale)[term.input])
                )
            if self.plain_powers and term.kind == TermKind.RECUR:
                shift = cells(self.input_shift)[term.input]
                expansion.reaches[j] = expansion.reaches[term.parent] * (1 + fabs(shift))
                expand_term(expansion.rows, n, j, term, shift, product + term.input, n_inputs)
            else:
                expansion.rows.hi[j * n + j] = 1
        transpose(expansion.rows, n)
        return memory

    def expansion(self):
        """The expansion's rows, with a column for each term of the table."""
        cdef Expansion expansion
        _memory = self.expand(&expansion)
        rows = copy_of(expansion.rows.hi, expansion.n * expansion.n).reshape(expansion.n, -1)
        return rows[:, 1 - self.intercept:]


cdef void link_monomials(
    const Term* table, Py_ssize_t n, Py_ssize_t n_inputs, int* product
) noexcept nogil:
    """Each term is its parent times its last input; other products follow by commuting."""
    cdef Py_ssize_t i, v, other
    cdef const Term* term
    for i in range(1, n):
        if table[i - 1].kind == TermKind.RECUR:
            product[table[i - 1].parent * n_inputs + table[i - 1].input] = i
    for i in range(1, n):
        term = &table[i - 1]
        for v in range(term.input):
            other = product[term.parent * n_inputs + v]
            product[i * n_inputs + v] = product[other * n_inputs + term.input] if other else 0


cdef void expand_term(
    Planes matrix, Py_ssize_t n, Py_ssize_t j, const Term* term, double shift, const int* product,
    Py_ssize_t stride,
) noexcept nogil:
    """Run the recurrence on rows of the monomials' coefficients, to make row j."""
    cdef Planes row = offset(matrix, j * n), parent = offset(matrix, term.parent * n)
    cdef Planes grandparent = offset(matrix, term.grandparent * n)
    cdef dd centre = dd_add(term.centre, dd_of(shift))
    cdef Py_ssize_t i
    for i in range(term.parent + 1):
        if parent.hi[i]:
            put(row, product[i * stride], get(parent, i))
    for i in range(j + 1):
        if row.hi[i] or parent.hi[i] or grandparent.hi[i]:
            put(row, i, dd_mul(term.gain, dd_sub(
                dd_sub(get(row, i), dd_mul(centre, get(parent, i))),
                dd_mul(term.beta, get(grandparent, i)),
            )))


cdef void transpose(Planes lower, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(n):
        for j in range(i):
            put(lower, j * n + i, get(lower, i * n + j))
            put(lower, i * n + j, dd_of(0))


TABLE_FIELDS = ("input_scale", "input_shift", "needs_extended", "plain_powers")
LINEAR = (Basis(False), Basis(True))  # indexed by `intercept`
