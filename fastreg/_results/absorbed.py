"""The result of a linear model with fixed effects."""

from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from .._bases.effects import Effects
from .._native import Columns, residuals
from .._present.tables import Table
from .._support.arithmetic import or_nan, ratio
from .._support.state import pack, unpack
from .._support.types import Array, Data, Fields, PerTarget
from .._support.warnings import listing, warn
from .fit import Fit
from .nested import residual_lengths


class AbsorbedFit(Fit):
    """A fit with fixed effects, which are left out of `coef`, as is the intercept.

    `df_resid`, `r2`, `adj_r2` and the likelihood count the effects. `within_r2`, `fvalue`, `vif`
    and `anova` are about what the effects leave.
    """

    _effects: Effects

    def __getstate__(self) -> Fields:
        return super().__getstate__() | pack({"effects": self._effects.state()})

    def __setstate__(self, state: Fields) -> None:
        effects = unpack({"format": state["format"], "effects": state["effects"]})["effects"]
        super().__setstate__({name: item for name, item in state.items() if name != "effects"})
        self.__dict__["_effects"] = Effects.of(effects)

    @property
    def _n_absorbed(self) -> int:
        return self._effects.rank

    @property
    def _absorbed_names(self) -> list[str]:
        return [key.name for key in self._effects.keys]

    @property
    def _has_constant(self) -> bool:
        return True

    @property
    def _df_model(self) -> int:
        return self.rank

    @property
    def _explainers(self) -> str:
        return "the fixed effects or other terms"

    @property
    def _target_norms(self) -> Array:
        """Each target's length, and the same about its mean."""
        return self._effects.norms[:, 1 + self._solution.p :][:, : self._solution.n_targets]

    @cached_property
    def _unexplained(self) -> Array:
        return np.minimum(ratio(residual_lengths(self), or_nan(self._target_norms[1])) ** 2, 1)

    @cached_property
    def r2(self) -> PerTarget:
        """R², with the effects."""
        return self._by_target(1 - self._unexplained)

    @cached_property
    def within_r2(self) -> PerTarget:
        """R² for what the effects leave of y; NaN if that is only rounding."""
        return self._by_target(np.where(self._solution.total > 0, self._solution.r2, np.nan))

    def _less_effects(self, X: Data, targets: Columns | None, absorb: Data) -> Array:
        if absorb is None:
            raise ValueError("this fit has fixed effects, so it needs each row's keys as absorb=")
        inputs, effects = self._schema.match(X, y=targets), self._effects
        levels = effects.levels_of(absorb, inputs)
        if targets is None:
            zeros = np.broadcast_to(0.0, (inputs.n_rows, self._solution.n_targets))
            targets = Columns("y", (zeros,))
        inputs = effects.taken_from(inputs, levels, 0)
        values = residuals(
            self._solution, inputs, effects.taken_from(targets, levels, inputs.n_columns)
        )
        if (apart := effects.cannot_tell(levels)).any():
            values[apart] = np.nan
            warn(
                f"{apart.sum()} rows, first row {apart.argmax()}, have levels that no fitted "
                "rows connect, so the fit cannot predict them: NaN"
            )
        return self._defined(values, inputs)

    def predict(self, X: Data, absorb: Data = None) -> Array:
        """Return the fitted function at new points, with their effects.

        Parameters
        ----------
        X : array_like or frame
            Inputs of the fitted kind.
        absorb : array_like, series or frame
            Each row's keys, whose levels must have been fitted.
        """
        return 0 - self._less_effects(X, None, absorb)

    def residuals(self, X: Data, y: Data, absorb: Data = None) -> Array:
        """Return y − predict(X, absorb), unweighted, computed in extended precision."""
        return self._less_effects(X, self._targets(y), absorb)

    def _check_curve(self, method: str) -> NoReturn:
        raise ValueError(f"{method} needs a fit with no fixed effects; the slopes are in coef")

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        """Not available: the fit keeps no variance for its effects."""
        raise ValueError(
            "a fit with fixed effects has no intervals, tests, influence or plots of single rows; "
            "make the keys categorical columns of X for those"
        )

    interval = inverse = influence = lack_of_fit = plot = plot_diagnostics = _refuse

    def _notes(self) -> list[str | Table]:
        counted = zip(self._effects.keys, self._effects.counts(), strict=True)
        keys = [f"{key.name or 'absorb'} ({count:,})" for key, count in counted]
        within = ", ".join(f"{value:.6g}" for value in np.atleast_1d(self.within_r2)[:10])
        absorbed = f"Absorbed, of rank {self._effects.rank:,}: {listing(keys)}."
        return [f"{absorbed} Within R-squared: {within}", *super()._notes()]
