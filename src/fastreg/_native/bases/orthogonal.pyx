"""Fitting a recurrence to the rows, so that its polynomials are orthogonal over them."""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, sqrt

from ..base cimport dd, dd_add, dd_div, dd_mul, dd_of, dd_sub
from ..layout cimport Factor, Term, entry_of, left_row
from ..solve.solution cimport Solution

cnp.import_array()


def orthogonalised(Solution solution not None):
    """The recurrence of the polynomials that are orthonormal over the solved rows, as far as the
    factor reaches. Later terms stay as they are.

    If tQ = QH and Q = PR, then P's Jacobi matrix is RHR⁻¹ (Golub and Welsch, 1969).
    """
    cdef cnp.ndarray terms = solution.basis.terms.copy()
    cdef Term* table = <Term*>terms.data
    cdef const Factor* factor = &solution.estimate.factor
    cdef Py_ssize_t k
    cdef dd pivot, lean, beta, last_lean = dd_of(0), last_beta = dd_of(0)
    for k in range(terms.shape[0]):
        if not factor.kept[k + 1]:
            break
        pivot = dd_mul(entry_of(factor, k, k), table[k].gain)
        lean = dd_div(entry_of(factor, k, k + 1), pivot)
        beta = dd_div(entry_of(factor, k + 1, k + 1), pivot)
        table[k].centre = dd_add(table[k].centre, dd_sub(lean, last_lean))
        table[k].beta, table[k].gain = last_beta, dd_div(dd_of(1), beta)
        last_lean, last_beta = lean, beta
    return terms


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
    cdef Py_ssize_t i, j, k
    cdef double product, worst, defect = 0, total_weight = left_row(factor, 0).hi[0] ** 2
    for j in range(factor.p):
        worst = defect
        for i in range(j + 1):
            product = 0
            for k in range(i + 1):
                product += left_row(factor, k).hi[i] * left_row(factor, k).hi[j]
            worst = max(worst, fabs(product / total_weight - (i == j)))
        if not worst <= tolerance:
            return j - 1, defect
        defect = worst
    return factor.p - 1, defect
