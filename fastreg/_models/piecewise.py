"""Continuous piecewise linear regression."""

import math
from functools import cached_property
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from .._bases.hinges import Knots, check_clock, check_inside, found_knots, given_knots, hinge_basis
from .._bases.selection import lowest_bic, relative_noise
from .._data.arrays import LazyInput
from .._data.inputs import as_floats, check_one_variable, observe
from .._native.apply.rowwise import survey
from .._native.bases.polynomials import domain_of
from .._native.knots.points import MAX_SEARCHED_KNOTS, SortedPoints
from .._native.knots.search import best_knots
from .._native.rows.columns import Rows
from .._native.solve.solver import solve
from .._present.tables import Table
from .._results.fit import Fit
from .._results.inference import check_cov, ratio, row_norms
from .._results.model import Model
from .._support.options import whole_number
from .._support.state import read_only
from .._support.types import Array, Data


class PiecewiseFit(Fit):
    """A continuous piecewise linear fit: `coef` is w₀, w₁, then the change of slope at each knot.

    If the knots were searched for, `df_resid` and every standard error allow for that.

    Attributes
    ----------
    knots : ndarray
        In rising order; datetimes (in UTC, if zoned) or timedeltas where x was.
    """

    __module__ = "fastreg"

    knots: NDArray[Any]
    _stored = (*Fit._stored, "knots", "_n_searched")

    def _term_names(self) -> tuple[str, ...]:
        (x,) = self._schema.variables
        return (x, *(f"({x}-t{j + 1})+" for j in range(len(self.knots))))

    @cached_property
    def knots_stderr(self) -> Array:
        """The knots' standard errors, in seconds for times; 0 for knots that were given."""
        if not self._n_searched:
            return read_only(np.zeros(len(self.knots)))
        steps = row_norms(self._user_root[0, self._model.p :])
        return read_only(ratio(steps, abs(self.coef[2:].ravel())))

    @cached_property
    def slopes(self) -> Array:
        """The slope of each segment."""
        model = self._model  # summed from high and low parts, as a steep segment's changes cancel
        sums = [
            [math.fsum(parts[:, 1 : j + 1].flat) for parts in model.coef.swapaxes(0, 1)]
            for j in range(1, model.p)
        ]
        return self._by_target(np.array(sums) * model.basis.input_scale * model.target_unit)

    @cached_property
    def slopes_stderr(self) -> Array:
        """The standard error of each slope."""
        return self._by_target(row_norms(self._user_root[:, 1 : self._model.p].cumsum(axis=1)).T)

    def _notes(self) -> list[str | Table]:
        notes, k = super()._notes(), len(self.knots)
        if self.slopes.ndim == 1:
            labels = [f"segment {j + 1}" for j in range(k + 1)]
            notes.insert(
                0, Table.of(labels, ["slope", "stderr"], [self.slopes, self.slopes_stderr])
            )
        if k:
            labels = [f"t{j + 1}" for j in range(k)]
            notes.insert(0, Table.of(labels, ["knot", "stderr"], [self.knots, self.knots_stderr]))
        return notes


def _exact_origin(low: float, high: float) -> float:
    """A value whose subtraction is exact (Sterbenz's lemma), or 0 if the offset is harmless."""
    return low if 0 < high / 2 <= low or (high / 2 < 0 and low / 2 >= high) else 0.0


def _search(rows: Rows, counts: range, min_size: int) -> Knots:
    """The knots for the one count, or for the count of lowest BIC that the points have room for."""
    if rows.targets.n_columns != 1:
        raise ValueError("a knot search takes one target; fit each column of y by itself")
    n_obs, low, high = survey(rows)
    x_origin, y_origin = _exact_origin(low[0], high[0]), low[1] / 2 + high[1] / 2
    x_unit, y_unit, weight_unit = np.ldexp(
        0.5, np.frexp(np.maximum(-low, high).clip(1e-300, 1e300))[1]
    )
    x = as_floats(rows.inputs, x_origin, x_unit)[:, 0]
    y = as_floats(rows.targets, y_origin, y_unit)[:, 0]
    weights = None if rows.weights is None else as_floats(rows.weights, 0, weight_unit)[:, 0]
    if n_obs < len(x):
        x[np.isnan(y) if weights is None else np.isnan(y) | ~(weights > 0)] = np.inf
        x[np.isnan(x)] = np.inf  # which sorts last, and faster than NaN
    points = SortedPoints(x, y, weights, np.argsort(x)[:n_obs], min_size)

    room = (len(points) - 1) // (min_size - 1) - 1
    if counts[0] > room:
        raise ValueError(
            f"too many knots for the points: {counts[0]} knots with min_size={min_size} need "
            f"{(counts[0] + 1) * (min_size - 1) + 1} distinct x values, and there are {len(points)}"
        )
    total_weight = n_obs if weights is None else np.nansum(weights)
    floor = 100 * points.noise + total_weight * relative_noise(rows.targets.epsilons)[0] ** 2
    found = []
    for count in counts[: room + 1 - counts[0]]:
        found.append(best_knots(points, count))
        if found[-1][1] <= floor:
            break
    rss = np.array([[rss] for _, rss in found])
    best = lowest_bic(rss, floor, 2 + 2 * np.array(counts[: len(found)]), n_obs)
    return found_knots(x_origin, found[best][0] * x_unit, rows.inputs)


def piecewise(
    x: Data,
    y: Data,
    *,
    knots: Data = None,
    n_knots: int | Literal["auto"] | None = None,
    max_knots: int = 8,
    min_size: int = 2,
    weights: Data = None,
    missing: str = "raise",
    cov: str = "classical",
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
    check_cov(cov)
    try:
        rows = observe(x, y, weights, missing, "x")
    except LazyInput:
        from .._sources.dask import fit_lazily

        if knots is None:
            raise ValueError(
                "a knot search (n_knots) is not available for Dask input; give knots"
            ) from None
        return cast(PiecewiseFit, fit_lazily(x, y, weights, missing=missing, cov=cov, knots=knots))
    check_one_variable(rows)
    if knots is None:
        automatic = isinstance(n_knots, str) and n_knots == "auto"
        name, value = ("max_knots", max_knots) if automatic else ("n_knots", n_knots)
        most = whole_number(value, name, 0, MAX_SEARCHED_KNOTS)
        size = max(whole_number(min_size, "min_size", 1), 2)
        domain = domain_of(rows)
        chosen = _search(rows, range(0 if automatic else most, most + 1), size)
    else:
        chosen, domain = given_knots(knots), domain_of(rows)
        check_clock(chosen, rows.inputs)
        check_inside(chosen, *domain.ends_from(chosen.origin))
        if len(chosen.values) + 2 > max(domain.n_obs, 2):
            raise ValueError(
                f"too many knots for the points: {len(chosen.values)} for {domain.n_obs} rows"
            )

    basis = hinge_basis(domain, chosen)
    # Hinges nearly always need a second pass, and for a few, one extended pass costs less.
    solution = solve(rows, basis, "qr" if len(chosen.values) <= 8 else "auto")
    fit = PiecewiseFit._of(rows.schema(), basis, solution, knots=read_only(chosen.values))
    if knots is None and len(chosen.values):
        # Linearised in the knots, the model gains a step at each (Muggeo, 2003).
        stepped = hinge_basis(domain, chosen, with_steps=True)
        factored = solve(rows, stepped, factor_only=True)
        tangent = Model(stepped, factored).in_units_of(fit._model)
        fit.__dict__.update(_tangent=tangent, _n_searched=len(chosen.values))
    elif cov == "classical":
        return fit
    return fit._with_cov(rows, cov)
