"""A double-double Gram matrix that stands in for rows that cannot be read again."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fabs, ilogb, ldexp, log
from libc.string cimport memcpy, memset

from ..base.doubledouble cimport Planes, dd, dd_add, dd_mul, get, put, two_sum
from ..base.tuning cimport FEW_ROWS
from ..kernels.dispatch cimport kernels
from ..layout.design cimport Design, is_same_level
from ..layout.panels cimport Span
from ..layout.tally cimport Tally
from ..layout.triangle cimport diagonal, gram_size
from ..rows.basis cimport Basis
from ..rows.columns cimport Rows
from ..rows.passes cimport first_shifted
from .ladder cimport Ladder, Method, Stage, default_goal, finish_from_sums
from .solver cimport Solution, check_outcome, method_named, policy_named

cnp.import_array()


cdef inline double* cells(cnp.ndarray array) noexcept:
    return <double*>array.data


cdef class StoredGram:
    """ZᵀZ in three words, with Z's shift and scale. Never changed once made."""

    cdef readonly Basis basis
    cdef Design design  # its sizes only
    cdef readonly cnp.ndarray gram, scale, shift, epsilons
    cdef cnp.ndarray levels  # as a design's, but before the scaling
    cdef double root_scale, log_weights, least_root, greatest_root
    cdef readonly Py_ssize_t n_obs, n_dropped

    def __cinit__(self, Basis basis not None, Py_ssize_t n_inputs, Py_ssize_t n_targets):
        """A summary of no rows."""
        self.basis, self.root_scale = basis, 1
        self.design.inputs.n_columns, self.design.targets.n_columns = n_inputs, n_targets
        basis.describe(&self.design)
        self.gram = np.zeros((3, gram_size(self.design.p, self.design.q)))
        self.scale, self.shift = np.ones(self.design.q), np.zeros(self.design.q)
        self.epsilons, self.levels = np.zeros(n_inputs + n_targets), np.full(self.design.p, NAN)
        self.least_root, self.greatest_root = INFINITY, 0

    @property
    def n_targets(self):
        return self.design.targets.n_columns

    cdef StoredGram blank(self):
        return StoredGram(self.basis, self.design.inputs.n_columns, self.design.targets.n_columns)

    cdef Planes planes(self) noexcept:
        return Planes(cells(self.gram), cells(self.gram) + self.gram.shape[1])

    def state(self):
        """The upper triangle's rows for the terms, then the targets' squares, in three words."""
        cdef Py_ssize_t p = self.design.p, q = self.design.q
        return {
            "products": np.triu(self.gram[:, :p * q].reshape(3, p, q)),
            "squares": self.gram[:, [diagonal(p, q, j) for j in range(p, q)]],
            "scale": self.scale, "shift": self.shift, "epsilons": self.epsilons,
            "levels": self.levels, "root_range": (self.least_root, self.greatest_root),
            "root_scale": self.root_scale, "log_weights": self.log_weights,
            "n_obs": self.n_obs, "n_dropped": self.n_dropped,
        }

    @staticmethod
    def from_state(Basis basis, state):
        k = state["squares"].shape[1]
        cdef StoredGram summary = StoredGram(basis, len(state["epsilons"]) - k, k)
        cdef Py_ssize_t p = summary.design.p, q = summary.design.q
        summary.gram[:, :p * q] = state["products"].reshape(3, p * q)
        summary.gram[:, [diagonal(p, q, j) for j in range(p, q)]] = state["squares"]
        summary.scale[:], summary.shift[:] = state["scale"], state["shift"]
        summary.epsilons[:], summary.levels[:] = state["epsilons"], state["levels"]
        summary.least_root, summary.greatest_root = state["root_range"]
        summary.root_scale, summary.log_weights = state["root_scale"], state["log_weights"]
        summary.n_obs, summary.n_dropped = state["n_obs"], state["n_dropped"]
        return summary

    cdef inline double size(self, Py_ssize_t j) noexcept:
        return cells(self.gram)[diagonal(self.design.p, self.design.q, j)] + fabs(
            cells(self.shift)[j]
        )

    cdef StoredGram rescaled(self, StoredGram like):
        cdef StoredGram out = self.blank()
        cdef Py_ssize_t i, j, word, at, p = self.design.p, q = self.design.q
        cdef cnp.ndarray powers = np.empty(q, np.intc)
        cdef int* power = <int*>powers.data
        for j in range(q):
            power[j] = ilogb(cells(like.scale)[j]) - ilogb(cells(self.scale)[j])
            cells(out.shift)[j] = ldexp(cells(self.shift)[j], power[j])
            power[j] += ilogb(like.root_scale) - ilogb(self.root_scale)
        for i in range(q):
            for j in range(i, q if i < p else i + 1):
                for word in range(3):
                    at = word * self.gram.shape[1] + (i * q + j if i < p else diagonal(p, q, i))
                    cells(out.gram)[at] = ldexp(cells(self.gram)[at], power[i] + power[j])
        return out

    cdef void move_to(self, const double* shift, dd* steps) noexcept:
        """With z′ = z + d: Gᵢⱼ′ = Gᵢⱼ + dᵢG₀ⱼ + dⱼG₀ᵢ′."""
        cdef Py_ssize_t i, j, at, p = self.design.p, q = self.design.q
        cdef Planes gram = self.planes()
        cdef dd moved_sum
        for j in range(q):
            steps[j] = two_sum(cells(self.shift)[j], -shift[j])
        for i in range(q - 1, -1, -1):  # row 0 is needed until last
            moved_sum = dd_add(get(gram, i), dd_mul(steps[i], get(gram, 0)))
            for j in range(i, q if i < p else i + 1):
                at = i * q + j if i < p else diagonal(p, q, i)
                if steps[i].hi or steps[j].hi:
                    put(gram, at, dd_add(
                        get(gram, at),
                        dd_add(dd_mul(steps[i], get(gram, j)), dd_mul(steps[j], moved_sum))
                    ))

    def __add__(self, StoredGram other not None):
        if other.n_targets != self.n_targets:
            raise ValueError(
                f"y has {other.n_targets} columns but earlier rows had {self.n_targets}"
            )
        cdef StoredGram total = self.blank(), mine, theirs
        cdef Py_ssize_t j, size = self.gram.shape[1]
        # Of two scales, the one for the larger values cannot overflow.
        for j in range(self.design.q):
            cells(total.scale)[j] = min(
                cells(self.scale)[j] if self.size(j) or not other.size(j) else INFINITY,
                cells(other.scale)[j] if other.size(j) else INFINITY,
            )
        total.root_scale = min(
            self.root_scale if self.n_obs or not other.n_obs else INFINITY,
            other.root_scale if other.n_obs else INFINITY,
        )
        mine, theirs = self.rescaled(total), other.rescaled(total)
        total.shift[:] = mine.shift if self.n_obs else theirs.shift
        if self.design.intercept and self.n_obs and other.n_obs:
            for j in range(first_shifted(&self.design), self.design.q):
                cells(total.shift)[j] += common_shift(mine, theirs, j)
            steps = np.empty((self.design.q, 2))
            mine.move_to(cells(total.shift), <dd*>cells(steps))
            theirs.move_to(cells(total.shift), <dd*>cells(steps))
        total.gram = mine.gram
        total.gram[2] += theirs.gram[2]
        kernels.accumulate(total.planes(), cells(total.gram) + 2 * size, theirs.planes(), size)
        total.epsilons = np.maximum(self.epsilons, other.epsilons)
        for j in range(self.design.p):
            cells(total.levels)[j] = common_level(self, other, j)
        total.least_root = min(self.least_root, other.least_root)
        total.greatest_root = max(self.greatest_root, other.greatest_root)
        total.n_obs, total.n_dropped = self.n_obs + other.n_obs, self.n_dropped + other.n_dropped
        total.log_weights = self.log_weights + other.log_weights
        return total

    def solve(self, method="auto", policy="earliest"):
        """The solution for all the rows summarised, of which there must be some."""
        cdef Solution solution = Solution.__new__(Solution)
        cdef Ladder ladder
        cdef Py_ssize_t q = self.design.q
        ladder.design, ladder.goal = self.design, default_goal()
        ladder.goal.method, ladder.goal.policy = method_named(method), policy_named(policy)
        ladder.design.rows, ladder.design.root_scale = Span(0, 1, 1, NULL), self.root_scale
        cdef cnp.ndarray levels = self.levels * self.scale[:self.design.p]
        ladder.design.epsilons, ladder.design.levels = cells(self.epsilons), cells(levels)
        _scratch = solution.prepare(&ladder, 1)
        memcpy(ladder.design.scale, cells(self.scale), q * sizeof(double))
        memcpy(ladder.design.shift, cells(self.shift), q * sizeof(double))
        ladder.sums.values = self.planes()
        memset(&ladder.sums.tally, 0, sizeof(Tally))
        ladder.sums.tally.n_obs, ladder.sums.tally.n_dropped = self.n_obs, self.n_dropped
        ladder.sums.tally.log_weights = self.log_weights + 2 * self.n_obs * log(self.root_scale)
        ladder.sums.tally.largest_root = self.greatest_root * self.root_scale
        ladder.sums.tally.largest_inverse_root = 1 / (self.least_root * self.root_scale)
        with nogil:
            finish_from_sums(&ladder)
        check_outcome(&ladder)
        solution.adopt(&ladder)
        return solution


cdef double common_level(StoredGram a, StoredGram b, Py_ssize_t j) noexcept:
    cdef double first = cells(a.levels)[j], second = cells(b.levels)[j]
    if not (a.n_obs and b.n_obs):
        return first if a.n_obs else second
    return first if is_same_level(first, second) else NAN


cdef double common_shift(StoredGram a, StoredGram b, Py_ssize_t j) noexcept:
    """How far to move a's shift: to the joint mean, once that is over a deviation away. Each
    move rounds the sums, so they should be few."""
    cdef const double* first = cells(a.gram)
    cdef const double* second = cells(b.gram)
    cdef Py_ssize_t at = diagonal(a.design.p, a.design.q, j)
    cdef double gap = cells(b.shift)[j] - cells(a.shift)[j], weight = first[0] + second[0]
    cdef double mean = (first[j] + second[j] + gap * second[0]) / weight
    cdef double square = first[at] + second[at] + gap * (2 * second[j] + gap * second[0])
    return mean if 2 * mean * mean * weight > square else 0


def summarise(Rows rows not None, Basis basis not None, bint extended=False):
    """The summary of these rows: from a float64 pass if they are well-conditioned by themselves,
    since its error is then small in every direction, whatever is added later."""
    cdef StoredGram summary = StoredGram(basis, rows.inputs.table.n_columns, rows.targets.table.n_columns)
    cdef Solution solution = Solution.__new__(Solution)
    cdef Ladder ladder
    cdef Py_ssize_t j
    if not rows.inputs.n_rows:
        return summary
    ladder.goal = default_goal()
    ladder.goal.summary = True
    if extended or rows.inputs.n_rows <= max(FEW_ROWS, 2 * summary.design.p):
        ladder.goal.method = Method.QR
    _scratch = solution.run(&ladder, rows, basis)
    summary.n_dropped = ladder.sums.tally.n_dropped
    if ladder.stage == Stage.BAD_CELL:
        rows.complain(&ladder.sums.tally)
    if ladder.stage == Stage.NO_ROWS:
        return summary
    check_outcome(&ladder)
    solution.adopt(&ladder)
    cdef Py_ssize_t size = summary.gram.shape[1] * sizeof(double)
    memcpy(summary.planes().hi, ladder.sums.values.hi, size)
    if ladder.demoted or ladder.goal.method == Method.QR:
        memcpy(summary.planes().lo, ladder.sums.values.lo, size)
    summary.scale = solution.scale
    summary.shift = solution.shift
    summary.root_scale = solution.root_scale
    summary.n_obs, summary.log_weights = solution.n_obs, solution.log_weights
    summary.least_root, summary.greatest_root = solution.root_range
    summary.epsilons = rows.epsilons
    if ladder.design.epsilons:
        memcpy(
            summary.epsilons.data, ladder.epsilons, rows.inputs.table.n_columns * sizeof(double)
        )
    for j in range(ladder.design.p if ladder.design.levels else 0):
        cells(summary.levels)[j] = ladder.levels[j] / ladder.design.scale[j]
    return summary
