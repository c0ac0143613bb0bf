"""Piecewise linear and piecewise constant regression."""

from typing import Literal

import numpy as np

from .._bases.hinges import (
    Knots,
    Shape,
    check_inside,
    check_time_kind,
    given_knots,
    requested_count,
)
from .._bases.knot_search import KnotSearch
from .._data.covariates import observe_covariates
from .._data.inputs import check_one_variable
from .._native import MAX_SEARCHED_KNOTS, Domain, Observations, Solution
from .._results.covariance import Cov, covariance_for
from .._results.piecewise import PiecewiseFit
from .._sources import Source, in_memory, open_source
from .._support.options import Method, Missing, whole_number
from .._support.state import read_only
from .._support.types import Data, Fields
from .constrained import solve_through


def piecewise(
    x: Data,
    y: Data,
    *,
    knots: Data = None,
    n_knots: int | Literal["auto"] | None = None,
    degree: int = 1,
    jumps: bool = False,
    covariates: Data = None,
    through: tuple[Data, Data] | None = None,
    max_knots: int = 8,
    min_size: int = 2,
    weights: Data = None,
    missing: Missing = "raise",
    cov: Cov = "classical",
) -> PiecewiseFit:
    """Fit y = w₀ + w₁x + Σⱼ w₁₊ⱼ (x − tⱼ)₊, with known or unknown knots tⱼ.

    The search uses no randomness. It is exact for one knot. Without covariates, it is also exact
    for two among up to 4,096 distinct x values, and for any number of jumps among up to 10,000.

    Parameters
    ----------
    x : array_like or series
        Shape (m,), in any order, with ties allowed.
    y : array_like, series or frame
        Shape (m,); with given knots, also (m, k).
    knots : array_like, optional
        Known knots, strictly inside the range of x.
    n_knots : int or "auto", optional
        How many knots to search for, up to 64. ``"auto"`` chooses by BIC, zero included.
    degree : {1, 0}
        0 fits a step function, which always jumps.
    jumps : bool
        Add a step [x > tⱼ] at each knot. A row on a knot belongs to the segment on its left, and a
        searched knot lies midway between the two x that it separates.
    covariates : array_like, series or frame, optional
        Numbers or factors, as linear terms beside the curve. Their coefficients come last.
    through : (xs, ys), optional
        Points that the curve must pass through, with any covariates at 0. It needs given knots.
    max_knots : int
        The most that ``"auto"`` tries.
    min_size : int
        The fewest distinct x values that a search leaves in a segment. A point on a continuous
        knot counts for both sides. A line needs two, so for lines 1 acts as 2.
    weights, missing, cov
        As for `ols`.

    Returns
    -------
    PiecewiseFit

    Examples
    --------
    >>> piecewise([0, 1, 2, 3, 4, 5], [0, 1, 2, 2, 1, 0], n_knots=1).knots
    array([2.5])
    >>> piecewise([0, 1, 2, 3, 4, 5], [1, 1, 4, 4, 4, 4], n_knots=1, degree=0).jumps
    array([3.])
    """
    if (knots is None) == (n_knots is None):
        raise ValueError(
            "give either knots (their positions) or n_knots (how many to find), not both or neither"
        )
    if through is not None and knots is None:
        raise ValueError("through needs given knots, not a search (n_knots)")
    shape = _shape(degree, jumps)
    source = open_source(x, y, weights, missing, "x")
    fields: Fields = {}
    if covariates is not None:
        rows = in_memory(source, "covariates", "compute the data first")
        if rows.drop:  # a factor's level may occur only in rows that lack a cluster key
            _, rows = covariance_for(cov, rows)
        source, fields["_covariate_schema"] = observe_covariates(rows, covariates)
    elif isinstance(source, Observations):
        check_one_variable(source.inputs.n_columns)
    choice, source = covariance_for(cov, source)
    if knots is not None:
        given = given_knots(knots)
        solution = _solve_with(source, given, shape)
        if through is not None:
            solution, held = solve_through(source, solution.basis, through, n_variables=1)
            fields |= held
        fit = PiecewiseFit._of(source.schema(), solution, knots=read_only(given.values), **fields)
        return fit._with_cov(choice)
    rows = in_memory(source, "a knot search (n_knots)", "give knots")
    automatic, most = requested_count(n_knots, max_knots, MAX_SEARCHED_KNOTS)
    size, domain = max(whole_number(min_size, "min_size", 1), shape.degree + 1), rows.domain()
    least = 0 if automatic else most
    found = KnotSearch(shape, range(least, most + 1), size).knots(rows)
    solution, k = rows.solve(found.basis(domain, shape), _method(found)), len(found.values)
    fields |= {"_n_searched": k, "_search_options": (least, most, size)}
    if k and not shape.jumps:  # a jump's place is found too sharply to affect the coefficients
        fields["_own_tangent"] = rows.solve(found.tangent(domain), factor_only=True).around(
            solution
        )
    fit = PiecewiseFit._of(rows.schema(), solution, knots=read_only(found.values), **fields)
    return fit._with_cov(choice)


def _shape(degree: int, jumps: bool) -> Shape:
    if whole_number(degree, "degree", 0) > 1:
        raise ValueError(f"degree must be 0, for steps, or 1, for lines, not {degree}")
    if not isinstance(jumps, bool | np.bool_):
        raise TypeError(f"jumps must be True or False, not {jumps!r}; positions go in knots")
    return Shape(int(degree), bool(jumps or not degree))


def _method(knots: Knots) -> Method:
    """Hinges nearly always need a second pass, and for a few, one extended pass costs less."""
    return "qr" if len(knots.values) <= 8 else "auto"


def _checked_domain(source: Source, knots: Knots, shape: Shape) -> Domain:
    n_inputs, _, time_kinds, *_ = source.schema()
    domain = source.domain()
    check_time_kind(knots, time_kinds)
    ends = (domain.low[0] - knots.origin, domain.high[0] - knots.origin)
    check_inside(knots, shape, *(ends if n_inputs > 1 else domain.ends_from(knots.origin)))
    return domain


def _solve_with(source: Source, knots: Knots, shape: Shape) -> Solution:
    if not isinstance(source, Observations):
        # One read gives both the sums and the range. Steps need the range first, so that x keeps
        # the digits that tell on which side of a knot it lies.
        domain = source.domain() if shape.jumps else knots.domain()
        solution = source.solve(knots.basis(domain, shape))
        check_one_variable(source.schema()[0])
        _checked_domain(source, knots, shape)
        return solution
    domain, k = _checked_domain(source, knots, shape), len(knots.values)
    if k and 1 + shape.degree + k * (shape.degree + shape.jumps) > domain.n_obs:
        raise ValueError(f"too many knots for the points: {k} for {domain.n_obs} rows")
    return source.solve(knots.basis(domain, shape), _method(knots))
