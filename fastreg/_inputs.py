"""The input rules, the same for every entry point: anything array-like becomes `Columns`."""

import operator
from collections.abc import Iterable

import numpy as np

from ._arrays import Array, Data, Matrix, as_array, library_of
from ._native.basis import LINEAR
from ._native.columns import Columns, Rows, view
from ._native.rowwise import Evaluator


def whole_number(value: object, name: str, least: int, most: int | None = None) -> int:
    """Check an integer option."""
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    number = operator.index(value)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    if most is not None and number > most:
        raise ValueError(f"{name} is {number:,}, over the limit of {most:,}")
    return number


def is_frame(values: Data) -> bool:
    return not library_of(values).isdisjoint(("pandas", "polars", "pyarrow"))


def _convert(values: Data, label: str, names: tuple[str, ...] | None = None) -> Columns:
    if isinstance(values, Columns):
        return values
    if is_frame(values):
        from ._frames import from_frame

        return from_frame(values, label, names)
    cells, mask, clock = as_array(values, label)
    if cells.ndim not in (1, 2):
        raise ValueError(f"{label} must have one or two dimensions, not shape {cells.shape}")
    columns = Columns(label, (cells,), (mask,))
    columns.clocks = (clock,) * columns.n_columns if clock else None
    return columns


def as_columns(values: Data, label: str, names: tuple[str, ...] | None = None) -> Columns:
    """Describe one argument, in place where possible. `names` picks a frame's columns."""
    return view(values, label) or _convert(values, label, names)


def as_floats(columns: Columns, origin: float | Array = 0.0, unit: float = 1.0) -> Array:
    """A float64 copy of (columns − origin) / unit, with times in seconds and NaN for gaps.

    The unit must be a power of two.
    """
    n = columns.n_columns
    evaluator = Evaluator(LINEAR[0], np.full(n, 1 / unit), np.full(n, origin / unit))
    return evaluator.terms(Rows(columns, None, None, True), n)


def select(columns: Columns, chosen: Iterable[int]) -> Columns:
    """These of the columns, in place, from inputs that have no gaps."""
    vectors = [v for array in columns.arrays for v in array.reshape(len(array), -1).T]
    return Columns(columns.label, tuple(vectors[j] for j in chosen))


def rows_at(rows: Rows, chosen: Matrix) -> Rows:
    """A copy of these rows, which have no gaps."""
    inputs, targets, weights = (
        columns and Columns(columns.label, tuple(array[chosen] for array in columns.arrays))
        for columns in (rows.inputs, rows.targets, rows.weights)
    )
    assert inputs is not None
    return Rows(inputs, targets, weights, False)


def drops(missing: str) -> bool:
    if missing not in ("raise", "drop"):
        raise ValueError(f"missing must be 'raise' or 'drop', not {missing!r}")
    return missing == "drop"


def observe(X: Data, y: Data, weights: Data, missing: str, label: str = "X") -> Rows:
    """Describe the data of a fit."""
    return Rows(
        view(X, label) or _convert(X, label),
        view(y, "y") or _convert(y, "y"),
        None if weights is None else as_columns(weights, "weights"),
        missing != "raise" and drops(missing),
    )


def check_one_variable(rows: Rows) -> None:
    if rows.inputs.n_columns != 1:
        raise ValueError(f"x must be one variable, but it has {rows.inputs.n_columns} columns")


def count_terms(rows: Rows, intercept: bool) -> int:
    """The size of a linear model, which must not be empty."""
    if not (rows.inputs.n_columns or intercept):
        raise ValueError("X has no columns and there is no intercept, so there is nothing to fit")
    return rows.inputs.n_columns + bool(intercept)
