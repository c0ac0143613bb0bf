"""What two fits can tell of whether they are nested models of the same rows."""

import numpy as np

from .._data.groups import is_named
from .._support.arithmetic import EPSILON
from .._support.types import Array, Matrix
from .._support.warnings import listing
from .inference import Inference

AGREEMENT = 1e-7  # of two fits' lengths, which have 8 digits each
ROUNDING = 1e-13  # of y's length, within which two lengths cannot be told apart


def _exceeds(first: Array, second: Array, fit: Inference) -> bool:
    return bool((first > second * (1 + AGREEMENT) + ROUNDING * fit._target_norms[0]).any())


def _differ(first: Array, second: Array, fit: Inference) -> bool:
    return _exceeds(first, second, fit) or _exceeds(second, first, fit)


def _other_rows(smaller: Inference, larger: Inference) -> str | None:
    ours, theirs = smaller._solution, larger._solution
    if ours.n_obs != theirs.n_obs:
        return f"they have {ours.n_obs:,} and {theirs.n_obs:,} observations"
    if ours.n_targets != theirs.n_targets:
        return f"they have {ours.n_targets} and {theirs.n_targets} targets"
    if abs(ours.tally["log_weights"] - theirs.tally["log_weights"]) > 1e-9 * ours.n_obs:
        return "their weights differ"
    n_norms = 1 + (smaller._has_constant and larger._has_constant)
    pairs = zip(smaller._target_norms[:n_norms], larger._target_norms, strict=False)
    if any(_differ(a, b, larger) for a, b in pairs):
        return "their values of y differ"
    return None


def _absent_names(smaller: Inference, larger: Inference) -> list[str]:
    """The smaller fit's columns and keys that the larger lacks, where both have names to go by."""
    if not all(map(is_named, larger._absorbed_names)):
        return []
    names = [*filter(is_named, smaller._absorbed_names)]
    if larger._schema.names:
        names += smaller._schema.names or ()
    elif not larger._n_absorbed or larger._solution.rank >= smaller._n_absorbed:
        return []  # its unnamed columns may be the dummies
    known = {*larger._schema.labels, *(larger._schema.given_names or ()), *larger._absorbed_names}
    return [name for name in names if name not in known]


def _is_smoother(larger: Inference, smaller: Inference) -> bool:
    """At a knot that is there r times, a curve has degree − r continuous derivatives."""
    ours, theirs = (
        getattr(fit, "degree", 1) - (smaller._marks()[:, None] == fit._marks()).sum(axis=1)
        for fit in (larger, smaller)
    )
    return bool((ours > theirs).any())


def _restrictions(fit: Inference) -> set[object]:
    """What binds, by name; or a curve's pins. One with no constant is pinned to the origin."""
    binding, n = fit._binding, fit._schema.n_inputs
    found: set[object] = set() if fit._has_constant else {(0,) * (n + 1)}
    if binding and "pins" in binding:
        return found | set(map(tuple, binding["pins"].tolist()))
    return found | set(fit.active if binding else ())


def _not_nested(smaller: Inference, larger: Inference) -> str | None:
    if larger.df_resid >= smaller.df_resid:
        return "the larger one must have more parameters; call smaller.compare(larger)"
    if absent := _absent_names(smaller, larger):
        remedy = "; if its effects explain that, pass it too" * bool(larger._n_absorbed)
        return f"the larger one lacks {listing(absent)}{remedy}"
    is_curve = len(larger._solution.basis.terms)
    if (is_curve or larger._binding) and not _restrictions(larger) <= _restrictions(smaller):
        return "the larger one has a pin, bound or constraint that the other lacks, or no intercept"
    if is_curve:  # whose shape is known
        if getattr(smaller, "degree", 1) > getattr(larger, "degree", 1):
            return "the larger one has a lower degree"
        if getattr(smaller, "_has_jumps", False) > getattr(larger, "_has_jumps", False):
            return "the larger one cannot jump"
        knots = smaller._marks()
        if not (larger._n_searched or np.isin(knots, larger._marks()).all()):
            return "the larger one lacks a knot of the other"
        if larger._solution.basis.sums_to_one and _is_smoother(larger, smaller):
            return "the larger one is smoother at a knot of the other; repeat that knot"
    if _exceeds(residual_lengths(larger), residual_lengths(smaller), larger):
        return "the larger one fits worse"
    return None


def residual_lengths(fit: Inference) -> Array:
    return fit._in_units(np.sqrt(fit._solution.rss))


def is_rounding(lengths: Array, fit: Inference) -> Matrix:
    """For each target, whether residuals of this length are only the rounding of y."""
    return lengths <= 2 * EPSILON * fit._target_norms[0]


def has_residuals(fit: Inference, lengths: Array) -> bool:
    """Whether its residuals have these weighted lengths."""
    return not _differ(lengths, residual_lengths(fit), fit)


def check_nested(smaller: Inference, larger: Inference) -> None:
    if np.ndim(smaller.df_resid) or np.ndim(larger.df_resid):
        raise ValueError("compare takes constrained fits of one target only; fit each by itself")
    if cause := _other_rows(smaller, larger):
        raise ValueError(f"compare needs two fits of the same rows, but {cause}")
    if cause := _not_nested(smaller, larger):
        raise ValueError(f"the models are not nested: {cause}")
