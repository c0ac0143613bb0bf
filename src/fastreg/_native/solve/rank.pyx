"""The rank rule: which columns a fit keeps, decided on the double-double Gram matrix.

Eliminating column j gives the combination c of columns, with cⱼ = 1, that comes nearest to
vanishing, and the length u that is left of it.

    u ≤ ‖c ∘ noise‖              aliased: within the rounding of the columns combined
    u ≤ DOUBT · ‖c ∘ lengths‖    doubtful: kept only if y plainly depends on it
    otherwise                    kept

Columns are tried in their own order, so that later ones are named. On smooth columns that keeps
a nearly singular set, which fails to explain the rest, and pivoting.pyx chooses again.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.string cimport memset

from ..base cimport Arena, dd, dd_div, dd_mul, dd_sub, offset, take, take_planes
from ..kernels.dispatch cimport kernels
from ..layout cimport left_row, right_row
from .elimination cimport start_rows
from .pivoting cimport choose_again
from .rule cimport (
    DOUBT, EARLIEST, HARMLESS_GROWTH, LITERAL, NAMING_GROWTH, Rule, clear_floor, eliminate,
    gram_entry, is_modest, least_floor, stopped, target_depends_on,
)


cdef enum Outcome:
    SETTLED  # each column is clearly kept, or aliased with earlier ones
    DOUBTFUL  # the kept set is sound, but y may call for more
    UNSOUND  # the kept set explains some other column badly


cdef void reserve(Rule* rule, const Design* design, double* memory) noexcept nogil:
    cdef Arena arena = Arena(memory, 0)
    cdef Py_ssize_t p = design.p
    rule.floors, rule.placed_floors = take(&arena, p), take(&arena, p)
    rule.priorities, rule.order = take(&arena, p), <Py_ssize_t*>take(&arena, p)
    rule.unexplained, rule.row = take_planes(&arena, p), take_planes(&arena, design.q)


cdef bint settle_rank(
    Estimate* estimate, const Design* design, Planes gram, Policy policy, double* memory,
    Workspace* work,
) noexcept nogil:
    """Fill the extended factor, given `rule_size` doubles of memory. False if interrupted."""
    cdef Factor* factor = &estimate.factor
    cdef Py_ssize_t j
    cdef Outcome outcome = SETTLED
    cdef Rule state
    cdef Rule* rule = &state
    reserve(rule, design, memory)
    rule.estimate, rule.factor, rule.gram, rule.policy = estimate, factor, gram, policy
    rule.watch, rule.n_threads = &work.watch, work.n_threads
    factor.extended, factor.whole_rows, factor.rank, estimate.doubted = True, False, 0, False
    memset(rule.floors, 0, padded(factor.p) * sizeof(double))
    for j in range(factor.p):
        estimate.lengths[j] = centred_length(rule, j)
        rule.floors[j] = clear_floor(rule.estimate, j, rule.policy)
    start_rows(factor, gram, work.n_threads)
    if design.nested:
        keep_a_prefix(rule)
    else:
        outcome = keep_in_order(rule)
    if outcome != SETTLED:
        choose_again(rule, outcome == DOUBTFUL)
    if factor.rank < factor.p:
        clear_under_the_diagonal(factor)
    return not work.watch.raised


cdef void clear_under_the_diagonal(Factor* factor) noexcept nogil:
    """A deficient factor is read by whole rows. Only aliased columns may have entries there."""
    cdef Py_ssize_t i, j
    for i in range(factor.p):
        for j in range(i):
            if factor.kept[j] or not factor.whole_rows:
                left_row(factor, i).hi[j] = 0


cdef double centred_length(const Rule* rule, Py_ssize_t j) noexcept nogil:
    """What the constant column, if there is one, leaves of column j."""
    cdef Py_ssize_t c = rule.estimate.constant
    if c < 0 or not rule.estimate.norms[c]:
        return rule.estimate.norms[j]
    if j == c:
        return 0
    cdef dd product = gram_entry(rule, c, j)
    cdef dd mean = dd_div(product, gram_entry(rule, c, c))
    return sqrt(max(dd_sub(gram_entry(rule, j, j), dd_mul(mean, product)).hi, 0))


cdef Outcome judge_alias(const Estimate* estimate, Py_ssize_t j, Policy policy) noexcept nogil:
    """Of a column that the earlier ones explain, but for its remainder."""
    cdef const double* norms = estimate.norms
    cdef const double* relation = right_row(&estimate.factor, j).hi
    cdef Py_ssize_t i
    cdef double allowed, rounding = 0, remainder = estimate.factor.remainders[j]
    cdef double most_growth = NAMING_GROWTH if policy == EARLIEST else HARMLESS_GROWTH
    if remainder > 2 * max(clear_floor(estimate, j, policy), most_growth * DBL_EPSILON * norms[j]):
        return UNSOUND
    for i in range(j + 1):
        allowed = NAMING_GROWTH if is_modest(estimate, i, relation[i]) else most_growth
        if fabs(relation[i]) * norms[i] > allowed * norms[j]:
            return UNSOUND
        rounding += (relation[i] * least_floor(estimate, i)) ** 2
    return SETTLED if remainder**2 <= rounding else DOUBTFUL


cdef bint is_plain_alias(const Estimate* estimate, Py_ssize_t j, Policy policy) noexcept nogil:
    return judge_alias(estimate, j, policy) == SETTLED


cdef Outcome keep_in_order(Rule* rule) noexcept nogil:
    cdef Outcome worst = SETTLED
    cdef Py_ssize_t j
    for j in range(rule.factor.p):
        if stopped(rule, j):
            return SETTLED
        if not eliminate(rule, j, rule.floors):
            worst = max(worst, judge_alias(rule.estimate, j, rule.policy))
        if worst == UNSOUND:
            break
    return worst


cdef void keep_a_prefix(Rule* rule) noexcept nogil:
    """Powers of one variable end at the first that is not kept. Their remainders shrink steadily
    if the basis suits x badly, which is no cause for doubt; a sudden fall is."""
    cdef Factor* factor = rule.factor
    cdef Py_ssize_t j
    cdef bint has_doubts = rule.policy != LITERAL and factor.q > factor.p
    for j in range(factor.p):
        if stopped(rule, j):
            return
        if not eliminate(rule, j, factor.noise if factor.rank == j else NULL):
            continue
        if j and factor.remainders[j] <= DOUBT * factor.remainders[j - 1]:
            if has_doubts and not target_depends_on(rule, j, 1):
                factor.rank, factor.kept[j], rule.estimate.doubted = j, False, True
                kernels.start_row(factor, offset(rule.gram, j * factor.q), j)
                kernels.eliminate(factor, j, 0, NULL)
