"""The X of a linear model, which besides numbers may hold factors, or be sparse."""

import numpy as np

from .._native import BASELINE, GAP, MAX_COLUMNS, Columns, FactorColumn, occurring, view
from .._support.types import Data
from .._support.warnings import listing
from .arrays import Part, from_parts, typed, untyped, without_proxy
from .categories import Categories, Level, as_level, categories_of, distinct_values, sorts_as_level
from .factors import Factor, Factors, described, sort_key, too_many_levels
from .inputs import as_columns, is_frame
from .sparse import from_sparse, is_sparse


def _factor(
    name: str, position: int, categories: Categories, is_limited: bool
) -> tuple[Factor, FactorColumn]:
    """With a column for each level that occurs."""
    found = np.flatnonzero(occurring(categories.codes, categories.n_codes))
    if is_limited and len(found) > MAX_COLUMNS:
        raise too_many_levels(name, len(found))
    values = categories.values_at(found)
    levels = list(map(as_level, values))
    codes: dict[Level, int] = {}
    for level, code in zip(levels, found.tolist(), strict=True):  # a dictionary may repeat a value
        if level is not None:
            codes.setdefault(level, code)
    if categories.is_sorted and all(map(sorts_as_level, values[:1])):
        factor = Factor(name, position, tuple(sorted(codes, key=sort_key)), None)
    else:
        factor = Factor(name, position, tuple(codes), tuple(codes.values()))
    place_of, places = factor.places(), np.full(categories.n_codes, BASELINE, np.int32)
    places[found] = [GAP if level is None else place_of[level] for level in levels]
    return factor, FactorColumn(categories.codes, places, factor.n_columns)


class _FactorReader:
    """Takes a table's factors as it is read: those of a fit, or else its categorical columns."""

    def __init__(self, label: str, fitted: Factors | None) -> None:
        self._label = label
        self._factors: list[Factor] = []
        self._positions = None if fitted is None else {factor.position for factor in fitted}

    def __call__(self, position: int, name: str, cells: Data) -> Part | None:
        if self._positions is None:
            categories = None if type(cells) is np.ndarray else categories_of(cells)
        elif position in self._positions:
            categories = categories_of(cells) or distinct_values(cells, self._label)
        else:
            return None
        if categories is None:
            return None
        factor, column = _factor(name or "x1", position, categories, self._positions is None)
        self._factors.append(factor)
        return column, None, None

    def named(self, columns: Columns) -> Columns:
        """The table, which so far has one name for each factor, with one for each level."""
        if self._factors:
            columns.factors = tuple(self._factors)
            places = [range(factor.position, factor.position + 1) for factor in self._factors]
            columns.names, columns.time_kinds = described(
                columns.names or ("",), columns.time_kinds, places, columns.factors
            )
        return columns


def as_design(
    values: Data, label: str, names: tuple[str, ...] | None = None, fitted: Factors | None = None
) -> Columns:
    """As `as_columns`, with a column for each level of a factor. If the `fitted` factors are given,
    just their columns are factors, whatever their type."""
    if not fitted and (columns := view(values, label)):
        return columns
    values = without_proxy(values)
    if is_frame(values):
        from .frames import from_frame

        reader = _FactorReader(label, fitted)
        columns = from_frame(values, label, names, reader)
        if fitted and names:
            _check_count(len(columns.arrays), label, names)
        return reader.named(columns)
    if fitted and names:
        return _by_position(values, label, names, _FactorReader(label, fitted))
    return from_sparse(values, label) if is_sparse(values) else as_columns(values, label)


def _check_count(n_columns: int, label: str, names: tuple[str, ...]) -> None:
    if n_columns != len(names):
        raise ValueError(
            f"{label} has {n_columns} columns but the fit has {len(names)} ({listing(names)}); "
            "give each factor as one column of its levels"
        )


def _by_position(
    values: Data, label: str, names: tuple[str, ...], reader: _FactorReader
) -> Columns:
    """Levels and numbers in an array or in lists, where NumPy would make text of both."""
    is_listed = isinstance(values, list | tuple | str)
    cells = np.array(values, object, ndmin=1) if is_listed else untyped(values, label)
    if cells.ndim not in (1, 2):
        raise ValueError(f"{label} must have one or two dimensions, not shape {cells.shape}")
    vectors = list(cells.T) if cells.ndim == 2 else [cells]
    _check_count(len(vectors), label, names)
    parts = [
        reader(j, name, vector) or typed(vector, f"{label}, column {name!r},")
        for j, (name, vector) in enumerate(zip(names, vectors, strict=True))
    ]
    columns = from_parts(label, parts)
    columns.names = names
    return reader.named(columns)
