"""A Gram matrix that stands in for rows that cannot be read again."""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN
from libc.string cimport memcpy, memset

from ..base cimport FEW_ROWS, Planes, begin_watch, thread_limit
from ..base.arrays cimport blank, cells, zeros
from ..layout cimport Design, Span, Tally, diagonal, gram_size
from ..rows.basis cimport Basis
from ..rows.columns cimport Columns, Rows
from .constrained cimport Job
from .constrained_solver cimport fields_within
from .errors cimport EXTENDED_ERROR
from .estimate cimport INPUT_ROUNDINGS
from .gram cimport Gram, merge_grams, rescale_gram
from .ladder cimport Ladder, Method, Stage, default_goal, solve_gram
from .penalty cimport scale_under
from .solution cimport Solution, tally_fields, tally_of
from .solver cimport conclude, goal_named, prepare, run_ladder
from .state cimport has_extended_sums

from ..rows.basis import LINEAR

cnp.import_array()


cdef class StoredGram:
    """ZᵀZ in three words, with Z's shift and scale. Never changed once it is handed out."""

    cdef readonly Basis basis
    cdef readonly cnp.ndarray epsilons  # of the inputs, then of the targets
    cdef cnp.ndarray words, frame
    cdef Design design
    cdef Gram gram

    def __cinit__(self, Basis basis not None, Py_ssize_t n_inputs, Py_ssize_t n_targets):
        """That of no rows."""
        cdef Design* design = &self.design
        design.inputs.n_columns, design.targets.n_columns = n_inputs, n_targets
        basis.describe(design)
        cdef Py_ssize_t q = design.q, size = gram_size(design.p, q)
        self.basis, self.epsilons = basis, zeros(n_inputs + n_targets)
        self.words, self.frame = np.zeros((3, size)), np.repeat([[1], [0], [NAN]], q, 1)
        design.scale, design.shift = cells(self.frame), cells(self.frame) + q
        design.levels, design.epsilons = cells(self.frame) + 2 * q, cells(self.epsilons)
        design.rows, design.root_scale = Span(0, 1, 1, NULL), 1
        self.gram.sums.values = Planes(cells(self.words), cells(self.words) + size)
        self.gram.sums.carry, self.gram.design = cells(self.words) + 2 * size, design

    @property
    def n_targets(self):
        return self.design.targets.n_columns

    @property
    def n_obs(self):
        return self.gram.sums.tally.n_obs

    cdef StoredGram copy(self):
        cdef StoredGram twin = StoredGram(self.basis, self.design.inputs.n_columns, self.n_targets)
        twin.words[:], twin.frame[:], twin.epsilons[:] = self.words, self.frame, self.epsilons
        twin.gram.sums.tally, twin.design.root_scale = self.gram.sums.tally, self.design.root_scale
        return twin

    cdef void take_frame(self, const Design* design, Tally tally) noexcept:
        memcpy(self.design.scale, design.scale, design.q * sizeof(double))
        memcpy(self.design.shift, design.shift, design.q * sizeof(double))
        if not tally.largest_root:  # weights of 1, which must show beside those of other rows
            tally.largest_root = tally.largest_inverse_root = 1
        self.gram.sums.tally, self.design.root_scale = tally, design.root_scale

    def fields(self):
        """With the upper triangle's rows for the terms, and the targets' squares."""
        cdef Py_ssize_t p = self.design.p, q = self.design.q
        scale, shift, levels = self.frame
        return tally_fields(self.gram.sums.tally, self.design.root_scale) | {
            "products": np.triu(self.words[:, :p * q].reshape(3, p, q)),
            "squares": self.words[:, [diagonal(p, q, j) for j in range(p, q)]],
            "scale": scale, "shift": shift, "levels": levels[:p] / scale[:p],
            "epsilons": self.epsilons,
        }

    @staticmethod
    def of(Basis basis not None, dict fields not None):
        k, scale = fields["squares"].shape[1], fields["scale"]
        cdef StoredGram self = StoredGram(basis, len(fields["epsilons"]) - k, k)
        cdef Py_ssize_t p = self.design.p, q = self.design.q
        self.words[:, :p * q] = fields["products"].reshape(3, p * q)
        self.words[:, [diagonal(p, q, j) for j in range(p, q)]] = fields["squares"]
        self.frame[:2], self.frame[2, :p] = (scale, fields["shift"]), fields["levels"] * scale[:p]
        self.epsilons[:] = fields["epsilons"]
        self.gram.sums.tally, self.design.root_scale = tally_of(fields), fields["root_scale"]
        return self

    def __add__(self, StoredGram other not None):
        if other.n_targets != self.n_targets:
            raise ValueError(
                f"y has {other.n_targets} columns but earlier rows had {self.n_targets}"
            )
        cdef StoredGram first = self if self.n_obs else other, total = first.copy(), part
        if self.n_obs and other.n_obs:
            part, scratch = other.copy(), blank(3 * self.design.q)
            merge_grams(&total.gram, &part.gram, cells(scratch))
        total.gram.sums.tally.n_dropped = (
            self.gram.sums.tally.n_dropped + other.gram.sums.tally.n_dropped
        )
        np.maximum(self.epsilons, other.epsilons, out=total.epsilons)
        return total

    cdef StoredGram copy_under(self, double alpha):
        """One that the ladder may write on, in scales that suit this penalty."""
        cdef StoredGram twin = self.copy()
        scale = np.array([scale_under(alpha, &self.design, j) for j in range(self.design.q)])
        rescale_gram(&twin.gram, cells(scale), self.design.root_scale)
        return twin

    def solve(
        self, Basis basis not None, method="auto", policy="earliest", bint quickly=False,
        double alpha=0,
    ):
        """The solution for all the rows, of which there must be some. The basis is their own, but
        may know more of its inputs' rounding. `quickly` settles for a float64 factor and one step
        of refinement, if κ allows."""
        cdef Solution solution = Solution.__new__(Solution)
        cdef Ladder ladder
        if alpha:
            self = self.copy_under(alpha)
        ladder.design, ladder.goal = self.design, goal_named(method, policy, alpha)
        basis.describe(&ladder.design)
        _scratch = prepare(solution, basis, &ladder, 1)
        ladder.work.n_threads = thread_limit()  # for the elimination, which needs no blocks
        ladder.goal.trusts_sums, ladder.sums.values = quickly, self.gram.sums.values
        with nogil:
            solve_gram(&ladder, &self.gram)
        conclude(solution, &ladder)
        return solution

    def solve_within(self, Basis basis not None, region, method="auto", policy="earliest"):
        """As constrained_solver.pyx's function of this name."""
        cdef Solution free = self.solve(basis, method, policy)
        cdef Ladder ladder
        cdef Job job
        memset(&job, 0, sizeof(Job))
        ladder.design, ladder.estimate, ladder.sums = free.design, free.estimate, self.gram.sums
        job.ladder, job.gram_error = &ladder, EXTENDED_ERROR
        begin_watch(&ladder.work.watch, True)
        return free, fields_within(&job, free, region)


def summarise(Rows rows not None, Basis basis not None, bint extended=False):
    """The Gram matrix of these rows: from a float64 pass, if merging.pyx allows it."""
    cdef StoredGram total = StoredGram(basis, rows.inputs.n_columns, rows.targets.n_columns)
    cdef Solution solution = Solution.__new__(Solution)
    cdef Ladder ladder
    cdef Py_ssize_t p = total.design.p, size = total.words.shape[1] * sizeof(double)
    if not rows.inputs.n_rows:
        return total
    ladder.goal = default_goal()
    ladder.goal.sums_only = True
    if extended or rows.inputs.n_rows <= max(FEW_ROWS, 2 * p):
        ladder.goal.method = Method.QR
    _scratch = run_ladder(solution, basis, &ladder, rows)
    conclude(solution, &ladder)
    if ladder.stage == Stage.BAD_CELL:
        rows.complain(&ladder.sums.tally)
    if ladder.stage == Stage.NO_ROWS:
        total.gram.sums.tally.n_dropped = ladder.sums.tally.n_dropped
        return total
    memcpy(total.gram.sums.values.hi, ladder.sums.values.hi, size)
    if has_extended_sums(&ladder) or ladder.dithered:
        memcpy(total.gram.sums.values.lo, ladder.sums.values.lo, size)
    total.take_frame(&ladder.design, ladder.estimate.tally)
    total.epsilons[:] = rows.epsilons
    if ladder.design.epsilons:
        memcpy(total.design.epsilons, ladder.epsilons, rows.inputs.table.n_columns * sizeof(double))
    if ladder.design.levels:
        memcpy(total.design.levels, ladder.levels, p * sizeof(double))
    return total


def gram_of(Solution solution not None):
    """From the factor of raw terms, which stands in for its rows as far as float64 allows."""
    cdef Py_ssize_t p = solution.p, k = solution.n_targets, first = solution.basis.intercept
    rows = solution.augmented()
    inputs, targets = Columns("R", (rows[:, :p],)), Columns("effects", (rows[:, p:],))
    cdef StoredGram products = summarise(Rows(inputs, targets, None, False), LINEAR[0], True)
    cdef StoredGram total = StoredGram(solution.basis, p - first, k)
    rescale_gram(&products.gram, total.design.scale, 1)  # the rows were scaled already
    total.words[:] = products.words
    total.take_frame(&solution.design, solution.estimate.tally)
    if solution.constant >= first:
        total.design.levels[solution.estimate.constant] = solution.level
    noise, sizes = solution.noise[first:], INPUT_ROUNDINGS * solution.sizes[first:p]
    np.divide(noise, sizes, total.epsilons[:p - first], where=sizes > 0)  # as the fit judged them
    return total
