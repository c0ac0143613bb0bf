"""What a fit remembers of its data."""

from typing import NamedTuple

import numpy as np

from .._native import Columns
from .._support.types import Data
from .._support.warnings import listing
from .arrays import is_scalar
from .inputs import as_columns, as_floats, select


class Schema(NamedTuple):
    n_inputs: int
    names: tuple[str, ...] | None
    time_kinds: tuple[str | None, ...] | None
    flat: bool  # y was a vector
    targets: tuple[str, ...] | None

    @property
    def labels(self) -> tuple[str, ...]:
        return self.names or tuple(f"x{j + 1}" for j in range(self.n_inputs))

    @property
    def variables(self) -> tuple[str, ...]:
        """As `labels`, for models in which a lone input is just x."""
        return ("x",) if self.n_inputs == 1 and not self.names else self.labels

    def match(self, X: Data, label: str = "X") -> Columns:
        """Describe new inputs, which must be of the fitted kind."""
        if is_scalar(X):
            X = np.reshape(X, 1) if isinstance(X, np.ndarray) else [X]
        return self.check(as_columns(X, label, self.names))

    def check(self, columns: Columns) -> Columns:
        label = columns.label
        if columns.n_columns != self.n_inputs:
            hint = "; pass a single row as shape (1, n)" if columns.flat else ""
            raise ValueError(
                f"{label} has {columns.n_columns} columns but the fit has {self.n_inputs} "
                f"({listing(self.labels)}){hint}"
            )
        if columns.time_kinds != self.time_kinds and columns.n_rows:
            for j in range(self.n_inputs):
                fitted, given = (c[j] if c else None for c in (self.time_kinds, columns.time_kinds))
                if fitted != given and not np.isnan(as_floats(select(columns, [j]))).all():
                    raise TypeError(
                        f"{columns.name(j)} holds {given or 'numbers'} but the fit saw "
                        f"{fitted or 'numbers'}; convert it to those"
                    )
        return columns


def common_schema(ours: Schema, theirs: Schema) -> Schema:
    """Ours, with any names that it lacked: later frames must then agree with the first."""
    if ours.n_inputs != theirs.n_inputs:
        raise ValueError(f"X has {theirs.n_inputs} columns but earlier rows had {ours.n_inputs}")
    for mine, other in ((ours.names, theirs.names), (ours.targets, theirs.targets)):
        if mine and other and mine != other:
            raise ValueError(
                f"the columns {other} differ from the earlier ones, {mine}; select those"
            )
    if ours.time_kinds != theirs.time_kinds:
        raise TypeError(
            f"X holds {theirs.time_kinds or 'numbers'} but earlier rows held "
            f"{ours.time_kinds or 'numbers'}"
        )
    if (theirs.names and not ours.names) or (theirs.targets and not ours.targets):
        return ours._replace(
            names=ours.names or theirs.names, targets=ours.targets or theirs.targets
        )
    return ours
