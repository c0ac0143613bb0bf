"""Tables of terms on a mapped interval: products of Legendre polynomials, hinges and B-splines."""

cimport numpy as cnp
from cpython.ref cimport Py_INCREF
from libc.math cimport fabs, sqrt

from ..base cimport dd, dd_of, two_sum
from ..base.arrays cimport cells, doubles, zeros
from ..layout cimport SPLINE_DEGREE_LIMIT, Term, TermKind
from ..rows.basis cimport Basis
from ..rows.domain cimport Domain

from ..rows.basis import TERM

cnp.import_array()

MAX_SPLINE_DEGREE = SPLINE_DEGREE_LIMIT
STEP_TERM = <int>TermKind.STEP


cdef extern from "numpy/arrayobject.h":
    object PyArray_Empty(int n_dimensions, cnp.npy_intp* shape, cnp.dtype dtype, int fortran)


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
                    cells(domain.noise)[v] * gain, TermKind.RECUR, v, parent,
                    table[parent - 1].parent if k else 0,
                )
                j += 1
        first, stop = stop, j + 1
    return Basis.__new__(Basis, intercept, terms, domain.scale, domain.shift, False, plain_powers)


cdef cnp.ndarray empty_terms(cnp.npy_intp n):
    cdef cnp.dtype dtype = TERM
    Py_INCREF(dtype)  # the call steals a reference
    return PyArray_Empty(1, &n, dtype, 0)


cdef inline double exact_shift(double middle) noexcept:
    """Knots need an exact t. A shift is exact if it is large beside the radius (Sterbenz's lemma),
    and otherwise is not needed."""
    return middle if fabs(middle) >= 4 else 0


def hinges(
    Domain domain not None, double origin, cnp.ndarray offsets not None, bint with_steps,
    bint steps_last=False,
):
    """1, x and (x − t)₊ for each knot t = origin + offset; `with_steps`, then each one's step.
    The other inputs are linear terms, which come last unless the steps do."""
    offsets = doubles(offsets)
    cdef Py_ssize_t j, v, k = offsets.shape[0], n = domain.scale.shape[0], n_steps = k * with_steps
    cdef Py_ssize_t first_step = k + (n if steps_last else 1)
    cdef Py_ssize_t before_others = k if steps_last else k + n_steps
    cdef cnp.ndarray terms = empty_terms(n + k + n_steps), shift = zeros(n)
    cdef Term* table = <Term*>terms.data
    cdef double middle, scale = cells(domain.scale)[0]
    for v in range(n):
        middle = cells(domain.shift)[v]
        cells(shift)[v] = exact_shift(middle)
        table[before_others + v if v else 0] = Term(
            dd_of(middle - cells(shift)[v]), dd_of(0), dd_of(1), cells(domain.noise)[v],
            TermKind.RECUR, v, 0, 0,
        )
    for j in range(k + n_steps):
        table[1 + j if j < k else first_step + j - k] = Term(
            two_sum(origin * scale - cells(shift)[0], cells(offsets)[j % k] * scale), dd_of(0),
            dd_of(1), 0, TermKind.HINGE if j < k else TermKind.STEP, 0, 0, 0,
        )
    return Basis(True, terms, domain.scale, shift)


def bsplines(Domain domain not None, cnp.ndarray knots not None, Py_ssize_t degree):
    """The B-splines on all these knots, whose high and low words have shape (2, n). Each end of
    the domain is there degree + 1 times."""
    knots = doubles(knots)
    cdef Py_ssize_t j, n = knots.shape[1], p = n - degree - 1
    cdef cnp.ndarray terms = empty_terms(p), shift = zeros(1)
    cdef Term* table = <Term*>terms.data
    cdef double scale = cells(domain.scale)[0], exact = exact_shift(cells(domain.shift)[0])
    cdef dd knot
    cells(shift)[0] = exact
    for j in range(n):
        knot = two_sum(cells(knots)[j] * scale - exact, cells(knots)[n + j] * scale)
        if j < p:
            table[j] = Term(knot, knot, dd_of(1), 0, TermKind.BSPLINE, 0, 0, degree)
        if j > degree:
            table[j - degree - 1].beta = knot
    return Basis(False, terms, domain.scale, shift, False, False)
