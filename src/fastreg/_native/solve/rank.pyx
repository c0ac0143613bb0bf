"""The rank rule: which columns a fit keeps, decided on the double-double Gram matrix.

Eliminating column j gives the combination c of columns, with cⱼ = 1, that comes nearest to
vanishing, and the length u that is left of it.

    u ≤ ‖c ∘ noise‖              aliased: within the rounding of the columns combined
    u ≤ DOUBT · ‖c ∘ lengths‖    doubtful: kept only if y plainly depends on it
    otherwise                    kept

Columns are tried in their own order, so that later ones are named. On smooth columns that keeps
a nearly singular set, which fails to explain the rest. The choice is then made again by
pivoting (Businger and Golub, 1965), and the chosen columns are factored in their own order.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.string cimport memset

from ..base cimport (
    PANEL_ROWS, Arena, Watch, dd, dd_div, dd_mul, dd_of, dd_sub, get, interrupted, offset, put,
    take, take_planes,
)
from ..kernels.dispatch cimport kernels
from ..layout cimport diagonal, left_row, right_row, symmetric
from .elimination cimport reduce_ahead, start_rows
from .estimate cimport INPUT_ROUNDINGS, RESOLUTION
from .evidence cimport is_plain, relative_gain

# Noise from arithmetic upstream, or from text of 15 digits, is under this share of a column.
# Every design within the promised κ of 1e10 is over it.
cdef double DOUBT = 1e-11
# A relation's terms may be this much larger than its column. Solutions that use the relation lose
# as many digits; those that set the column's coefficient to 0 lose none.
cdef double HARMLESS_GROWTH = 16, NAMING_GROWTH = 1e4
cdef double NEAR_TIE = 0.8  # of the best pivot's score; the earliest column within it wins
cdef double FAVOUR = 1e100  # outweighs any ratio of scores


cdef enum Outcome:
    SETTLED  # each column is clearly kept, or aliased with earlier ones
    DOUBTFUL  # the kept set is sound, but y may call for more
    UNSOUND  # the kept set explains some other column badly


# The rule's problem and scratch. Arrays are indexed by column unless stated.
cdef struct Rule:
    Estimate* estimate
    Factor* factor
    Planes gram
    Policy policy
    Watch* watch
    int n_threads
    double* floors  # a column passes if the others leave more than this of it
    double* priorities
    Planes unexplained  # squared
    Py_ssize_t* order  # the column at each place of the pivoted factor
    double* placed_floors  # by place
    Planes row  # of the Gram matrix, by place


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


cdef inline dd gram_entry(const Rule* rule, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return get(rule.gram, symmetric(rule.factor.q, i, j))


cdef inline bint stopped(const Rule* rule, Py_ssize_t j) noexcept nogil:
    return j > 32 and interrupted(rule.watch, 0, 12.0 * j * rule.factor.q)


cdef inline double clear_floor(
    const Estimate* estimate, Py_ssize_t j, Policy policy
) noexcept nogil:
    return max(estimate.factor.noise[j], 0 if policy == LITERAL else DOUBT * estimate.lengths[j])


cdef inline double least_floor(const Estimate* estimate, Py_ssize_t j) noexcept nogil:
    """Smooth columns fade into their rounding with no gap, so y may vouch for one that is within a
    few roundings, down to the half epsilon that a single rounding can be."""
    cdef double single = estimate.factor.noise[j] / (2 * INPUT_ROUNDINGS)
    return max(single, RESOLUTION * estimate.norms[j])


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


# The three zones, in the columns' own order


cdef bint eliminate(Rule* rule, Py_ssize_t j, const double* floors) noexcept nogil:
    """Keep column j if it clears these floors. With none, only measure it."""
    cdef Factor* factor = rule.factor
    cdef Py_ssize_t first = reduce_ahead(factor, j, PANEL_ROWS, rule.n_threads)
    if factor.rank == rule.estimate.tally.n_obs:
        floors = NULL
    cdef bint kept = kernels.eliminate(factor, j, first, floors)
    factor.kept[j] = kept
    factor.rank += kept
    return kept


cdef Outcome judge_alias(const Estimate* estimate, Py_ssize_t j, Policy policy) noexcept nogil:
    """Of a column that the earlier ones explain, but for its remainder."""
    cdef const double* norms = estimate.norms
    cdef const double* relation = right_row(&estimate.factor, j).hi
    cdef Py_ssize_t i
    cdef double rounding = 0, remainder = estimate.factor.remainders[j]
    cdef double most_growth = NAMING_GROWTH if policy == EARLIEST else HARMLESS_GROWTH
    if remainder > 2 * max(clear_floor(estimate, j, policy), most_growth * DBL_EPSILON * norms[j]):
        return UNSOUND
    for i in range(j + 1):
        if fabs(relation[i]) * norms[i] > most_growth * norms[j]:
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


# Choosing by pivoting. Row and column s of the factor belong to the column order[s].


cdef void choose_again(Rule* rule, bint keep_earlier) noexcept nogil:
    """`keep_earlier` starts from the columns kept in order. Pivoting too can keep a nearly singular
    set (Kahan, 1966); the column with most weight in it then goes last (Chan, 1987)."""
    cdef Factor* factor = rule.factor
    cdef Py_ssize_t j, constant = rule.estimate.constant
    for j in range(factor.p):
        rule.priorities[j] = FAVOUR if keep_earlier and factor.kept[j] else 1
    if constant >= 0 and (not keep_earlier or factor.kept[constant]):
        rule.priorities[constant] = FAVOUR * FAVOUR
    while not rule.watch.raised:
        keep_the_clear(rule)
        while keep_the_needed(rule):
            pass
        factor_the_chosen(rule)
        relate_the_aliased(rule)
        j = heaviest_in_relations(rule)
        if j < 0 or rule.priorities[j] != 1:
            return
        rule.priorities[j] = 1 / FAVOUR


cdef void keep_the_clear(Rule* rule) noexcept nogil:
    """Start order[:rank] with the columns that are clearly kept."""
    cdef Factor* factor = rule.factor
    cdef Py_ssize_t j, n_open = factor.p
    factor.rank, factor.whole_rows = 0, False
    for j in range(factor.p):
        rule.order[j], rule.floors[j] = j, clear_floor(rule.estimate, j, rule.policy)
        put(rule.unexplained, j, gram_entry(rule, j, j))
    while bring_forward(rule, n_open):
        if try_next(rule):
            keep_next(rule)
        else:
            n_open -= 1
            swap(rule, factor.rank, n_open)


cdef bint keep_the_needed(Rule* rule) noexcept nogil:
    """Test each doubtful column, and say if one was kept: y may then show its need for more."""
    cdef Factor* factor = rule.factor
    cdef Py_ssize_t j, n_clear = factor.rank, n_open = factor.p
    cdef bint is_doubtful
    rule.estimate.doubted = False
    for j in range(factor.p):
        rule.floors[j] = least_floor(rule.estimate, j)
    while bring_forward(rule, n_open):
        if try_next(rule):
            is_doubtful = is_more_than_rounding(rule)
            # A y that was computed from rounded columns depends on their rounding too, but with
            # an ordinary coefficient.
            if (is_doubtful or has_a_large_coefficient(rule)) and target_depends_on(
                rule, factor.rank, factor.p - n_clear
            ):
                keep_next(rule)
                continue
            rule.estimate.doubted |= is_doubtful
        n_open -= 1
        swap(rule, factor.rank, n_open)
    return factor.rank > n_clear


cdef bint is_more_than_rounding(const Rule* rule) noexcept nogil:
    """Of the column just tried, whose row of R⁻ᵀ is its combination over its remainder."""
    cdef const double* row = right_row(rule.factor, rule.factor.rank).hi
    cdef Py_ssize_t place
    cdef double rounding = 0
    for place in range(rule.factor.rank + 1):
        rounding += (row[place] * rule.factor.noise[rule.order[place]]) ** 2
    return rounding < 1


cdef bint has_a_large_coefficient(const Rule* rule) noexcept nogil:
    """Whether the column just tried would make a term many times the size of some target."""
    cdef const Factor* factor = rule.factor
    cdef const double* row = left_row(factor, factor.rank).hi
    cdef double gain = rule.estimate.lengths[rule.order[factor.rank]] / row[factor.rank]
    cdef Py_ssize_t t
    for t in range(factor.p, factor.q):
        if fabs(row[t]) * gain > HARMLESS_GROWTH * rule.estimate.norms[t]:
            return True
    return False


cdef inline double score(const Rule* rule, Py_ssize_t j) noexcept nogil:
    """How far column j is over its floor. Precise columns so come before rounded ones."""
    cdef double excess = rule.unexplained.hi[j] / rule.floors[j] ** 2
    return rule.priorities[j] * excess if excess > 1 else 0


cdef bint bring_forward(Rule* rule, Py_ssize_t n_open) noexcept nogil:
    """Move the best column before place n_open to the next place. False if none is left."""
    cdef Py_ssize_t place, chosen = -1, first = rule.factor.rank
    cdef double best = 0
    if first == rule.estimate.tally.n_obs or stopped(rule, first) or rule.watch.raised:
        return False
    for place in range(first, n_open):
        best = max(best, score(rule, rule.order[place]))
    if not best:
        return False
    for place in range(first, n_open):
        if score(rule, rule.order[place]) >= NEAR_TIE * best:
            if chosen < 0 or rule.order[place] < rule.order[chosen]:
                chosen = place
    swap(rule, first, chosen)
    return True


cdef void swap(Rule* rule, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    cdef Py_ssize_t i
    cdef Planes row
    rule.order[a], rule.order[b] = rule.order[b], rule.order[a]
    for i in range(rule.factor.rank):
        row = left_row(rule.factor, i)
        row.hi[a], row.hi[b] = row.hi[b], row.hi[a]
        row.lo[a], row.lo[b] = row.lo[b], row.lo[a]


cdef bint try_next(Rule* rule) noexcept nogil:
    """Eliminate the column in the next place, and say whether it clears the floors."""
    cdef Factor* factor = rule.factor
    cdef Py_ssize_t place, j = rule.order[factor.rank]
    memset(rule.placed_floors, 0, padded(factor.p) * sizeof(double))
    for place in range(factor.rank + 1):
        rule.placed_floors[place] = rule.floors[rule.order[place]]
    for place in range(factor.q):
        put(rule.row, place, gram_entry(rule, j, rule.order[place] if place < factor.p else place))
    kernels.start_row(factor, rule.row, factor.rank)
    cdef Py_ssize_t first = reduce_ahead(factor, factor.rank, 1, rule.n_threads)
    return kernels.eliminate(factor, factor.rank, first, rule.placed_floors)


cdef void keep_next(Rule* rule) noexcept nogil:
    cdef Factor* factor = rule.factor
    cdef Py_ssize_t place, j
    cdef dd explained
    for place in range(factor.rank + 1, factor.p):
        j, explained = rule.order[place], get(left_row(factor, factor.rank), place)
        put(rule.unexplained, j, dd_sub(get(rule.unexplained, j), dd_mul(explained, explained)))
    factor.kept[factor.rank] = True
    factor.rank += 1


# Back in the columns' own order


cdef void factor_the_chosen(Rule* rule) noexcept nogil:
    cdef Factor* factor = rule.factor
    cdef Py_ssize_t j
    for j in range(factor.p):
        factor.kept[rule.order[j]] = j < factor.rank
        rule.floors[j] = factor.noise[j] / 16  # they have passed; this guards the square roots
    factor.rank, factor.whole_rows = 0, True
    start_rows(factor, rule.gram, rule.n_threads)
    for j in range(factor.p):
        if stopped(rule, j):
            return
        if not factor.kept[j]:
            reduce_ahead(factor, j, PANEL_ROWS, rule.n_threads)
            memset(left_row(factor, j).hi, 0, factor.pitch * sizeof(double))
            memset(left_row(factor, j).lo, 0, factor.pitch * sizeof(double))
            factor.remainders[j] = sqrt(max(rule.unexplained.hi[j], 0))
        else:
            eliminate(rule, j, rule.floors)


cdef void relate_the_aliased(Rule* rule) noexcept nogil:
    """Explain each aliased column a by all the kept ones, later ones included: zₐ ≈ ZR⁻¹Rₐ."""
    cdef Factor* factor = rule.factor
    cdef Planes column = rule.unexplained, relation
    cdef Py_ssize_t a, i
    for a in range(factor.p):
        if stopped(rule, factor.rank) or rule.watch.raised:
            return
        if not factor.kept[a]:
            for i in range(factor.p):
                put(column, i, dd_sub(dd_of(0), get(left_row(factor, i), a)))
            relation = right_row(factor, a)
            kernels.apply_inverse(factor, column, relation)
            put(relation, a, dd_of(1))


cdef Py_ssize_t heaviest_in_relations(const Rule* rule) noexcept nogil:
    """The kept column that most outweighs an aliased one in its relation, both in size and in
    rounding; or −1 if none does so by much."""
    cdef const double* norms = rule.estimate.norms
    cdef Py_ssize_t a, i, heaviest = -1
    cdef double growth, most = HARMLESS_GROWTH
    for a in range(rule.factor.p):
        for i in range(0 if rule.factor.kept[a] or not norms[a] else rule.factor.p):
            growth = fabs(right_row(rule.factor, a).hi[i]) * min(
                norms[i] / norms[a],
                clear_floor(rule.estimate, i, rule.policy)
                / clear_floor(rule.estimate, a, rule.policy),
            )
            if growth > most and i != rule.estimate.constant:
                heaviest, most = i, growth
    return heaviest
