"""One fit for each group of rows."""

from .._data.groups import Keys, index_of_rows
from .._native import rows_by_code, solve_groups
from .._results.fits import Fits
from .._support.options import Missing
from .._support.types import Data
from .batches import Aliased, Batch, one_target


def grouped(
    X: Data,
    y: Data,
    by: Data,
    *,
    degree: int | None = None,
    aliased: Aliased = "blank",
    alpha: float = 0.0,
    bounds: Data = None,
    intercept: bool = True,
    weights: Data = None,
    missing: Missing = "raise",
) -> Fits:
    """Fit one regression to each group of rows.

    Parameters
    ----------
    X, y, intercept, weights, missing
        As for `ols`, with one target.
    by : array_like, series or frame
        A key for each row, in any order: numbers, text, categories or times. A frame, or a list
        of series, gives several columns of keys. A missing key is a gap, as `missing` treats it.
    degree, aliased, alpha, bounds
        As for `stacked`.

    Returns
    -------
    Fits
        In the order of its sorted `keys`.
    """
    rows = one_target(X, y, weights, missing, intercept, degree)
    batch = Batch(rows, intercept, degree, aliased, alpha)
    keys = Keys(by, rows.inputs.n_rows, index_of_rows(rows))
    keys.check_gaps(rows.drop)
    found, order, starts = rows_by_code(keys.codes, keys.count)
    rows = batch.only_at(order)
    solve_groups(batch.outputs(found.shape), rows, order, starts, batch.limits(bounds))
    return batch.finish("grouped", key_columns=keys.of_groups(found, order[starts[:-1]]))
