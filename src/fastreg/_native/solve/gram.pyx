"""Gram matrices of different rows, brought to one scale and one shift, and merged."""

from libc.math cimport NAN, ilogb, ldexp, log

from ..base cimport Planes, dd, dd_add, dd_mul, get, put, two_sum
from ..layout cimport gram_size, is_same_level, symmetric, upper
from ..rows.driver cimport merge
from ..rows.pilot cimport first_shifted, recentre

cdef double REREAD_SHARE = 63.0 / 64  # 8 deviations cost float64 sums six bits, so read again
cdef double MOVE_SHARE = 0.5  # 1 deviation: moving sums is cheap, but rounds them, so is kept rare
cdef double SPOILT_SHARE = 1 - 1e-6  # 1,000 deviations blur the rank, even in double-double


cdef Tally reweighted(Tally tally, int power) noexcept nogil:
    """For rows whose √weights are multiplied by 2^power."""
    tally.log_weights += 2 * tally.n_obs * power * log(2)
    tally.largest_root = ldexp(tally.largest_root, power)
    tally.largest_inverse_root = ldexp(tally.largest_inverse_root, -power)
    return tally


cdef bint move_shifts(Design* design, const double* gram) noexcept nogil:
    """For rows that will be read again: recentre any column that is off centre, and say if one
    moved."""
    cdef Py_ssize_t j
    cdef double square
    cdef bint moved = False
    for j in range(first_shifted(design), design.q):
        square = square_of(gram, design, j)
        if is_off_centre(gram[j], gram[0], square, REREAD_SHARE):
            moved |= recentre(design, j, gram[j] / gram[0], square / gram[0])
    return moved


cdef void rescale_gram(Gram* gram, const double* scale, double root_scale) noexcept nogil:
    cdef Design* design = gram.design
    cdef Py_ssize_t i, j, at
    cdef int own, power, of_root = ilogb(root_scale) - ilogb(design.root_scale)
    for i in range(design.q):
        own = ilogb(scale[i]) - ilogb(design.scale[i])
        for j in range(i, design.q if i < design.p else i + 1):
            at, power = upper(design.p, design.q, i, j), own + 2 * of_root
            if scale[j] != design.scale[j]:
                power += ilogb(scale[j]) - ilogb(design.scale[j])
            if power:
                gram.sums.values.hi[at] = ldexp(gram.sums.values.hi[at], power)
                gram.sums.values.lo[at] = ldexp(gram.sums.values.lo[at], power)
                gram.sums.carry[at] = ldexp(gram.sums.carry[at], power)
        design.scale[i], design.shift[i] = scale[i], ldexp(design.shift[i], own)
        if i < design.p:
            design.levels[i] = ldexp(design.levels[i], own)
    gram.sums.tally, design.root_scale = reweighted(gram.sums.tally, of_root), root_scale


cdef void recentre_gram(Gram* gram, const double* shift, dd* steps) noexcept nogil:
    """With z′ = z + d: Gᵢⱼ′ = Gᵢⱼ + dᵢG₀ⱼ + dⱼG₀ᵢ′."""
    cdef Design* design = gram.design
    cdef Planes sums = gram.sums.values
    cdef Py_ssize_t i, j, at
    cdef dd moved_sum
    for j in range(design.q):
        steps[j], design.shift[j] = two_sum(design.shift[j], -shift[j]), shift[j]
    for i in range(design.q - 1, -1, -1):  # row 0 is needed until last
        moved_sum = dd_add(get(sums, i), dd_mul(steps[i], get(sums, 0)))
        for j in range(i, design.q if i < design.p else i + 1):
            at = upper(design.p, design.q, i, j)
            if steps[i].hi or steps[j].hi:
                put(sums, at, dd_add(
                    get(sums, at),
                    dd_add(dd_mul(steps[i], get(sums, j)), dd_mul(steps[j], moved_sum))
                ))


cdef void recentre_powers(Gram* gram, double shift) noexcept nogil:
    """For the terms 1, t, t², … of t = x − shift[1], and one target. Horner's rule takes them to
    the powers of t + d, in steps of zᵢ += d·zᵢ₋₁."""
    cdef Planes sums = gram.sums.values
    cdef Py_ssize_t k, i, j, at, p = gram.design.p, q = gram.design.q
    cdef dd step = two_sum(gram.design.shift[1], -shift), across, entry
    gram.design.shift[1] = shift
    for k in range(p - 1 if step.hi else 0):
        for i in range(p - 1, k, -1):
            across = get(sums, symmetric(q, i - 1, i))
            for j in range(q):  # entry (i, i) takes the step twice: once by way of (i − 1, i)
                entry = get(sums, symmetric(q, i - 1, j))
                at, entry = symmetric(q, i, j), dd_add(entry, across) if j == i else entry
                put(sums, at, dd_add(get(sums, at), dd_mul(step, entry)))


cdef double common_scale(const Gram* a, const Gram* b, Py_ssize_t j) noexcept nogil:
    """Of two scales, the one for the larger values cannot overflow. Zeros take any."""
    if not (square_of(b.sums.values.hi, b.design, j) or b.design.shift[j]):
        return a.design.scale[j]
    if not (square_of(a.sums.values.hi, a.design, j) or a.design.shift[j]):
        return b.design.scale[j]
    return min(a.design.scale[j], b.design.scale[j])


cdef double common_shift(const Gram* a, const Gram* b, Py_ssize_t j) noexcept nogil:
    """a's shift; or the joint mean, if that is off centre."""
    cdef const double* first = a.sums.values.hi
    cdef const double* second = b.sums.values.hi
    cdef double gap = b.design.shift[j] - a.design.shift[j], weight = first[0] + second[0]
    cdef double total = first[j] + second[j] + gap * second[0]
    cdef double square = square_of(first, a.design, j) + square_of(second, b.design, j)
    square += gap * (2 * second[j] + gap * second[0])
    if j < first_shifted(a.design) or not is_off_centre(total, weight, square, MOVE_SHARE):
        return a.design.shift[j]
    return a.design.shift[j] + total / weight


cdef void merge_grams(Gram* total, Gram* other, double* scratch) noexcept nogil:
    """Add another Gram matrix, which is changed too. Both have rows; the scratch is 3q long."""
    cdef Design* design = total.design
    cdef Py_ssize_t j, q = design.q, size = gram_size(design.p, q)
    cdef double root_scale = min(design.root_scale, other.design.root_scale)
    for j in range(q):
        scratch[j] = common_scale(total, other, j)
    rescale_gram(total, scratch, root_scale)
    rescale_gram(other, scratch, root_scale)
    for j in range(q):
        scratch[j] = common_shift(total, other, j)
    recentre_gram(total, scratch, <dd*>(scratch + q))
    recentre_gram(other, scratch, <dd*>(scratch + q))
    for j in range(size):
        total.sums.carry[j] += other.sums.carry[j]
    merge(&total.sums, other.sums.values, &other.sums.tally, size)
    for j in range(design.p):
        if not is_same_level(design.levels[j], other.design.levels[j]):
            design.levels[j] = NAN
