from ..base cimport Planes
from ..layout cimport Block, Combination, Design, Factor, Panel
from ..rows.basis cimport Expansion
from .estimate cimport Estimate
from .report cimport Report
from .state cimport Ladder


# What all the bands share. The maps act on [w, y's shift] unless stated.
cdef struct Plan:
    Design* design  # of the solution
    Estimate estimate  # its own too, but with the factor of the terms alone
    const Factor* effects  # its factor, whose pages the bands are the first to touch
    const Panel* targets
    Design across  # reads yᵀ, whose rows are the targets
    Py_ssize_t width  # targets in a band
    Py_ssize_t depth  # rows of y that are packed at once
    bint in_place  # y's rows are contiguous float64
    const double* onto  # Qᵀ√W, then the weights
    Py_ssize_t onto_pitch
    Planes terms  # the unweighted rows of Z, each followed by its largest |zⱼ| / normⱼ
    bint has_low_terms
    Py_ssize_t ones  # a kept column of ones, which lets y be shifted; or −1
    Combination inverse  # R⁻¹, on Qᵀy
    Combination factor  # −R, in double-double
    Combination to_unit  # to the coefficients as the promise measures them
    Combination to_user  # with no values, if float64 cannot hold them
    const double* deviations  # the standard errors when σ = 1
    double coef_error  # as shares of the norm of what was projected, and of its square
    double rss_error
    Expansion expansion
    Report out
    bint abandoned  # for Ctrl-C, a cell that is not finite, or a target out of range


# A thread's memory. Each column has a cell for each of the band's targets.
cdef struct Band:
    Ladder ladder  # for one target
    Panel target
    Block block  # of yᵀ
    Py_ssize_t first
    Py_ssize_t count
    Planes w  # p + 1 columns
    Planes sums  # p + 1
    double* mapped  # p
    double* peaks
    double* squares
    double* zeros
    double* missed


cdef void solve_band(Plan* plan, Band* band) noexcept nogil
