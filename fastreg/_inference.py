"""The statistics of a fit that need more than one line."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arrays import Array
from ._linalg import eigh, product
from ._model import Model
from ._native.columns import Rows
from ._tables import Table

# The power of 1 − leverage that divides each squared residual (MacKinnon and White, 1985).
LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}


@dataclass(frozen=True)
class Influence:
    """How much each row matters to a fit. Rows that are missing or have no weight get NaN.

    Attributes
    ----------
    leverage : ndarray
        The diagonal of the hat matrix.
    cooks : ndarray
        Cook's distance.
    studentized : ndarray
        Residuals over their standard error in the fit without that row.
    """

    __module__ = "fastreg"

    leverage: Array
    cooks: Array
    studentized: Array


@dataclass(frozen=True, repr=False)
class Anova:
    """Sequential sums of squares: a row for each term in order, then one for the residuals.

    Attributes
    ----------
    terms : tuple of str
        Without the intercept and aliased terms, and with ``"Residuals"`` last.
    df, ss, ms, f, p : ndarray
        Degrees of freedom, sums of squares, mean squares, F statistics and their p-values.
    """

    __module__ = "fastreg"

    terms: tuple[str, ...]
    df: np.ndarray[Any, np.dtype[np.int64]]
    ss: Array
    ms: Array
    f: Array
    p: Array

    def _tables(self) -> list[Table]:
        values = np.stack([self.ss, self.ms, self.f, self.p], axis=1).reshape(
            len(self.terms), 4, -1
        )
        header = ["df", "sum sq", "mean sq", "F", "P(>F)"]
        return [
            Table.of(self.terms, header, [self.df, *target.T], blank_nan=True)
            for target in np.moveaxis(values, 2, 0)
        ]

    def __repr__(self) -> str:
        return "\n\n".join(table.text() for table in self._tables())

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables())


def check_cov(cov: str) -> None:
    if cov != "classical" and cov not in tuple(LEVERAGE_POWERS):
        raise ValueError(f"cov must be 'classical', 'HC0', 'HC1', 'HC2' or 'HC3', not {cov!r}")


def robust_root(model: Model, residual_coef: Array, rows: Rows, cov: str, df_resid: int) -> Array:
    """F of shape (k, p, p) such that FFᵀ is the sandwich covariance of Z's coefficients."""
    meat = model.evaluator.meat(rows, residual_coef, model.inverse, LEVERAGE_POWERS[cov])
    if df_resid <= 0:
        return np.full_like(meat, np.nan)
    if cov == "HC1":
        meat *= model.solution.n_obs / df_resid
    values, vectors = eigh(meat)
    return product(model.inverse.T, vectors * np.sqrt(values.clip(0))[:, None, :])


def ratio(numerator: Any, denominator: Any) -> Any:
    """Divide, giving infinity or NaN without a warning."""
    with np.errstate(all="ignore"):
        return np.divide(numerator, denominator)


def t_pvalues(t: Array, df: Any) -> Array:
    from scipy.special import stdtr

    return 2 * stdtr(df, -abs(t))


def f_pvalues(f: Any, df_model: Any, df_resid: int) -> Any:
    from scipy.special import fdtrc

    return fdtrc(np.where(df_model, df_model, np.nan), df_resid or np.nan, f)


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
