"""`Fit`, the result of every model."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._data.inputs import as_columns, as_floats
from .._native.apply.rowwise import survey
from .._native.rows.basis import Basis
from .._native.rows.columns import Columns, Rows
from .._native.solve.solver import Solution
from .._present import display as _display
from .._present.tables import Summary, Table
from .._support.linalg import product
from .._support.state import read_only
from .._support.types import Array, Data, Matrix
from .._support.warnings import listing, warn, warn_of_tiny, why_aliased
from .estimates import Estimates, PerTarget
from .inference import Anova, bounds, f_pvalues, ratio, row_norms, t_pvalues, wald_f
from .leverage import Fitted, Influence, influence, robust_root

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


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
    _cov_type = "classical"
    _chose_degree = False
    _robust_root: Array | None = None
    _unseen: Matrix | None = None  # the terms that rest on a row whose noise a sandwich cannot see
    _stored: tuple[str, ...] = ("coef", "stderr", "_cov_type", "_robust_root", "_unseen")

    @classmethod
    def _of(cls, schema: tuple[Any, ...], basis: Basis, solution: Solution, **fields: Any) -> Self:
        fit = cls.__new__(cls)
        fields["coef"], fields["stderr"] = solution.report(basis, schema[3])
        fields["_parts"] = basis, solution, schema
        object.__setattr__(fit, "__dict__", fields)
        if solution.deficient:
            fields["_deficient"] = True
            fit._warn_of_aliases()
        return fit

    def _warn_of_suspects(self, suspects: Sequence[int]) -> None:
        warn_of_tiny([self.terms[j] for j in suspects])

    def _warn_of_aliases(self) -> None:
        cause = why_aliased(self._model.solution.root_range, "other terms already explain them")
        if self.n_obs < len(self.terms):
            cause = f"there are more terms ({len(self.terms)}) than rows ({self.n_obs})"
        warn(f"aliased terms get a coefficient of 0, because {cause}: {listing(self.aliased)}")

    def _with_cov(self, rows: Rows, cov: str) -> Self:
        """Finish construction with the covariance that `cov` names."""
        if cov != "classical":
            root, unseen = robust_root(Fitted(self._model, self._tangent, rows, self.df_resid), cov)
            self.__dict__.update(_cov_type=cov, _robust_root=root, _unseen=unseen)
        stderr = row_norms(self._user_root[:, : self._model.p])
        self.__dict__["stderr"] = self._by_target(stderr.T)
        return self

    # Inference

    @cached_property
    def _root(self) -> Array:
        """F of shape (k, p, p), where FFᵀ is the covariance of the tangent's coefficients."""
        if self._robust_root is not None:
            return self._robust_root
        return self._deviation[:, None, None] * self._tangent.inverse.T

    @cached_property
    def _user_root(self) -> Array:
        root = self._tangent.to_user(self._root)
        root[:, ~self._tangent.kept] = np.nan
        return root

    @cached_property
    def cov(self) -> Array:
        """The covariance of the coefficients, (p, p) or (p, p, k); NaN where aliased."""
        root = self._user_root[:, : self._model.p]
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
            return _display.AFTER_A_KNOT_SEARCH
        return _display.AFTER_CHOOSING_A_DEGREE * self._chose_degree

    @property
    def _df_of_tests(self) -> float:
        return np.nan if self._search_note else self.df_resid or np.nan

    @cached_property
    def fvalue(self) -> PerTarget:
        """The F statistic for all terms but the constant: with a robust covariance, Wald's."""
        solution = self._model.solution
        f = ratio(solution.explained / (self._df_model or np.nan), self._deviation**2)
        if self._robust_root is not None:
            effects = np.zeros((self._tangent.p, len(f)))
            effects[: self._model.p] = solution.effects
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
        solution, m = self._model.solution, self.n_obs
        log_unit = np.log(self._model.target_unit) - np.log(solution.root_scale)
        with np.errstate(divide="ignore"):
            log_variance = np.log(solution.rss / m) + 2 * log_unit
        return self._by_target(
            (solution.log_weights - m * (np.log(2 * np.pi) + 1 + log_variance)) / 2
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
        first = self._model.basis.intercept
        kept = np.flatnonzero(self._model.kept[first:])
        searched = kept >= self._model.p - first - self._n_searched  # these spent a knot too
        df = np.append(1 + searched, self.df_resid)
        ss = np.vstack([self._model.solution.effects[first + kept] ** 2, self._model.solution.rss])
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

    def interval(
        self, X: Data, kind: str = "confidence", level: float = 0.95, weights: Data = None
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
        centre = self._defined(self._model.predict(inputs), inputs)
        return bounds(centre, spread.reshape(centre.shape), self.df_resid, level)

    def _mean_stderr(self, inputs: Columns) -> Array:
        if self._robust_root is None:
            with np.errstate(invalid="ignore"):  # infinitely far from a perfect fit
                spread = np.sqrt(self._tangent.leverage(inputs))[:, None] * self._deviation
        else:
            rows, lengths = Rows(inputs, None, None, True), self._tangent.evaluator.lengths
            spread = np.sqrt(np.column_stack([lengths(rows, f.T, False) for f in self._root]))
        return spread * self._model.target_unit

    def influence(self, X: Data, y: Data, weights: Data = None) -> Influence:
        """Return the leverage, Cook's distance and studentized residual of each fitted row.

        Parameters
        ----------
        X, y, weights
            The data that was fitted.
        """
        inputs = self._schema.match(X)
        columns = self._weights(weights, inputs, "the weights that were fitted")
        rows = Rows(inputs, as_columns(y, "y", self._schema.targets), columns, True)
        fitted = Fitted(self._model, self._tangent, rows, self.df_resid)
        leverage, *by_target = influence(
            fitted, self._in_units(self._deviation), self.rank + self._n_searched
        )
        if weights is None and (n_rows := np.count_nonzero(leverage == leverage)) > self.n_obs:
            raise ValueError(
                f"X has {n_rows} rows but {self.n_obs} were fitted; pass the fitted rows, with "
                "any weights that left some out"
            )
        return Influence(leverage, *map(self._by_target, by_target))

    def _weights(self, weights: Data, inputs: Columns, wanted: str) -> Columns:
        """A weight for each row, from one number for all, or from None if the fit had none."""
        if weights is None and tuple(self._model.solution.root_range) != (1, 1):
            raise ValueError(f"this fit is weighted, so it needs weights=: {wanted}")
        if weights is None or np.isscalar(weights):
            weights = np.full(inputs.n_rows, 1.0 if weights is None else weights)
        columns = as_columns(weights, "weights")
        survey(Rows(inputs, None, columns, True), allow_empty=True)
        return columns

    # Display

    def _notes(self) -> list[str | Table]:
        return _display.alias_notes(self.aliased)

    def summary(self) -> Summary:
        """Return the table of coefficients, tests and fit statistics, for print or a notebook."""
        return _display.full(self)

    def plot(
        self, X: Data, y: Data, ax: "Axes | None" = None, *, target: int | None = None
    ) -> "Axes":
        """Draw the data and the fit, and return the axes. Needs matplotlib.

        One variable gives the curve, its 95% confidence band and any knots; a polynomial in two
        gives contours and any stationary point; anything else gives observed against fitted.
        `target` chooses among several targets.
        """
        from .._present.plots import plot_fit

        return plot_fit(self, X, y, ax, self._target(target))

    def plot_diagnostics(
        self, X: Data, y: Data, weights: Data = None, *, target: int | None = None
    ) -> "Figure":
        """Draw residuals, a normal Q-Q plot and leverage on a new figure. Needs matplotlib."""
        from .._present.plots import plot_diagnostics

        return plot_diagnostics(self, X, y, weights, self._target(target))

    def __repr__(self) -> str:
        return repr(_display.brief(self))

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
