"""Least-squares splines."""

from typing import Any, Literal

import numpy as np

from .._bases.hinges import check_time_kind, requested_count
from .._bases.selection import lowest_bic, rounding_level
from .._bases.splines import MAX_KNOTS, Quantiles, SplineKnots, check_spline_degree, spline_knots
from .._data.inputs import check_one_variable
from .._native import Domain, Observations, Solution
from .._results.covariance import Cov, covariance_for
from .._results.spline import SplineFit
from .._sources import Source, in_memory, open_source
from .._support.options import Missing
from .._support.state import read_only
from .._support.types import Data
from .._support.warnings import listing, warn

# A B-spline under this at every row may be non-zero only because an x and a knot round apart.
FAINT = 1e-12


def spline(
    x: Data,
    y: Data,
    *,
    knots: Data = None,
    n_knots: int | Literal["auto"] | None = None,
    degree: int = 3,
    max_knots: int = 64,
    weights: Data = None,
    missing: Missing = "raise",
    cov: Cov = "classical",
) -> SplineFit:
    """Fit y = Σⱼ wⱼ Bⱼ(x), for the B-splines on some interior knots and the ends of x's range.

    Parameters
    ----------
    x : array_like or series
        Shape (m,), in any order, with ties allowed.
    y : array_like, series or frame
        Shape (m,) or (m, k).
    knots : array_like, optional
        Up to 2,000, strictly inside the range of x. Each repeat of a knot gives up one continuous
        derivative there; with degree + 1 of it the curve may jump, and a row on the knot belongs
        to the right, as in SciPy.
    n_knots : int or "auto", optional
        How many knots to put at quantiles of x. ``"auto"`` chooses by BIC, zero included.
    degree : int
        From 0 to 9.
    max_knots : int
        The most that ``"auto"`` tries.
    weights, missing, cov
        As for `ols`.

    Returns
    -------
    SplineFit

    Examples
    --------
    >>> spline([0, 1, 2, 3, 4], [1, 2, 3, 2.5, 2], knots=[2], degree=1).coef
    array([1., 3., 2.])
    """
    if (knots is None) == (n_knots is None):
        raise ValueError(
            "give either knots (their positions) or n_knots (how many), not both or neither"
        )
    degree = check_spline_degree(degree)
    choice, source = covariance_for(cov, open_source(x, y, weights, missing, "x"))
    if knots is not None:
        given = spline_knots(knots, degree)
        solution = _solve_with(source, given)
        return spline_fit(source.schema(), solution, given)._with_cov(choice)
    automatic, most = requested_count(n_knots, max_knots, MAX_KNOTS)
    rows = in_memory(source, "placing knots at quantiles (n_knots)", "give knots")
    check_one_variable(rows.inputs.n_columns)
    domain = rows.domain()
    quantiles = Quantiles(rows, domain)
    room = max(quantiles.n_distinct - degree - 1, 0)
    if most > room and not automatic:
        raise ValueError(
            f"too many knots for the points: {quantiles.n_distinct:,} distinct values of x allow "
            f"{room:,} at degree {degree}, not {most:,}"
        )
    candidates = [
        quantiles.knots(n, degree) for n in (_counts(min(most, room)) if automatic else [most])
    ]
    best = _best(rows, domain, candidates) if automatic else candidates[0]
    fit = spline_fit(rows.schema(), rows.solve(best.basis(domain)), best, _chose_knots=automatic)
    return fit._with_cov(choice)


def spline_fit(
    schema: tuple[Any, ...], solution: Solution, knots: SplineKnots, **others: Any
) -> SplineFit:
    fit = SplineFit._of(
        schema, solution, knots=read_only(knots.values), degree=knots.degree, **others
    )
    lightest = solution.tally["root_range"][0] * solution.root_scale
    if (faint := solution.kept & (solution.norms[: solution.p] < FAINT * lightest)).any():
        warn(
            f"the data barely reach {listing([fit.terms[j] for j in np.flatnonzero(faint)])}, so "
            "the curve may swing far where there are none; move or remove the knots there"
        )
    return fit


def _solve_with(source: Source, knots: SplineKnots) -> Solution:
    if isinstance(source, Observations):
        check_time_kind(knots.as_knots(), source.inputs.time_kinds)
        return source.solve(knots.basis(source.domain()))
    solution = source.solve(knots.basis(source.domain()))  # which reads its columns' kinds
    check_time_kind(knots.as_knots(), source.schema()[2])
    return solution


def _counts(most: int) -> list[int]:
    """Every count up to 8, and then steps of a quarter. The models are not nested, so each costs a
    pass, and BIC changes slowly between large ones."""
    counts = [0]
    while counts[-1] < most:
        counts.append(min(counts[-1] + max(counts[-1] // 4, 1), most))
    return counts


def _best(rows: Observations, domain: Domain, candidates: list[SplineKnots]) -> SplineKnots:
    rss, ranks = [], []
    for knots in candidates:
        solution = rows.solve(knots.basis(domain))
        floor = rounding_level(solution, rows.epsilons[1:])
        rss.append(solution.rss)
        ranks.append(solution.rank)
    return candidates[lowest_bic(np.array(rss), floor, ranks, domain.n_obs)]
