# Many small problems side by side, one in each lane of a vector.

from ..base cimport MAX_LANES, Planes, padded
from .block cimport Block
from .panels cimport Span

cdef enum:
    UNSOLVED = -1  # the rank of a fit that is left for the ladder


# Each problem has n columns z: ones, even if they are not a term; the other terms; and y. All but
# the ones are less a shift. Powers are those of the one shifted input.
cdef struct Model:
    Py_ssize_t n
    int intercept
    bint powers
    bint decays


# A problem's sums are the triangle Σ w·d·zzᵀ, for weights w and decays d; the count of its rows;
# and if it decays, Σd, Σd² and the triangle Σ w·d²·zzᵀ without y.
cdef inline Py_ssize_t packed(Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return (max(i, j) * (max(i, j) + 1) >> 1) + min(i, j)


cdef inline Py_ssize_t count_at(Model model) noexcept nogil:
    return packed(0, model.n)


cdef inline Py_ssize_t twice_decayed_at(Model model) noexcept nogil:
    return count_at(model) + 3


cdef inline Py_ssize_t n_sums(Model model) noexcept nogil:
    return twice_decayed_at(model) + packed(0, model.n - 1) if model.decays else count_at(model) + 1


cdef inline Py_ssize_t n_terms(Model model) noexcept nogil:
    return model.n - 2 + model.intercept


cdef inline Py_ssize_t n_inputs(Model model) noexcept nogil:
    return 1 if model.powers else model.n - 2


cdef inline Py_ssize_t curve_size(Model model) noexcept nogil:
    """A polynomial is kept for predictions as scale, shift, and the high and then the low words of
    its coefficients in t = scale · x − shift."""
    return 2 * model.n


# The arrays of a `Fits`, a row for each fit.
cdef struct Results:
    double* coef
    double* errors
    double* rss
    double* r2
    double* intercept_low
    Py_ssize_t* n_obs
    Py_ssize_t* rank
    double* df  # if the weights decay
    double* curves  # of powers
    char* suspects  # for each term, whether it is tiny and not needed in some fit
    bint keeps_aliased  # a fit without full rank is not left blank


# What a lane must meet, as the ladder defines it.
cdef struct Limits:
    double tolerance
    double statistic_tolerance
    double factor_error  # of an entry, in a float64 factor
    double sum_error  # of an entry of the sums
    double least_square  # and its inverse, the greatest
    double doubt
    double tiny_share
    double most_noise
    const double* roundings  # of each column, as a share of its size
    bint is_final  # an RSS that the sums cannot resolve, beside y's variance, may stand as it is


# One vector of problems. Each pointer is to vectors, and the shifts' are `pitch` apart.
cdef struct Lanes:
    Model model
    Limits limits
    Results results
    Planes sums
    double* shifts
    Py_ssize_t pitch
    const double* least  # rows, with fewer than which a fit is blank
    const double* decay  # of the row that each window ends at
    double alpha  # the ridge penalty, for a decay of 1
    double* scratch


cdef inline Py_ssize_t lane_scratch(Model model) noexcept nogil:
    return MAX_LANES * (5 * model.n * model.n + 16 * model.n)


# Cell (i, j) of each fit is the vector at cells + i · row_step + j · column_step.
cdef struct Sheet:
    const double* cells  # NULL for an argument that was not given
    Py_ssize_t row_step
    Py_ssize_t column_step


# Some rows of one vector of fits, as the user gave them.
cdef struct Slab:
    Sheet inputs
    Sheet targets
    Sheet weights
    Py_ssize_t to_low  # from a cell to its low word, or 0 if none has any
    Py_ssize_t n_rows
    const double* lengths  # NULL, or how many of the rows each lane has
    bint drop
    const char* upcoming[2]  # memory to prefetch, and how much of it for each row
    Py_ssize_t upcoming_bytes[2]
    double* scratch


cdef inline Py_ssize_t slab_scratch(Model model, Py_ssize_t chain) noexcept nogil:
    return MAX_LANES * (chain + 1) * (4 * model.n + 1)


# Rows whose running sums are wanted. Each has its own shifts, in columns of the block's pitch.
cdef struct Sweep:
    Block block  # [1, inputs, y] as the user gave them, with any weights in the spare column
    bint is_weighted
    bint two_words
    double* shifts
    double* decays
    char* restarts  # the rows at which the sums start again from 0


# Windows that end at a sweep's rows, and start with a tail of earlier ones.
cdef struct Stretch:
    Planes total  # the running sums
    Planes tails  # from each row of the earlier sweep to its next restart; then zeros
    const Py_ssize_t* tail_rows  # for each window
    const double* least
    Span fits


cdef inline Py_ssize_t sums_size(Model model) noexcept nogil:
    return padded(n_sums(model))
