# The plain structures that every layer shares. Throughout, a design has p terms and k targets,
# and its q = p + k columns are Z = √weight · (scale · [terms, targets] − shift).

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport fabs

from .doubledouble cimport Planes, dd


cdef enum Cell:
    FLOAT64, FLOAT32, FLOAT16, INT8, INT16, INT32, UINT8, UINT16, UINT32, BOOL
    # These need more than 53 bits, and are read as hi + lo.
    INT64, UINT64, LONG_DOUBLE, TIME


cdef inline double epsilon_of(Cell cell) noexcept nogil:
    if cell == FLOAT64:
        return DBL_EPSILON
    if cell == FLOAT32:
        return FLT_EPSILON
    if cell == FLOAT16:
        return 2.0**-10
    if cell == LONG_DOUBLE:
        return 2.0**-63
    return DBL_EPSILON**2 if cell == TIME else 0


# Adjacent columns of one type, where the user keeps them. Strides are in bytes.
cdef struct Panel:
    const char* data
    Py_ssize_t row_stride
    Py_ssize_t column_stride
    Py_ssize_t n_columns
    Cell cell
    bint swapped
    bint plain  # aligned, native, unmasked float64 or float32
    dd tick  # seconds, for TIME
    const char* mask  # NULL, or true where a cell is missing
    Py_ssize_t mask_row_stride
    Py_ssize_t mask_column_stride


cdef struct Table:
    Panel* panels
    Py_ssize_t n_panels
    Py_ssize_t n_columns
    bint wide  # some cell needs more than 53 bits


# Rows first, first + step, …, looked up in `order` unless it is NULL.
cdef struct Span:
    Py_ssize_t first
    Py_ssize_t count
    Py_ssize_t step
    const Py_ssize_t* order


cdef enum Operation:
    RECUR  # gain · ((t − centre) · parent − drag · grandparent)
    HINGE  # (t − centre)₊
    STEP  # 1 where t > centre


# How one column of a nonlinear basis follows from a mapped input t and from earlier columns.
# Column 0 is the constant.
cdef struct Term:
    dd centre
    dd drag
    dd gain
    double noise  # the input's rounding error, in units of t
    int operation
    int input
    int parent
    int grandparent


cdef struct Design:
    Table inputs
    Table targets
    Table weights  # no columns if unweighted
    Span rows
    bint drop  # leave out rows with missing cells
    bint screen  # inspect every cell; without it, a bad one only spoils the sums
    bint weights_apart  # leave the rows unweighted, and put the scaled weights in the spare column
    bint in_place  # the fused kernel reads the inputs, and blocks have no room for them
    int intercept  # 1 if the first term is the constant, else 0
    Py_ssize_t p
    Py_ssize_t q
    double* scale  # q powers of two
    double* shift  # q
    # Passes fill these in, as kernels/traits.pxi describes, unless they are NULL.
    double* epsilons  # the rounding of each input; without them, that of its dtype is assumed
    double* levels  # p: the value of each term that is constant
    double root_scale  # a power of two that multiplies √weight
    # A nonlinear basis, on t = input_scale · x − input_shift. NULL means the inputs themselves.
    const Term* terms
    const double* input_scale
    const double* input_shift
    bint nested  # each term is one more power of one input
    bint delicate  # the terms lose digits in float64
    double term_error  # what they lose otherwise, relative to a column's norm


cdef enum Offence:
    NO_OFFENCE, MISSING, INFINITE, NEGATIVE_WEIGHT, UNEVEN_GAPS


# What a pass learns about the rows, besides its sums.
cdef struct Tally:
    Py_ssize_t n_obs
    Py_ssize_t n_dropped
    double log_weights  # Σ log weight
    double largest_root  # √weight of the heaviest row, and 1/√weight of the lightest that counts;
    double largest_inverse_root  # both 0 without weights
    Offence offence  # the first, with its row, and its column in [inputs, targets, weights]
    Py_ssize_t row
    Py_ssize_t column


# Cache-sized rows of Z, column by column, with zeros up to a whole vector.
cdef struct Block:
    Planes root  # √weight; the constant column, if there is one
    Planes z  # column j starts at j · pitch
    Planes spare  # columns that a pass may use as it likes
    Py_ssize_t pitch
    Py_ssize_t n_rows  # with the zeros
    Py_ssize_t n_ones  # the root holds this many ones from an earlier fill
    double* norms  # scratch for the extended products
    Span rows
    # Either the arithmetic prefetches the upcoming rows, or the readers prefetch `lead` rows on.
    Span upcoming
    Py_ssize_t lead


# Row j is [R, Qᵀy | R⁻ᵀ] for Z = QR: what elimination leaves of [ZᵀZ | I]. An aliased row
# is zero on the left, and on the right holds the combination of columns that vanishes. That may
# involve later columns, and R then has entries under its diagonal, in the aliased column.
cdef struct Factor:
    Planes rows
    Py_ssize_t p
    Py_ssize_t q
    Py_ssize_t inverse  # where R⁻ᵀ starts in a row
    Py_ssize_t pitch
    double* noise  # the rounding level of each column
    double* kept  # 1, or 0 where aliased
    double* remainders  # if extended, the length that elimination left of each column
    Py_ssize_t rank
    bint extended
    bint whole_rows  # elimination starts at column 0, and not at the diagonal


cdef enum:
    MAX_LANES = 8  # arrays that kernels load are padded to the widest vector
    COLUMN_LIMIT = 10000  # the factor of this many takes 1.6 GB
    TILE = 4  # the side of a register tile of the Gram matrix


cdef inline bint is_same_level(double a, double b) noexcept nogil:
    """Weighted rows give a constant column's value only to within a few roundings."""
    return fabs(a - b) <= 1e-15 * fabs(a)


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t multiple) noexcept nogil:
    return (n + multiple - 1) // multiple * multiple


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + MAX_LANES - 1) & -MAX_LANES


cdef inline Py_ssize_t row_at(const Span* rows, Py_ssize_t i) noexcept nogil:
    i = rows.first + i * rows.step
    return rows.order[i] if rows.order else i


cdef inline Span subspan(const Span* rows, Py_ssize_t start, Py_ssize_t most) noexcept nogil:
    cdef Py_ssize_t left = rows.count - start
    return Span(rows.first + start * rows.step, max(0, min(most, left)), rows.step, rows.order)


# The Gram matrix is stored as rows of length q, upper triangle only. Products of two different
# targets are never needed, so the targets past the last tile of terms share one row.
cdef inline Py_ssize_t gram_rows(Py_ssize_t p, Py_ssize_t q) noexcept nogil:
    return min(q, p + TILE)


cdef inline Py_ssize_t gram_size(Py_ssize_t p, Py_ssize_t q) noexcept nogil:
    return padded(gram_rows(p, q) * q + TILE)


cdef inline Py_ssize_t diagonal(Py_ssize_t p, Py_ssize_t q, Py_ssize_t j) noexcept nogil:
    return min(j, p + TILE - 1) * q + j


# Hands out pieces of one allocation. With no memory it only measures them.
cdef struct Arena:
    double* memory
    Py_ssize_t used


cdef inline double* take(Arena* arena, Py_ssize_t n) noexcept nogil:
    cdef double* piece = arena.memory + arena.used if arena.memory else NULL
    arena.used += padded(n)
    return piece


cdef inline Planes take_planes(Arena* arena, Py_ssize_t n) noexcept nogil:
    cdef double* hi = take(arena, n)
    return Planes(hi, take(arena, n))


cdef inline Arena arena_at(void* memory) noexcept nogil:
    """Start on a cache line, which costs up to MAX_LANES doubles."""
    return Arena(<double*>((<size_t>memory + 63) & ~(<size_t>63)), 0)


# A matrix of coefficients: output t is Σⱼ values[t · pitch + j] · column j.
cdef struct Combination:
    Planes values
    Py_ssize_t pitch
    Py_ssize_t n_terms
    Py_ssize_t n_outputs
    bint triangular  # output t stops at column t


# One instruction set's kernels. Each is described where it is defined, in kernels/.
cdef struct Kernels:
    Py_ssize_t lanes
    void (*fill)(const Design*, Block*, bint, Tally*) noexcept nogil
    void (*survey)(const Design*, Block*, const double*, double*, Tally*) noexcept nogil
    void (*gram)(const Design*, Block*, double*) noexcept nogil
    void (*dots)(const Block*, const double*, const double*, Py_ssize_t, double*) noexcept nogil
    void (*extended_gram)(const Design*, Block*, Planes) noexcept nogil
    void (*extended_gradient)(const Design*, Block*, Planes) noexcept nogil
    void (*combine)(const Design*, Block*, const Combination*, double*) noexcept nogil
    void (*subtract)(Block*, const Combination*, Planes) noexcept nogil
    void (*square_rows)(const Block*, const double*, Py_ssize_t, double*) noexcept nogil
    void (*scale_rows)(
        const Block*, const double*, Py_ssize_t, const double*, double*
    ) noexcept nogil
    void (*fused_gradient)(const Design*, Block*, const double*, double*, Tally*) noexcept nogil
    void (*running_gram)(const Design*, const Block*, Planes, Planes, bint) noexcept nogil
    void (*accumulate)(Planes, double*, Planes, Py_ssize_t) noexcept nogil
    bint (*eliminate)(Factor*, Planes, Py_ssize_t, const double*) noexcept nogil
    void (*apply_inverse)(const Factor*, Planes, Planes) noexcept nogil
    void (*apply_transpose)(const Factor*, Planes, Planes) noexcept nogil
