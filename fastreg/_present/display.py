"""What `repr` and `summary` say about a fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._data.arrays import DURATION
from .._data.factors import spans
from .._data.schema import Schema
from .._support.types import Fields, Matrix
from .._support.warnings import listing
from .tables import Summary, Table, number, shown_targets

MOST_LEVELS, SHOWN_LEVELS = 12, 5  # a longer factor would bury the other terms

AFTER_CHOOSING_A_DEGREE = (
    "The degree was chosen to fit this data, so the usual p-values would be too small, and are NaN."
)
AFTER_COUNTING_KNOTS = (
    "The number of knots was chosen to fit this data, so the usual p-values would be too small, "
    "and are NaN."
)
UNSEEN_NOISE = (
    "A row with leverage 1 has no residual, so a robust covariance cannot see its noise.\n"
    "The terms that rest on it have standard errors that are too small, and p-values of NaN."
)
UNSEEN_BY_CLUSTERS = (
    "Some terms' scores sum to 0 in every cluster, so clustering cannot see their noise.\n"
    "They have standard errors of 0, and p-values of NaN."
)
NEGATIVE_VARIANCE = "Two-way clustering gave some terms a negative variance, and so NaN."
GIVEN_WHAT_BINDS = (
    "Standard errors, tests and degrees of freedom are conditional on the active constraints."
)
AFTER_A_KNOT_SEARCH = (
    "The knots were chosen to fit this data, so the usual p-values would be too small, and are "
    "NaN.\nbreak_test judges whether a knot is there; standard errors assume that it is."
)


def abridged(terms: Sequence[str], schema: Schema, rows: Matrix) -> tuple[list[str], list[Any]]:
    """The terms to show, and their rows of values. One blank row ends each long factor."""
    labels, shown, factors = list(terms), list(rows), schema.factors or ()
    first = len(terms) - schema.n_inputs
    for factor, span in reversed(list(zip(factors, spans(factors), strict=True))):
        if len(span) > MOST_LEVELS:
            rest = slice(first + span.start + SHOWN_LEVELS, first + span.stop)
            labels[rest] = [f"{factor.name}[... {len(span) - SHOWN_LEVELS:,} more]"]
            shown[rest] = [[""] * rows.shape[1]]
    return labels, shown


def describe(
    heading: str,
    terms: Sequence[str],
    schema: Schema,
    columns: Fields,
    statistics: list[Fields],
    notes: Sequence[str | Table],
) -> Summary:
    """A heading, then for each target a table of the terms and lines of statistics."""
    parts: list[str | Table] = [heading]
    k = np.prod(np.shape(columns["coef"])[1:], dtype=int)
    targets, omitted = shown_targets(k)
    for t in targets:
        if schema.targets or k > 1:
            parts.append(f"Target: {schema.targets[t] if schema.targets else t}")
        cells = [np.reshape(values, (len(terms), k))[:, t] for values in columns.values()]
        labels, rows = abridged(terms, schema, np.transpose(cells))
        lines = (
            "   ".join(f"{name} {number(np.broadcast_to(v, k)[t])}" for name, v in line.items())
            for line in statistics
        )
        if terms:  # fixed effects may stand alone
            parts.append(Table.of(labels, list(columns), list(zip(*rows, strict=True))))
        parts.append("\n".join(lines))
    return Summary([*parts, *omitted, *notes, *time_notes(schema)])


def time_notes(schema: Schema) -> list[str]:
    """The unit of each input that holds times."""
    names = [
        name
        for name, time_kind in zip(schema.labels, schema.time_kinds or (), strict=False)
        if time_kind
    ]
    if not names:
        return []
    origin = ", dates from 1970-01-01 UTC" * any(
        c not in (None, DURATION) for c in schema.time_kinds or ()
    )
    subject = listing(names) if schema.names or schema.n_inputs > 1 else "x"
    return [f"Times count in seconds{origin}, so slopes on {subject} are per second."]
