# What a kernel works on.

from ..base cimport Planes, dd
from .panels cimport Span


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
    # The arithmetic prefetches the upcoming rows. If it is brief, the readers too, `lead` rows on.
    Span upcoming
    Py_ssize_t lead


# A matrix of coefficients: output t is Σⱼ values[t · pitch + j] · column j.
cdef struct Combination:
    Planes values
    Py_ssize_t pitch
    Py_ssize_t n_terms
    Py_ssize_t n_outputs
    bint triangular  # output t stops at column t


# What other columns leave of one, before any shift: column + constant ∓ Σ coef[j] · column j. A
# target subtracts all the terms but the intercept, and a term adds those before it.
cdef struct Residual:
    Py_ssize_t column
    const double* coef
    dd constant


# The rows of a sandwich's middle. Each pointer is to a column of a block, or to the first of p.
cdef struct Scoring:
    const double* q
    Py_ssize_t p
    const double* y
    const double* fitted  # NULL if y is a residual already
    int power
    double highest
    double* leverages
    double* out
