"""Bring the fields of an older pickle up to the next format, in place."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .types import Fields

RENAMED_IN_FORMAT_2 = {
    "clock": "time_kind",
    "clocks": "time_kinds",
    "delicate": "needs_extended",
    "drag": "beta",
    "inverse": "inverse_rows",
    "operation": "kind",
    "rest": "intercept_low",
    "summary": "gram",
}


def _rename(fields: Fields, names: dict[str, str]) -> None:
    for name, value in list(fields.items()):
        fields[names.get(name, name)] = fields.pop(name)
        if isinstance(value, dict):
            _rename(value, names)


def _add_root_range(sums: Fields) -> None:
    """Format 1 has only the weights' geometric mean to stand for their range."""
    typical = math.exp(sums.setdefault("log_weights", 0) / (2 * sums["n_obs"] or 1))
    sums["root_range"] = typical, typical


def _from_format_1(fields: Fields) -> None:
    """It did not look for a constant column, and its aliases were all within rounding."""
    _rename(fields, RENAMED_IN_FORMAT_2)
    if schema := fields.get("schema"):
        schema["factors"] = []
    if gram := fields.get("gram"):
        gram["levels"] = np.full(gram["products"].shape[1], np.nan)
        _add_root_range(gram)
    for model in (fields.get("model", {}), fields.get("tangent", {})):
        if solution := model.get("solution"):
            first = int(model["basis"]["intercept"])
            solution.update(constant=first - 1, level=1, remainders=np.zeros(len(solution["kept"])))
            _add_root_range(solution)
            if "effects" in solution:
                solution["explained"] = (solution["effects"][first:] ** 2).sum(axis=0)
            else:  # of a descent
                solution.update(total=fields["total"], sizes=solution["norms"])
    if "robust_root" in fields:
        fields.update(unseen=None, mapped_root=None, cov_df=None, binding=None)
    if "n_searched" in fields:  # it kept neither the counts that were tried nor min_size
        fields["search_options"] = fields["n_searched"], fields["n_searched"], 2
        fields["covariate_schema"] = None
    if "learning_rate" in fields:  # it did not say how the rate or the degree was found
        fields["automatic"] = False
    if "degree" in fields or "domain" in fields:
        fields["chose_degree"] = False
    if "arrays" in fields:
        keys = {"name": "key", "values": fields.pop("keys"), "labels": None, "time_kind": None}
        fields["key_columns"] = {} if keys["values"] is None else {0: keys}
        fields.update(labels=None, degree=None, axis=1, dims=(), has_groups=False)
        fields["arrays"].update(df=None, curves=None)


MIGRATIONS: dict[int, Callable[[dict[str, Any]], None]] = {1: _from_format_1}
