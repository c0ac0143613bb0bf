"""`Fit`, the result of every model."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

from . import _display
from ._inference import (
    Anova,
    Influence,
    bounds,
    check_cov,
    f_pvalues,
    ratio,
    robust_root,
    row_norms,
    t_pvalues,
)
from ._arrays import Array, Data, LazyInput
from ._inputs import as_columns, as_floats, whole_number
from ._model import Model, Schema
from ._native.basis import Basis
from ._native.blas import exclusive
from ._native.columns import Columns, Rows
from ._native.rowwise import survey
from ._native.solver import Solution
from ._state import pack, read_only, unpack
from ._tables import Summary, Table
from ._warnings import listing, warn

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PerTarget = Any  # a float, or an array of k floats if y had two dimensions


class Fit:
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

    coef: Array
    stderr: Array
    _parts: tuple[Basis, Solution, tuple[Any, ...]]
    _cov_type = "classical"
    _robust_root: Array | None = None
    _deficient = False
    _n_searched = 0  # parameters that were estimated besides the coefficients
    _stored: tuple[str, ...] = ("coef", "stderr", "_cov_type", "_robust_root")

    @classmethod
    def _of(
        cls, schema: tuple[Any, ...], basis: Basis, solution: Solution, **fields: Any
    ) -> Self:
        fit = cls.__new__(cls)
        fields["coef"], fields["stderr"] = solution.report(basis, schema[3])
        fields["_parts"] = basis, solution, schema
        fit.__dict__.update(fields)
        if solution.deficient:
            fit.__dict__["_deficient"] = True
            fit._warn_of_aliases()
        return fit

    def _warn_of_aliases(self) -> None:
        cause = "earlier terms already explain them"
        if self.n_obs < len(self.terms):
            cause = f"there are more terms ({len(self.terms)}) than rows ({self.n_obs})"
        warn(f"aliased terms get a coefficient of 0, because {cause}: {listing(self.aliased)}")

    def _with_cov(self, rows: Rows, cov: str) -> Self:
        """Finish construction with the covariance that `cov` names."""
        check_cov(cov)
        if cov != "classical":
            coef = np.zeros_like(self._tangent.coef)
            coef[..., : self._model.p] = self._model.coef
            root = robust_root(self._tangent, coef, rows, cov, self.df_resid)
            root[self._model.solution.rss == 0] *= 0  # such residuals are only rounding
            self.__dict__.update(_cov_type=cov, _robust_root=root)
        stderr = row_norms(self._user_root[:, : self._model.p])
        self.__dict__["stderr"] = self._by_target(stderr.T)
        return self

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __getstate__(self) -> dict[str, Any]:
        fields = {name.lstrip("_"): getattr(self, name) for name in self._stored}
        if self._tangent is not self._model:
            fields["tangent"] = self._tangent.state()
        return pack({**fields, "model": self._model.state(), "schema": self._schema._asdict()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        fields = unpack(state)
        self.__dict__.update({name: fields[name.lstrip("_")] for name in self._stored})
        self.__dict__["_schema"] = Schema(**fields["schema"])
        for name in fields.keys() & {"model", "tangent"}:
            self.__dict__[f"_{name}"] = Model.from_state(fields[name])
        self.__dict__["_deficient"] = not self._model.kept.all()

    @cached_property
    def _model(self) -> Model:
        return Model(*self._parts[:2])

    @cached_property
    def _tangent(self) -> Model:
        """The linear model whose covariance is this fit's: itself, unless it searched."""
        return self._model

    @cached_property
    def _schema(self) -> Schema:
        return Schema(*self._parts[2])

    def _by_target(self, values: Array) -> Any:
        """Drop the last axis if y was a vector."""
        return read_only(values[..., 0][()] if self._schema.flat else values)

    def _target(self, target: int | None) -> int:
        """The index of the one target that a method is about."""
        k = len(self._model.target_unit)
        if target is None and k > 1:
            raise ValueError(f"this fit has {k} targets; choose one with target=")
        return whole_number(target or 0, "target", 0, k - 1)

    def _in_units(self, lengths: Array) -> Array:
        """Weighted lengths in the targets' own units."""
        with np.errstate(over="ignore"):
            return lengths * self._model.target_unit / self._model.solution.root_scale

    def _squared(self, squares: Array) -> Array:
        with np.errstate(over="ignore"):
            return self._in_units(self._in_units(squares))

    # Estimates

    def _term_names(self) -> tuple[str, ...]:
        return self._schema.labels

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The name of each coefficient."""
        return ("intercept",) * self._model.basis.intercept + self._term_names()

    @property
    def n_obs(self) -> int:
        """The number of rows fitted: those with a positive weight and no gap."""
        return self._model.solution.n_obs

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for a missing value."""
        return self._model.solution.n_dropped

    @property
    def df_resid(self) -> int:
        """Observations less estimated parameters."""
        return max(self.n_obs - self._model.solution.rank - self._n_searched, 0)

    @property
    def _df_model(self) -> int:
        return self.rank + self._n_searched - self._model.basis.intercept

    @cached_property
    def _deviation(self) -> Array:
        return np.sqrt(self._model.solution.rss / (self.df_resid or np.nan))

    @cached_property
    def _explained(self) -> Array:
        """The sum of squares that each term but the intercept adds in turn."""
        return self._model.solution.effects[self._model.basis.intercept :] ** 2

    @cached_property
    def _unexplained(self) -> Array:
        rss = self._model.solution.rss
        return ratio(rss, rss + self._explained.sum(axis=0))

    @cached_property
    def rss(self) -> PerTarget:
        """The weighted residual sum of squares."""
        return self._by_target(self._squared(self._model.solution.rss))

    @cached_property
    def sigma(self) -> PerTarget:
        """The residual standard error, √(rss / df_resid)."""
        return self._by_target(self._in_units(self._deviation))

    @cached_property
    def r2(self) -> PerTarget:
        """R², uncentred if there is no intercept; NaN if y has no variation to explain."""
        explained = self._explained.sum(axis=0)
        return self._by_target(ratio(explained, explained + self._model.solution.rss))

    @cached_property
    def adj_r2(self) -> PerTarget:
        """R² adjusted for the number of parameters."""
        df_total = self.n_obs - self._model.basis.intercept
        return self._by_target(1 - self._unexplained * df_total / (self.df_resid or np.nan))

    # Solver

    @property
    def method(self) -> str:
        """The factorisation used: ``"cholesky"`` or ``"qr"``."""
        return "qr" if self._model.solution.extended else "cholesky"

    @property
    def rank(self) -> int:
        """The number of terms that are not aliased."""
        return self._model.solution.rank

    @cached_property
    def aliased(self) -> tuple[str, ...]:
        """The names of the terms that earlier ones already explain."""
        return tuple(self.terms[j] for j in np.flatnonzero(~self._model.kept))

    @cached_property
    def cond(self) -> float:
        """The 2-norm condition number of the kept columns, each scaled to unit length.

        For polynomials these are the columns of the well-conditioned basis.
        """
        model = self._model
        if not self.rank:
            return np.nan
        factor = model.solution.factor.copy()
        factor[0] += factor[0, 0] * model.solution.shift[: model.p]
        factor = factor[np.ix_(model.kept, model.kept)]
        with exclusive:
            return float(np.linalg.cond(factor / np.linalg.norm(factor, axis=0)))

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
        with exclusive, np.errstate(all="ignore"):
            return self._by_target(np.moveaxis(root @ root.mT, 0, -1))

    @cached_property
    def tvalues(self) -> Array:
        """coef / stderr."""
        return read_only(ratio(self.coef, self.stderr))

    @cached_property
    def pvalues(self) -> Array:
        """Two-sided p-values of the t statistics."""
        return read_only(t_pvalues(self.tvalues, self.df_resid or np.nan))

    @cached_property
    def fvalue(self) -> PerTarget:
        """The classical F statistic for all terms but the intercept."""
        mean_square = self._explained.sum(axis=0) / (self._df_model or np.nan)
        return self._by_target(ratio(mean_square, self._deviation**2))

    @cached_property
    def f_pvalue(self) -> PerTarget:
        """The p-value of `fvalue`."""
        return read_only(f_pvalues(self.fvalue, self._df_model, self.df_resid))

    @cached_property
    def loglik(self) -> PerTarget:
        """The Gaussian log-likelihood; infinite for a perfect fit."""
        solution, m = self._model.solution, self.n_obs
        log_unit = np.log(self._model.target_unit) - np.log(solution.root_scale)
        with np.errstate(divide="ignore"):
            log_variance = np.log(solution.rss / m) + 2 * log_unit
        return self._by_target((solution.log_weights - m * (np.log(2 * np.pi) + 1 + log_variance)) / 2)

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
        ss = np.vstack([self._explained[kept], self._model.solution.rss])
        ms = np.vstack([ss[:-1] / df[:-1, None], self._deviation**2])
        f = ratio(ms, self._deviation**2)
        f[-1] = np.nan
        columns = self._squared(ss), self._squared(ms), f, f_pvalues(f, df[:, None], self.df_resid)
        terms = (*(self.terms[first + j] for j in kept), "Residuals")
        return Anova(terms, df, *map(self._by_target, columns))

    # Rows

    def _defined(self, values: Array, inputs: Columns) -> Array:
        """Blank the rows that break the alias relation, and drop the target axis if flat."""
        if self._deficient:
            broken = self._model.breaks_aliases(inputs)
            if broken.any():
                values[broken] = np.nan
                warn(
                    f"{broken.sum()} rows, first row {broken.argmax()}, break the relation that "
                    f"made {listing(self.aliased)} aliased, so the fit cannot predict them: NaN"
                )
        return values[:, 0] if self._schema.flat else values

    def predict(self, X: Data) -> Array:
        """Return the fitted function at new points.

        Parameters
        ----------
        X : array_like or frame
            Inputs of the fitted kind. A frame's columns are matched by name.

        Returns
        -------
        ndarray
            Shape (m,) or (m, k). NaN where a row has a gap or breaks an alias relation.
            Dask input gives a lazy result.
        """
        try:
            inputs = self._schema.match(X)
        except LazyInput:
            from ._dask import predict_lazily

            return predict_lazily(self, X)
        return self._defined(self._model.predict(inputs), inputs)

    def residuals(self, X: Data, y: Data) -> Array:
        """Return y − predict(X), unweighted, computed in extended precision."""
        inputs = self._schema.match(X)
        return self._defined(self._model.residuals(inputs, as_columns(y, "y", self._schema.targets)), inputs)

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
            Inverse variances of the new observations, on the scale of the fitted weights.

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
            noise = ratio(self._in_units(self._deviation), np.sqrt(row_weights(weights, inputs)))
            spread = np.hypot(spread, noise)
        centre = self._defined(self._model.predict(inputs), inputs)
        return bounds(centre, spread.reshape(centre.shape), self.df_resid, level)

    def _mean_stderr(self, inputs: Columns) -> Array:
        if self._robust_root is None:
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
        weight = row_weights(weights, inputs)
        residuals = self._model.residuals(inputs, as_columns(y, "y", self._schema.targets))
        weight = np.where((weight > 0) & (residuals[:, :1] == residuals[:, :1]), weight, np.nan)
        leverage = self._tangent.leverage(inputs)[:, None] * weight * self._model.solution.root_scale**2
        leverage[leverage > 1 - 1e-12] = 1
        slack = np.where(leverage < 1, 1 - leverage, np.nan)
        sigma = np.where(self._deviation > 0, self._in_units(self._deviation), np.nan)
        standardized = residuals / sigma * np.sqrt(weight / slack)
        squares, df = standardized**2, self.df_resid
        studentized = standardized * np.sqrt(ratio(df - 1 if df > 1 else np.nan, (df - squares).clip(0)))
        cooks = squares * leverage / (slack * (self.rank + self._n_searched or np.nan))
        return Influence(leverage[:, 0], self._by_target(cooks), self._by_target(studentized))

    # Display

    def _notes(self) -> list[str | Table]:
        return _display.alias_notes(self.aliased)

    def summary(self) -> Summary:
        """Return the table of coefficients, tests and fit statistics, for print or a notebook."""
        return _display.full(self)

    def plot(self, X: Data, y: Data, ax: "Axes | None" = None, *, target: int | None = None) -> "Axes":
        """Draw the data and the fit, and return the axes. Needs matplotlib.

        One variable gives the curve, its 95% confidence band and any knots; a polynomial in two
        gives contours and any stationary point; anything else gives observed against fitted.
        `target` chooses among several targets.
        """
        from ._plots import plot_fit

        return plot_fit(self, X, y, ax, self._target(target))

    def plot_diagnostics(
        self, X: Data, y: Data, weights: Data = None, *, target: int | None = None
    ) -> "Figure":
        """Draw residuals, a normal Q-Q plot and leverage, and return the figure. Needs matplotlib."""
        from ._plots import plot_diagnostics

        return plot_diagnostics(self, X, y, weights, self._target(target))

    def __repr__(self) -> str:
        return repr(_display.brief(self))

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def row_weights(weights: Data, inputs: Columns) -> Array:
    """Weights as a column, from None, one number, or one for each row."""
    if weights is None or np.isscalar(weights):
        weights = np.full(inputs.n_rows, 1.0 if weights is None else weights)
    columns = as_columns(weights, "weights")
    survey(Rows(inputs, None, columns, True), allow_empty=True)
    return as_floats(columns)
