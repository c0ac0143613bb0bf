"""`Fit`, the result of every model."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from .._data.inputs import as_columns, as_floats
from .._native import Columns, Observations, Rows, Solution, condition, leverage, predict, survey
from .._present.display import AFTER_A_KNOT_SEARCH, AFTER_CHOOSING_A_DEGREE, UNSEEN_NOISE
from .._present.tables import Summary, Table
from .._support.arithmetic import ratio, row_norms
from .._support.linalg import product
from .._support.state import read_only
from .._support.types import Array, Data, Fields, Matrix, PerTarget
from .._support.warnings import listing, warn, why_aliased
from .aliases import breaks_aliases
from .anova import Anova
from .covariance import Covariance
from .estimates import Estimates
from .influence import Fitted, Influence, influence
from .significance import bounds, f_pvalues, t_pvalues, wald_f

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class TooLarge(ValueError):
    """A coefficient is beyond float64's range."""


class Fit(Estimates):
    """A fitted least-squares model. It is immutable, picklable, and holds none of the data.

    Definitions follow R's ``lm``. With k targets, whatever is given for each term gains a last
    axis of length k, and each scalar statistic becomes an array of k.

    Attributes
    ----------
    coef : ndarray
        The coefficient of each of `terms`; 0 for an aliased one.
    stderr : ndarray
        Their standard errors; NaN for an aliased one.
    """

    __module__ = "fastreg"

    stderr: Array
    _solution: Solution
    _own_tangent: Solution | None = None
    _cov_type = "classical"
    _chose_degree = False
    _robust_root: Array | None = None
    _unseen: Matrix | None = None  # the terms that rest on a row whose noise a sandwich cannot see
    _mapped_root: Array | None = None  # `_user_root`, where mapping the robust root would cancel
    _stored: tuple[str, ...] = (
        "coef",
        "stderr",
        "_cov_type",
        "_robust_root",
        "_unseen",
        "_mapped_root",
    )

    @classmethod
    def _of(cls, schema: tuple[Any, ...], solution: Solution, **others: Any) -> Self:
        fit = cls.__new__(cls)
        fields = fit.__dict__
        fields["coef"], fields["stderr"], is_finite = solution.report(schema[3])
        fields["_solution"], fields["_described"] = solution, schema
        if others:
            fields.update(others)
        if not is_finite and cls is Fit:
            raise TooLarge("a coefficient is too large for float64; change the units of X or y")
        if solution.deficient:
            fit._warn_of_aliases()
        if not is_finite:
            warn("some coefficients are beyond float64's range; predict is not affected")
        return fit

    def _warn_of_aliases(self) -> None:
        cause = why_aliased(self._solution.tally["root_range"], "other terms already explain them")
        if self.n_obs < len(self.terms):
            cause = f"there are more terms ({len(self.terms)}) than rows ({self.n_obs})"
        warn(f"aliased terms get a coefficient of 0, because {cause}: {listing(self.aliased)}")

    def _with_cov(self, robust: tuple[Covariance, Observations] | None) -> Self:
        """Finish construction with another covariance, or with one from the tangent."""
        if robust:
            root, unseen, mapped = robust[0].root(
                Fitted(self._solution, self._tangent, robust[1], self.df_resid)
            )
            self.__dict__.update(
                _cov_type=robust[0].name, _robust_root=root, _unseen=unseen, _mapped_root=mapped
            )
        if robust or self._own_tangent:
            stderr = row_norms(self._user_root[:, : self._solution.p])
            self.__dict__["stderr"] = self._by_target(stderr.T)
        return self

    @property
    def _tangent(self) -> Solution:
        """The linear model whose covariance is this fit's: itself, unless it searched."""
        return self._own_tangent or self._solution

    # Solver

    @property
    def method(self) -> str:
        """The factorisation used: ``"cholesky"`` or ``"qr"``."""
        return "qr" if self._solution.extended else "cholesky"

    @property
    def rank(self) -> int:
        """The number of terms that are not aliased."""
        return self._solution.rank

    @cached_property
    def aliased(self) -> tuple[str, ...]:
        """The names of the terms that the others already explain."""
        return tuple(self.terms[j] for j in np.flatnonzero(~self._solution.kept))

    @cached_property
    def cond(self) -> float:
        """The 2-norm condition number of the kept columns, each scaled to unit length.

        For polynomials these are the columns of the well-conditioned basis.
        """
        kept = np.flatnonzero(self._solution.kept)
        factor = self._solution.augmented(shifted=False)[np.ix_(kept, kept)]
        return condition(factor / row_norms(factor.T))

    # Inference

    @property
    def _df_model(self) -> int:
        return self.rank + self._n_searched - self._has_constant

    @cached_property
    def _root(self) -> Array:
        """F of shape (k, p, p), where FFᵀ is the covariance of the tangent's coefficients."""
        if self._robust_root is not None:
            return self._robust_root
        return self._deviation[:, None, None] * self._tangent.inverse.T

    @cached_property
    def _user_root(self) -> Array:
        mapped = self._mapped_root
        root = self._tangent.to_user(self._root) if mapped is None else mapped.copy()
        root[:, ~self._tangent.kept] = np.nan
        return root

    @cached_property
    def cov(self) -> Array:
        """The covariance of the coefficients, (p, p) or (p, p, k); NaN where aliased."""
        root = self._user_root[:, : self._solution.p]
        with np.errstate(all="ignore"):
            return self._by_target(np.moveaxis(product(root, root.mT), 0, -1))

    @cached_property
    def tvalues(self) -> Array:
        """coef / stderr."""
        return read_only(ratio(self.coef, self.stderr))

    @cached_property
    def pvalues(self) -> Array:
        """Two-sided p-values of the t statistics; NaN where they would not be valid."""
        values = t_pvalues(self.tvalues, self._df_of_tests)
        if self._unseen is not None:
            values[self._unseen] = np.nan
        return read_only(values)

    @property
    def _search_note(self) -> str:
        """A search picks the terms that look most significant, so the usual distributions would
        reject a true null too often."""
        if self._n_searched:
            return AFTER_A_KNOT_SEARCH
        return AFTER_CHOOSING_A_DEGREE * self._chose_degree

    @property
    def _df_of_tests(self) -> float:
        return np.nan if self._search_note else self.df_resid or np.nan

    @cached_property
    def fvalue(self) -> PerTarget:
        """The F statistic for all terms but the constant: with a robust covariance, Wald's."""
        solution = self._solution
        f = ratio(solution.explained / (self._df_model or np.nan), self._deviation**2)
        if self._robust_root is not None:
            effects = np.zeros((self._tangent.p, len(f)))
            effects[: self._solution.p] = solution.effects
            wald = wald_f(self._tangent, effects, self._robust_root, self._deviation)
            f = np.where(solution.rss > 0, wald, f)
        return self._by_target(f)

    @cached_property
    def f_pvalue(self) -> PerTarget:
        """The p-value of `fvalue`; NaN where it would not be valid."""
        df = self._df_of_tests if self._unseen is None else np.nan
        return read_only(f_pvalues(self.fvalue, self._df_model, df))

    @cached_property
    def loglik(self) -> PerTarget:
        """The Gaussian log-likelihood; infinite for a perfect fit."""
        solution, m = self._solution, self.n_obs
        log_unit = np.log(self._solution.target_unit) - np.log(solution.root_scale)
        with np.errstate(divide="ignore"):
            log_variance = np.log(solution.rss / m) + 2 * log_unit
        return self._by_target(
            (solution.tally["log_weights"] - m * (np.log(2 * np.pi) + 1 + log_variance)) / 2
        )

    @property
    def aic(self) -> PerTarget:
        """Akaike's information criterion, counting sigma as a parameter."""
        return 2 * (self.rank + self._n_searched + 1) - 2 * self.loglik

    @property
    def bic(self) -> PerTarget:
        """The Bayesian information criterion, counting sigma as a parameter."""
        return np.log(self.n_obs) * (self.rank + self._n_searched + 1) - 2 * self.loglik

    def conf_int(self, level: float = 0.95) -> Array:
        """Return confidence intervals for the coefficients, shape (p, 2) or (p, k, 2)."""
        return bounds(self.coef, self.stderr, self.df_resid, level)

    def anova(self) -> Anova:
        """Return the sequential (type I) analysis of variance."""
        first = self._solution.basis.intercept
        kept = np.flatnonzero(self._solution.kept[first:])
        searched = kept >= self._solution.p - first - self._n_searched  # these spent a knot too
        df = np.append(1 + searched, self.df_resid)
        ss = np.vstack([self._solution.effects[first + kept] ** 2, self._solution.rss])
        ms = np.vstack([ss[:-1] / df[:-1, None], self._deviation**2])
        f = ratio(ms, self._deviation**2)
        f[-1] = np.nan
        columns = (
            self._squared(ss),
            self._squared(ms),
            f,
            f_pvalues(f, df[:, None], self._df_of_tests),
        )
        terms = (*(self.terms[first + j] for j in kept), "Residuals")
        note = self._search_note
        if self._robust_root is not None and not note:
            note = f"These tests assume equal variances; they do not use {self._cov_type}."
        ss, ms, f, p = map(self._by_target, columns)
        return Anova(terms, df, ss, ms, f, p, note)

    # Rows

    def _undetermined(self, inputs: Columns) -> Matrix | None:
        return breaks_aliases(self._solution, inputs) if self._solution.deficient else None

    def _defined(self, values: Array, inputs: Columns) -> Array:
        if (broken := self._undetermined(inputs)) is not None and broken.any():
            values[broken] = np.nan
            warn(
                f"{broken.sum()} rows, first row {broken.argmax()}, break the relation that "
                f"made {listing(self.aliased)} aliased, so the fit cannot predict them: NaN"
            )
        return super()._defined(values, inputs)

    def interval(
        self,
        X: Data,
        kind: Literal["confidence", "prediction"] = "confidence",
        level: float = 0.95,
        weights: Data = None,
    ) -> Array:
        """Return intervals at new points.

        Parameters
        ----------
        X : array_like or frame
            As for `predict`.
        kind : {"confidence", "prediction"}
            For the mean, or for one new observation.
        level : float
            The coverage.
        weights : float or array_like, optional
            Inverse variances of the new observations, on the scale of the fitted weights. A
            weighted fit needs them for a prediction interval.

        Returns
        -------
        ndarray
            The lower and upper ends: shape (m, 2), or (m, k, 2).
        """
        if kind not in ("confidence", "prediction"):
            raise ValueError(f"kind must be 'confidence' or 'prediction', not {kind!r}")
        inputs = self._schema.match(X)
        spread = self._mean_stderr(inputs)
        if kind == "prediction":
            columns = self._weights(weights, inputs, "the new rows' weights, on the fitted scale")
            noise = ratio(self._in_units(self._deviation), np.sqrt(as_floats(columns)))
            spread = np.hypot(spread, noise)
        centre = self._defined(predict(self._solution, inputs), inputs)
        return bounds(centre, spread.reshape(centre.shape), self.df_resid, level)

    def _mean_stderr(self, inputs: Columns) -> Array:
        if self._robust_root is None:
            with np.errstate(invalid="ignore"):  # infinitely far from a perfect fit
                spread = np.sqrt(leverage(self._tangent, inputs))[:, None] * self._deviation
        else:
            spread = np.sqrt([leverage(self._tangent, inputs, f.T) for f in self._root]).T
        return spread * self._solution.target_unit

    def influence(self, X: Data, y: Data, weights: Data = None) -> Influence:
        """Return the leverage, Cook's distance and studentized residual of each fitted row.

        Parameters
        ----------
        X, y, weights
            The data that was fitted.
        """
        inputs = self._schema.match(X)
        columns = self._weights(weights, inputs, "the weights that were fitted")
        rows = Observations(inputs, as_columns(y, "y", self._schema.targets), columns, True)
        fitted = Fitted(self._solution, self._tangent, rows, self.df_resid)
        hats, *by_target = influence(
            fitted, self._in_units(self._deviation), self.rank + self._n_searched
        )
        if weights is None and (n_rows := np.count_nonzero(hats == hats)) > self.n_obs:
            raise ValueError(
                f"X has {n_rows} rows but {self.n_obs} were fitted; pass the fitted rows, with "
                "any weights that left some out"
            )
        return Influence(hats, *map(self._by_target, by_target))

    def _weights(self, weights: Data, inputs: Columns, wanted: str) -> Columns:
        """A weight for each row, from one number for all, or from None if the fit had none."""
        if weights is None and tuple(self._solution.tally["root_range"]) != (1, 1):
            raise ValueError(f"this fit is weighted, so it needs weights=: {wanted}")
        if weights is None or np.isscalar(weights):
            weights = np.full(inputs.n_rows, 1.0 if weights is None else weights)
        columns = as_columns(weights, "weights")
        survey(Rows(inputs, None, columns, True), allow_empty=True)
        return columns

    # Display

    def _notes(self) -> list[str | Table]:
        return [f"Aliased, and set to 0: {listing(self.aliased)}"] if self.aliased else []

    def summary(self) -> Summary:
        """Return the table of coefficients, tests and fit statistics, for print or a notebook."""
        ends, is_robust = self.conf_int(), self._robust_root is not None
        columns = {"coef": self.coef, "stderr" + f" ({self._cov_type})" * is_robust: self.stderr}
        columns |= {"t": self.tvalues, "P(>|t|)": self.pvalues}
        columns |= {"[2.5%": ends[..., 0], "97.5%]": ends[..., 1]}
        f = {f"{'Wald ' * is_robust}F({self._df_model}, {self.df_resid})": self.fvalue}
        statistics: list[Fields] = [
            {"RSS": self.rss, "sigma": self.sigma, "residual df": self.df_resid},
            {self._r2_label: self.r2, "adjusted": self.adj_r2, **f, "P(>F)": self.f_pvalue},
            {
                "log-likelihood": self.loglik,
                "AIC": self.aic,
                "BIC": self.bic,
                "condition": self.cond,
            },
        ]
        on_tests = filter(None, [self._search_note, UNSEEN_NOISE * (self._unseen is not None)])
        return self._describe(self.method, columns, statistics, [*self._notes(), *on_tests])

    def _band(self, inputs: Columns, values: Array, target: int) -> Array | None:
        return bounds(values, self._mean_stderr(inputs)[:, target], self.df_resid, 0.95)

    def plot_diagnostics(
        self, X: Data, y: Data, weights: Data = None, *, target: int | None = None
    ) -> "Figure":
        """Draw residuals, a normal Q-Q plot and leverage on a new figure. Needs matplotlib."""
        from .._present import plots

        t, rows = self._target(target), self.influence(X, y, weights)
        errors, studentized = (
            values.reshape(len(values), -1)[:, t]
            for values in (self.residuals(X, y), rows.studentized)
        )
        return plots.diagnostics(
            self._drawn(self._schema.match(X), t), errors, studentized, rows.leverage
        )

    def __repr__(self) -> str:
        columns = {"coef": self.coef, "stderr": self.stderr}
        statistics = {"RSS": self.rss, "sigma": self.sigma, self._r2_label: self.r2}
        return repr(self._describe(self.method, columns, [statistics], self._notes()))

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
