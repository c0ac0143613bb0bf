# What the ladder is asked for, and how far it has come.

from libc.string cimport memset

from ..base cimport Planes
from ..layout cimport Design, Residual
from ..rows.driver cimport Sums, Workspace
from ..rows.scattered cimport Scatter
from .estimate cimport Estimate
from .rule cimport Policy


cdef enum Stage:
    # The pass that the ladder needs next …
    GRAM, EXTENDED_GRAM, QUICK_GRADIENT, GRADIENT, TRIPLE_GRADIENT, SURVEY
    # … or how it ended.
    SOLVED, BAD_CELL, NO_ROWS, OVERFLOWED, NEEDS_QR, INTERRUPTED


cdef enum Method:
    AUTO, CHOLESKY, QR


# What the caller needs.
cdef struct Goal:
    Method method
    Policy policy
    bint all_terms  # without this, only the constant is a term, and the inputs join the targets
    bint coef  # 13 digits in norm; without this, only the factor
    bint thorough  # refine to the limit, so that every coefficient is right by itself
    bint covariance  # 8 digits in the factor's inverse
    bint trusts_sums  # a float64 factor of double-double sums may be refined on them
    bint sums_only  # only sums, for a problem that is not yet known
    bint keeps_rows  # to refine that one on; without this, the sums must bear merging
    double alpha  # the ridge penalty
    const double* shares  # NULL, or how much of it each term has


cdef struct Ladder:
    Design design
    Goal goal
    Workspace work
    Sums sums
    Estimate estimate
    Stage stage
    Planes effects  # scratch, padded to q + TILE
    Planes step
    Planes gradient  # p + 1
    Residual* residuals  # of the quick gradient: the targets, then the aliases to be checked
    Py_ssize_t n_unchecked
    Residual guide  # a sample's nearly perfect fit, unless its column is −1
    double* guide_coef
    double* last_step  # k
    double* epsilons  # room for the design's
    double* levels
    double* rule_memory  # also the scratch of the dither and of the float64 factor
    double inverse_trace  # of the unit-diagonal Gram matrix: between κ²/p and pκ²
    double amplification
    double gram_error
    bint dithered  # the last pass was
    bint looks_easy  # so that it need not be
    bint demoted  # the float64 factor has failed
    bint single_read  # the rows are gone: finish from the first sums
    const Scatter* scatter  # if the design has slots: how to sum its rows
    int n_recentred
    int n_refined


cdef inline void watch_rounding(Ladder* ladder) noexcept nogil:
    """Take every input to be exact, until the rows that are read show its rounding."""
    ladder.design.epsilons = ladder.epsilons
    memset(ladder.epsilons, 0, ladder.design.inputs.n_columns * sizeof(double))


cdef inline bint has_extended_sums(const Ladder* ladder) noexcept nogil:
    """After a climb that asked only for sums: whether its pass was in double-double."""
    return ladder.demoted or ladder.goal.trusts_sums or ladder.goal.method == QR
