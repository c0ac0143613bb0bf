"""Fits to Dask arrays and frames. Imported only when one is passed."""

import copy
import functools
import operator

import dask.array as da
import numpy as np

from .._bases.hinges import check_inside, given_knots
from .._data.inputs import observe
from .._models.accumulator import Accumulator
from .._models.polynomial import polynomial_fit, solve_polynomial
from .._native.apply.rowwise import survey
from .._native.bases.polynomials import interval
from .._native.rows.basis import Basis
from .._native.solve.solver import Solution, check_method
from .._results.estimates import Estimates
from .._results.fit import Fit
from .._support.config import threads
from .._support.options import drops
from .._support.types import Array, Data
from .dask_rows import LazyRows, unwrapped


def _summarise(empty: Accumulator, *data: Data) -> Accumulator:
    return copy.copy(empty).update(*data)


def _peaks(missing: str, x: Data, y: Data, weights: Data = None) -> Array:
    """The highest of −x and of x, and x's rounding: shape (3, n)."""
    if not len(x):
        return np.full((3, 1), -np.inf)
    rows = observe(x, y, weights, missing, "x")
    epsilons = np.zeros(n := rows.inputs.n_columns)
    _, low, high = survey(rows, allow_empty=True, epsilons=epsilons)
    return np.array([-low[:n], high[:n], epsilons])


def _polynomial(rows: LazyRows, degree: int, intercept: bool, missing: str) -> Fit:
    """One read finds the range of x, and one fits. Skewed x takes more, to fit the basis to it."""
    peaks = rows.reduce(functools.partial(_peaks, missing), np.maximum)
    if not np.isfinite(peaks).all():
        raise ValueError("there are no rows to fit: all are missing or have zero weight")
    ends, epsilons = peaks[:2], peaks[2]
    ends += np.spacing(abs(ends)) * (epsilons < 1e-17)  # rounded, they might have closed up
    domain, totals = interval(-ends[0], ends[1], epsilons), []

    def solve(basis: Basis) -> Solution:
        work = functools.partial(_summarise, Accumulator._on(basis, missing))
        totals.append(rows.reduce(work, operator.add)._rows_so_far())
        return totals[-1].summary.solve()

    basis, solution = solve_polynomial(solve, domain, degree, intercept)
    schema, summary, _ = totals[-1]
    return polynomial_fit(schema, basis, solution, domain, degree, summary.epsilons)


def _summarise_with_peaks(empty: Accumulator, *data: Data) -> tuple[Accumulator, Array]:
    return _summarise(empty, *data), _peaks(empty._missing, *data)


def _merge_with_peaks(*pairs: tuple[Accumulator, Array]) -> tuple[Accumulator, Array]:
    return pairs[0][0] + pairs[1][0], np.maximum(pairs[0][1], pairs[1][1])


def fit_lazily(
    X: Data,
    y: Data,
    weights: Data,
    *,
    missing: str,
    cov: str,
    intercept: bool = True,
    method: str = "auto",
    degree: int | None = None,
    knots: Data = None,
) -> Fit:
    """`ols`, `polynomial` or fixed-knot `piecewise`, with only summaries leaving the workers."""
    if cov != "classical":
        raise ValueError(f"cov={cov!r} is not available for Dask input; use cov='classical'")
    check_method(method)
    drops(missing)
    if degree is not None:
        return _polynomial(LazyRows(X, y, weights), degree, bool(intercept), missing)
    empty, rows = Accumulator(intercept, knots=knots, missing=missing), LazyRows(X, y, weights)
    if knots is None:
        return rows.reduce(functools.partial(_summarise, empty), operator.add).fit(method=method)
    total, peaks = rows.reduce(functools.partial(_summarise_with_peaks, empty), _merge_with_peaks)
    if total.n_obs:
        given = given_knots(knots)
        check_inside(given, -peaks[0, 0] - given.origin, peaks[1, 0] - given.origin)
    return total.fit()


def _predict_block(block: Data, fit: Estimates) -> Data:
    with threads(1):
        values = fit.predict(block)
    if not hasattr(block, "iloc"):
        return values
    import pandas as pd

    if values.ndim == 1:
        return pd.Series(
            values, block.index, name=fit._schema.targets[0] if fit._schema.targets else None
        )
    return pd.DataFrame(values, block.index, fit._schema.targets)


def predict_lazily(fit: Estimates, X: Data) -> Data:
    """A Dask array for an array, and a Dask series or frame for a frame."""
    predict, X = functools.partial(_predict_block, fit=fit), unwrapped(X)
    if not isinstance(X, da.Array):
        return X.map_partitions(predict, meta=predict(X._meta))
    fit._schema.match(np.zeros((1, *X.shape[1:]), X.dtype))
    rows = X[:, None] if X.ndim == 1 else X.rechunk({1: -1})
    if fit._schema.flat:
        return rows.map_blocks(predict, drop_axis=1, meta=np.empty(0))
    return rows.map_blocks(
        predict, chunks=(rows.chunks[0], (fit.coef.shape[1],)), meta=np.empty((0, 0))
    )
