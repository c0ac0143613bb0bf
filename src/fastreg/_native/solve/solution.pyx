"""What a solve leaves behind, as immutable values. Their arrays are copies."""

import numpy as np

cimport cython
from libc.math cimport ilogb
from libc.string cimport memcpy, memset

from ..base cimport Planes, Watch, begin_watch, propagate
from ..base.arrays cimport allocate, blank, cells, copy_into, copy_of, is_finite
from ..base.norms cimport singular_values
from ..layout cimport Combination, Factor, left_row, right_row
from ..rows.basis cimport Expansion
from .estimate cimport find_variances, reserve_estimate
from .evidence cimport has_tiny_column, is_suspect
from .gram cimport reweighted
from .report cimport explained, r_squared, report, write_map

from ..base.blas import locked

cnp.import_array()


cdef dict tally_fields(Tally tally, double root_scale):
    """In the user's weights. `root_range` has the least and greatest √weight that counts."""
    tally = reweighted(tally, -ilogb(root_scale))
    return {
        "n_obs": tally.n_obs, "n_dropped": tally.n_dropped, "root_scale": root_scale,
        "log_weights": tally.log_weights,
        "root_range": (1 / (tally.largest_inverse_root or 1), tally.largest_root or 1),
    }


cdef Tally tally_of(dict fields) except *:
    cdef Tally tally
    memset(&tally, 0, sizeof(Tally))
    tally.n_obs, tally.n_dropped = fields["n_obs"], fields["n_dropped"]
    tally.log_weights, (least, greatest) = fields["log_weights"], fields["root_range"]
    if tally.n_obs:
        tally.largest_inverse_root, tally.largest_root = 1 / <double>least, greatest
    return reweighted(tally, ilogb(fields["root_scale"]))


cdef class Coefficients:
    """Coefficients of Z's shifted and scaled columns, and all that it takes to use them."""

    FIELDS = ("coef", "rss", "scale", "shift", "norms", "sizes", "constant", "total")

    @classmethod
    def of(cls, Basis basis not None, dict fields not None):
        """Build one from arrays and numbers, such as `fields` returns."""
        cdef Coefficients self = cls.__new__(cls)
        self.load(basis, fields)
        self.publish()
        return self

    def fields(self):
        return self.tally | {name: getattr(self, name) for name in self.FIELDS}

    def replace(self, **changes):
        return self.of(self.basis, self.fields() | changes)

    cdef Arena reserve(self, Basis basis, Design* design, Estimate* estimate) except *:
        """Lay out this object's memory in the design and the estimate that will be its own."""
        cdef Arena arena = Arena(NULL, 0)
        cdef bint with_factor = isinstance(self, Solution)
        reserve_estimate(estimate, &arena, design, with_factor)
        self.basis, self.memory = basis, allocate(&arena)
        reserve_estimate(estimate, &arena, design, with_factor)
        return arena

    cdef int load(self, Basis basis, dict fields) except -1:
        cdef Design* design = &self.design
        cdef Estimate* estimate = &self.estimate
        cdef Py_ssize_t t, k, p
        high, low = fields["coef"]
        k, p = high.shape
        design.inputs.n_columns = p - basis.intercept - len(basis.terms) + len(basis.input_scale)
        design.targets.n_columns, design.root_scale = k, fields["root_scale"]
        basis.describe(design, is_limited=False)
        cdef Arena arena = self.reserve(basis, design, estimate)
        memset(arena.memory, 0, arena.used * sizeof(double))
        for t in range(k):
            copy_into(estimate.coef.values.hi + t * estimate.coef.pitch, high[t], p)
            copy_into(estimate.coef.values.lo + t * estimate.coef.pitch, low[t], p)
        copy_into(estimate.rss, fields["rss"], k)
        copy_into(design.scale, fields["scale"], p + k)
        copy_into(design.shift, fields["shift"], p + k)
        copy_into(estimate.norms, fields["norms"], p + k)
        copy_into(estimate.sizes, fields["sizes"], p + k)
        estimate.tally, estimate.constant = tally_of(fields), fields["constant"]
        estimate.factor.rank, self.given_sums = p, fields.get("total")
        return 0

    cdef void publish(self) noexcept:
        """Show Python the scalars of a finished estimate."""
        cdef const Estimate* estimate = &self.estimate
        self.p, self.n_targets = self.design.p, self.design.q - self.design.p
        self.rank, self.deficient = estimate.factor.rank, estimate.factor.rank < self.p
        self.n_obs, self.root_scale = estimate.tally.n_obs, self.design.root_scale
        self.constant, self.level = estimate.constant, estimate.level
        self.extended, self.doubted = estimate.factor.extended, estimate.doubted
        self.n_passes = estimate.n_passes

    cdef cnp.ndarray matrix(self, const double* values, Py_ssize_t n_rows, Py_ssize_t pitch):
        """The first p cells of each row."""
        cdef Py_ssize_t i, p = self.design.p
        cdef cnp.ndarray array = blank(n_rows, p)
        for i in range(n_rows):
            memcpy(cells(array) + i * p, values + i * pitch, p * sizeof(double))
        return array

    cdef int write_report(self, Report out) except -1:
        cdef Expansion expansion
        cdef Watch watch
        _memory = self.basis.expand(&expansion)
        begin_watch(&watch, True)
        report(&self.estimate, &self.design, &expansion, &out, &watch)
        return propagate(&watch)

    def report(self, bint flat=False):
        """The user's coefficients, (p, k) or if `flat` p; their classical standard errors, or None
        without a factor; and whether the coefficients are finite. The arrays are read-only."""
        if self.reported:
            return self.reported
        cdef Py_ssize_t p = self.design.p, k = self.design.q - p
        cdef cnp.ndarray coef = blank(p, -1 if flat else k), errors = None
        cdef Report out = Report(cells(coef), NULL, NULL, NULL, k, 1)
        if isinstance(self, Solution):
            errors = blank(p, -1 if flat else k)
            out.errors = cells(errors)
            cnp.PyArray_CLEARFLAGS(errors, cnp.NPY_ARRAY_WRITEABLE)
        self.write_report(out)
        cnp.PyArray_CLEARFLAGS(coef, cnp.NPY_ARRAY_WRITEABLE)
        return coef, errors, is_finite(coef)

    def to_user(self, directions, bint by_target=True):
        """Map changes of Z's coefficients, shape (k, p, n), to changes of the user's. Unless
        `by_target`, they stay in the units of y's column of Z, and k may be any number."""
        cdef Expansion expansion
        cdef Py_ssize_t p = self.design.p, n_combined = self.design.first_raw
        cdef cnp.ndarray rows = np.zeros((n_combined, p)), exponents = np.empty((p, 1), np.intc)
        _memory = self.basis.expand(&expansion)
        write_map(&self.design, &expansion, cells(rows), <int*>exponents.data)
        mapped = np.array(directions)
        mapped[:, :n_combined] = locked(np.matmul, rows, directions)
        units = np.frexp(self.scale[p:, None, None])[1] - 1 if by_target else 0
        return np.ldexp(mapped, exponents - units)

    @property
    def tally(self):
        return tally_fields(self.estimate.tally, self.design.root_scale)

    @property
    def scale(self):
        return copy_of(self.design.scale, self.design.q)

    @property
    def shift(self):
        return copy_of(self.design.shift, self.design.q)

    @property
    def norms(self):
        return copy_of(self.estimate.norms, self.design.q)

    @property
    def sizes(self):
        return copy_of(self.estimate.sizes, self.design.q)

    @property
    def target_unit(self):
        return 1 / copy_of(self.design.scale + self.p, self.n_targets)

    @property
    def rss(self):
        return copy_of(self.estimate.rss, self.n_targets)

    @property
    def total(self):
        """Each target's sum of squares, about its mean if there is a constant."""
        return self.given_sums

    @property
    def explained(self):
        return self.total - self.rss

    @property
    def r2(self):
        return np.array([r_squared(gain, total) for gain, total in zip(self.explained, self.total)])

    @property
    def coef(self):
        """High and low parts, (2, k, p)."""
        cdef const Combination* coef = &self.estimate.coef
        high = self.matrix(coef.values.hi, coef.n_outputs, coef.pitch)
        return np.array([high, self.matrix(coef.values.lo, coef.n_outputs, coef.pitch)])


cdef class Solution(Coefficients):
    """The least-squares coefficients, with the factor Z = QR."""

    FIELDS = (
        "coef", "rss", "scale", "shift", "norms", "sizes", "constant", "explained", "extended",
        "level", "kept", "noise", "remainders", "factor", "effects", "inverse_rows",
    )

    cdef int load(self, Basis basis, dict fields) except -1:
        Coefficients.load(self, basis, fields)
        cdef Factor* factor = &self.estimate.factor
        cdef Py_ssize_t p = factor.p
        rows = np.zeros((p, factor.pitch))
        rows[:, :p], rows[:, p:factor.q] = fields["factor"], fields["effects"]
        rows[:, factor.inverse:factor.inverse + p] = fields["inverse_rows"]
        copy_into(factor.rows.hi, rows, p * factor.pitch)
        copy_into(factor.kept, fields["kept"], p)
        copy_into(factor.noise, fields["noise"], p)
        copy_into(factor.remainders, fields["remainders"], p)
        factor.rank, factor.extended = fields["kept"].sum(), fields["extended"]
        self.estimate.level, self.given_sums = fields["level"], fields["explained"]
        memcpy(self.estimate.lengths, self.estimate.norms, p * sizeof(double))
        find_variances(&self.estimate)
        return 0

    cdef cnp.ndarray triangle(self, bint inverted):
        """R, or the rows of R⁻ᵀ and of the relations. A deficient factor has its own zeros."""
        cdef const Factor* factor = &self.estimate.factor
        cdef Py_ssize_t i, j, p = factor.p
        cdef Planes first = right_row(factor, 0) if inverted else left_row(factor, 0)
        cdef cnp.ndarray array = self.matrix(first.hi, p, factor.pitch)
        for i in range(p if factor.rank == p else 0):
            for j in range(i + 1 if inverted else 0, p if inverted else i):
                cells(array)[i * p + j] = 0
        return array

    def around(self, Solution smaller not None):
        """This factor, with the fit of a solution of the same rows that has its first terms."""
        cdef Py_ssize_t p = self.design.p, shared = smaller.design.p
        gain = smaller.design.root_scale / self.design.root_scale
        return self.replace(
            coef=np.pad(smaller.coef, [(0, 0), (0, 0), (0, p - shared)]), rss=smaller.rss,
            scale=np.append(self.scale[:p], smaller.scale[shared:]), root_scale=smaller.root_scale,
            shift=np.append(self.shift[:p], smaller.shift[shared:]), factor=self.factor * gain,
            inverse_rows=self.inverse_rows / gain,
        )

    def augmented(self, bint shifted=True):
        """[R, Qᵀy] over [0, √rss]: p + 1 rows with the Gram matrix of Z, or of Z before its shift.
        Given an intercept, row 0 holds the means, and the other rows are the centred columns'."""
        cdef Py_ssize_t p = self.design.p
        rows = np.zeros((p + 1, self.design.q))
        rows[:p, :p], rows[:p, p:], rows[p, p:] = self.factor, self.effects, np.sqrt(self.rss)
        if self.basis.intercept and not shifted:
            rows[0] += rows[0, 0] * self.shift
        return rows

    cpdef cnp.ndarray spectrum(self, bint centred):
        """The singular values of the user's weighted terms, less their means if `centred` and there
        is an intercept."""
        cdef cnp.ndarray factor = self.triangle(False)
        cdef Py_ssize_t i, j, p = self.design.p, first = centred and self.basis.intercept
        for j in range(p):
            cells(factor)[j] += cells(factor)[0] * self.design.shift[j] if j else 0
        for i in range(p):
            for j in range(p):
                cells(factor)[i * p + j] /= self.design.scale[j]
                cells(factor)[i * p + j] /= self.design.root_scale
        return singular_values(factor[first:, first:] if first else factor)

    @property
    def factor(self):
        """R. Aliased columns have zero rows."""
        return self.triangle(False)

    @property
    def inverse_rows(self):
        return self.triangle(True)

    @property
    def relations(self):
        """For each aliased column, the combination of columns that vanishes."""
        return self.triangle(True)[~self.kept]

    @property
    def inverse(self):
        """R⁻ᵀ over the kept columns, and zero elsewhere. It is made once, and must not change."""
        with cython.critical_section(self):
            if self.kept_inverse is not None:
                return self.kept_inverse
        inverse = self.triangle(True) * self.kept[:, None]
        with cython.critical_section(self):
            if self.kept_inverse is None:  # else another thread's kernels may be reading its own
                self.kept_inverse = inverse
            return self.kept_inverse

    @property
    def exact_inverse(self):
        """The same in high and low parts, (2, p, p), for an extended factor that was not stored."""
        cdef const Factor* factor = &self.estimate.factor
        low = self.matrix(right_row(factor, 0).lo, factor.p, factor.pitch)
        return np.array([self.inverse, low * self.kept[:, None]])

    @property
    def effects(self):
        """Qᵀy, (p, k)."""
        cdef const Factor* factor = &self.estimate.factor
        cdef Py_ssize_t i, k = factor.q - factor.p
        cdef cnp.ndarray array = blank(factor.p, k)
        for i in range(factor.p):
            memcpy(cells(array) + i * k, left_row(factor, i).hi + factor.p, k * sizeof(double))
        return array

    @property
    def constant_axis(self):
        """Qᵀ1 as a unit vector, or None if the model has no constant."""
        if self.constant < 0 and not self.basis.sums_to_one:
            return None
        column = self.factor.sum(axis=1) if self.constant < 0 else self.factor[:, self.constant]
        return column / np.hypot.reduce(abs(column))

    @property
    def explained(self):
        if self.given_sums is None and self.basis.sums_to_one:
            return explained_beside_sum(self)
        if self.given_sums is None:
            return np.array([explained(&self.estimate, t) for t in range(self.n_targets)], float)
        return self.given_sums

    @property
    def total(self):
        return self.explained + self.rss

    @property
    def penalties(self):
        """What a ridge penalty added to the diagonal of ZᵀZ."""
        if not self.estimate.penalty.applies:
            return np.zeros(self.p)
        return copy_of(self.estimate.penalty.gains, self.p)

    @property
    def variances(self):
        """The diagonal of (RᵀR)⁻¹."""
        return copy_of(self.estimate.variances, self.p)

    @property
    def kept(self):
        return copy_of(self.estimate.factor.kept, self.design.p) != 0

    @property
    def noise(self):
        return copy_of(self.estimate.factor.noise, self.design.p)

    @property
    def suspects(self):
        """The columns that are tiny, and that y does not plainly depend on."""
        cdef Py_ssize_t j
        if not has_tiny_column(&self.estimate, &self.design):
            return ()
        return [j for j in range(self.design.p) if is_suspect(&self.estimate, &self.design, j)]

    @property
    def lengths(self):
        """The terms' norms: about their means, given a constant and an extended factor."""
        return copy_of(
            self.estimate.lengths if self.extended else self.estimate.norms, self.design.p
        )

    @property
    def remainders(self):
        """The length that the kept columns leave of each aliased one, and 0 for the others."""
        cdef cnp.ndarray values = copy_of(self.estimate.factor.remainders, self.design.p)
        cdef Py_ssize_t j
        for j in range(self.design.p):
            if self.estimate.factor.kept[j]:
                cells(values)[j] = 0
        return values


cdef Design design_at(Coefficients fitted, Rows rows) except *:
    """The fitted columns of Z, at other rows."""
    cdef Design design
    rows.describe(&design)
    fitted.basis.describe(&design, is_limited=False)
    design.scale, design.shift, design.screen = fitted.design.scale, fitted.design.shift, False
    if rows.weights is not None:
        design.root_scale = fitted.design.root_scale
    return design


cdef object explained_beside_sum(Solution solution):
    """For terms that sum to 1: ‖R(w − mean)‖², less its part along Qᵀ1. Taking the mean from w's
    two words keeps the digits that an offset in y would cancel."""
    factor, axis, (high, low) = solution.factor, solution.constant_axis, solution.coef
    means = np.einsum("i,it->t", axis, solution.effects) / np.einsum("i,ij->", axis, factor)
    effects = np.einsum("ij,tj->ti", factor, (high - means[:, None]) + low)
    effects -= np.einsum("ti,i->t", effects, axis)[:, None] * axis
    squares = (effects**2).sum(axis=1)
    # A perfect fit to a constant y explains only rounding. An alias's 0 is far from the mean.
    rounding = (1e-14 if solution.deficient else 1e-22) * solution.sizes[solution.p:]
    return np.where((solution.rss > 0) | (squares > rounding**2), squares, 0)
