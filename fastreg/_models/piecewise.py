"""Continuous piecewise linear regression."""

from typing import Literal

from .._bases.hinges import Knots, check_inside, check_time_kind, given_knots
from .._bases.knot_search import search_knots
from .._data.inputs import check_one_variable
from .._native import MAX_SEARCHED_KNOTS, Domain, Observations, Solution
from .._results.covariance import Cov, covariance_for
from .._results.piecewise import PiecewiseFit
from .._sources import Source, in_memory, open_source
from .._support.options import Method, Missing, whole_number
from .._support.state import read_only
from .._support.types import Data


def piecewise(
    x: Data,
    y: Data,
    *,
    knots: Data = None,
    n_knots: int | Literal["auto"] | None = None,
    max_knots: int = 8,
    min_size: int = 2,
    weights: Data = None,
    missing: Missing = "raise",
    cov: Cov = "classical",
) -> PiecewiseFit:
    """Fit y = w₀ + w₁x + Σⱼ w₁₊ⱼ (x − tⱼ)₊, with known or unknown knots tⱼ.

    The search uses no randomness. It is exact for one knot, and for two among up to 4,096
    distinct x values.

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
    max_knots : int
        The most that ``"auto"`` tries.
    min_size : int
        The fewest distinct x values that a search leaves in a segment. A point on a knot counts
        for both sides. A line needs two, so 1 acts as 2.
    weights, missing, cov
        As for `ols`.

    Returns
    -------
    PiecewiseFit

    Examples
    --------
    >>> piecewise([0, 1, 2, 3, 4, 5], [0, 1, 2, 2, 1, 0], n_knots=1).knots
    array([2.5])
    """
    if (knots is None) == (n_knots is None):
        raise ValueError(
            "give either knots (their positions) or n_knots (how many to find), not both or neither"
        )
    source = open_source(x, y, weights, missing, "x")
    choice, source = covariance_for(cov, source)
    if knots is not None:
        given = given_knots(knots)
        solution = _solve_with(source, given)
        fit = PiecewiseFit._of(source.schema(), solution, knots=read_only(given.values))
        return fit._with_cov(choice)
    rows = in_memory(source, "a knot search (n_knots)", "give knots")
    check_one_variable(rows.inputs.n_columns)
    automatic = isinstance(n_knots, str) and n_knots == "auto"
    name, value = ("max_knots", max_knots) if automatic else ("n_knots", n_knots)
    most = whole_number(value, name, 0, MAX_SEARCHED_KNOTS)
    size, domain = max(whole_number(min_size, "min_size", 1), 2), rows.domain()
    found = search_knots(rows, range(0 if automatic else most, most + 1), size)
    solution, k = rows.solve(found.basis(domain), _method(found)), len(found.values)
    fit = PiecewiseFit._of(rows.schema(), solution, knots=read_only(found.values))
    if k:  # linearised in the knots, the model gains a step at each (Muggeo, 2003)
        stepped = rows.solve(found.basis(domain, with_steps=True), factor_only=True)
        fit.__dict__.update(_own_tangent=stepped.around(solution), _n_searched=k)
    return fit._with_cov(choice)


def _method(knots: Knots) -> Method:
    """Hinges nearly always need a second pass, and for a few, one extended pass costs less."""
    return "qr" if len(knots.values) <= 8 else "auto"


def _checked_domain(source: Source, knots: Knots) -> Domain:
    n_inputs, _, time_kinds, *_ = source.schema()
    check_one_variable(n_inputs)
    domain = source.domain()
    check_time_kind(knots, time_kinds)
    check_inside(knots, *domain.ends_from(knots.origin))
    return domain


def _solve_with(source: Source, knots: Knots) -> Solution:
    if not isinstance(source, Observations):  # its one read gives both the sums and the range
        solution = source.solve(knots.basis(knots.domain()))
        _checked_domain(source, knots)
        return solution
    domain, k = _checked_domain(source, knots), len(knots.values)
    if k + 2 > max(domain.n_obs, 2):
        raise ValueError(f"too many knots for the points: {k} for {domain.n_obs} rows")
    return source.solve(knots.basis(domain), _method(knots))
