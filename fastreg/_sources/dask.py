"""Dask arrays and frames as a source. Only sums and ranges leave the workers."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np

from .._data.inputs import observe
from .._data.schema import Schema
from .._native import Basis, Domain, Solution, StoredGram, check_method, interval, survey
from .._support.config import threads
from .._support.options import Method, Missing, drops
from .._support.types import Array, Data
from .dask_rows import LazyRows, unwrapped
from .stream import Stream

if TYPE_CHECKING:
    from .._native import Policy


def _peaks(missing: Missing, x: Data, y: Data, weights: Data = None) -> Array:
    """The highest of −x and of x, and x's rounding: shape (3, n)."""
    if not len(x):
        return np.full((3, 1), -np.inf)
    rows = observe(x, y, weights, missing, "x")
    epsilons = np.zeros(n := rows.inputs.n_columns)
    _, low, high = survey(rows, allow_empty=True, epsilons=epsilons)
    return np.array([-low[:n], high[:n], epsilons])


def _read(empty: Stream, with_peaks: bool, *data: Data) -> tuple[Stream, Array]:
    stream = empty._blank().update(*data)
    return stream, _peaks(empty._missing, *data) if with_peaks else np.empty(0)


def _merge_reads(a: tuple[Stream, Array], b: tuple[Stream, Array]) -> tuple[Stream, Array]:
    return a[0] + b[0], np.maximum(a[1], b[1])


class Reader:
    """Each solve reads the data once. It also finds the range of x, if a basis may need that."""

    def __init__(self, X: Data, y: Data, weights: Data, missing: Missing) -> None:
        drops(missing)
        self._rows, self._missing = LazyRows(X, y, weights), missing
        self._peaks: Array | None = None

    def __str__(self) -> str:
        return "Dask input"

    def schema(self) -> Schema:
        return self._seen.schema

    @property
    def epsilons(self) -> Array:
        return self._seen.gram.epsilons

    def domain(self) -> Domain:
        if self._peaks is None:
            self._peaks = self._rows.reduce(partial(_peaks, self._missing), np.maximum)
        if not np.isfinite(self._peaks).all():
            raise ValueError("there are no rows to fit: all are missing or have zero weight")
        low, high, epsilons = self._peaks * [[-1], [1], [1]]
        # Rounded to float64, the ends of a narrow range of times or integers might have closed up.
        margin = np.spacing(abs(high)) * (epsilons < 1e-17) * (high - low < 1e-9 * abs(high))
        return interval(low, high, epsilons, margin)

    def solve(
        self,
        basis: Basis,
        method: Method = "auto",
        *,
        policy: "Policy" = "earliest",
        alpha: float = 0,
    ) -> Solution:
        check_method(method)
        return self.gram(basis).solve(basis, method, policy, alpha=alpha)

    def gram(self, basis: Basis) -> StoredGram:
        with_peaks = self._peaks is None and len(basis.input_scale) > 0
        work = partial(_read, Stream(basis, self._missing, {}), with_peaks)
        total, peaks = self._rows.reduce(work, _merge_reads)
        self._seen, self._peaks = total._rows_so_far(), peaks if with_peaks else self._peaks
        return self._seen.gram


def _map_block(function: Callable[[Data], Array], targets: Any, block: Data) -> Data:
    with threads(1):
        values = function(block)
    if not hasattr(block, "iloc"):
        return values
    import pandas as pd

    if values.ndim == 1:
        return pd.Series(values, block.index, name=targets and targets[0])
    return pd.DataFrame(values, block.index, targets)


def map_rows(function: Callable[[Data], Array], X: Data, schema: Schema, k: int) -> Data:
    """k lazy values for each row: an array for an array, and a series or a frame for a frame."""
    on_block, X = partial(_map_block, function, schema.targets), unwrapped(X)
    if not isinstance(X, da.Array):
        return X.map_partitions(on_block, meta=on_block(X._meta))
    schema.match(np.zeros((0 if schema.factors else 1, *X.shape[1:]), X.dtype))  # 0 is no level
    rows = X[:, None] if X.ndim == 1 else X.rechunk({1: -1})
    if schema.flat:
        return rows.map_blocks(on_block, drop_axis=1, meta=np.empty(0))
    return rows.map_blocks(on_block, chunks=(rows.chunks[0], (k,)), meta=np.empty((0, 0)))
