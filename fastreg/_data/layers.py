"""Arrays that hold the rows of many fits, a layer for each."""

from math import prod
from typing import Any

import numpy as np

from .._native import Columns, Rows, survey
from .._support.options import whole_number
from .._support.types import Data, Matrix
from .arrays import as_array, index_of, refuse_lazy
from .design import as_design
from .factors import hidden_gaps, with_baselines, with_levels
from .inputs import as_columns, is_frame
from .levels import with_counted_levels
from .positional import check_labels
from .schema import Schema


def row_axis(axis: Any, y: Data, ndim: int) -> int:
    """Counted from 0. An xarray's may be given by name."""
    names = tuple(getattr(y, "dims", ()))
    if isinstance(axis, str):
        if axis not in names:
            raise ValueError(f"axis is {axis!r}, but y's named dimensions are {names}")
        return names.index(axis)
    if not -ndim <= (number := whole_number(axis, "axis", -(2**63))) < ndim:
        raise np.exceptions.AxisError(f"axis is {number}, out of range for y of {ndim} dimensions")
    return number % ndim


class Layers:
    """One argument of a stack, with the fits' axes first; or a table that all the fits share."""

    def __init__(self, values: Data, label: str) -> None:
        refuse_lazy(values, label)
        self.label = label
        self.shared: Columns | None = None
        self.fit_labels, self.row_labels = None, index_of(values)
        self.dims: tuple[Any, ...] = tuple(map(str, getattr(values, "dims", ())))
        self._values = values

    def share(self, schema: Schema | None = None, is_linear: bool = False) -> "Layers":
        read = as_design if is_linear else as_columns
        self.shared = schema.match(self._values) if schema else read(self._values, self.label)
        return self

    def read(self) -> "Layers":
        self.cells, self.mask, self._time_kind = as_array(self._values, self.label)
        return self

    def _change(self, change: Any) -> None:
        self.cells, self.mask = change(self.cells), None if self.mask is None else change(self.mask)

    def lay_out(self, axis: int, ndim: int, dims: tuple[Any, ...] = ()) -> "Layers":
        """Its first ndim axes are y's, whose names are `dims`. Put the rows after the others."""
        if dims and set(self.dims[:ndim]) == set(dims):
            order = [*map(self.dims.index, dims), *range(ndim, self.cells.ndim)]
            self._change(lambda array: array.transpose(order))
        if self.row_labels is not None and ndim == 2:
            self.row_labels, self.fit_labels = self._values.axes[axis], self._values.axes[1 - axis]
        self._change(lambda array: np.moveaxis(array, axis, ndim - 1))
        self.shape = self.cells.shape[: ndim - 1]
        return self

    def check_along(self, axis: int, dims: tuple[Any, ...]) -> None:
        """A shared xarray must not run along another of y's dimensions."""
        if self.dims and self.dims[0] in dims and self.dims[0] != dims[axis]:
            raise ValueError(
                f"{self.label} runs along {self.dims[0]!r}, but axis picks y's {dims[axis]!r}; "
                f"pass axis={self.dims[0]!r}, or give {self.label} y's shape"
            )

    def spread(self, shape: tuple[int, ...]) -> None:
        """Over fits of this shape, along any axes of length 1."""
        if self.shared or self.shape == shape:
            return
        if self.label != "weights" or not all(
            own in (1, n) for own, n in zip(self.shape, shape, strict=True)
        ):
            counts = [" × ".join(map(str, lengths)) for lengths in (shape, self.shape)]
            raise ValueError(f"y has {counts[0]} fits but {self.label} has {counts[1]}")
        self._change(lambda array: np.broadcast_to(array, shape + array.shape[len(shape) :]))
        self.shape = shape

    def _columns(self, cells: Matrix, mask: Matrix | None) -> Columns:
        columns = Columns(self.label, (cells,), (mask,))
        columns.time_kinds = (self._time_kind,) * columns.n_columns if self._time_kind else None
        return columns

    def first(self) -> Columns:
        if self.shared:
            return self.shared
        index = (0,) * len(self.shape)
        return self._columns(self.cells[index], None if self.mask is None else self.mask[index])

    def gaps(self) -> Matrix:
        return (self.cells != self.cells) | (False if self.mask is None else self.mask)

    def refuse_infinity(self) -> None:
        if self.shared:
            survey(Rows(self.shared, None, None, True), allow_empty=True)
            return
        infinite = np.isinf(self.cells) & (True if self.mask is None else ~self.mask)
        for index in np.argwhere(infinite)[:1].tolist():
            *fit, row = index[: len(self.shape) + 1]
            raise ValueError(
                f"in fit {', '.join(map(str, fit))}, {self.label} is infinite at row {row}; "
                "replace the value"
            )

    def as_targets(self, first: int, stop: int) -> Columns:
        """These layers as columns. There must be no gaps, and one stride between all the fits."""
        return self._columns(self.cells.reshape(prod(self.shape), -1)[first:stop].T, None)


def input_layers(
    X: Data,
    axis: int,
    dims: tuple[Any, ...],
    ndim: int,
    is_one_variable: bool,
    schema: Schema | None = None,
) -> Layers:
    """X has a layer for each fit if it has y's shape and then its own columns; or for a polynomial,
    just y's shape."""
    inputs = Layers(X, "X")
    if (schema and schema.factors) or (is_frame(X) and not hasattr(X, "shape")):
        return inputs.share(schema, not is_one_variable)
    shape = np.shape(X) if hasattr(X, "shape") else inputs.read().cells.shape
    is_bare = is_one_variable and len(shape) == ndim > 1 and shape[1:] != (1,)
    if not is_bare and (is_frame(X) or len(shape) <= 2):
        inputs.check_along(axis, dims)
        return inputs.share(schema, not is_one_variable)
    if not is_bare and len(shape) != ndim + 1:
        raise ValueError(
            f"X has shape {shape}; it must be (m, p) or (m,) if the fits share it, or else have "
            f"y's {ndim} dimensions and then one for its columns"
        )
    return inputs.read().lay_out(axis, ndim, dims)


def weight_layers(weights: Data, axis: int, y: Layers) -> Layers:
    layers = Layers(weights, "weights")
    ndim = np.ndim(weights) if is_frame(weights) else layers.read().cells.ndim
    if ndim == 1:
        layers.check_along(axis, y.dims)
        return layers.share()
    if ndim != y.cells.ndim:
        raise ValueError(
            f"weights has shape {np.shape(weights)}; it must have y's shape, or be (m,) if shared"
        )
    return layers.read().lay_out(axis, ndim, y.dims)


def check_layers(layers: list[Layers], shape: tuple[int, ...]) -> None:
    if labelled := [layer for layer in layers if layer.row_labels is not None]:
        check_labels({layer.label: layer.fit_labels for layer in labelled})
        check_labels({layer.label: layer.row_labels for layer in labelled})
    for layer in layers:
        layer.spread(shape)


def settle_levels(first: Rows, y: Layers, weights: Layers | None, intercept: bool) -> Rows:
    """The first fit's rows, whose shared factors keep the levels that count in any of the fits.
    Any hidden gaps are masked in y."""
    counts: Any = ~y.gaps() if first.drop else np.broadcast_to(True, y.cells.shape)
    if weights and not weights.shared:
        counts = counts & (weights.cells != 0) & ~(weights.gaps() & first.drop)
    inputs = with_levels(first.inputs, with_baselines(first.inputs.factors, intercept))
    shared = Rows(inputs, None, weights.shared if weights else None, first.drop)
    inputs = with_counted_levels(shared, counts.any(axis=tuple(range(counts.ndim - 1)))).inputs
    if first.drop and (gaps := hidden_gaps(inputs)) is not None:
        y.mask = y.gaps() | gaps
    return Rows(inputs, y.first(), first.weights, first.drop)


def geometry(
    shape: tuple[int, ...], layers: list[Layers | None], out: Matrix | None = None
) -> tuple[Matrix, Matrix]:
    """The shape and strides of a compiled `Stack`, with as few axes as they allow."""
    own = [None if layer is None or layer.shared else layer for layer in layers]
    cells = [None if layer is None else layer.cells for layer in own]
    arrays = [*cells, out, *(None if layer is None else layer.mask for layer in own)]
    lengths: list[int] = []
    strides: list[list[int]] = []
    for axis, length in enumerate(shape):
        steps = [0 if array is None else array.strides[axis] for array in arrays]
        if lengths and strides[-1] == [step * length for step in steps]:
            lengths[-1], strides[-1] = lengths[-1] * length, steps
        elif length > 1:
            lengths, strides = [*lengths, length], [*strides, steps]
    return np.array(lengths or [1], np.intp), np.array(strides or [[0] * 7], np.intp).T.copy()
