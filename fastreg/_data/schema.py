"""What a fit remembers of its data."""

from typing import NamedTuple, Self

import numpy as np

from .._native import Columns, view
from .._support.types import Data, Fields
from .._support.warnings import listing
from .arrays import at_least_1d
from .design import as_design
from .factors import Factor, Factors, described, spans, spliced
from .inputs import as_columns, as_floats, select
from .levels import with_fitted_levels


class Schema(NamedTuple):
    n_inputs: int  # with a column for each term of a factor
    names: tuple[str, ...] | None
    time_kinds: tuple[str | None, ...] | None
    flat: bool  # y was a vector
    targets: tuple[str, ...] | None
    factors: Factors | None = None

    def state(self) -> Fields:
        return self._asdict() | {"factors": [tuple(factor) for factor in self.factors or ()]}

    @classmethod
    def of(cls, state: Fields) -> Self:
        factors = tuple(Factor(*fields) for fields in state["factors"])
        return cls(**state)._replace(factors=factors or None)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.names or tuple(f"x{j + 1}" for j in range(self.n_inputs))

    @property
    def variables(self) -> tuple[str, ...]:
        """As `labels`, for models in which a lone input is just x."""
        return ("x",) if self.n_inputs == 1 and not self.names else self.labels

    @property
    def given_names(self) -> tuple[str, ...] | None:
        """Those of the user's own columns, where a factor is one."""
        if not self.factors:
            return self.names
        return spliced(self.labels, spans(self.factors), ([f.name] for f in self.factors))

    def with_factors(self, factors: Factors) -> Self:
        """With other levels for its factors."""
        places = list(spans(self.factors or ()))
        names, time_kinds = described(self.labels, self.time_kinds, places, factors)
        return self._replace(
            n_inputs=len(names), names=names, time_kinds=time_kinds, factors=factors
        )

    def match(self, X: Data, label: str = "X", y: Data = None, weights: Data = None) -> Columns:
        """Describe new inputs, which must be of the fitted kind. Any y and weights show the rows
        that do not count, in which a factor may have any level."""
        X = at_least_1d(X)
        if not self.factors or isinstance(X, Columns):
            return self.check(view(X, label) or as_design(X, label, self.names, ()))
        inputs = as_design(X, label, self.given_names, self.factors)
        targets = None if y is None else as_columns(y, "y", self.targets)
        return self.check(with_fitted_levels(inputs, self.factors, targets, weights))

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
