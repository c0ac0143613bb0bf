# The derived terms of a basis.

from ..base.doubledouble cimport dd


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
