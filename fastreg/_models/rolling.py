"""One fit for the window that ends at each row."""

from datetime import timedelta
from typing import Any, TypeAlias

import numpy as np

from .._data.arrays import index_of
from .._data.groups import Keys, index_of_rows
from .._data.keys import NO_KEY
from .._data.times import Times, is_duration, length_in, times_of
from .._native import Rows, Windows, check_aligned, rows_by_code, solve_windows
from .._results.fits import Fits
from .._support.options import Missing, whole_number
from .._support.types import Data, Matrix
from .batches import Aliased, Batch, one_target

Length: TypeAlias = float | str | timedelta | np.timedelta64


def _order(rows: Rows, by: Data, times: Times | None, index: Any) -> tuple[Matrix | None, Matrix]:
    """The rows in their groups' order, less those with no key or time; and the groups' bounds."""
    m, gaps = rows.inputs.n_rows, times and times.gaps
    if by is None and gaps is None:
        return None, np.array([0, m], np.intp)
    if by is None:
        codes, count = np.zeros(m, np.intp), 1
    else:
        keys = Keys(by, m, index)
        keys.check_gaps(rows.drop)
        codes, count = keys.codes, keys.count
    if gaps is not None:
        codes[gaps] = NO_KEY
        if not rows.drop or codes.max() == NO_KEY:
            raise ValueError(
                f"on is missing at row {gaps.argmax()}; give that row a time"
                + ", or leave it out with missing='drop'" * (not rows.drop)
            )
    return rows_by_code(codes, count)[1:]


def _least_rows(n_rows: int | None, min_obs: int | None, n_terms: int) -> tuple[int, int]:
    """For a window of so many rows, or of time: the fewest that it must keep, and the first place
    in a group at which one may end."""
    if n_rows is not None and n_rows < n_terms:
        raise ValueError(f"a window of {n_rows} rows cannot determine {n_terms} terms; lengthen it")
    if min_obs is None:
        return min(n_rows or n_terms + 1, n_terms + 1), (n_rows or 1) - 1
    least = whole_number(min_obs, "min_obs", 1)
    if n_rows and least > n_rows:
        raise ValueError(f"min_obs is {least}, but a window has only {n_rows} rows")
    return least, 0


def rolling(
    X: Data,
    y: Data,
    window: Length | None,
    *,
    by: Data = None,
    on: Data = None,
    halflife: Length | None = None,
    degree: int | None = None,
    aliased: Aliased = "blank",
    alpha: float = 0.0,
    min_obs: int | None = None,
    intercept: bool = True,
    weights: Data = None,
    missing: Missing = "raise",
) -> Fits:
    """Fit one regression to the window that ends at each row.

    Each equals a fresh `ols` on its rows, whatever has passed through earlier windows.

    Parameters
    ----------
    X, y, intercept, weights, missing
        As for `ols`, with one target.
    window : number, duration or None
        The number of rows, those left out included; or with `on`, a length in its unit, such as
        a timedelta or ``"30D"``. None expands from the first row.
    by : array_like, series or frame, optional
        Keys, as for `grouped`. A window holds only rows of its own group.
    on : array_like or series, optional
        Times or numbers that do not fall within a group. Row i's window is the rows up to i whose
        `on` is in (onᵢ − window, onᵢ]. Given a duration, the default is a pandas index of times.
    halflife : number or duration, optional
        Multiply each row's weight by 2^(−age/halflife), with age in rows or in the unit of `on`.
        The standard errors allow for that.
    degree, aliased, alpha
        As for `stacked`.
    min_obs : int, optional
        The fewest kept rows for a fit to be `ok`. By default it needs more than there are terms,
        or else all its rows, or with `alpha` just one; and a window of rows must have reached its
        full length.

    Returns
    -------
    Fits
        In the order of the rows.
    """
    rows = one_target(X, y, weights, missing, intercept, degree)
    index = index_of_rows(rows)
    batch, m = Batch(rows, intercept, degree, aliased, alpha), rows.inputs.n_rows
    check_aligned(("X", index), ("by", index_of(by)), ("on", index_of(on)))
    if on is None and (is_duration(window) or is_duration(halflife)):
        on = index if hasattr(index, "freq") else None
    times = None if on is None else times_of(on, m)
    n_rows = None
    if not (times or window is None or is_duration(window)):
        n_rows = window = whole_number(window, "window", 1)
    length, decay = length_in(times, window, "window"), length_in(times, halflife, "halflife")
    order, bounds = _order(rows, by, times, index)
    rows = batch.only_at(order)
    least, first_end = _least_rows(n_rows, min_obs, 0 if batch.alpha else batch.n_terms)
    windows = Windows(
        order, bounds, times and times.values, length, decay, min(least, m + 1), min(first_end, m)
    )
    if times and (fall := windows.first_fall()):
        raise ValueError(
            f"on falls at row {fall[0]}, to before row {fall[1]}; sort the rows by it first"
            + ", or pass each row's group as by=" * (by is None)
        )
    solve_windows(batch.outputs((m,), windows.decays), rows, windows)
    return batch.finish("rolling", index, has_groups=by is not None)
