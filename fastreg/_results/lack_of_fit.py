"""Splitting the RSS into the scatter among replicated rows and what the model misses."""

import numpy as np

from .._data.inputs import as_floats, select
from .._data.keys import Codes, encode_array
from .._native import Columns
from .._support.arithmetic import row_norms
from .._support.types import Array, Matrix


def replicates(inputs: Columns, kept: Matrix) -> Codes:
    """Numbers, from 0 and with none unused, for the distinct rows among those kept."""
    codes = np.zeros(np.count_nonzero(kept), np.intp)
    for j in range(inputs.n_columns):
        column = select(inputs, [j])
        cells = as_floats(column)[kept, 0]
        if np.ptp(cells) < abs(cells[0]) / 2:  # timestamps may differ by less than a float64 can
            cells = as_floats(column, cells[0])[kept, 0]
        values, own = encode_array(cells + 0.0)
        codes = encode_array(codes * len(values) + own)[1] if j else own
    return np.cumsum(np.bincount(codes) > 0)[codes] - 1


def split_residuals(errors: Array, weights: Array, codes: Codes) -> tuple[Array, Array]:
    """For each target, the weighted lengths of the replicates' mean residuals, and of the rest."""
    shares = weights / np.bincount(codes, weights)[codes]
    means = np.array([np.bincount(codes, shares * own)[codes] for own in errors.T])
    firsts = np.empty(codes.max() + 1, np.intp)
    firsts[codes] = np.arange(len(codes))
    # Equal readings must leave exactly nothing, so each is first taken from one of its group.
    apart = (errors - errors[firsts[codes]]).T
    apart -= [np.bincount(codes, shares * own)[codes] for own in apart]
    return row_norms(means * np.sqrt(weights)), row_norms(apart * np.sqrt(weights))
