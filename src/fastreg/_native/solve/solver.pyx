"""Drive the ladder from Python, and hand back what it found."""

import numpy as np

from libc.math cimport isfinite, log
from libc.string cimport memcpy

from ..base.arena cimport Arena
from ..base.pool cimport propagate
from ..base.tuning cimport ALWAYS_REFINED, HOLD_GIL
from ..layout.factor cimport Factor
from ..layout.tally cimport Tally
from ..rows.driver cimport allocate, threads_for
from .estimate cimport explained, reserve_estimate
from .ladder cimport Stage, climb, default_goal, reserve_scratch, start
from .rank cimport has_tiny_column, is_suspect

cnp.import_array()


class TooLarge(ValueError):
    """A coefficient is beyond float64's range."""


cdef class Solution:
    """A solved problem in the shifted and scaled columns of Z. Its arrays are copies."""

    cdef object prepare(self, Ladder* ladder, int n_threads):
        """Give the ladder this object's memory for its results. Return its scratch."""
        cdef Arena results = Arena(NULL, 0), scratch = Arena(NULL, 0)
        reserve_estimate(&ladder.estimate, &results, &ladder.design)
        self.memory = allocate(&results)
        reserve_estimate(&ladder.estimate, &results, &ladder.design)
        reserve_scratch(ladder, &scratch, n_threads)
        memory = allocate(&scratch)
        reserve_scratch(ladder, &scratch, n_threads)
        ladder.work.watch.enabled = True
        return memory

    cdef object run(self, Ladder* ladder, Rows rows, Basis basis):
        """Climb a ladder whose goal is set. Return its scratch, which holds the last sums."""
        rows.describe(&ladder.design)
        basis.describe(&ladder.design)
        if not ladder.goal.all_terms:
            ladder.design.p = ladder.design.intercept
        if basis.delicate:
            ladder.goal.method = Method.QR
        scratch = self.prepare(ladder, threads_for(&ladder.design))
        if (ladder.design.rows.count + ladder.design.p) * ladder.design.q <= HOLD_GIL:
            ladder.work.watch.enabled = False
            start(ladder)
            climb(ladder)
        else:
            with nogil:
                start(ladder)
                climb(ladder)
        return scratch

    cdef void adopt(self, const Ladder* ladder) noexcept:
        self.estimate, self.design = ladder.estimate, ladder.design
        self.design.epsilons = self.design.levels = NULL  # they lie in the scratch

    cdef cnp.ndarray copy(self, const double* values, Py_ssize_t n):
        cdef cnp.npy_intp size = n
        cdef cnp.ndarray array = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, 0)
        memcpy(array.data, values, n * sizeof(double))
        return array

    cdef cnp.ndarray matrix(self, const double* values, Py_ssize_t n_rows, Py_ssize_t pitch):
        """The first p cells of each row."""
        cdef cnp.npy_intp[2] shape = [n_rows, self.design.p]
        cdef cnp.ndarray array = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
        cdef Py_ssize_t i
        for i in range(n_rows):
            memcpy(
                <double*>array.data + i * shape[1], values + i * pitch, shape[1] * sizeof(double)
            )
        return array

    cdef cnp.ndarray triangle(self, Py_ssize_t column):
        """The factor's upper triangle at column 0, or its lower one further right. A deficient
        factor has its own zeros."""
        cdef Py_ssize_t i, j, p = self.design.p
        cdef cnp.ndarray array = self.matrix(
            self.estimate.factor.rows.hi + column, p, self.estimate.factor.pitch
        )
        for i in range(p if self.estimate.factor.rank == p else 0):
            for j in range(i + 1 if column else 0, p if column else i):
                (<double*>array.data)[i * p + j] = 0
        return array

    def report(self, Basis basis not None, bint flat, bint strict=True):
        """Read-only coefficients and classical standard errors of the user's terms."""
        cdef cnp.npy_intp[2] shape = [self.design.p, self.design.q - self.design.p]
        cdef cnp.ndarray coef = cnp.PyArray_EMPTY(1 if flat else 2, shape, cnp.NPY_DOUBLE, 0)
        cdef cnp.ndarray stderr = cnp.PyArray_EMPTY(1 if flat else 2, shape, cnp.NPY_DOUBLE, 0)
        cdef Py_ssize_t i
        basis.report(&self.estimate, &self.design, <double*>coef.data, <double*>stderr.data)
        self.representable = True
        for i in range(shape[0] * shape[1]):
            self.representable &= isfinite((<double*>coef.data)[i]) != 0
        if strict and not self.representable and basis.terms is None:
            raise TooLarge("a coefficient is too large for float64; change the units of X or y")
        cnp.PyArray_CLEARFLAGS(coef, cnp.NPY_ARRAY_WRITEABLE)
        cnp.PyArray_CLEARFLAGS(stderr, cnp.NPY_ARRAY_WRITEABLE)
        return coef, stderr

    @property
    def rank(self):
        return self.estimate.factor.rank

    @property
    def deficient(self):
        return self.estimate.factor.rank < self.design.p

    @property
    def doubted(self):
        return self.estimate.doubted

    @property
    def suspects(self):
        """The columns that are tiny, and that y does not plainly depend on."""
        cdef Py_ssize_t j
        if not has_tiny_column(&self.estimate, &self.design):
            return ()
        return [j for j in range(self.design.p) if is_suspect(&self.estimate, &self.design, j)]

    @property
    def constant(self):
        """The intercept, or else the first constant term, or −1."""
        return self.estimate.constant

    @property
    def level(self):
        return self.estimate.level

    @property
    def extended(self):
        return self.estimate.factor.extended

    @property
    def n_obs(self):
        return self.estimate.tally.n_obs

    @property
    def n_dropped(self):
        return self.estimate.tally.n_dropped

    @property
    def log_weights(self):
        return self.estimate.tally.log_weights - 2 * self.n_obs * log(self.design.root_scale)

    @property
    def root_range(self):
        """The least and the greatest √weight of the rows that count."""
        cdef const Tally* tally = &self.estimate.tally
        cdef double unit = self.design.root_scale
        if not tally.largest_root:
            return 1.0, 1.0
        return 1 / tally.largest_inverse_root / unit, tally.largest_root / unit

    @property
    def root_scale(self):
        return self.design.root_scale

    @property
    def scale(self):
        return self.copy(self.design.scale, self.design.q)

    @property
    def shift(self):
        return self.copy(self.design.shift, self.design.q)

    @property
    def norms(self):
        return self.copy(self.estimate.norms, self.design.q)

    @property
    def sizes(self):
        return self.copy(self.estimate.sizes, self.design.q)

    @property
    def noise(self):
        return self.copy(self.estimate.factor.noise, self.design.p)

    @property
    def lengths(self):
        """The terms' norms: about their means, given a constant and an extended factor."""
        return self.copy(
            self.estimate.lengths if self.extended else self.estimate.norms, self.design.p
        )

    @property
    def remainders(self):
        """The length that the kept columns leave of each aliased one, and 0 for the others."""
        cdef cnp.ndarray values = self.copy(self.estimate.factor.remainders, self.design.p)
        cdef Py_ssize_t j
        for j in range(self.design.p):
            if self.estimate.factor.kept[j]:
                (<double*>values.data)[j] = 0
        return values

    @property
    def rss(self):
        return self.copy(self.estimate.rss, self.design.q - self.design.p)

    @property
    def kept(self):
        return self.copy(self.estimate.factor.kept, self.design.p) != 0

    @property
    def coef(self):
        """High and low parts, (2, k, p)."""
        cdef Py_ssize_t k = self.estimate.coef.n_outputs, pitch = self.estimate.coef.pitch
        return np.array([
            self.matrix(self.estimate.coef.values.hi, k, pitch),
            self.matrix(self.estimate.coef.values.lo, k, pitch),
        ])

    @property
    def factor(self):
        """R with Z = QR but for the remainders. Aliased columns have zero rows."""
        return self.triangle(0)

    @property
    def inverse(self):
        """R⁻ᵀ. The row of an aliased column holds the combination of columns that vanishes."""
        return self.triangle(self.estimate.factor.inverse)

    @property
    def exact_inverse(self):
        """High and low parts of an extended factor's R⁻ᵀ, (2, p, p)."""
        cdef const Factor* factor = &self.estimate.factor
        return np.array([
            self.matrix(factor.rows.hi + factor.inverse, factor.p, factor.pitch),
            self.matrix(factor.rows.lo + factor.inverse, factor.p, factor.pitch),
        ])

    @property
    def explained(self):
        """Each target's explained sum of squares, about its mean if there is a constant."""
        cdef Py_ssize_t t
        cdef cnp.ndarray values = self.rss
        for t in range(values.shape[0]):
            (<double*>values.data)[t] = explained(&self.estimate, t)
        return values

    @property
    def effects(self):
        """Qᵀy, (p, k)."""
        cdef Py_ssize_t p = self.design.p, pitch = self.estimate.factor.pitch
        return self.copy(
            self.estimate.factor.rows.hi, p * pitch
        ).reshape(p, pitch)[:, p:self.design.q].copy()


cdef int check_outcome(const Ladder* ladder) except -1:
    """Raise for an ending that is not the fault of any one row."""
    propagate(&ladder.work.watch)
    if ladder.stage == Stage.NEEDS_QR:
        raise np.linalg.LinAlgError(
            "X is too ill-conditioned for method='cholesky'; use method='qr' or 'auto'"
        )
    if ladder.stage == Stage.OVERFLOWED:
        raise ValueError("the terms overflow float64: x is too far outside the basis's domain")
    return 0


cdef Method method_named(object name) except *:
    if name == "auto":
        return Method.AUTO
    if name not in ("cholesky", "qr"):
        raise ValueError(f"method must be 'auto', 'cholesky' or 'qr', not {name!r}")
    return Method.QR if name == "qr" else Method.CHOLESKY


def check_method(name):
    method_named(name)


cdef Policy policy_named(str name) noexcept:
    if name == "earliest":
        return Policy.EARLIEST
    return Policy.LITERAL if name == "literal" else Policy.STEADIEST


cdef Solution solve_rows(Rows rows, Basis basis, Goal goal):
    cdef Solution solution = Solution.__new__(Solution)
    cdef Ladder ladder
    ladder.goal = goal
    ladder.goal.thorough = rows.inputs.n_rows * rows.inputs.table.n_columns <= ALWAYS_REFINED
    solution.run(&ladder, rows, basis)
    check_outcome(&ladder)
    if ladder.stage != Stage.SOLVED:
        rows.complain(&ladder.sums.tally)
    solution.adopt(&ladder)
    return solution


def solve(
    Rows rows not None, Basis basis not None, method="auto", bint factor_only=False,
    policy="earliest",
):
    """Solve the least-squares problem of these rows in this basis."""
    cdef Goal goal = default_goal()
    goal.coef, goal.method = not factor_only, method_named(method)
    goal.policy = policy_named(policy)
    return solve_rows(rows, basis, goal)
