# The derived terms of a basis. Each kind has its kernel in kernels/term_*.pxi.

from ..base cimport dd


cdef enum TermKind:
    RECUR  # gain · ((t − centre) · parent − beta · grandparent)
    HINGE  # (t − centre)₊
    STEP  # 1 where t > centre. Kinds from here on have no unit; earlier ones gain their input's
    BSPLINE  # of degree `grandparent`, from centre to beta. A table of these has no other kind
    N_TERM_KINDS


# How a column follows from a mapped input t and from earlier columns. Column 0 is the constant.
cdef struct Term:
    dd centre
    dd beta
    dd gain
    double noise  # the input's rounding error, in units of t
    int kind
    int input
    int parent
    int grandparent


cdef enum:
    SPLINE_DEGREE_LIMIT = 9  # the kernel holds a triangle of this side on the stack


cdef inline dd knot_at(const Term* table, Py_ssize_t n_terms, Py_ssize_t i) noexcept nogil:
    """Knot i of a table of B-splines. Any degree + 1 adjacent terms are such a table too."""
    return table[i].centre if i < n_terms else table[i - table.grandparent - 1].beta


cdef inline Py_ssize_t span_of(
    const Term* table, Py_ssize_t first, Py_ssize_t last, dd t
) noexcept nogil:
    """The last of the B-splines first … last that starts at or before t, or else the first."""
    cdef Py_ssize_t half, n = last - first + 1
    cdef dd knot
    while n > 1:
        half = n // 2
        knot = table[first + half].centre
        first += half * ((t.hi - knot.hi) + (t.lo - knot.lo) >= 0)
        n -= half
    return first
