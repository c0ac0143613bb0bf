# Fitted values and residuals of a vector of fits, in double-double, where offsets cannot cancel.

from libc.math cimport INFINITY

from ..layout cimport Model, Slab


cdef inline pair cell_at(const double* cell, Py_ssize_t to_low) noexcept nogil:
    return pair(v_load(cell), v_load(cell + to_low)) if to_low else single(v_load(cell))


cdef inline pair curve_at(const double* curve, Py_ssize_t n, pair x) noexcept nogil:
    """Horner's rule on n coefficients."""
    cdef pair t = exact_sum(v_mul(x.hi, at(curve, 0)), v_sub(v_zero(), at(curve, 1)))
    cdef pair total = single(v_zero())
    cdef Py_ssize_t k
    t = exact_sum(t.hi, v_fma(x.lo, at(curve, 0), t.lo))
    for k in range(n - 1, -1, -1):
        total = pair_add(pair_mul(total, t), pair(at(curve, 2 + k), at(curve, 2 + n + k)))
    return total


cdef bint evaluate(
    const Slab* given, Model model, const double* coef, double* out, Py_ssize_t out_step
) noexcept nogil:
    """Write a vector for each row: of residuals if the slab has targets. The coefficients are a
    curve; or the intercept, its low word and the slopes. Say whether any cell was infinite."""
    cdef Slab slab = given[0]
    cdef Py_ssize_t i, j
    cdef const double* row
    cdef pair x, total
    cdef vec peak = v_zero()
    for i in range(slab.n_rows):
        row, total = slab.inputs.cells + i * slab.inputs.row_step, pair(at(coef, 0), at(coef, 1))
        for j in range(1 if model.powers else model.n - 2):
            x = cell_at(row + j * slab.inputs.column_step, slab.to_low)
            peak = v_max_number(v_abs(x.hi), peak)
            if model.powers:
                total = curve_at(coef, model.n - 1, x)
            else:
                total = pair_add(total, pair_times(x, at(coef, 2 + j)))
        if slab.targets.cells:
            x = cell_at(slab.targets.cells + i * slab.targets.row_step, slab.to_low)
            peak, total = v_max_number(v_abs(x.hi), peak), pair_add(x, negated(total))
        # Near overflow, only the high word means anything.
        total.lo = only_if_less(total.lo, v_abs(total.lo), v_splat(INFINITY))
        v_store(out + i * out_step, v_add(total.hi, total.lo))
    return v_sum(v_if_less(peak, v_splat(INFINITY), v_zero(), peak)) > 0
