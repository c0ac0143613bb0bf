# The kernels that take a fit in each lane. A last axis runs across the lanes.

from libc.string cimport memset

from fastreg._native.base cimport LANE_CHAIN, dd
from fastreg._native.layout cimport (
    Lanes, Limits, Model, Sheet, Slab, Span, Stretch, Sweep, lane_scratch, n_sums, slab_scratch,
    sums_size,
)

LANES = kernels.lanes


def add_exactly(cnp.ndarray total, cnp.ndarray carry, gain, cnp.ndarray part):
    kernels.add_exactly(planes(total), cells(carry), dd(gain[0], gain[1]), planes(part), carry.size)


def extended_dot(cnp.ndarray u, cnp.ndarray v):
    cdef dd total = kernels.extended_dot(planes(u), planes(v), u.shape[1])
    return [total.hi], [total.lo]


def axpy(cnp.ndarray total, double gain, cnp.ndarray part):
    kernels.axpy(cells(total), gain, cells(part), total.size)


def plain_dot(cnp.ndarray u, cnp.ndarray v):
    return kernels.plain_dot(cells(u), cells(v), u.size)


def fade(cnp.ndarray ages, double rate, cnp.ndarray weights):
    kernels.fade(cells(ages), dd(rate, 0), cells(weights), cells(weights), ages.size)


cdef Slab slab_of(cnp.ndarray table):
    """From (rows, inputs and then y, lanes)."""
    cdef Slab slab
    cdef Py_ssize_t row = table.shape[1] * kernels.lanes
    memset(&slab, 0, sizeof(Slab))
    slab.inputs, slab.n_rows = Sheet(cells(table), row, kernels.lanes), table.shape[0]
    slab.targets = Sheet(cells(table) + row - kernels.lanes, row, 0)
    return slab


def evaluate(cnp.ndarray table, cnp.ndarray coef):
    cdef Slab slab = slab_of(table)
    out = np.zeros((slab.n_rows, LANES))
    kernels.evaluate(&slab, Model(table.shape[1] + 1, 1, 0, 0), cells(coef), cells(out), LANES)
    return out


cdef class LaneRig:
    """For linear models with an intercept, and up to 64 fits."""

    cdef Lanes lanes
    cdef Sweep sweep
    cdef Stretch stretch
    cdef readonly object sums, shifts, coef, total, tails
    cdef object owners

    def __cinit__(self, Py_ssize_t n):
        cdef Model model = Model(n, 1, False, False)
        cdef Py_ssize_t size = sums_size(model)
        self.sums, self.shifts = np.zeros((2, n_sums(model), LANES)), np.zeros((n, LANES))
        self.coef, self.total = np.zeros((64, n - 1)), np.zeros((2, size))
        self.tails = np.zeros((2, 65, size))
        zeros, ones, others = np.zeros(n * PITCH), np.ones(64), np.zeros(64 * n)
        scratch = np.zeros(lane_scratch(model))
        self.owners = [zeros, ones, others, scratch]
        self.lanes.model, self.lanes.sums, self.lanes.pitch = model, planes(self.sums), LANES
        self.lanes.shifts, self.lanes.scratch = cells(self.shifts), cells(scratch)
        self.lanes.least = self.stretch.least = cells(ones)
        self.lanes.limits = Limits(1e-13, 5e-9, 4e-16, 1e-28, 1e-120, 1e-11, 0, 0, cells(zeros), 0)
        self.lanes.results.coef, self.sweep.shifts = cells(self.coef), cells(zeros)
        self.lanes.results.errors = self.lanes.results.rss = cells(others)
        self.lanes.results.r2 = self.lanes.results.intercept_low = cells(others)
        self.lanes.results.n_obs = self.lanes.results.rank = <Py_ssize_t*>cells(others)
        self.stretch.total, self.stretch.tails = planes(self.total), planes(self.tails)

    def sum_slab(self, cnp.ndarray table):
        cdef Slab slab = slab_of(table)
        scratch = np.zeros(slab_scratch(self.lanes.model, LANE_CHAIN))
        slab.scratch = cells(scratch)
        kernels.sum_slab(&slab, &self.lanes)

    def solve_lanes(self):
        return kernels.solve_lanes(&self.lanes, Span(0, LANES, 1, NULL))

    def load(self, Rig rows, cnp.ndarray restarts):
        self.owners += rows, restarts
        self.sweep.block, self.sweep.restarts = rows.block, restarts.data
        self.stretch.fits = rows.block.rows

    def sum_sweep(self):
        kernels.sum_sweep(&self.sweep, &self.stretch, &self.lanes)

    def sum_tails(self):
        kernels.sum_tails(&self.sweep, &self.stretch, &self.lanes)

    def solve_stretch(self, cnp.ndarray tail_rows):
        self.stretch.tail_rows = <Py_ssize_t*>tail_rows.data
        return kernels.solve_stretch(&self.sweep, &self.stretch, &self.lanes)
