"""The arrays of many fits, and how a solution of the ladder's goes into them."""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN

from ..base.arrays cimport all_finite
from ..layout cimport curve_size, n_terms
from ..solve.evidence cimport has_tiny_column, is_suspect
from ..solve.report cimport Report, explained, r_squared, report_targets

cnp.import_array()


cdef Model model_of(Py_ssize_t n_inputs, bint intercept, degree, bint decays) except *:
    cdef bint powers = degree not in (None, 1)
    return Model(2 + (degree if powers else n_inputs), intercept, powers, decays)


cdef inline void* data(dict arrays, str name) except? NULL:
    return (<cnp.ndarray?>arrays[name]).data if arrays.get(name) is not None else NULL


cdef Results results_in(dict arrays) except *:
    return Results(
        <double*>data(arrays, "coef"), <double*>data(arrays, "stderr"),
        <double*>data(arrays, "rss"), <double*>data(arrays, "r2"),
        <double*>data(arrays, "intercept_low"), <Py_ssize_t*>data(arrays, "n_obs"),
        <Py_ssize_t*>data(arrays, "rank"), <double*>data(arrays, "df"),
        <double*>data(arrays, "curves"), <char*>data(arrays, "suspects"), False,
    )


cdef class Outputs:
    """Room for n fits of one model. `solve_curve(rows)` returns a polynomial's solution, and
    `name_fit(i)`, unless it is None, says how a message refers to a fit."""

    def __cinit__(
        self, Py_ssize_t n_fits, Py_ssize_t n_inputs, bint intercept, degree, bint decays,
        bint keeps_aliased, solve_curve, name_fit,
    ):
        self.n_fits, self.model = n_fits, model_of(n_inputs, intercept, degree, decays)
        self.solve_curve, self.name_fit = solve_curve, name_fit
        cdef Py_ssize_t p = n_terms(self.model)
        self.arrays = {
            "coef": np.empty((n_fits, p)), "stderr": np.empty((n_fits, p)),
            "rss": np.empty(n_fits), "r2": np.empty(n_fits), "intercept_low": np.empty(n_fits),
            "n_obs": np.empty(n_fits, np.intp), "rank": np.empty(n_fits, np.intp),
            "df": np.empty(n_fits) if decays else None,
            "curves": np.empty((n_fits, curve_size(self.model))) if self.model.powers else None,
            "suspects": np.zeros(p, bool),
        }
        self.results = results_in(self.arrays)
        self.results.keeps_aliased = keeps_aliased

    cdef void leave_all(self, Py_ssize_t rank) noexcept:
        for i in range(self.n_fits):
            leave_blank(&self.results, self.model, i, 0, rank)

    cdef int blame(self, Py_ssize_t i, error) except -1:
        if self.name_fit is None:
            raise error
        raise ValueError(f"in fit {self.name_fit(i)}, {error}") from None


cdef inline void make_blank(double* array, Py_ssize_t i, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width if array else 0):
        array[i * width + j] = NAN


cdef void leave_blank(
    const Results* results, Model model, Py_ssize_t i, Py_ssize_t n_obs, Py_ssize_t rank
) noexcept nogil:
    make_blank(results.coef, i, n_terms(model))
    make_blank(results.errors, i, n_terms(model))
    make_blank(results.curves, i, curve_size(model))
    make_blank(results.df, i, 1)
    results.rss[i] = results.r2[i] = results.intercept_low[i] = NAN
    results.n_obs[i], results.rank[i] = n_obs, rank


cdef void record(
    const Results* results, Model model, Py_ssize_t i, const Estimate* estimate,
    const Design* design, const Expansion* expansion, Py_ssize_t first, Py_ssize_t stop,
) noexcept nogil:
    """Store each target t from `first` to `stop` as fit i + t."""
    cdef Py_ssize_t t, j, p = design.p, n_obs = estimate.tally.n_obs, rank = estimate.factor.rank
    cdef double gain
    if rank < p and not results.keeps_aliased:
        for t in range(first, stop):
            leave_blank(results, model, i + t, n_obs, rank)
        return
    cdef Report out = Report(
        results.coef + i * p, results.errors + i * p, results.rss + i, results.intercept_low + i,
        1, p,
    )
    report_targets(estimate, design, expansion, &out, first, stop, NULL)
    for j in range(p if has_tiny_column(estimate, design) else 0):
        if is_suspect(estimate, design, j):
            results.suspects[j] = True
    for t in range(first, stop):
        gain = explained(estimate, t)
        results.r2[i + t] = r_squared(gain, gain + estimate.rss[t])
        results.n_obs[i + t], results.rank[i + t] = n_obs, rank
        if not all_finite(results.coef + (i + t) * p, p):
            leave_blank(results, model, i + t, n_obs, 0)
