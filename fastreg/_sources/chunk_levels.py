"""Streams with factors. A later chunk may bring a new baseline, so their Gram matrices have a
column for every level until they are fitted."""

import numpy as np

from .._data.factors import Factors, check_width, spans, spliced, with_levels
from .._data.schema import Schema
from .._native import Pending, Rows, StoredGram
from .._support.types import Array, Matrix
from .._support.warnings import listing

ABSENT = -1


def joint_factors(ours: Schema, theirs: Schema) -> Factors:
    """With the levels of both, whose factors must be in the same places."""
    earlier, later = ours.factors or (), theirs.factors or ()
    if [(f.name, f.position) for f in earlier] != [(f.name, f.position) for f in later]:
        now, before = (listing([f.name for f in side]) or "none" for side in (later, earlier))
        raise TypeError(
            f"the factors of X are {now}, but those of earlier rows were {before}; give every "
            "chunk the same columns, with the same ones as categories"
        )
    return tuple(a.joined(b) for a, b in zip(earlier, later, strict=True))


def relevelled(schema: Schema, gram: StoredGram, factors: Factors) -> tuple[Schema, StoredGram]:
    """The same sums, with the columns of these factors. Those of new levels are zeros."""
    old, new = schema.factors or (), schema.with_factors(factors)
    check_width(new.n_inputs, factors)
    parts = []
    for before, after, span in zip(old, factors, spans(old), strict=True):
        columns = dict(zip(before.levels, span, strict=True))
        parts.append([columns.get(level, ABSENT) for level in after.levels[after.has_baseline :]])
    origins = spliced(range(schema.n_inputs), spans(old), parts)
    is_same = origins == tuple(range(schema.n_inputs))
    return new, gram if is_same else _rearranged(gram, origins)


def _rearranged(gram: StoredGram, origins: tuple[int, ...]) -> StoredGram:
    """Input j is the old input origins[j], or ABSENT."""
    fields, first = gram.fields(), int(gram.basis.intercept)
    upper = fields["products"]
    _, p, q = upper.shape
    terms = [*range(first), *(j if j == ABSENT else j + first for j in origins)]
    order, n = np.array([*terms, *range(p, q)]), len(terms)

    def taken(values: Array, fill: float, at: Matrix = order) -> Array:
        return np.append(values, fill)[at]

    whole = np.pad(upper, ((0, 0), (0, 1), (0, 1)))  # so that ABSENT finds zeros
    whole[:, :p, :p] += np.triu(upper[:, :, :p], 1).mT
    fields.update(
        products=np.triu(whole[:, order[:n, None], order]),
        scale=taken(fields["scale"], 1),
        shift=taken(fields["shift"], 0),
        levels=taken(fields["levels"], np.nan, order[:n]),
        epsilons=taken(np.append(np.zeros(first), fields["epsilons"]), 0)[first:],
    )
    return StoredGram.of(gram.basis, fields)


def hold_in_known_levels(pending: Pending, schema: Schema, rows: Rows) -> bool:
    """As `pending.hold`, for rows that bring neither a new level nor a new name."""
    given, known = rows.inputs.factors or (), schema.factors or ()
    if len(given) != len(known) or not all(
        (new.name, new.position) == (old.name, old.position) and set(new.levels) <= set(old.levels)
        for new, old in zip(given, known, strict=True)
    ):
        return False
    inputs, targets = with_levels(rows.inputs, known), rows.targets
    return (
        (inputs.names, inputs.time_kinds) == (schema.names, schema.time_kinds)
        and (targets.flat or targets.names in (None, schema.targets))
        and pending.hold(Rows(inputs, targets, rows.weights, rows.drop))
    )
