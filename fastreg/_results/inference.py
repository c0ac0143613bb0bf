"""What a fit can say from its factor alone: covariances, tests and likelihoods."""

from functools import cached_property
from typing import Any

import numpy as np

from .._data.factors import Factors, spans
from .._native import Solution, condition
from .._present.display import AFTER_A_KNOT_SEARCH, AFTER_CHOOSING_A_DEGREE
from .._support.arithmetic import or_nan, ratio, row_norms
from .._support.linalg import product
from .._support.state import read_only
from .._support.types import Array, Data, Matrix, PerTarget
from .._support.warnings import listing
from .anova import Anova, pooled
from .binding import Binding, active_names, aliased_terms, conditional_wald, fixed_terms
from .covariance.known import unit_deviation
from .covariance.root import covariances, deviations
from .estimates import Estimates
from .hypotheses import FTest, restrictions, values_for, wald_statistic
from .significance import bounds, chi2_pvalues, f_pvalues, t_pvalues, wald_f
from .user_terms import variance_inflation


class Inference(Estimates):
    stderr: Array
    _solution: Solution
    _own_tangent: Solution | None = None
    _cov_type = "classical"
    _cov_df: float | None = None  # of the tests, if the covariance has its own
    _chose_degree = False
    _robust_root: Array | None = None
    _unseen: Matrix | None = None  # the terms that rest on a row whose noise a sandwich cannot see
    _mapped_root: Array | None = None  # `_user_root`, where mapping the robust root would cancel
    _binding: Binding | None = None  # under constraints, the tangent is the fit without them

    @property
    def _tangent(self) -> Solution:
        """The linear model whose covariance is this fit's: itself, unless it searched."""
        return self._own_tangent or self._solution

    @property
    def _absorbed_names(self) -> list[str]:
        return []

    @property
    def _target_norms(self) -> Array:
        """Each target's weighted length, and the same about its mean if there is a constant."""
        solution = self._unconstrained
        lengths = row_norms(solution.augmented(shifted=False)[:, solution.p :].T)
        return self._in_units(np.array([lengths, np.sqrt(solution.total)]))

    # Constraints

    @cached_property
    def active(self) -> tuple[Any, ...]:
        """What binds: the terms at a bound, then ``"constraint r"`` for row r of all the
        constraints. If y had columns, there is such a tuple for each."""
        k = self._solution.n_targets
        names = active_names(self._binding, self.terms) if self._binding else [()] * k
        return names[0] if self._schema.flat else tuple(names)

    @property
    def _is_pinned(self) -> bool:
        return "pins" in (self._binding or ())

    @property
    def _unconstrained(self) -> Solution:
        return self._tangent if self._binding else self._solution

    @property
    def _kept(self) -> Matrix:
        return (
            aliased_terms(self._binding).sum(axis=0) == 0 if self._binding else self._solution.kept
        )

    @property
    def _n_parameters(self) -> Any:
        if not self._binding:
            return super()._n_parameters
        return self._binding["n_free"].item() if self._schema.flat else self._binding["n_free"]

    # Solver

    @property
    def method(self) -> str:
        """The factorisation used: ``"cholesky"`` or ``"qr"``."""
        return "qr" if self._solution.extended else "cholesky"

    @property
    def rank(self) -> int:
        """The number of terms that are not aliased."""
        return int(self._kept.sum()) if self._binding else self._solution.rank

    @cached_property
    def aliased(self) -> tuple[str, ...]:
        """The names of the terms that the others already explain."""
        return tuple(self.terms[j] for j in np.flatnonzero(~self._kept))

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

    @property
    def _is_known(self) -> bool:
        return self._cov_type == "known"

    @property
    def _noise(self) -> Array:
        """σ in Z's units, whether it is known or estimated."""
        return unit_deviation(self._solution) if self._is_known else self._deviation

    @cached_property
    def sigma(self) -> PerTarget:
        """The residual standard error, √(rss / df_resid); or 1, under ``cov="known"``."""
        return self._by_target(self._in_units(self._noise))

    @cached_property
    def _root(self) -> Array:
        """For each target, the root of the tangent's covariance: see `covariance.root`."""
        if self._robust_root is not None:
            return self._robust_root
        axes = self._binding["axes"] if self._binding else self._tangent.inverse.T
        return self._noise[:, None, None] * axes

    def _stderr_of(self, rows: Array) -> Array:
        """From rows of a root, or combinations of them."""
        return deviations(rows, self._tangent.p)

    @cached_property
    def _user_root(self) -> Array:
        mapped = self._mapped_root
        if self._binding and mapped is None:
            mapped = self._noise[:, None, None] * self._binding["user_axes"]
        root = self._tangent.to_user(self._root) if mapped is None else mapped.copy()
        root[aliased_terms(self._binding) if self._binding else np.s_[:, ~self._tangent.kept]] = (
            np.nan
        )
        return root

    @cached_property
    def cov(self) -> Array:
        """The covariance of the coefficients, (p, p) or (p, p, k); NaN where aliased."""
        root = self._user_root[:, : self._solution.p]
        return self._by_target(np.moveaxis(covariances(root, self._tangent.p), 0, -1))

    @cached_property
    def tvalues(self) -> Array:
        """coef / stderr; NaN for a term that constraints fix."""
        values = ratio(self.coef, self.stderr)
        if self._binding:
            values[self._by_target(fixed_terms(self._binding).T)] = np.nan
        return read_only(values)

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
    def _df(self) -> float:
        """Of t, and of F's denominator."""
        return self._cov_df or self.df_resid

    @property
    def _df_of_tests(self) -> float:
        return np.nan if self._search_note else or_nan(self._df)

    @cached_property
    def fvalue(self) -> PerTarget:
        """The F statistic for all terms but the constant: with a robust covariance, Wald's.
        NaN under constraints, which may rule out its null hypothesis."""
        solution = self._solution
        if self._binding:
            return self._by_target(np.full(solution.n_targets, np.nan))
        f = ratio(solution.explained / (self._df_model or np.nan), self._noise**2)
        if self._robust_root is not None:
            effects = np.zeros((self._tangent.p, len(f)))
            effects[: self._solution.p] = solution.effects
            wald = wald_f(self._tangent, effects, self._robust_root, self._deviation)
            f = np.where(solution.rss > 0, wald if self._can_test(self._df_model) else np.nan, f)
        return self._by_target(f)

    @cached_property
    def f_pvalue(self) -> PerTarget:
        """The p-value of `fvalue`; NaN where it would not be valid."""
        df = self._df_of_tests if self._unseen is None else np.nan
        return read_only(f_pvalues(self.fvalue, self._df_model, df))

    def _can_test(self, n_restrictions: int) -> bool:
        """G clusters' scores sum to 0, and so span at most G − 1 directions."""
        return self._cov_df is None or n_restrictions <= self._cov_df

    @property
    def chi2(self) -> PerTarget:
        """The weighted RSS, which is χ² if the weights are the true inverse variances."""
        return self.rss

    @cached_property
    def chi2_pvalue(self) -> PerTarget:
        """The chance of a larger `chi2`, if the model is right and the weights are those."""
        return read_only(chi2_pvalues(self.chi2, self.df_resid))

    @cached_property
    def vif(self) -> Array:
        """Each term's variance inflation factor: NaN for the constant, and infinite if aliased."""
        return read_only(variance_inflation(self._solution))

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
        return 2 * (self._n_parameters + 1) - 2 * self.loglik

    @property
    def bic(self) -> PerTarget:
        """The Bayesian information criterion, counting sigma as a parameter."""
        return np.log(self.n_obs) * (self._n_parameters + 1) - 2 * self.loglik

    def conf_int(self, level: float = 0.95) -> Array:
        """Return confidence intervals for the coefficients, shape (p, 2) or (p, k, 2)."""
        return bounds(self.coef, self.stderr, self._df, level)

    @property
    def _factors(self) -> Factors:
        """With their positions among the terms after any intercept."""
        return self._schema.factors or ()

    def _columns_of(self, name: str) -> list[int]:
        """The coefficients that a name in `test` stands for."""
        for factor, span in zip(self._factors, spans(self._factors), strict=True):
            if factor.name == name:
                return [self._solution.basis.intercept + j for j in span]
        if name not in self.terms:
            raise ValueError(f"unknown term {name!r}; the terms are {listing(self.terms)}")
        if self.terms.count(name) > 1:
            raise ValueError(f"several terms are named {name!r}; test one with a matrix")
        return [self.terms.index(name)]

    def test(self, hypothesis: Data, /, values: Data = 0) -> FTest:
        """Return the Wald test, with this fit's covariance, that some terms equal `values`.

        Parameters
        ----------
        hypothesis : str, sequence of str, or array_like
            Names of terms or factors; or a matrix, (n, p) or (p,), to test
            ``matrix @ coef == values``. A frame or a labelled series goes by the terms' names.
        values : float or array_like
            One for all, or shape (n,) or (n, k).

        Returns
        -------
        FTest
            NaN if the covariance of what is tested is not positive definite.
        """
        solution = self._solution
        matrix = restrictions(hypothesis, solution.p, self._columns_of)
        n, used = len(matrix), matrix.any(axis=0)
        if aliased := [self.terms[j] for j in np.flatnonzero(used & ~self._kept)]:
            raise ValueError(
                f"cannot test an aliased term, as it has no estimate: {listing(aliased)}"
            )
        wanted = values_for(values, matrix, self.terms, solution.n_targets)
        if self._binding:
            gaps = product(matrix, self.coef.reshape(solution.p, -1)) - wanted
            f = conditional_wald(self._binding, self._user_root, self._noise, matrix, gaps)
        else:
            f = wald_statistic(self._tangent, self._root, self._noise, matrix, wanted)
        if not self._can_test(n):
            f[:] = np.nan
        is_unseen = self._unseen is not None and self._unseen[used].any()
        pvalues = f_pvalues(f, n, np.nan if is_unseen else self._df_of_tests)
        return FTest(self._by_target(f), (n, self._df), self._by_target(pvalues))

    def _sums_of_squares(self) -> tuple[tuple[str, ...], Matrix, Array]:
        """The rows of `anova`: their names, degrees of freedom, and sums in Z's units."""
        first = self._solution.basis.intercept
        kept = np.flatnonzero(self._solution.kept[first:])
        stop = self._solution.p - first - (self._schema.n_inputs - 1)  # of a curve's own terms
        searched = (stop - self._n_searched <= kept) & (kept < stop)  # these spent a knot too
        df = np.append(1 + searched, self.df_resid)
        ss = np.vstack([self._solution.effects[first + kept] ** 2, self._solution.rss])
        return pooled(self.terms[first:], kept, df, ss, self._factors)

    def anova(self) -> Anova:
        """Return the sequential (type I) analysis of variance."""
        if self._binding:
            raise ValueError("anova is not defined under constraints; use test or compare")
        terms, df, ss = self._sums_of_squares()
        ms = np.vstack([ss[:-1] / df[:-1, None], self._deviation**2])
        f = ratio(ms, self._deviation**2)
        f[-1] = np.nan
        columns = (
            self._squared(ss),
            self._squared(ms),
            f,
            f_pvalues(f, df[:, None], np.nan if self._search_note else self.df_resid or np.nan),
        )
        note = self._search_note
        if self._robust_root is not None and not note:
            note = f"These tests assume equal variances; they do not use {self._cov_type}."
        elif self._is_known and not note:
            note = "These tests estimate the variance; they do not take it as known."
        ss, ms, f, p = map(self._by_target, columns)
        return Anova(terms, df, ss, ms, f, p, note)
