"""Tests and intervals."""

from typing import Any

import numpy as np

from .._native import Solution
from .._support.arithmetic import ratio, row_norms
from .._support.linalg import product, svd
from .._support.types import Array


def wald_f(solution: Solution, effects: Array, root: Array, deviation: Array) -> Array:
    """For each target, the Wald F of all terms but the constant, where root · rootᵀ is the
    coefficients' covariance. NaN if that is singular, as a row with leverage 1 can make it."""
    factor, constant = solution.factor, solution.constant
    spread, df = product(factor, root), solution.rank - (constant >= 0)  # of Qᵀy
    if not (df and np.isfinite(spread).all()):
        return np.full(len(root), np.nan)
    if constant >= 0:
        unit = factor[:, constant] / row_norms(factor[:, constant])
        spread -= unit[:, None] * product(unit, spread)[:, None]
        effects = effects - np.outer(unit, product(unit, effects))
    axes, sizes, _ = svd(spread)
    scores = ratio(np.einsum("tia,it->ta", axes[..., :df], effects), sizes[:, :df])
    return np.where(sizes[:, df - 1] >= 1e-7 * deviation, (scores**2).mean(axis=1), np.nan)


def t_pvalues(t: Array, df: Any) -> Array:
    from scipy.special import stdtr

    return 2 * stdtr(df, -abs(t))


def f_pvalues(f: Any, df_model: Any, df_resid: float) -> Any:
    from scipy.special import fdtrc

    return fdtrc(np.where(df_model, df_model, np.nan), df_resid, f)


def bounds(centre: Array, stderr: Array, df: Any, level: float) -> Array:
    """Student's interval, with the two ends along a new last axis."""
    from scipy.special import stdtrit

    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    margin = -stdtrit(np.where(df, df, np.nan), (1 - level) / 2) * stderr
    return np.stack([centre - margin, centre + margin], axis=-1)
