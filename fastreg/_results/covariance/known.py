"""Weights that are the true inverse variances: σ is 1, and the RSS is a χ² statistic."""

import numpy as np

from ..._native import Solution
from ..._support.types import Array

KNOWN_DF = np.inf  # nothing is estimated, so t is normal


def unit_deviation(solution: Solution) -> Array:
    """σ = 1 in the units of each target's column of Z."""
    return solution.root_scale / solution.target_unit
