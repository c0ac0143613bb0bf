# The derived terms of a basis. Each kind has its kernel in kernels/term_*.pxi.

from ..base cimport dd


cdef enum TermKind:
    RECUR  # gain · ((t − centre) · parent − beta · grandparent)
    HINGE  # (t − centre)₊
    STEP  # 1 where t > centre. Kinds from here on have no unit; earlier ones gain their input's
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
