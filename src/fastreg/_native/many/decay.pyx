"""The standard errors of one window that the ladder has solved, if its weights decay.
kernels/lane_report.pxi has the equations."""

from libc.math cimport NAN, exp2, fabs, sqrt
from libc.string cimport memset

from ..base cimport Planes, clear, dd, dd_add, dd_of, dd_sub, get, offset, padded, put
from ..kernels.dispatch cimport kernels
from ..layout cimport Design, Factor, time_since
from ..solve.errors cimport EXTENDED_ERROR
from ..solve.estimate cimport inverse_trace
from ..solve.ladder cimport ROUNDED_ERROR
from ..solve.report cimport write_map


cdef dd find_middle(const Factor* factor, Moving* moving) noexcept nogil:
    """Leave M = R⁻ᵀHR⁻¹ in the scratch's first p rows, and return its trace."""
    cdef Py_ssize_t i, j, p = factor.p, pitch = padded(factor.q)
    cdef Planes half = offset(moving.scratch, p * pitch), column = offset(half, p * pitch)
    cdef dd trace = dd_of(0)
    clear(half, p * pitch)
    for j in range(p):
        kernels.apply_transpose(factor, offset(moving.twice_decayed.values, j * factor.q), column)
        for i in range(p):
            put(half, i * pitch + j, get(column, i))
    for i in range(p):
        kernels.apply_transpose(factor, offset(half, i * pitch), offset(moving.scratch, i * pitch))
        trace = dd_add(trace, get(moving.scratch, i * pitch + i))
    return trace


cdef double mean_of_middle(const Moving* moving, Py_ssize_t p, const double* a) noexcept nogil:
    """aᵀMa / aᵀa."""
    cdef Py_ssize_t i, j, pitch = padded(p + 1)
    cdef double largest = 0, mixed, total = 0, square = 0
    for i in range(p):
        largest = max(largest, fabs(a[i]))
    for i in range(p):
        mixed = 0
        for j in range(p):
            mixed += moving.scratch.hi[i * pitch + j] * a[j]
        total += mixed / largest * (a[i] / largest)
        square += (a[i] / largest) ** 2
    return total / square


cdef void allow_for_decay(
    const Results* results, Py_ssize_t i, const Estimate* estimate, const Expansion* expansion,
    Moving* moving, Py_ssize_t end,
) noexcept nogil:
    """Correct what `record` stored for fit i, given the sums of its window, which ends here."""
    cdef const Design* design = &moving.design
    cdef const Factor* factor = &estimate.factor
    cdef Py_ssize_t j, p = design.p, pitch = padded(design.q)
    if results.rss[i] != results.rss[i]:
        return
    cdef double df = dd_sub(moving.decays, find_middle(factor, moving)).hi
    cdef double trace = inverse_trace(estimate)
    if df < 1e4 * trace * (EXTENDED_ERROR if factor.extended else ROUNDED_ERROR) * moving.decays.hi:
        df = NAN  # the fit passes through all the rows that have any weight to speak of
    cdef double plain_df = estimate.tally.n_obs - factor.rank
    cdef Planes rows = offset(moving.scratch, p * pitch), a = offset(rows, (p + 1) * pitch)
    memset(rows.hi, 0, (p + 1) * pitch * sizeof(double))
    write_map(design, expansion, rows.hi, <int*>rows.lo)
    memset(rows.lo, 0, pitch * sizeof(double))
    for j in range(p):
        if j >= design.first_raw:
            rows.hi[j * p + j] = 1
        kernels.apply_transpose(factor, Planes(rows.hi + j * p, rows.lo), a)
        results.errors[i * p + j] *= sqrt(mean_of_middle(moving, p, a.hi) * plain_df / df)
    results.df[i] = df * moving.decays.hi / moving.squared_decays.hi if plain_df else NAN
    results.rss[i] *= exp2(-design.clock.rate.hi * time_since(design.clock, design.now, end))
