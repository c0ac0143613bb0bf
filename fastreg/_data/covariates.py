"""A curve's x with linear terms beside it."""

from .._native import Columns, Rows
from .._support.types import Data
from .inputs import as_columns, check_one_variable


def with_covariates(x: Columns, covariates: Data, names: tuple[str, ...] | None = None) -> Columns:
    """Both as one table, in place. A fitted table's `names` pick a frame's columns."""
    check_one_variable(x.n_columns)
    others = as_columns(covariates, "covariates", _chosen(names))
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


def _chosen(names: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """Covariates that had no names are matched by position."""
    return None if not names or names[1:] == _numbered(len(names) - 1) else names[1:]
