"""The checks of a ridge penalty."""

import numpy as np

from .types import Array, Data


def as_alphas(alpha: Data, name: str = "alpha") -> Array:
    """One penalty, of shape (), or a sequence of them."""
    if type(alpha) is float and 0 <= alpha < np.inf:
        return np.array(alpha)
    given = np.asarray(alpha)
    if given.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a number or a sequence of numbers, not {alpha!r}")
    if given.ndim > 1 or not given.size:
        raise ValueError(f"{name} must be a number or a sequence of some, not shape {given.shape}")
    alphas = given.astype(float)
    if (bad := alphas[~((alphas >= 0) & (alphas < np.inf))]).size:
        raise ValueError(f"{name} must be finite and at least 0, not {bad[0]}")
    return alphas


def one_alpha(alpha: Data, owner: str) -> float:
    if (alphas := as_alphas(alpha)).ndim:
        raise ValueError(
            f"alpha must be one number for {owner}; only ridge on rows in memory can choose "
            "among several"
        )
    return float(alphas)
