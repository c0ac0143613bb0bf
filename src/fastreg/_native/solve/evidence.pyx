"""Whether y vouches for a column that may be nothing but rounding: a doubtful or a tiny one."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, log, log1p, sqrt

cdef double PLAIN_F = 16  # four standard errors, which noise reaches once in 16,000 fits
cdef double TARGET_ROUNDING = 3 * DBL_EPSILON  # what computing y leaves in it, of its size
# A column may be nothing but rounding if it is this share of the largest, and has a root mean
# square in this range. Even the square of ordinary numbers' rounding is over the lower end.
cdef double TINY_SHARE = 1e-12, LEAST_NOISE = 1e-40, MOST_NOISE = 1e-9

TINY_BOUNDS = TINY_SHARE, LEAST_NOISE, MOST_NOISE


cpdef bint is_plain(double gain, Py_ssize_t df, Py_ssize_t n_tried) noexcept nogil:
    """Whether a fall in the RSS, of `gain` times what is left, is beyond chance for the best of
    n_tried columns. df · log(1 + F/df) is about a squared normal deviate, even for small df."""
    return df > 0 and df * log1p(gain) > PLAIN_F + 2 * log(n_tried)


cdef double relative_gain(
    const Estimate* estimate, Py_ssize_t t, double gain, double rss
) noexcept nogil:
    """gain / rss for column t of Z, a target, whose own rounding is no evidence."""
    cdef double rounding = (TARGET_ROUNDING * estimate.sizes[t]) ** 2
    return (gain - rounding) / max(rss, rounding) if gain > rounding else 0


cdef bint is_tiny(const Estimate* estimate, const Design* design, Py_ssize_t j) noexcept nogil:
    cdef Py_ssize_t i
    cdef double root_weight, largest = 0, size = estimate.sizes[j] / design.scale[j]
    if estimate.constant >= 0:
        root_weight = estimate.sizes[estimate.constant] / fabs(estimate.level)
    else:  # the sum of the weights is not known, but this bounds it
        root_weight = sqrt(estimate.tally.n_obs) * (estimate.tally.largest_root or 1)
    if not LEAST_NOISE < size / root_weight < MOST_NOISE:
        return False
    for i in range(design.first_raw, design.p):
        largest = max(largest, estimate.sizes[i] / design.scale[i])
    return size < TINY_SHARE * largest


cdef bint has_tiny_column(const Estimate* estimate, const Design* design) noexcept nogil:
    """A quick test, which may be true of a design that has none."""
    cdef Py_ssize_t j
    cdef double least = 1e300, most = 0
    cdef bint scaled = False
    if estimate.penalty.applies:  # which keeps noise from gaining a large coefficient
        return False
    for j in range(design.first_raw, design.p):
        least, most = min(least, estimate.sizes[j]), max(most, estimate.sizes[j])
        scaled |= design.scale[j] != 1
    return scaled or least < TINY_SHARE * most


cdef bint is_suspect(const Estimate* estimate, const Design* design, Py_ssize_t j) noexcept nogil:
    """Whether column j is kept and tiny, and y does not plainly depend on it."""
    cdef Py_ssize_t t, k = design.q - design.p
    cdef double gain = 0
    if j < design.first_raw or not (estimate.factor.kept[j] and is_tiny(estimate, design, j)):
        return False
    for t in range(k):
        gain += relative_gain(
            estimate, design.p + t,
            estimate.coef.values.hi[t * estimate.coef.pitch + j] ** 2 / estimate.variances[j],
            estimate.rss[t],
        )
    return not is_plain(gain / k, estimate.tally.n_obs - estimate.factor.rank, 1)
