"""Many fits of equal size: stacks of tables, and cubes."""

import numpy as np

from .._data.layers import (
    Layers,
    check_layers,
    geometry,
    input_layers,
    row_axis,
    settle_levels,
    weight_layers,
)
from .._native import Outputs, Rows, solve_shared, solve_stack
from .._results.fits import Fits
from .._support.options import Missing, drops
from .._support.types import Data
from .batches import Aliased, Batch

SHARED_WORK = 500  # rows times terms², from which one factor for all the fits beats the lanes
SHARED_CELLS = 2**18  # terms times the targets that share a factor at once: about 20 MB


def _solved_on_one_factor(batch: Batch, outputs: Outputs, first: Rows, targets: Layers) -> bool:
    if first.inputs.n_rows * batch.n_terms**2 < SHARED_WORK or not (basis := batch.shared_basis()):
        return False
    step = max(SHARED_CELLS // max(batch.n_terms, 4), 256)
    for start in range(0, outputs.n_fits, step):
        columns = targets.as_targets(start, start + step)
        rows = Rows(first.inputs, columns, first.weights, first.drop)
        if not solve_shared(outputs, rows, basis, start):
            return False
    return True


def stacked(
    X: Data,
    y: Data,
    *,
    axis: int | str = -1,
    degree: int | None = None,
    aliased: Aliased = "blank",
    alpha: float = 0.0,
    bounds: Data = None,
    intercept: bool = True,
    weights: Data = None,
    missing: Missing = "raise",
) -> Fits:
    """Fit one regression to each line of y along an axis.

    Parameters
    ----------
    X : array_like or frame
        Shape (m, p) or (m,), shared by all the fits; or y's shape and then p, such as (n, m, p).
        With `degree`, it may also have just y's shape.
    y : array_like
        Of any shape, such as (n, m) or (time, lat, lon).
    axis : int or str
        The axis of y along which each fit's m rows run; for xarray, it may be a name.
    degree : int, optional
        Fit a polynomial in one variable, as `polynomial` does, up to degree 30.
    aliased : {"blank", "drop"}
        A fit without full rank is left blank; or as in `ols`, its aliased terms get a coefficient
        of 0 and no standard error.
    alpha : float
        A penalty on the slopes, as for `ridge`. Unless it is 0, the standard errors are NaN.
    bounds : (low, high), optional
        Limits on every fit's slopes, as for `ols`. A slope at one has a standard error of 0.
    intercept : bool
        Whether each fit has one.
    weights : array_like, optional
        Of y's shape, or (m,) if shared.
    missing : {"raise", "drop"}
        As for `ols`, fit by fit.

    Returns
    -------
    Fits
        Whose arrays have y's shape without that axis.
    """
    drop, targets = drops(missing), Layers(y, "y").read()
    ndim = targets.cells.ndim
    if not ndim:
        raise ValueError("y is one number; it must have shape (n, m), with m rows for each fit")
    axis = row_axis(axis, y, ndim)
    shape = targets.lay_out(axis, ndim).shape
    if 0 in shape:
        raise ValueError(f"y has shape {np.shape(y)}, and so holds no fits; it must be (n, m)")
    inputs = input_layers(X, axis, targets.dims, ndim, degree is not None)
    weighting = None if weights is None else weight_layers(weights, axis, targets)
    others = [inputs, weighting] if weighting else [inputs]
    check_layers([inputs, targets, *others[1:]], shape)
    first = Rows(inputs.first(), targets.first(), weighting.first() if weighting else None, drop)
    if first.inputs.factors:
        first = settle_levels(first, targets, weighting, intercept)
    batch = Batch(first, intercept, degree, aliased, alpha)
    outputs = batch.outputs(
        shape, name_fit=lambda i: i if ndim < 3 else tuple(map(int, np.unravel_index(i, shape)))
    )
    lengths, strides = geometry(shape, [inputs, targets, weighting])
    can_share = all(other.shared for other in others) and targets.mask is None and len(lengths) == 1
    if not (can_share and bounds is None and _solved_on_one_factor(batch, outputs, first, targets)):
        solve_stack(outputs, first, lengths, strides, batch.limits(bounds))
    return batch.finish("stacked", targets.fit_labels, axis=axis, dims=targets.dims)
