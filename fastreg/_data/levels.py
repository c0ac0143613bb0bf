"""Which levels of a factor matter: those that occur in the rows that count."""

from itertools import zip_longest

import numpy as np

from .._native import (
    BASELINE,
    GAP,
    ArrowColumn,
    Columns,
    FactorColumn,
    Observations,
    Rows,
    occurring,
    survey,
    view,
)
from .._support.options import Missing
from .._support.types import Data, Matrix
from .._support.warnings import listing
from .arrays import is_scalar
from .design import as_design
from .factors import (
    Factor,
    Factors,
    check_width,
    factor_columns,
    gaps_in,
    hidden_gaps,
    spans,
    spliced,
    with_baselines,
    with_levels,
)
from .inputs import as_columns, as_floats, has_gap, observe, select


def _numeric_columns(inputs: Columns) -> Columns | None:
    chosen = spliced(range(inputs.n_columns), spans(inputs.factors), [()] * len(inputs.factors))
    if not (chosen and inputs.names):
        return None
    numbers = select(inputs, chosen)
    numbers.names = tuple(inputs.names[j] for j in chosen)
    return numbers


def _counted(rows: Rows) -> Matrix | None:
    """The rows that have weight, and no gap to drop; None if nothing could leave one out."""
    if not (rows.drop or rows.weights):
        return None
    counts = np.ones(rows.inputs.n_rows, bool)
    if rows.weights:
        counts &= as_floats(rows.weights)[:, 0] != 0
    if rows.drop:
        for columns in filter(None, (_numeric_columns(rows.inputs), rows.targets, rows.weights)):
            counts &= ~has_gap(columns)
        for _, column in factor_columns(rows.inputs):
            if (gaps := gaps_in(column)) is not None:
                counts &= ~gaps
    return counts


def _occurring(factor: Factor, column: FactorColumn, counts: Matrix | None) -> Factor:
    if counts is None:
        return factor
    found = set(column.places[occurring(column.codes, len(column.places), counts)].tolist())
    return factor.only([i for i, place in enumerate(factor.places().values()) if place in found])


def _refuse_gaps(inputs: Columns, counts: Matrix | None) -> None:
    """By the factor's name, where a pass would give that of its first term."""
    for factor, column in factor_columns(inputs):
        if gaps_in(column) is not None:
            places = np.where(column.places == GAP, GAP, BASELINE)
            alone = Columns(inputs.label, (FactorColumn(column.codes, places, 1),))
            alone.names = (factor.name,)
            weights = None if counts is None else Columns("weights", (counts,))
            survey(Rows(alone, None, weights, False), allow_empty=True)


def with_hidden_gaps(targets: Columns, inputs: Columns) -> Columns:
    """The targets, masked where the inputs have a gap that no pass could see."""
    if (gaps := hidden_gaps(inputs)) is None:
        return targets
    arrays, masks = [], []
    for array, mask in zip_longest(targets.arrays, targets.masks or ()):
        if isinstance(array, ArrowColumn):  # which can have no mask but its own nulls
            mask = np.isnan(as_floats(Columns(targets.label, (array,)))[:, 0])
            array = array.ravel()
        arrays.append(array)
        more = gaps if array.ndim == 1 else np.broadcast_to(gaps[:, None], array.shape)
        masks.append(more if mask is None else more | mask)
    twin = Columns(targets.label, tuple(arrays), tuple(masks))
    twin.flat, twin.names, twin.index = targets.flat, targets.names, targets.index
    twin.time_kinds = targets.time_kinds
    return twin


def with_counted_levels(rows: Rows, kept: Matrix | None = None) -> Observations:
    """Rows that have factors, without the levels that occur in no row that counts. Those that are
    not marked as `kept` do not."""
    inputs, counts = rows.inputs, _counted(rows)
    if kept is not None:
        counts = kept if counts is None else counts & kept
    if not rows.drop:
        _refuse_gaps(inputs, counts)
    inputs = with_levels(inputs, tuple(_occurring(*f, counts) for f in factor_columns(inputs)))
    check_width(inputs.n_columns, inputs.factors)
    targets = rows.targets and with_hidden_gaps(rows.targets, inputs) if rows.drop else rows.targets
    return Observations(inputs, targets, rows.weights, rows.drop)


def observe_linear(
    X: Data, y: Data, weights: Data, missing: Missing, intercept: bool
) -> Observations:
    """As `observe`, for a linear model."""
    inputs = view(X, "X") or as_design(X, "X")
    if not inputs.factors:
        return observe(inputs, y, weights, missing)
    inputs = with_levels(inputs, with_baselines(inputs.factors, intercept))
    return with_counted_levels(observe(inputs, y, weights, missing))


def with_fitted_levels(
    inputs: Columns, fitted: Factors, targets: Columns | None, weights: Data
) -> Columns:
    """New inputs, with the columns of the fitted factors. A level that those lack is refused,
    unless its rows have a gap or no weight, as it may have had in the fit."""
    for (factor, column), known in zip(factor_columns(inputs), fitted, strict=True):
        if (levels := set(known.levels)).issuperset(factor.levels):
            continue
        weighting = (
            None if weights is None or is_scalar(weights) else as_columns(weights, "weights")
        )
        counts = _counted(Rows(inputs, targets, weighting, True))
        unseen = [v for v in _occurring(factor, column, counts).levels if v not in levels]
        if unseen:
            raise ValueError(
                f"{inputs.label}, column {known.name!r}, has levels that the fit did not see: "
                f"{listing(list(map(repr, unseen)), 5)}. It saw "
                f"{listing(list(map(repr, known.levels)), 5)}; leave out the other rows"
            )
    return with_levels(inputs, fitted, GAP)
