"""The input rules, the same for every entry point: anything array-like becomes `Columns`."""

from collections.abc import Iterable
from itertools import zip_longest
from math import prod

from .._native import LINEAR, Columns, Observations, Rows, terms_at, view, view_all
from .._support.options import Missing, drops
from .._support.types import Array, Data, Matrix
from .arrays import library_of, typed, untyped


def is_frame(values: Data) -> bool:
    return not library_of(values).isdisjoint(("pandas", "polars", "pyarrow"))


def _convert(values: Data, label: str, names: tuple[str, ...] | None = None) -> Columns:
    if is_frame(values):
        from .._data.frames import from_frame

        return from_frame(values, label, names)
    cells = untyped(values, label)
    if cells.ndim == 2 and cells.dtype.kind == "O" and cells.shape[1] > 1:  # a type for each column
        arrays, masks, time_kinds = zip(*(typed(column, label) for column in cells.T), strict=True)
    else:
        array, mask, time_kind = typed(cells, label)
        if array.ndim not in (1, 2):
            raise ValueError(f"{label} must have one or two dimensions, not shape {array.shape}")
        arrays, masks, time_kinds = (array,), (mask,), (time_kind,) * prod(array.shape[1:])
    columns = Columns(label, arrays, masks)
    columns.time_kinds = time_kinds if any(time_kinds) else None
    return columns


def as_columns(values: Data, label: str, names: tuple[str, ...] | None = None) -> Columns:
    """Describe one argument, in place where possible. `names` picks a frame's columns."""
    return view(values, label) or _convert(values, label, names)


def as_floats(columns: Columns, origin: float | Array = 0.0, unit: float = 1.0) -> Array:
    """A float64 copy of (columns − origin) / unit, with times in seconds and NaN for gaps.

    The unit must be a power of two.
    """
    return terms_at(columns, LINEAR[0], 1 / unit, origin / unit)


def _vectors(array: Matrix) -> Iterable[Matrix]:
    return array.T if array.ndim == 2 else [array]


def select(columns: Columns, chosen: Iterable[int]) -> Columns:
    """These of the columns, in place."""
    vectors: list[tuple[Matrix, Matrix | None]] = []
    for array, mask in zip_longest(columns.arrays, columns.masks or ()):
        vectors += zip_longest(_vectors(array), () if mask is None else _vectors(mask))
    arrays, masks = zip(*(vectors[j] for j in chosen), strict=True)
    return Columns(columns.label, arrays, masks)


def rows_at(rows: Rows, chosen: Matrix) -> Rows:
    """A copy of these rows, which have no gaps."""
    inputs, targets, weights = (
        columns
        and Columns(columns.label, tuple(array[chosen] for array in columns.arrays)).less(
            columns.effects and columns.effects[chosen]
        )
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


def count_terms(rows: Rows, intercept: bool) -> int:
    """The size of a linear model, which must not be empty."""
    if not (rows.inputs.n_columns or intercept):
        raise ValueError("X has no columns and there is no intercept, so there is nothing to fit")
    return rows.inputs.n_columns + bool(intercept)
