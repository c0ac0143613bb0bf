"""Dask arrays and frames. Imported only when one is passed."""

import copy
import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from ._arrays import Array, Data, is_lazy
from ._config import threads
from ._estimates import Estimates
from ._fit import Fit
from ._hinges import check_inside, given_knots
from ._inputs import is_frame, observe
from ._native.rowwise import survey
from ._streaming import Accumulator

FAN_IN = 8


class Misaligned(ValueError):
    """Blocks that were paired without knowing their lengths turned out to differ."""


class Blocks(NamedTuple):
    """One argument, cut into runs of whole rows."""

    parts: list[Any]
    lengths: tuple[int, ...] | None


def _blocks(values: Data) -> Blocks:
    if not is_lazy(values):
        return Blocks([values if is_frame(values) else np.asanyarray(values)], (len(values),))
    if isinstance(values, da.Array):
        if not 1 <= values.ndim <= 2:
            raise ValueError(f"a Dask array must have one or two dimensions, not {values.ndim}")
        whole_rows = values.rechunk({1: -1}) if values.numblocks[1:] > (1,) else values
        # Unoptimised, so that work that X and y share is done once.
        parts = list(whole_rows.to_delayed(optimize_graph=False).ravel())
        return Blocks(parts, None if np.isnan(values.shape[0]) else values.chunks[0])
    if not hasattr(values, "npartitions") or (
        not hasattr(values, "iloc") and not hasattr(values, "dtype")
    ):
        raise TypeError(f"Dask input must be an array or a frame, not {type(values).__name__}")
    return Blocks(values.to_delayed(), None)


def _rows(part: Data, start: int, stop: int) -> Data:
    return (part.iloc if hasattr(part, "iloc") else part)[start:stop]


def _aligned(arguments: dict[str, Blocks]) -> list[tuple[int | None, list[Any]]]:
    """Each run's first row and parts, cut wherever any argument is cut."""
    (lengths,) = dask.compute(
        [b.lengths or [dask.delayed(len)(part) for part in b.parts] for b in arguments.values()]
    )
    edges = [np.cumsum([0, *sizes]) for sizes in lengths]
    for name, ends in zip(arguments, edges, strict=True):
        if ends[-1] != edges[0][-1]:
            raise ValueError(f"X has {edges[0][-1]} rows but {name} has {ends[-1]}")

    def piece(blocks: Blocks, ends: Any, start: int, stop: int) -> Any:
        i = np.searchsorted(ends, start, "right") - 1
        if not is_lazy(blocks.parts[i]):
            return dask.delayed(_rows(blocks.parts[i], start, stop), traverse=False)
        if (start, stop) == (ends[i], ends[i + 1]):
            return blocks.parts[i]
        return dask.delayed(_rows)(blocks.parts[i], int(start - ends[i]), int(stop - ends[i]))

    return [
        (
            int(start),
            [
                piece(blocks, ends, start, stop)
                for blocks, ends in zip(arguments.values(), edges, strict=True)
            ],
        )
        for start, stop in itertools.pairwise(np.unique(np.concatenate(edges)))
    ]


def _on_block(work: Callable[..., Any], place: str, *parts: Data) -> Any:
    if len(set(map(len, parts))) > 1:
        raise Misaligned
    with threads(1):  # Dask already gives each core a task
        try:
            return work(*parts)
        except ValueError as error:
            raise ValueError(f"in {place}, {error}") from None


def _merge(combine: Callable[[Any, Any], Any], *results: Any) -> Any:
    return functools.reduce(combine, results)


def _reduce(
    work: Callable[..., Any], combine: Callable[[Any, Any], Any], X: Data, y: Data, weights: Data
) -> Any:
    """Apply work(X, y[, weights]) to each run of rows, and combine the results in a fixed tree."""
    named = {"X": X, "y": y} | ({} if weights is None else {"weights": weights})
    arguments = {name: _blocks(values) for name, values in named.items()}

    def run(runs: list[tuple[int | None, list[Any]]]) -> Any:
        if not runs:
            raise ValueError("X has no rows; a fit needs at least one")
        level = [
            dask.delayed(_on_block)(
                work,
                f"block {i}" if start is None else f"the block that starts at row {start}",
                *parts,
            )
            for i, (start, parts) in enumerate(runs)
        ]
        while len(level) > 1:
            level = [
                dask.delayed(_merge)(combine, *level[i : i + FAN_IN])
                for i in range(0, len(level), FAN_IN)
            ]
        return level[0].compute()

    blocks = arguments.values()
    if all(b.lengths is None for b in blocks) and len({len(b.parts) for b in blocks}) == 1:
        try:  # usually they come from one source, and measuring them would read it twice
            return run(
                [(None, list(parts)) for parts in zip(*(b.parts for b in blocks), strict=True)]
            )
        except Misaligned:
            pass
    return run(_aligned(arguments))


def _summarise(empty: Accumulator, *data: Data) -> Accumulator:
    return copy.copy(empty).update(*data)


def _ends(missing: str, x: Data, y: Data, weights: Data = None) -> Array:
    """The highest of −x and of x, shape (2, n)."""
    if not len(x):
        return np.full((2, 1), -np.inf)
    rows = observe(x, y, weights, missing, "x")
    _, low, high = survey(rows, allow_empty=True)
    return np.array([-low, high])[:, : rows.inputs.n_columns]


def _domain(x: Data, y: Data, weights: Data, missing: str) -> Array:
    ends = _reduce(functools.partial(_ends, missing), np.maximum, x, y, weights) * [[-1], [1]]
    if not np.isfinite(ends).all():
        raise ValueError("there are no rows to fit: all are missing or have zero weight")
    return ends


def fit_lazily(
    X: Data,
    y: Data,
    weights: Data,
    *,
    missing: str,
    cov: str,
    intercept: bool = True,
    method: str = "auto",
    degree: int | None = None,
    knots: Data = None,
) -> Fit:
    """`ols`, `polynomial` or fixed-knot `piecewise`, with only summaries leaving the workers."""
    if cov != "classical":
        raise ValueError(f"cov={cov!r} is not available for Dask input; use cov='classical'")
    domain = None if degree is None else _domain(X, y, weights, missing)
    empty = Accumulator(intercept, degree=degree, domain=domain, knots=knots, missing=missing)
    if knots is not None:
        given = given_knots(knots)
        low, high = _domain(X, y, weights, missing)[:, 0] - given.origin
    total = _reduce(functools.partial(_summarise, empty), operator.add, X, y, weights)
    if knots is not None:  # only now is it known that x and the knots are of one kind
        check_inside(given, low, high)
    return total.fit(method=method)


def _predict_block(block: Data, fit: Estimates) -> Data:
    with threads(1):
        values = fit.predict(block)
    if not hasattr(block, "iloc"):
        return values
    import pandas as pd

    if values.ndim == 1:
        return pd.Series(
            values, block.index, name=fit._schema.targets[0] if fit._schema.targets else None
        )
    return pd.DataFrame(values, block.index, fit._schema.targets)


def predict_lazily(fit: Estimates, X: Data) -> Data:
    """A Dask array for an array, and a Dask series or frame for a frame."""
    predict = functools.partial(_predict_block, fit=fit)
    if not isinstance(X, da.Array):
        _blocks(X)  # refuses other collections
        return X.map_partitions(predict, meta=predict(X._meta))
    fit._schema.match(np.zeros((1, *X.shape[1:]), X.dtype))
    rows = X[:, None] if X.ndim == 1 else X.rechunk({1: -1})
    if fit._schema.flat:
        return rows.map_blocks(predict, drop_axis=1, meta=np.empty(0))
    return rows.map_blocks(
        predict, chunks=(rows.chunks[0], (fit.coef.shape[1],)), meta=np.empty((0, 0))
    )
