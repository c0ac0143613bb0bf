"""Choose the kept columns by pivoting (Businger and Golub, 1965), then factor them in their own
order. While they are chosen, row and column s of the factor belong to the column order[s]."""

from libc.math cimport fabs, sqrt
from libc.string cimport memset

from ..base cimport PANEL_ROWS, Planes, dd, dd_mul, dd_of, dd_sub, get, padded, put
from ..kernels.dispatch cimport kernels
from ..layout cimport Factor, left_row, right_row
from .elimination cimport reduce_ahead, start_rows
from .estimate cimport most_rank
from .rule cimport (
    HARMLESS_GROWTH, NAMING_GROWTH, clear_floor, eliminate, gram_entry, is_modest, least_floor,
    stopped, target_depends_on,
)

cdef double NEAR_TIE = 0.8  # of the best pivot's score; the earliest column within it wins
cdef double FAVOUR = 1e100  # outweighs any ratio of scores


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
    if first == most_rank(rule.estimate) or stopped(rule, first) or rule.watch.raised:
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
    cdef double share, growth, most = HARMLESS_GROWTH
    for a in range(rule.factor.p):
        for i in range(0 if rule.factor.kept[a] or not norms[a] else rule.factor.p):
            share = right_row(rule.factor, a).hi[i]
            growth = fabs(share) * min(
                norms[i] / norms[a],
                clear_floor(rule.estimate, i, rule.policy)
                / clear_floor(rule.estimate, a, rule.policy),
            )
            if is_modest(rule.estimate, i, share):
                growth *= HARMLESS_GROWTH / NAMING_GROWTH
            if growth > most and i != rule.estimate.constant:
                heaviest, most = i, growth
    return heaviest
