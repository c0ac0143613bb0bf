"""The statistics of a fit that need more than one line."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._present.tables import Summary, Table, shown_targets
from .._support.linalg import product, svd
from .._support.types import Array
from .model import Model

# The power of 1 − leverage that divides each squared residual (MacKinnon and White, 1985).
LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}


@dataclass(frozen=True, repr=False)
class Anova:
    """Sequential sums of squares: a row for each term in order, then one for the residuals.

    Attributes
    ----------
    terms : tuple of str
        Without the intercept and aliased terms, and with ``"Residuals"`` last.
    df, ss, ms, f, p : ndarray
        Degrees of freedom, sums of squares, mean squares, F statistics and their p-values.
    note : str
        Any limit on those tests.
    """

    __module__ = "fastreg"

    terms: tuple[str, ...]
    df: np.ndarray[Any, np.dtype[np.int64]]
    ss: Array
    ms: Array
    f: Array
    p: Array
    note: str = ""

    def _shown(self) -> Summary:
        values = np.stack([self.ss, self.ms, self.f, self.p], axis=1)
        values = values.reshape(len(self.terms), 4, -1)
        header = ["df", "sum sq", "mean sq", "F", "P(>F)"]
        targets, notes = shown_targets(values.shape[2])
        tables = [
            Table.of(self.terms, header, [self.df, *values[..., t].T], blank_nan=True)
            for t in targets
        ]
        return Summary([*tables, *notes, *filter(None, [self.note])])

    def __repr__(self) -> str:
        return repr(self._shown())

    def _repr_html_(self) -> str:
        return self._shown()._repr_html_()


def check_cov(cov: str) -> None:
    if cov != "classical" and cov not in tuple(LEVERAGE_POWERS):
        raise ValueError(f"cov must be 'classical', 'HC0', 'HC1', 'HC2' or 'HC3', not {cov!r}")


def wald_f(model: Model, effects: Array, root: Array, deviation: Array) -> Array:
    """For each target, the Wald F of all terms but the constant, where root · rootᵀ is the
    coefficients' covariance. NaN if that is singular, as a row with leverage 1 can make it."""
    factor, constant = model.solution.factor, model.solution.constant
    spread, df = product(factor, root), model.solution.rank - (constant >= 0)  # of Qᵀy
    if not (df and np.isfinite(spread).all()):
        return np.full(len(root), np.nan)
    if constant >= 0:
        unit = factor[:, constant] / row_norms(factor[:, constant])
        spread -= unit[:, None] * product(unit, spread)[:, None]
        effects = effects - np.outer(unit, product(unit, effects))
    axes, sizes, _ = svd(spread)
    scores = ratio(np.einsum("tia,it->ta", axes[..., :df], effects), sizes[:, :df])
    return np.where(sizes[:, df - 1] >= 1e-7 * deviation, (scores**2).mean(axis=1), np.nan)


def ratio(numerator: Any, denominator: Any) -> Any:
    """Divide, giving infinity or NaN without a warning."""
    with np.errstate(all="ignore"):
        return np.divide(numerator, denominator)


def t_pvalues(t: Array, df: Any) -> Array:
    from scipy.special import stdtr

    return 2 * stdtr(df, -abs(t))


def f_pvalues(f: Any, df_model: Any, df_resid: float) -> Any:
    from scipy.special import fdtrc

    return fdtrc(np.where(df_model, df_model, np.nan), df_resid, f)


def bounds(centre: Array, stderr: Array, df: int, level: float) -> Array:
    """Student's interval, with the two ends along a new last axis."""
    from scipy.special import stdtrit

    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    margin = -stdtrit(df or np.nan, (1 - level) / 2) * stderr
    return np.stack([centre - margin, centre + margin], axis=-1)


def row_norms(matrix: Array) -> Array:
    """2-norms along the last axis, without overflow or underflow."""
    return np.hypot.reduce(matrix, axis=-1, initial=0.0)
