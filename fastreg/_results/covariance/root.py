"""The form in which a fit keeps a covariance: a root F, with a row for each of the tangent's p
coefficients. The covariance is FFᵀ. If F has more than p columns, the others are subtracted."""

from typing import NamedTuple

import numpy as np

from ..._support.arithmetic import row_norms
from ..._support.linalg import product
from ..._support.types import Array, Matrix


class Root(NamedTuple):
    root: Array  # F for each target
    unseen: Matrix | None = None  # which of the user's terms rest on noise that it cannot see
    mapped: Array | None = None  # F for the user's coefficients, if mapping it would cancel
    df: float | None = None  # of its tests, if they are not the residuals'


def net_length(added: Array, subtracted: Array) -> Array:
    """√(added² − subtracted²) without overflow; NaN where that is negative."""
    with np.errstate(invalid="ignore"):
        return np.sqrt(added - subtracted) * np.sqrt(added + subtracted)


def deviations(rows: Array, p: int) -> Array:
    """The standard error that each row of a root, or combination of its rows, stands for."""
    added = row_norms(rows[..., :p])
    return added if rows.shape[-1] == p else net_length(added, row_norms(rows[..., p:]))


def covariances(rows: Array, p: int) -> Array:
    with np.errstate(all="ignore"):
        return product(rows * np.where(np.arange(rows.shape[-1]) < p, 1, -1), rows.mT)
