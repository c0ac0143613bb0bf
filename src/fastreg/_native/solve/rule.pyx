"""The rank rule's tests of one column, whether columns are tried in order or by pivoting."""

from ..base cimport PANEL_ROWS, dd_mul, dd_of, dd_sub
from ..kernels.dispatch cimport kernels
from ..layout cimport diagonal, left_row
from .elimination cimport reduce_ahead
from .estimate cimport INPUT_ROUNDINGS, RESOLUTION, most_rank
from .evidence cimport is_plain, relative_gain

# Noise from arithmetic upstream, or from text of 15 digits, is under this share of a column.
# Every design within the promised κ of 1e10 is over it.
cdef double DOUBT = 1e-11
# A relation's terms may be this much larger than its column. Solutions that use the relation lose
# as many digits; those that set the column's coefficient to 0 lose none.
cdef double HARMLESS_GROWTH = 16, NAMING_GROWTH = 1e4
cdef double MODEST_SHARE = 4.5  # three factors can give shares of 2, 3 or a half


cdef double clear_floor(const Estimate* estimate, Py_ssize_t j, Policy policy) noexcept nogil:
    return max(estimate.factor.noise[j], 0 if policy == LITERAL else DOUBT * estimate.lengths[j])


cdef double least_floor(const Estimate* estimate, Py_ssize_t j) noexcept nogil:
    """Smooth columns fade into their rounding with no gap, so y may vouch for one that is within a
    few roundings, down to the half epsilon that a single rounding can be."""
    cdef double single = estimate.factor.noise[j] / (2 * INPUT_ROUNDINGS)
    return max(single, RESOLUTION * estimate.norms[j])


cdef bint eliminate(Rule* rule, Py_ssize_t j, const double* floors) noexcept nogil:
    """Keep column j if it clears these floors. With none, only measure it."""
    cdef Factor* factor = rule.factor
    cdef Py_ssize_t first = reduce_ahead(factor, j, PANEL_ROWS, rule.n_threads)
    if factor.rank == most_rank(rule.estimate):
        floors = NULL
    cdef bint kept = kernels.eliminate(factor, j, first, floors)
    factor.kept[j] = kept
    factor.rank += kept
    return kept


cdef bint target_depends_on(const Rule* rule, Py_ssize_t last, Py_ssize_t n_tried) noexcept nogil:
    """Test the last of the factor's rows 0 … last, which are all kept, pooling the targets."""
    cdef const Factor* factor = rule.factor
    cdef Py_ssize_t t, i
    cdef dd rss, effect = dd_of(0)
    cdef double gain = 0
    for t in range(factor.p, factor.q):
        rss = get(rule.gram, diagonal(factor.p, factor.q, t))
        for i in range(last + 1):
            effect = get(left_row(factor, i), t)
            rss = dd_sub(rss, dd_mul(effect, effect))
        gain += relative_gain(rule.estimate, t, effect.hi**2, rss.hi) / (factor.q - factor.p)
    return is_plain(gain, rule.estimate.tally.n_obs - last - 1, n_tried)
