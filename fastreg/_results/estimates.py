"""The half of `Fit` that needs no covariance: estimates, prediction and storage."""

from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from .._data.arrays import LazyInput
from .._data.inputs import as_columns
from .._native.rows.basis import Basis
from .._native.rows.columns import Columns
from .._native.solve.solver import Solution
from .._support.linalg import condition
from .._support.options import whole_number
from .._support.state import pack, read_only, unpack
from .._support.types import Array, Data
from .._support.warnings import listing, warn
from .inference import ratio, row_norms
from .model import Model, Schema

PerTarget = Any  # a float, or an array of k floats if y had two dimensions


class Estimates:
    coef: Array
    _parts: tuple[
        Basis, Solution, tuple[Any, ...]
    ]  # from which _model and _schema are made when needed
    _deficient = False
    _n_searched = 0  # parameters that were estimated besides the coefficients
    _stored: tuple[str, ...]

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
        return self.rank + self._n_searched - self._has_constant

    @property
    def _has_constant(self) -> bool:
        """A constant column of X counts as an intercept."""
        return self._model.solution.constant >= 0

    @cached_property
    def _deviation(self) -> Array:
        return np.sqrt(self._model.solution.rss / (self.df_resid or np.nan))

    @cached_property
    def _unexplained(self) -> Array:
        rss = self._model.solution.rss
        return ratio(rss, rss + self._model.solution.explained)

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
        """R², uncentred if no term is constant; NaN if y has no variation to explain."""
        explained = self._model.solution.explained
        return self._by_target(ratio(explained, explained + self._model.solution.rss))

    @cached_property
    def adj_r2(self) -> PerTarget:
        """R² adjusted for the number of parameters."""
        df_total = self.n_obs - self._has_constant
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
        """The names of the terms that the others already explain."""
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
        return float(condition(factor / row_norms(factor.T)))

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
            from .._sources.dask import predict_lazily

            return predict_lazily(self, X)
        return self._defined(self._model.predict(inputs), inputs)

    def residuals(self, X: Data, y: Data) -> Array:
        """Return y − predict(X), unweighted, computed in extended precision."""
        inputs = self._schema.match(X)
        return self._defined(
            self._model.residuals(inputs, as_columns(y, "y", self._schema.targets)), inputs
        )
