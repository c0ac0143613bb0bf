"""Any basis, fitted to any source within bounds and linear constraints."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._data.arrays import at_least_1d
from .._data.covariates import with_covariates
from .._data.inputs import as_columns, as_floats, observe
from .._data.region import Region, read_region
from .._data.schema import Schema
from .._native import (
    HOLD_AT_HIGH,
    HOLD_AT_LOW,
    LINEAR,
    Basis,
    Observations,
    Solution,
    StoredGram,
    exact_terms_at,
    solve_within,
)
from .._results.binding import names_of
from .._sources import Source, rows_or_sums
from .._support.arithmetic import EPSILON, ratio, reach
from .._support.linalg import product
from .._support.options import Method
from .._support.state import read_only
from .._support.types import Array, Data, Fields, Matrix
from .._support.warnings import listing

if TYPE_CHECKING:
    from .._native import Policy

SLACK = 1e-10  # of a row's terms: far more than the rounding of any rows that it repeats
NOISE = 1e-18  # of a coefficient that would explain all of y: far more than the search leaves of 0
UNRESOLVED = (
    "a constraint ties together terms whose scales are too far apart to be resolved; "
    "change the units or the origin of X or y"
)


def solve_constrained(
    data: Observations | StoredGram,
    schema: Schema,
    basis: Basis,
    bounds: Data,
    constraints: Data,
    method: Method,
    policy: "Policy" = "earliest",
) -> tuple[Solution, Fields]:
    """The solution, and the fields that `Fit._of` takes with it. Finish with `_with_cov`."""
    if bounds is None and constraints is None:
        return data.solve(basis, method), {}
    first = int(basis.intercept)
    slopes = [f"coef[{first + j}]" for j in range(len(basis.terms))]
    slopes += schema.labels[len(basis.input_scale) :]
    region = read_region(bounds, constraints, slopes, basis.intercept)
    return _solve(data, schema, basis, region, ["intercept"] * first + slopes, method, policy)


def solve_through(
    source: Source, basis: Basis, through: Data, n_variables: int | None = None
) -> tuple[Solution, Fields]:
    """As `solve_constrained`, for a curve that passes through the points (xs, ys). The rows are the
    basis at those points: no plain power of x is formed, so x may be far off. Inputs after the
    first `n_variables` are 0 there."""
    if not isinstance(through, tuple | list) or len(through) != 2:
        raise TypeError("through must be a pair (xs, ys), such as ([0, 10], [0, 1])")
    schema, (xs, ys), own = Schema(*source.schema()), through, slice(n_variables)
    n, kinds = n_variables or schema.n_inputs, (schema.time_kinds or ())[own]
    variables = schema._replace(
        n_inputs=n,
        names=schema.names and schema.names[own],
        time_kinds=kinds if any(kinds) else None,
    )
    points = variables.match(xs, "through's xs")
    if n < schema.n_inputs:
        points = with_covariates(points, np.zeros((points.n_rows, schema.n_inputs - n)))
    targets = as_columns(at_least_1d(ys), "through's ys")
    if targets.n_columns != 1 or targets.n_rows != points.n_rows:
        raise ValueError(f"through has {points.n_rows} xs, so its ys must be as many numbers")
    (rows, low_words), values = exact_terms_at(points, basis), as_floats(targets)[:, 0]
    if not (np.isfinite(rows).all() and np.isfinite(values).all()):
        raise ValueError("through must hold finite numbers, with no gaps")
    p = rows.shape[1]
    low, high = (np.append(np.full(p, end), values) for end in (-np.inf, np.inf))
    region = Region(low, high, rows, low_words)
    solution, fields = _solve(rows_or_sums(source, basis), schema, basis, region, [""] * p)
    fields["_binding"]["pins"] = pins = np.c_[as_floats(points), values]
    if basis.intercept:
        fields["coef"] = _with_exact_intercept(fields["coef"], solution, pins)
    return solution, fields


def _with_exact_intercept(coef: Array, solution: Solution, pins: Array) -> Array:
    """A pin at the origin gives the intercept, unless other terms are not 0 there."""
    coef, norms = coef.copy(), solution.norms
    roundings = EPSILON * ratio(norms[solution.p :], norms[:1]) * solution.target_unit
    for value in pins[~pins[:, :-1].any(axis=1), -1]:
        coef[:1] = np.where(abs(coef[0] - value) <= roundings, value, coef[0])
    return read_only(coef)


def _solve(
    data: Observations | StoredGram,
    schema: Schema,
    basis: Basis,
    region: Region,
    terms: Sequence[str],
    method: Method = "auto",
    policy: "Policy" = "earliest",
) -> tuple[Solution, Fields]:
    # A derived term's coefficient is a combination of the solver's, so its bounds are a row.
    p, n = len(terms), len(region.low)
    is_bounded = np.isfinite(region.low) | np.isfinite(region.high)
    moved = np.flatnonzero(is_bounded[: basis.intercept + len(basis.terms)])
    low, high = np.append(region.low, region.low[moved]), np.append(region.high, region.high[moved])
    low[moved], high[moved] = -np.inf, np.inf
    rows = np.vstack([region.rows, np.arange(p) == moved[:, None]])
    region = Region(low, high, rows, region.low_words)

    def as_given(sides: Matrix) -> Matrix:
        sides[..., moved] = np.where(sides[..., n:], sides[..., n:], sides[..., moved])
        return sides[..., :n]

    if isinstance(data, StoredGram):
        free, found = data.solve_within(basis, region, method, policy)
    else:
        free, found = solve_within(data, basis, region, method, policy)
    if "conflict" in found:
        if not (region.on_columns or _is_empty(region)):
            raise ValueError(UNRESOLVED)
        is_held = as_given(found["conflict"]) >= HOLD_AT_LOW
        if region.on_columns:
            points = listing([str(r) for r in np.flatnonzero(is_held[p:])])
            raise ValueError(
                f"the pins contradict each other: no such fit meets points {points} of through"
            )
        names = names_of(is_held, [f"the bounds on {term}" for term in terms])
        raise ValueError(f"the constraints cannot all hold: no coefficients meet {listing(names)}")
    coef, rss = found.pop("coef"), found.pop("rss")
    if not region.on_columns:
        _put_at_limits(coef, region, found["sides"])
    found["sides"] = as_given(found["sides"])
    solution = free.replace(coef=found.pop("w"), rss=rss, explained=free.total - rss)
    if not len(basis.terms) and _breaks_rows(coef, region, solution):
        raise ValueError(UNRESOLVED)
    coef = read_only(coef[0] if schema.flat else coef.T)
    return solution, {"coef": coef, "_own_tangent": free, "_binding": found}


def _is_empty(region: Region) -> bool:
    """Judged on columns of one scale, as the data's can make rows that differ look parallel."""
    p = region.rows.shape[1]
    rows = observe(np.eye(p), np.zeros(p), None, "raise")
    return "conflict" in solve_within(rows, LINEAR[0], region)[1]


def _put_at_limits(coef: Array, region: Region, sides: Matrix) -> None:
    """A row of one term is a bound, and is met exactly."""
    for r in np.flatnonzero(np.count_nonzero(region.rows, axis=1) == 1):
        (j,), c = np.flatnonzero(region.rows[r]), coef.shape[1] + r
        binds = sides[:, c] >= HOLD_AT_LOW
        limits = np.where(sides[binds, c] == HOLD_AT_HIGH, region.high[c], region.low[c])
        coef[binds, j] = limits / region.rows[r, j] + 0.0


def _breaks_rows(coef: Array, region: Region, solution: Solution) -> bool:
    """The search judges a row beside its largest effect on y, which can hide its other terms. A
    limit of 0 has no size of its own, and is judged beside the least of them."""
    p, norms, sizes = solution.p, solution.norms, abs(region.rows)
    if not sizes.size:
        return False
    with np.errstate(all="ignore"):
        values = product(coef, region.rows.T)
        limits = values.clip(region.low[p:], region.high[p:])
        least = np.where(sizes, sizes * solution.scale[:p] / norms[:p], np.inf).min(axis=1)
        noise = np.where(limits, 0, NOISE * np.outer(reach(solution) * solution.target_unit, least))
        return bool((abs(values - limits) > noise + SLACK * product(abs(coef), sizes.T)).any())
