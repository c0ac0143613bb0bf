"""A curve's x with linear terms beside it."""

from typing import Any

import numpy as np

from .._native import LINEAR, Columns, Observations, Rows, terms_at
from .._support.types import Data, Fields
from .arrays import index_of, without_proxy
from .design import as_design
from .factors import factor_columns, with_baselines, with_levels
from .inputs import as_columns, as_floats, check_one_variable, is_frame
from .levels import with_counted_levels
from .schema import Schema
from .sparse import is_sparse


def observe_covariates(rows: Observations, covariates: Data) -> tuple[Observations, Fields | None]:
    """The rows with these beside x; and if some are factors, the state of their own schema."""
    check_one_variable(rows.inputs.n_columns)
    others = (as_columns if is_sparse(covariates) else as_design)(covariates, "covariates")
    targets, state = rows.targets, None
    if others.factors:
        Rows(rows.inputs, others, None, True)  # checks that they belong together
        others = with_levels(others, with_baselines(others.factors, True))
        has_x = ~np.isnan(as_floats(rows.inputs)[:, 0]) if rows.drop else None
        counted = with_counted_levels(Rows(others, targets, rows.weights, rows.drop), has_x)
        others, targets, state = counted.inputs, counted.targets, Schema(*counted.schema()).state()
    inputs = with_covariates(rows.inputs, as_dummies(others))
    return Observations(inputs, targets, rows.weights, rows.drop), state


def as_dummies(columns: Columns) -> Columns:
    """With each factor's 0/1 columns written out."""
    if not columns.factors:
        return columns
    arrays = list(columns.arrays)
    for factor, column in factor_columns(columns):
        arrays[factor.position] = np.empty((columns.n_rows, 0))
        if factor.n_columns:
            arrays[factor.position] = terms_at(Columns(columns.label, (column,)), LINEAR[0])
    twin = Columns(columns.label, tuple(arrays), columns.masks or ())
    twin.names, twin.time_kinds, twin.index = columns.names, columns.time_kinds, columns.index
    return twin


def with_covariates(x: Columns, covariates: Data, names: tuple[str, ...] | None = None) -> Columns:
    """Both as one table, in place. A fitted table's `names` pick a frame's columns."""
    check_one_variable(x.n_columns)
    others = as_columns(covariates, "covariates", _chosen(covariates, names))
    if not others.n_columns:
        return x
    Rows(x, others, None, True)  # checks that they belong together
    parts = (x, others)
    table = Columns(
        f"{x.label} with covariates",
        x.arrays + others.arrays,
        tuple(mask for part in parts for mask in part.masks or (None,) * len(part.arrays)),
    )
    table.names = (x.names or ("x",)) + (others.names or _numbered(others.n_columns))
    if x.time_kinds or others.time_kinds:
        table.time_kinds = tuple(
            kind for part in parts for kind in part.time_kinds or (None,) * part.n_columns
        )
    table.index = others.index if x.index is None else x.index
    return table


def _numbered(n: int) -> tuple[str, ...]:
    return tuple(f"z{j + 1}" for j in range(n))


def _chosen(covariates: Data, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """The columns to pick. Names such as z1 may be the user's or only numbers, so a frame that
    lacks them is matched by position."""
    if not (names and is_frame(covariates := without_proxy(covariates))):
        return None
    from .frames import columns_of

    own = names[1:]
    is_positional = own == _numbered(len(own)) and not set(own) <= set(
        columns_of(covariates, "covariates")
    )
    return None if is_positional else own


def as_row(covariates: Data, names: tuple[str, ...]) -> list[Any]:
    """One row's covariates, from a vector. A pandas series that has their names is read by name."""
    index = index_of(covariates)
    labelled = {} if index is None else dict(zip(map(str, index), covariates, strict=True))
    return [labelled[name] for name in names] if set(names) <= set(labelled) else list(covariates)
