"""A few plain aliases, settled without the double-double Gram matrix.

The float64 factor skips each column of which it sees nothing left, and that gives a suspected
relation. A column of zeros needs no more. The others' residuals ride on the quick gradient pass, at
O(mp) each, and are refined as a target's are. Whatever is not then plainly within the rank rule's
rounding goes to that rule.
"""

from libc.math cimport fabs, sqrt
from libc.string cimport memset

from ..base cimport Planes, offset, padded
from ..kernels.dispatch cimport kernels
from ..layout cimport Factor, right_row
from ..rows.pilot cimport sample_rounding
from .errors cimport scaled_norm, unshifted_blur
from .estimate cimport Estimate, measure_columns
from .rank cimport clear_under_the_diagonal, is_plain_alias
from .refine cimport can_be_quick, gradient_from_sums, set_column
from .rule cimport Policy
from .state cimport Method, Stage, watch_rounding

cdef double UNRESOLVED = 3e-7  # of a column: ten times the root of a float64 Gram entry's error


cdef const double* suspicion_floors(Ladder* ladder) noexcept nogil:
    """What the others must leave of each column if it is not to be suspected; or NULL if only the
    double-double factor may have aliases."""
    cdef Py_ssize_t j, p = ladder.design.p
    cdef double* floors = ladder.rule_memory
    if (
        ladder.goal.thorough or ladder.goal.sums_only or ladder.goal.method != Method.AUTO
        or not ladder.goal.coef or ladder.design.n_mapped or ladder.goal.alpha
        or ladder.stage != Stage.GRAM and not ladder.goal.trusts_sums
    ):
        return NULL
    memset(floors, 0, padded(p) * sizeof(double))
    for j in range(p):
        floors[j] = max(ladder.estimate.factor.noise[j], UNRESOLVED * ladder.estimate.norms[j])
    return floors


cdef bint propose_aliases(Ladder* ladder) noexcept nogil:
    """Ready the relations of a deficient float64 factor, unless they cannot be confirmed.

    The kept columns have passed with their dtypes' rounding. The aliased ones must pass with only
    as much as a sample shows, since whole numbers have none.
    """
    cdef Estimate* estimate = &ladder.estimate
    cdef Factor* factor = &estimate.factor
    cdef Py_ssize_t i, a
    cdef double* relation
    cdef double faint
    if not ladder.goal.trusts_sums:
        watch_rounding(ladder)
        sample_rounding(&ladder.work, &ladder.design, ladder.sums.carry)
    measure_columns(
        estimate, &ladder.design, ladder.sums.values.hi, ladder.goal.policy == Policy.LITERAL
    )
    clear_under_the_diagonal(factor)
    for a in range(factor.p):
        factor.remainders[a], estimate.lengths[a] = 0, estimate.norms[a]
    for a in range(factor.p):
        if estimate.norms[a] and not factor.kept[a]:
            ladder.n_unchecked += 1
            if not is_plain_alias(estimate, a, ladder.goal.policy):
                return False
            # Most shares are only the factor's error, and the pass skips those that are 0.
            relation = right_row(factor, a).hi
            faint = ladder.gram_error * scaled_norm(relation, estimate.norms, a + 1)
            for i in range(a):
                if fabs(relation[i]) <= faint * sqrt(estimate.variances[i] * ladder.inverse_trace):
                    relation[i] = 0
    return not ladder.n_unchecked or ladder.goal.trusts_sums or can_be_quick(ladder)


cdef bint confirm_alias(Ladder* ladder, Py_ssize_t a, Planes gradient, double blur) noexcept nogil:
    """Refine column a's relation from its [Zᵀr, rᵀr], and say whether it holds."""
    cdef Factor* factor = &ladder.estimate.factor
    cdef Py_ssize_t i, p = factor.p
    cdef double* relation = right_row(factor, a).hi
    cdef double left = gradient.hi[p], slack = 2 * ladder.gram_error * ladder.inverse_trace * blur
    kernels.apply_transpose(factor, gradient, ladder.effects)
    memset(ladder.effects.hi + a, 0, (p - a) * sizeof(double))  # later columns have no share
    kernels.apply_inverse(factor, ladder.effects, ladder.step)
    for i in range(a):
        relation[i] -= ladder.step.hi[i]
        left -= ladder.effects.hi[i] ** 2
    factor.remainders[a] = sqrt(max(left, 0) + slack * fabs(gradient.hi[p]))
    if not is_plain_alias(&ladder.estimate, a, ladder.goal.policy):
        return False
    factor.remainders[a] = sqrt(max(left, 0))
    set_column(ladder, a, relation, -1)
    return True


cdef bint confirm_aliases(Ladder* ladder) noexcept nogil:
    """From the quick gradient's sums."""
    cdef Py_ssize_t n, p = ladder.design.p, k = ladder.design.q - p
    for n in range(k, k + ladder.n_unchecked):
        if not confirm_alias(
            ladder, ladder.residuals[n].column, offset(ladder.sums.values, n * padded(p + 1)),
            unshifted_blur(ladder),
        ):
            return False
    ladder.n_unchecked = 0
    return True


cdef bint confirm_from_sums(Ladder* ladder) noexcept nogil:
    """From a double-double Gram matrix."""
    cdef const Factor* factor = &ladder.estimate.factor
    cdef Py_ssize_t a
    for a in range(factor.p):
        if ladder.estimate.norms[a] and not factor.kept[a]:
            gradient_from_sums(ladder, a, right_row(factor, a).hi, 1)
            if not confirm_alias(ladder, a, ladder.gradient, 1):
                return False
    return True
