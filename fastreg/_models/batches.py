"""Many linear fits at once."""

from typing import Any

import numpy as np

from .._data.arrays import as_array, index_of, refuse_lazy
from .._data.inputs import as_columns, count_terms, is_frame, observe
from .._data.keys import NO_KEY, encode
from .._data.labels import Labels
from .._data.positional import check_labels
from .._data.schema import Schema
from .._native import (
    LINEAR,
    Columns,
    Rows,
    check_aligned,
    new_results,
    solve_groups,
    solve_stack,
    solve_windows,
    survey,
)
from .._results.fits import ARRAYS, Fits
from .._support.options import Missing, drops, whole_number
from .._support.types import Data
from .._support.warnings import warn_of_tiny

SHARED_TARGETS = 256  # fits that share one factorisation; more would overflow the cache


def _n_terms(rows: Rows, intercept: bool) -> int:
    if not rows.inputs.n_rows:
        raise ValueError("X has no rows; a fit needs at least one")
    return count_terms(rows, intercept)


def _one_target(X: Data, y: Data, weights: Data, missing: Missing) -> Rows:
    rows = observe(X, y, weights, missing)
    if rows.targets.n_columns != 1:
        raise ValueError(f"y must be one target, but it has {rows.targets.n_columns} columns")
    return rows


def _index(*arguments: Data) -> Labels | None:
    """The first pandas index among these arguments."""
    return next(
        (Labels(index.copy()) for index in map(index_of, arguments) if index is not None), None
    )


def _finish(
    kind: str,
    rows: Rows,
    results: dict[str, Any],
    keys: Any = None,
    labels: Labels | None = None,
    key_time_kind: str | None = None,
) -> Fits:
    fits = Fits(kind, Schema(*rows.schema()), results, keys, labels, key_time_kind)
    if names := [fits.terms[j] for j in results["suspects"].nonzero()[0]]:
        warn_of_tiny(names, "in some fits y does not plainly depend on it")
    return fits


class _Layers:
    """An argument of `stacked`: a layer for each fit, or one that all share."""

    def __init__(self, values: Data, label: str, stacked_ndim: int) -> None:
        self.label = label
        self.shared: Columns | None = None
        self.fit_labels, self.row_labels = None, index_of(values)
        refuse_lazy(values, label)
        if is_frame(values) and (label == "X" or np.ndim(values) == 1):
            self.shared = as_columns(values, label)
            return
        if self.row_labels is not None:
            self.fit_labels, self.row_labels = values.axes
        self.cells, self.mask, self.time_kind = as_array(values, label)
        if 0 < self.cells.ndim < stacked_ndim:
            self.shared = as_columns(values, label)
        elif self.cells.ndim != stacked_ndim:
            raise ValueError(
                f"{label} has shape {self.cells.shape}; X must be (n, m, p) or shared, and y (n, m)"
            )

    def columns(self, first: int, count: int = 0) -> Columns:
        """Layer `first`; or `count` layers from there, as columns."""
        if self.shared:
            return self.shared
        index = slice(first, first + count) if count else first
        arrays = [
            a if a is None else a[index].T if count else a[index] for a in (self.cells, self.mask)
        ]
        columns = Columns(self.label, tuple(arrays[:1]), tuple(arrays[1:]))
        columns.time_kinds = (self.time_kind,) * columns.n_columns if self.time_kind else None
        return columns

    def strides(self) -> tuple[int, int]:
        if self.shared:
            return 0, 0
        return self.cells.strides[0], 0 if self.mask is None else self.mask.strides[0]


def stacked(
    X: Data, y: Data, *, intercept: bool = True, weights: Data = None, missing: Missing = "raise"
) -> Fits:
    """Fit n regressions of equal size.

    Parameters
    ----------
    X : array_like or frame
        Shape (n, m, p); or (m, p) or (m,), shared by all the fits.
    y : array_like
        Shape (n, m).
    intercept : bool
        Whether each fit has one.
    weights : array_like, optional
        Shape (n, m), or (m,) if shared.
    missing : {"raise", "drop"}
        As for `ols`, fit by fit.

    Returns
    -------
    Fits
    """
    drop, inputs, targets = drops(missing), _Layers(X, "X", 3), _Layers(y, "y", 2)
    layers = [inputs, targets] + ([] if weights is None else [_Layers(weights, "weights", 2)])
    if targets.shared or not len(targets.cells):
        raise ValueError(
            f"y must have shape (n, m), a row for each of one or more fits, not {np.shape(y)}"
        )
    n = len(targets.cells)
    if labelled := [layer for layer in layers if layer.row_labels is not None]:
        check_labels({layer.label: layer.fit_labels for layer in labelled})
        check_labels({layer.label: layer.row_labels for layer in labelled})
    for layer in layers:
        if not layer.shared and len(layer.cells) != n:
            raise ValueError(f"y has {n} fits but {layer.label} has {len(layer.cells)}")

    def rows_at(first: int, count: int = 0) -> Rows:
        weight = layers[2].columns(first) if weights is not None else None
        return Rows(inputs.columns(first), targets.columns(first, count), weight, drop)

    results = new_results(n, _n_terms(rows_at(0), intercept))
    strides, mask_strides = zip(*(layer.strides() for layer in layers), strict=True)

    def solve(start: int, stop: int, width: int) -> Any:
        part = results | {name: results[name][start:stop] for name in ARRAYS}
        return start < stop and solve_stack(
            rows_at(start, width), LINEAR[bool(intercept)], strides, mask_strides, part
        )

    shared = all(layer.shared for layer in layers if layer is not targets)
    whole = n - n % SHARED_TARGETS
    # Targets with gaps of their own cannot share a factor.
    done = shared and not (solve(0, whole, SHARED_TARGETS) or solve(whole, n, n - whole))
    if not done and (failure := solve(0, n, 0)):
        try:
            rows_at(failure[0]).refuse(*failure[1:])
        except ValueError as error:
            raise ValueError(f"in fit {failure[0]}, {error}") from None
    return _finish("stacked", rows_at(0), results, labels=_index(y))


def grouped(
    X: Data,
    y: Data,
    by: Data,
    *,
    intercept: bool = True,
    weights: Data = None,
    missing: Missing = "raise",
) -> Fits:
    """Fit one regression to each group of rows.

    Parameters
    ----------
    X, y, intercept, weights, missing
        As for `ols`, with one target.
    by : array_like or series
        A key for each row, in any order: integers, text, categories or times. A missing key is
        a gap, as `missing` treats it.

    Returns
    -------
    Fits
        In the order of its sorted `keys`.
    """
    rows = _one_target(X, y, weights, missing)
    _n_terms(rows, intercept)
    check_aligned(("X", rows.inputs.index), ("y", rows.targets.index), ("by", index_of(by)))
    candidates, codes, time_kind = encode(by, rows.inputs.n_rows)
    if codes.min() == NO_KEY and (missing == "raise" or codes.max() == NO_KEY):
        raise ValueError(
            f"by is missing at row {codes.argmin()}; give that row a key"
            + ", or leave it out with missing='drop'" * (missing == "raise")
        )
    results, groups, first_rows = solve_groups(
        rows, LINEAR[bool(intercept)], codes, len(candidates)
    )
    labels = None
    if is_frame(by):
        from .._data.frames import keys_at

        labels = keys_at(by, first_rows)
    return _finish("grouped", rows, results, candidates[groups], labels, time_kind)


def rolling(
    X: Data,
    y: Data,
    window: int | None,
    *,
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
    window : int or None
        The number of rows, those left out included. None expands from the first row.
    min_obs : int, optional
        The fewest kept rows for a fit to be `ok`. By default a window must have reached its full
        length, and keep more rows than there are terms, or else all its rows.

    Returns
    -------
    Fits
    """
    rows = _one_target(X, y, weights, missing)
    m, p = rows.inputs.n_rows, _n_terms(rows, intercept)
    if window is not None and (window := whole_number(window, "window", 1)) < p:
        raise ValueError(f"a window of {window} rows cannot determine {p} terms; lengthen it")
    if min_obs is None:
        least, first_end = min(window or p + 1, p + 1), min((window or 1) - 1, m)
    else:
        least, first_end = whole_number(min_obs, "min_obs", 1), 0
    if window and least > window:
        raise ValueError(f"min_obs is {least}, but a window has only {window} rows")
    largest_weight = survey(rows, allow_empty=True)[2][-1]
    results = solve_windows(
        rows,
        LINEAR[bool(intercept)],
        min(window or m, m),
        min(least, m + 1),
        first_end,
        max(largest_weight, 0) ** 0.5,
    )
    return _finish("rolling", rows, results, labels=_index(X, y, weights))
