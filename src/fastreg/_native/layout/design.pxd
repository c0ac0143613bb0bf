# One least-squares problem. Throughout, a design has p terms and k targets, and its q = p + k
# columns are Z = √weight · (scale · [terms, targets] − shift).

from libc.math cimport fabs
from libc.stdint cimport int32_t

from .clock cimport Clock
from .panels cimport Panels, Span
from .terms cimport Term

cdef enum:
    COLUMN_LIMIT = 10000  # the factor of this many takes 1.6 GB


cdef struct Design:
    Panels inputs
    Panels targets
    Panels weights  # no columns if unweighted
    Span rows
    const Clock* clock  # if set, the weights decay, to 1 at `now`. Their column may have no panel
    Py_ssize_t now
    bint drop  # leave out rows with missing cells
    bint screen  # inspect every cell; without it, a bad one only spoils the sums
    bint weights_apart  # leave the rows unweighted, and put the scaled weights in the spare column
    bint in_place  # the fused kernel reads the inputs, and blocks have no room for them
    bint rescaled  # by a survey, so that whatever still underflows is negligible
    int intercept  # 1 if the first term is the constant, else 0
    Py_ssize_t p
    Py_ssize_t q
    double* scale  # q powers of two
    double* shift  # q
    const int32_t* slots  # NULL, or negative for each column that is scattered, and so unshifted
    # Passes fill these in, as kernels/traits.pxi describes, unless they are NULL.
    double* epsilons  # the rounding of each input; without them, that of its dtype is assumed
    double* levels  # p: the value of each term that is constant
    double root_scale  # a power of two that multiplies √weight
    # The terms are any constant, the derived terms, then the raw ones: the inputs after n_mapped,
    # as they are. Derived terms are functions of t = input_scale · x − input_shift.
    Py_ssize_t first_raw
    Py_ssize_t n_mapped
    const Term* terms
    const double* input_scale
    const double* input_shift
    bint nested  # each term is one more power of one input
    bint needs_extended  # the terms lose digits in float64
    double term_error  # what they lose otherwise, relative to a column's norm


cdef inline bint is_same_level(double a, double b) noexcept nogil:
    """Weighted rows give a constant column's value only to within a few roundings."""
    return fabs(a - b) <= 1e-15 * fabs(a)
