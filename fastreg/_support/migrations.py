"""Bring the fields of an older pickle up to the next format, in place."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np


def _typical_roots(sums: dict[str, Any]) -> tuple[float, float]:
    """Format 1 has only the weights' geometric mean to stand for their range."""
    if not sums["n_obs"]:
        return math.inf, 0.0
    return (math.exp(sums.get("log_weights", 0) / (2 * sums["n_obs"])),) * 2


def _from_format_1(fields: dict[str, Any]) -> None:
    """It did not look for a constant column, and its aliases were all within rounding."""
    if summary := fields.get("summary"):
        summary["levels"] = np.full(summary["products"].shape[1], np.nan)
        summary["root_range"] = _typical_roots(summary)
    for model in (fields.get("model", {}), fields.get("tangent", {})):
        if solution := model.get("solution"):
            solution["constant"], solution["level"] = model["basis"]["intercept"] - 1, 1.0
            solution["remainders"] = np.zeros(len(solution["kept"]))
            solution["root_range"] = _typical_roots(solution)
            if "effects" in solution:
                solution["explained"] = (solution["effects"][solution["constant"] + 1 :] ** 2).sum(
                    0
                )
    if "robust_root" in fields:
        fields["unseen"] = None
    if "arrays" in fields:
        fields["labels"] = None
    if "learning_rate" in fields:  # it did not say how the rate or the degree was found
        fields["automatic"] = False
    if "degree" in fields or "domain" in fields:
        fields["chose_degree"] = False


MIGRATIONS: dict[int, Callable[[dict[str, Any]], None]] = {1: _from_format_1}
