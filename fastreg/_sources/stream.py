"""Rows that are each seen once, and leave only their Gram matrix."""

import copy
import threading
from typing import NamedTuple, Self

import numpy as np

from .._data.design import as_design
from .._data.factors import with_baselines, with_levels
from .._data.inputs import as_columns, observe
from .._data.levels import with_counted_levels
from .._data.schema import Schema, common_schema
from .._native import Basis, Columns, Pending, Rows, StoredGram, summarise, view
from .._support.options import Missing
from .._support.state import pack, unpack
from .._support.types import Data, Fields
from .chunk_levels import hold_in_known_levels, joint_factors, relevelled


class Seen(NamedTuple):
    """All that an update changes, so that one assignment commits it."""

    schema: Schema
    gram: StoredGram
    pending: Pending

    def total(self) -> StoredGram:
        return self.pending.added_to(self.gram)


class Stream:
    def __init__(self, basis: Basis, missing: Missing, model: Fields) -> None:
        """`model` is kept and stored for whoever will make a fit of the rows."""
        self._basis, self._missing, self._model = basis, missing, model
        self._seen: Seen | None = None
        self._lock = threading.RLock()  # a signal handler may checkpoint in mid-update

    def _blank(self) -> Self:
        """One like this, with no rows."""
        blank = object.__new__(type(self))
        vars(blank).update(vars(self))
        Stream.__init__(blank, self._basis, self._missing, self._model)
        return blank

    def _check_inputs(self, inputs: Columns) -> None:
        """Raise for inputs that do not suit the basis."""
        if (n := len(self._basis.input_scale)) and inputs.n_columns != n:
            raise ValueError(f"X has {inputs.n_columns} columns but the basis has {n} variables")

    def _safe_range(self) -> tuple[float, float]:
        """Inputs between these ends cannot make a term overflow."""
        return (np.inf, -np.inf) if len(self._basis.terms) else (-np.inf, np.inf)

    def _absorb(self, schema: Schema, gram: StoredGram) -> None:
        with self._lock:
            if seen := self._seen:
                ours, total = seen.schema, seen.total()
                if ours.factors or schema.factors:
                    factors = joint_factors(ours, schema)
                    ours, total = relevelled(ours, total, factors)
                    schema, gram = relevelled(schema, gram, factors)
                if not (total.n_obs and gram.n_obs):  # gaps alone cannot show a kind of time
                    time_kinds = (ours if total.n_obs else schema).time_kinds
                    ours, schema = (
                        ours._replace(time_kinds=time_kinds),
                        schema._replace(time_kinds=time_kinds),
                    )
                schema, gram = common_schema(ours, schema), total + gram
            pending = Pending(schema.n_inputs, gram.n_targets, *self._safe_range())
            self._seen = Seen(schema, gram, pending)

    def update(
        self, X: Data, y: Data, weights: Data = None, *, missing: Missing | None = None
    ) -> Self:
        """Add a chunk of rows, and return this accumulator. If it fails, nothing is added.

        Parameters
        ----------
        X, y, weights
            As for `ols`. A frame's columns are matched by name to the first frame's.
        missing : {"raise", "drop"}, optional
            Overrides the accumulator's choice for this chunk.
        """
        if not self._seen:
            with self._lock:  # other threads' chunks wait, to be matched to the first one's names
                if not self._seen:
                    return self._add_chunk(X, y, weights, missing or self._missing)
        return self._add_chunk(X, y, weights, missing or self._missing)

    def _add_chunk(self, X: Data, y: Data, weights: Data, missing: Missing) -> Self:
        seen = self._seen
        if not (inputs := view(X, "X")):
            read = as_columns if len(self._basis.input_scale) else as_design
            inputs = read(X, "X", seen.schema.given_names if seen else None)
        if seen:
            y = as_columns(y, "y", seen.schema.targets)
        rows = observe(inputs, y, weights, missing)
        if inputs.factors or (seen and seen.schema.factors):
            return self._update_factors(rows, seen and seen.schema)
        targets = rows.targets
        names, target_names = inputs.names, targets.names
        if seen:
            if inputs.flat or names == seen.schema.names:  # a series may have any name
                names = None
            if targets.flat or target_names == seen.schema.targets:
                target_names = None
            if not (names or target_names) and inputs.time_kinds == seen.schema.time_kinds:
                with self._lock:
                    if self._seen and self._seen.pending.hold(rows):
                        return self
        if inputs.n_rows:
            self._check_inputs(inputs)
            schema = Schema(inputs.n_columns, names, inputs.time_kinds, targets.flat, target_names)
            self._absorb(schema, summarise(rows, self._basis))
        return self

    def _update_factors(self, rows: Rows, earlier: Schema | None) -> Self:
        if not rows.inputs.n_rows:
            return self
        if (factors := rows.inputs.factors) and earlier and earlier.factors and rows.inputs.flat:
            renamed = (factors[0]._replace(name=earlier.factors[0].name),)  # as for any series
            rows = Rows(with_levels(rows.inputs, renamed), rows.targets, rows.weights, rows.drop)
        rows = with_counted_levels(rows) if factors else rows
        schema = Schema(*rows.schema())
        if earlier and schema.flat:
            schema = schema._replace(targets=None)
        with self._lock:
            if (seen := self._seen) and hold_in_known_levels(seen.pending, seen.schema, rows):
                return self
        self._absorb(schema, summarise(rows, self._basis))
        return self

    def _snapshot(self) -> Seen | None:
        """What has been seen, with the pending rows in its Gram matrix."""
        with self._lock:
            return self._seen and self._seen._replace(gram=self._seen.total())

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Stream):
            return NotImplemented
        if pack(self._basis.fields()) != pack(other._basis.fields()):
            raise ValueError(
                "cannot merge accumulators with different bases: intercept, degree, domain or knots"
            )
        total = self._blank()
        for seen in filter(None, (self._snapshot(), other._snapshot())):
            total._absorb(seen.schema, seen.gram)
        return total

    def __radd__(self, other: int) -> Self:
        """So that `sum` works."""
        return copy.copy(self) if other == 0 else NotImplemented

    @property
    def n_obs(self) -> int:
        """The number of rows that count so far."""
        seen = self._snapshot()
        return seen.gram.n_obs if seen else 0

    def _rows_so_far(self) -> Seen:
        """As they are fitted: without the columns of any baselines."""
        seen = self._snapshot()
        if not (seen and seen.gram.n_obs):
            raise ValueError(
                "there are no rows to fit: none was given, or all are missing or have zero weight"
            )
        if not seen.schema.factors:
            return seen
        factors = with_baselines(seen.schema.factors, self._basis.intercept)
        return Seen(*relevelled(seen.schema, seen.gram, factors), seen.pending)

    def __getstate__(self) -> Fields:
        fields: Fields = {"basis": self._basis.fields(), "missing": self._missing}
        if seen := self._snapshot():
            fields |= {"schema": seen.schema.state(), "gram": seen.gram.fields()}
        return pack(fields | {"model": self._model})

    def __setstate__(self, state: Fields) -> None:
        fields = unpack(state)
        Stream.__init__(self, Basis.of(fields["basis"]), fields["missing"], fields["model"])
        if "schema" in fields:
            self._absorb(Schema.of(fields["schema"]), StoredGram.of(self._basis, fields["gram"]))
