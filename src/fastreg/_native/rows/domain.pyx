"""The range of the rows that count, and the map of that range onto (−1, 1)."""

from libc.math cimport fabs

from ..base.arrays cimport blank, cells, zeros
from ..layout cimport Design
from .columns cimport Columns, Rows
from .driver cimport Pass, Sums, run_once
from .passes cimport survey_pass
from .pilot cimport unit_scale

cnp.import_array()


def survey(
    Rows rows not None, bint allow_empty=False, cnp.ndarray epsilons=None, cnp.ndarray origin=None
):
    """Raise for a bad cell. Otherwise return the number of rows that count, and over them the
    lowest and highest value of each column of [inputs, targets, weights], less its origin.
    Any `epsilons` are raised to the rounding that each input shows."""
    cdef Design design
    cdef Sums total
    rows.describe(&design)
    design.epsilons = NULL if epsilons is None else cells(epsilons)
    cdef Pass scan = survey_pass(&design, NULL if origin is None else cells(origin))
    cdef Py_ssize_t i, n = design.q + 1
    cdef cnp.ndarray peaks = blank(2 * n), low = blank(n), high = blank(n)
    total.values.hi = cells(peaks)
    run_once(&scan, &total, 1)
    if total.tally.fault or not (total.tally.n_obs or allow_empty):
        rows.complain(&total.tally)
    for i in range(n):
        cells(low)[i], cells(high)[i] = -cells(peaks)[2 * i], cells(peaks)[2 * i + 1]
    return total.tally.n_obs, low, high


cdef class Domain:
    """Maps each input onto t = scale · x − shift, which spans centre ± radius inside (−1, 1)."""

    def __cinit__(self, cnp.npy_intp n):
        self.low, self.high, self.scale, self.shift = zeros(n), zeros(n), zeros(n), zeros(n)
        self.centre, self.radius, self.noise = zeros(n), zeros(n), zeros(n)

    def ends_from(self, double origin):
        """The ends of the last input, less this origin, to full precision."""
        return (self.origin - origin) + self.below, (self.origin - origin) + self.above

    cdef void cover(
        self, Py_ssize_t v, double origin, double low, double high, double epsilon
    ) noexcept:
        """Input v runs from origin + low to origin + high."""
        cdef double middle = origin + (low / 2 + high / 2), radius = high / 2 - low / 2
        cdef double noise = epsilon * (fabs(middle) + radius)
        cdef bint constant = radius <= 3 * noise
        if constant:
            radius = fabs(middle) or 1
        cdef double scale = unit_scale(radius)
        self.origin, self.below, self.above = origin, low, high
        cells(self.low)[v], cells(self.high)[v] = origin + low, origin + high
        cells(self.scale)[v], cells(self.shift)[v] = scale, middle * scale
        cells(self.centre)[v] = ((origin - middle) + (low / 2 + high / 2)) * scale
        cells(self.radius)[v] = radius * scale
        # Rounding cannot change the rank of the powers of one input, unless it is all there is.
        cells(self.noise)[v] = noise * scale if constant or self.low.shape[0] > 1 else 0


def interval(low, high, epsilons=None, margins=None):
    """The domain of inputs with known ends. The map allows for `margins` beyond them."""
    cdef Domain domain = Domain(len(low))
    for v in range(len(low)):
        margin = 0 if margins is None else margins[v]
        epsilon = 0 if epsilons is None else epsilons[v]
        domain.cover(v, 0, low[v] - margin, high[v] + margin, epsilon)
        domain.below, domain.above = low[v], high[v]
    return domain


def domain_of(Rows rows not None, bint with_targets=False):
    """The domain of the rows that count. Raises for a bad cell, but does not read the targets
    unless asked, or their gaps leave rows out."""
    cdef Columns inputs = rows.inputs
    if not (rows.drop or with_targets):
        rows = Rows.__new__(Rows, inputs, None, rows.weights, False)
    cdef Py_ssize_t v, n = inputs.table.n_columns
    cdef Domain domain = Domain.__new__(Domain, n)
    cdef cnp.ndarray epsilons = domain.noise  # until each is turned into its input's noise
    cdef cnp.ndarray low, high, origin = None
    domain.n_obs, low, high = survey(rows, False, epsilons)
    if inputs.table.two_words and (high[:n] - low[:n] < 1e-9 * abs(high[:n])).any():
        origin = high.copy()  # float64 barely resolves this range, so look again from nearby
        origin[n:] = 0
        _, low, high = survey(rows, origin=origin)
    for v in range(n):
        domain.cover(
            v, 0 if origin is None else cells(origin)[v], cells(low)[v], cells(high)[v],
            cells(epsilons)[v],
        )
    return domain
