# Weights that halve with age.

from libc.math cimport log

from ..base cimport dd
from ..base.simd cimport v_power_of_two
from ..layout cimport LONGEST_MEMORY, Block, Design, time_since

cdef enum:
    N_POWERS = 14  # of 2ᶠ's Taylor series, whose next term is 4e-18 at |f| = ½

cdef double[N_POWERS] taylor_terms
taylor_terms[0] = 1
for power in range(1, N_POWERS):
    taylor_terms[power] = taylor_terms[power - 1] * log(2) / power


cdef inline vec decay_of(vec age, dd rate) noexcept nogil:
    """2^(−age · rate), right to a rounding or two however large the exponent."""
    cdef vec limit = v_splat(LONGEST_MEMORY), rounder = v_splat(1.5 * 2.0**52)
    cdef pair exponent = pair_times(minus(rate), age)
    cdef vec bounded = v_min(v_max(exponent.hi, v_sub(v_zero(), limit)), limit)
    cdef vec whole = v_sub(v_add(bounded, rounder), rounder), total = v_zero()
    cdef vec fraction = v_add(v_sub(bounded, whole), exponent.lo)
    cdef int k
    for k in range(N_POWERS - 1, -1, -1):
        total = v_fma(total, fraction, v_splat(taylor_terms[k]))
    total = v_if_less(bounded, limit, v_mul(total, v_power_of_two(whole)), v_power_of_two(limit))
    return v_if_less(v_sub(v_zero(), limit), bounded, total, v_zero())


cdef void fade(
    double* ages, dd rate, const double* weights, double* out, Py_ssize_t n
) noexcept nogil:
    """Turn the ages into decays, and write weights · decays."""
    cdef Py_ssize_t i
    cdef vec decay
    for i from 0 <= i < n by LANES:
        decay = decay_of(v_load(ages + i), rate)
        v_store(ages + i, decay)
        v_store(out + i, v_mul(v_load(weights + i), decay))


cdef void fade_root(const Design* design, Block* block) noexcept nogil:
    """Decay the weights in the root column."""
    cdef Py_ssize_t i, place
    for i in range(block.n_rows):
        place = block.rows.first + min(i, block.rows.count - 1) * block.rows.step
        block.spare.hi[i] = time_since(design.clock, place, design.now)
    fade(block.spare.hi, design.clock.rate, block.root.hi, block.root.hi, block.n_rows)
    block.n_ones = 0
