"""Tests and intervals."""

from typing import Any

import numpy as np

from .._native import Solution
from .._support.arithmetic import or_nan, ratio
from .._support.linalg import eigh, product, svd
from .._support.types import Array

FEW_QUANTILES = 64  # past which it pays to find each distinct one once


def wald_f(solution: Solution, effects: Array, root: Array, deviation: Array) -> Array:
    """For each target, the Wald F of all terms but the constant, where root · rootᵀ is the
    coefficients' covariance. NaN if that is singular, as a row with leverage 1 can make it."""
    factor, unit = solution.factor, solution.constant_axis
    spread, df = product(factor, root), solution.rank - (unit is not None)  # of Qᵀy
    if not (df and np.isfinite(spread).all()):
        return np.full(len(root), np.nan)
    if unit is not None:
        spread -= unit[:, None] * product(unit, spread)[:, None]
        effects = effects - np.outer(unit, product(unit, effects))
    return wald(effects, spread, solution.p, df, deviation)


def wald(gaps: Array, spread: Array, p: int, df: int, deviation: Array) -> Array:
    """For each target, gapsᵀV⁻¹gaps / df, over V's df leading directions; NaN unless it is positive
    along them. `spread` is V's root, in units where the classical one has the length `deviation`.
    Its columns after the first p are subtracted."""
    axes, sizes, _ = svd(spread[..., :p])
    axes, sizes = axes[..., :df], sizes[:, :df]
    scores = ratio(np.einsum("tia,it->ta", axes, gaps), sizes)
    is_positive = sizes[:, -1] >= 1e-7 * deviation
    if spread.shape[-1] > p and (noisy := is_positive & (sizes[:, -1] > 0)).any():
        less = product(axes.mT, spread[..., p:])[noisy] / sizes[noisy, :, None]
        shares, turns = eigh(np.eye(df) - product(less, less.mT))
        shares[shares < 1e-13] = np.nan
        scores[noisy] = np.einsum("tab,ta->tb", turns, scores[noisy]) / np.sqrt(shares)
    return np.where(is_positive, (scores**2).mean(axis=1), np.nan)


def t_pvalues(t: Array, df: Any) -> Array:
    from scipy.special import stdtr

    return 2 * stdtr(df, -abs(t))


def f_pvalues(f: Any, df_model: Any, df_resid: float) -> Any:
    from scipy.special import chdtrc, fdtrc

    if np.all(df_resid == np.inf):
        return chdtrc(or_nan(df_model), f * df_model)
    return fdtrc(or_nan(df_model), df_resid, f)


def chi2_pvalues(chi2: Any, df: Any) -> Any:
    from scipy.special import chdtrc

    return chdtrc(or_nan(df), chi2)


def critical_t(df: Any, level: float) -> Any:
    from scipy.special import stdtrit

    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    if np.size(df) <= FEW_QUANTILES:
        return -stdtrit(or_nan(df), (1 - level) / 2)
    distinct = np.unique(df)
    return -stdtrit(or_nan(distinct), (1 - level) / 2)[np.searchsorted(distinct, df)]


def bounds(centre: Array, stderr: Array, df: Any, level: float) -> Array:
    """Student's interval, with the two ends along a new last axis."""
    margin = critical_t(df, level) * stderr
    return np.stack([centre - margin, centre + margin], axis=-1)
