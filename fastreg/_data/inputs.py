"""The input rules, the same for every entry point: anything array-like becomes `Columns`."""

from collections.abc import Iterable
from itertools import groupby, zip_longest
from math import prod
from typing import Any

import numpy as np

from .._native import (
    BASELINE,
    GAP,
    LINEAR,
    Columns,
    FactorColumn,
    Observations,
    Rows,
    SparseRows,
    terms_at,
    view,
    view_all,
)
from .._support.options import Missing, drops
from .._support.types import Array, Data, Matrix
from .arrays import from_parts, library_of, typed, untyped, without_proxy

NO_OVERFLOW = 2.0**-64  # a multiple of each column at which their sum stays finite


def is_frame(values: Data) -> bool:
    return not library_of(values).isdisjoint(("pandas", "polars", "pyarrow"))


def _convert(values: Data, label: str, names: tuple[str, ...] | None = None) -> Columns:
    if is_frame(values := without_proxy(values)):
        from .frames import from_frame

        return from_frame(values, label, names)
    cells = untyped(values, label)
    if cells.ndim == 2 and cells.dtype.kind == "O" and cells.shape[1] > 1:  # a type for each column
        return from_parts(label, (typed(column, label) for column in cells.T))
    array, mask, time_kind = typed(cells, label)
    if array.ndim not in (1, 2):
        raise ValueError(f"{label} must have one or two dimensions, not shape {array.shape}")
    columns = Columns(label, (array,), (mask,))
    columns.time_kinds = (time_kind,) * prod(array.shape[1:]) or None if time_kind else None
    return columns


def as_columns(values: Data, label: str, names: tuple[str, ...] | None = None) -> Columns:
    """Describe one argument, in place where possible. `names` picks a frame's columns."""
    return view(values, label) or _convert(values, label, names)


def as_floats(columns: Columns, origin: float | Array = 0.0, unit: float | Array = 1.0) -> Array:
    """A float64 copy of (columns − origin) / unit, with times in seconds and NaN for gaps.

    The unit must be a power of two.
    """
    return terms_at(columns, LINEAR[0], 1 / unit, origin / unit)


def weights_of(rows: Rows) -> Array:
    """A new vector of the rows' weights, which are 1 if none were given."""
    return np.ones(rows.inputs.n_rows) if rows.weights is None else as_floats(rows.weights)[:, 0]


def has_gap(columns: Columns) -> Matrix:
    """For each row, whether a cell is missing. The columns are not copied."""
    multiples = np.full((1, columns.n_columns), NO_OVERFLOW)
    return np.isnan(terms_at(columns, LINEAR[0], combinations=multiples)[:, 0])


def weights_and_kept(rows: Rows) -> tuple[Array, Matrix]:
    """The weights of rows that a pass has accepted, and which of those rows count."""
    weights = weights_of(rows)
    if rows.drop:
        return weights, (weights > 0) & ~(has_gap(rows.inputs) | has_gap(rows.targets))
    return weights, weights > 0


def _some_columns(array: Any, chosen: list[int]) -> list[Any]:
    if isinstance(array, SparseRows):
        return [SparseRows(array.matrix[:, chosen])]
    if isinstance(array, FactorColumn):
        others = np.where(array.places == GAP, GAP, BASELINE)
        return [
            FactorColumn(array.codes, np.where(array.places == j, 0, others), 1) for j in chosen
        ]
    return [array[:, j] if array.ndim == 2 else array for j in chosen]


def select(columns: Columns, chosen: Iterable[int]) -> Columns:
    """These of the columns: in place, unless they are sparse."""
    widths = [array.shape[1] if array.ndim == 2 else 1 for array in columns.arrays]
    homes = [(i, j) for i, width in enumerate(widths) for j in range(width)]
    parts: list[tuple[Any, Matrix | None]] = []
    for i, run in groupby((homes[j] for j in chosen), lambda home: home[0]):
        own, mask = [j for _, j in run], columns.masks[i] if columns.masks else None
        masks = () if mask is None else _some_columns(mask, own)
        parts += zip_longest(_some_columns(columns.arrays[i], own), masks)
    return Columns(columns.label, *zip(*parts, strict=True))


def cells_at(columns: Columns, chosen: Matrix) -> Columns:
    """A copy of these rows, which have no gaps."""
    copy = Columns(columns.label, tuple(array[chosen] for array in columns.arrays))
    return copy.less(columns.effects and columns.effects[chosen])


def rows_at(rows: Rows, chosen: Matrix) -> Rows:
    """As `cells_at`, for a whole problem."""
    inputs, targets, weights = (
        columns and cells_at(columns, chosen)
        for columns in (rows.inputs, rows.targets, rows.weights)
    )
    assert inputs is not None
    return Rows(inputs, targets, weights, False)


def observe(X: Data, y: Data, weights: Data, missing: Missing, label: str = "X") -> Observations:
    """Describe the data of a fit."""
    return view_all(X, y, weights, missing, label) or Observations(
        as_columns(X, label),
        as_columns(y, "y"),
        None if weights is None else as_columns(weights, "weights"),
        drops(missing),
    )


def check_one_variable(n_inputs: int) -> None:
    if n_inputs != 1:
        raise ValueError(f"x must be one variable, but it has {n_inputs} columns")


def check_one_target(targets: Columns) -> None:
    if targets.n_columns != 1:
        raise ValueError(f"y must be one target, but it has {targets.n_columns} columns")


def count_terms(rows: Rows, intercept: bool) -> int:
    """The size of a linear model, which must not be empty."""
    if not (rows.inputs.n_columns or intercept):
        raise ValueError("X has no columns and there is no intercept, so there is nothing to fit")
    return rows.inputs.n_columns + bool(intercept)
